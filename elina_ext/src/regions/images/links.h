/* Multipliers for bounds on the differences of coordinates. Rounding: FE_UPWARD. */
#ifndef EL_REGIONS_IMAGES_LINKS_H
#define EL_REGIONS_IMAGES_LINKS_H

#include "elina_ext_images.h"
#include "graph/patch.h"

/* A problem for each lane: the greatest sum of a gain for each node, where the two nodes of every
 * link differ by at most `gamma`. A gain is linear on either side of zero, and concave. */
typedef struct {
    size_t nodes, count;
    double gamma;
    el_flow_norm norm; /* unless infinite, nodes 2p and 2p + 1 lie in the largest ball that fits */

    el_itv *ranges; /* for each node */
    uint32_t (*ends)[2];
    float *left, *right; /* [node][lanes]: the slopes of the gains */
    double *tilts;       /* [node][lanes] */
} el_links;

/* Room for the arrays, in EL_SCRATCH_NUMBERS, with slopes of zero. `count` may then be lowered.
 * False when memory runs out. */
bool el_links_begin(el_workspace *space, el_links *links);

/* Sets the tilts, and adds to price[lane] so much that price + tilts . c >= 0 for all c in the
 * ranges that the links allow. The gains only steer the choice: it makes the greatest sum of the
 * gains, the tilts and the price over the ranges about as low as can be. Uses EL_SCRATCH_OTHER. */
el_status el_links_price(el_workspace *space, const el_links *links, double *price);

#endif
