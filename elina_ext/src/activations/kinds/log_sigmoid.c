/* LogSigmoid(): -log(1 + e^-x), which is -Softplus(-x). */
#include "activations/record.h"

extern const el_activation el_act_softplus;

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_curve(outline, -INFINITY, INFINITY, EL_CONCAVE);
    el_outline_asymptotes(outline, (el_line){1, 0}, (el_line){0, 0});
    outline->trend = EL_RISING;
}

static el_sample curve(const double *p, double x)
{
    el_sample mirrored = el_act_softplus.curve(p, -x);
    return (el_sample){x, el_itv_neg(mirrored.value), mirrored.slope, -mirrored.curvature};
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters, (void)piece;
    return log((1 - slope) / slope);
}

/* Exporters write it as the logarithm of a sigmoid, whose absolute error is a large share of a
 * small value. A share of at most 1/2 moves the logarithm by at most twice that. */
static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    double share = 8 * EL_FLOAT32_UNIT * (1 + el_enclose_exp(-x.lo).hi);
    return share <= 0.5 ? 2 * share + 8 * EL_FLOAT32_UNIT * (3 + el_greater(-x.lo, 0)) : INFINITY;
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    double small = el_quick_exp(-fabs(x)).exp;
    return (el_guess){el_select(x < 0, x, 0) - el_quick_log1p(small),
                      el_select(x > 0, small, 1) / (1 + small)};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_log_sigmoid = {
    .name = "LogSigmoid", .describe = describe, .curve = curve, .touch = touch,
    .runtime_error = runtime_error, .estimate = estimate,
};
