/* Ways to choose slopes, for a sampled outline with x.lo < x.hi. None bears on soundness, and a
 * result may be infinite or NaN. Rounding: FE_UPWARD. */
#ifndef EL_ACTIVATIONS_SLOPES_H
#define EL_ACTIVATIONS_SLOPES_H

#include "activations/intercepts.h"

/* How far each line's focus lies from the middle, as a share of x. The manual measures it. */
#define EL_LEAN 0.125

/* The point of x at which the line on this side is to be closest. The line below matters most where
 * the input is low, and the line above where it is high, so each leans that way from the middle. */
static inline double el_focus(el_itv x, int side)
{
    double share = 0.5 + side * EL_LEAN;
    return el_itv_clamp(x, (1 - share) * x.lo + share * x.hi);
}

/* The slope of the line through both ends. */
double el_chord_slope(const el_outline *outline);

/* The lines that support the convex hull of the graph 3/8 (below) and 5/8 (above) of the way along
 * x or, with EL_RELAX_PARALLEL, the narrowest band. For any outline. */
el_slopes el_choose_hull(el_outline *outline, unsigned flags);

/* The same, faster, for a convex function. */
el_slopes el_choose_convex(el_outline *outline, unsigned flags);

#endif
