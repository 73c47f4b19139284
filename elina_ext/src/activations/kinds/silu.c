/* Silu(): x / (1 + e^-x). */
#include "activations/gated.h"

/* The root of x tanh(x/2) = 2. */
#define INFLECTION 0x1.331e23ad9de11p+1

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_gated_describe(outline, -INFLECTION, INFLECTION);
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    if (fabs(x) > EL_GATED_REACH)
        return el_gated_far_sample(x);
    el_jet gate = el_enclose_logistic(x);
    return el_gated_sample(x, gate, gate.slope.hi * (2 + x * (1 - 2 * gate.value.hi)));
}

static el_guess estimate(const double *parameters, double x)
{
    (void)parameters;
    double small = exp(-fabs(x)), share = 1 / (1 + small);
    return el_gated_guess(x, (x < 0 ? small : 1) * share, small * share * share);
}

const el_activation el_act_silu = {
    .name = "Silu", .describe = describe, .curve = curve,
    .runtime_error = el_gated_runtime_error, .estimate = estimate,
};
