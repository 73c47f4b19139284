/* Log(): the natural logarithm. Nothing is claimed of an interval that reaches x <= 0. */
#include "activations/record.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    if (outline->x.lo > 0) {
        el_outline_curve(outline, 0, INFINITY, EL_CONCAVE);
    } else {
        el_outline_line(outline, -INFINITY, INFINITY, 0, 0);
        outline->deviation = INFINITY;
        outline->jumps = true;
    }
    outline->increasing = outline->centred = true;
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_itv slope = el_itv_divide(el_itv_point(1), x);
    return (el_sample){x, el_enclose_log(x), slope, -slope.hi * slope.hi};
}

static double touch(const double *parameters, double slope, el_bend bend)
{
    (void)parameters, (void)bend;
    return 1 / slope;
}

/* A runtime may read a subnormal as zero. */
static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    if (x.lo < EL_FLOAT32_TINY)
        return INFINITY;
    el_itv range = {el_enclose_log(x.lo).lo, el_enclose_log(x.hi).hi};
    return 8 * EL_FLOAT32_UNIT * (1 + el_itv_magnitude(range));
}

static el_guess estimate(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){log(x), 1 / x};
}

const el_activation el_act_log = {
    .name = "Log", .describe = describe, .curve = curve, .touch = touch,
    .runtime_error = runtime_error, .estimate = estimate,
};
