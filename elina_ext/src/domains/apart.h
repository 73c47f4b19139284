/* Enclosing one node outside any analysis, in float64 and with parallel lines.
 * Rounding: FE_UPWARD. */
#ifndef EL_DOMAINS_APART_H
#define EL_DOMAINS_APART_H

#include "graph/operator.h"

/* Starts as all zeros. It must stay where it is while `site` is in use. */
typedef struct {
    el_site site;
    el_layer layer, sources[EL_MAX_SOURCES];
    atomic_bool empty;
    void *memory;
    size_t bytes;
    bool finite; /* the node is defined, and all its bounds and intercepts are finite */
} el_apart;

/* Sets apart->layer as the operator does from these finite bounds on its sources. The node's
 * `limits` play no part, so the bounds need not hold values that the network takes. */
el_status el_enclose_apart(el_apart *apart, el_workspace *space, const el_node *node,
                           el_itv *const sources[]);
void el_apart_free(el_apart *apart);

/* The last node that reads each node, or the node itself. NULL when memory runs out. */
size_t *el_last_readers(const el_network *network);

#endif
