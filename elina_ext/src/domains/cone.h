/* The neurons that some outputs depend on: in a convolutional network, their receptive field.
 * Back-substitution may leave the others to intervals, so no bound rests on a cone being right. */
#ifndef EL_DOMAINS_CONE_H
#define EL_DOMAINS_CONE_H

#include "domains/walk.h"

/* Sets *cone to a mark for each neuron of each node, as el_save_bounds lays them out, for the
 * caller to free. The outputs are those that `count` rows give a weight. It is NULL if the cone
 * holds most of each node that bends. */
el_status el_cone_of(const el_network *network, el_workspace *space, el_rows rows, size_t count,
                     bool **cone);

/* The marks of one node in the analysis's cone, or NULL if it has none. */
const bool *el_cone_at(const el_analysis *analysis, size_t node);

#endif
