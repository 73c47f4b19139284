/* Relu(): max(x, 0). */
#include "activations/slopes.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_line(outline, -INFINITY, 0, 0, 0);
    el_outline_line(outline, 0, INFINITY, 1, 0);
    outline->increasing = true;
}

static el_slopes choose(el_outline *outline, unsigned flags)
{
    el_itv x = outline->x;
    double chord = x.hi / (x.hi - x.lo);
    if (flags & EL_RELAX_PARALLEL)
        return (el_slopes){chord, chord};
    return (el_slopes){x.hi >= -x.lo && !(flags & EL_RELAX_FLAT), chord};
}

static el_guess estimate(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){el_greater(x, 0), x > 0};
}

const el_activation el_act_relu = {
    .name = "Relu", .describe = describe, .choose = choose, .estimate = estimate,
};
