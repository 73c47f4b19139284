/* Erf(). */
#include "activations/record.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_saturating(outline, (el_itv){-1, 1});
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_jet at = el_enclose_erf(x);
    return (el_sample){x, at.value, at.slope, -2 * at.slope.hi * x};
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters;
    return piece->bend * sqrt(el_greater(log(M_2_SQRTPI / slope), 0));
}

static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters, (void)x;
    return 16 * EL_FLOAT32_UNIT;
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    double bell = el_quick_exp(-x * x).exp, tail = bell * el_quick_scaled_tail(fabs(x));
    return (el_guess){el_select(x == 0, 0, copysign(1 - 2 * tail, x)), M_2_SQRTPI * bell};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_erf = {
    .name = "Erf", .describe = describe, .curve = curve, .touch = touch,
    .runtime_error = runtime_error, .estimate = estimate,
};
