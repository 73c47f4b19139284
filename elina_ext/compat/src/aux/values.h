/* ELINA's numbers and expressions, as the engine's intervals. */
#ifndef ELC_AUX_VALUES_H
#define ELC_AUX_VALUES_H

#include "aux/error.h"
#include "numbers/interval.h"

#include <string.h>

#define ELC_EVERYTHING ((el_itv){-INFINITY, INFINITY})

/* Compares bits, since the caller's environment may read a subnormal as zero. */
static inline bool elc_same(double a, double b)
{
    return !memcmp(&a, &b, sizeof a);
}

elina_interval_t *elc_interval_new(el_itv value);
/* Every interval is everything if `bounds` is NULL. */
elina_interval_t **elc_box_new(const el_itv *bounds, size_t size);

/* Makes a coefficient in uninitialised memory zero. If memory runs out it is left unreadable. */
bool elc_coeff_init(elina_coeff_t *coeff, elina_coeff_discr_t discr);
void elc_coeff_clear(elina_coeff_t *coeff);
/* False unless the coefficient holds finite doubles, in order. */
bool elc_coeff_read(const elina_coeff_t *coeff, el_itv *value);
#define ELC_UNREADABLE "an expression is NULL, or has a coefficient that is not a finite double"

/* Term t < expr->size of a dense or sparse expression. `dim` gets ELINA_DIM_MAX if it is unused. */
elina_coeff_t *elc_linexpr_term(const elina_linexpr0_t *expr, size_t t, size_t *dim);

#endif
