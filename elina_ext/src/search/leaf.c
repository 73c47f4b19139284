/* A branch with no neuron left to split is a linear programme. Where it breaks the clause, each v
 * is >= 0 and each control's input is in its domain. Back-substitution gives a plane above each of
 * these quantities, and the branch is empty if the planes cannot all be >= 0. */
#include "search/planes.h"
#include "search/search.h"

#include <stdlib.h>

typedef struct {
    el_ascent *ascent;
    size_t split_count;
    const el_split *splits;
    size_t count, inputs;
    double *slopes, *cuts;
} leaf;

/* Adds the two planes that say that each of `count` neurons of a node is in its range. */
static el_status add_planes(leaf *l, size_t node, size_t count, const uint32_t *neurons,
                            const el_itv *ranges)
{
    el_ascent *ascent = l->ascent;
    el_goal goal = {.count = 2 * count, .node = node, .neurons = neurons};
    el_status status = el_ascent_begin(ascent, &goal);
    for (size_t lane = 0; lane < goal.count; lane++)
        for (size_t s = 0; status == EL_OK && s < l->split_count; s++)
            status = el_ascent_restrict(ascent, l->splits[s].control, lane, &l->splits[s].hull);
    if (status == EL_OK)
        status = el_ascent_walk(ascent, 0);
    const el_walker *walker = ascent->walker;
    const el_patch *rows = walker->rows[0];
    for (size_t lane = 0; status == EL_OK && lane < goal.count; lane++, l->count++) {
        double cut =
            walker->constant[lane] + (lane < count ? -ranges[lane].lo : ranges[lane - count].hi);
        l->cuts[l->count] = cut;
        for (size_t s = 0; isfinite(cut) && s < rows->count; s++)
            l->slopes[l->count * l->inputs + rows->neurons[s]] =
                el_patch_get(&walker->space, rows, s, lane);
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

static el_status add_controls(leaf *l)
{
    const el_controls *controls = l->ascent->controls;
    const el_analysis *analysis = controls->analysis;
    el_status status = EL_OK;
    for (size_t c = 0, s = 0; status == EL_OK && c < controls->count;) {
        uint32_t neurons[EL_MAX_LANES];
        el_itv ranges[EL_MAX_LANES];
        size_t count = 0, node = controls->all[c].node,
               source = analysis->network->nodes[node]->source;
        for (; c < controls->count && controls->all[c].node == node &&
               2 * count < analysis->kernel->max_lanes;
             c++, count++) {
            neurons[count] = controls->all[c].neuron;
            bool is_split = s < l->split_count && l->splits[s].control == c;
            ranges[count] = is_split ? l->splits[s++].hull.domain
                                     : analysis->layers[source].bounds[neurons[count]];
        }
        status = add_planes(l, source, count, neurons, ranges);
    }
    return status;
}

el_status el_solve_leaf(el_search_state *search, el_ascent *ascent, el_clause clause,
                        size_t split_count, const el_split *splits, bool *closed)
{
    size_t inputs = search->network->nodes[0]->size;
    size_t count = 2 * (clause.end - clause.first + search->controls.count);
    *closed = false;
    if (!el_planes_fit(count, inputs))
        return EL_OK;
    double *point = calloc((count + 1) * (inputs + 1), sizeof *point);
    if (!point)
        return EL_ERROR_MEMORY;
    leaf l = {ascent, split_count, splits, 0, inputs, point + inputs + count, point + inputs};
    el_status status = add_clause(&l, el_search_last(search), clause);
    if (status == EL_OK)
        status = add_controls(&l);
    if (status == EL_OK)
        *closed = el_planes_exclude((el_planes){count, inputs, l.slopes, l.cuts},
                                    search->analysis->layers[0].bounds, point);
    if (status == EL_OK && !*closed)
        status = el_search_try(search, 1, point, NULL);
    free(point);
    return status;
}
