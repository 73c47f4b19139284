/* Interval arithmetic in any floating-point environment, for the adapters' few sums and products.
 * Ends may be infinite. If this machine cannot round upward, the result is everything. */
#ifndef ELC_AUX_ARITHMETIC_H
#define ELC_AUX_ARITHMETIC_H

#include "aux/values.h"

el_itv elc_sum(el_itv a, el_itv b);
el_itv elc_product(el_itv a, el_itv b);

/* Bounds |t - centre| for all t in x. */
double elc_radius(el_itv x, double centre);

/* Picks a weight w, and adds (coefficient - w) * range to `constant`. */
double elc_settle(el_itv coefficient, el_itv range, el_itv *constant);

#endif
