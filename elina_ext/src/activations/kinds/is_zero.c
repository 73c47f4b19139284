/* IsZero(): 1 at zero, and 0 elsewhere. */
#include "activations/stairs.h"

EL_INLINE el_guess guess(const double *p, double x)
{
    (void)p;
    return (el_guess){el_select(x == 0, 1, 0), 0};
}

static el_stair stair(const double *p, double x)
{
    (void)p;
    return el_stair_at_zero(x, 0, 1, 0);
}

static void describe(const double *p, el_outline *outline)
{
    (void)p;
    el_stairs_describe(outline);
    if (outline->x.lo >= 0)
        outline->trend = EL_FALLING;
    else if (outline->x.hi <= 0)
        outline->trend = EL_RISING;
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

static double surrogate(double x, double scale)
{
    /* The slope of 1 / (1 + (x / scale)^2). */
    double ratio = x / scale, height = 1 / (1 + ratio * ratio);
    return isinf(ratio) ? 0 : -2 * (ratio * height) * height / scale;
}

const el_activation el_act_is_zero = {
    .name = "IsZero", .describe = describe, .stair = stair,
    .estimate = estimate, .surrogate = surrogate,
};
