#include "activations/slopes.h"

/* The searches below mostly end in two or three steps; this only stops a cycle. */
#define MOST_HULL_STEPS 12
/* The hull search ends when its line could move by this share of its gap. */
#define HULL_TOLERANCE 0x1p-7
/* Beside a jump, steeper lines would gain little and invite overflow. */
#define STEEPEST_JUMP 0x1p20
/* A height is off by the square of its tangent's error, so this matches HULL_TOLERANCE. */
#define TANGENT_TOLERANCE 0x1p-4
/* A point within this many widths of an enclosure from a line counts as on it. */
#define NOISE_WIDTHS 4

typedef struct {
    double x, y;
} point;

static point point_of(const el_sample *at)
{
    return (point){at->x, at->value.lo};
}

/* The slope through two points of the graph. On a narrow interval the quotient is mostly rounding
 * noise, so it is held to the slopes that the function has. */
static double slope_through(const el_outline *outline, point a, point b)
{
    el_itv possible = {outline->trend == EL_RISING ? 0 : -STEEPEST_JUMP, STEEPEST_JUMP};
    if (!outline->jumps) {
        possible = (el_itv){INFINITY, -INFINITY};
        for (size_t i = 0; i < outline->count; i++) {
            double left = outline->pieces[i].left.slope.lo;
            double right = outline->pieces[i].right.slope.lo;
            possible.lo = el_lesser(el_lesser(left, right), possible.lo);
            possible.hi = el_greater(el_greater(left, right), possible.hi);
        }
    }
    return el_itv_clamp(possible, (b.y - a.y) / (b.x - a.x));
}

static point first_point(const el_outline *outline)
{
    return point_of(&outline->pieces[0].left);
}

static point last_point(const el_outline *outline)
{
    return point_of(&outline->pieces[outline->count - 1].right);
}

double el_chord_slope(const el_outline *outline)
{
    return slope_through(outline, first_point(outline), last_point(outline));
}

/* The last piece that starts at or before t. */
static el_piece *piece_at(el_outline *outline, double t)
{
    size_t i = outline->count - 1;
    while (i > 0 && outline->pieces[i].span.lo > t)
        i--;
    return &outline->pieces[i];
}

/* The sample is kept in its piece, so that proving this tangent is free. */
static double tangent_slope(el_outline *outline, double t)
{
    return el_piece_sample(outline, piece_at(outline, t), t).slope.lo;
}

/* How far p lies to one side of the line through `anchor`. */
static double beyond(point p, int side, point anchor, double slope)
{
    return side * ((p.y - anchor.y) - slope * (p.x - anchor.x));
}

/* About the point of the graph that lies furthest to one side of the line through `anchor`. */
static point furthest(el_outline *outline, int side, point anchor, double slope)
{
    point best = anchor;
    double most = 0;
    for (size_t i = 0; i < outline->count; i++) {
        el_piece *piece = &outline->pieces[i];
        point p = point_of(&piece->left), right = point_of(&piece->right);
        if ((int)piece->bend == side)
            p = point_of(el_piece_extreme(outline, piece, slope, TANGENT_TOLERANCE));
        else if (beyond(right, side, p, slope) > 0)
            p = right;
        double distance = beyond(p, side, anchor, slope);
        if (distance > most) {
            most = distance;
            best = p;
        }
    }
    return best;
}

static inline double focus(const el_outline *outline, int side)
{
    return outline->centred ? el_itv_middle(outline->x) : el_focus(outline->x, side);
}

/* The slope of the hull at the focus. A chord from a to b spans the focus, and whichever point
 * lies furthest beyond it replaces the end on its own side, until none does. If the
 * outline leaves out the focus, the nearest point before it gives the scale. */
static double hull_slope(el_outline *outline, int side)
{
    double t = focus(outline, side);
    el_piece *piece = piece_at(outline, t);
    el_sample at = el_piece_sample(outline, piece, t);
    point a = first_point(outline), b = last_point(outline), centre = point_of(&at);
    double slope = at.slope.lo;
    if (at.x == t && (int)piece->bend != -side) {
        point p = furthest(outline, side, centre, slope);
        if (beyond(p, side, centre, slope) <= NOISE_WIDTHS * (at.value.hi - at.value.lo))
            return slope;
        a = p.x < centre.x ? p : centre;
        b = p.x < centre.x ? centre : p;
    }
    for (int step = 0; step < MOST_HULL_STEPS; step++) {
        slope = slope_through(outline, a, b);
        point p = furthest(outline, side, a, slope);
        if (!(beyond(p, side, a, slope) > HULL_TOLERANCE * fabs(beyond(centre, side, a, slope))))
            break;
        *(p.x < t ? &a : &b) = p;
    }
    return slope;
}

/* The slope of the narrowest band, by Remez's exchange. One edge of the band passes through a and
 * c, and the edge on `side` through b, which lies between them. */
static el_slopes narrowest_band(el_outline *outline)
{
    point a = first_point(outline), c = last_point(outline);
    double slope = slope_through(outline, a, c);
    point b = furthest(outline, EL_ABOVE, a, slope), outer = furthest(outline, EL_BELOW, a, slope);
    int side = EL_ABOVE;
    if (beyond(outer, EL_BELOW, a, slope) > beyond(b, EL_ABOVE, a, slope)) {
        point swapped = b;
        b = outer;
        outer = swapped;
        side = EL_BELOW;
    }
    point inner = b;
    for (int step = 0; step < MOST_HULL_STEPS; step++) {
        double width = beyond(inner, side, a, slope);
        if (inner.x < a.x || inner.x > c.x) {
            point kept = inner.x < a.x ? a : c;
            a = inner.x < kept.x ? inner : b;
            c = inner.x < kept.x ? b : inner;
            b = kept;
            side = -side;
        } else if (beyond(outer, -side, a, slope) > HULL_TOLERANCE * width) {
            b = inner;
            *(outer.x < b.x ? &a : &c) = outer;
        } else {
            break;
        }
        slope = slope_through(outline, a, c);
        inner = furthest(outline, side, a, slope);
        outer = furthest(outline, -side, a, slope);
    }
    return (el_slopes){slope, slope};
}

el_slopes el_choose_hull(el_outline *outline, unsigned flags)
{
    if (flags & EL_RELAX_PARALLEL)
        return narrowest_band(outline);
    if (outline->count == 1 && outline->pieces[0].bend == EL_CONVEX)
        return el_choose_convex(outline, flags);
    if (outline->count == 1 && outline->pieces[0].bend == EL_CONCAVE) {
        double chord = el_chord_slope(outline);
        return (el_slopes){chord, tangent_slope(outline, focus(outline, EL_ABOVE))};
    }
    double below = hull_slope(outline, EL_BELOW);
    return (el_slopes){below, hull_slope(outline, EL_ABOVE)};
}

el_slopes el_choose_convex(el_outline *outline, unsigned flags)
{
    double chord = el_chord_slope(outline);
    if (flags & EL_RELAX_PARALLEL)
        return (el_slopes){chord, chord};
    return (el_slopes){tangent_slope(outline, focus(outline, EL_BELOW)), chord};
}
