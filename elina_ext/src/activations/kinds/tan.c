/* Tan(), between two poles: concave up to a multiple of pi, and then convex. As for a wave (see
 * wave.h), the pieces stop at the ends of that point's enclosure. There |f''| < 3g. */
#include "activations/record.h"

/* The sign of the cosine, or 0 if that is not proved. */
static int cosine_sign(double x)
{
    el_itv cosine = el_enclose_sine(x).slope;
    return (cosine.lo > 0) - (cosine.hi < 0);
}

/* The multiple of pi between the poles on each side of x. Beside a pole the quotient may fall on
 * the wrong side, but the cosine is negative just where the multiple is odd. */
static int period_of(double x)
{
    double quotient = x * M_1_PI;
    int nearest = (int)el_floor(quotient + 0.5);
    if ((nearest & 1) == (cosine_sign(x) < 0))
        return nearest;
    return quotient > nearest ? nearest + 1 : nearest - 1;
}

/* An interval shorter than pi holds at most one pole, and the cosine changes sign there. */
static bool defined(const double *parameters, el_itv x)
{
    (void)parameters;
    return x.hi - x.lo <= el_right_angles(2).lo && cosine_sign(x.lo) * cosine_sign(x.hi) > 0;
}

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_itv x = outline->x, inflection = el_right_angles(2.0 * period_of(x.lo));
    outline->trend = EL_RISING;
    outline->centred = true;
    if (x.hi <= inflection.lo || x.lo >= inflection.hi) {
        el_outline_curve(outline, x.lo, x.hi, x.hi <= inflection.lo ? EL_CONCAVE : EL_CONVEX);
        return;
    }
    el_itv gap = el_itv_meet(inflection, x);
    el_outline_push(outline, (el_itv){x.lo, gap.lo}, EL_CONCAVE, (el_line){0, 0});
    el_outline_push(outline, (el_itv){gap.hi, x.hi}, EL_CONVEX, (el_line){0, 0});
    double width = inflection.hi - inflection.lo;
    outline->deviation = width * width * width;
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_jet sine = el_enclose_sine(x);
    el_itv cosine = el_itv_abs(sine.slope), value = {-INFINITY, INFINITY};
    if (cosine.lo > 0)
        value = el_itv_signed(el_itv_quotient(sine.value, cosine), sine.slope.lo);
    el_itv slope = el_itv_add(el_itv_point(1), el_itv_square(value));
    return (el_sample){x, value, slope, 2 * value.hi * slope.hi};
}

static el_itv true_slopes(const el_outline *outline, el_itv of_pieces)
{
    return outline->count > 1 ? el_itv_join(of_pieces, el_itv_point(1)) : of_pieces;
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters;
    double centre = M_PI * el_floor(el_itv_middle(piece->span) * M_1_PI + 0.5);
    return centre - piece->bend * atan(sqrt(el_greater(slope - 1, 0)));
}

/* As for a wave, the argument may move by a rounding. While that is under a quarter of the way to
 * a pole, the slope stays below 2 (1 + f^2). */
static double runtime_error(const double *p, el_itv x)
{
    double most = el_itv_magnitude(el_itv_join(curve(p, x.lo).value, curve(p, x.hi).value));
    double moved = EL_FLOAT32_UNIT * el_itv_magnitude(x);
    if (moved * (1 + most) > 0.25)
        return INFINITY;
    return 8 * EL_FLOAT32_UNIT * (1 + most) + 2 * moved * (1 + most * most);
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    double value = tan(x);
    return (el_guess){value, 1 + value * value};
}

static void estimate(const double *p, size_t count, const double *x, double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_tan = {
    .name = "Tan", .defined = defined, .describe = describe, .curve = curve,
    .true_slopes = true_slopes, .touch = touch, .runtime_error = runtime_error,
    .bending = el_bends_throughout, .estimate = estimate,
};
