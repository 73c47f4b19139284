/* Silu(): x / (1 + e^-x). */
#include "activations/gated.h"

/* The inflections are the roots of x tanh(x/2) = 2. */
static const el_gated_shape SHAPE = {-0x1.331e23ad9de11p+1, 0x1.331e23ad9de11p+1,
                                     {-1.2784645428, -1.2784645427}, -0.278464542761074};

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_gated_describe(outline, &SHAPE);
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    if (fabs(x) > EL_GATED_REACH)
        return el_gated_far_sample(x);
    el_jet gate = el_enclose_logistic(x);
    return el_gated_sample(x, gate, gate.slope.hi * (2 + x * (1 - 2 * gate.value.hi)));
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    el_logistic_pair gate = el_quick_logistic(x);
    return el_gated_guess(x, gate.rising, gate.rising * gate.falling);
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_silu = {
    .name = "Silu", .describe = describe, .curve = curve, .true_slopes = el_gated_slopes,
    .runtime_error = el_gated_runtime_error, .estimate = estimate,
};
