/* A branch is a box. It starts from its parent's bounds on every neuron, so stable neurons cost
 * nothing. What is left of it after el_examine is halved. */
#include "search/inputs.h"

#include "search/influence.h"
#include "search/jumps.h"
#include "support/parallel.h"

#include <stdlib.h>

/* Boxes whose two guesses at a counterexample fill the lanes of one evaluation. */
enum { BATCH = 4 };
/* Splits before a swarm is first thought of. Most properties need no more. */
enum { FIRST_WAIT = 6 };

typedef struct {
    el_examiner examiner;
    double *scores; /* for each coordinate */
    double *points; /* two for each branch of a batch */
} seat;

typedef struct {
    el_box_layout layout;
    double until;
    seat *seats; /* one for each thread */
} task;

/* An open branch, and what is to become of it. */
typedef struct {
    el_branch *branch;
    bool swarms, halves;
    el_split splits[2];
    el_jumps jumps;
} plan;

/* Leaves p->branch NULL if it is closed. Otherwise `points` gets two guesses at a counterexample.
 */
static el_status examine(const task *t, seat *at, el_branch *branch, double *points, plan *p)
{
    el_problem *problem = t->layout.problem;
    size_t size = problem->region->dimension;
    el_box box = el_box_of(&t->layout, branch);
    el_leftover left;
    el_status status = el_examine(&at->examiner, problem, box, points, &left);
    branch->fate = left.open ? EL_STUCK : EL_CLOSED;
    *p = (plan){.branch = left.open ? branch : NULL};
    if (status != EL_OK || !left.open)
        return status;
    branch->bound = el_lesser(left.bound, branch->bound);
    for (size_t i = 0; i < size; i++)
        points[size + i] = el_itv_is_bounded(box.coordinates[i])
                               ? el_itv_middle(box.coordinates[i])
                               : el_itv_clamp(box.coordinates[i], 0);
    p->jumps = el_find_jumps(&t->layout, branch, left.analysis);
    p->swarms = ((el_box_header *)branch->state)->count ||
                (!p->jumps.any && el_suits_swarm(&t->layout, branch, left.analysis));
    /* Values that no point gives together are found out only once the box is small all round. */
    if (p->jumps.held)
        left.analysis = NULL;
    return p->swarms ? EL_OK
                     : el_choose_coordinate(problem->region, box.coordinates, left, at->scores,
                                            p->splits, &p->halves);
}

/* A box of which nothing is known may hold a point at which nothing ever will be. */
static el_status check_points(const task *t, seat *at, const double *points)
{
    el_problem *problem = t->layout.problem;
    el_status status = EL_OK;
    for (size_t k = 0; status == EL_OK && k < 2; k++) {
        bool spoiled = false;
        status = el_is_spoiled_at(&at->examiner, problem, points + k * problem->region->dimension,
                                  &spoiled);
        if (spoiled)
            problem->pause = problem->hopeless = true;
    }
    return status;
}

static el_status halve(const task *t, const plan *p, el_branch **made)
{
    for (int k = 0; k < 2; k++) {
        el_branch *half = el_box_child(&t->layout, made, p->branch, p->splits[k], 0.5, 0);
        if (!half)
            return EL_ERROR_MEMORY;
        el_box_of(&t->layout, half).coordinates[p->splits[k].neuron] = p->splits[k].part.range;
    }
    p->branch->fate = EL_SPLIT;
    return EL_OK;
}

static el_status bound(void *context, size_t worker, size_t count, el_branch *const *branches,
                       el_branch **made)
{
    const task *t = context;
    seat *at = &t->seats[worker];
    size_t size = t->layout.problem->region->dimension, open = 0;
    plan plans[BATCH];
    el_status status = EL_OK;
    for (size_t k = 0; status == EL_OK && k < count; k++) {
        status = examine(t, at, branches[k], at->points + 2 * open * size, &plans[open]);
        open += plans[open].branch != NULL;
    }
    double nearness[2 * BATCH];
    if (status == EL_OK)
        status = el_problem_try(t->layout.problem, 2 * open, at->points, nearness);
    for (size_t k = 0; status == EL_OK && k < open; k++) {
        el_branch *branch = plans[k].branch;
        branch->urgency = el_greater(nearness[2 * k], nearness[2 * k + 1]);
        if (branch->bound == INFINITY)
            status = check_points(t, at, at->points + 2 * k * size);
        if (status == EL_OK && plans[k].swarms)
            status = el_hand_over(&t->layout, &at->examiner, branch, t->until, made);
        else if (status == EL_OK && plans[k].jumps.splits)
            status = el_split_at_jump(&t->layout, plans[k].jumps, branch, made);
        else if (status == EL_OK && plans[k].halves)
            status = halve(t, &plans[k], made);
    }
    return status;
}

static el_branch *root(const el_box_layout *layout)
{
    const el_problem *problem = layout->problem;
    el_branch *branch =
        el_branch_new(NULL, NULL, (el_split){.node = EL_NO_SPLIT}, 1, layout->bytes);
    if (branch) {
        el_box box = el_box_of(layout, branch);
        *(el_box_header *)branch->state = (el_box_header){FIRST_WAIT, 0};
        memcpy(box.coordinates, problem->region->coordinates,
               problem->region->dimension * sizeof(el_itv));
        memcpy(box.known, problem->root, layout->neurons * sizeof(el_itv));
        memset(box.open, true, problem->property->clause_count);
    }
    return branch;
}

el_status el_split_inputs(el_problem *problem, el_input_search *search, double until)
{
    size_t threads = el_thread_count(&problem->options), size = problem->region->dimension;
    task t = {el_lay_out_boxes(problem, &search->swarms), until, calloc(threads, sizeof(seat))};
    el_status status = t.seats ? EL_OK : EL_ERROR_MEMORY;
    for (seat *at = t.seats; status == EL_OK && at < t.seats + threads; at++) {
        at->scores = malloc(size * sizeof(double));
        at->points = malloc(2 * BATCH * size * sizeof(double));
        status =
            at->scores && at->points ? el_examiner_make(&at->examiner, problem) : EL_ERROR_MEMORY;
    }
    if (status == EL_OK && !search->tree.planted)
        status = el_tree_plant(&search->tree, root(&t.layout));
    if (status == EL_OK)
        status = el_tree_grow(&search->tree, &(el_executor){BATCH, &t, bound}, threads, SIZE_MAX,
                              until, &problem->pause);
    for (seat *at = t.seats; t.seats && at < t.seats + threads; at++) {
        el_examiner_free(&at->examiner);
        free(at->scores);
        free(at->points);
    }
    free(t.seats);
    return status;
}
