/* Tanh(). */
#include "activations/s_curve.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_saturating(outline, (el_itv){-1, 1});
}

static inline el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_jet at = el_enclose_tanh(x);
    return (el_sample){x, at.value, at.slope, -2 * at.slope.hi * at.value.hi};
}

static el_itv range(const double *parameters, el_itv x)
{
    (void)parameters;
    return (el_itv){el_enclose_tanh(x.lo).value.lo, el_enclose_tanh(x.hi).value.hi};
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters;
    double sum = 1 + sqrt(el_greater(1 - slope, 0));
    return piece->bend * 0.5 * log(sum * sum / slope);
}

static bool relax(const double *parameters, unsigned flags, el_itv x, el_relaxation *lines)
{
    (void)parameters, (void)flags;
    *lines = el_s_curve_relax(curve, x, 1);
    return true;
}

static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters, (void)x;
    return 16 * EL_FLOAT32_UNIT;
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    el_growth at = el_quick_exp(-2 * fabs(x));
    double share = 1 / (1 + at.exp);
    return (el_guess){copysign(at.expm1 * share, x), 4 * at.exp * share * share};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_tanh = {
    .name = "Tanh", .describe = describe, .curve = curve, .range = range, .touch = touch,
    .relax = relax, .runtime_error = runtime_error, .estimate = estimate,
};
