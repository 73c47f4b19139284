/* Enclosures of elementary functions, which owe nothing to libm but its square root.
 *
 * Rounding: FE_UPWARD. Arguments may be infinite but not NaN. A result contains the true value and
 * stays within the closure of the function's range. docs/activations.md derives the error bounds,
 * in units of eps = 2^-52, the greatest relative error of one operation. */
#ifndef EL_NUMBERS_ELEMENTARY_H
#define EL_NUMBERS_ELEMENTARY_H

#include "numbers/interval.h"

/* A function and its derivative at one point. */
typedef struct {
    el_itv value, slope;
} el_jet;

el_itv el_enclose_exp(double x);

/* e^x - 1, for x <= 0. */
el_jet el_enclose_expm1(double x);

/* 1 / (1 + e^-x). */
el_jet el_enclose_logistic(double x);

el_jet el_enclose_tanh(double x);

/* The whole line for x <= 0. */
el_itv el_enclose_log(double x);

/* log(1 + x), for 0 <= x <= 1. */
el_itv el_enclose_log1p(double x);

/* The normal distribution function erfc(-x / sqrt 2) / 2, for x <= 0. */
el_jet el_enclose_normal(double x);

/* Within about 2^-48 of the true value, absolutely. */
el_jet el_enclose_erf(double x);

/* x^p, for a finite p != 0 and a finite x >= 0. If p < 0, then x > 0. */
el_itv el_enclose_power(double x, double p);

/* Beyond this many radians, nothing is known of a sine or a cosine but [-1, 1]. */
#define EL_LARGEST_ANGLE 0x1p29

/* The value is sin(x), and the slope cos(x). */
el_jet el_enclose_sine(double x);

/* Encloses sin(t + n pi/2) for all t in x. So n = 0 gives the sine, and n = 1 the cosine. */
el_itv el_enclose_wave(el_itv x, int n);

el_itv el_enclose_atan(double x);

/* Encloses n pi/2, for a finite n. */
static inline el_itv el_right_angles(double n)
{
    return el_itv_scale((el_itv){0x1.921fb54442d18p+0, 0x1.921fb54442d19p+0}, n);
}

/* Encloses t / (pi/2), for all t in a finite x. */
static inline el_itv el_in_right_angles(el_itv x)
{
    return el_itv_quotient(x, el_right_angles(1));
}

#endif
