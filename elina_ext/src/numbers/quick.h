/* Elementary functions in plain arithmetic, without branches or tables, so that loops over them
 * vectorise. They are good to about 1e-15, and no bound rests on them. Any rounding. */
#ifndef EL_NUMBERS_QUICK_H
#define EL_NUMBERS_QUICK_H

#include "numbers/branchless.h"

/* The sum of c[i] x^i for i < count, as two chains of Horner's rule that can run side by side. */
EL_INLINE double el_polynomial(size_t count, const double *c, double x)
{
    double square = x * x, sums[2];
    sums[(count - 1) % 2] = c[count - 1];
    sums[count % 2] = c[count - 2];
#pragma GCC unroll 32
    for (size_t i = count - 2; i > 0; i--)
        sums[(i - 1) % 2] = sums[(i - 1) % 2] * square + c[i - 1];
    return sums[0] + x * sums[1];
}

typedef struct {
    double exp, expm1;
} el_growth;

/* e^x and e^x - 1, for x <= 709. Below about -708, e^x is zero. */
EL_INLINE el_growth el_quick_exp(double x)
{
    static const double INVERSE_FACTORIALS[] = {
        1.0 / 2,     1.0 / 6,      1.0 / 24,      1.0 / 120,      1.0 / 720,      1.0 / 5040,
        1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600};
    /* x = n log(2) + r. At -709, the biased exponent is zero. */
    x = el_select(x > -709, x, -709);
    int biased = (int)(x * 0x1.71547652b82fep+0 + 1023.5);
    double n = biased - 1023, r = (x - n * 0x1.62e42fefa0000p-1) - n * 0x1.cf79abc9e3b3ap-40;
    double grown = r + r * r * el_polynomial(11, INVERSE_FACTORIALS, r);
    double scale = el_from_bits((uint64_t)biased << 52);
    return (el_growth){scale * (1 + grown), (scale - 1) + scale * grown};
}

/* The logistic function at x, and at -x. */
typedef struct {
    double rising, falling;
} el_logistic_pair;

EL_INLINE el_logistic_pair el_quick_logistic(double x)
{
    double small = el_quick_exp(-fabs(x)).exp, large = 1 / (1 + small);
    small *= large;
    return (el_logistic_pair){el_select(x < 0, small, large), el_select(x < 0, large, small)};
}

/* log(1 + x) = 2 atanh(x / (2 + x)), for 0 <= x <= 1. */
EL_INLINE double el_quick_log1p(double x)
{
    static const double ODD_RECIPROCALS[] = {1.0,      1.0 / 3,  1.0 / 5,  1.0 / 7,  1.0 / 9,
                                             1.0 / 11, 1.0 / 13, 1.0 / 15, 1.0 / 17, 1.0 / 19,
                                             1.0 / 21, 1.0 / 23, 1.0 / 25, 1.0 / 27, 1.0 / 29};
    double s = x / (2 + x);
    return 2 * s * el_polynomial(15, ODD_RECIPROCALS, s * s);
}

/* e^(y^2) erfc(y) / 2, for finite y >= 0. The polynomial interpolates that times y + 4, at
 * Chebyshev's nodes in (y - 4) / (y + 4). */
EL_INLINE double el_quick_scaled_tail(double y)
{
    static const double FITTED[] = {
        0.5479978305002455, -0.48827436454044404, 0.38660435113260505, -0.2704269156563932,
        0.16542579393999723, -0.08700546862484357, 0.03819075743318734, -0.013185026621398354,
        0.0030560280414065194, -0.00014047970144655315, -0.0002275275114453211,
        8.840729970380397e-05, -1.8137340949592863e-06, -9.43228594621588e-06,
        2.3392708096533877e-06, 7.144702755860936e-07, -4.128522170088441e-07,
        -3.956366638021635e-08, 5.413471203888147e-08, 1.1110978882335373e-09,
        -4.468267594011039e-09};
    double inverse = 1 / (y + 4);
    return inverse * el_polynomial(21, FITTED, 1 - 8 * inverse);
}

#endif
