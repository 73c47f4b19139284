/* Ceil(): the least whole number from x on. */
#include "activations/stairs.h"

EL_INLINE el_guess guess(const double *p, double x)
{
    (void)p;
    return (el_guess){-el_floor(-x), 0};
}

static el_stair stair(const double *p, double x)
{
    double level = guess(p, x).value;
    return (el_stair){level - 1, level, level};
}

static void describe(const double *p, el_outline *outline)
{
    (void)p;
    el_rounding_describe(outline, 0.5, 0.5);
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_ceil = {
    .name = "Ceil", .describe = describe, .stair = stair,
    .estimate = estimate, .surrogate = el_straight_through,
};
