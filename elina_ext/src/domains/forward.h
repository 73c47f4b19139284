/* Forward mode: a zonotope carried from the input to the output, at a cost that follows the inputs
 * which vary and the neurons which bend. Its bounds spare back-substitution the neurons that they
 * settle. docs/kernels.md has the argument. Rounding: FE_UPWARD. */
#ifndef EL_DOMAINS_FORWARD_H
#define EL_DOMAINS_FORWARD_H

#include "graph/network.h"
#include "regions/region.h"

/* Sets *known to bounds on all nodes as el_save_bounds lays them out, for the caller to free; or
 * to NULL where the options forbid it or it would not pay. Some may be infinite. */
el_status el_forward_bounds(const el_network *network, const el_options *options,
                            const el_region *region, el_itv **known);

#endif
