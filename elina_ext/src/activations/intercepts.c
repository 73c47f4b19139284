#include "activations/intercepts.h"

#include "activations/heights.h"

/* A tangent this close to the slope loses less than float32 coefficients do. */
#define INTERCEPT_TOLERANCE 0x1p-30
/* A tangent that rises by more than this share of its terms is worth two more samples. */
#define TOLERATED_RISE 0x1p-24
/* A rise below this comes from the enclosures' allowance for underflow. */
#define UNDERFLOW_RISE 0x1p-900

/* For a piece that bulges towards this side: a point between `from` and `end` past which, going
 * that way, the height is proved never to rise. Failing that, `end`. */
static double descent(const el_outline *outline, int side, double slope, double from, double end)
{
    double direction = end > from ? 1 : -1;
    /* The factor is squared at each step, so a dozen steps pass any double. */
    for (double step = from == 0 ? 1 : fabs(from) / 2, factor = 2;; factor *= factor) {
        double t = from + direction * el_lesser(step, DBL_MAX / 2);
        if (!(direction * t < direction * end))
            return end;
        el_itv rate = el_climb(el_curve_sample(outline, t).slope, side, slope);
        if ((direction > 0 ? rate.hi : -rate.lo) <= 0)
            return t;
        if (isinf(step))
            return end;
        step *= factor;
    }
}

/* A piece that bulges towards this side lies within each of its tangents. On a very wide span even
 * the rounding of a tangent's slope adds up, so the peak is first confined to a part. */
static inline double bulge_height(const el_outline *outline, el_piece *piece, int side,
                                  double slope)
{
    const el_sample *at = el_piece_extreme(outline, piece, slope, INTERCEPT_TOLERANCE);
    double rise = el_tangent_rise(at, piece->span, side, slope);
    double terms = fabs(at->value.lo) + fabs(slope) * (fabs(at->x) + (at->x == 0));
    if (rise > TOLERATED_RISE * terms + UNDERFLOW_RISE) {
        el_itv part = {descent(outline, side, slope, at->x, piece->span.lo),
                       descent(outline, side, slope, at->x, piece->span.hi)};
        rise = el_tangent_rise(at, part, side, slope);
    }
    return el_point_height(at, side, slope) + rise;
}

/* Bounds rate * t, for a t that may be infinite. */
static inline double greatest_product(el_itv rate, double t)
{
    double product = (t < 0 ? rate.lo : rate.hi) * t;
    return isnan(product) ? 0 : product;
}

/* Bounds the height of a line on a span, exactly if it is parallel. */
static inline double line_height(el_line line, el_itv span, int side, double slope)
{
    el_itv rate = el_climb(el_itv_point(line.slope), side, slope);
    double most = el_greater(greatest_product(rate, span.lo), greatest_product(rate, span.hi));
    return most + (side == EL_ABOVE ? line.intercept : -line.intercept);
}

/* Bounds the height of a curve from a finite point to an infinite end. */
static double tail_height(const el_outline *outline, el_bend bend, double from, double end,
                          int side, double slope)
{
    el_line asymptote = outline->asymptotes[end > 0];
    bool steeper = (side == EL_ABOVE) == (end > 0);
    if (!(steeper ? slope >= asymptote.slope : slope <= asymptote.slope))
        return INFINITY;
    /* The height does not rise in the limit. If it is convex, it then rises nowhere. */
    el_sample start = el_curve_sample(outline, from);
    if ((int)bend != side)
        return el_point_height(&start, side, slope);

    double far = slope == asymptote.slope ? end : descent(outline, side, slope, from, end);
    el_piece part = {.span = {el_lesser(from, far), el_greater(from, far)}, .bend = bend};
    if (isinf(far)) {
        bool exists = isfinite(asymptote.slope) && isfinite(asymptote.intercept);
        return exists ? line_height(asymptote, part.span, side, slope) : INFINITY;
    }
    el_sample stop = el_curve_sample(outline, far);
    part.touch = part.left = end > 0 ? start : stop;
    part.right = end > 0 ? stop : start;
    return bulge_height(outline, &part, side, slope);
}

/* Bounds the height of a curved piece with one infinite end, or two. */
static double unbounded_height(const el_outline *outline, const el_piece *piece, int side,
                               double slope)
{
    el_itv span = piece->span;
    double from = isfinite(span.lo) ? span.lo : isfinite(span.hi) ? span.hi : 0, most = -INFINITY;
    if (isinf(span.lo))
        most = tail_height(outline, piece->bend, from, span.lo, side, slope);
    if (isinf(span.hi))
        most = el_greater(tail_height(outline, piece->bend, from, span.hi, side, slope), most);
    return most;
}

/* Bounds the height of f. A curve that bulges the other way is highest at an end. */
EL_INLINE double outline_height(el_outline *outline, int side, double slope)
{
    double most = -INFINITY;
    for (size_t i = 0; i < outline->count; i++) {
        el_piece *piece = &outline->pieces[i];
        double height;
        if (piece->bend == EL_AFFINE)
            height = line_height(piece->line, piece->span, side, slope);
        else if (!el_itv_is_bounded(piece->span))
            height = unbounded_height(outline, piece, side, slope);
        else if ((int)piece->bend == side)
            height = bulge_height(outline, piece, side, slope);
        else
            height = el_greater(el_point_height(&piece->left, side, slope),
                                el_point_height(&piece->right, side, slope));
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
    if (outline->trend != EL_ANY_TREND)
        return el_trend_range(outline, outline->pieces[0].left.value,
                              outline->pieces[outline->count - 1].right.value);
    if (outline->f.kind->range && !outline->coarse)
        return outline->f.kind->range(outline->f.parameters, outline->x);
    el_itv range = {el_outline_intercept(outline, EL_BELOW, 0),
                    el_outline_intercept(outline, EL_ABOVE, 0)};
    return el_itv_meet(range, outline->limits);
}
