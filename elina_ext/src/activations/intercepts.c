/* Only the functions named `*_height`, and their callers, bear on soundness. The search for a
 * tangent point may be as wrong as it likes, so long as the point stays inside the piece.
 *
 * The height of a point (t, y) is side * (y - slope * t), so that both sides seek a maximum. */
#include "activations/intercepts.h"

#define INTERCEPT_TOLERANCE 0x1p-30
#define MOST_NEWTON_STEPS 80

static inline el_sample line_sample(el_line line, double t)
{
    el_itv value = el_itv_add(el_itv_product(line.slope, t), el_itv_point(line.intercept));
    return (el_sample){t, value, el_itv_point(line.slope), 0};
}

static inline el_sample curve_sample(const el_outline *outline, double t)
{
    return outline->f.kind->curve(outline->f.parameters, t);
}

void el_outline_sample(el_outline *outline)
{
    for (size_t i = 0; i < outline->count; i++) {
        el_piece *piece = &outline->pieces[i];
        el_itv span = piece->span;
        if (piece->bend == EL_AFFINE) {
            piece->left = line_sample(piece->line, span.lo);
            piece->right = line_sample(piece->line, span.hi);
            continue;
        }
        bool shared = i > 0 && piece[-1].bend != EL_AFFINE && piece[-1].span.hi == span.lo;
        piece->left = shared ? piece[-1].right : curve_sample(outline, span.lo);
        piece->right = span.lo == span.hi ? piece->left : curve_sample(outline, span.hi);
        piece->touch = piece->left;
    }
}

el_sample el_piece_sample(const el_outline *outline, el_piece *piece, double t)
{
    if (piece->bend == EL_AFFINE)
        return line_sample(piece->line, t);
    return piece->touch = curve_sample(outline, el_itv_clamp(piece->span, t));
}

/* Bisection that works outward from zero, where activations have their features. */
static double probe(el_itv bracket)
{
    double nearest = el_itv_clamp(bracket, 0), step = 1 + fabs(nearest);
    return el_itv_clamp((el_itv){nearest - step, nearest + step}, el_itv_middle(bracket));
}

/* Moves piece->touch to where the curve has a slope that lies between those of the ends. */
static void seek_slope(const el_outline *outline, el_piece *piece, double slope, double tolerance)
{
    el_sample *at = &piece->touch;
    el_itv bracket = piece->span;
    double turn = piece->right.slope.lo - piece->left.slope.lo, width = bracket.hi - bracket.lo;
    double enough = tolerance * el_lesser(fabs(turn), 1 / width);
    if (fabs(at->slope.lo - slope) <= enough)
        return;
    if (outline->f.kind->touch) {
        el_piece_sample(outline, piece,
                        outline->f.kind->touch(outline->f.parameters, slope, piece->bend));
        return;
    }
    if (at->x == bracket.lo) {
        double secant = bracket.lo + width * ((slope - at->slope.lo) / turn);
        el_piece_sample(outline, piece, width < 4 ? secant : probe(bracket));
    }
    for (int step = 0; step < MOST_NEWTON_STEPS; step++) {
        double miss = at->slope.lo - slope;
        if (fabs(miss) <= enough + (at->slope.hi - at->slope.lo))
            return;
        *(miss * piece->bend > 0 ? &bracket.lo : &bracket.hi) = at->x;
        double next = at->x - miss / at->curvature;
        if (!(bracket.lo < next && next < bracket.hi && fabs(next - at->x) < 2 + fabs(at->x)))
            next = probe(bracket);
        if (next == at->x)
            return;
        el_piece_sample(outline, piece, next);
    }
}

static inline const el_sample *extreme(const el_outline *outline, el_piece *piece, int side,
                                       double slope, double tolerance)
{
    if (side * (piece->left.slope.lo - slope) <= 0)
        return &piece->left;
    if (side * (piece->right.slope.lo - slope) >= 0)
        return &piece->right;
    if (piece->touch.slope.lo != slope)
        seek_slope(outline, piece, slope, tolerance);
    return &piece->touch;
}

const el_sample *el_piece_extreme(const el_outline *outline, el_piece *piece, double slope,
                                  double tolerance)
{
    return extreme(outline, piece, piece->bend, slope, tolerance);
}

static inline el_itv facing(el_itv a, int side)
{
    return side == EL_ABOVE ? a : el_itv_neg(a);
}

/* Bounds the height of a sample. Rounding up, no term is -infinity, so the sum is not NaN. */
static inline double point_height(const el_sample *at, int side, double slope)
{
    return facing(at->value, side).hi + (side == EL_ABOVE ? -slope : slope) * at->x;
}

/* Bounds the height over a span of the tangent at a point of it. A product is NaN only if a factor
 * is zero, and then el_greater drops it. */
static inline double tangent_height(const el_sample *at, el_itv span, int side, double slope)
{
    el_itv rise = facing(el_itv_sub(at->slope, el_itv_point(slope)), side);
    double gain = el_greater(rise.hi * (span.hi - at->x), 0);
    gain = el_greater(-rise.lo * (at->x - span.lo), gain);
    return point_height(at, side, slope) + gain;
}

/* Bounds the height of an affine piece, exactly if it is parallel. */
static inline double line_height(const el_piece *piece, int side, double slope)
{
    el_itv rise = facing(el_itv_sub(el_itv_point(piece->line.slope), el_itv_point(slope)), side);
    el_itv span = piece->span;
    double left = span.lo == 0 ? 0 : (span.lo < 0 ? rise.lo : rise.hi) * span.lo;
    double right = span.hi == 0 ? 0 : (span.hi < 0 ? rise.lo : rise.hi) * span.hi;
    double intercept = piece->line.intercept;
    return el_greater(left, right) + (side == EL_ABOVE ? intercept : -intercept);
}

/* Bounds the height of f. A piece that bulges towards this side lies within each of its tangents;
 * any other is highest at an end. */
static inline double outline_height(el_outline *outline, int side, double slope)
{
    double most = -INFINITY;
    for (size_t i = 0; i < outline->count; i++) {
        el_piece *piece = &outline->pieces[i];
        double height;
        if (piece->bend == EL_AFFINE)
            height = line_height(piece, side, slope);
        else if ((int)piece->bend == side)
            height = tangent_height(extreme(outline, piece, side, slope, INTERCEPT_TOLERANCE),
                                    piece->span, side, slope);
        else
            height = el_greater(point_height(&piece->left, side, slope),
                                point_height(&piece->right, side, slope));
        most = el_greater(height, most);
    }
    return most + outline->deviation;
}

double el_outline_intercept(el_outline *outline, int side, double slope)
{
    return side == EL_ABOVE ? outline_height(outline, EL_ABOVE, slope)
                            : -outline_height(outline, EL_BELOW, slope);
}

el_itv el_outline_range(el_outline *outline)
{
    el_itv range;
    if (outline->increasing) {
        range.lo = outline->pieces[0].left.value.lo;
        range.hi = outline->pieces[outline->count - 1].right.value.hi;
        range = el_itv_widen(range, outline->deviation);
    } else {
        range.lo = el_outline_intercept(outline, EL_BELOW, 0);
        range.hi = el_outline_intercept(outline, EL_ABOVE, 0);
    }
    return el_itv_meet(range, outline->limits);
}
