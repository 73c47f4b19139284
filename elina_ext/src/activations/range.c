/* The values and the slopes that a function takes on an interval. */
#include "activations/intercepts.h"

bool el_is_defined(el_function f, el_itv x)
{
    return !f.kind->defined || f.kind->defined(f.parameters, x);
}

__attribute__((noinline)) static el_itv range_of_outline(el_function f, el_itv x)
{
    el_outline outline;
    el_outline_describe(&outline, f, x);
    if (outline.trend == EL_ANY_TREND) {
        el_outline_sample(&outline);
        return el_outline_range(&outline);
    }
    const el_piece *first = outline.pieces, *last = &outline.pieces[outline.count - 1];
    el_itv left = el_end_sample(&outline, first, x.lo).value;
    el_itv right = x.lo == x.hi ? left : el_end_sample(&outline, last, x.hi).value;
    return el_trend_range(&outline, left, right);
}

el_itv el_range(el_function f, el_itv x)
{
    if (f.kind->range && el_is_defined(f, x))
        return f.kind->range(f.parameters, x);
    return range_of_outline(f, x);
}

/* A difference quotient is a mean of f', which is monotonic on each piece. */
el_itv el_slope_range(el_function f, el_itv x)
{
    el_outline outline;
    el_outline_describe(&outline, f, x);
    el_itv slopes = {-INFINITY, INFINITY};
    if (outline.jumps)
        return (el_itv){outline.trend == EL_RISING ? 0 : -INFINITY,
                        outline.trend == EL_FALLING ? 0 : INFINITY};
    if (outline.deviation > 0 && (!f.kind->true_slopes || !el_is_defined(f, x)))
        return slopes;
    if (!outline.coarse) {
        el_outline_sample(&outline);
        slopes = outline.pieces[0].left.slope;
        for (size_t i = 0; i < outline.count; i++) {
            slopes = el_itv_join(slopes, outline.pieces[i].left.slope);
            slopes = el_itv_join(slopes, outline.pieces[i].right.slope);
        }
    }
    return f.kind->true_slopes ? f.kind->true_slopes(&outline, slopes) : slopes;
}
