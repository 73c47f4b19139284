/* Gelu(): x/2 (1 + erf(x / sqrt 2)). GeluErfScaled(c) has erf(c x) and GeluErfDivided(d) has
 * erf(x / d), with the constant as a file rounds it. */
#include "activations/gated.h"

static const el_itv ROOT_TWO = {0x1.6a09e667f3bccp+0, 0x1.6a09e667f3bcdp+0};
static const el_itv ROOT_HALF = {0x1.6a09e667f3bccp-1, 0x1.6a09e667f3bcdp-1};
static const el_gated_shape SHAPE = {-0x1.6a09e667f3bcdp+0, 0x1.6a09e667f3bcdp+0,
                                     {-0.7517915247, -0.7517915246}, -0.169971207479904};

/* Most intervals hold an inflection, so these two samples are ready made. */
static const el_sample INFLECTIONS[] = {
    {-0x1.6a09e667f3bcdp+0, {-0x1.c79650a752222p-4, -0x1.c79650a752221p-4},
     {-0x1.07fee57f1cd3cp-3, -0x1.07fee57f1cd3bp-3}, 0},
    {0x1.6a09e667f3bcdp+0, {0x1.4d90815d7e9aap+0, 0x1.4d90815d7e9abp+0},
     {0x1.20ffdcafe39a7p+0, 0x1.20ffdcafe39a8p+0}, 0},
};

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
    if (fabs(x) == SHAPE.right)
        return INFLECTIONS[x > 0];
    el_jet gate = el_gate_mirrored(el_enclose_normal(-fabs(x)), x);
    return el_gated_sample(x, gate, gate.slope.hi * (2 - x * x));
}

/* The slope less 1/2 is odd, and peaks at the inflection. Its inverse has a square root there, and
 * a logarithm in the tail. The rest is smooth, and least-squares fits get the slope to 2e-10. */
double el_gelu_touch(const double *parameters, double slope, const el_piece *piece)
{
    static const double PEAK = 0.6289041451851548;
    static const double INNER[] = {
        2.24869485523802, -3.11201550444729, 4.9957000180602, -8.63332589107327, 15.6640990272667,
        -29.0088727706762, 52.1376104041033, -84.6142564010622, 114.489593867024,
        -119.281646619957, 87.6037862074073, -39.8180825799624, 8.35684947216306};
    static const double OUTER[] = {
        0.788076085560509, 0.439158775469263, 0.262880954138884, 0.0448737478222548,
        -0.0930396573353416, -0.0830653941424193, -0.0780765284377314, 0.29306681946079,
        -0.525820955599333, 1.04559931038208, -1.21775724641638, 0.685996527412952,
        -0.148046700420924};
    (void)parameters;
    double odd = slope - 0.5, size = el_lesser(fabs(odd), PEAK);
    if (piece->bend == EL_CONVEX)
        return odd * el_polynomial(13, INNER, sqrt((PEAK - size) * (PEAK + size)));
    double u = sqrt(log((PEAK - 0.5) / (size - 0.5)));
    return copysign(SHAPE.right + u * el_polynomial(13, OUTER, u / (u + 2)), odd);
}

EL_INLINE el_guess guess_with(double c, double x)
{
    double y = c * x, bell = el_quick_exp(-y * y).exp, tail = bell * el_quick_scaled_tail(fabs(y));
    return el_gated_guess(x, el_select(x < 0, tail, 1 - tail), c * (M_2_SQRTPI / 2) * bell);
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return guess_with(ROOT_HALF.hi, x);
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_gelu = {
    .name = "Gelu", .describe = describe, .curve = curve, .true_slopes = el_gated_slopes,
    .touch = el_gelu_touch, .runtime_error = el_gated_runtime_error, .estimate = estimate,
};

/* With y = c x, |df'/dc| = 2 |y (1 - y^2)| exp(-y^2) / (c sqrt(pi)) < 0.7, and |df'/dd| < 0.35.
 * Each is under twice the bound below on the value's rate. */
static el_itv rounded_slopes(const el_outline *outline, el_itv of_pieces)
{
    return el_itv_widen(of_pieces, 2 * outline->deviation);
}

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

EL_INLINE el_guess guess_scaled(const double *c, double x)
{
    return guess_with(*c, x);
}

EL_VECTORISED static void estimate_scaled(const double *p, size_t count, const double *x,
                                          double *values, double *slopes)
{
    el_guess_each(guess_scaled, p, count, x, values, slopes);
}

const el_activation el_act_gelu_erf_scaled = {
    .name = "GeluErfScaled", .parameter_count = 1, .valid = valid_scaled,
    .describe = describe_scaled, .curve = curve, .true_slopes = rounded_slopes,
    .touch = el_gelu_touch, .runtime_error = el_gated_runtime_error, .estimate = estimate_scaled,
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

EL_INLINE el_guess guess_divided(const double *d, double x)
{
    return guess_with(1 / *d, x);
}

EL_VECTORISED static void estimate_divided(const double *p, size_t count, const double *x,
                                           double *values, double *slopes)
{
    el_guess_each(guess_divided, p, count, x, values, slopes);
}

const el_activation el_act_gelu_erf_divided = {
    .name = "GeluErfDivided", .parameter_count = 1, .valid = valid_divided,
    .describe = describe_divided, .curve = curve, .true_slopes = rounded_slopes,
    .touch = el_gelu_touch, .runtime_error = el_gated_runtime_error, .estimate = estimate_divided,
};
