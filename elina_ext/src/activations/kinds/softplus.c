/* Softplus(): log(1 + e^x) = max(x, 0) + log(1 + e^-|x|). */
#include "activations/slopes.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_curve(outline, -INFINITY, INFINITY, EL_CONVEX);
    el_outline_asymptotes(outline, (el_line){0, 0}, (el_line){1, 0});
    outline->trend = EL_RISING;
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_itv small = el_enclose_expm1(-fabs(x)).slope;
    /* log1p has slope at most 1. */
    el_itv excess = el_enclose_log1p(small.lo);
    excess.hi += small.hi - small.lo;
    el_jet rate = el_enclose_logistic(x);
    el_itv value = el_itv_add(el_itv_point(el_greater(x, 0)), excess);
    return (el_sample){x, value, rate.value, rate.slope.hi};
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters, (void)piece;
    return log(slope / (1 - slope));
}

/* Written as log(1 + exp(x)), it may overflow. */
static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    if (x.hi > EL_FLOAT32_LARGEST_EXPONENT)
        return INFINITY;
    return 8 * EL_FLOAT32_UNIT * (1 + el_greater(x.hi, 0));
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    double small = el_quick_exp(-fabs(x)).exp;
    return (el_guess){el_select(x > 0, x, 0) + el_quick_log1p(small),
                      el_select(x < 0, small, 1) / (1 + small)};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_softplus = {
    .name = "Softplus", .describe = describe, .curve = curve, .touch = touch,
    .choose = el_choose_convex, .runtime_error = runtime_error, .estimate = estimate,
};
