/* GeluTanh(): x/2 (1 + tanh(a (x + b x^3))) = x logistic(2a (x + b x^3)), with a = sqrt(2 / pi) and
 * b = 0.044715. GeluTanhScaled(a, b) has those constants as a file rounds them. */
#include "activations/gated.h"

static const el_itv A = {0x1.9884533d43650p-1, 0x1.9884533d43651p-1};
static const el_itv B = {0x1.6e4e26d4801f7p-5, 0x1.6e4e26d4801f8p-5};
#define INFLECTION 0x1.6b23142700629p+0

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_gated_describe(outline, -INFLECTION, INFLECTION);
}

/* Encloses 2a (1 + term). */
static el_itv with_cubic(el_itv term)
{
    return el_itv_mul_positive(el_itv_scale(A, 2), el_itv_add(el_itv_point(1), term));
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    double z = fabs(x);
    if (z > EL_GATED_REACH)
        return el_gated_far_sample(x);
    el_itv term = el_itv_mul_positive(B, el_itv_product(z, z));
    el_itv inner = el_itv_scale(with_cubic(term), -z), rate = with_cubic(el_itv_scale(term, 3));

    /* Below zero, the logistic function and its slope both rise, and by at most a factor of
     * e^width <= 1 + 2 width across `inner`, whose width is under 1. */
    el_jet tail = el_enclose_logistic(inner.lo);
    double growth = 1 + 2 * (inner.hi - inner.lo);
    tail.value.hi *= growth;
    tail.slope.hi *= growth;

    double flattening = z * rate.hi * rate.hi * (1 - 2 * tail.value.hi);
    double curvature = tail.slope.hi * (2 * rate.hi + 12 * A.hi * term.hi - flattening);
    tail.slope = el_itv_mul_positive(tail.slope, rate);
    return el_gated_sample(x, el_gate_mirrored(tail, x), curvature);
}

static el_guess estimate_scaled(const double *p, double x)
{
    double a = p[0], term = p[1] * x * x;
    double small = exp(-2 * a * fabs(x) * (1 + term)), share = 1 / (1 + small);
    double gate_slope = small * share * share * 2 * a * (1 + 3 * term);
    return el_gated_guess(x, (x < 0 ? small : 1) * share, gate_slope);
}

static el_guess estimate(const double *parameters, double x)
{
    (void)parameters;
    return estimate_scaled((const double[]){A.hi, B.hi}, x);
}

const el_activation el_act_gelu_tanh = {
    .name = "GeluTanh", .describe = describe, .curve = curve,
    .runtime_error = el_gated_runtime_error, .estimate = estimate,
};

static bool valid_scaled(const double *p)
{
    return el_is_rounding_of(p[0], A.hi) && el_is_rounding_of(p[1], B.hi);
}

/* With y = a (x + b x^3), |x| <= |y| / a. So |df/da| <= y^2 sech^2(y) / (2 a^2) < 0.35, and
 * |df/db| <= y^4 sech^2(y) / (2 a^3) < 1.2. */
static void describe_scaled(const double *p, el_outline *outline)
{
    describe(NULL, outline);
    outline->deviation += 0.35 * el_distance(p[0], A) + 1.2 * el_distance(p[1], B);
}

const el_activation el_act_gelu_tanh_scaled = {
    .name = "GeluTanhScaled", .parameter_count = 2, .valid = valid_scaled,
    .describe = describe_scaled, .curve = curve, .runtime_error = el_gated_runtime_error,
    .estimate = estimate_scaled,
};
