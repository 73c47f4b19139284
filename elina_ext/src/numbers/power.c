/* Powers, in interval arithmetic throughout. */
#include "numbers/branchless.h"
#include "numbers/elementary.h"

/* Squaring doubles the relative width each time, so past this the logarithm does as well. */
#define MOST_FACTORS 1024

static el_itv whole_power(el_itv base, unsigned count)
{
    el_itv product = count & 1 ? base : el_itv_point(1);
    while (count >>= 1) {
        base = el_itv_mul_positive(base, base);
        if (count & 1)
            product = el_itv_mul_positive(product, base);
    }
    return product;
}

el_itv el_enclose_power(double x, double p)
{
    if (x == 0 || x == 1)
        return el_itv_point(fabs(x));
    el_itv base = el_itv_point(x);
    bool whole = el_floor(p) == p;
    double factors = whole ? fabs(p) : 2 * fabs(p);
    if (factors <= MOST_FACTORS && el_floor(factors) == factors) {
        base = whole ? base : el_itv_sqrt(base);
        return whole_power(p < 0 ? el_itv_reciprocal(base) : base, (unsigned)factors);
    }
    el_itv exponent = el_itv_scale(el_enclose_log(x), p);
    return (el_itv){el_enclose_exp(exponent.lo).lo, el_enclose_exp(exponent.hi).hi};
}
