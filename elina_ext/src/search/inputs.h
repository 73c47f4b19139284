/* Branch and bound over the region's coordinates, for all the open clauses at once: the executor
 * that analyses one box at a time. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_INPUTS_H
#define EL_SEARCH_INPUTS_H

#include "search/problem.h"
#include "search/tree.h"

/* Grows a tree as el_tree_grow does, planting it if it is new. */
el_status el_split_inputs(el_problem *problem, el_tree *tree, double until);

#endif
