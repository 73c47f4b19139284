/* HardSigmoid(alpha, beta): max(0, min(1, alpha x + beta)). */
#include "activations/ramp.h"

static void describe(const double *p, el_outline *outline)
{
    double alpha = p[EL_RAMP_ALPHA], beta = p[EL_RAMP_BETA];
    outline->limits = (el_itv){0, 1};
    if (alpha == 0) {
        el_outline_line(outline, -INFINITY, INFINITY, 0, el_itv_clamp(outline->limits, beta));
        return;
    }
    double first = alpha < 0, last = alpha > 0;
    el_itv left = el_ramp_kink(p, first), right = el_ramp_kink(p, last);
    /* Rounding the kinks outward keeps them in order, and leaves the level pieces exact. */
    el_outline_line(outline, -INFINITY, left.lo, 0, first);
    el_outline_line(outline, left.lo, right.hi, alpha, beta);
    el_outline_line(outline, right.hi, INFINITY, 0, last);
    outline->deviation =
        el_greater(el_ramp_deviation(p, left, outline->x), el_ramp_deviation(p, right, outline->x));
}

/* A sloping piece may reach a little way into a level part. */
static el_itv true_slopes(const el_outline *outline, el_itv of_pieces)
{
    return outline->deviation > 0 ? el_itv_join(of_pieces, el_itv_point(0)) : of_pieces;
}

static double runtime_error(const double *p, el_itv x)
{
    (void)x;
    return el_ramp_runtime_error(p);
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(el_ramp_guess, p, count, x, values, slopes);
}

const el_activation el_act_hard_sigmoid = {
    .name = "HardSigmoid", .parameter_count = 2, .valid = el_ramp_valid, .describe = describe,
    .true_slopes = true_slopes, .runtime_error = runtime_error, .estimate = estimate,
};
