#include "domains/tighten.h"

#include "domains/blocks.h"
#include "domains/cone.h"
#include "domains/forward.h"
#include "graph/rounding.h"
#include "support/parallel.h"

#include <stdlib.h>

typedef struct {
    el_analysis *analysis;
    size_t node;
    el_blocks blocks;
    el_itv *found; /* for each neuron of the blocks; the walks read the analysis meanwhile */
} neuron_task;

static el_status bound_neurons(void *context, size_t block, size_t worker)
{
    const neuron_task *task = context;
    size_t first = task->blocks.starts[block], count = task->blocks.starts[block + 1] - first;
    bool both = !task->analysis->mirrored;
    if (el_stop_reached(task->analysis->options.hurry)) {
        for (size_t j = 0; j < count; j++)
            task->found[first + j] = (el_itv){-INFINITY, INFINITY};
        return EL_OK;
    }
    el_walk walk;
    el_walk_begin(&walk, task->analysis, worker, task->node, both ? 2 * count : count);
    walk.constants.mirror = !both;
    el_status status = el_walk_add(
        &walk, task->node, el_unit_rows(walk.space, task->blocks.neurons + first, count, both));
    if (status == EL_OK)
        status = el_walk_run(&walk, EL_NONE);
    for (size_t j = 0; status == EL_OK && j < count; j++) {
        double neg_lo = both ? walk.constants.upper[count + j] : walk.constants.negated[j];
        task->found[first + j] = (el_itv){-neg_lo, walk.constants.upper[j]};
    }
    return status;
}

static el_status walk_from(el_analysis *analysis, size_t node, const bool *wanted)
{
    neuron_task task = {.analysis = analysis, .node = node};
    size_t rows = analysis->mirrored ? 1 : 2;
    el_status status = el_blocks_make(&task.blocks, analysis->kernel,
                                      analysis->network->nodes[node]->grid, wanted, rows);
    size_t count = status == EL_OK ? task.blocks.starts[task.blocks.count] : 0;
    if (count && !(task.found = malloc(count * sizeof *task.found)))
        status = EL_ERROR_MEMORY;
    if (status == EL_OK)
        status = el_run_nested_jobs(el_walk_threads(analysis, node, rows * count),
                                    task.blocks.count, bound_neurons, &task);
    el_layer *layer = &analysis->layers[node];
    for (size_t j = 0; status == EL_OK && j < count; j++)
        el_meet(&layer->bounds[task.blocks.neurons[j]], task.found[j], &analysis->empty);
    layer->narrowed_at = ++analysis->clock;
    layer->width = 0;
    for (size_t i = 0; i < analysis->network->nodes[node]->size; i++)
        layer->width += layer->bounds[i].hi - layer->bounds[i].lo;
    el_blocks_free(&task.blocks);
    free(task.found);
    return status;
}

/* Narrows the `wanted` neurons, and unmarks those that were past narrowing. */
static el_status tighten(el_analysis *analysis, size_t index, bool *wanted)
{
    const el_node *node = analysis->network->nodes[index];
    el_layer *layer = &analysis->layers[index];
    const bool *cone = el_cone_at(analysis, index);
    bool any = false;
    for (size_t i = 0; index < analysis->spoiled && i < node->size; i++) {
        wanted[i] = wanted[i] && !layer->tight[i] && (!cone || cone[i]) &&
                    el_varies(analysis->kernel->type, layer->bounds[i]);
        any |= wanted[i];
    }
    if (!any || el_stop_reached(analysis->options.hurry))
        return EL_OK;
    bool *earlier = node->op->defers ? calloc(node->source_sizes[0], 1) : NULL;
    el_status status = node->op->defers && !earlier ? EL_ERROR_MEMORY : EL_OK;
    if (earlier && node->op->defers(node, wanted, earlier)) {
        status = tighten(analysis, node->sources[0], earlier);
        if (status == EL_OK && analysis->layers[node->sources[0]].narrowed_at > layer->enclosed_at)
            status = el_enclose_node(analysis, index);
    } else if (status == EL_OK) {
        status = walk_from(analysis, index, wanted);
    }
    for (size_t i = 0; status == EL_OK && i < node->size; i++)
        layer->tight[i] |= wanted[i];
    free(earlier);
    return status;
}

/* Intervals start from the box round the region, which may be far larger. So they take the exact
 * range of the first affine layers over the region itself, as certified training does. A lean
 * analysis has not kept those layers. */
static bool leads_from_region(const el_analysis *analysis, size_t node)
{
    if (analysis->options.method == EL_METHOD_BACKWARD || analysis->lean ||
        el_region_is_box(analysis->region))
        return false;
    for (size_t n = 1; n <= node; n++)
        if (!analysis->network->nodes[n]->op->affine)
            return false;
    return true;
}

el_status el_tighten(el_analysis *analysis, size_t node)
{
    if (analysis->options.method == EL_METHOD_INTERVAL && !leads_from_region(analysis, node))
        return EL_OK;
    size_t size = analysis->network->nodes[node]->size;
    bool *wanted = malloc(size);
    el_status status =
        wanted ? tighten(analysis, node, memset(wanted, true, size)) : EL_ERROR_MEMORY;
    free(wanted);
    return status;
}

static el_status tighten_sources(el_analysis *analysis, size_t index)
{
    el_site site = el_site_of(analysis, index, &analysis->desks[0].space, EL_NONE);
    el_status status = EL_OK;
    for (size_t k = 0; status == EL_OK && k < site.node->source_count; k++) {
        bool *wanted = calloc(site.node->source_sizes[k], 1);
        if (wanted)
            site.node->op->depends(&site, k, wanted);
        status = wanted ? tighten(analysis, site.node->sources[k], wanted) : EL_ERROR_MEMORY;
        free(wanted);
    }
    return status;
}

el_status el_analysis_step(el_analysis *analysis, const el_itv *known)
{
    size_t index = analysis->analysed;
    el_status status = el_stop_reached(analysis->options.stop) ? EL_STOPPED : EL_OK;
    if (status == EL_OK && index < analysis->spoiled &&
        analysis->options.method == EL_METHOD_BACKWARD &&
        analysis->network->nodes[index]->op->depends)
        status = tighten_sources(analysis, index);
    const el_node *node = analysis->network->nodes[index];
    for (size_t k = 0; status == EL_OK && !node->op->affine && k < node->source_count; k++)
        if (leads_from_region(analysis, node->sources[k]))
            status = el_tighten(analysis, node->sources[k]);
    if (status != EL_OK)
        return status;
    el_open_node(analysis, known);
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

el_status el_analysis_run(el_analysis *analysis, const el_region *region, const el_itv *known)
{
    const el_network *network = analysis->network;
    el_status status = EL_OK;
    el_analysis_start(analysis, region);
    for (size_t n = 1; status == EL_OK && n < network->count; n++) {
        known = known ? known + network->nodes[n - 1]->size : NULL;
        status = el_analysis_step(analysis, known);
    }
    return status;
}

el_status el_analysis_run_screened(el_analysis *analysis, const el_region *region)
{
    el_itv *known = NULL;
    el_status status = EL_OK;
    if (!analysis->cone || analysis->options.method == EL_METHOD_FORWARD)
        status = el_forward_bounds(analysis->network, &analysis->options, region, &known);
    if (status == EL_OK)
        status = el_analysis_run(analysis, region, known);
    free(known);
    return status;
}

typedef struct {
    el_analysis *analysis;
    size_t node, count;
    el_rows rows;
    double *least, *noise;
} row_task;

double el_negated_over_box(el_rows rows, size_t row, const el_itv *box)
{
    double most = 0;
    for (size_t t = 0, at = row * rows.width; t < rows.width; t++, at++) {
        el_itv x = box[rows.columns ? rows.columns[at] : t];
        if (rows.weights[at] != 0)
            most += fabs(rows.weights[at]) * (rows.weights[at] > 0 ? -x.lo : x.hi);
    }
    return most;
}

/* Certified training moves its rows through the last layer, and bounds the rest by intervals. */
static size_t interval_floor(const el_network *network, size_t node)
{
    const el_node *last = network->nodes[node];
    return last->op && last->op->affine ? node - 1 : node;
}

static el_status bound_rows(void *context, size_t block, size_t worker)
{
    const row_task *task = context;
    el_analysis *analysis = task->analysis;
    size_t most = analysis->kernel->max_lanes, first = block * most;
    size_t count = task->count - first < most ? task->count - first : most;
    el_walk walk;
    el_walk_begin(&walk, analysis, worker, task->node, count);
    walk.measure = task->noise != NULL;
    if (analysis->options.method == EL_METHOD_INTERVAL && !leads_from_region(analysis, task->node))
        walk.floor = interval_floor(analysis->network, task->node);
    el_status status = el_walk_add_negated(&walk, task->node, task->rows, first, count);
    if (status == EL_OK)
        status = el_walk_run(&walk, EL_NONE);
    for (size_t r = 0; status == EL_OK && r < count; r++) {
        double boxed =
            el_negated_over_box(task->rows, first + r, analysis->layers[task->node].bounds);
        task->least[first + r] = -el_lesser(boxed, walk.constants.upper[r]);
        if (task->noise)
            task->noise[first + r] = walk.noise[r];
    }
    return status;
}

el_status el_minimise(el_analysis *analysis, size_t node, size_t count, el_rows rows, double *least,
                      double *noise)
{
    for (size_t r = 0; r < count; r++) {
        least[r] = -INFINITY;
        if (noise)
            noise[r] = INFINITY;
    }
    if (node >= analysis->spoiled)
        return EL_OK;
    row_task task = {analysis, node, count, rows, least, noise};
    size_t most = analysis->kernel->max_lanes;
    return el_run_nested_jobs(el_walk_threads(analysis, node, count), (count + most - 1) / most,
                              bound_rows, &task);
}
