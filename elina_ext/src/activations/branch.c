/* Whether and where to split the input of an activation. Nothing here bears on soundness. */
#include "activations/outline.h"

/* Smooth activations do nearly all their bending within this distance of zero. */
#define BENDING_REACH 4.0
/* The area is flat near its least, so a coarse grid loses little. */
#define GRID_CELLS 8
/* If the best point is next to an end, the grid moves into that corner: up to this many times,
 * which serves a root or a reciprocal over six decades. */
#define MOST_ZOOMS 5
/* A smaller change of slope between two pieces is rounding, and no kink. */
#define LEAST_KINK 0x1p-30

static bool inside(el_itv x, double t)
{
    return x.lo < t && t < x.hi;
}

/* The doubles strictly inside x. */
static el_itv interior(el_itv x)
{
    return el_itv_finite_part((el_itv){el_next_up(x.lo), el_next_down(x.hi)});
}

static bool is_one_line(const el_outline *outline)
{
    return outline->count == 1 && outline->pieces[0].bend == EL_AFFINE && !outline->coarse;
}

bool el_is_affine(el_function f, el_itv x)
{
    el_outline outline;
    el_outline_describe(&outline, f, x);
    el_itv doubles = interior(x);
    return is_one_line(&outline) || doubles.lo > doubles.hi;
}

bool el_is_piecewise_affine(el_function f)
{
    el_outline outline;
    el_outline_describe(&outline, f, (el_itv){-INFINITY, INFINITY});
    for (size_t i = 0; i < outline.count; i++)
        if (outline.pieces[i].bend != EL_AFFINE)
            return false;
    return !outline.coarse;
}

/* The kink nearest to `middle`, or NaN. Curves meet smoothly. */
static double central_kink(const el_outline *outline, double middle)
{
    double best = NAN;
    for (size_t i = 1; i < outline->count; i++) {
        const el_piece *before = &outline->pieces[i - 1], *after = &outline->pieces[i];
        double t = after->span.lo;
        if ((before->bend != EL_AFFINE && after->bend != EL_AFFINE) ||
            fabs(best - middle) <= fabs(t - middle))
            continue;
        double turn = el_end_sample(outline, after, t).slope.lo -
                      el_end_sample(outline, before, t).slope.lo;
        if (fabs(turn) > LEAST_KINK)
            best = t;
    }
    return best;
}

static double enclosed_area(el_function f, el_itv x)
{
    el_relaxation lines = el_relax(f, 0, x);
    double gap = (lines.above.slope - lines.below.slope) * el_itv_middle(x) +
                 (lines.above.intercept - lines.below.intercept);
    return gap * (x.hi - x.lo);
}

/* The part of x in which it is worth looking for a split. */
static el_itv bending_part(const el_outline *outline)
{
    if (outline->f.kind->bending)
        return el_itv_meet(outline->f.kind->bending(outline->x), outline->x);
    const el_piece *first = outline->pieces, *last = &outline->pieces[outline->count - 1];
    el_itv curved = {first->bend == EL_AFFINE ? first->span.hi : first->span.lo,
                     last->bend == EL_AFFINE ? last->span.lo : last->span.hi};
    el_itv nearest = el_itv_point(el_itv_clamp(curved, 0));
    return el_itv_meet(curved, el_itv_widen(nearest, BENDING_REACH));
}

typedef struct {
    double at, area;
} split;

/* Keeps the better of `best` and a split at t. Returns whether that is the latter. */
static bool try_split(const el_outline *outline, double t, split *best)
{
    el_itv x = outline->x;
    if (!inside(x, t))
        return false;
    double area = enclosed_area(outline->f, (el_itv){x.lo, t}) +
                  enclosed_area(outline->f, (el_itv){t, x.hi});
    if (!(area < best->area))
        return false;
    *best = (split){t, area};
    return true;
}

static double least_area_split(const el_outline *outline, double middle)
{
    split best = {middle, INFINITY};
    try_split(outline, middle, &best);
    el_itv grid = bending_part(outline);
    for (int zoom = 0; zoom <= MOST_ZOOMS; zoom++) {
        double cell = (grid.hi - grid.lo) / GRID_CELLS;
        int chosen = -1;
        for (int i = 0; i <= GRID_CELLS; i++)
            if (try_split(outline, grid.lo + (grid.hi - grid.lo) * i / GRID_CELLS, &best))
                chosen = i;
        if (chosen == 1 && grid.lo == outline->x.lo)
            grid.hi = grid.lo + cell;
        else if (chosen == GRID_CELLS - 1 && grid.hi == outline->x.hi)
            grid.lo = grid.hi - cell;
        else
            break;
    }
    return best.at;
}

/* Zero, or else a point that doubles the bounded part at each split. */
static double unbounded_split(el_itv x)
{
    double nearest = el_itv_clamp(x, 0);
    return inside(x, 0) ? 0 : 2 * nearest + (nearest == x.lo ? 1 : -1);
}

double el_split_point(el_function f, el_itv x)
{
    /* A jump at an end of x is set apart by splitting at the next double. */
    if (el_is_step(f))
        return el_itv_clamp(interior(x), el_jump_point(f, x));
    el_outline outline;
    el_outline_describe(&outline, f, x);
    bool bounded = el_itv_is_bounded(x);
    double middle = el_itv_clamp(interior(x), bounded ? el_itv_middle(x) : unbounded_split(x));
    double kink = central_kink(&outline, middle);
    if (inside(x, kink))
        return kink;
    return bounded && !outline.coarse ? least_area_split(&outline, middle) : middle;
}
