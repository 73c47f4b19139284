/* Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_LEAF_H
#define EL_SEARCH_LEAF_H

#include "search/path.h"
#include "search/problem.h"

/* Tries to prove a clause on a branch, or else to break it there. On a box of coordinates this is
 * exact if the splits leave every unit exact. */
el_status el_solve_leaf(el_problem *problem, el_optimiser *optimiser, el_clause clause,
                        const el_branch *branch, const el_path *path, bool *closed);

#endif
