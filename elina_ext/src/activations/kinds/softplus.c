/* Softplus(): log(1 + e^x) = max(x, 0) + log(1 + e^-|x|). */
#include "activations/slopes.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_curve(outline, -INFINITY, INFINITY, EL_CONVEX);
    outline->increasing = true;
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

static double touch(const double *parameters, double slope, el_bend bend)
{
    (void)parameters, (void)bend;
    return log(slope / (1 - slope));
}

/* Written as log(1 + exp(x)), it overflows a little above 88. */
static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    return x.hi <= 88 ? 8 * EL_FLOAT32_UNIT * (1 + el_greater(x.hi, 0)) : INFINITY;
}

static el_guess estimate(const double *parameters, double x)
{
    (void)parameters;
    double small = exp(-fabs(x));
    return (el_guess){el_greater(x, 0) + log1p(small), (x < 0 ? small : 1) / (1 + small)};
}

const el_activation el_act_softplus = {
    .name = "Softplus", .describe = describe, .curve = curve, .touch = touch,
    .choose = el_choose_convex, .runtime_error = runtime_error, .estimate = estimate,
};
