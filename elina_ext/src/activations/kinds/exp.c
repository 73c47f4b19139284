/* Exp(): e^x. */
#include "activations/slopes.h"

/* All but a 3000th of the rise on an interval comes within this distance of its upper end. */
#define RISING_REACH 8.0

static void describe(const double *parameters, el_outline *outline)
{
    (void)parameters;
    el_outline_curve(outline, -INFINITY, INFINITY, EL_CONVEX);
    el_outline_asymptotes(outline, (el_line){0, 0}, (el_line){INFINITY, 0});
    outline->trend = EL_RISING;
}

static el_sample curve(const double *parameters, double x)
{
    (void)parameters;
    el_itv value = el_enclose_exp(x);
    return (el_sample){x, value, value, value.hi};
}

static el_itv range(const double *parameters, el_itv x)
{
    (void)parameters;
    return (el_itv){el_enclose_exp(x.lo).lo, el_enclose_exp(x.hi).hi};
}

static double touch(const double *parameters, double slope, const el_piece *piece)
{
    (void)parameters, (void)piece;
    return log(slope);
}

/* A tangent beyond x.lo + 1 would go below zero, and a softmax divides by a sum of these. */
static el_slopes choose(el_outline *outline, unsigned flags)
{
    double chord = el_chord_slope(outline);
    if (flags & EL_RELAX_PARALLEL)
        return (el_slopes){chord, chord};
    double t = el_lesser(el_itv_middle(outline->x), outline->x.lo + 1);
    return (el_slopes){el_piece_sample(outline, outline->pieces, t).slope.lo, chord};
}

static el_itv bending(el_itv x)
{
    return (el_itv){x.hi - RISING_REACH, x.hi};
}

/* A runtime that forms x log2(e) first has an error that grows with |x|. The bound rises with x. */
static double runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    if (x.hi > EL_FLOAT32_LARGEST_EXPONENT)
        return INFINITY;
    return (8 + fabs(x.hi)) * EL_FLOAT32_UNIT * el_enclose_exp(x.hi).hi + 2 * EL_FLOAT32_TINY;
}

EL_INLINE el_guess guess(const double *parameters, double x)
{
    (void)parameters;
    /* Squaring reaches the ends of the range of doubles, and both are within 800. */
    double root = el_quick_exp(0.5 * el_select(x < 800, x, 800)).exp;
    return (el_guess){root * root, root * root};
}

EL_VECTORISED static void estimate(const double *p, size_t count, const double *x,
                                   double *values, double *slopes)
{
    el_guess_each(guess, p, count, x, values, slopes);
}

const el_activation el_act_exp = {
    .name = "Exp", .describe = describe, .curve = curve, .range = range, .touch = touch,
    .choose = choose, .bending = bending, .runtime_error = runtime_error, .estimate = estimate,
};
