/* Cosh(). */
#include "activations/hyperbolic.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_curve(outline, -INFINITY, INFINITY, EL_CONVEX);
    el_outline_asymptotes(outline, (el_line){-INFINITY, 0}, (el_line){INFINITY, 0});
    el_outline_valley(outline, el_itv_point(0), 1);
    outline->centred = true;
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_jet sinh = el_hyperbolic_pair(x);
    return (el_sample){x, sinh.slope, sinh.value, sinh.slope.hi};
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters, (void)piece;
    return asinh(slope);
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){cosh(x), sinh(x)};
}

static void estimate(const double *p, size_t count, const double *x, double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_cosh = {
    .name = "Cosh", .describe = describe, .curve = curve, .touch = touch,
    .bending = el_bends_throughout, .runtime_error = el_hyperbolic_runtime_error,
    .estimate = estimate,
};
