#include "aux/arithmetic.h"

#include "numbers/environment.h"

/* Rounding: FE_UPWARD. An infinite end is never reached, so zero times it is zero. */
static double times(double a, double b)
{
    return a == 0 || b == 0 ? 0 : a * b;
}

static double greatest_product(el_itv a, el_itv b)
{
    return el_greater(el_greater(times(a.lo, b.lo), times(a.lo, b.hi)),
                      el_greater(times(a.hi, b.lo), times(a.hi, b.hi)));
}

static el_itv multiply(el_itv a, el_itv b)
{
    return (el_itv){-greatest_product(el_itv_neg(a), b), greatest_product(a, b)};
}

/* The volatile accesses hold the arithmetic between the two changes of environment. */
static el_itv upward(el_itv (*operation)(el_itv, el_itv), el_itv a, el_itv b)
{
    volatile el_itv left = a, right = b, result = ELC_EVERYTHING;
    fenv_t saved;
    if (el_env_enter(&saved))
        result = operation(left, right);
    el_env_leave(&saved);
    return result;
}

el_itv elc_sum(el_itv a, el_itv b)
{
    return upward(el_itv_add, a, b);
}

el_itv elc_product(el_itv a, el_itv b)
{
    return upward(multiply, a, b);
}

static el_itv distance(el_itv a, el_itv b)
{
    return el_itv_point(el_itv_magnitude(el_itv_sub(a, b)));
}

double elc_radius(el_itv x, double centre)
{
    return upward(distance, x, el_itv_point(centre)).hi;
}

double elc_settle(el_itv coefficient, el_itv range, el_itv *constant)
{
    bool finite = isfinite(coefficient.lo) && isfinite(coefficient.hi);
    double weight = finite ? el_itv_middle(coefficient) : 0;
    *constant = elc_sum(*constant, elc_product(elc_sum(coefficient, el_itv_point(-weight)), range));
    return weight;
}
