/* What the parts of one search share. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_SEARCH_H
#define EL_SEARCH_SEARCH_H

#include "search/ascent.h"

typedef struct {
    el_network *network; /* the caller's, and then the node v of ascent.h */
    el_options options;
    const double *lower, *upper;
    const el_property *property;
    bool branch, hunt;

    el_analysis *analysis; /* of the whole box */
    el_controls controls;
    el_ascent *ascents; /* one for each thread */

    el_outcome *outcome;
    atomic_bool found;
    atomic_size_t branches;
} el_search_state;

/* A control's polygon on a part of its interval. */
typedef struct {
    size_t control;
    el_hull hull;
} el_split;

static inline el_clause el_search_clause(const el_search_state *search, size_t index)
{
    const size_t *starts = search->property->clause_starts;
    return (el_clause){starts[index], starts[index + 1]};
}

static inline size_t el_search_last(const el_search_state *search)
{
    return search->network->count - 1;
}

/* Runs the network on points[count][inputs], moved to float32 numbers in the box where it has any.
 * With `hunt`, a point that breaks a clause is recorded as found. `nearness` is NULL, or gets for
 * each point the greatest, over the open clauses, of their least v. */
el_status el_search_try(el_search_state *search, size_t count, double *points, double *nearness);

/* Narrows the inputs of an activation node with optimised lines, and refreshes the controls.
 * Given a clause with rows, the bounds then hold only where it is broken. */
el_status el_refine_node(el_search_state *search, size_t node, el_clause broken);

/* Tries to prove a clause by narrowing neurons and, with `branch`, by splitting them. The analysis
 * is left with bounds that hold only where the clause is broken. */
el_status el_decide_clause(el_search_state *search, el_clause clause, bool *proved);

/* Tries to prove the clause in lane 0 of the first ascent with tighter first-layer roofs. */
el_status el_try_envelope(el_search_state *search, bool *proved);

/* Branch and bound over neurons, from lane 0 of the first ascent, for at most `limit` branches. */
el_status el_split_neurons(el_search_state *search, size_t limit, bool *proved);

/* Tries to prove a clause, or else to break it, at the points where all the splits hold. They are
 * in the order of their controls. It is exact if they leave every neuron affine. */
el_status el_solve_leaf(el_search_state *search, el_ascent *ascent, el_clause clause,
                        size_t split_count, const el_split *splits, bool *closed);

/* Branch and bound over the box, for all the open clauses at once. It gives up when the search has
 * made more than `limit` branches. */
el_status el_split_inputs(el_search_state *search, size_t limit);

#endif
