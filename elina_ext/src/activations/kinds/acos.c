/* Acos(), for |x| <= 1: 2 atan(sqrt(1 - x^2) / (1 + x)) from zero on, and pi - Acos(-x) before. */
#include "activations/arc.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_curve(outline, -1, 0, EL_CONVEX);
    el_outline_curve(outline, 0, 1, EL_CONCAVE);
    outline->trend = EL_FALLING;
    outline->centred = true;
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_itv height = el_arc_height(x), steepness = el_itv_reciprocal(height);
    el_itv base = el_itv_add(el_itv_point(1), el_itv_point(fabs(x)));
    el_itv angle = el_doubled_atan(el_itv_div_positive(height, base));
    double curvature = -x * steepness.lo * steepness.lo * steepness.lo;
    return (el_sample){x, x < 0 ? el_itv_sub(el_right_angles(2), angle) : angle,
                       el_itv_neg(steepness), curvature};
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters;
    return piece->bend * el_arc_touch(slope);
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){acos(x), -1 / sqrt((1 - x) * (1 + x))};
}

static void estimate(const double *p, size_t count, const double *x, double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_acos = {
    .name = "Acos", .describe = describe, .curve = curve, .touch = touch, .defined = el_arc_defined,
    .runtime_error = el_arc_runtime_error, .estimate = estimate,
};
