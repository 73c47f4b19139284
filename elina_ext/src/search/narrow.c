#include "search/narrow.h"

#include "domains/blocks.h"
#include "support/parallel.h"

#include <stdlib.h>

/* Neurons are many, so each gets few steps; they are shorter where it starts from a clause's alpha.
 * A clause gets more, as every later lane starts from it. */
static const el_schedule FOR_NEURONS = {14, 0.2, 0.05, false},
                         FOR_NEURONS_OF_A_CLAUSE = {14, 0.12, 0.05, false},
                         FOR_ALL_CLAUSES = {20, 0.4, 0.05, false},
                         FOR_ONE_CLAUSE = {40, 0.3, 0.05, false};

typedef struct {
    el_problem *problem;
    size_t node;
    el_clause broken;
    el_schedule schedule;
    el_blocks blocks;
    el_itv *found; /* for each neuron of the blocks; the walks read the analysis meanwhile */
} task;

static el_status narrow_block(void *context, size_t block, size_t worker)
{
    const task *t = context;
    el_optimiser *optimiser = &t->problem->optimisers[worker];
    size_t first = t->blocks.starts[block], count = t->blocks.starts[block + 1] - first;
    el_goal goal = {.count = 2 * count, .node = t->node, .neurons = t->blocks.neurons + first};
    for (size_t lane = 0; lane < goal.count; lane++)
        goal.clauses[lane] = t->broken;
    el_status status = el_optimiser_begin(optimiser, &goal);
    if (status == EL_OK)
        status = el_optimiser_run(optimiser, t->schedule);
    if (status == EL_OK)
        status = el_record_run(t->problem->recorder, optimiser);
    for (size_t j = 0; status == EL_OK && j < count; j++)
        t->found[first + j] = (el_itv){-optimiser->best[count + j], optimiser->best[j]};
    return status;
}

static bool is_open(const el_units *units, const el_unstable *u)
{
    for (size_t at = u->first; at < u->end; at++)
        if (!units->all[units->readers[at]].shape.exact)
            return true;
    return false;
}

static el_status narrow_chosen(task *t, const bool *chosen)
{
    el_analysis *analysis = t->problem->analysis;
    const el_node *node = analysis->network->nodes[t->node];
    bool assuming = t->broken.end > t->broken.first;
    /* A row that starts from the output covers the whole image, so neighbours gain nothing. */
    el_grid grid = assuming ? (el_grid){1, 1, node->size} : node->grid;
    el_status status = el_blocks_make(&t->blocks, analysis->kernel, grid, chosen, 2);
    size_t count = status == EL_OK ? t->blocks.starts[t->blocks.count] : 0;
    size_t top = assuming ? el_last_node(analysis->network) : t->node;
    if (count)
        status = el_run_nested_jobs(el_walk_threads(analysis, top, 4 * FOR_NEURONS.steps * count),
                                    t->blocks.count, narrow_block, t);
    for (size_t j = 0; status == EL_OK && j < count; j++)
        el_meet(&analysis->layers[t->node].bounds[t->blocks.neurons[j]], t->found[j],
                &analysis->empty);
    el_blocks_free(&t->blocks);
    return status == EL_OK && count ? el_problem_refresh(t->problem, t->node) : status;
}

/* Whether some unit lies before a node, so that alpha could tighten its bounds. */
static bool follows_a_unit(const el_units *units, size_t node)
{
    return units->count && units->all[0].node <= node;
}

el_status el_narrow_node(el_problem *problem, size_t *cursor, el_clause broken, unsigned effort)
{
    const el_units *units = &problem->units;
    size_t node = units->unstable[*cursor].node, size = problem->network->nodes[node]->size, end;
    task t = {problem, node, broken, broken.end ? FOR_NEURONS_OF_A_CLAUSE : FOR_NEURONS,
              .found = malloc(size * sizeof(el_itv))};
    t.schedule.steps <<= effort;
    bool *chosen = calloc(size, 1);
    el_status status = t.found && chosen ? EL_OK : EL_ERROR_MEMORY;
    for (end = *cursor; status == EL_OK && end < units->unstable_count &&
                        units->unstable[end].node == node;
         end++)
        chosen[units->unstable[end].neuron] = is_open(units, &units->unstable[end]);
    if (status == EL_OK && (broken.end > broken.first || follows_a_unit(units, node)))
        status = narrow_chosen(&t, chosen);
    *cursor = status == EL_OK ? end : *cursor;
    free(t.found);
    free(chosen);
    return status;
}

/* A clause of one row bounds that row. */
static void note_bound(el_problem *problem, el_clause clause, double bound)
{
    if (clause.end - clause.first == 1)
        el_meet(&el_bounds_of_v(problem->analysis)[clause.first], (el_itv){-INFINITY, bound},
                &problem->analysis->empty);
}

el_status el_bound_clauses(el_problem *problem)
{
    el_optimiser *optimiser = &problem->optimisers[0];
    size_t count = problem->property->clause_count, most = problem->analysis->kernel->max_lanes;
    el_status status = EL_OK;
    for (size_t c = 0; status == EL_OK && c < count;) {
        el_goal goal = {0};
        size_t taken[EL_MAX_LANES];
        for (; c < count && goal.count < most; c++)
            if (!problem->proved[c]) {
                taken[goal.count] = c;
                goal.clauses[goal.count++] = el_problem_clause(problem, c);
            }
        if (goal.count && (status = el_optimiser_begin(optimiser, &goal)) == EL_OK)
            status = el_optimiser_run(optimiser, FOR_ALL_CLAUSES);
        if (goal.count && status == EL_OK)
            status = el_record_run(problem->recorder, optimiser);
        for (size_t lane = 0; status == EL_OK && lane < goal.count; lane++) {
            double *bound = &problem->bounds[taken[lane]];
            *bound = el_lesser(optimiser->best[lane], *bound);
            note_bound(problem, goal.clauses[lane], *bound);
        }
    }
    return status;
}

el_status el_bound_clause(el_problem *problem, el_clause clause, double *bound)
{
    const el_analysis *analysis = problem->analysis;
    el_optimiser *optimiser = &problem->optimisers[0];
    if (analysis->empty || analysis->spoiled != EL_NONE) {
        *bound = analysis->empty ? -INFINITY : INFINITY;
        return EL_OK;
    }
    el_status status = el_optimiser_begin(optimiser, &(el_goal){.count = 1, .clauses = {clause}});
    if (status == EL_OK)
        status = el_optimiser_run(optimiser, FOR_ONE_CLAUSE);
    if (status == EL_OK)
        status = el_record_run(problem->recorder, optimiser);
    if (status != EL_OK)
        return status;
    el_optimiser_rewind(optimiser);
    *bound = optimiser->best[0];
    for (size_t unit = 0; unit < problem->units.count; unit++)
        problem->units.start[unit] = (el_itv){el_parameter(optimiser, unit, EL_ALPHA_BELOW, 0),
                                              el_parameter(optimiser, unit, EL_ALPHA_ABOVE, 0)};
    if (*bound >= 0)
        note_bound(problem, clause, *bound);
    return EL_OK;
}
