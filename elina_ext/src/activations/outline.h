/* Getting an outline from a record, and sampling it. Rounding: FE_UPWARD. */
#ifndef EL_ACTIVATIONS_OUTLINE_H
#define EL_ACTIVATIONS_OUTLINE_H

#include "activations/record.h"

/* A side of the graph. A piece bulges towards the side that equals its bend. */
enum { EL_BELOW = EL_CONVEX, EL_ABOVE = EL_CONCAVE };

/* Asks the record for the pieces of f on x. */
static inline void el_outline_describe(el_outline *outline, el_function f, el_itv x)
{
    outline->f = f;
    outline->x = x;
    outline->count = 0;
    outline->deviation = 0;
    outline->limits = (el_itv){-INFINITY, INFINITY};
    outline->asymptotes[0].slope = outline->asymptotes[1].slope = NAN;
    outline->trend = EL_ANY_TREND;
    outline->jumps = outline->coarse = outline->centred = false;
    if (f.kind->defined && !f.kind->defined(f.parameters, x))
        el_outline_band(outline, (el_line){0, 0}, INFINITY);
    else
        f.kind->describe(f.parameters, outline);
}

/* Samples the record's curve at a finite t. */
static inline el_sample el_curve_sample(const el_outline *outline, double t)
{
    return outline->f.kind->curve(outline->f.parameters, t);
}

/* The sample at an end of a piece. At an infinite end, it holds the limits of the value and the
 * slope, and the value is a bound on the side towards which the piece bulges. */
el_sample el_end_sample(const el_outline *outline, const el_piece *piece, double end);

/* Samples the ends of every piece. */
void el_outline_sample(el_outline *outline);

/* The sample of a bounded piece at the point of its span that is nearest to t. */
el_sample el_piece_sample(const el_outline *outline, el_piece *piece, double t);

/* For a bounded, curved and sampled piece: a sample at about the point where it bulges furthest
 * past lines of this slope. Its tangent strays from that slope by about `tolerance`, relative to
 * the bulge. */
const el_sample *el_piece_extreme(const el_outline *outline, el_piece *piece, double slope,
                                  double tolerance);

#endif
