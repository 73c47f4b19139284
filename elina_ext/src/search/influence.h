/* Which coordinate to split. No bound depends on it. */
#ifndef EL_SEARCH_INFLUENCE_H
#define EL_SEARCH_INFLUENCE_H

#include "domains/analysis.h"

/* Adds to scores[i] the share of coordinate i in what the relaxations cost the bound on one neuron
 * of the last node: each gap is shared out by how far the coordinates move the neuron behind it,
 * within `box`. It adds nothing if more of them vary than there are lanes. */
el_status el_add_influence(el_analysis *analysis, uint32_t neuron, const el_itv *box,
                           double *scores);

#endif
