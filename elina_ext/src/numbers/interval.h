/* Closed intervals of reals, and their arithmetic.
 *
 * Rounding: FE_UPWARD. A lower end is minus an upper bound of the negated result. Overflow may make
 * lo -infinity or hi +infinity, never the other way round, so sums are never NaN. */
#ifndef EL_NUMBERS_INTERVAL_H
#define EL_NUMBERS_INTERVAL_H

#include <float.h>
#include <math.h>
#include <stdbool.h>

#include "numbers/branchless.h"

/* Both ends have their plain sign. */
typedef struct {
    double lo, hi;
} el_itv;

/* Each gives b if a is NaN. */
static inline double el_lesser(double a, double b)
{
    return a < b ? a : b;
}

static inline double el_greater(double a, double b)
{
    return a > b ? a : b;
}

/* The point of x nearest to t, and x.lo if t is NaN. */
static inline double el_itv_clamp(el_itv x, double t)
{
    return el_lesser(el_greater(t, x.lo), x.hi);
}

/* A point of a finite x near its middle. */
static inline double el_itv_middle(el_itv x)
{
    return el_itv_clamp(x, 0.5 * x.lo + 0.5 * x.hi);
}

static inline double el_itv_magnitude(el_itv x)
{
    return el_greater(-x.lo, x.hi);
}

static inline bool el_itv_is_bounded(el_itv x)
{
    return el_itv_magnitude(x) < INFINITY;
}

/* The least double above t, and the greatest below it. An infinity that lies the other way stays.
 * (GCC converts DBL_TRUE_MIN at run time, and slowly.) */
static inline double el_next_up(double t)
{
    return t + 0x1p-1074;
}

static inline double el_next_down(double t)
{
    return -el_next_up(-t);
}

static inline el_itv el_itv_point(double t)
{
    return (el_itv){t, t};
}

static inline el_itv el_itv_meet(el_itv a, el_itv b)
{
    return (el_itv){el_greater(a.lo, b.lo), el_lesser(a.hi, b.hi)};
}

static inline el_itv el_itv_join(el_itv a, el_itv b)
{
    return (el_itv){el_lesser(a.lo, b.lo), el_greater(a.hi, b.hi)};
}

/* The doubles of x. */
static inline el_itv el_itv_finite_part(el_itv x)
{
    return el_itv_meet(x, (el_itv){-DBL_MAX, DBL_MAX});
}

/* The least and the greatest |t| for t in x. */
static inline el_itv el_itv_abs(el_itv x)
{
    return (el_itv){fabs(el_itv_clamp(x, 0)), el_itv_magnitude(x)};
}

static inline el_itv el_itv_neg(el_itv a)
{
    return (el_itv){-a.hi, -a.lo};
}

static inline el_itv el_itv_add(el_itv a, el_itv b)
{
    return (el_itv){-(-a.lo - b.lo), a.hi + b.hi};
}

static inline el_itv el_itv_sub(el_itv a, el_itv b)
{
    return el_itv_add(a, el_itv_neg(b));
}

/* For radius >= 0. */
static inline el_itv el_itv_widen(el_itv a, double radius)
{
    return (el_itv){-(radius - a.lo), a.hi + radius};
}

/* Encloses a * b, for finite a and b. */
static inline el_itv el_itv_product(double a, double b)
{
    return (el_itv){-(-a * b), a * b};
}

/* For a finite factor, which is not zero if an end of a is infinite. */
static inline el_itv el_itv_scale(el_itv a, double factor)
{
    if (factor < 0)
        a = el_itv_neg(a);
    return (el_itv){-(-a.lo * fabs(factor)), a.hi * fabs(factor)};
}

/* For a finite divisor > 0. */
static inline el_itv el_itv_divide(el_itv a, double divisor)
{
    return (el_itv){-(-a.lo / divisor), a.hi / divisor};
}

/* For a.lo >= 0 and b.lo >= 0, without zero times infinity. */
static inline el_itv el_itv_mul_positive(el_itv a, el_itv b)
{
    return (el_itv){-(-a.lo * b.lo), a.hi * b.hi};
}

/* For a finite a with a.lo >= 0, and b.lo > 0. */
static inline el_itv el_itv_div_positive(el_itv a, el_itv b)
{
    return (el_itv){-(-a.lo / b.hi), a.hi / b.lo};
}

/* For b.lo > 0, and a finite a. */
static inline el_itv el_itv_quotient(el_itv a, el_itv b)
{
    return (el_itv){-(-a.lo / (a.lo < 0 ? b.lo : b.hi)), a.hi / (a.hi < 0 ? b.hi : b.lo)};
}

/* For a.lo >= 0. Zero gives the greatest double and beyond. */
static inline el_itv el_itv_reciprocal(el_itv a)
{
    return (el_itv){el_lesser(-(-1 / fabs(a.hi)), DBL_MAX), 1 / fabs(a.lo)};
}

/* For a finite a.lo >= 0. IEEE 754 rounds a root as it does a quotient, so dividing by it
 * gives a lower end. */
static inline el_itv el_itv_sqrt(el_itv a)
{
    return (el_itv){a.lo == 0 ? 0 : -(-a.lo / sqrt(a.lo)), sqrt(a.hi)};
}

static inline el_itv el_itv_square(el_itv a)
{
    return el_itv_mul_positive(el_itv_abs(a), el_itv_abs(a));
}

/* As ?:, for a condition that the processor would often guess wrongly. */
static inline el_itv el_itv_select(bool condition, el_itv yes, el_itv no)
{
    return (el_itv){el_select(condition, yes.lo, no.lo), el_select(condition, yes.hi, no.hi)};
}

/* a, or -a if `sign` is negative. */
static inline el_itv el_itv_signed(el_itv a, double sign)
{
    return el_itv_select(sign < 0, el_itv_neg(a), a);
}

/* Encloses any real that lies within 16 * 2^-52 * |estimate| + 2^-1000 of a finite estimate. The
 * elementary functions are proved to be that close; the second term covers underflow. */
static inline el_itv el_itv_around(double estimate)
{
    return el_itv_widen(el_itv_point(estimate), fabs(estimate) * 0x1p-48 + 0x1p-1000);
}

#endif
