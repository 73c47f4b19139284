/* Log(): the natural logarithm, for x > 0. */
#include "activations/record.h"

static bool defined(const double *parameters, el_itv x)
{
    (void)parameters;
    return x.lo > 0;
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
    el_itv slope = el_itv_divide(el_itv_point(1), x);
    return (el_sample){x, el_enclose_log(x), slope, -slope.hi * slope.hi};
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters, (void)piece;
    return 1 / slope;
}

/* A runtime may take a subnormal for the least normal number. */
static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    if (x.lo < EL_FLOAT32_TINY)
        return INFINITY;
    el_itv range = {el_enclose_log(x.lo).lo, el_enclose_log(x.hi).hi};
    return 8 * EL_FLOAT32_UNIT * (1 + el_itv_magnitude(range));
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){log(x), 1 / x};
}

static void estimate(const double *p, size_t count, const double *x, double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_log = {
    .name = "Log", .defined = defined, .describe = describe, .curve = curve, .touch = touch,
    .bending = el_bends_throughout, .runtime_error = runtime_error, .steep_at_zero = true,
    .estimate = estimate,
};
