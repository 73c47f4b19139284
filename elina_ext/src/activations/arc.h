/* What Asin and Acos share, for -1 <= x <= 1. Rounding: FE_UPWARD. */
#ifndef EL_ACTIVATIONS_ARC_H
#define EL_ACTIVATIONS_ARC_H

#include "activations/record.h"

static inline bool el_arc_defined(const double *parameters, el_itv x)
{
    (void)parameters;
    return el_itv_magnitude(x) <= 1;
}

/* Encloses sqrt(1 - x^2), as sqrt((1 - x) (1 + x)), in which nothing cancels. */
static inline el_itv el_arc_height(double x)
{
    const el_itv one = {1, 1}, at = {x, x};
    return el_itv_sqrt(el_itv_mul_positive(el_itv_sub(one, at), el_itv_add(one, at)));
}

/* Encloses 2 atan(t), for all t in a. */
static inline el_itv el_doubled_atan(el_itv a)
{
    return el_itv_scale((el_itv){el_enclose_atan(a.lo).lo, el_enclose_atan(a.hi).hi}, 2);
}

/* The |x| at which either slope has this size. */
static inline double el_arc_touch(double slope)
{
    return sqrt(el_greater(1 - 1 / slope / slope, 0));
}

static inline double el_arc_runtime_error(const double *parameters, el_itv x)
{
    (void)parameters, (void)x;
    return 32 * EL_FLOAT32_UNIT;
}

#endif
