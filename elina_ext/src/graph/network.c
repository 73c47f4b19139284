/* The list of nodes, and the nodes that have no weights. */
#include "graph/network.h"

#include "support/parallel.h"

#include <stdlib.h>
#include <string.h>

size_t el_grid_size(el_grid grid)
{
    if (grid.height > EL_MAX_NEURONS || grid.width > EL_MAX_NEURONS ||
        grid.channels > EL_MAX_NEURONS || grid.height * grid.width > EL_MAX_NEURONS)
        return 0;
    size_t size = grid.height * grid.width * grid.channels;
    return size <= EL_MAX_NEURONS ? size : 0;
}

static void node_free(el_node *node)
{
    if (!node)
        return;
    void *parts[] = {node->weights[EL_SINGLE].values,
                     node->weights[EL_DOUBLE].values,
                     node->bias,
                     node->bias_error,
                     (void *)node->drift.bias,
                     node->of_input.rows,
                     node->of_input.columns,
                     node->of_output.rows,
                     node->of_output.columns,
                     node->starts,
                     node->columns,
                     node->parameters,
                     node};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        free(parts[i]);
}

el_status el_node_new(const el_network *network, el_kind kind, size_t source, el_grid grid,
                      el_node **node)
{
    if (!el_network_node_size(network, source) || !el_grid_size(grid))
        return EL_ERROR_ARGUMENT;
    *node = malloc(sizeof **node);
    if (!*node)
        return EL_ERROR_MEMORY;
    **node = (el_node){.kind = kind,
                       .grid = grid,
                       .size = el_grid_size(grid),
                       .source = source,
                       .source_size = network->nodes[source]->size,
                       .fan_in = 1,
                       .fan_out = 1};
    return EL_OK;
}

static bool reserve(el_network *network, size_t count)
{
    if (count <= network->capacity)
        return true;
    el_node **nodes = realloc(network->nodes, 2 * count * sizeof *nodes);
    if (nodes) {
        network->nodes = nodes;
        network->capacity = 2 * count;
    }
    return nodes;
}

/* Fills in what follows from a node's place in the graph. */
static void relate(const el_network *network, el_node *node)
{
    const el_node *source = network->nodes[node->source];
    bool rescales = node->kind == EL_SPARSE && node->fan_in <= 1;
    bool weighted = node->kind == EL_SPARSE || node->kind == EL_CONV;
    node->is_box = source->is_box && rescales && node->fan_out <= 1;
    node->box_is_best = (weighted && source->is_box) || (rescales && source->box_is_best);
    node->work = source->work + (double)node->size * (double)node->fan_in;
    if (weighted)
        node->fused = rescales ? source->fused + 1 : node->fan_in;
    if (node->kind == EL_SUM) {
        size_t both = source->fused + network->nodes[node->other]->fused + 1;
        node->fused = both < EL_MAX_WEIGHTS ? both : EL_MAX_WEIGHTS;
    }
}

el_status el_network_finish(el_network *network, el_node *node, el_status status)
{
    if (status == EL_OK && !reserve(network, network->count + 1))
        status = EL_ERROR_MEMORY;
    if (status != EL_OK) {
        node_free(node);
        return status;
    }
    if (node->kind != EL_INPUT)
        relate(network, node);
    network->nodes[network->count++] = node;
    return EL_OK;
}

el_status el_network_new(el_grid input, el_network **network)
{
    if (!network || !el_grid_size(input))
        return EL_ERROR_ARGUMENT;
    *network = calloc(1, sizeof **network);
    el_node *node = malloc(sizeof *node);
    if (node)
        *node = (el_node){.kind = EL_INPUT,
                          .grid = input,
                          .size = el_grid_size(input),
                          .is_box = true,
                          .box_is_best = true};
    el_status status =
        el_network_finish(*network, node, *network && node ? EL_OK : EL_ERROR_MEMORY);
    if (status != EL_OK) {
        el_network_free(*network);
        *network = NULL;
    }
    return status;
}

el_status el_network_extend(const el_network *base, el_network **network)
{
    *network = calloc(1, sizeof **network);
    if (!*network || !reserve(*network, base->count)) {
        free(*network);
        *network = NULL;
        return EL_ERROR_MEMORY;
    }
    memcpy((*network)->nodes, base->nodes, base->count * sizeof *base->nodes);
    (*network)->count = (*network)->borrowed = base->count;
    return EL_OK;
}

void el_network_free(el_network *network)
{
    if (!network)
        return;
    for (size_t i = network->borrowed; i < network->count; i++)
        node_free(network->nodes[i]);
    free(network->nodes);
    free(network);
}

size_t el_network_node_count(const el_network *network)
{
    return network ? network->count : 0;
}

size_t el_network_node_size(const el_network *network, size_t node)
{
    return node < el_network_node_count(network) ? network->nodes[node]->size : 0;
}

el_status el_network_add_sum(el_network *network, size_t left, size_t right)
{
    size_t size = el_network_node_size(network, left);
    if (!size || size != el_network_node_size(network, right))
        return EL_ERROR_ARGUMENT;
    el_node *node = NULL;
    el_status status = el_node_new(network, EL_SUM, left, network->nodes[left]->grid, &node);
    if (status == EL_OK)
        node->other = right;
    return el_network_finish(network, node, status);
}

/* A job, since the caller's environment may read a subnormal as zero, or trap on a NaN. */
static el_status check_parameters(void *context, size_t neuron, size_t worker)
{
    (void)worker;
    return el_function_valid(el_node_function(context, neuron)) ? EL_OK : EL_ERROR_ARGUMENT;
}

static el_status set_parameters(el_node *node, const double *parameters, size_t count)
{
    size_t each = el_activation_parameter_count(node->activation);
    if ((count != each && count != each * node->size) || (count && !parameters))
        return EL_ERROR_ARGUMENT;
    node->parameter_stride = count == each ? 0 : each;
    node->parameters = calloc(count + 1, sizeof *parameters);
    if (!node->parameters)
        return EL_ERROR_MEMORY;
    if (count)
        memcpy(node->parameters, parameters, count * sizeof *parameters);
    return el_run_jobs(1, count == each ? 1 : node->size, check_parameters, node);
}

el_status el_network_add_activation(el_network *network, size_t source, const char *name,
                                    const double *parameters, size_t count)
{
    const el_activation *activation = name ? el_activation_find(name) : NULL;
    if (!activation || !el_network_node_size(network, source))
        return EL_ERROR_ARGUMENT;
    el_node *node = NULL;
    el_status status =
        el_node_new(network, EL_ACTIVATION, source, network->nodes[source]->grid, &node);
    if (status == EL_OK) {
        node->activation = activation;
        status = set_parameters(node, parameters, count);
    }
    return el_network_finish(network, node, status);
}

el_status el_network_set_spelling(el_network *network, double lower, double upper, double absolute,
                                  double relative)
{
    el_node *node = network ? network->nodes[network->count - 1] : NULL;
    if (!node || node->kind != EL_ACTIVATION || !(lower <= upper) || !(absolute >= 0) ||
        !(relative >= 0 && relative < INFINITY))
        return EL_ERROR_ARGUMENT;
    node->spelling = (el_spelling){true, {lower, upper}, absolute, relative};
    return EL_OK;
}

double el_node_runtime_error(const el_node *node, size_t neuron, el_itv x)
{
    const el_spelling *spelling = &node->spelling;
    double whole = el_runtime_error(el_node_function(node, neuron), x);
    if (!spelling->given)
        return whole;
    if (x.lo < spelling->reach.lo || x.hi > spelling->reach.hi)
        return INFINITY;
    /* A runtime may recognise the activation too, and run it as one operator. */
    return el_greater(whole, spelling->absolute + spelling->relative * el_itv_magnitude(x));
}
