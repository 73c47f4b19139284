#include "search/follow.h"

static const _Alignas(64) char zeros[EL_SLOT_BYTES];

/* The slot of a neuron in a patch that has it, at or after `slot`. */
static size_t seek(const el_patch *patch, size_t slot, uint32_t neuron)
{
    while (patch->neurons[slot] < neuron)
        slot++;
    return slot;
}

static void follow_activation(el_ascent *ascent, size_t index, const el_patch *source,
                              el_patch *rows)
{
    const el_workspace *space = &ascent->walker->space;
    const el_kernel *kernel = space->kernel;
    const el_layer *layer = &ascent->walker->analysis->layers[index];

    double mean[EL_MAX_LANES] = {0};
    _Alignas(64) char typical[EL_SLOT_BYTES];
    kernel->settle(space->lanes, rows->count, NULL, rows->values, ascent->controls->units, false,
                   mean);
    for (size_t lane = 0; lane < space->lanes; lane++)
        mean[lane] /= (double)rows->count + 1;
    kernel->narrow(space->lanes, mean, typical);

    for (size_t s = 0, from = 0; s < rows->count; s++) {
        uint32_t neuron = rows->neurons[s];
        uint32_t control = el_usable_control(ascent->controls, index, neuron);
        from = seek(source, from, neuron);
        const void *x = el_slot(space, source, from);
        if (control == EL_NO_CONTROL)
            kernel->follow_lines(space->lanes, x, x, layer->slopes[neuron], layer->cuts[neuron],
                                 el_slot(space, rows, s));
        else
            kernel->follow_dials(space->lanes, el_ascent_polygon(ascent, control),
                                 el_ascent_dials(ascent, control), x, typical, &ascent->pace,
                                 el_slot(space, rows, s));
    }
}

static const void *value_or_zero(const el_workspace *space, const el_patch *patch, uint32_t neuron)
{
    size_t slot = el_patch_find(patch, neuron);
    return slot < patch->count ? el_slot(space, patch, slot) : zeros;
}

static void follow_max(const el_workspace *space, const el_layer *layer, const el_patch *source,
                       el_patch *rows)
{
    for (size_t s = 0; s < rows->count; s++) {
        uint32_t neuron = rows->neurons[s];
        el_carriers from = layer->carriers[neuron];
        space->kernel->follow_lines(space->lanes, value_or_zero(space, source, from.below),
                                    value_or_zero(space, source, from.above), layer->slopes[neuron],
                                    layer->cuts[neuron], el_slot(space, rows, s));
    }
}

static void add_values(const el_workspace *space, const el_patch *source, el_patch *rows)
{
    for (size_t s = 0, from = 0; s < rows->count; s++) {
        from = seek(source, from, rows->neurons[s]);
        space->kernel->add_scaled(space->lanes, el_slot(space, source, from), (el_itv){1, 1},
                                  el_slot(space, rows, s));
    }
}

el_status el_follow(el_ascent *ascent)
{
    el_walker *walker = ascent->walker;
    el_workspace *space = &walker->space;
    const el_analysis *analysis = walker->analysis;
    el_patch *corner = walker->rows[walker->floor];
    for (size_t s = 0; s < corner->count; s++)
        space->kernel->follow_lines(space->lanes, zeros, zeros, (el_itv){0, 0},
                                    analysis->layers[walker->floor].bounds[corner->neurons[s]],
                                    el_slot(space, corner, s));

    el_status status = EL_OK;
    for (size_t index = walker->floor + 1; status == EL_OK && index <= walker->top; index++) {
        const el_node *node = analysis->network->nodes[index];
        el_patch *rows = walker->rows[index];
        if (!rows)
            continue;
        const el_patch *source = walker->rows[node->source];
        if (node->kind == EL_ACTIVATION) {
            follow_activation(ascent, index, source, rows);
        } else if (node->kind == EL_MAX) {
            follow_max(space, &analysis->layers[index], source, rows);
        } else if (node->kind == EL_SUM) {
            el_patch_clear(space, rows);
            add_values(space, source, rows);
            add_values(space, walker->rows[node->other], rows);
        } else {
            status = el_affine_forward(space, node, source, rows);
        }
    }
    return status;
}
