/* One node of a network. */
#ifndef EL_GRAPH_NODE_H
#define EL_GRAPH_NODE_H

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
    double row_work;  /* bounds those that one of its neurons depends on */

    struct el_block *memory;
} el_node;

#endif
