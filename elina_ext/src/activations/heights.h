/* The height of a point (t, y) is side * (y - slope * t), so that both sides seek a maximum. A line
 * of that slope lies on that side of f if its own height is at least f's. Rounding: FE_UPWARD. */
#ifndef EL_ACTIVATIONS_HEIGHTS_H
#define EL_ACTIVATIONS_HEIGHTS_H

#include "activations/outline.h"

static inline el_itv el_facing(el_itv a, int side)
{
    return side == EL_ABOVE ? a : el_itv_neg(a);
}

/* Bounds the height of a sample. Rounding up, no term is -infinity, so the sum is not NaN. */
static inline double el_point_height(const el_sample *at, int side, double slope)
{
    return el_facing(at->value, side).hi + (side == EL_ABOVE ? -slope : slope) * at->x;
}

/* Encloses the slope of the height. */
static inline el_itv el_climb(el_itv of_curve, int side, double slope)
{
    return el_facing(el_itv_sub(of_curve, el_itv_point(slope)), side);
}

/* Bounds how far the tangent at a point of a span rises on it. A product is NaN only if a factor is
 * zero, and then el_greater drops it. */
static inline double el_tangent_rise(const el_sample *at, el_itv span, int side, double slope)
{
    el_itv rate = el_climb(at->slope, side, slope);
    double rise = el_greater(rate.hi * (span.hi - at->x), 0);
    return el_greater(-rate.lo * (at->x - span.lo), rise);
}

#endif
