#include "search/influence.h"

#include "domains/blocks.h"

/* The inputs that vary, one to a lane. */
typedef struct {
    size_t count, inputs[EL_MAX_WIDTH];
    double *scores;
} lanes;

/* Adds factor times one neuron of `source`, if it has that neuron, to a slot. */
static void add_from(const el_workspace *space, const el_patch *source, uint32_t neuron,
                     double factor, void *slot)
{
    size_t from = el_patch_find(source, neuron);
    if (from < source->count)
        space->kernel->add_scaled(space->lanes, el_slot(space, source, from),
                                  (el_itv){factor, factor}, slot);
}

static void share_out(const el_workspace *space, const lanes *varying, const el_patch *source,
                      uint32_t neuron, double blame)
{
    size_t from = el_patch_find(source, neuron);
    double total = 0;
    for (size_t lane = 0; from < source->count && lane < varying->count; lane++)
        total += fabs(el_patch_get(space, source, from, lane));
    for (size_t lane = 0; total > 0 && lane < varying->count; lane++)
        varying->scores[varying->inputs[lane]] +=
            blame * fabs(el_patch_get(space, source, from, lane)) / total;
}

/* Replaces the row over a node without weights by how far each input moves that node. */
static void pass_unweighted(el_walker *walker, size_t index, const lanes *varying)
{
    const el_workspace *space = &walker->space;
    const el_node *node = walker->analysis->network->nodes[index];
    const el_layer *layer = &walker->analysis->layers[index];
    const el_itv *x = walker->analysis->layers[node->source].bounds;
    const el_patch *source = walker->rows[node->source];
    el_patch *rows = walker->rows[index];
    for (size_t s = 0; node->kind != EL_SUM && s < rows->count; s++) {
        uint32_t i = rows->neurons[s];
        el_carriers on = node->kind == EL_MAX ? layer->carriers[i] : (el_carriers){i, i};
        if (on.below == on.above && layer->slopes[i].lo == layer->slopes[i].hi &&
            layer->cuts[i].lo == layer->cuts[i].hi)
            continue;
        double gap = layer->cuts[i].hi - layer->cuts[i].lo +
                     layer->slopes[i].hi * (x[on.above].lo + x[on.above].hi) / 2 -
                     layer->slopes[i].lo * (x[on.below].lo + x[on.below].hi) / 2;
        share_out(space, varying, source, on.above, fabs(el_patch_get(space, rows, s, 0) * gap));
    }
    el_patch_clear(space, rows);
    for (size_t s = 0; s < rows->count; s++) {
        uint32_t i = rows->neurons[s];
        void *slot = el_slot(space, rows, s);
        if (node->kind == EL_SUM) {
            add_from(space, source, i, 1, slot);
            add_from(space, walker->rows[node->other], i, 1, slot);
        } else {
            add_from(space, source, node->kind == EL_MAX ? layer->carriers[i].above : i,
                     layer->slopes[i].hi, slot);
        }
    }
}

el_status el_add_influence(el_analysis *analysis, uint32_t neuron, const double *lower,
                           const double *upper, double *scores)
{
    const el_network *network = analysis->network;
    lanes varying = {.scores = scores};
    for (size_t i = 0; i < network->nodes[0]->size; i++) {
        if (lower[i] == upper[i])
            continue;
        if (varying.count == EL_MAX_WIDTH)
            return EL_OK;
        varying.inputs[varying.count++] = i;
    }
    el_walker *walker = &analysis->walkers[0];
    el_workspace *space = &walker->space;
    el_walk_begin(walker, network->count - 1, varying.count + !varying.count);
    walker->record = true;
    el_status status = el_walk_add(walker, walker->top, el_unit_rows(space, &neuron, 1, false));
    if (status == EL_OK)
        status = el_walk(walker, 0);
    if (status != EL_OK)
        return status;

    el_patch *box = walker->rows[0];
    el_patch_clear(space, box);
    for (size_t lane = 0; lane < varying.count; lane++) {
        size_t input = varying.inputs[lane], slot = el_patch_find(box, (uint32_t)input);
        if (slot < box->count)
            el_patch_set(space, box, slot, lane, upper[input] - lower[input]);
    }
    for (size_t index = 1; status == EL_OK && index < walker->top; index++) {
        const el_node *node = network->nodes[index];
        el_patch *rows = walker->rows[index];
        if (rows && (node->kind == EL_CONV || node->kind == EL_SPARSE))
            status = el_linear_forward(space, node, walker->rows[node->source], rows);
        else if (rows)
            pass_unweighted(walker, index, &varying);
    }
    return status;
}
