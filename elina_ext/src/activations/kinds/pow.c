/* Pow(p): x^p. A fractional p needs x >= 0, and a negative p needs x != 0. 0^0 is 1. */
#include "activations/record.h"

/* With more factors than this, float32 errors no longer simply add up. */
#define LARGEST_RUNTIME_POWER 0x1p20

static bool is_whole(double p)
{
    return el_floor(p) == p;
}

/* (-1)^p, for a whole p. */
static double parity(double p)
{
    return is_whole(p / 2) ? 1 : -1;
}

static bool defined(const double *p, el_itv x)
{
    return (x.lo >= 0 || is_whole(*p)) && (*p >= 0 || x.lo > 0 || x.hi < 0);
}

static void describe(const double *p, el_outline *outline)
{
    el_itv x = outline->x;
    if (*p == 0 || *p == 1) {
        el_outline_line(outline, -INFINITY, INFINITY, *p, 1 - *p);
        return;
    }
    bool root = 0 < *p && *p < 1, odd = x.lo < 0 && parity(*p) < 0;
    outline->centred = true;
    outline->trend = *p > 0 || (x.lo < 0 && !odd) ? EL_RISING : EL_FALLING;
    if (odd) {
        el_outline_curve(outline, -INFINITY, 0, EL_CONCAVE);
        el_outline_curve(outline, 0, INFINITY, EL_CONVEX);
    } else {
        el_outline_curve(outline, -INFINITY, INFINITY, root ? EL_CONCAVE : EL_CONVEX);
        if (*p > 1)
            el_outline_valley(outline, el_itv_point(0), 0);
    }
    el_line right = {*p > 1 ? INFINITY : 0, root ? INFINITY : 0};
    el_outline_asymptotes(outline, (el_line){odd ? right.slope : -right.slope, 0}, right);
}

/* The slope is p x^p / x. */
static el_sample curve(const double *p, double x)
{
    if (x == 0)
        return (el_sample){x, {0, 0}, *p > 1 ? el_itv_point(0) : (el_itv){DBL_MAX, INFINITY}, 0};
    double sign = x < 0 ? parity(*p) : 1;
    el_itv size = el_enclose_power(fabs(x), *p);
    el_itv slope = el_itv_signed(el_itv_scale(el_itv_divide(size, fabs(x)), *p), sign * x);
    return (el_sample){x, el_itv_signed(size, sign), slope, slope.hi * (*p - 1) / x};
}

static double touch(const double *p, double slope, const el_piece *piece)
{
    /* An even power has the sign of its slope, on the one piece that may span zero. */
    double sign = piece->span.lo >= 0 ? 1 : piece->span.hi <= 0 ? -1 : slope;
    return copysign(pow(fabs(slope / *p), 1 / (*p - 1)), sign);
}

/* A runtime may multiply |p| factors, or form exp(p log x). The bound rises with |x^p|, and past
 * 2^126 the reciprocal of that may have underflowed on the way. */
static double runtime_error(const double *p, el_itv x)
{
    el_itv size = el_itv_abs(x);
    double base = *p < 0 ? size.lo : size.hi, most = *p == 0 ? 1 : el_enclose_power(base, *p).hi;
    if (most >= 0x1p126 || fabs(*p) > LARGEST_RUNTIME_POWER)
        return INFINITY;
    most = el_greater(most, EL_FLOAT32_TINY);
    double units = 8 + 2 * fabs(*p) + 4 * el_itv_magnitude(el_enclose_log(most));
    return units * EL_FLOAT32_UNIT * most + EL_FLOAT32_TINY;
}

EL_INLINE el_guess guess(const double *p, double x)
{
    return (el_guess){pow(x, *p), *p == 0 ? 0 : *p * pow(x, *p - 1)};
}

EL_INLINE el_guess guess_inverse_root(const double *p, double x)
{
    double value = 1 / sqrt(x);
    return (el_guess){value, *p * value * value * value};
}

EL_INLINE el_guess guess_square(const double *p, double x)
{
    return (el_guess){x * x, *p * x};
}

EL_INLINE el_guess guess_cube(const double *p, double x)
{
    return (el_guess){x * x * x, *p * x * x};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    if (*p == -0.5)
        el_guess_each(guess_inverse_root, p, count, x, values, slopes);
    else if (*p == 2)
        el_guess_each(guess_square, p, count, x, values, slopes);
    else if (*p == 3)
        el_guess_each(guess_cube, p, count, x, values, slopes);
    else
        el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_pow = {
    .name = "Pow", .defined = defined, .describe = describe, .curve = curve, .touch = touch,
    .runtime_error = runtime_error, .parameter_count = 1, .bending = el_bends_throughout,
    .steep_at_zero = true, .estimate = estimate,
};
