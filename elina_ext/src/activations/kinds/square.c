/* Square(): x^2. */
#include "activations/slopes.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_curve(outline, -INFINITY, INFINITY, EL_CONVEX);
    outline->limits.lo = 0;
    outline->centred = true;
    el_outline_asymptotes(outline, (el_line){-INFINITY, 0}, (el_line){INFINITY, 0});
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    return (el_sample){x, el_itv_product(x, x), el_itv_product(2, x), 2};
}

static el_itv range(const double *parameters, el_itv x)
{
    (void)parameters;
    return el_itv_square(x);
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters, (void)piece;
    return slope / 2;
}

static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    double size = el_itv_magnitude(x);
    return 2 * EL_FLOAT32_UNIT * size * size + EL_FLOAT32_TINY;
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){x * x, 2 * x};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_square = {
    .name = "Square", .describe = describe, .curve = curve, .range = range, .touch = touch,
    .choose = el_choose_convex, .bending = el_bends_throughout, .runtime_error = runtime_error,
    .estimate = estimate,
};
