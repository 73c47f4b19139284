/* Trunc(): x without its fraction. */
#include "activations/stairs.h"

EL_INLINE el_guess guess(const double *p, double x)
{
    (void)p;
    return (el_guess){copysign(el_floor(fabs(x)), x), 0};
}

static el_stair stair(const double *p, double x)
{
    double level = guess(p, x).value;
    return (el_stair){level - (level <= 0), level + (level >= 0), level};
}

static void describe(const double *p, el_outline *outline)
{
    (void)p;
    double offset = 0.5 * (outline->x.lo < 0) - 0.5 * (outline->x.hi > 0);
    el_rounding_describe(outline, offset, 1 - fabs(offset));
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_trunc = {
    .name = "Trunc", .describe = describe, .stair = stair,
    .estimate = estimate, .surrogate = el_straight_through,
};
