/* Branch and bound over neurons, for one clause: the executor that gives each part of a split a
 * lane of the optimiser. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_NEURONS_H
#define EL_SEARCH_NEURONS_H

#include "search/problem.h"
#include "search/tree.h"

/* Grows a tree as el_tree_grow does, planting it if it is new. A leaf is stuck if nothing is left
 * to split in it, or if its bound stays below `noise`, which rounding would account for. */
el_status el_split_neurons(el_problem *problem, el_clause clause, double noise, el_tree *tree,
                           size_t branches, double until);

#endif
