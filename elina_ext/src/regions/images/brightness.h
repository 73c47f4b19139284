/* Planes round a v + b, clipped to [0, 1], from planes round v. Rounding: FE_UPWARD. */
#ifndef EL_REGIONS_IMAGES_BRIGHTNESS_H
#define EL_REGIONS_IMAGES_BRIGHTNESS_H

#include "regions/images/parametric.h"

/* A value, with planes whose terms have offsets of at most `radii`. */
typedef struct {
    el_itv range;
    el_ceiling sides[EL_SIDES];
    size_t width;
    const double *radii;
} el_shade;

/* a and b lie in `ranges`, and are the terms `first` and the next, which v does not depend on. */
void el_brighten(el_shade *v, size_t first, const el_itv ranges[2]);

#endif
