/* Round(): the nearest whole number, and the even one at a tie. */
#include "activations/stairs.h"

EL_INLINE el_guess guess(const double *p, double x)
{
    (void)p;
    /* Every step is exact. */
    double size = fabs(x), whole = el_floor(size), rest = size - whole;
    double odd = whole - 2 * el_floor(whole / 2);
    double up = el_select(rest > 0.5, 1, el_select(rest == 0.5, odd, 0));
    return (el_guess){copysign(whole + up, x), 0};
}

static el_stair stair(const double *p, double x)
{
    double level = guess(p, x).value;
    return (el_stair){level - 0.5, level + 0.5, level};
}

static void describe(const double *p, el_outline *outline)
{
    (void)p;
    el_rounding_describe(outline, 0, 0.5);
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_round = {
    .name = "Round", .describe = describe, .stair = stair,
    .estimate = estimate, .surrogate = el_straight_through,
};
