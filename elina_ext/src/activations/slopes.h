/* Ways to choose slopes, for a sampled outline with x.lo < x.hi. None bears on soundness, and a
 * result may be infinite or NaN. Rounding: FE_UPWARD. */
#ifndef EL_ACTIVATIONS_SLOPES_H
#define EL_ACTIVATIONS_SLOPES_H

#include "activations/intercepts.h"

/* The slope of the line through both ends. */
double el_chord_slope(const el_outline *outline);

/* The lines that support the convex hull of the graph 3/8 (below) and 5/8 (above) of the way along
 * x or, with EL_RELAX_PARALLEL, the narrowest band. For any outline. */
el_slopes el_choose_hull(el_outline *outline, unsigned flags);

/* The same, faster, for a convex function. */
el_slopes el_choose_convex(el_outline *outline, unsigned flags);

/* The same, faster, for a function that is an affine image of tanh(rate * t). */
el_slopes el_choose_s_curve(el_outline *outline, unsigned flags, double rate);

#endif
