/* LeakyRelu(alpha): alpha x below zero, and x above. */
#include "activations/record.h"

static void describe(const double *alpha, el_outline *outline)
{
    el_outline_line(outline, -INFINITY, 0, *alpha, 0);
    el_outline_line(outline, 0, INFINITY, 1, 0);
    outline->increasing = *alpha >= 0;
    outline->centred = true;
}

static double runtime_error(const double *alpha, el_itv x)
{
    if (x.lo >= 0)
        return 0;
    return 2 * EL_FLOAT32_UNIT * fabs(*alpha) * -x.lo + EL_FLOAT32_TINY * (1 + fabs(*alpha));
}

static el_guess estimate(const double *alpha, double x)
{
    double slope = x > 0 ? 1 : *alpha;
    return (el_guess){slope * x, slope};
}

const el_activation el_act_leaky_relu = {
    .name = "LeakyRelu", .parameter_count = 1, .describe = describe,
    .runtime_error = runtime_error, .estimate = estimate,
};
