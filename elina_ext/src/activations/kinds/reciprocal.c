/* Reciprocal(): 1 / x, on either side of zero. */
#include "activations/record.h"

static bool defined(const double *parameters, el_itv x)
{
    (void)parameters;
    return x.lo > 0 || x.hi < 0;
}

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_curve(outline, -INFINITY, INFINITY, outline->x.lo > 0 ? EL_CONVEX : EL_CONCAVE);
    el_outline_asymptotes(outline, (el_line){0, 0}, (el_line){0, 0});
    outline->trend = EL_FALLING;
    /* The tangent at the middle keeps the function's sign all along x. */
    outline->centred = true;
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_itv size = el_itv_reciprocal(el_itv_point(fabs(x))), square = el_itv_square(size);
    return (el_sample){x, el_itv_signed(size, x), el_itv_neg(square), 2 * square.hi / x};
}

static el_itv range(const double *parameters, el_itv x)
{
    (void)parameters;
    return el_itv_signed(el_itv_reciprocal(el_itv_abs(x)), x.lo);
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters;
    return -piece->bend / sqrt(-slope);
}

/* Some runtimes refine an approximate reciprocal, and do not round it correctly. */
static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    return 8 * EL_FLOAT32_UNIT / el_itv_abs(x).lo + EL_FLOAT32_TINY;
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    double value = 1 / x;
    return (el_guess){value, -value * value};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_reciprocal = {
    .name = "Reciprocal", .defined = defined, .describe = describe, .curve = curve, .range = range,
    .touch = touch, .runtime_error = runtime_error, .bending = el_bends_throughout,
    .steep_at_zero = true, .estimate = estimate,
};
