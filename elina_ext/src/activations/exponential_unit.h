/* What ELU, SELU and CELU share: a convex exponential up to zero, then a line through the origin.
 * Rounding: FE_UPWARD. */
#ifndef EL_ACTIVATIONS_EXPONENTIAL_UNIT_H
#define EL_ACTIVATIONS_EXPONENTIAL_UNIT_H

#include "activations/heights.h"
#include "activations/slopes.h"

/* The curve tends to no less than -depth, and the line has slope gain > 0. */
static inline void el_unit_describe(el_outline *outline, double depth, double gain)
{
    el_outline_add(outline, -INFINITY, 0, depth > 0 ? EL_CONVEX : EL_AFFINE, (el_line){0, 0});
    el_outline_line(outline, 0, INFINITY, gain, 0);
    outline->limits.lo = -depth;
    outline->asymptotes[0] = (el_line){0, -depth};
    outline->trend = EL_RISING;
}

/* The `tight` or the `min_slope` lines. */
static inline el_slopes el_unit_choose(el_outline *outline, unsigned flags)
{
    const el_piece *first = outline->pieces, *last = &outline->pieces[outline->count - 1];
    if (flags & EL_RELAX_MIN_SLOPE) {
        double least = el_lesser(first->left.slope.lo, last->right.slope.lo);
        bool chord_above = outline->x.hi <= 0 && !(flags & EL_RELAX_PARALLEL);
        return (el_slopes){least, chord_above ? el_chord_slope(outline) : least};
    }
    bool convex = first == last || first->right.slope.lo <= last->line.slope;
    return convex ? el_choose_convex(outline, flags) : el_choose_hull(outline, flags);
}

/* The sample of the curve or the line. */
EL_INLINE el_sample el_unit_sample(el_sample (*curve)(const double *, double), const double *p,
                                   double gain, double t)
{
    return t < 0 ? curve(p, t) : (el_sample){t, el_itv_product(gain, t), {gain, gain}, 0};
}

/* The body of a record's `relax`, where the curve's slope rises to at most `steepest` at zero. If f
 * is convex on x, it is above each tangent, and its height over a chord is greatest at an end. */
EL_INLINE bool el_unit_relax(el_sample (*curve)(const double *, double), const double *p,
                             double steepest, double gain, el_itv x, el_relaxation *lines)
{
    if (x.lo >= 0) {
        *lines = (el_relaxation){{gain, 0}, {gain, 0}, el_itv_scale(x, gain)};
        return true;
    }
    if ((x.hi >= 0 && steepest > gain) || el_greater(steepest, gain) > EL_ORDINARY_REACH)
        return false;
    el_sample left = curve(p, x.lo), right = el_unit_sample(curve, p, gain, x.hi);
    el_sample touch = el_unit_sample(curve, p, gain, el_focus(x, EL_BELOW));
    double tangent = touch.slope.lo;
    double chord = el_itv_clamp((el_itv){left.slope.lo, right.slope.lo},
                                (right.value.lo - left.value.lo) / (x.hi - x.lo));
    double depth = el_point_height(&touch, EL_BELOW, tangent) +
                   el_tangent_rise(&touch, x, EL_BELOW, tangent);
    double height = el_greater(el_point_height(&left, EL_ABOVE, chord),
                               el_point_height(&right, EL_ABOVE, chord));
    *lines = (el_relaxation){{tangent, -depth}, {chord, height}, {left.value.lo, right.value.hi}};
    return true;
}

/* Runtimes subtract 1 from a rounded exponential, so the error is relative to the depth. */
static inline double el_unit_runtime_error(el_itv x, double depth)
{
    return x.lo < 0 ? 8 * EL_FLOAT32_UNIT * depth + EL_FLOAT32_TINY : 0;
}

/* The guess, given the curve's value and slope at -|x|. */
EL_INLINE el_guess el_unit_guess(double x, double value, double slope, double gain)
{
    return (el_guess){el_select(x > 0, gain * x, value), el_select(x > 0, gain, slope)};
}

#endif
