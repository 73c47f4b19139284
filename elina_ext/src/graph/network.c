/* The list of nodes. */
#include "graph/network.h"
#include "graph/operator.h"

#include <stdlib.h>

struct el_block {
    struct el_block *next;
};

bool el_all_finite(const double *values, size_t count)
{
    bool finite = true;
    for (size_t i = 0; values && i < count; i++)
        finite &= isfinite(values[i]) != 0;
    return finite;
}

size_t el_grid_size(el_grid grid)
{
    if (grid.height > EL_MAX_NEURONS || grid.width > EL_MAX_NEURONS ||
        grid.channels > EL_MAX_NEURONS || grid.height * grid.width > EL_MAX_NEURONS)
        return 0;
    size_t size = grid.height * grid.width * grid.channels;
    return size <= EL_MAX_NEURONS ? size : 0;
}

/* From calloc, so that pages which are never written cost nothing. */
void *el_node_alloc(el_node *node, size_t bytes)
{
    struct el_block *block = calloc(1, sizeof *block + 64 + bytes);
    if (!block)
        return NULL;
    block->next = node->memory;
    node->memory = block;
    char *start = (char *)(block + 1);
    return start + (-(uintptr_t)start & 63);
}

static void node_free(el_node *node)
{
    while (node && node->memory) {
        struct el_block *block = node->memory;
        node->memory = block->next;
        free(block);
    }
    free(node);
}

el_status el_node_new(const el_network *network, const el_operator *op, size_t count,
                      const size_t *sources, el_grid grid, el_node **made)
{
    el_node node = {.op = op, .grid = grid, .size = el_grid_size(grid), .source_count = count,
                    .limits = {-INFINITY, INFINITY}, .fan_in = 1, .fan_out = 1};
    for (size_t k = 0; k < count; k++) {
        node.sources[k] = sources[k];
        if (!(node.source_sizes[k] = el_network_node_size(network, sources[k])))
            return EL_ERROR_ARGUMENT;
    }
    if (!node.size)
        return EL_ERROR_ARGUMENT;
    if (!(*made = malloc(sizeof node)))
        return EL_ERROR_MEMORY;
    **made = node;
    return EL_OK;
}

el_status el_node_new_like(const el_network *network, const el_operator *op, size_t count,
                           const size_t *sources, el_node **node)
{
    if (!el_network_node_size(network, sources[0]))
        return EL_ERROR_ARGUMENT;
    return el_node_new(network, op, count, sources, network->nodes[sources[0]]->grid, node);
}

static void relate(const el_network *network, el_node *node)
{
    node->is_box = node->box_is_best = !node->op;
    if (!node->op)
        return;
    const el_node *source = network->nodes[node->sources[0]];
    node->is_box = source->is_box && node->rescales && node->fan_out <= 1;
    node->box_is_best = (node->op->affine && node->source_count == 1 && source->is_box) ||
                        (node->rescales && source->box_is_best);
    node->work =
        network->nodes[el_last_node(network)]->work + (double)node->size * (double)node->fan_in;
    double before = 0;
    for (size_t k = 0; k < node->source_count; k++)
        before += network->nodes[node->sources[k]]->row_work;
    node->row_work = el_lesser(el_greater((double)node->fan_in, 1) * (1 + before), node->work);
}

el_status el_network_finish(el_network *network, el_node *node, el_status status)
{
    if (status == EL_OK && network->count == network->capacity) {
        el_node **nodes = realloc(network->nodes, (2 * network->count + 2) * sizeof *nodes);
        if (nodes) {
            network->nodes = nodes;
            network->capacity = 2 * network->count + 2;
        }
        status = nodes ? EL_OK : EL_ERROR_MEMORY;
    }
    if (status != EL_OK) {
        node_free(node);
        return status;
    }
    relate(network, node);
    network->nodes[network->count++] = node;
    return EL_OK;
}

el_status el_network_borrow(el_network *network, const el_node *node, const size_t *sources)
{
    el_node *copy = malloc(sizeof *copy);
    if (!copy)
        return EL_ERROR_MEMORY;
    *copy = *node;
    copy->memory = NULL;
    for (size_t k = 0; k < node->source_count; k++)
        copy->sources[k] = sources[k];
    return el_network_finish(network, copy, EL_OK);
}

el_status el_network_new(el_grid input, el_network **network)
{
    if (!network)
        return EL_ERROR_ARGUMENT;
    el_node *node = NULL;
    *network = calloc(1, sizeof **network);
    el_status status = *network ? el_node_new(NULL, NULL, 0, NULL, input, &node) : EL_ERROR_MEMORY;
    status = el_network_finish(*network, node, status);
    if (status != EL_OK) {
        el_network_free(*network);
        *network = NULL;
    }
    return status;
}

void el_network_free(el_network *network)
{
    if (!network)
        return;
    for (size_t i = 0; i < network->count; i++)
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

void *el_last_data(el_network *network, const el_operator *op)
{
    const el_node *node = network ? network->nodes[el_last_node(network)] : NULL;
    return node && node->op == op ? node->data : NULL;
}

el_status el_network_set_limits(el_network *network, double lower, double upper)
{
    if (el_network_node_count(network) < 2 || !islessequal(lower, upper) || lower == INFINITY ||
        upper == -INFINITY)
        return EL_ERROR_ARGUMENT;
    network->nodes[el_last_node(network)]->limits = (el_itv){lower, upper};
    return EL_OK;
}
