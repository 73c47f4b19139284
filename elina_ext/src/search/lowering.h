/* The networks that a search works on. Each borrows nodes from the one that it is made from.
 * Free what is made, whatever the status. */
#ifndef EL_SEARCH_LOWERING_H
#define EL_SEARCH_LOWERING_H

#include "domains/analysis.h"

/* The network, and then a node v with minus each member of each clause. */
el_status el_append_property(const el_network *base, const el_property *property,
                             el_network **made);

/* A network that equals the analysed one on its region, in which every node that has an expansion
 * is replaced by it, and `known` bounds on its nodes as el_save_bounds lays them out. Both are NULL
 * if no node has one. Rounding: FE_UPWARD. */
el_status el_expand(el_analysis *analysis, el_network **made, el_itv **known);

#endif
