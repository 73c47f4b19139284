/* Ways to choose slopes, for a sampled outline with x.lo < x.hi. None bears on soundness, and a
 * result may be infinite or NaN. Rounding: FE_UPWARD. */
#ifndef EL_ACTIVATIONS_SLOPES_H
#define EL_ACTIVATIONS_SLOPES_H

#include "activations/cuts.h"

/* The slope of the line through both ends. */
double el_chord_slope(const el_outline *outline);

/* The slope at a point of x. The sample is kept, so that proving this tangent is free. */
double el_tangent_slope(el_outline *outline, double t);

/* The lines that enclose the least area: those that support the convex hull of the graph at the
 * middle of x or, with EL_RELAX_PARALLEL, the narrowest band. For any outline. */
el_slopes el_choose_least_area(el_outline *outline, unsigned flags);

/* The same, faster, for a convex function. */
el_slopes el_choose_convex(el_outline *outline, unsigned flags);

/* The same, faster, for a function that is an affine image of tanh(rate * t). */
el_slopes el_choose_s_curve(el_outline *outline, unsigned flags, double rate);

#endif
