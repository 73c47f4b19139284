/* Cutting away the part of a box where planes cannot all be >= 0. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_CLIP_H
#define EL_SEARCH_CLIP_H

#include "search/planes.h"

/* Bounds plane k from above, on a box. Ends may be infinite. */
double el_plane_greatest(el_planes planes, size_t k, const el_itv *box);

/* Shrinks a box, keeping every point at which all the planes are >= 0. False if there is none. */
bool el_clip_box(el_planes planes, el_itv *box);

#endif
