/* Interval arithmetic in twofold precision, for a region that is about a point. Through a deep
 * network intervals grow by more than a double has digits. Rounding: FE_UPWARD. */
#ifndef EL_DOMAINS_TWOFOLD_H
#define EL_DOMAINS_TWOFOLD_H

#include "graph/network.h"
#include "regions/region.h"

/* Bounds on the outputs in exact arithmetic. All are infinite unless those of every node were
 * finite, which shows that it is defined. */
el_status el_enclose_twofold(const el_network *network, const el_options *options,
                             const el_region *region, el_itv *outputs);

#endif
