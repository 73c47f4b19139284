/* Proving intercepts from an outline. Rounding: FE_UPWARD. */
#ifndef EL_ACTIVATIONS_INTERCEPTS_H
#define EL_ACTIVATIONS_INTERCEPTS_H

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
    outline->increasing = outline->jumps = outline->centred = false;
    f.kind->describe(f.parameters, outline);
}

/* Samples the ends of every piece. The functions below need it. */
void el_outline_sample(el_outline *outline);

/* The sample of a piece at a point of its span. */
el_sample el_piece_sample(const el_outline *outline, el_piece *piece, double t);

/* For a curved piece: a sample at about the point where it bulges furthest past lines of this
 * slope. Its tangent strays from that slope by about `tolerance`, relative to the bulge. */
const el_sample *el_piece_extreme(const el_outline *outline, el_piece *piece, double slope,
                                  double tolerance);

/* An intercept with which the line of this finite slope lies on the given side of f, all over x. */
double el_outline_intercept(el_outline *outline, int side, double slope);

/* Encloses f(t) for all t in x. */
el_itv el_outline_range(el_outline *outline);

#endif
