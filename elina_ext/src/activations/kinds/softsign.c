/* Softsign(): x / (1 + |x|). */
#include "activations/record.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_saturating(outline, (el_itv){-1, 1});
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    const el_itv one = {1, 1};
    el_itv rest = el_itv_reciprocal(el_itv_add(one, el_itv_point(fabs(x))));
    el_itv size = fabs(x) < 1 ? el_itv_scale(rest, fabs(x)) : el_itv_sub(one, rest);
    el_itv slope = el_itv_square(rest);
    return (el_sample){x, el_itv_signed(size, x), slope, copysign(2 * slope.hi * rest.hi, -x)};
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters;
    return piece->bend * (1 / sqrt(slope) - 1);
}

/* A runtime may multiply by 1 / (1 + |x|), and flush that. */
static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    return el_itv_magnitude(x) < 0x1p125 ? 8 * EL_FLOAT32_UNIT : INFINITY;
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    double rest = 1 / (1 + fabs(x));
    return (el_guess){copysign(el_select(fabs(x) < 1, x * rest, 1 - rest), x), rest * rest};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_softsign = {
    .name = "Softsign", .describe = describe, .curve = curve, .touch = touch,
    .runtime_error = runtime_error, .estimate = estimate,
};
