/* Atan(). */
#include "activations/record.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_saturating(outline, (el_itv){el_right_angles(-1).lo, el_right_angles(1).hi});
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_itv slope = el_itv_reciprocal(el_itv_add(el_itv_point(1), el_itv_product(x, x)));
    return (el_sample){x, el_enclose_atan(x), slope, -2 * slope.hi * slope.hi * x};
}

static el_itv range(const double *parameters, el_itv x)
{
    (void)parameters;
    return (el_itv){el_enclose_atan(x.lo).lo, el_enclose_atan(x.hi).hi};
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters;
    return piece->bend * sqrt(el_greater(1 / slope - 1, 0));
}

static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters, (void)x;
    return 16 * EL_FLOAT32_UNIT;
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){atan(x), 1 / (1 + x * x)};
}

static void estimate(const double *p, size_t count, const double *x, double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_atan = {
    .name = "Atan", .describe = describe, .curve = curve, .range = range, .touch = touch,
    .runtime_error = runtime_error, .estimate = estimate,
};
