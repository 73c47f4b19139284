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
    el_itv rise = line.slope == 0 ? el_itv_point(0) : el_itv_scale(outline->x, line.slope);
    el_itv range = el_itv_meet(el_itv_add(rise, intercepts), outline->limits);
    return (el_relaxation){{line.slope, intercepts.lo}, {line.slope, intercepts.hi}, range};
}

/* Few slopes have a line at all on an unbounded interval. Each side takes the first that has one,
 * of the limits of f's slope and a tangent's. Parallel lines take the first that has the most. */
static el_slopes choose_unbounded(el_outline *outline, unsigned flags, el_itv range)
{
    el_itv x = outline->x;
    const el_piece *first = outline->pieces, *last = &outline->pieces[outline->count - 1];
    const el_piece *near = isinf(x.lo) ? last : first;
    double inner = el_itv_clamp(near->span, isinf(x.lo) ? el_lesser(x.hi - 1, 0)
                                                        : el_greater(x.lo + 1, 0));
    const double candidates[] = {isinf(x.lo) ? first->left.slope.lo : last->right.slope.lo,
                                 isinf(x.hi) ? last->right.slope.lo : first->left.slope.lo,
                                 el_end_sample(outline, near, inner).slope.lo, 0};
    el_slopes chosen = {0, 0};
    int best_below = 0, best_above = 0;
    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++) {
        el_line below = proved_line(outline, EL_BELOW, candidates[i], range);
        el_line above = proved_line(outline, EL_ABOVE, candidates[i], range);
        int has_below = !isinf(below.intercept), has_above = !isinf(above.intercept);
        if (!isfinite(candidates[i]))
            continue;
        if (flags & EL_RELAX_PARALLEL)
            has_below = has_above = has_below + has_above;
        if (has_below > best_below)
            chosen.below = below.slope, best_below = has_below;
        if (has_above > best_above)
            chosen.above = above.slope, best_above = has_above;
    }
    return chosen;
}

__attribute__((noinline)) static el_relaxation relax_outline(el_function f, unsigned flags,
                                                             el_itv x)
{
    el_outline outline;
    el_outline_describe(&outline, f, x);
    if (outline.count == 1 && outline.pieces[0].bend == EL_AFFINE)
        return along_line(&outline);

    el_outline_sample(&outline);
    el_itv range = el_outline_range(&outline);
    el_slopes slopes = {0, 0};
    if (!el_itv_is_bounded(x))
        slopes = choose_unbounded(&outline, flags, range);
    else if (x.lo < x.hi)
        slopes = (f.kind->choose ? f.kind->choose : el_choose_hull)(&outline, flags);
    if (flags & EL_RELAX_PARALLEL)
        slopes.below = slopes.above;
    el_line below = proved_line(&outline, EL_BELOW, slopes.below, range);
    return (el_relaxation){below, proved_line(&outline, EL_ABOVE, slopes.above, range), range};
}

el_relaxation el_relax(el_function f, unsigned flags, el_itv x)
{
    el_relaxation lines;
    if (f.kind->relax && !(flags & EL_RELAX_PARALLEL) && x.lo < x.hi &&
        el_itv_magnitude(x) < EL_ORDINARY_REACH && f.kind->relax(f.parameters, flags, x, &lines))
        return lines;
    return relax_outline(f, flags, x);
}

void el_intercepts_many(el_function f, el_itv x, size_t count, const double *slopes,
                        el_itv *intercepts)
{
    el_outline outline;
    el_outline_describe(&outline, f, x);
    el_outline_sample(&outline);
    for (size_t i = 0; i < count; i++) {
        if (slopes[i] == 0) {
            intercepts[i] = el_outline_range(&outline);
            continue;
        }
        intercepts[i].lo = el_outline_intercept(&outline, EL_BELOW, slopes[i]);
        intercepts[i].hi = el_outline_intercept(&outline, EL_ABOVE, slopes[i]);
    }
}

el_itv el_intercepts(el_function f, double slope, el_itv x)
{
    el_itv intercepts;
    el_intercepts_many(f, x, 1, &slope, &intercepts);
    return intercepts;
}
