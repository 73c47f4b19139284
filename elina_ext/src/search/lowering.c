#include "search/lowering.h"

#include <stdlib.h>

el_status el_append_property(const el_network *base, const el_property *p, el_network **made)
{
    el_status status = el_network_new(base->nodes[0]->grid, made);
    for (size_t n = 1; status == EL_OK && n < base->count; n++)
        status = el_network_borrow(*made, base->nodes[n], base->nodes[n]->sources);
    size_t rows = p->clause_starts[p->clause_count], most = rows * p->width, count = 0;
    size_t *starts = malloc((rows + 1 + most) * sizeof *starts);
    double *bias = malloc((rows + most) * sizeof *bias);
    if (status == EL_OK && (!starts || !bias))
        status = EL_ERROR_MEMORY;
    for (size_t v = 0; status == EL_OK && v < rows; starts[++v] = count) {
        size_t row = p->members[v];
        starts[v] = count;
        bias[v] = -p->offsets[row];
        for (size_t t = row * p->width; t < (row + 1) * p->width; t++)
            if (p->weights[t] != 0) {
                starts[rows + 1 + count] = p->columns[t];
                bias[rows + count++] = -p->weights[t];
            }
    }
    if (status == EL_OK)
        status = el_network_add_sparse(*made, el_last_node(base), (el_grid){1, 1, rows}, starts,
                                       starts + rows + 1, bias + rows, (el_affine){.bias = bias});
    free(starts);
    free(bias);
    return status;
}

/* Appends node n, or its expansion. places[m] is where each earlier node m went. */
static el_status add_node(el_analysis *analysis, size_t n, el_network *network,
                          const size_t *places)
{
    el_site site = el_site_of(analysis, n, NULL, EL_NONE);
    size_t sources[EL_MAX_SOURCES], before = network->count;
    for (size_t k = 0; k < site.node->source_count; k++)
        sources[k] = places[site.node->sources[k]];
    el_status status = site.node->op->expand && n < analysis->spoiled
                           ? site.node->op->expand(&site, network, sources[0])
                           : EL_OK;
    return status == EL_OK && network->count == before
               ? el_network_borrow(network, site.node, sources)
               : status;
}

static el_itv *carry_bounds(const el_analysis *analysis, const el_network *network,
                            const size_t *places)
{
    el_itv *known = malloc(el_neuron_count(network) * sizeof *known), *next = known;
    for (size_t n = 0, old = 0; known && n < network->count; old += places[old] == n, n++)
        for (size_t i = 0; i < network->nodes[n]->size; i++)
            *next++ = places[old] == n && old < analysis->spoiled ? analysis->layers[old].bounds[i]
                                                                  : (el_itv){-INFINITY, INFINITY};
    return known;
}

el_status el_expand(el_analysis *analysis, el_network **made, el_itv **known)
{
    const el_network *base = analysis->network;
    size_t *places = calloc(base->count, sizeof *places);
    *made = NULL;
    *known = NULL;
    el_status status = places ? el_network_new(base->nodes[0]->grid, made) : EL_ERROR_MEMORY;
    for (size_t n = 1; status == EL_OK && n < base->count; n++) {
        status = add_node(analysis, n, *made, places);
        places[n] = el_last_node(*made);
    }
    if (status == EL_OK && (*made)->count == base->count) {
        el_network_free(*made);
        *made = NULL;
    } else if (status == EL_OK && !(*known = carry_bounds(analysis, *made, places))) {
        status = EL_ERROR_MEMORY;
    }
    free(places);
    return status;
}
