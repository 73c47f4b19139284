/* Selu(alpha >= 0, gamma > 0): gamma alpha (e^x - 1) below zero, and gamma x above. */
#include "activations/exponential_unit.h"

enum { ALPHA, GAMMA };

static bool valid(const double *p)
{
    return p[ALPHA] >= 0 && p[GAMMA] > 0 && isfinite(p[ALPHA] * p[GAMMA]);
}

static void describe(const double *p, el_outline *outline)
{
    el_unit_describe(outline, p[ALPHA] * p[GAMMA], p[GAMMA]);
}

static inline el_sample curve(const double *p, double x)
{
    el_jet at = el_enclose_expm1(x);
    el_itv slope = el_itv_scale(el_itv_scale(at.slope, p[ALPHA]), p[GAMMA]);
    el_itv value = el_itv_scale(el_itv_scale(at.value, p[ALPHA]), p[GAMMA]);
    return (el_sample){x, value, slope, slope.hi};
}

static bool relax(const double *p, unsigned flags, el_itv x, el_relaxation *lines)
{
    return !(flags & EL_RELAX_MIN_SLOPE) &&
           el_unit_relax(curve, p, p[ALPHA] * p[GAMMA], p[GAMMA], x, lines);
}

static double touch(const double *p, double slope, const el_piece *piece)
{
    (void)piece;
    return log(slope / (p[ALPHA] * p[GAMMA]));
}

static double runtime_error(const double *p, el_itv x)
{
    double line = 2 * EL_FLOAT32_UNIT * p[GAMMA] * el_greater(x.hi, 0);
    double underflow = EL_FLOAT32_TINY * (1 + p[GAMMA]);
    return el_greater(line, el_unit_runtime_error(x, p[ALPHA] * p[GAMMA])) + underflow;
}

EL_INLINE el_guess guess(const double *p, double x)
{
    el_growth at = el_quick_exp(-fabs(x));
    double depth = p[ALPHA] * p[GAMMA];
    return el_unit_guess(x, depth * at.expm1, depth * at.exp, p[GAMMA]);
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_selu = {
    .name = "Selu", .parameter_count = 2, .valid = valid, .describe = describe, .curve = curve,
    .relax = relax, .touch = touch, .choose = el_unit_choose, .runtime_error = runtime_error,
    .estimate = estimate,
};
