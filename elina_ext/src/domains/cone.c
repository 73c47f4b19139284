#include "domains/cone.h"

#include <stdlib.h>

/* An affine node's chain rule lists the neurons that it reads, whatever the values of the rows. */
static el_status follow_weights(el_workspace *space, const el_node *node, const bool *marks,
                                bool *const sources[])
{
    el_workspace_reset(space, 1);
    el_patch *rows = el_patch_new(space, node->size), *read[EL_MAX_SOURCES] = {0};
    if (!rows)
        return EL_ERROR_MEMORY;
    for (size_t i = 0; i < node->size; i++)
        if (marks[i])
            rows->neurons[rows->count++] = (uint32_t)i;
    el_patch_clear(space, rows);
    node->op->gradient(space, node, NULL, rows, read);
    for (size_t k = 0; k < node->source_count; k++) {
        if (!read[k])
            return EL_ERROR_MEMORY;
        for (size_t s = 0; s < read[k]->count; s++)
            sources[k][read[k]->neurons[s]] = true;
    }
    return EL_OK;
}

static el_status mark_sources(el_workspace *space, const el_node *node, const bool *marks,
                              bool *const sources[])
{
    if (node->op->affine)
        return follow_weights(space, node, marks, sources);
    for (size_t k = 0; k < node->source_count; k++)
        for (size_t i = 0; i < node->source_sizes[k]; i++)
            sources[k][i] |= !node->op->function || marks[i];
    return EL_OK;
}

static bool is_narrow(const el_network *network, bool *const marks[])
{
    for (size_t n = 1; n < network->count; n++) {
        size_t marked = 0;
        for (size_t i = 0; i < network->nodes[n]->size; i++)
            marked += marks[n][i];
        if (!network->nodes[n]->op->affine && 2 * marked < network->nodes[n]->size)
            return true;
    }
    return false;
}

el_status el_cone_of(const el_network *network, el_workspace *space, el_rows rows, size_t count,
                     bool **cone)
{
    bool **marks = malloc(network->count * sizeof *marks);
    *cone = calloc(el_neuron_count(network), sizeof **cone);
    el_status status = marks && *cone ? EL_OK : EL_ERROR_MEMORY;
    for (size_t n = 0; status == EL_OK && n < network->count; n++)
        marks[n] = n ? marks[n - 1] + network->nodes[n - 1]->size : *cone;
    for (size_t t = 0; status == EL_OK && t < count * rows.width; t++)
        marks[el_last_node(network)][rows.columns ? rows.columns[t] : t % rows.width] |=
            rows.weights[t] != 0;
    for (size_t n = el_last_node(network); status == EL_OK && n > 0; n--) {
        const el_node *node = network->nodes[n];
        bool *sources[EL_MAX_SOURCES];
        for (size_t k = 0; k < node->source_count; k++)
            sources[k] = marks[node->sources[k]];
        status = mark_sources(space, node, marks[n], sources);
    }
    if (status != EL_OK || !is_narrow(network, marks)) {
        free(*cone);
        *cone = NULL;
    }
    free(marks);
    return status;
}

const bool *el_cone_at(const el_analysis *analysis, size_t node)
{
    const bool *marks = analysis->cone;
    for (size_t n = 0; marks && n < node; n++)
        marks += analysis->network->nodes[n]->size;
    return marks;
}
