/* Mish(): x tanh(log(1 + e^x)). With s = logistic(x) and r = 1 - s, the gate is
 * s (1 + r) / (1 + r^2), and its slope is 4 s r^2 / (1 + r^2)^2. */
#include "activations/gated.h"

static const el_gated_shape SHAPE = {-0x1.20d0f116eb001p+1, 0x1.7d9612a440040p+0,
                                     {-1.1924312146, -1.1924312145}, -0.308843413017251};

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
    const el_itv one = {1, 1};
    el_itv small = el_enclose_logistic(-fabs(x)).value, large = el_itv_sub(one, small);
    el_itv s = x < 0 ? small : large, r = x < 0 ? large : small;
    el_itv square = el_itv_mul_positive(r, r);
    el_itv inverse = el_itv_div_positive(one, el_itv_add(one, square));
    el_itv weight = el_itv_mul_positive(s, inverse), share = el_itv_mul_positive(square, inverse);
    el_jet gate = {el_itv_mul_positive(weight, el_itv_add(one, r)),
                   el_itv_scale(el_itv_mul_positive(weight, share), 4)};
    return el_gated_sample(x, gate, gate.slope.hi * (2 + x * (1 + s.hi - 4 * weight.hi)));
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    el_logistic_pair pair = el_quick_logistic(x);
    double s = pair.rising, r = pair.falling, inverse = 1 / (1 + r * r);
    return el_gated_guess(x, s * (1 + r) * inverse, 4 * s * r * r * inverse * inverse);
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_mish = {
    .name = "Mish", .describe = describe, .curve = curve, .true_slopes = el_gated_slopes,
    .runtime_error = el_gated_runtime_error, .estimate = estimate,
};
