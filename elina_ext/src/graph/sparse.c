/* Matrices in compressed rows on patches, and the bias of any affine node. */
#include "graph/linear.h"

#include <string.h>

el_patch *el_pattern_sources(el_workspace *space, const el_node *node, const el_patch *rows,
                             const bool *live, const uint32_t **slots)
{
    size_t words = node->source_size / 64 + 1, count = 0;
    uint64_t *used = el_workspace_scratch(space, EL_SCRATCH_RUNS, words * sizeof *used);
    uint32_t *slot =
        el_workspace_scratch(space, EL_SCRATCH_INDEX, node->source_size * sizeof *slot);
    if (!used || !slot)
        return NULL;
    memset(used, 0, words * sizeof *used);
    for (size_t s = 0; s < rows->count; s++)
        for (size_t t = node->starts[rows->neurons[s]]; t < node->starts[rows->neurons[s] + 1];
             t++) {
            uint32_t column = node->columns[t];
            uint64_t bit = (uint64_t)(!live || live[column]) << column % 64;
            count += (bit & ~used[column / 64]) != 0;
            used[column / 64] |= bit;
        }
    el_patch *out = el_patch_new(space, count);
    if (!out)
        return NULL;
    for (size_t word = 0; word < words; word++)
        for (uint64_t bits = used[word]; bits; bits &= bits - 1) {
            uint32_t column = (uint32_t)(word * 64) + (uint32_t)__builtin_ctzll(bits);
            slot[column] = (uint32_t)out->count;
            out->neurons[out->count++] = column;
        }
    el_patch_clear(space, out);
    *slots = slot;
    return out;
}

static el_itv weight(const el_workspace *space, const el_node *node, size_t entry)
{
    double value = el_load(space->kernel->type, node->weights[space->kernel->type].values, entry);
    return (el_itv){value, value};
}

el_patch *el_sparse_back(el_workspace *space, const el_node *node, const el_patch *rows,
                         const bool *live)
{
    const uint32_t *slots;
    el_patch *out = el_pattern_sources(space, node, rows, live, &slots);
    for (size_t s = 0; out && s < rows->count; s++)
        for (size_t t = node->starts[rows->neurons[s]]; t < node->starts[rows->neurons[s] + 1]; t++)
            if (!live || live[node->columns[t]])
                space->kernel->add_scaled(space->lanes, el_slot(space, rows, s),
                                          weight(space, node, t),
                                          el_slot(space, out, slots[node->columns[t]]));
    return out;
}

el_status el_sparse_forward(el_workspace *space, const el_node *node, const el_patch *source,
                            el_patch *out)
{
    bool whole = source->count == node->source_size;
    el_patch_clear(space, out);
    for (size_t s = 0; s < out->count; s++)
        for (size_t t = node->starts[out->neurons[s]]; t < node->starts[out->neurons[s] + 1]; t++) {
            size_t slot = whole ? node->columns[t] : el_patch_find(source, node->columns[t]);
            if (slot < source->count)
                space->kernel->add_scaled(space->lanes, el_slot(space, source, slot),
                                          weight(space, node, t), el_slot(space, out, s));
        }
    return EL_OK;
}

el_status el_affine_forward(el_workspace *space, const el_node *node, const el_patch *source,
                            el_patch *out)
{
    el_status status = el_linear_forward(space, node, source, out);
    _Alignas(64) char ones[EL_SLOT_BYTES];
    for (size_t lane = 0; lane < space->lanes; lane++)
        el_store(space->kernel->type, ones, lane, 1);
    for (size_t s = 0; status == EL_OK && s < out->count; s++) {
        double bias = node->bias[out->neurons[s]];
        if (bias != 0)
            space->kernel->add_scaled(space->lanes, ones, (el_itv){bias, bias},
                                      el_slot(space, out, s));
    }
    return status;
}
