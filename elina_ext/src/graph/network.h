/* A network as the engine stores it. */
#ifndef EL_GRAPH_NETWORK_H
#define EL_GRAPH_NETWORK_H

#include "activations/activation.h"
#include "kernels/kernel.h"

/* Limits that keep every index in 32 bits and every product of two sizes in 64. */
#define EL_MAX_NEURONS ((size_t)1 << 28)
#define EL_MAX_WEIGHTS ((size_t)1 << 31)

/* A dense layer is stored as a 1 by 1 convolution of a 1 by 1 image. */
typedef enum { EL_INPUT, EL_CONV, EL_SPARSE, EL_MAX, EL_SUM, EL_ACTIVATION } el_kind;

/* Weights in one type. For each: |true - stored| <= relative * |stored| + absolute. */
typedef struct {
    void *values;
    double relative, absolute;
} el_weights;

/* For each row (or column) of one side of a convolution and each row (or column) of its kernel:
 * the row (or column) that it meets on the other side, or -1. */
typedef struct {
    int32_t *rows, *columns;
} el_contacts;

/* See el_network_set_spelling. */
typedef struct {
    bool given;
    el_itv reach;
    double absolute, relative;
} el_spelling;

typedef struct {
    el_kind kind;
    el_grid grid;
    size_t size;
    size_t source, source_size;
    size_t other; /* EL_SUM: the second source */

    size_t fan_in;    /* the most terms in one neuron's sum */
    size_t fan_out;   /* the most terms in which one neuron of the source takes part */
    size_t fused;     /* the most terms in a sum into which a runtime may fuse this node */
    bool copies;      /* each neuron is one of the source, or zero */
    bool is_box;      /* the input, or a rescaling and reordering of it */
    bool box_is_best; /* interval arithmetic gives the exact range */
    double work;      /* multiply-adds from the input to here */

    /* EL_CONV and EL_SPARSE. A convolution's weights are [input channel][tap][pitch], where pitch
     * is the output channels padded to EL_MAX_WIDTH. */
    el_weights weights[EL_TYPE_COUNT];
    double *bias, *bias_error;
    el_drift drift; /* owns its `bias` */
    bool drifts;    /* `drift` is not all zero */
    /* Bounds on a weight and on a bias as a runtime has it, and on the product of any of its
     * factors. `weight_gain` is at least 1. */
    double weight_gain, bias_gain;
    el_conv conv;
    size_t pitch;
    el_contacts of_input, of_output;

    /* EL_SPARSE and EL_MAX */
    uint32_t *starts, *columns;

    /* EL_ACTIVATION */
    const el_activation *activation;
    double *parameters;
    size_t parameter_stride;
    el_spelling spelling;
} el_node;

struct el_network {
    el_node **nodes;
    size_t count, capacity;
    size_t borrowed; /* the first nodes belong to another network */
};

/* A network that starts with the nodes of `base`, which must outlive it. */
el_status el_network_extend(const el_network *base, el_network **network);

/* Appends a node to the network if `status` is EL_OK, and frees it otherwise. */
el_status el_network_finish(el_network *network, el_node *node, el_status status);

/* Starts a node that reads `source`. */
el_status el_node_new(const el_network *network, el_kind kind, size_t source, el_grid grid,
                      el_node **node);

/* True for NULL too. */
bool el_all_finite(const double *values, size_t count);

/* The neurons in a grid, or 0 if it is empty or past the limit. */
size_t el_grid_size(el_grid grid);

static inline el_function el_node_function(const el_node *node, size_t neuron)
{
    return (el_function){node->activation, node->parameters + neuron * node->parameter_stride};
}

/* As el_runtime_error, for one neuron of an activation node, however its file spells it. */
double el_node_runtime_error(const el_node *node, size_t neuron, el_itv x);

#endif
