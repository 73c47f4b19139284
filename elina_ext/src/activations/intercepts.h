/* Proving intercepts and ranges from a sampled outline. Rounding: FE_UPWARD. */
#ifndef EL_ACTIVATIONS_INTERCEPTS_H
#define EL_ACTIVATIONS_INTERCEPTS_H

#include "activations/outline.h"

/* An intercept with which the line of this finite slope lies on that side of f, all over x. */
double el_outline_intercept(el_outline *outline, int side, double slope);

/* Encloses f(t) for all t in x. */
el_itv el_outline_range(el_outline *outline);

/* The same for an outline with a trend, sampled or not, from its values at the two ends. */
static inline el_itv el_trend_range(const el_outline *outline, el_itv left, el_itv right)
{
    el_itv range = {left.lo, right.hi};
    if (outline->trend == EL_FALLING)
        range = (el_itv){right.lo, left.hi};
    else if (outline->trend == EL_VALLEY)
        range = (el_itv){outline->bottom, el_greater(left.hi, right.hi)};
    return el_itv_meet(el_itv_widen(range, outline->deviation), outline->limits);
}

#endif
