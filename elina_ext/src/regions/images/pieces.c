#include "regions/images/pieces.h"

/* The pixels that the fastest point should move within one piece, on a coarse and on a fine grid.
 * The planes lose about its square. */
static const double STRIDES[] = {0.25, 0.03};

/* A parameter that moves no point this far is not cut. */
static const double LEAST_MOTION = 0x1p-30;

/* A piece whose point may cross more cells than this, along an axis, gets level planes. */
enum { MOST_CELLS = 8, MOST_KNOTS = MOST_CELLS + 3 };

/* The search for a hull's edge nearly always ends in three. */
enum { BRIDGE_ROUNDS = 6 };

/* How far a parameter's whole range moves a corner of the image, to first order. */
static double motion_of(const el_warp *warp, el_frame frame, size_t k)
{
    double most = 0;
    for (int axis = 0; axis < 2; axis++) {
        const el_affine_form *e = warp->entries[axis];
        most = el_greater(fabs(e[0].slopes[k]) * (double)frame.grid.width +
                              fabs(e[1].slopes[k]) * (double)frame.grid.height +
                              fabs(e[2].slopes[k]),
                          most);
    }
    return 2 * most * warp->radii[k];
}

/* Doubles the cuts of the parameter that moves most within a piece. The middle of a range is where
 * planes should touch, so every parameter that moves at all is cut there if there is room. */
static void choose_cuts(el_pieces *pieces, el_frame frame, double stride)
{
    const el_warp *whole = &pieces->whole.warp;
    for (size_t k = 0; k < whole->parameters; k++)
        pieces->cuts[k] = 1;
    for (pieces->count = 1; pieces->count < EL_MAX_PIECES; pieces->count *= 2) {
        size_t best = 0;
        double most = 0;
        for (size_t k = 0; k < whole->parameters; k++) {
            double motion = motion_of(whole, frame, k) / (double)pieces->cuts[k];
            if (motion > most && motion > (pieces->cuts[k] == 1 ? LEAST_MOTION : stride))
                best = k, most = motion;
        }
        if (most == 0)
            return;
        pieces->cuts[best] *= 2;
    }
}

void el_pieces_make(const el_steps *steps, el_frame frame, const double *middles,
                    const double *radii, bool fine, el_pieces *pieces)
{
    el_itv centres[EL_MAX_PARAMETERS];
    double narrow[EL_MAX_PARAMETERS];
    pieces->whole = (el_piece){0};
    for (size_t k = 0; k < steps->parameters; k++)
        centres[k] = el_itv_point(middles[k]);
    el_warp_make(steps, frame, centres, radii, &pieces->whole.warp);
    choose_cuts(pieces, frame, STRIDES[fine]);
    for (size_t p = 0; p < pieces->count; p++) {
        el_piece *piece = &pieces->each[p];
        for (size_t k = 0, rest = p; k < steps->parameters; rest /= pieces->cuts[k++]) {
            double cuts = (double)pieces->cuts[k];
            piece->places[k] = (uint8_t)(rest % pieces->cuts[k]);
            piece->offsets[k] = radii[k] * ((2 * piece->places[k] + 1 - cuts) / cuts);
            /* Neighbours overlap by more than the rounding of their offsets. */
            narrow[k] = radii[k] / cuts + EL_FORMULA_ERROR * radii[k];
            centres[k] = el_itv_add(el_itv_point(middles[k]), el_itv_point(piece->offsets[k]));
        }
        el_warp_make(steps, frame, centres, narrow, &piece->warp);
    }
}

/* On one piece, the value minus slopes . (the offset from its middle) lies in `rest`. */
typedef struct {
    el_itv rest;
    double slopes[EL_MAX_PARAMETERS];
} local;

typedef struct {
    el_affine_form form;
    double reach, knots[MOST_KNOTS];
    el_spot spots[MOST_KNOTS];
    size_t count;
} axis;

static double secant(double rise, const axis *along)
{
    return along->reach > LEAST_MOTION ? rise / (4 * along->reach) : 0;
}

/* In a cell, the interpolation minus any plane over the point is bilinear, so over a rectangle its
 * extremes are at the knots. The plane is then one over the parameters. Returns the range. */
static el_itv bound_piece(const el_warp *warp, const el_picture *picture, const double point[2],
                          local *found)
{
    const size_t lengths[] = {picture->columns, picture->rows};
    axis axes[2], *x = &axes[0], *y = &axes[1];
    el_itv box[2];
    for (int d = 0; d < 2; d++) {
        axes[d].reach = el_warp_point(warp, d, point, &axes[d].form);
        box[d] = el_itv_widen(el_itv_point(axes[d].form.centre), axes[d].reach);
    }
    /* The slack is a share of the centre, so a narrow box is of ordinary size. */
    if (box[0].hi - box[0].lo > MOST_CELLS || box[1].hi - box[1].lo > MOST_CELLS) {
        *found = (local){.rest = el_picture_under(picture, box[0], box[1]).middles};
        return found->rest;
    }
    for (int d = 0; d < 2; d++) {
        axes[d].count = el_knots(box[d], axes[d].knots);
        for (size_t i = 0; i < axes[d].count; i++)
            axes[d].spots[i] = el_locate(axes[d].knots[i], lengths[d]);
    }
    double values[MOST_KNOTS][MOST_KNOTS];
    for (size_t j = 0; j < y->count; j++)
        for (size_t i = 0; i < x->count; i++)
            values[j][i] = el_interpolate(picture, x->spots[i], y->spots[j]);
    double *top = values[0], *bottom = values[y->count - 1];
    double falling = bottom[x->count - 1] - top[0], rising = top[x->count - 1] - bottom[0];
    double along_x = secant(falling + rising, x), along_y = secant(falling - rising, y);

    el_itv range = {INFINITY, -INFINITY}, rest = range;
    for (size_t j = 0; j < y->count; j++)
        for (size_t i = 0; i < x->count; i++) {
            double plane = along_x * (x->knots[i] - x->form.centre) +
                           along_y * (y->knots[j] - y->form.centre);
            range = el_itv_join(range, el_itv_point(values[j][i]));
            rest = el_itv_join(rest, el_itv_point(values[j][i] - plane));
        }
    double rise = fabs(along_x) * (box[0].hi - box[0].lo) + fabs(along_y) * (box[1].hi - box[1].lo);
    double error = 2 * EL_FORMULA_ERROR * (el_itv_magnitude(picture->all->middles) + rise) +
                   EL_FORMULA_UNDERFLOW;
    found->rest =
        el_itv_widen(rest, error + fabs(along_x) * x->form.slack + fabs(along_y) * y->form.slack);
    double sway = 0;
    for (size_t k = 0; k < warp->parameters; k++) {
        found->slopes[k] = along_x * x->form.slopes[k] + along_y * y->form.slopes[k];
        sway += fabs(found->slopes[k]) * warp->radii[k];
    }
    return el_itv_meet(el_itv_widen(range, error), el_itv_widen(found->rest, sway));
}

/* The slope, for each step between them, of the upper hull of heights[0 .. last] over their
 * middle. A height at the very middle is left out: the line through it is then as good as any. */
static double bridge(size_t last, const double *heights, double slope)
{
    for (int round = 0; round < BRIDGE_ROUNDS; round++) {
        ptrdiff_t left = 0, right = (ptrdiff_t)last;
        for (ptrdiff_t i = 1, j = right - 1; i < j; i++, j--) {
            left = heights[i] - heights[left] > slope * (double)(i - left) ? i : left;
            right = heights[j] - heights[right] > slope * (double)(j - right) ? j : right;
        }
        double next = (heights[right] - heights[left]) / (double)(right - left);
        if (next == slope)
            break;
        slope = next;
    }
    return slope;
}

/* Bounds (sign * local slope - slope) * offset over a piece, but for the local slope's part at its
 * middle, which is in `rest`. */
static double excess(const el_piece *piece, const local *found, double sign, size_t k, double slope)
{
    double own = sign * found->slopes[k];
    return el_greater(own - slope, slope - own) * piece->warp.radii[k] + -slope * piece->offsets[k];
}

/* The plane that is lowest at the middle of the box is nearest on average. Each slope in turn is
 * set to the best for that, and then the constant is proved. */
static void fit(const el_pieces *pieces, const local *found, double sign, el_ceiling *plane)
{
    const el_warp *whole = &pieces->whole.warp;
    double tops[EL_MAX_PIECES], heights[EL_MAX_PIECES + 1];
    for (size_t k = 0; k < whole->parameters; k++) {
        double sum = 0;
        for (size_t p = 0; p < pieces->count; p++)
            sum += found[p].slopes[k];
        plane->slopes[k] = sign * sum / (double)pieces->count;
    }
    for (size_t p = 0; p < pieces->count; p++) {
        tops[p] = sign > 0 ? found[p].rest.hi : -found[p].rest.lo;
        for (size_t k = 0; k < whole->parameters; k++)
            tops[p] += excess(&pieces->each[p], &found[p], sign, k, plane->slopes[k]);
    }
    for (size_t k = 0; k < whole->parameters; k++) {
        if (pieces->cuts[k] == 1)
            continue;
        for (size_t i = 0; i <= pieces->cuts[k]; i++)
            heights[i] = -INFINITY;
        for (size_t p = 0; p < pieces->count; p++) {
            const el_piece *piece = &pieces->each[p];
            double *ends = heights + piece->places[k];
            double rise = sign * found[p].slopes[k] * piece->warp.radii[k];
            tops[p] -= excess(piece, &found[p], sign, k, plane->slopes[k]);
            ends[0] = el_greater(tops[p] - rise, ends[0]);
            ends[1] = el_greater(tops[p] + rise, ends[1]);
        }
        double step = 2 * whole->radii[k] / (double)pieces->cuts[k];
        plane->slopes[k] = bridge(pieces->cuts[k], heights, plane->slopes[k] * step) / step;
        for (size_t p = 0; p < pieces->count; p++)
            tops[p] += excess(&pieces->each[p], &found[p], sign, k, plane->slopes[k]);
    }
    plane->constant = -INFINITY;
    for (size_t p = 0; p < pieces->count; p++) {
        double top = sign > 0 ? found[p].rest.hi : -found[p].rest.lo;
        for (size_t k = 0; k < whole->parameters; k++)
            top += excess(&pieces->each[p], &found[p], sign, k, plane->slopes[k]);
        plane->constant = el_greater(top, plane->constant);
    }
}

el_itv el_pieces_bound(const el_pieces *pieces, const el_picture *picture, const double point[2],
                       bool one_cell, el_ceiling sides[EL_SIDES])
{
    local found[EL_MAX_PIECES];
    if (one_cell || pieces->count == 1) {
        el_itv range = bound_piece(&pieces->whole.warp, picture, point, found);
        sides[EL_ABOVE].constant = found->rest.hi;
        sides[EL_BELOW].constant = -found->rest.lo;
        for (size_t k = 0; k < pieces->whole.warp.parameters; k++)
            sides[EL_BELOW].slopes[k] = -(sides[EL_ABOVE].slopes[k] = found->slopes[k]);
        return range;
    }
    el_itv range = {INFINITY, -INFINITY};
    for (size_t p = 0; p < pieces->count; p++)
        range = el_itv_join(range, bound_piece(&pieces->each[p].warp, picture, point, &found[p]));
    fit(pieces, found, 1, &sides[EL_ABOVE]);
    fit(pieces, found, -1, &sides[EL_BELOW]);
    return range;
}
