/* What rounding can cost, in our kernels and in a float32 runtime. Rounding: FE_UPWARD. */
#ifndef EL_GRAPH_ROUNDING_H
#define EL_GRAPH_ROUNDING_H

#include "graph/layer.h"

/* What a runtime may round besides the terms of a sum: the bias, scales, folded constants. */
enum { EL_RUNTIME_SPARE_ROUNDINGS = 8 };

/* Room for the scales that loaders take into the activations at both ends of a layer: 8 each. */
enum { EL_RUNTIME_SPARE_GAIN = 64 };

/* The least normal float32. A runtime may flush less to zero wherever it reads or writes it. */
#define EL_RUNTIME_FLUSH 0x1p-126
/* No sum of a runtime overflows while the sum of its terms' magnitudes stays below this. */
#define EL_RUNTIME_REACH 0x1p126

/* a * b, for numbers that are not negative, where zero times infinity is zero. */
static inline double el_times(double a, double b)
{
    return a == 0 || b == 0 ? 0 : a * b;
}

/* Whether an interval is wider than a few roundings would make a point. */
static inline bool el_varies(el_type type, el_itv x)
{
    return !(x.hi - x.lo <= 4 * el_unit(type) * el_itv_magnitude(x)) || !el_itv_is_bounded(x);
}

/* Bounds (1 + unit)^n - 1, the relative error of a term that is rounded n times. */
static inline double el_growth(size_t n, double unit)
{
    double first_order = (double)n * unit;
    return first_order < 1 ? first_order / -(first_order - 1) : INFINITY;
}

/* Bounds the relative error of each term, in any sum of a float32 runtime that holds this node. */
static inline double el_runtime_growth(const el_site *site)
{
    size_t roundings = site->node->fused + site->layer->refolded + EL_RUNTIME_SPARE_ROUNDINGS;
    return site->runtime ? el_growth(roundings, 0x1p-24) : 0;
}

/* Bounds every value on a runtime's way to a source. */
static inline double el_reach_of(const el_layer *source)
{
    return el_greater(el_greater(source->reach, source->peak), 1);
}

/* Bounds a source's neurons, with any of the scales before them left out. */
static inline double el_factor_of(const el_layer *source)
{
    return el_greater(el_greater(source->scaled, source->peak), 1);
}

/* Bounds what a runtime loses to underflow on its way to a node whose `reach` is set: each loss is
 * multiplied by the factors still to come. Infinite if it could overflow there. */
static inline double el_range_error(const el_site *site)
{
    double reach = EL_RUNTIME_SPARE_GAIN * site->layer->reach;
    double roundings = (double)(site->node->fused + EL_RUNTIME_SPARE_ROUNDINGS);
    return reach < EL_RUNTIME_REACH ? 4 * roundings * EL_RUNTIME_FLUSH * reach : INFINITY;
}

/* What flushing can change a result in this range by. */
static inline double el_flush_error(const el_site *site, el_itv range)
{
    return site->runtime && el_itv_magnitude(range) > 0 ? EL_RUNTIME_FLUSH : 0;
}

/* Bounds what underflow in the coefficients over source k can change a row's value by. Only finite
 * ends count: a coefficient that meets an infinite one is exact, or its intercept is infinite. */
static inline double el_underflow(const el_site *site, size_t k)
{
    double reach = el_greater(site->sources[k]->peak, 1) * el_tiny(site->type);
    return 4 * (double)site->node->fan_out * (double)site->node->source_sizes[k] * reach;
}

/* Rounds a slope to the kernel's type, and returns a bound on what that and a relative error of
 * `rounding` change its product with a number of this magnitude by. Slopes too small to matter
 * become zero, because subnormal products are slow; so do those too large for the type. */
static inline double el_narrow_slope(el_type type, double *slope, double rounding, double magnitude)
{
    double exact = *slope, size = fabs(exact);
    if (type == EL_SINGLE)
        *slope = size < 0x1p-40 || size > 0x1p127 ? 0 : (float)exact;
    else
        *slope = size < 0x1p-200 ? 0 : exact;
    double moved = exact > *slope ? exact - *slope : *slope - exact;
    return el_times(moved + rounding * fabs(*slope), magnitude);
}

#endif
