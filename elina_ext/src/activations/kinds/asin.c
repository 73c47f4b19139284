/* Asin(): 2 atan(x / (1 + sqrt(1 - x^2))), for |x| <= 1. */
#include "activations/arc.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_s_curve(outline, EL_CONCAVE);
    outline->centred = true;
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_itv height = el_arc_height(x), slope = el_itv_reciprocal(height);
    el_itv tangent = el_itv_quotient(el_itv_point(x), el_itv_add(el_itv_point(1), height));
    return (el_sample){x, el_doubled_atan(tangent), slope, x * slope.lo * slope.lo * slope.lo};
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters;
    return -piece->bend * el_arc_touch(slope);
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){asin(x), 1 / sqrt((1 - x) * (1 + x))};
}

static void estimate(const double *p, size_t count, const double *x, double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_asin = {
    .name = "Asin", .describe = describe, .curve = curve, .touch = touch, .defined = el_arc_defined,
    .runtime_error = el_arc_runtime_error, .estimate = estimate,
};
