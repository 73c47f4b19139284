/* The operator that bounds the difference of two like networks, layer by layer. */
#ifndef ELINA_EXT_CAPPED_H
#define ELINA_EXT_CAPPED_H

#include "elina_ext.h"

/* A copy of `source`. The caller vouches that |source| <= |cap|, neuron by neuron, and that on a
 * float32 runtime this holds to within `runtime_slack`, which may be infinite. */
el_status el_network_add_capped(el_network *network, size_t source, size_t cap,
                                double runtime_slack);

#endif
