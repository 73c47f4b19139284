/* Whether and where to split the input of an activation. Nothing here bears on soundness. */
#include <float.h>

#include "activations/intercepts.h"

/* Smooth activations do nearly all their bending within this distance of zero. */
#define BENDING_REACH 4.0
#define GRID_CELLS 8
/* Adding this rounds up to the next double. GCC converts DBL_TRUE_MIN at run time, and slowly. */
#define LEAST_STEP 0x1p-1074

static bool inside(el_itv x, double t)
{
    return x.lo < t && t < x.hi;
}

static bool is_one_line(const el_outline *outline)
{
    return outline->count == 1 && outline->pieces[0].bend == EL_AFFINE && !outline->jumps;
}

/* An interval with no double inside counts as affine, since it cannot be split. */
bool el_is_affine(el_function f, el_itv x)
{
    el_outline outline;
    el_outline_describe(&outline, f, x);
    return is_one_line(&outline) || x.lo + LEAST_STEP >= x.hi;
}

bool el_is_piecewise_affine(el_function f)
{
    el_outline outline;
    el_outline_describe(&outline, f, (el_itv){-DBL_MAX, DBL_MAX});
    for (size_t i = 0; i < outline.count; i++)
        if (outline.pieces[i].bend != EL_AFFINE)
            return false;
    return outline.count > 1 || is_one_line(&outline);
}

/* The kink or jump nearest the middle of x, or NaN. A jump at an end of x is cut off by splitting
 * at the next double. */
static double central_corner(el_outline *outline)
{
    el_itv x = outline->x, interior = {x.lo + LEAST_STEP, -(LEAST_STEP - x.hi)};
    double middle = el_itv_middle(x), best = NAN;
    el_outline_sample(outline);
    for (size_t i = 1; i < outline->count; i++) {
        const el_sample *before = &outline->pieces[i - 1].right, *after = &outline->pieces[i].left;
        bool corner = outline->jumps || fabs(after->slope.lo - before->slope.lo) > 0x1p-30;
        if (corner && !(fabs(best - middle) <= fabs(after->x - middle)))
            best = el_itv_clamp(interior, after->x);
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
    const el_piece *first = outline->pieces, *last = &outline->pieces[outline->count - 1];
    el_itv curved = {first->bend == EL_AFFINE ? first->span.hi : first->span.lo,
                     last->bend == EL_AFFINE ? last->span.lo : last->span.hi};
    el_itv nearest = el_itv_point(el_itv_clamp(curved, 0));
    return el_itv_meet(curved, el_itv_widen(nearest, BENDING_REACH));
}

double el_split_point(el_function f, el_itv x)
{
    el_outline outline;
    el_outline_describe(&outline, f, x);
    double best = central_corner(&outline), least = INFINITY;
    if (inside(x, best))
        return best;

    best = el_itv_middle(x);
    if (!inside(x, best))
        best = x.lo + LEAST_STEP;
    el_itv grid = bending_part(&outline);
    for (int i = -1; i <= GRID_CELLS; i++) {
        double t = i < 0 ? best : grid.lo + (grid.hi - grid.lo) * i / GRID_CELLS;
        if (!inside(x, t))
            continue;
        double area = enclosed_area(f, (el_itv){x.lo, t}) + enclosed_area(f, (el_itv){t, x.hi});
        if (area < least) {
            least = area;
            best = t;
        }
    }
    return best;
}
