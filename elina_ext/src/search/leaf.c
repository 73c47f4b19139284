/* A branch with no neuron left to split is a linear programme. Where it breaks the clause, each v
 * is >= 0 and each unstable neuron is in its part. Back-substitution gives a plane above each of
 * these quantities, and the branch is empty if those and the region's own cannot all be >= 0. */
#include "search/leaf.h"

#include "search/planes.h"

#include <stdlib.h>

typedef struct {
    el_optimiser *optimiser;
    const el_path *path;
    size_t count, dimension;
    double *slopes, *intercepts;
} leaf;

/* Adds the two planes that say that each of `count` neurons of a node is in its range. */
static el_status add_planes(leaf *l, size_t node, size_t count, const uint32_t *neurons,
                            const el_itv *ranges)
{
    el_goal goal = {.count = 2 * count, .node = node, .neurons = neurons};
    el_walk *walk = &l->optimiser->walk;
    el_patch *rows = NULL;
    el_status status = el_optimiser_begin(l->optimiser, &goal);
    if (status == EL_OK)
        status = el_path_apply(l->path, l->optimiser, 0, goal.count);
    if (status == EL_OK)
        status = el_optimiser_start_walk(l->optimiser);
    if (status == EL_OK)
        status = el_walk_to_coordinates(walk, &rows);
    for (size_t lane = 0; status == EL_OK && lane < goal.count; lane++, l->count++) {
        double intercept = walk->constants.upper[lane] +
                           (lane < count ? -ranges[lane].lo : ranges[lane - count].hi);
        l->intercepts[l->count] = intercept;
        for (size_t s = 0; isfinite(intercept) && s < rows->count; s++)
            l->slopes[l->count * l->dimension + rows->neurons[s]] =
                el_patch_get(walk->space, rows, s, lane);
    }
    return status;
}

static el_status add_clause(leaf *l, size_t last, el_clause clause)
{
    el_status status = EL_OK;
    for (uint32_t r = (uint32_t)clause.first; status == EL_OK && r < clause.end; r++)
        status = add_planes(l, last, 1, &r, &(el_itv){0, INFINITY});
    return status;
}

/* How many unstable neurons, from the one at `first` on, share a walk. */
static size_t block_at(const el_units *units, size_t first)
{
    size_t end = first;
    while (end < units->unstable_count &&
           units->unstable[end].node == units->unstable[first].node &&
           2 * (end - first) < units->analysis->kernel->max_lanes)
        end++;
    return end - first;
}

static el_status add_unstable(leaf *l)
{
    const el_units *units = l->optimiser->units;
    el_status status = EL_OK;
    for (size_t u = 0; status == EL_OK && u < units->unstable_count;) {
        uint32_t neurons[EL_MAX_LANES];
        el_itv ranges[EL_MAX_LANES];
        size_t count = block_at(units, u), node = units->unstable[u].node;
        for (size_t j = 0; j < count; j++, u++) {
            neurons[j] = units->unstable[u].neuron;
            ranges[j] = el_path_part(l->path, units, u).range;
        }
        status = add_planes(l, node, count, neurons, ranges);
    }
    return status;
}

/* Walks the sum of the planes with these weights, to leave its multipliers in lane 0. They are only
 * hints, so the constants of the planes are left out. */
static el_status keep_sum(leaf *l, el_clause clause, const double *weights)
{
    el_optimiser *optimiser = l->optimiser;
    const el_units *units = optimiser->units;
    el_walk *walk = &optimiser->walk;
    el_status status = el_optimiser_begin(optimiser, &(el_goal){.count = 1, .clauses = {clause}});
    if (status == EL_OK)
        status = el_path_apply(l->path, optimiser, 0, 1);
    for (size_t k = 0; status == EL_OK && k < optimiser->longest; k++, weights += 2)
        optimiser->weights[k].value = *weights;
    if (status == EL_OK)
        status = el_optimiser_start_walk(optimiser);
    for (size_t u = 0; status == EL_OK && u < units->unstable_count;) {
        size_t count = block_at(units, u), node = units->unstable[u].node;
        el_patch *rows = el_patch_new(walk->space, count);
        if (!rows)
            return EL_ERROR_MEMORY;
        rows->count = count;
        el_patch_clear(walk->space, rows);
        for (size_t j = 0; j < count; j++, u++) {
            rows->neurons[j] = units->unstable[u].neuron;
            el_patch_set(walk->space, rows, j, 0, weights[j] - weights[count + j]);
        }
        weights += 2 * count;
        status = el_walk_add(walk, node, rows);
    }
    if (status == EL_OK && (status = el_walk_run(walk, EL_NONE)) == EL_OK)
        el_keep_multipliers(optimiser, 0);
    return status;
}

el_status el_solve_leaf(el_problem *problem, el_optimiser *optimiser, el_clause clause,
                        const el_branch *branch, const el_path *path, bool *closed)
{
    const el_region *region = problem->region;
    size_t size = region->dimension;
    size_t count = 2 * (clause.end - clause.first + problem->units.unstable_count) +
                   el_region_planes(region, NULL, NULL);
    *closed = false;
    for (size_t i = 0; i < size; i++)
        if (!el_itv_is_bounded(region->coordinates[i]))
            return EL_OK;
    if (!el_planes_fit(count, size))
        return EL_OK;
    double *point = calloc((count + 1) * (size + 2), sizeof *point);
    if (!point)
        return EL_ERROR_MEMORY;
    double *weights = point + (count + 1) * (size + 1);
    leaf l = {optimiser, path, 0, size, point + size + count, point + size};
    el_status status = add_clause(&l, el_last_node(problem->network), clause);
    if (status == EL_OK)
        status = add_unstable(&l);
    el_region_planes(region, l.slopes + l.count * size, l.intercepts + l.count);
    if (status == EL_OK)
        *closed = el_planes_weigh((el_planes){count, size, l.slopes, l.intercepts},
                                  region->coordinates, point, weights);
    if (*closed && problem->keeps && (status = keep_sum(&l, clause, weights)) == EL_OK)
        status = el_record_closed(problem->recorder, optimiser, 0, branch);
    if (status == EL_OK && !*closed)
        status = el_problem_try(problem, 1, point, NULL);
    free(point);
    return status;
}
