/* What ELU, SELU and CELU share: a convex exponential up to zero, then a line through the origin.
 * Rounding: FE_UPWARD. */
#ifndef EL_ACTIVATIONS_EXPONENTIAL_UNIT_H
#define EL_ACTIVATIONS_EXPONENTIAL_UNIT_H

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
