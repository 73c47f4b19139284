/* The life of an analysis, and of its layers. */
#include "domains/analysis.h"

#include "graph/rounding.h"
#include "support/parallel.h"

#include <stdlib.h>

static size_t layer_bytes(const el_node *node)
{
    return node->size * 2 * (sizeof(el_itv) + sizeof(bool)) + node->state_bytes;
}

/* Gives a layer its own memory or, in a lean analysis, that of one which nothing reads any more.
 * Memory that is never written costs nothing. */
static void place_layer(el_analysis *analysis, size_t index)
{
    el_node *const *nodes = analysis->network->nodes;
    el_home *homes = analysis->homes;
    size_t home = analysis->lean && index ? 1 : index, size = nodes[index]->size;
    while (home < index && (homes[home].taken_until >= index ||
                            layer_bytes(nodes[home]) < layer_bytes(nodes[index])))
        home++;
    homes[index].taken_until = 0;
    homes[home].taken_until = homes[index].last_reader;
    el_layer *layer = &analysis->layers[index];
    layer->bounds = homes[home].memory;
    layer->intercepts = layer->bounds + size;
    layer->state = layer->intercepts + size;
    layer->live = (bool *)layer->state + nodes[index]->state_bytes;
    layer->tight = layer->live + size;
}

static bool add_layer(el_analysis *analysis, size_t index)
{
    const el_node *node = analysis->network->nodes[index];
    analysis->layers[index] = (el_layer){0};
    analysis->homes[index] = (el_home){malloc(layer_bytes(node)), index, 0};
    for (size_t k = 0; k < node->source_count; k++)
        analysis->homes[node->sources[k]].last_reader = index;
    if (analysis->homes[index].memory)
        place_layer(analysis, index);
    return analysis->homes[index].memory;
}

/* Each scale that a runtime folds into a sum rounds the sum's weights again, and each addend that
 * it moves there rounds the partial sums. Those may be far larger than the result, so the later
 * node's own error does not cover this. */
static void count_folds(el_analysis *analysis)
{
    el_layer *layers = analysis->layers;
    for (size_t n = analysis->network->count; n-- > 1;) {
        const el_node *node = analysis->network->nodes[n];
        for (size_t k = 0; node->folds && k < node->source_count; k++) {
            size_t folds = layers[n].refolded + node->added[k];
            folds = folds < EL_MAX_WEIGHTS ? folds : EL_MAX_WEIGHTS;
            if (layers[node->sources[k]].refolded < folds)
                layers[node->sources[k]].refolded = folds;
        }
    }
}

el_status el_analysis_grow(el_analysis *analysis)
{
    size_t count = analysis->network->count;
    if (analysis->allocated == count)
        return EL_OK;
    for (size_t i = 0; i < el_thread_count(&analysis->options); i++) {
        el_patch **rows = realloc(analysis->desks[i].rows, count * sizeof *rows);
        if (!rows)
            return EL_ERROR_MEMORY;
        analysis->desks[i].rows = rows;
    }
    el_layer *layers = realloc(analysis->layers, count * sizeof *layers);
    analysis->layers = layers ? layers : analysis->layers;
    el_home *homes = realloc(analysis->homes, count * sizeof *homes);
    analysis->homes = homes ? homes : analysis->homes;
    for (; analysis->allocated < count; analysis->allocated++)
        if (!layers || !homes || !add_layer(analysis, analysis->allocated))
            return EL_ERROR_MEMORY;
    if (analysis->options.float32_runtime)
        count_folds(analysis);
    return EL_OK;
}

el_status el_analysis_make(const el_network *network, const el_options *options, el_type type,
                           el_analysis **made)
{
    const el_kernel *kernel = el_kernel_find(options->kernel, type);
    if (!kernel)
        return EL_ERROR_ARGUMENT;
    size_t threads = el_thread_count(options);
    el_analysis *analysis = calloc(1, sizeof *analysis);
    if (!analysis)
        return EL_ERROR_MEMORY;
    analysis->network = network;
    analysis->options = *options;
    analysis->kernel = kernel;
    analysis->desks = calloc(threads, sizeof(el_desk));
    for (size_t i = 0; analysis->desks && i < threads; i++)
        analysis->desks[i].space.kernel = kernel;
    if (!analysis->desks || el_analysis_grow(analysis) != EL_OK) {
        el_analysis_free(analysis);
        return EL_ERROR_MEMORY;
    }
    *made = analysis;
    return EL_OK;
}

void el_analysis_free(el_analysis *analysis)
{
    if (!analysis)
        return;
    for (size_t i = 0; analysis->desks && i < el_thread_count(&analysis->options); i++) {
        el_workspace_free(&analysis->desks[i].space);
        free(analysis->desks[i].rows);
    }
    for (size_t n = 0; n < analysis->allocated; n++)
        free(analysis->homes[n].memory);
    el_region_free(analysis->own_region);
    free(analysis->cone);
    free(analysis->desks);
    free(analysis->layers);
    free(analysis->homes);
    free(analysis);
}

el_site el_site_of(el_analysis *analysis, size_t index, el_workspace *space, size_t target)
{
    const el_node *node = analysis->network->nodes[index];
    el_site site = {.node = node, .layer = &analysis->layers[index], .space = space,
                    .type = analysis->kernel->type, .runtime = analysis->options.float32_runtime,
                    .mirrored = analysis->mirrored, .empty = &analysis->empty};
    for (size_t k = 0; k < node->source_count; k++) {
        site.sources[k] = &analysis->layers[node->sources[k]];
        site.live[k] = node->sources[k] == target ? NULL : site.sources[k]->live;
    }
    return site;
}

/* An end too large for the kernel's type becomes infinite, or a smaller number if it faces in. */
static void give_up_on_large(el_layer *layer, size_t size, double limit)
{
    layer->peak = 0;
    for (size_t i = 0; i < size; i++) {
        el_itv *x = &layer->bounds[i], *t = &layer->intercepts[i];
        *x = (el_itv){x->lo > -limit ? el_lesser(x->lo, limit / 2) : -INFINITY,
                      x->hi < limit ? el_greater(x->hi, -limit / 2) : INFINITY};
        *t = (el_itv){t->lo > -limit ? t->lo : -INFINITY, t->hi < limit ? t->hi : INFINITY};
        layer->unbounded |= !el_itv_is_bounded(*x);
        layer->peak = el_greater(layer->peak, x->lo > -INFINITY ? fabs(x->lo) : 0);
        layer->peak = el_greater(layer->peak, x->hi < INFINITY ? fabs(x->hi) : 0);
    }
}

static void summarise(el_analysis *analysis, size_t node)
{
    el_layer *layer = &analysis->layers[node];
    size_t size = analysis->network->nodes[node]->size;
    bool narrow = analysis->kernel->type == EL_SINGLE || analysis->options.float32_runtime;
    double limit = narrow ? 0x1p127 : 0x1p1023, peak = 0, total = 0, width = 0;
    bool small = true;
    for (size_t i = 0; i < size; i++) {
        double magnitude = el_itv_magnitude(layer->bounds[i]);
        peak = el_greater(magnitude, peak);
        total += magnitude;
        width += layer->bounds[i].hi - layer->bounds[i].lo;
        layer->live[i] = magnitude > 0;
        small &= layer->intercepts[i].lo > -limit && layer->intercepts[i].hi < limit;
    }
    layer->peak = peak;
    layer->width = width;
    layer->unbounded = false;
    layer->roughness = layer->noise > 0 && total > 0 ? layer->noise / total : 0;
    layer->enclosed_at = layer->narrowed_at = ++analysis->clock;
    if (!small || !(peak < limit)) {
        give_up_on_large(layer, size, limit);
        analysis->strained = true;
    }
    /* An infinity in a runtime becomes NaN wherever it goes, even under a weight of zero. */
    if (layer->undefined || (analysis->options.float32_runtime && (!small || layer->unbounded)))
        analysis->spoiled = node < analysis->spoiled ? node : analysis->spoiled;
}

void el_analysis_start(el_analysis *analysis, const el_region *region)
{
    el_layer *input = &analysis->layers[0];
    analysis->region = region;
    analysis->mirrored = analysis->options.relaxation & EL_RELAX_PARALLEL;
    analysis->analysed = 1;
    analysis->spoiled = EL_NONE;
    analysis->strained = analysis->empty = false;
    for (size_t i = 0; i < region->inputs; i++) {
        el_itv x = region->box[i];
        double moved = 0;
        if (analysis->options.float32_runtime) { /* It rounds its input first. */
            x = (el_itv){-(double)(float)-x.lo, (float)x.hi};
            /* Other nodes pay for flushing their results, but a product with 1 is only a copy. */
            if (x.lo < EL_RUNTIME_FLUSH && x.hi > -EL_RUNTIME_FLUSH)
                x = el_itv_join(x, el_itv_point(0));
            moved = x.lo < x.hi ? 0x1p-24 * el_itv_magnitude(x) + EL_RUNTIME_FLUSH : 0;
        }
        input->bounds[i] = x;
        input->intercepts[i] = (el_itv){-moved, moved};
        input->tight[i] = true;
    }
    summarise(analysis, 0);
}

void el_open_node(el_analysis *analysis, const el_itv *known)
{
    const el_node *node = analysis->network->nodes[analysis->analysed];
    el_layer *layer = &analysis->layers[analysis->analysed];
    el_itv limits =
        analysis->options.float32_runtime ? (el_itv){-INFINITY, INFINITY} : node->limits;
    place_layer(analysis, analysis->analysed);
    layer->relaxation = analysis->options.relaxation;
    layer->undefined = false;
    for (size_t i = 0; i < node->size; i++)
        layer->bounds[i] = known ? known[i] : limits;
    for (size_t i = 0; known && i < node->size && (limits.lo > -INFINITY || limits.hi < INFINITY);
         i++)
        el_meet(&layer->bounds[i], limits, &analysis->empty);
    memset(layer->tight, node->box_is_best && el_region_is_box(analysis->region), node->size);
}

el_status el_enclose_node(el_analysis *analysis, size_t node)
{
    if (node >= analysis->spoiled)
        return EL_OK;
    el_site site = el_site_of(analysis, node, &analysis->desks[0].space, EL_NONE);
    el_layer *layer = site.layer;
    layer->underflow = layer->noise = layer->reach = layer->scaled = 0;
    layer->one_sided = false;
    el_status status = site.node->op->enclose(&site);
    analysis->mirrored &= !layer->one_sided;
    if (status == EL_OK)
        summarise(analysis, node);
    return status;
}

void el_copy_bounds(const el_analysis *analysis, size_t node, double *lower, double *upper)
{
    bool known = node < analysis->spoiled;
    for (size_t i = 0; i < analysis->network->nodes[node]->size; i++) {
        lower[i] = known ? analysis->layers[node].bounds[i].lo : -INFINITY;
        upper[i] = known ? analysis->layers[node].bounds[i].hi : INFINITY;
    }
}

size_t el_neuron_count(const el_network *network)
{
    size_t count = 0;
    for (size_t n = 0; n < network->count; n++)
        count += network->nodes[n]->size;
    return count;
}

void el_save_bounds(const el_analysis *analysis, el_itv *saved)
{
    for (size_t n = 0; n < analysis->network->count; n++)
        for (size_t i = 0; i < analysis->network->nodes[n]->size; i++)
            *saved++ = n < analysis->spoiled ? analysis->layers[n].bounds[i]
                                             : (el_itv){-INFINITY, INFINITY};
}
