/* Sigmoid(): 1 / (1 + e^-x). */
#include "activations/slopes.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_curve(outline, -INFINITY, 0, EL_CONVEX);
    el_outline_curve(outline, 0, INFINITY, EL_CONCAVE);
    outline->limits = (el_itv){0, 1};
    outline->increasing = true;
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_jet at = el_enclose_logistic(x);
    return (el_sample){x, at.value, at.slope, at.slope.hi * (1 - 2 * at.value.hi)};
}

static double touch(const double *parameters, double slope, el_bend bend)
{
    (void)parameters;
    double larger = 0.5 + sqrt(el_greater(0.25 - slope, 0));
    return bend * log(larger * larger / slope);
}

static el_slopes choose(el_outline *outline, unsigned flags)
{
    return el_choose_s_curve(outline, flags, 0.5);
}

static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters, (void)x;
    return 8 * EL_FLOAT32_UNIT;
}

static el_guess estimate(const double *parameters, double x)
{
    (void)parameters;
    double small = exp(-fabs(x)), share = 1 / (1 + small);
    return (el_guess){(x < 0 ? small : 1) * share, small * share * share};
}

const el_activation el_act_sigmoid = {
    .name = "Sigmoid", .describe = describe, .curve = curve, .touch = touch, .choose = choose,
    .runtime_error = runtime_error, .estimate = estimate,
};
