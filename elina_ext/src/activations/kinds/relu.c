/* Relu(): max(x, 0). */
#include "activations/slopes.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_line(outline, -INFINITY, 0, 0, 0);
    el_outline_line(outline, 0, INFINITY, 1, 0);
    outline->trend = EL_RISING;
}

static el_itv range(const double *parameters, el_itv x)
{
    (void)parameters;
    return (el_itv){el_greater(x.lo, 0), el_greater(x.hi, 0)};
}

/* The chord is exactly 0 or 1 on a stable neuron, and its intercept then 0. */
static bool relax(const double *parameters, unsigned flags, el_itv x, el_relaxation *lines)
{
    el_itv rising = range(parameters, x);
    double depth = el_greater(-x.lo, 0), chord = rising.hi / (rising.hi + depth);
    el_line above = {chord, el_greater(chord * depth, (1 - chord) * rising.hi)};
    *lines = (el_relaxation){{el_select(x.hi >= -x.lo, 1, 0), 0}, above, rising};
    return !(flags & EL_RELAX_FLAT);
}

static el_slopes choose(el_outline *outline, unsigned flags)
{
    el_itv x = outline->x;
    double chord = x.hi / (x.hi - x.lo);
    if (flags & EL_RELAX_PARALLEL)
        return (el_slopes){chord, chord};
    return (el_slopes){x.hi >= -x.lo && !(flags & EL_RELAX_FLAT), chord};
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){el_greater(x, 0), el_select(x > 0, 1, 0)};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_relu = {
    .name = "Relu", .describe = describe, .exact_lines = true, .range = range, .relax = relax,
    .choose = choose, .estimate = estimate,
};
