#include "operators/pattern.h"

#include "graph/network.h"

#include <stdlib.h>

el_status el_pattern_pack(el_node *node, el_pattern *pattern, const size_t *starts,
                          const size_t *columns, size_t fewest)
{
    if (!starts || starts[0] != 0 || starts[node->size] > EL_MAX_WEIGHTS ||
        (starts[node->size] && !columns))
        return EL_ERROR_ARGUMENT;
    for (size_t i = 0; i < node->size; i++) {
        if (starts[i + 1] < starts[i] || starts[i + 1] - starts[i] < fewest)
            return EL_ERROR_ARGUMENT;
        if (starts[i + 1] - starts[i] > node->fan_in)
            node->fan_in = starts[i + 1] - starts[i];
    }
    pattern->starts = el_node_alloc(node, (node->size + 1) * sizeof(uint32_t));
    pattern->columns = el_node_alloc(node, starts[node->size] * sizeof(uint32_t));
    uint32_t *uses = calloc(node->source_sizes[0], sizeof(uint32_t));
    el_status status = pattern->starts && pattern->columns && uses ? EL_OK : EL_ERROR_MEMORY;
    for (size_t i = 0; status == EL_OK && i <= node->size; i++)
        pattern->starts[i] = (uint32_t)starts[i];
    for (size_t t = 0; status == EL_OK && t < starts[node->size]; t++) {
        pattern->columns[t] = (uint32_t)columns[t];
        if (columns[t] >= node->source_sizes[0])
            status = EL_ERROR_ARGUMENT;
        else if (++uses[columns[t]] > node->fan_out)
            node->fan_out = uses[columns[t]];
    }
    free(uses);
    return status;
}

el_patch *el_pattern_sources(el_workspace *space, const el_node *node, el_pattern pattern,
                             const el_patch *rows, const bool *live, const uint32_t **slots)
{
    el_collector read;
    if (!el_collect_begin(space, &read, node->source_sizes[0], live))
        return NULL;
    for (const uint32_t *row = rows->neurons; row < rows->neurons + rows->count; row++)
        for (size_t t = pattern.starts[*row]; t < pattern.starts[*row + 1]; t++)
            el_collect(&read, pattern.columns[t]);
    *slots = read.slots;
    return el_collect_end(space, &read);
}

el_patch *el_pattern_readers(el_workspace *space, const el_node *node, el_pattern pattern,
                             const el_patch *in)
{
    const uint32_t *slots = el_patch_slots(space, in, node->source_sizes[0], EL_SCRATCH_INDEX);
    el_patch *out = slots ? el_patch_new(space, node->size) : NULL;
    for (uint32_t i = 0; out && i < node->size; i++) {
        size_t t = pattern.starts[i];
        while (t < pattern.starts[i + 1] && slots[pattern.columns[t]] == EL_NO_SLOT)
            t++;
        out->neurons[out->count] = i;
        out->count += t < pattern.starts[i + 1];
    }
    return out;
}
