/* Lines around an activation: slopes are chosen freely, then their intercepts are proved. */
#include "activations/slopes.h"

static inline el_line proved_line(el_outline *outline, int side, double slope, el_itv range)
{
    if (slope == 0 || !isfinite(slope))
        return (el_line){0, side == EL_ABOVE ? range.hi : range.lo};
    return (el_line){slope, el_outline_intercept(outline, side, slope)};
}

static inline el_relaxation along_line(const el_outline *outline)
{
    el_line line = outline->pieces[0].line;
    el_itv intercepts = el_itv_widen(el_itv_point(line.intercept), outline->deviation);
    el_itv range = el_itv_add(el_itv_scale(outline->x, line.slope), intercepts);
    range = el_itv_meet(range, outline->limits);
    return (el_relaxation){{line.slope, intercepts.lo}, {line.slope, intercepts.hi}, range};
}

el_relaxation el_relax(el_function f, unsigned flags, el_itv x)
{
    el_outline outline;
    el_outline_describe(&outline, f, x);
    if (outline.count == 1 && outline.pieces[0].bend == EL_AFFINE)
        return along_line(&outline);

    el_outline_sample(&outline);
    el_slopes slopes = {0, 0};
    if (x.lo < x.hi)
        slopes = (f.kind->choose ? f.kind->choose : el_choose_hull)(&outline, flags);
    if (flags & EL_RELAX_PARALLEL)
        slopes.below = slopes.above;
    el_itv range = el_outline_range(&outline);
    el_line below = proved_line(&outline, EL_BELOW, slopes.below, range);
    return (el_relaxation){below, proved_line(&outline, EL_ABOVE, slopes.above, range), range};
}

el_itv el_intercepts(el_function f, double slope, el_itv x)
{
    el_outline outline;
    el_outline_describe(&outline, f, x);
    el_outline_sample(&outline);
    if (slope == 0)
        return el_outline_range(&outline);
    double below = el_outline_intercept(&outline, EL_BELOW, slope);
    return (el_itv){below, el_outline_intercept(&outline, EL_ABOVE, slope)};
}
