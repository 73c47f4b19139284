/* The search for a tangent point may be as wrong as it likes, so long as the point stays inside the
 * piece. */
#include "activations/outline.h"

/* Enough for bisection alone to narrow an ordinary bracket to one double. */
#define MOST_NEWTON_STEPS 80
/* On a narrower piece the slope is near enough to linear that a secant makes a good start. */
#define WIDEST_SECANT 4.0
/* Where a curve is nearly straight, Newton's step overshoots. It is trusted up to this + |x|. */
#define LONGEST_NEWTON_STEP 2.0
/* Relative to x: a few doubles, within which rounding decides the step. */
#define LEAST_NEWTON_STEP 0x1p-49

static inline el_sample line_sample(el_line line, double t)
{
    el_itv value = el_itv_add(el_itv_product(line.slope, t), el_itv_point(line.intercept));
    return (el_sample){t, value, el_itv_point(line.slope), 0};
}

static el_sample limit_sample(el_line asymptote, double end)
{
    el_itv value = el_itv_point(asymptote.intercept);
    if (asymptote.slope != 0)
        value = (el_itv){asymptote.slope * end > 0 ? DBL_MAX : -INFINITY,
                         asymptote.slope * end < 0 ? -DBL_MAX : INFINITY};
    return (el_sample){end, value, el_itv_point(asymptote.slope), 0};
}

static inline el_sample end_sample(const el_outline *outline, const el_piece *piece, double end)
{
    bool affine = piece->bend == EL_AFFINE;
    if (isinf(end))
        return limit_sample(affine ? piece->line : outline->asymptotes[end > 0], end);
    return affine ? line_sample(piece->line, end) : el_curve_sample(outline, end);
}

el_sample el_end_sample(const el_outline *outline, const el_piece *piece, double end)
{
    return end_sample(outline, piece, end);
}

void el_outline_sample(el_outline *outline)
{
    for (size_t i = 0; i < outline->count; i++) {
        el_piece *piece = &outline->pieces[i];
        el_itv span = piece->span;
        bool shared = i > 0 && piece->bend != EL_AFFINE && piece[-1].bend != EL_AFFINE &&
                      piece[-1].span.hi == span.lo;
        piece->left = shared ? piece[-1].right : end_sample(outline, piece, span.lo);
        piece->right = span.lo == span.hi ? piece->left : end_sample(outline, piece, span.hi);
        piece->touch = piece->left;
    }
}

el_sample el_piece_sample(const el_outline *outline, el_piece *piece, double t)
{
    t = el_itv_clamp(piece->span, t);
    if (piece->bend == EL_AFFINE)
        return line_sample(piece->line, t);
    return piece->touch = el_curve_sample(outline, t);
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
    el_function f = outline->f;
    if (f.kind->touch) {
        if (fabs(at->slope.lo - slope) > el_lesser(enough, tolerance * fabs(slope)))
            el_piece_sample(outline, piece, f.kind->touch(f.parameters, slope, piece));
    } else if (at->x == bracket.lo && fabs(at->slope.lo - slope) > enough) {
        double secant = bracket.lo + width * ((slope - at->slope.lo) / turn);
        el_piece_sample(outline, piece, width < WIDEST_SECANT ? secant : probe(bracket));
    }
    for (int step = 0; step < MOST_NEWTON_STEPS; step++) {
        double miss = at->slope.lo - slope;
        if (fabs(miss) <= enough + (at->slope.hi - at->slope.lo))
            return;
        *(miss * piece->bend > 0 ? &bracket.lo : &bracket.hi) = at->x;
        double next = at->x - miss / at->curvature;
        if (fabs(next - at->x) < LEAST_NEWTON_STEP * fabs(at->x))
            return;
        if (!(bracket.lo < next && next < bracket.hi &&
              fabs(next - at->x) < LONGEST_NEWTON_STEP + fabs(at->x)))
            next = probe(bracket);
        if (next == at->x)
            return;
        el_piece_sample(outline, piece, next);
    }
}

const el_sample *el_piece_extreme(const el_outline *outline, el_piece *piece, double slope,
                                  double tolerance)
{
    if (piece->bend * (piece->left.slope.lo - slope) <= 0)
        return &piece->left;
    if (piece->bend * (piece->right.slope.lo - slope) >= 0)
        return &piece->right;
    if (piece->touch.slope.lo != slope)
        seek_slope(outline, piece, slope, tolerance);
    return &piece->touch;
}
