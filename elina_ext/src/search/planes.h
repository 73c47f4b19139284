/* Whether several planes can all be >= 0 at one point of a box. Each may be positive somewhere,
 * while a weighted sum of them is negative everywhere. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_PLANES_H
#define EL_SEARCH_PLANES_H

#include "numbers/interval.h"

#include <stdbool.h>
#include <stddef.h>

/* The functions slopes[k] . x + intercepts[k] of `size` inputs, for k < count. Slopes are finite,
 * and an intercept may be infinite. */
typedef struct {
    size_t count, size;
    const double *slopes, *intercepts;
} el_planes;

/* Whether so many planes are few enough to be solved in a fraction of a second. */
static inline bool el_planes_fit(size_t count, size_t size)
{
    return (double)count * (double)size * (double)(count + size) < 2e8;
}

/* True only if some plane is negative at every point of the box. Otherwise `point` may be moved to
 * about where the least plane is greatest. */
bool el_planes_exclude(el_planes planes, const el_itv *box, double *point);

/* The same. If it is true, `weights` is NULL or gets those of a sum that is negative. */
bool el_planes_weigh(el_planes planes, const el_itv *box, double *point, double *weights);

#endif
