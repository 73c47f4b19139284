/* Celu(alpha > 0): alpha (e^(x / alpha) - 1) below zero, and x above. */
#include "activations/exponential_unit.h"

static bool valid(const double *alpha)
{
    return *alpha > 0 && isfinite(*alpha);
}

static void describe(const double *alpha, el_outline *outline)
{
    el_unit_describe(outline, *alpha, 1);
}

static el_sample curve(const double *alpha, double x)
{
    el_itv exponent = el_itv_divide(el_itv_point(x), *alpha);
    el_jet low = el_enclose_expm1(exponent.lo);
    el_jet high = exponent.lo == exponent.hi ? low : el_enclose_expm1(exponent.hi);
    el_itv value = el_itv_scale((el_itv){low.value.lo, high.value.hi}, *alpha);
    return (el_sample){x, value, {low.slope.lo, high.slope.hi}, high.slope.hi / *alpha};
}

static double touch(const double *alpha, double slope, const el_piece *piece)
{
    (void)piece;
    return *alpha * log(slope);
}

static double runtime_error(const double *alpha, el_itv x)
{
    return el_unit_runtime_error(x, *alpha);
}

EL_INLINE el_guess guess(const double *alpha, double x)
{
    el_growth at = el_quick_exp(-fabs(x) / *alpha);
    return el_unit_guess(x, *alpha * at.expm1, at.exp, 1);
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_celu = {
    .name = "Celu", .parameter_count = 1, .valid = valid, .describe = describe, .curve = curve,
    .touch = touch, .choose = el_unit_choose, .runtime_error = runtime_error, .estimate = estimate,
};
