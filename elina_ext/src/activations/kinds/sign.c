/* Sign(): -1, 0 or 1. */
#include "activations/stairs.h"

EL_INLINE el_guess guess(const double *p, double x)
{
    (void)p;
    return (el_guess){el_select(x > 0, 1, el_select(x < 0, -1, 0)), 0};
}

static el_stair stair(const double *p, double x)
{
    (void)p;
    return el_stair_at_zero(x, -1, 0, 1);
}

static void describe(const double *p, el_outline *outline)
{
    (void)p;
    el_stairs_describe(outline);
    outline->trend = EL_RISING;
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

static double surrogate(double x, double scale)
{
    return 2 * el_bump(x, scale);
}

const el_activation el_act_sign = {
    .name = "Sign", .describe = describe, .stair = stair,
    .estimate = estimate, .surrogate = surrogate,
};
