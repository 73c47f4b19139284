/* The source neurons that each neuron of a node reads, in compressed rows. */
#ifndef EL_OPERATORS_PATTERN_H
#define EL_OPERATORS_PATTERN_H

#include "graph/operator.h"

typedef struct {
    uint32_t *starts, *columns;
} el_pattern;

/* Copies rows of at least `fewest` entries each, and counts the node's fans. */
el_status el_pattern_pack(el_node *node, el_pattern *pattern, const size_t *starts,
                          const size_t *columns, size_t fewest);

/* A zeroed patch of the live source neurons that the rows read, and in `slots` the slot of each,
 * as el_collector gives them. */
el_patch *el_pattern_sources(el_workspace *space, const el_node *node, el_pattern pattern,
                             const el_patch *rows, const bool *live, const uint32_t **slots);

/* The operator's `touched`: the neurons that read any of a patch. */
el_patch *el_pattern_readers(el_workspace *space, const el_node *node, el_pattern pattern,
                             const el_patch *in);

#endif
