/* The ramp max(0, min(1, alpha x + beta)) that HardSigmoid and HardSwish share.
 * Rounding: FE_UPWARD. */
#ifndef EL_ACTIVATIONS_RAMP_H
#define EL_ACTIVATIONS_RAMP_H

#include <float.h>

#include "activations/record.h"

enum { EL_RAMP_ALPHA, EL_RAMP_BETA };

/* Within these limits, both kinks are finite doubles. */
static inline bool el_ramp_valid(const double *p)
{
    double steepness = fabs(p[EL_RAMP_ALPHA]);
    return (steepness == 0 || steepness >= FLT_TRUE_MIN) && steepness <= FLT_MAX &&
           fabs(p[EL_RAMP_BETA]) <= FLT_MAX;
}

/* Encloses the x at which alpha x + beta = level, for alpha != 0. */
static inline el_itv el_ramp_kink(const double *p, double level)
{
    el_itv rise = el_itv_sub(el_itv_point(level), el_itv_point(p[EL_RAMP_BETA]));
    return el_itv_divide(p[EL_RAMP_ALPHA] < 0 ? el_itv_neg(rise) : rise, fabs(p[EL_RAMP_ALPHA]));
}

/* Bounds how far the ramp is, on x, from one that changes formula elsewhere in the same enclosure
 * of its kink. */
static inline double el_ramp_deviation(const double *p, el_itv kink, el_itv x)
{
    return x.lo <= kink.hi && kink.lo <= x.hi ? fabs(p[EL_RAMP_ALPHA]) * (kink.hi - kink.lo) : 0;
}

/* A float32 ramp: where it is not clamped, |alpha x| <= 1 + |beta|. Exporters also write it as
 * clip(x + beta / alpha, 0, 1 / alpha) * alpha, and runtimes round an alpha such as 1/6. */
static inline double el_ramp_runtime_error(const double *p)
{
    double underflow = EL_FLOAT32_TINY * fabs(p[EL_RAMP_ALPHA]);
    return 4 * EL_FLOAT32_UNIT * (1 + fabs(p[EL_RAMP_BETA])) + underflow;
}

EL_INLINE el_guess el_ramp_guess(const double *p, double x)
{
    double alpha = p[EL_RAMP_ALPHA], level = el_select(alpha == 0, 0, alpha * x) + p[EL_RAMP_BETA];
    return (el_guess){el_select(level > 0, el_select(level < 1, level, 1), 0),
                      el_select(level > 0, el_select(level < 1, alpha, 0), 0)};
}

#endif
