#include "search/controls.h"

#include <stdlib.h>

bool el_control_hull(const el_controls *controls, size_t control, el_itv domain, el_hull *hull)
{
    const el_analysis *analysis = controls->analysis;
    const el_control *c = &controls->all[control];
    double error =
        el_activation_error(analysis, analysis->network->nodes[c->node], c->neuron, domain);
    return el_hull_make(hull, analysis->kernel->type, el_control_function(controls, control),
                        domain, error);
}

/* Brings the polygons and the cuts of one activation node up to date. */
static void update_node(el_controls *controls, size_t index)
{
    const el_analysis *analysis = controls->analysis;
    const el_node *node = analysis->network->nodes[index];
    for (size_t i = 0; i < node->size; i++) {
        controls->cuts[index][i] = analysis->layers[index].cuts[i];
        uint32_t at = controls->index[index][i];
        if (at == EL_NO_CONTROL)
            continue;
        el_control *c = &controls->all[at];
        el_itv domain = analysis->layers[node->source].bounds[i];
        if (!c->usable || domain.lo != c->hull.domain.lo || domain.hi != c->hull.domain.hi) {
            c->usable = el_control_hull(controls, at, domain, &c->hull);
            c->start = c->hull.slopes;
        }
        if (c->usable)
            controls->cuts[index][i] = (el_itv){0, 0};
    }
}

el_status el_controls_make(el_controls *controls, el_analysis *analysis)
{
    const el_network *network = analysis->network;
    *controls = (el_controls){.analysis = analysis,
                              .index = calloc(network->count, sizeof(void *)),
                              .cuts = calloc(network->count, sizeof(void *))};
    if (!controls->index || !controls->cuts)
        return EL_ERROR_MEMORY;
    size_t largest = 1;
    for (size_t n = 0; n < network->count; n++) {
        const el_node *node = network->nodes[n];
        if (node->kind != EL_ACTIVATION)
            continue;
        largest = node->size > largest ? node->size : largest;
        controls->index[n] = malloc(node->size * sizeof(uint32_t));
        controls->cuts[n] = malloc(node->size * sizeof(el_itv));
        if (!controls->index[n] || !controls->cuts[n] ||
            controls->count + node->size >= EL_NO_CONTROL)
            return EL_ERROR_MEMORY;
        for (size_t i = 0; i < node->size; i++) {
            el_itv domain = analysis->layers[node->source].bounds[i];
            bool fixed = domain.lo == domain.hi || el_is_affine(el_node_function(node, i), domain);
            controls->index[n][i] = fixed ? EL_NO_CONTROL : (uint32_t)controls->count++;
        }
    }
    controls->all = calloc(controls->count + 1, sizeof(el_control));
    controls->units = malloc(largest * sizeof(el_itv));
    if (!controls->all || !controls->units)
        return EL_ERROR_MEMORY;
    for (size_t i = 0; i < largest; i++)
        controls->units[i] = (el_itv){-1, 1};
    for (size_t n = 0; n < network->count; n++) {
        if (!controls->index[n])
            continue;
        for (uint32_t i = 0; i < network->nodes[n]->size; i++)
            if (controls->index[n][i] != EL_NO_CONTROL)
                controls->all[controls->index[n][i]] = (el_control){.node = n, .neuron = i};
        update_node(controls, n);
    }
    return EL_OK;
}

void el_controls_free(el_controls *controls)
{
    for (size_t n = 0; controls->index && controls->cuts && n < controls->analysis->network->count;
         n++) {
        free(controls->index[n]);
        free(controls->cuts[n]);
    }
    free(controls->index);
    free(controls->cuts);
    free(controls->all);
    free(controls->units);
    *controls = (el_controls){0};
}

el_status el_controls_refresh(el_controls *controls, size_t node)
{
    el_analysis *analysis = controls->analysis;
    for (size_t n = node + 1; n < analysis->network->count && analysis->overflowed == EL_NONE;
         n++) {
        el_status status = el_enclose_node(analysis, n);
        if (status != EL_OK)
            return status;
        if (controls->index[n])
            update_node(controls, n);
    }
    return EL_OK;
}
