/* Operators that take one quantity s from every neuron of a run: y_i = x_i - p_i s + an intercept.
 * The quantity lies between two planes over the run. */
#ifndef EL_OPERATORS_RANK_ONE_H
#define EL_OPERATORS_RANK_ONE_H

#include "graph/operator.h"
#include "graph/rounding.h"

/* A layer's state. slopes[].lo . x + intercepts.lo <= s <= slopes[].hi . x + intercepts.hi. The
 * slopes and the shares are numbers of the kernel's type. */
typedef struct {
    el_itv *slopes;     /* for each neuron */
    el_itv *intercepts; /* for each run */
    double *shares;     /* p, for each neuron */
} el_rank_one;

/* A node's fan_in is the length of its runs. */
el_status el_rank_one_add(el_network *network, const el_operator *op, size_t source,
                          size_t members);

el_rank_one el_rank_one_of(const el_site *site);

/* Widens the intercepts of a run's neurons by what the backward step's rounding can cost, where
 * `magnitude` bounds |s|. */
void el_rank_one_charge(const el_site *site, size_t run, double magnitude);

/* The members of the record. */
void el_rank_one_backward(const el_site *site, const el_patch *rows, el_patch *out[],
                          el_constants *constants);
el_status el_rank_one_forward(const el_site *site, const el_patch *const in[], el_patch *out);
el_status el_rank_one_follow(const el_site *site, const el_patch *const in[], el_patch *rows);

#endif
