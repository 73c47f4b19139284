/* How far a float32 runtime may be from a function. */
#include "activations/record.h"

/* The least positive float32. */
#define LEAST_SUBNORMAL 0x1p-149

double el_evaluation_error(el_function f, el_itv x)
{
    if (!el_is_defined(f, x))
        return INFINITY;
    return f.kind->runtime_error ? f.kind->runtime_error(f.parameters, el_itv_finite_part(x)) : 0;
}

static bool holds_positive_subnormal(el_itv x)
{
    return x.hi >= LEAST_SUBNORMAL && x.lo < EL_FLOAT32_TINY;
}

el_itv el_with_flushed(el_itv x)
{
    bool flushes = holds_positive_subnormal(x) || holds_positive_subnormal(el_itv_neg(x));
    return flushes ? el_itv_join(x, el_itv_point(0)) : x;
}

/* Any other function moves so little near zero that its allowance covers flushing. */
double el_runtime_error(el_function f, el_itv x)
{
    if (!f.kind->stair && !f.kind->steep_at_zero)
        return el_evaluation_error(f, x);
    el_itv subnormals = {holds_positive_subnormal(el_itv_neg(x)) ? -EL_FLOAT32_TINY : 0,
                         holds_positive_subnormal(x) ? EL_FLOAT32_TINY : 0};
    double error = el_evaluation_error(f, el_with_flushed(x));
    if (subnormals.lo == subnormals.hi)
        return error;
    el_itv moved = el_itv_sub(el_range(f, subnormals), el_range(f, el_itv_point(0)));
    return error + el_itv_magnitude(moved);
}
