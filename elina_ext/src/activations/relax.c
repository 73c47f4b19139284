/* Lines around an activation: slopes are chosen freely, then their cuts are proved. */
#include <float.h>

#include "activations/slopes.h"

static inline double finite_or_flat(double slope)
{
    return fabs(slope) <= DBL_MAX ? slope : 0;
}

static inline el_line proved_line(el_outline *outline, int side, double slope, el_itv range)
{
    if (slope == 0)
        return (el_line){0, side == EL_ABOVE ? range.hi : range.lo};
    return (el_line){slope, el_outline_cut(outline, side, slope)};
}

static inline el_relaxation proved(el_outline *outline, el_slopes slopes, el_itv range)
{
    return (el_relaxation){proved_line(outline, EL_BELOW, finite_or_flat(slopes.below), range),
                           proved_line(outline, EL_ABOVE, finite_or_flat(slopes.above), range),
                           range};
}

/* The narrowest band whose slope is the chord's, or one of those chosen. */
static el_relaxation narrowest_band(el_outline *outline, el_slopes chosen, el_itv range)
{
    double chord = el_chord_slope(outline), others[] = {chosen.below, chosen.above};
    el_relaxation best = proved(outline, (el_slopes){chord, chord}, range);
    for (size_t i = 0; i < 2; i++) {
        if (others[i] == chord)
            continue;
        el_relaxation band = proved(outline, (el_slopes){others[i], others[i]}, range);
        if (band.above.cut - band.below.cut < best.above.cut - best.below.cut)
            best = band;
    }
    return best;
}

static inline el_relaxation along_line(const el_outline *outline)
{
    el_line line = outline->pieces[0].line;
    el_itv cuts = el_itv_widen(el_itv_point(line.cut), outline->deviation);
    el_itv range = el_itv_add(el_itv_scale(outline->x, line.slope), cuts);
    return (el_relaxation){
        {line.slope, cuts.lo}, {line.slope, cuts.hi}, el_itv_meet(range, outline->limits)};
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
        slopes = (f.kind->choose ? f.kind->choose : el_choose_least_area)(&outline, flags);
    el_itv range = el_outline_range(&outline);
    if (flags & EL_RELAX_PARALLEL && slopes.below != slopes.above)
        return narrowest_band(&outline, slopes, range);
    return proved(&outline, slopes, range);
}

el_itv el_cuts(el_function f, double slope, el_itv x)
{
    el_outline outline;
    el_outline_describe(&outline, f, x);
    el_outline_sample(&outline);
    if (slope == 0)
        return el_outline_range(&outline);
    double below = el_outline_cut(&outline, EL_BELOW, slope);
    return (el_itv){below, el_outline_cut(&outline, EL_ABOVE, slope)};
}
