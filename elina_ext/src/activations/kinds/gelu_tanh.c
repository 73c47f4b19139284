/* GeluTanh(): x/2 (1 + tanh(a (x + b x^3))) = x logistic(2a (x + b x^3)), with a = sqrt(2 / pi) and
 * b = 0.044715. GeluTanhScaled(a, b) has those constants as a file rounds them. */
#include "activations/gated.h"

static const el_itv A = {0x1.9884533d43650p-1, 0x1.9884533d43651p-1};
static const el_itv B = {0x1.6e4e26d4801f7p-5, 0x1.6e4e26d4801f8p-5};
static const el_gated_shape SHAPE = {-0x1.6b23142700629p+0, 0x1.6b23142700629p+0,
                                     {-0.7524614221, -0.7524614220}, -0.170040750571255};

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_gated_describe(outline, &SHAPE);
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

EL_INLINE el_guess guess_scaled(const double *p, double x)
{
    double a = p[0], term = p[1] * x * x;
    el_logistic_pair gate = el_quick_logistic(2 * a * x * (1 + term));
    return el_gated_guess(x, gate.rising, gate.rising * gate.falling * 2 * a * (1 + 3 * term));
}

EL_VECTORISED static void estimate_scaled(const double *p, size_t count, const double *x,
                                          double *values, double *slopes)
{
    el_guess_each(guess_scaled, p, count, x, values, slopes);
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return guess_scaled((const double[]){A.hi, B.hi}, x);
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_gelu_tanh = {
    .name = "GeluTanh", .describe = describe, .curve = curve, .true_slopes = el_gated_slopes,
    .touch = el_gelu_touch, .runtime_error = el_gated_runtime_error, .estimate = estimate,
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

/* Likewise |df'/da| <= max(4 |y|, 6 y^2) sech^2(y) / (2a) < 1.7, and
 * |df'/db| <= max(4 |y|^3, 6 y^4) sech^2(y) / (2 a^2) < 5.8: under five times as much. */
static el_itv rounded_slopes(const el_outline *outline, el_itv of_pieces)
{
    return el_itv_widen(of_pieces, 5 * outline->deviation);
}

const el_activation el_act_gelu_tanh_scaled = {
    .name = "GeluTanhScaled", .parameter_count = 2, .valid = valid_scaled,
    .describe = describe_scaled, .curve = curve, .true_slopes = rounded_slopes,
    .touch = el_gelu_touch, .runtime_error = el_gated_runtime_error, .estimate = estimate_scaled,
};
