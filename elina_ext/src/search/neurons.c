/* Branch and bound over neurons, one lane for each half of a split.
 *
 * A branch is the set of points at which each of its splits holds. Several neurons are tried for
 * the next split, side by side, and the one that lowers the bounds most is kept. The two halves of
 * a split share their end, so together they cover the branch. */
#include "search/queue.h"
#include "search/search.h"
#include "support/parallel.h"

#include <stdlib.h>
#include <string.h>

enum { CANDIDATES = 2, STEPS = 10, HUNT_EVERY = 8 };
static const double PACE = 0.08;

typedef struct {
    el_branch head; /* its urgency is the bound */
    size_t candidate_count, candidates[CANDIDATES];
    size_t split_count;
    el_split *splits; /* at most one for a control */
    double *weights;  /* on the rows of the clause */
    float *tuned;     /* [control][EL_TUNED_COUNT] */
} branch;

typedef struct {
    el_search_state *search;
    el_clause clause;
    size_t limit;
    atomic_size_t expanded, batches;
} task;

/* One half of one candidate split of a branch. */
typedef struct {
    const branch *parent;
    el_split added;
} trial;

static const el_hull *hull_in(const el_controls *controls, const branch *b, size_t control)
{
    for (size_t s = 0; s < b->split_count; s++)
        if (b->splits[s].control == control)
            return &b->splits[s].hull;
    return &controls->all[control].hull;
}

/* Chooses the controls that add most to the lane's bound, among those that can be split. */
static void choose_candidates(el_ascent *ascent, size_t lane, branch *b)
{
    const el_controls *controls = ascent->controls;
    double blames[CANDIDATES];
    for (size_t c = 0, s = 0; c < controls->count; c++) {
        bool is_split = s < b->split_count && b->splits[s].control == c;
        const el_hull *hull = is_split ? &b->splits[s++].hull : &controls->all[c].hull;
        double a = el_ascent_dial(ascent, c, EL_COEFFICIENT, lane);
        size_t at = b->candidate_count;
        double bar = at == CANDIDATES ? blames[at - 1] : 0;
        if (2 * fabs(a) * (a > 0 ? hull->gaps.hi : hull->gaps.lo) < bar)
            continue;
        double blame = el_ascent_blame(ascent, c, lane, hull);
        if (!(blame >= bar) || !controls->all[c].usable ||
            !(nextafter(hull->domain.lo, INFINITY) < hull->domain.hi) ||
            el_is_affine(el_control_function(controls, c), hull->domain))
            continue;
        if (at == CANDIDATES)
            at--;
        else
            b->candidate_count++;
        for (; at > 0 && blames[at - 1] < blame; at--) {
            blames[at] = blames[at - 1];
            b->candidates[at] = b->candidates[at - 1];
        }
        blames[at] = blame;
        b->candidates[at] = c;
    }
}

/* The branch that a lane speaks of: the root, or the half that `from` describes. */
static branch *branch_from(el_ascent *ascent, size_t lane, const trial *from)
{
    size_t controls = ascent->controls->count, inherited = from ? from->parent->split_count : 0;
    size_t bytes = sizeof(branch) + (inherited + 1) * sizeof(el_split) +
                   ascent->longest * sizeof(double) + controls * EL_TUNED_COUNT * sizeof(float);
    branch *b = malloc(bytes);
    if (!b)
        return NULL;
    *b = (branch){.head = {ascent->best[lane], bytes, 0}, .splits = (el_split *)(b + 1)};
    b->weights = (double *)(b->splits + inherited + 1);
    b->tuned = (float *)(b->weights + ascent->longest);
    if (from) { /* in the order of the controls, with the new split in place of any older one */
        const el_split *old = from->parent->splits, *end = old + inherited;
        for (; old < end && old->control < from->added.control; old++)
            b->splits[b->split_count++] = *old;
        b->splits[b->split_count++] = from->added;
        for (old += old < end && old->control == from->added.control; old < end; old++)
            b->splits[b->split_count++] = *old;
    }
    for (size_t k = 0; k < ascent->longest; k++)
        b->weights[k] = ascent->weights[lane * ascent->longest + k].value;
    for (size_t c = 0; c < controls; c++)
        for (int dial = 0; dial < EL_TUNED_COUNT; dial++)
            b->tuned[c * EL_TUNED_COUNT + dial] = (float)el_ascent_dial(ascent, c, dial, lane);
    choose_candidates(ascent, lane, b);
    return b;
}

static el_status load_lanes(el_ascent *ascent, const trial *trials)
{
    el_type type = ascent->controls->analysis->kernel->type;
    size_t count = ascent->goal.count;
    for (size_t c = 0; c < ascent->controls->count; c++) {
        void *dials = el_ascent_dials(ascent, c);
        for (size_t lane = 0; lane < count; lane++)
            for (size_t dial = 0; dial < EL_TUNED_COUNT; dial++)
                el_store(type, dials, dial * ascent->lanes + lane,
                         trials[lane].parent->tuned[c * EL_TUNED_COUNT + dial]);
    }
    el_status status = EL_OK;
    for (size_t lane = 0; lane < count; lane++) {
        const branch *parent = trials[lane].parent;
        for (size_t k = 0; k < ascent->longest; k++)
            ascent->weights[lane * ascent->longest + k] = (el_weight){parent->weights[k], 0.1, 0};
        for (size_t s = 0; status == EL_OK && s <= parent->split_count; s++) {
            const el_split *next =
                s < parent->split_count ? &parent->splits[s] : &trials[lane].added;
            status = el_ascent_restrict(ascent, next->control, lane, &next->hull);
        }
    }
    return status;
}

/* Fills two trials for each candidate of a branch, and returns how many; 0 if none is usable. */
static size_t plan_trials(const el_controls *controls, const branch *b, trial *trials)
{
    size_t count = 0;
    for (size_t k = 0; k < b->candidate_count; k++) {
        size_t control = b->candidates[k];
        el_itv whole = hull_in(controls, b, control)->domain;
        double at = el_split_point(el_control_function(controls, control), whole);
        bool usable = whole.lo < at && at < whole.hi;
        for (size_t half = 0; usable && half < 2; half++) {
            trial *t = &trials[count + half];
            t->parent = b;
            t->added.control = control;
            usable = el_control_hull(controls, control,
                                     half ? (el_itv){at, whole.hi} : (el_itv){whole.lo, at},
                                     &t->added.hull);
        }
        count += usable ? 2 : 0;
    }
    return count;
}

/* The first lane of the best pair among the lanes first to end. */
static size_t best_pair(const el_ascent *ascent, size_t first, size_t end)
{
    size_t best = first;
    double least = INFINITY;
    for (size_t lane = first; lane < end; lane += 2) {
        /* A tree grows about exponentially with the bound, so the worse half counts most. */
        double a = fmax(ascent->best[lane], 0), b = fmax(ascent->best[lane + 1], 0);
        double cost = a * a + b * b;
        cost = ascent->best[lane] < 0 && ascent->best[lane + 1] < 0 ? -1 : cost;
        if (cost < least) {
            least = cost;
            best = lane;
        }
    }
    return best;
}

static el_status hunt(task *t, el_ascent *ascent, size_t count, const size_t *lanes)
{
    double *points = malloc(count * t->search->network->nodes[0]->size * sizeof *points);
    el_status status = points ? el_ascent_corners(ascent, count, lanes, points) : EL_ERROR_MEMORY;
    if (status == EL_OK)
        status = el_search_try(t->search, count, points, NULL);
    free(points);
    return status;
}

static el_status expand(void *context, el_queue *queue, el_branch **branches, size_t count,
                        size_t worker)
{
    task *t = context;
    el_ascent *ascent = &t->search->ascents[worker];
    trial trials[EL_MAX_LANES];
    size_t starts[EL_MAX_BATCH + 1] = {0};
    bool stuck = t->search->found || (t->expanded += count) > t->limit;
    el_status status = EL_OK;
    size_t parents = 0;
    for (size_t b = 0; !stuck && b < count; b++) {
        const branch *next = (branch *)branches[b];
        size_t lanes = plan_trials(ascent->controls, next, trials + starts[parents]);
        if (lanes) {
            starts[parents + 1] = starts[parents] + lanes;
            parents++;
        } else {
            bool closed;
            status = el_solve_leaf(t->search, ascent, t->clause, next->split_count, next->splits,
                                   &closed);
            stuck = !closed;
        }
    }
    if (stuck)
        el_queue_give_up(queue);
    if (stuck || !parents)
        return status;
    t->search->branches += 2 * parents;

    el_goal goal = {.count = starts[parents]};
    for (size_t lane = 0; lane < goal.count; lane++)
        goal.clauses[lane] = t->clause;
    status = el_ascent_begin(ascent, &goal);
    if (status == EL_OK)
        status = load_lanes(ascent, trials);
    if (status == EL_OK)
        status = el_ascent_run(ascent, STEPS, PACE);

    size_t open[2 * EL_MAX_BATCH], open_count = 0;
    for (size_t b = 0; status == EL_OK && b < parents; b++) {
        size_t pair = best_pair(ascent, starts[b], starts[b + 1]);
        for (size_t lane = pair; status == EL_OK && lane < pair + 2; lane++)
            if (!(ascent->best[lane] < 0)) {
                open[open_count++] = lane;
                status = el_queue_add(queue, (el_branch *)branch_from(ascent, lane, &trials[lane]));
            }
    }
    if (status == EL_OK && open_count && t->search->hunt && t->batches++ % HUNT_EVERY == 0)
        status = hunt(t, ascent, open_count, open);
    return status;
}

el_status el_split_neurons(el_search_state *search, size_t limit, bool *proved)
{
    el_ascent *root = &search->ascents[0];
    task t = {.search = search, .clause = root->goal.clauses[0], .limit = limit};
    return el_queue_run((el_branch *)branch_from(root, 0, NULL), el_thread_count(&search->options),
                        search->analysis->kernel->max_lanes / (2 * CANDIDATES), expand, &t, proved);
}
