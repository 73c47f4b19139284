/* Gelu(): x/2 (1 + erf(x / sqrt 2)). GeluErfScaled(c) has erf(c x) and GeluErfDivided(d) has
 * erf(x / d), with the constant as a file rounds it. */
#include "activations/gated.h"

static const el_itv ROOT_TWO = {0x1.6a09e667f3bccp+0, 0x1.6a09e667f3bcdp+0};
static const el_itv ROOT_HALF = {0x1.6a09e667f3bccp-1, 0x1.6a09e667f3bcdp-1};

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_gated_describe(outline, -ROOT_TWO.hi, ROOT_TWO.hi);
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    if (fabs(x) > EL_GATED_REACH)
        return el_gated_far_sample(x);
    el_jet gate = el_gate_mirrored(el_enclose_normal(-fabs(x)), x);
    return el_gated_sample(x, gate, gate.slope.hi * (2 - x * x));
}

static el_guess estimate_with(double c, double x)
{
    double y = c * x;
    return el_gated_guess(x, 0.5 * erfc(-y), c * 0.5641895835477563 * exp(-y * y));
}

static el_guess estimate(const double *parameters, double x)
{
    (void)parameters;
    return estimate_with(ROOT_HALF.hi, x);
}

const el_activation el_act_gelu = {
    .name = "Gelu", .describe = describe, .curve = curve,
    .runtime_error = el_gated_runtime_error, .estimate = estimate,
};

static bool valid_scaled(const double *c)
{
    return el_is_rounding_of(*c, ROOT_HALF.hi);
}

/* |df/dc| = x^2 exp(-c^2 x^2) / sqrt(pi) <= 1 / (e c^2 sqrt(pi)) < 0.42. */
static void describe_scaled(const double *c, el_outline *outline)
{
    describe(NULL, outline);
    outline->deviation += 0.42 * el_distance(*c, ROOT_HALF);
}

static el_guess estimate_scaled(const double *c, double x)
{
    return estimate_with(*c, x);
}

const el_activation el_act_gelu_erf_scaled = {
    .name = "GeluErfScaled", .parameter_count = 1, .valid = valid_scaled,
    .describe = describe_scaled, .curve = curve, .runtime_error = el_gated_runtime_error,
    .estimate = estimate_scaled,
};

static bool valid_divided(const double *d)
{
    return el_is_rounding_of(*d, ROOT_TWO.hi);
}

/* |df/dd| = c^2 |df/dc| <= 1 / (e sqrt(pi)) < 0.21, with c = 1/d. */
static void describe_divided(const double *d, el_outline *outline)
{
    describe(NULL, outline);
    outline->deviation += 0.21 * el_distance(*d, ROOT_TWO);
}

static el_guess estimate_divided(const double *d, double x)
{
    return estimate_with(1 / *d, x);
}

const el_activation el_act_gelu_erf_divided = {
    .name = "GeluErfDivided", .parameter_count = 1, .valid = valid_divided,
    .describe = describe_divided, .curve = curve, .runtime_error = el_gated_runtime_error,
    .estimate = estimate_divided,
};
