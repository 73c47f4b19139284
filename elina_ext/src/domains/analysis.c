/* The life of an analysis, and its forward pass. */
#include "domains/analysis.h"

#include "domains/walk.h"
#include "support/parallel.h"

#include <stdlib.h>
#include <string.h>

static bool allocate_layer(el_layer *layer, const el_node *node)
{
    size_t n = node->size;
    el_itv *block = malloc(n * (3 * sizeof(el_itv) + sizeof(el_carriers) + 2 * sizeof(bool)));
    if (!block)
        return false;
    bool weighted = node->kind == EL_CONV || node->kind == EL_SPARSE;
    *layer = (el_layer){.bounds = block, .cuts = block + n, .carriers = (void *)(block + 3 * n)};
    *(weighted ? &layer->noise : &layer->slopes) = block + 2 * n;
    layer->live = (bool *)(layer->carriers + n);
    layer->tight = layer->live + n;
    return true;
}

/* Each scale that a runtime folds into a sum rounds the sum's weights again, and each addend that
 * it moves there rounds the partial sums. Those may be far larger than the result, so the later
 * node's own error does not cover this. */
static void count_folds(el_analysis *analysis)
{
    enum { PER_SCALE = 4 }; /* a batch normalisation adds, takes a root, divides and multiplies */
    el_layer *layers = analysis->layers;
    for (size_t n = analysis->network->count; n-- > 1;) {
        const el_node *node = analysis->network->nodes[n];
        bool sum = node->kind == EL_SUM;
        if (!sum && !(node->kind == EL_SPARSE && node->fan_in <= 1))
            continue;
        size_t sources[] = {node->source, sum ? node->other : node->source};
        for (int k = 0; k < 2; k++) {
            size_t addends = analysis->network->nodes[sources[1 - k]]->fused + 1;
            size_t folds = layers[n].refolded + (sum ? addends : node->copies ? 0 : PER_SCALE);
            folds = folds < EL_MAX_WEIGHTS ? folds : EL_MAX_WEIGHTS;
            if (layers[sources[k]].refolded < folds)
                layers[sources[k]].refolded = folds;
        }
    }
}

el_status el_analysis_grow(el_analysis *analysis)
{
    size_t count = analysis->network->count;
    if (analysis->allocated == count)
        return EL_OK;
    for (size_t i = 0; i < el_thread_count(&analysis->options); i++) {
        el_patch **rows = realloc(analysis->walkers[i].rows, count * sizeof *rows);
        if (!rows)
            return EL_ERROR_MEMORY;
        analysis->walkers[i].rows = rows;
    }
    el_layer *layers = realloc(analysis->layers, count * sizeof *layers);
    if (!layers)
        return EL_ERROR_MEMORY;
    analysis->layers = layers;
    for (; analysis->allocated < count; analysis->allocated++)
        if (!allocate_layer(&layers[analysis->allocated],
                            analysis->network->nodes[analysis->allocated]))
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
    analysis->walkers = calloc(threads, sizeof(el_walker));
    for (size_t i = 0; analysis->walkers && i < threads; i++)
        analysis->walkers[i] = (el_walker){.analysis = analysis, .space = {.kernel = kernel}};
    if (!analysis->walkers || el_analysis_grow(analysis) != EL_OK) {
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
    for (size_t i = 0; analysis->walkers && i < el_thread_count(&analysis->options); i++) {
        el_workspace_free(&analysis->walkers[i].space);
        free(analysis->walkers[i].rows);
    }
    for (size_t n = 0; n < analysis->allocated; n++)
        free(analysis->layers[n].bounds);
    free(analysis->walkers);
    free(analysis->layers);
    free(analysis);
}

bool el_box_valid(size_t size, const double *lower, const double *upper)
{
    for (size_t i = 0; i < size; i++)
        if (!(lower[i] <= upper[i]))
            return false;
    return true;
}

void el_summarise_node(el_analysis *analysis, size_t node)
{
    el_layer *layer = &analysis->layers[node];
    size_t size = analysis->network->nodes[node]->size;
    /* A float32 runtime is only covered while none of its values can overflow. */
    double limit = analysis->options.float32_runtime ? 0x1p127 : 0x1p1023, peak = 0;
    bool finite = true;
    for (size_t i = 0; i < size; i++) {
        double magnitude = el_itv_magnitude(layer->bounds[i]);
        peak = magnitude > peak ? magnitude : peak;
        layer->live[i] = magnitude > 0;
        finite &= isfinite(layer->cuts[i].lo) && isfinite(layer->cuts[i].hi);
    }
    layer->peak = peak;
    if ((!finite || !(peak < limit)) && node < analysis->overflowed) {
        analysis->overflowed = node;
        analysis->strained = true;
    }
}

void el_analysis_start(el_analysis *analysis, const double *lower, const double *upper)
{
    el_layer *input = &analysis->layers[0];
    size_t size = analysis->network->nodes[0]->size;
    analysis->mirrored = analysis->options.relaxation & EL_RELAX_PARALLEL;
    analysis->analysed = 1;
    analysis->overflowed = EL_NONE;
    analysis->strained = analysis->empty = false;
    for (size_t i = 0; i < size; i++) {
        input->bounds[i] = el_input_range(&analysis->options, lower[i], upper[i]);
        input->cuts[i] = (el_itv){0, 0};
        input->tight[i] = true;
    }
    el_summarise_node(analysis, 0);
}

el_status el_analysis_step(el_analysis *analysis, const el_itv *known)
{
    size_t index = analysis->analysed;
    const el_node *node = analysis->network->nodes[index];
    el_layer *layer = &analysis->layers[index];
    el_status status = EL_OK;
    if (el_stop_reached(analysis->options.stop))
        return EL_STOPPED;
    if (index < analysis->overflowed && (node->kind == EL_ACTIVATION || node->kind == EL_MAX))
        status = el_tighten(analysis, node->source, node->kind == EL_ACTIVATION ? node : NULL);
    layer->relaxation = analysis->options.relaxation;
    for (size_t i = 0; i < node->size; i++)
        layer->bounds[i] = known ? known[i] : (el_itv){-INFINITY, INFINITY};
    memset(layer->tight, node->box_is_best || node->kind == EL_MAX, node->size);
    if (status == EL_OK && index < analysis->overflowed)
        status = el_enclose_node(analysis, index);
    analysis->analysed += status == EL_OK;
    return status;
}

el_status el_analysis_reach(el_analysis *analysis, size_t node)
{
    el_status status = el_analysis_grow(analysis);
    while (status == EL_OK && analysis->analysed <= node)
        status = el_analysis_step(analysis, NULL);
    return status;
}

void el_copy_bounds(const el_analysis *analysis, size_t node, double *lower, double *upper)
{
    bool known = node < analysis->overflowed;
    for (size_t i = 0; i < analysis->network->nodes[node]->size; i++) {
        lower[i] = known ? analysis->layers[node].bounds[i].lo : -INFINITY;
        upper[i] = known ? analysis->layers[node].bounds[i].hi : INFINITY;
    }
}
