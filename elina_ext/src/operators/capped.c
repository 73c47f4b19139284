/* A copy of the first source, which is vouched to be no larger in size than the second.
 *
 * Each neuron keeps whichever says more: y = x, or -chord(h) <= y <= chord(h), for the chord of |h|
 * over the bounds of the cap h. See docs/specifications.md. */
#include "elina_ext_capped.h"
#include "graph/network.h"
#include "graph/operator.h"
#include "graph/rounding.h"

/* Where x follows h or -h exactly, its width is the chords' gap. That must count as narrow. */
static const double PREFER_COPY = 1.25;

/* The lines' slopes on source k. Those on the first are both 1 or both 0. */
static el_itv *slopes_on(const el_site *site, size_t k)
{
    return (el_itv *)site->layer->state + k * site->node->size;
}

static size_t carrier(const el_site *site, size_t neuron)
{
    return slopes_on(site, 0)[neuron].hi == 0;
}

static el_status evaluate(el_workspace *space, const el_node *node, const el_patch *const in[],
                          el_patch *out)
{
    memcpy(out->values, in[0]->values, node->size * el_slot_bytes(space));
    return EL_OK;
}

static void gradient(el_workspace *space, const el_node *node, const el_patch *const in[],
                     const el_patch *rows, el_patch *out[])
{
    (void)node, (void)in;
    out[0] = el_patch_copy(space, rows);
    if ((out[1] = el_patch_like(space, rows)))
        el_patch_clear(space, out[1]);
}

static void depends(const el_site *site, size_t k, bool *wanted)
{
    (void)k;
    memset(wanted, true, site->node->size);
}

/* A line above |h| on finite bounds, with a slope of the kernel's type. |h| is convex, so the ends
 * settle the intercept. That also pays for rounding a coefficient times the slope. */
static el_line chord(const el_site *site, el_itv h)
{
    bool level = site->layer->relaxation & EL_RELAX_PARALLEL || !(h.lo < h.hi);
    double slope = level ? 0 : h.lo >= 0 ? 1 : h.hi <= 0 ? -1 : (h.hi + h.lo) / (h.hi - h.lo);
    el_narrow_slope(site->type, &slope, 0, 0);
    double intercept = el_greater(fabs(h.lo) + -slope * h.lo, fabs(h.hi) + -slope * h.hi);
    return (el_line){slope, intercept + el_unit(site->type) * fabs(slope) * el_itv_magnitude(h)};
}

static el_status enclose(const el_site *site)
{
    el_layer *layer = site->layer;
    double slack = site->runtime ? *(const double *)site->node->data : 0;
    for (size_t i = 0; i < site->node->size; i++) {
        el_itv x = site->sources[0]->bounds[i], h = site->sources[1]->bounds[i];
        double most = el_itv_magnitude(h) + slack;
        el_line above = most < INFINITY ? chord(site, h) : (el_line){0, INFINITY};
        above.intercept += slack;
        bool capped = most < INFINITY &&
                      x.hi - x.lo >
                          PREFER_COPY * 2 * (above.slope * el_itv_middle(h) + above.intercept);
        el_narrow(site, i, x);
        el_narrow(site, i, (el_itv){-most, most});
        slopes_on(site, 0)[i] = el_itv_point(!capped);
        slopes_on(site, 1)[i] = capped ? (el_itv){-above.slope, above.slope} : el_itv_point(0);
        layer->intercepts[i] = el_itv_widen(el_itv_point(0), capped ? above.intercept : 0);
        layer->one_sided |= capped && above.slope != 0;
    }
    /* A cap is a difference of like numbers, so in float32 all of its width may be noise. */
    layer->width = site->sources[1]->peak;
    layer->noise = site->type == EL_SINGLE ? layer->width : 0;
    layer->underflow = el_underflow(site, 0) + el_underflow(site, 1);
    return EL_OK;
}

static void backward(const el_site *site, const el_patch *rows, el_patch *out[],
                     el_constants *constants)
{
    (void)constants;
    for (size_t k = 0; k < 2; k++)
        if ((out[k] = el_patch_like(site->space, rows)))
            site->space->kernel->scale(site->space->lanes, rows->count, rows->neurons, rows->values,
                                       slopes_on(site, k), out[k]->values);
}

static el_status forward(const el_site *site, const el_patch *const in[], el_patch *out)
{
    const el_workspace *space = site->space;
    el_patch_clear(space, out);
    for (size_t s = 0; s < out->count; s++) {
        size_t i = out->neurons[s], k = carrier(site, i);
        space->kernel->add_scaled(space->lanes, el_patch_values(space, in[k], out->neurons[s]),
                                  el_itv_point(slopes_on(site, k)[i].hi), el_slot(space, out, s));
    }
    return EL_OK;
}

static el_status follow(const el_site *site, const el_patch *const in[], el_patch *rows)
{
    const el_workspace *space = site->space;
    for (size_t s = 0; s < rows->count; s++) {
        size_t i = rows->neurons[s], k = carrier(site, i);
        const void *x = el_patch_values(space, in[k], rows->neurons[s]);
        space->kernel->follow_lines(space->lanes, x, x, slopes_on(site, k)[i],
                                    site->layer->intercepts[i], el_slot(space, rows, s));
    }
    return EL_OK;
}

static void blame(const el_site *site, size_t neuron, double coefficient,
                  void (*charge)(void *, el_reading, double), void *context)
{
    double half = site->layer->intercepts[neuron].hi +
                  slopes_on(site, 1)[neuron].hi * el_itv_middle(site->sources[1]->bounds[neuron]);
    if (carrier(site, neuron))
        charge(context, (el_reading){1, (uint32_t)neuron}, fabs(2 * coefficient * half));
}

static const el_operator el_op_capped = {
    .name = "Capped", .evaluate = evaluate, .gradient = gradient, .depends = depends,
    .enclose = enclose, .backward = backward, .forward = forward, .follow = follow, .blame = blame,
};

el_status el_network_add_capped(el_network *network, size_t source, size_t cap,
                                double runtime_slack)
{
    if (el_network_node_size(network, source) != el_network_node_size(network, cap) ||
        !isgreaterequal(runtime_slack, 0))
        return EL_ERROR_ARGUMENT;
    el_node *node = NULL;
    el_status status = el_node_new_like(network, &el_op_capped, 2, (size_t[]){source, cap}, &node);
    if (status == EL_OK && !(node->data = el_node_alloc(node, sizeof runtime_slack)))
        status = EL_ERROR_MEMORY;
    if (status == EL_OK) {
        memcpy(node->data, &runtime_slack, sizeof runtime_slack);
        node->state_bytes = 2 * node->size * sizeof(el_itv);
    }
    return el_network_finish(network, node, status);
}
