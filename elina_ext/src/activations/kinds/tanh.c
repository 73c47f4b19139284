/* Tanh(). */
#include "activations/slopes.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_curve(outline, -INFINITY, 0, EL_CONVEX);
    el_outline_curve(outline, 0, INFINITY, EL_CONCAVE);
    outline->limits = (el_itv){-1, 1};
    outline->increasing = true;
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_jet at = el_enclose_tanh(x);
    return (el_sample){x, at.value, at.slope, -2 * at.slope.hi * at.value.hi};
}

static double touch(const double *parameters, double slope, el_bend bend)
{
    (void)parameters;
    double sum = 1 + sqrt(el_greater(1 - slope, 0));
    return bend * 0.5 * log(sum * sum / slope);
}

static el_slopes choose(el_outline *outline, unsigned flags)
{
    return el_choose_s_curve(outline, flags, 1);
}

static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters, (void)x;
    return 16 * EL_FLOAT32_UNIT;
}

static el_guess estimate(const double *parameters, double x)
{
    (void)parameters;
    double drop = expm1(-2 * fabs(x)), size = -drop / (2 + drop);
    return (el_guess){copysign(size, x), (1 - size) * (1 + size)};
}

const el_activation el_act_tanh = {
    .name = "Tanh", .describe = describe, .curve = curve, .touch = touch, .choose = choose,
    .runtime_error = runtime_error, .estimate = estimate,
};
