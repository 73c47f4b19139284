/* Real numbers to about twice a double's precision. Rounding: FE_UPWARD. */
#ifndef EL_NUMBERS_TWOFOLD_H
#define EL_NUMBERS_TWOFOLD_H

#include "numbers/interval.h"

/* A number within `radius` of the exact sum head + tail. Only the radius may be infinite. */
typedef struct el_twofold {
    double head, tail, radius;
} el_twofold;

/* The number minus its head. */
static inline el_itv el_twofold_rest(el_twofold x)
{
    return (el_itv){-(x.radius - x.tail), x.radius + x.tail};
}

/* The number minus any double. */
static inline el_itv el_twofold_above(el_twofold x, double base)
{
    return el_itv_add((el_itv){-(base - x.head), x.head - base}, el_twofold_rest(x));
}

static inline el_itv el_twofold_range(el_twofold x)
{
    return el_twofold_above(x, 0);
}

/* Holds base + t for every t in `rest`. A NaN in either says nothing. */
static inline el_twofold el_twofold_of(double base, el_itv rest)
{
    double head = base + (rest.lo / 2 + rest.hi / 2);
    rest = el_itv_add((el_itv){-(head - base), base - head}, rest);
    double tail = rest.lo / 2 + rest.hi / 2, above = rest.hi - tail, below = tail - rest.lo;
    bool finite = fabs(head) + fabs(tail) + above + below < INFINITY;
    return finite ? (el_twofold){head, tail, el_greater(above, below)}
                  : (el_twofold){0, 0, INFINITY};
}

/* Holds x plus an exact double. */
static inline el_twofold el_twofold_shift(el_twofold x, double term)
{
    bool leads = fabs(x.head) >= fabs(term);
    double large = leads ? x.head : term, small = leads ? term : x.head, head = large + small;
    el_itv lost = {-((head - large) - small), (large - head) + small};
    return el_twofold_of(head, el_itv_add(lost, el_twofold_rest(x)));
}

/* Holds x times an exact double. */
static inline el_twofold el_twofold_scale(el_twofold x, double factor)
{
    if (factor == 0 || factor == 1)
        return factor == 0 ? (el_twofold){0, 0, 0} : x;
    double head = factor * x.head;
    el_itv lost = {-fma(-factor, x.head, head), fma(factor, x.head, -head)};
    return el_twofold_of(head, el_itv_add(lost, el_itv_scale(el_twofold_rest(x), factor)));
}

static inline el_twofold el_twofold_add(el_twofold a, el_twofold b)
{
    el_twofold sum = el_twofold_shift(a, b.head);
    return el_twofold_of(sum.head, el_itv_add(el_twofold_rest(sum), el_twofold_rest(b)));
}

#endif
