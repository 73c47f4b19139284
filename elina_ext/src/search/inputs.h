/* Branch and bound over the region's coordinates, for all the open clauses at once: the executor
 * that analyses one box at a time, or hands it to a swarm. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_INPUTS_H
#define EL_SEARCH_INPUTS_H

#include "search/handover.h"

/* Starts as all zeros. */
typedef struct {
    el_tree tree;
    el_swarm_record swarms;
} el_input_search;

/* Grows the tree as el_tree_grow does, planting it if it is new. */
el_status el_split_inputs(el_problem *problem, el_input_search *search, double until);

#endif
