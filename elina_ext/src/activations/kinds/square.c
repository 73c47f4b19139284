/* Square(): x^2. */
#include "activations/slopes.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_curve(outline, -INFINITY, INFINITY, EL_CONVEX);
    outline->limits.lo = 0;
    outline->centred = true;
    outline->increasing = outline->x.lo >= 0;
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    return (el_sample){x, el_itv_product(x, x), el_itv_product(2, x), 2};
}

static double touch(const double *parameters, double slope, el_bend bend)
{
    (void)parameters, (void)bend;
    return slope / 2;
}

static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    double size = el_itv_magnitude(x);
    return 2 * EL_FLOAT32_UNIT * size * size + EL_FLOAT32_TINY;
}

static el_guess estimate(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){x * x, 2 * x};
}

const el_activation el_act_square = {
    .name = "Square", .describe = describe, .curve = curve, .touch = touch,
    .choose = el_choose_convex, .runtime_error = runtime_error, .estimate = estimate,
};
