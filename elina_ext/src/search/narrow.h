/* Bounds on unstable neurons, and on clauses, with optimised lines. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_NARROW_H
#define EL_SEARCH_NARROW_H

#include "search/problem.h"

/* Narrows the unstable neurons from *cursor on that lie in one node, refreshes the units, and moves
 * the cursor past them. Given a clause with rows, the bounds then hold only where it is broken.
 * Each degree of `effort` doubles the steps. */
el_status el_narrow_node(el_problem *problem, size_t *cursor, el_clause broken, unsigned effort);

/* Optimises the bound of each open clause, a lane for each. Nothing may have been assumed. */
el_status el_bound_clauses(el_problem *problem);

/* Optimises one clause's bound for longer, in lane 0 of the first optimiser, and makes its alpha
 * the one that other lanes start from. */
el_status el_bound_clause(el_problem *problem, el_clause clause, double *bound);

#endif
