/* Enclosures of elementary functions, which owe nothing to libm.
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

#endif
