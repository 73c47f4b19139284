/* What Sinh and Cosh share. Rounding: FE_UPWARD. */
#ifndef EL_ACTIVATIONS_HYPERBOLIC_H
#define EL_ACTIVATIONS_HYPERBOLIC_H

#include "activations/record.h"

/* sinh(x) and cosh(x) are e^|x| (1 -+ e^(-2|x|)) / 2, but for the sign. */
static inline el_jet el_hyperbolic_pair(double x)
{
    el_itv half = el_itv_scale(el_enclose_exp(fabs(x)), 0.5);
    /* Doubling is exact, and e^-1000 is lost in the enclosures already. */
    el_jet small = el_enclose_expm1(-2 * el_lesser(fabs(x), 500));
    el_itv sinh = el_itv_mul_positive(half, el_itv_neg(small.value));
    el_itv cosh = el_itv_mul_positive(half, el_itv_add(el_itv_point(1), small.slope));
    return (el_jet){el_itv_signed(sinh, x), {el_greater(cosh.lo, 1), cosh.hi}};
}

/* Runtimes add or subtract two exponentials, each with the error of Exp. */
static inline double el_hyperbolic_runtime_error(const double *parameters, el_itv x)
{
    (void)parameters;
    double size = el_itv_magnitude(x);
    if (size > EL_FLOAT32_LARGEST_EXPONENT)
        return INFINITY;
    return (10 + size) * EL_FLOAT32_UNIT * el_hyperbolic_pair(size).slope.hi;
}

#endif
