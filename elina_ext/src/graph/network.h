/* A network as the engine stores it. */
#ifndef EL_GRAPH_NETWORK_H
#define EL_GRAPH_NETWORK_H

#include "kernels/kernel.h"

/* Limits that keep every index in 32 bits and every product of two sizes in 64. */
#define EL_MAX_NEURONS ((size_t)1 << 28)
#define EL_MAX_WEIGHTS ((size_t)1 << 31)

enum { EL_MAX_SOURCES = 3 };

typedef struct el_operator el_operator;

/* What an operator's maker leaves at zero is false, or as for a function of each neuron alone. */
typedef struct {
    const el_operator *op; /* NULL for the input */
    void *data;            /* the operator's own */
    size_t state_bytes;    /* what it keeps for each analysis, at el_layer.state */
    el_grid grid;
    size_t size;
    size_t source_count, sources[EL_MAX_SOURCES], source_sizes[EL_MAX_SOURCES];
    el_itv limits; /* see el_network_set_limits */

    size_t fan_in;  /* the most terms in one neuron's sum */
    size_t fan_out; /* the most terms in which one neuron of a source takes part */
    bool rescales;  /* each neuron is affine in at most one neuron of the source */

    /* How a float32 runtime may merge the node with its sources. */
    size_t fused;                 /* the most terms in a sum that holds this node */
    bool folds;                   /* it may be folded into its sources */
    size_t added[EL_MAX_SOURCES]; /* the roundings which that adds to each */

    /* These follow from the node's place in the graph. The first two speak of a box of inputs. */
    bool is_box;      /* the input, or a rescaling and reordering of it */
    bool box_is_best; /* interval arithmetic gives the exact range */
    double work;      /* multiply-adds from the input to here */

    struct el_block *memory;
} el_node;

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
