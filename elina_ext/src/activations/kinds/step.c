/* Step(0 <= v <= 1): 0 below zero, v at zero and 1 above. So x > 0 is Step(0), and x >= 0 is
 * Step(1). */
#include "activations/stairs.h"

static bool valid(const double *p)
{
    return 0 <= *p && *p <= 1;
}

EL_INLINE el_guess guess(const double *p, double x)
{
    return (el_guess){el_select(x > 0, 1, el_select(x < 0, 0, *p)), 0};
}

static el_stair stair(const double *p, double x)
{
    return el_stair_at_zero(x, 0, *p, 1);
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
    return el_bump(x, scale);
}

const el_activation el_act_step = {
    .name = "Step", .parameter_count = 1, .valid = valid, .describe = describe, .stair = stair,
    .estimate = estimate, .surrogate = surrogate,
};
