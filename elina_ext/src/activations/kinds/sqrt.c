/* Sqrt(): the square root, for x >= 0. */
#include "activations/record.h"

static bool defined(const double *parameters, el_itv x)
{
    (void)parameters;
    return x.lo >= 0;
}

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_curve(outline, 0, INFINITY, EL_CONCAVE);
    outline->asymptotes[1] = (el_line){0, INFINITY};
    outline->trend = EL_RISING;
    outline->centred = true;
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_itv root = el_itv_sqrt(el_itv_point(x)), slope = el_itv_reciprocal(el_itv_scale(root, 2));
    return (el_sample){x, root, slope, -2 * slope.lo * slope.lo * slope.lo};
}

static el_itv range(const double *parameters, el_itv x)
{
    (void)parameters;
    return el_itv_sqrt(x);
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters, (void)piece;
    return 0.25 / slope / slope;
}

/* Some runtimes refine an approximate root, and do not round it correctly. */
static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    return 8 * EL_FLOAT32_UNIT * sqrt(x.hi);
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    double root = sqrt(x);
    return (el_guess){root, 0.5 / fabs(root)};
}

static void estimate(const double *p, size_t count, const double *x, double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_sqrt = {
    .name = "Sqrt", .defined = defined, .describe = describe, .curve = curve, .range = range,
    .touch = touch, .runtime_error = runtime_error, .bending = el_bends_throughout,
    .steep_at_zero = true, .estimate = estimate,
};
