/* LeakyRelu(alpha): alpha x below zero, and x above. */
#include "activations/record.h"

static void describe(const double *alpha, el_outline *outline)
{
    el_outline_line(outline, -INFINITY, 0, *alpha, 0);
    el_outline_line(outline, 0, INFINITY, 1, 0);
    if (*alpha >= 0)
        outline->trend = EL_RISING;
    else
        el_outline_valley(outline, el_itv_point(0), 0);
    outline->centred = true;
}

static el_itv range(const double *alpha, el_itv x)
{
    el_itv below = {el_lesser(x.lo, 0), el_lesser(x.hi, 0)};
    el_itv above = {el_greater(x.lo, 0), el_greater(x.hi, 0)};
    if (*alpha == 0)
        return above;
    below = el_itv_scale(below, *alpha);
    /* f is the sum of the two parts, and for a negative alpha also the greater. */
    if (*alpha > 0)
        return el_itv_add(below, above);
    return (el_itv){el_greater(below.lo, above.lo), el_greater(below.hi, above.hi)};
}

static double runtime_error(const double *alpha, el_itv x)
{
    if (x.lo >= 0)
        return 0;
    return 2 * EL_FLOAT32_UNIT * fabs(*alpha) * -x.lo + EL_FLOAT32_TINY * (1 + fabs(*alpha));
}

EL_INLINE el_guess guess(const double *alpha, double x)
{
    double slope = el_select(x > 0, 1, *alpha);
    return (el_guess){el_select(slope == 0, 0, slope * x), slope};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_leaky_relu = {
    .name = "LeakyRelu", .parameter_count = 1, .describe = describe, .exact_lines = true,
    .range = range, .runtime_error = runtime_error, .estimate = estimate,
};
