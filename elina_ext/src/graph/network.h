/* A network as the engine stores it. */
#ifndef EL_GRAPH_NETWORK_H
#define EL_GRAPH_NETWORK_H

#include "graph/node.h"

struct el_network {
    el_node **nodes;
    size_t count, capacity;
};

static inline size_t el_last_node(const el_network *network)
{
    return network->count - 1;
}

/* Starts a node that reads `count` sources. */
el_status el_node_new(const el_network *network, const el_operator *op, size_t count,
                      const size_t *sources, el_grid grid, el_node **node);

/* The same, on the grid of its first source. */
el_status el_node_new_like(const el_network *network, const el_operator *op, size_t count,
                           const size_t *sources, el_node **node);

/* Zeroed memory, aligned to 64 bytes, that goes with the node. NULL when there is none. */
void *el_node_alloc(el_node *node, size_t bytes);

/* Appends a node to the network if `status` is EL_OK, and frees it otherwise. */
el_status el_network_finish(el_network *network, el_node *node, el_status status);

/* Appends a node of another network, which must outlive this one, behind other sources. */
el_status el_network_borrow(el_network *network, const el_node *node, const size_t *sources);

/* The data of the last node if it has this operator, and otherwise NULL. */
void *el_last_data(el_network *network, const el_operator *op);

/* True for NULL too. */
bool el_all_finite(const double *values, size_t count);

/* The neurons in a grid, or 0 if it is empty or past the limit. */
size_t el_grid_size(el_grid grid);

#endif
