/* What the step functions share. A record gives the stair that holds a point, exactly. Neighbouring
 * stairs differ in level, and no two jumps are at neighbouring doubles.
 *
 * Only five stairs go into an outline: the two at each end, and the one at zero. Every other must
 * lie in their convex hull, as it does if they are whole, equal and evenly spaced on each side of
 * zero. From EL_ALL_WHOLE on, a function that rounds has stairs that doubles cannot describe, and
 * only their levels are right. Rounding: FE_UPWARD. */
#ifndef EL_ACTIVATIONS_STAIRS_H
#define EL_ACTIVATIONS_STAIRS_H

#include "activations/record.h"

/* A record's `describe`, for finitely many stairs, or within EL_ALL_WHOLE. Sets no trend. */
void el_stairs_describe(el_outline *outline);

/* The same for a function that rounds to a whole number, and keeps within `deviation` of
 * x + `offset`. */
void el_rounding_describe(el_outline *outline, double offset, double deviation);

/* A record's `surrogate`, for a function that rounds. */
double el_straight_through(double x, double scale);

/* The slope of atan(x / scale) / pi, which rises by 1. Its tails fall slowly, so that a neuron far
 * from its jump still shows an attack the way. */
static inline double el_bump(double x, double scale)
{
    double ratio = x / scale;
    return M_1_PI / (scale * (1 + ratio * ratio));
}

/* The stair of a function that jumps at zero alone, with `at` between `before` and `after`, or
 * beyond both. */
static inline el_stair el_stair_at_zero(double x, double before, double at, double after)
{
    double level = x < 0 ? before : x > 0 ? after : at;
    bool left = x <= 0 && level == before, right = x >= 0 && level == after;
    return (el_stair){left ? -INFINITY : 0, right ? INFINITY : 0, level};
}

#endif
