#include "domains/apart.h"

#include "graph/network.h"

#include <stdlib.h>
#include <string.h>

static bool *describe_source(el_layer *source, el_itv *bounds, size_t size, bool *flags)
{
    *source = (el_layer){.bounds = bounds, .live = flags, .tight = flags + size};
    memset(source->tight, true, size);
    for (size_t i = 0; i < size; i++) {
        source->peak = el_greater(el_itv_magnitude(bounds[i]), source->peak);
        source->live[i] = el_itv_magnitude(bounds[i]) > 0;
    }
    return flags + 2 * size;
}

el_status el_enclose_apart(el_apart *apart, el_workspace *space, const el_node *node,
                           el_itv *const sources[])
{
    size_t bytes = 2 * node->size * sizeof(el_itv) + node->state_bytes;
    for (size_t k = 0; k < node->source_count; k++)
        bytes += 2 * node->source_sizes[k];
    if (bytes > apart->bytes) {
        free(apart->memory);
        apart->bytes = (apart->memory = malloc(bytes)) ? bytes : 0;
    }
    el_itv *bounds = apart->memory;
    if (!bounds)
        return EL_ERROR_MEMORY;
    el_layer *layer = &apart->layer;
    *layer = (el_layer){.bounds = bounds, .intercepts = bounds + node->size,
                        .state = bounds + 2 * node->size, .relaxation = EL_RELAX_PARALLEL};
    apart->site = (el_site){.node = node, .layer = layer, .space = space, .type = EL_DOUBLE,
                            .mirrored = true, .empty = &apart->empty};
    bool *flags = (bool *)layer->state + node->state_bytes;
    for (size_t k = 0; k < node->source_count; k++) {
        flags = describe_source(&apart->sources[k], sources[k], node->source_sizes[k], flags);
        apart->site.sources[k] = &apart->sources[k];
    }
    for (size_t i = 0; i < node->size; i++)
        bounds[i] = (el_itv){-INFINITY, INFINITY};
    el_status status = node->op->enclose(&apart->site);
    apart->finite = status == EL_OK && !layer->undefined;
    for (size_t i = 0; apart->finite && i < 2 * node->size; i++)
        apart->finite = bounds[i].lo > -INFINITY && bounds[i].hi < INFINITY;
    return status;
}

void el_apart_free(el_apart *apart)
{
    free(apart->memory);
}

size_t *el_last_readers(const el_network *network)
{
    size_t *readers = malloc(network->count * sizeof *readers);
    for (size_t n = 0; readers && n < network->count; n++) {
        readers[n] = n;
        for (size_t k = 0; k < network->nodes[n]->source_count; k++)
            readers[network->nodes[n]->sources[k]] = n;
    }
    return readers;
}
