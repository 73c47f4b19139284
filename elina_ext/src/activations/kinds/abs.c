/* Abs(): |x|. */
#include "activations/record.h"

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_line(outline, -INFINITY, 0, -1, 0);
    el_outline_line(outline, 0, INFINITY, 1, 0);
    outline->centred = true;
}

static el_itv range(const double *parameters, el_itv x)
{
    (void)parameters;
    return el_itv_abs(x);
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){fabs(x), el_select(x > 0, 1, -1)};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_abs = {
    .name = "Abs", .describe = describe, .exact_lines = true, .range = range, .estimate = estimate,
};
