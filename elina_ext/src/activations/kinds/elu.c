/* Elu(alpha >= 0): alpha (e^x - 1) below zero, and x above. */
#include "activations/exponential_unit.h"

static bool valid(const double *alpha)
{
    return *alpha >= 0 && isfinite(*alpha);
}

static void describe(const double *alpha, el_outline *outline)
{
    el_unit_describe(outline, *alpha, 1);
}

static inline el_sample curve(const double *alpha, double x)
{
    el_jet at = el_enclose_expm1(x);
    el_itv slope = el_itv_scale(at.slope, *alpha);
    return (el_sample){x, el_itv_scale(at.value, *alpha), slope, slope.hi};
}

static el_itv range(const double *alpha, el_itv x)
{
    return (el_itv){x.lo < 0 ? curve(alpha, x.lo).value.lo : x.lo,
                    x.hi < 0 ? curve(alpha, x.hi).value.hi : x.hi};
}

static bool relax(const double *alpha, unsigned flags, el_itv x, el_relaxation *lines)
{
    return !(flags & EL_RELAX_MIN_SLOPE) && el_unit_relax(curve, alpha, *alpha, 1, x, lines);
}

static double touch(const double *alpha, double slope, const el_piece *piece)
{
    (void)piece;
    return log(slope / *alpha);
}

static double runtime_error(const double *alpha, el_itv x)
{
    return el_unit_runtime_error(x, *alpha);
}

EL_INLINE el_guess guess(const double *alpha, double x)
{
    el_growth at = el_quick_exp(-fabs(x));
    return el_unit_guess(x, *alpha * at.expm1, *alpha * at.exp, 1);
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_elu = {
    .name = "Elu", .parameter_count = 1, .valid = valid, .describe = describe, .curve = curve,
    .range = range, .relax = relax, .touch = touch, .choose = el_unit_choose,
    .runtime_error = runtime_error, .estimate = estimate,
};
