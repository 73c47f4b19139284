/* Asinh(): log(x + sqrt(1 + x^2)). */
#include "activations/record.h"

/* Encloses sqrt(1 + t^2), for all t in a. */
static el_itv hypotenuse(el_itv a)
{
    return el_itv_sqrt(el_itv_add(el_itv_point(1), el_itv_square(a)));
}

/* For 0 <= z <= 1/2: log1p(z + z^2 / (1 + sqrt(1 + z^2))), in which nothing cancels. */
static el_jet near_zero(double z)
{
    el_itv size = el_itv_point(z), root = hypotenuse(size);
    el_itv rest = el_itv_div_positive(el_itv_square(size), el_itv_add(el_itv_point(1), root));
    el_itv excess = el_itv_add(size, rest);
    return (el_jet){{el_enclose_log1p(excess.lo).lo, el_enclose_log1p(excess.hi).hi},
                    el_itv_reciprocal(root)};
}

/* For z > 1/2: log(z) + log(1 + sqrt(1 + 1/z^2)), in which nothing overflows. */
static el_jet far_out(double z)
{
    el_itv inverse = el_itv_reciprocal(el_itv_point(z)), root = hypotenuse(inverse);
    el_itv factor = el_itv_add(el_itv_point(1), root);
    el_itv rest = {el_enclose_log(factor.lo).lo, el_enclose_log(factor.hi).hi};
    return (el_jet){el_itv_add(el_enclose_log(z), rest), el_itv_div_positive(inverse, root)};
}

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_s_curve(outline, EL_CONVEX);
    el_outline_asymptotes(outline, (el_line){0, -INFINITY}, (el_line){0, INFINITY});
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_jet at = fabs(x) <= 0.5 ? near_zero(fabs(x)) : far_out(fabs(x));
    double curvature = -x * at.slope.hi * at.slope.hi * at.slope.hi;
    return (el_sample){x, el_itv_signed(at.value, x), at.slope, curvature};
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters;
    return piece->bend * sqrt(el_greater(1 - slope * slope, 0)) / slope;
}

/* A runtime may form x^2. */
static double runtime_error(const double *p, el_itv x)
{
    double size = el_itv_magnitude(x);
    return size < 0x1p63 ? 8 * EL_FLOAT32_UNIT * (1 + curve(p, size).value.hi) : INFINITY;
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    return (el_guess){asinh(x), 1 / hypot(1, x)};
}

static void estimate(const double *p, size_t count, const double *x, double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_asinh = {
    .name = "Asinh", .describe = describe, .curve = curve, .touch = touch,
    .runtime_error = runtime_error, .bending = el_bends_throughout, .estimate = estimate,
};
