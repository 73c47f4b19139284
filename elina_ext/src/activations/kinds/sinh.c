/* Sinh(). */
#include "activations/hyperbolic.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_s_curve(outline, EL_CONCAVE);
    el_outline_asymptotes(outline, (el_line){INFINITY, 0}, (el_line){INFINITY, 0});
    outline->centred = true;
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_jet at = el_hyperbolic_pair(x);
    return (el_sample){x, at.value, at.slope, at.value.hi};
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters;
    return -piece->bend * acosh(el_greater(slope, 1));
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){sinh(x), cosh(x)};
}

static void estimate(const double *p, size_t count, const double *x, double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_sinh = {
    .name = "Sinh", .describe = describe, .curve = curve, .touch = touch,
    .bending = el_bends_throughout, .runtime_error = el_hyperbolic_runtime_error,
    .estimate = estimate,
};
