/* Which coordinate to split. No bound depends on it. */
#ifndef EL_SEARCH_INFLUENCE_H
#define EL_SEARCH_INFLUENCE_H

#include "search/boxes.h"
#include "search/tree.h"

/* Halves the coordinate of what is left of a box that should gain most. `scores` has room for one
 * number a coordinate. *found is false if none can be split. */
el_status el_choose_coordinate(const el_region *region, const el_itv *box, el_leftover left,
                               double *scores, el_split halves[2], bool *found);

#endif
