/* A branch is a box. It starts from its parent's bounds on every neuron, so stable neurons cost
 * nothing. What is left of it after el_examine is halved. */
#include "search/inputs.h"

#include "search/boxes.h"
#include "search/influence.h"
#include "support/parallel.h"

#include <stdlib.h>

/* Boxes whose two guesses at a counterexample fill the lanes of one evaluation. */
enum { BATCH = 4 };

typedef struct {
    el_examiner examiner;
    double *scores; /* for each coordinate: what halving it should gain */
    double *points; /* two for each branch of a batch */
} seat;

typedef struct {
    el_problem *problem;
    size_t size, neurons, bytes;
    seat *seats; /* one for each thread */
} task;

static el_box box_of(const task *t, const el_branch *branch)
{
    el_itv *coordinates = branch->state;
    return (el_box){coordinates, coordinates + t->size,
                    (bool *)(coordinates + t->size + t->neurons)};
}

/* With no planes to go by: an unbounded coordinate, or else the one that has been split least. */
static double blind_score(el_itv range, el_itv whole)
{
    double width = range.hi - range.lo;
    return el_itv_is_bounded(whole) ? width / (whole.hi - whole.lo)
           : width < INFINITY       ? width / (1 + el_itv_magnitude(range))
                                    : 1 + 1 / (1 + el_itv_abs(range).lo);
}

static el_status score(const task *t, seat *at, const el_itv *box, el_leftover left)
{
    bool blind = !left.analysis || left.bound == INFINITY;
    for (size_t i = 0; i < t->size; i++)
        blind |= !el_itv_is_bounded(box[i]);
    for (size_t i = 0; i < t->size; i++) {
        double share = blind_score(box[i], t->problem->region->coordinates[i]);
        at->scores[i] =
            blind ? share : fabs(left.slopes[i]) * (box[i].hi - box[i].lo) + 0x1p-100 * share;
    }
    return blind ? EL_OK : el_add_influence(left.analysis, left.v, box, at->scores);
}

/* Halves the coordinate with the best score. False if none can be. */
static bool choose(const task *t, const seat *at, const el_itv *box, el_split halves[2])
{
    size_t best = EL_NONE;
    for (size_t i = 0; i < t->size; i++) {
        el_itv ranges[2];
        if ((best == EL_NONE || at->scores[i] > at->scores[best]) &&
            el_region_split(t->problem->region, i, box[i], ranges)) {
            best = i;
            for (int k = 0; k < 2; k++)
                halves[k] = (el_split){EL_COORDINATE, (uint32_t)i, {.range = ranges[k]}};
        }
    }
    return best != EL_NONE;
}

static el_status halve(const task *t, el_branch *whole, const el_split halves[2], double urgency,
                       el_branch **made)
{
    for (int k = 0; k < 2; k++) {
        el_branch *half = el_branch_new(made, whole, halves[k], 0.5, t->bytes);
        if (!half)
            return EL_ERROR_MEMORY;
        memcpy(half->state, whole->state, t->bytes);
        box_of(t, half).coordinates[halves[k].neuron] = halves[k].part.range;
        half->urgency = urgency;
    }
    whole->fate = EL_SPLIT;
    return EL_OK;
}

static el_status bound(void *context, size_t worker, size_t count, el_branch *const *branches,
                       el_branch **made)
{
    const task *t = context;
    seat *at = &t->seats[worker];
    el_branch *open[BATCH];
    el_split halves[BATCH][2];
    size_t open_count = 0;
    el_status status = EL_OK;
    for (size_t k = 0; status == EL_OK && k < count; k++) {
        el_box box = box_of(t, branches[k]);
        double *points = at->points + 2 * open_count * t->size;
        el_leftover left;
        status = el_examine(&at->examiner, t->problem, box, points, &left);
        branches[k]->fate = EL_CLOSED;
        if (status != EL_OK || !left.open ||
            (status = score(t, at, box.coordinates, left)) != EL_OK)
            continue;
        for (size_t i = 0; i < t->size; i++)
            points[t->size + i] = el_itv_is_bounded(box.coordinates[i])
                                      ? el_itv_middle(box.coordinates[i])
                                      : el_itv_clamp(box.coordinates[i], 0);
        branches[k]->bound = el_lesser(left.bound, branches[k]->bound);
        branches[k]->fate = choose(t, at, box.coordinates, halves[open_count]) ? EL_OPEN : EL_STUCK;
        open[open_count++] = branches[k];
    }
    double nearness[2 * BATCH];
    if (status == EL_OK)
        status = el_problem_try(t->problem, 2 * open_count, at->points, nearness);
    for (size_t k = 0; status == EL_OK && k < 2 * open_count; k++) {
        bool spoiled = false;
        if (open[k / 2]->bound == INFINITY)
            status =
                el_is_spoiled_at(&at->examiner, t->problem, at->points + k * t->size, &spoiled);
        if (spoiled)
            t->problem->pause = t->problem->hopeless = true;
    }
    for (size_t k = 0; status == EL_OK && k < open_count; k++)
        if (open[k]->fate == EL_OPEN)
            status = halve(t, open[k], halves[k], el_greater(nearness[2 * k], nearness[2 * k + 1]),
                           made);
    return status;
}

static el_branch *root(const task *t)
{
    const el_problem *problem = t->problem;
    el_branch *branch = el_branch_new(NULL, NULL, (el_split){.node = EL_NO_SPLIT}, 1, t->bytes);
    if (branch) {
        el_box box = box_of(t, branch);
        memcpy(box.coordinates, problem->region->coordinates, t->size * sizeof(el_itv));
        memcpy(box.known, problem->root, t->neurons * sizeof(el_itv));
        memset(box.open, true, problem->property->clause_count);
    }
    return branch;
}

el_status el_split_inputs(el_problem *problem, el_tree *tree, double until)
{
    size_t threads = el_thread_count(&problem->options), size = problem->region->dimension;
    size_t neurons = el_neuron_count(problem->network);
    task t = {problem, size, neurons,
              (size + neurons) * sizeof(el_itv) + problem->property->clause_count,
              calloc(threads, sizeof(seat))};
    el_status status = t.seats ? EL_OK : EL_ERROR_MEMORY;
    for (seat *at = t.seats; status == EL_OK && at < t.seats + threads; at++) {
        at->scores = malloc(size * sizeof(double));
        at->points = malloc(2 * BATCH * size * sizeof(double));
        status =
            at->scores && at->points ? el_examiner_make(&at->examiner, problem) : EL_ERROR_MEMORY;
    }
    if (status == EL_OK && !tree->planted)
        status = el_tree_plant(tree, root(&t));
    if (status == EL_OK)
        status = el_tree_grow(tree, &(el_executor){BATCH, &t, bound}, threads, SIZE_MAX, until,
                              &problem->pause);
    for (seat *at = t.seats; t.seats && at < t.seats + threads; at++) {
        el_examiner_free(&at->examiner);
        free(at->scores);
        free(at->points);
    }
    free(t.seats);
    return status;
}
