/* The logarithm, through log((1 + s) / (1 - s)) = 2 atanh(s). */
#include <float.h>
#include <stdint.h>
#include <string.h>

#include "numbers/elementary.h"

/* 2 atanh(s) within 3 eps, for |s| <= 0.172. */
static double doubled_atanh(double s)
{
    static const double RECIPROCALS[] = {1.0 / 21, 1.0 / 19, 1.0 / 17, 1.0 / 15, 1.0 / 13, 1.0 / 11,
                                         1.0 / 9,  1.0 / 7,  1.0 / 5,  1.0 / 3,  1.0};
    double square = s * s, sum = 0;
    for (size_t i = 0; i < sizeof RECIPROCALS / sizeof *RECIPROCALS; i++)
        sum = sum * square + RECIPROCALS[i];
    return 2 * s * sum;
}

/* log(x) within 10 eps, for finite x > 0. */
static double estimate(double x)
{
    int exponent = 0;
    if (x < DBL_MIN) {
        x *= 0x1p54;
        exponent = -54;
    }
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    exponent += (int)(bits >> 52) - 1023;
    bits = (bits & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1023) << 52;
    double mantissa;
    memcpy(&mantissa, &bits, sizeof mantissa);
    if (mantissa > 1.4142) {
        mantissa *= 0.5;
        exponent++;
    }
    return exponent * 0x1.62e42fefa39efp-1 + doubled_atanh((mantissa - 1) / (mantissa + 1));
}

el_itv el_enclose_log(double x)
{
    if (x <= 0)
        return (el_itv){-INFINITY, INFINITY};
    if (x > DBL_MAX)
        return (el_itv){DBL_MAX, INFINITY};
    return x == 1 ? el_itv_point(0) : el_itv_around(estimate(x));
}

el_itv el_enclose_log1p(double x)
{
    double value = x < 0.4142 ? doubled_atanh(x / (2 + x)) : estimate(1 + x);
    return el_itv_meet(el_itv_around(value), (el_itv){0, x});
}
