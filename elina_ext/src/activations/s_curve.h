/* The lines of an affine image of tanh(rate * t), which is convex up to zero and concave from
 * there. Where they touch depends on x alone, so four samples, taken side by side, serve both.
 * Rounding: FE_UPWARD. */
#ifndef EL_ACTIVATIONS_S_CURVE_H
#define EL_ACTIVATIONS_S_CURVE_H

#include "activations/heights.h"
#include "activations/slopes.h"

/* Where the fitted formula below gives way to the asymptotic one. */
#define EL_FITTED_REACH 12.0

/* Within 0.2%, the d >= 0 whose tangent to tanh passes through the graph at -z, for z >= 0. */
static inline double el_tanh_tangent_point(double z)
{
    if (z > EL_FITTED_REACH)
        return 0.5 * log(2 * z + log(2 * z) - 1);
    return z * (0.5 + z * (0.15121418 + z * 0.05257618)) /
           (1 + z * (0.29996927 + z * (0.21451468 + z * 0.0215102)));
}

/* The point of x at which the line on this side touches: its focus, if the hull follows the curve
 * there, and otherwise where it starts to. It is on this side of zero, or else the end of x. */
EL_INLINE double el_s_curve_touch(el_itv x, int side, double rate)
{
    el_itv facing = el_facing(x, side);
    double start = el_tanh_tangent_point(rate * el_greater(-facing.lo, 0)) / rate;
    return side * el_lesser(el_greater(start, side * el_focus(x, side)), facing.hi);
}

/* The tangent at `touch`, or the chord if that is the end of x. The part of the curve that bulges
 * towards this side lies within the tangent. The rest is highest at an end: at `outer`, or where
 * that part starts. If there is no such part, it is the point `touch`. */
EL_INLINE el_line el_s_curve_line(el_itv x, int side, const el_sample *outer,
                                  const el_sample *touch, double chord)
{
    el_itv facing = el_facing(x, side);
    el_itv bulge = el_facing((el_itv){el_itv_clamp(facing, 0), facing.hi}, side);
    double tangent = touch->slope.lo;
    double slope = el_select(side * touch->x < facing.hi, tangent, el_lesser(chord, tangent));
    double rise = el_tangent_rise(touch, bulge, side, slope);
    double within = el_point_height(touch, side, slope) + rise;
    return (el_line){slope, side * el_greater(el_point_height(outer, side, slope), within)};
}

/* The body of a record's `relax`, given its `curve`. */
EL_INLINE el_relaxation el_s_curve_relax(el_sample (*curve)(const double *, double), el_itv x,
                                         double rate)
{
    double fall = el_s_curve_touch(x, EL_BELOW, rate), rise = el_s_curve_touch(x, EL_ABOVE, rate);
    el_sample left = curve(NULL, x.lo), right = curve(NULL, x.hi);
    el_sample low = curve(NULL, fall), high = curve(NULL, rise);
    /* On a narrow interval the quotient is mostly rounding noise. */
    double chord = el_greater((right.value.lo - left.value.lo) / (x.hi - x.lo),
                              el_lesser(left.slope.lo, right.slope.lo));
    return (el_relaxation){el_s_curve_line(x, EL_BELOW, &right, &low, chord),
                           el_s_curve_line(x, EL_ABOVE, &left, &high, chord),
                           {left.value.lo, right.value.hi}};
}

#endif
