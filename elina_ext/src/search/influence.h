/* Which input to halve. No bound depends on it. */
#ifndef EL_SEARCH_INFLUENCE_H
#define EL_SEARCH_INFLUENCE_H

#include "domains/analysis.h"

/* Estimates what the lines add to the upper bound on one neuron of the last node, and shares that
 * among the inputs, by how much of each neuron's width is their doing. Adds the shares to
 * scores[inputs], unless the box has more inputs that vary than one vector has lanes. */
el_status el_add_influence(el_analysis *analysis, uint32_t neuron, const double *lower,
                           const double *upper, double *scores);

#endif
