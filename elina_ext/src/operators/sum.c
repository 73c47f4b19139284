/* Two nodes of one size, added neuron by neuron. */
#include "graph/network.h"
#include "graph/operator.h"
#include "graph/rounding.h"

static el_status evaluate(el_workspace *space, const el_node *node, const el_patch *const in[],
                          el_patch *out)
{
    if (in[0]->count == node->size && in[1]->count == node->size && out->count == node->size) {
        space->kernel->add(out->count * space->lanes, in[0]->values, in[1]->values, out->values);
        return EL_OK;
    }
    for (size_t s = 0, left = 0, right = 0; s < out->count; s++)
        space->kernel->add(space->lanes, el_patch_next(space, in[0], &left, out->neurons[s]),
                           el_patch_next(space, in[1], &right, out->neurons[s]),
                           el_slot(space, out, s));
    return EL_OK;
}

static void gradient(el_workspace *space, const el_node *node, const el_patch *const in[],
                     const el_patch *rows, el_patch *out[])
{
    (void)node, (void)in;
    out[0] = el_patch_copy(space, rows);
    out[1] = el_patch_copy(space, rows);
}

static el_status enclose(const el_site *site)
{
    const el_itv *left = site->sources[0]->bounds, *right = site->sources[1]->bounds;
    double runtime = el_runtime_growth(site);
    site->layer->reach = el_reach_of(site->sources[0]) + el_reach_of(site->sources[1]);
    double flushed = el_range_error(site);
    for (size_t i = 0; i < site->node->size; i++) {
        double total = el_itv_magnitude(left[i]) + el_itv_magnitude(right[i]);
        double error = runtime ? el_times(runtime, total) + flushed : 0;
        el_narrow(site, i, el_itv_widen(el_itv_add(left[i], right[i]), error));
        site->layer->intercepts[i] = (el_itv){-error, error};
    }
    return EL_OK;
}

static void backward(const el_site *site, const el_patch *rows, el_patch *out[],
                     el_constants *constants)
{
    (void)constants;
    gradient(site->space, site->node, NULL, rows, out);
}

static el_status forward(const el_site *site, const el_patch *const in[], el_patch *out)
{
    return evaluate(site->space, site->node, in, out);
}

static el_patch *touched(el_workspace *space, const el_node *node, const el_patch *const in[])
{
    (void)node;
    const el_patch *a = in[0], *b = in[1];
    el_patch *out = el_patch_new(space, a->count + b->count);
    for (size_t i = 0, j = 0; out && (i < a->count || j < b->count);) {
        uint32_t left = i < a->count ? a->neurons[i] : UINT32_MAX;
        uint32_t right = j < b->count ? b->neurons[j] : UINT32_MAX;
        out->neurons[out->count++] = left < right ? left : right;
        i += left <= right;
        j += right <= left;
    }
    return out;
}

static el_status twofold(el_workspace *space, const el_node *node, const el_twofold *const in[],
                         size_t first, size_t end, el_twofold *out)
{
    (void)space, (void)node;
    for (size_t i = first; i < end; i++)
        out[i] = el_twofold_add(in[0][i], in[1][i]);
    return EL_OK;
}

static const el_operator el_op_sum = {
    .name = "Sum", .affine = true, .evaluate = evaluate, .gradient = gradient,
    .enclose = enclose, .backward = backward, .forward = forward, .follow = forward,
    .touched = touched, .twofold = twofold,
};

el_status el_network_add_sum(el_network *network, size_t left, size_t right)
{
    if (el_network_node_size(network, left) != el_network_node_size(network, right))
        return EL_ERROR_ARGUMENT;
    el_node *node = NULL;
    el_status status = el_node_new_like(network, &el_op_sum, 2, (size_t[]){left, right}, &node);
    if (status == EL_OK) {
        /* Each addend that a runtime moves into a source's sum rounds its partial sums again. */
        node->folds = true;
        node->added[0] = network->nodes[right]->fused + 1;
        node->added[1] = network->nodes[left]->fused + 1;
        size_t both = node->added[0] + node->added[1] - 1;
        node->fused = both < EL_MAX_WEIGHTS ? both : EL_MAX_WEIGHTS;
    }
    return el_network_finish(network, node, status);
}
