#include "activations/stairs.h"

static el_stair stair_at(el_function f, double x)
{
    return f.kind->stair(f.parameters, x);
}

/* The stairs that hold the reals just above x, and just below. */
static el_stair stair_above(el_function f, double x)
{
    el_stair own = stair_at(f, x);
    return own.to > x ? own : stair_at(f, el_next_up(x));
}

static el_stair stair_below(el_function f, double x)
{
    el_stair own = stair_at(f, x);
    return own.from < x ? own : stair_at(f, el_next_down(x));
}

static bool same(el_stair a, el_stair b)
{
    return a.from == b.from && a.to == b.to;
}

static bool precedes(el_stair a, el_stair b)
{
    return a.from < b.from || a.to < b.to;
}

static el_stair following(el_function f, el_stair stair)
{
    el_stair at_end = stair_at(f, stair.to);
    return same(at_end, stair) ? stair_above(f, stair.to) : at_end;
}

static el_stair preceding(el_function f, el_stair stair)
{
    el_stair at_end = stair_at(f, stair.from);
    return same(at_end, stair) ? stair_below(f, stair.from) : at_end;
}

static void add_stair(el_outline *outline, el_stair stair)
{
    el_itv span = el_itv_meet((el_itv){stair.from, stair.to}, outline->x);
    el_outline_push(outline, span, EL_AFFINE, (el_line){0, stair.level});
}

void el_stairs_describe(el_outline *outline)
{
    el_function f = outline->f;
    el_stair latest = stair_at(f, outline->x.lo), last = stair_at(f, outline->x.hi);
    add_stair(outline, latest);
    if (same(latest, last))
        return;
    const el_stair between[] = {following(f, latest), stair_at(f, 0), preceding(f, last)};
    for (size_t i = 0; i < sizeof between / sizeof *between; i++)
        if (precedes(latest, between[i]) && precedes(between[i], last))
            add_stair(outline, latest = between[i]);
    add_stair(outline, last);
    outline->jumps = true;
}

void el_rounding_describe(el_outline *outline, double offset, double deviation)
{
    el_itv x = outline->x;
    outline->limits = (el_itv){stair_at(outline->f, x.lo).level, stair_at(outline->f, x.hi).level};
    outline->trend = EL_RISING;
    if (outline->limits.lo == outline->limits.hi) {
        el_outline_push(outline, x, EL_AFFINE, (el_line){0, outline->limits.lo});
    } else if (el_itv_magnitude(x) < EL_ALL_WHOLE - 2) {
        el_stairs_describe(outline);
    } else {
        el_outline_band(outline, (el_line){1, offset}, deviation);
        outline->jumps = true;
    }
}

double el_straight_through(double x, double scale)
{
    (void)x, (void)scale;
    return 1;
}

bool el_is_step(el_function f)
{
    return f.kind->stair;
}

/* Whether t is an end of a stair, and another stair meets it there within x. */
static bool jumps_at(el_function f, el_itv x, double t)
{
    if (!(x.lo <= t && t <= x.hi && isfinite(t)))
        return false;
    el_stair own = stair_at(f, t);
    return (own.from == t && t > x.lo) || (own.to == t && t < x.hi);
}

double el_jump_point(el_function f, el_itv x)
{
    el_stair first = stair_at(f, x.lo), last = stair_at(f, x.hi);
    if (same(first, last))
        return NAN;
    double middle = el_itv_is_bounded(x) ? el_itv_middle(x) : el_itv_clamp(x, 0), best = NAN;
    el_stair central = stair_at(f, middle);
    if (jumps_at(f, x, central.from))
        best = central.from;
    if (jumps_at(f, x, central.to) && !(middle - best <= central.to - middle))
        best = central.to;
    return isnan(best) ? middle : best;
}

el_itv el_without_ends(el_function f, el_itv x, bool open_lo, bool open_hi)
{
    if (x.lo == x.hi && (open_lo || open_hi))
        return (el_itv){INFINITY, -INFINITY};
    if (open_lo && fabs(x.lo) < EL_ALL_WHOLE && stair_at(f, x.lo).to == x.lo)
        x.lo = el_next_up(x.lo);
    if (open_hi && fabs(x.hi) < EL_ALL_WHOLE && stair_at(f, x.hi).from == x.hi)
        x.hi = el_next_down(x.hi);
    return x;
}
