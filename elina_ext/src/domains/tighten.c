/* Bounds by back-substitution: on the neurons of a node, and on rows over it. */
#include "domains/blocks.h"
#include "support/parallel.h"

#include <stdlib.h>

typedef struct {
    el_analysis *analysis;
    size_t node;
    el_blocks blocks;
} neuron_task;

static el_status bound_neurons(void *context, size_t block, size_t worker)
{
    const neuron_task *task = context;
    el_analysis *analysis = task->analysis;
    el_walker *walker = &analysis->walkers[worker];
    const uint32_t *neurons = task->blocks.neurons + task->blocks.starts[block];
    size_t count = task->blocks.starts[block + 1] - task->blocks.starts[block];
    bool both = !analysis->mirrored;

    el_walk_begin(walker, task->node, both ? 2 * count : count);
    walker->mirror = !both;
    el_status status =
        el_walk_add(walker, task->node, el_unit_rows(&walker->space, neurons, count, both));
    if (status == EL_OK)
        status = el_walk(walker, EL_NONE);
    el_layer *layer = &analysis->layers[task->node];
    for (size_t j = 0; status == EL_OK && j < count; j++) {
        double neg_lo = both ? walker->constant[count + j] : walker->negated[j];
        el_narrow_bounds(analysis, &layer->bounds[neurons[j]],
                         (el_itv){-neg_lo, walker->constant[j]});
        layer->tight[neurons[j]] = true;
    }
    return status;
}

static el_status tighten_wanted(el_analysis *analysis, size_t node, const bool *wanted)
{
    neuron_task task = {.analysis = analysis, .node = node};
    size_t rows = analysis->mirrored ? 1 : 2;
    el_status status = el_blocks_make(&task.blocks, analysis->kernel,
                                      analysis->network->nodes[node]->grid, wanted, rows);
    if (status == EL_OK) {
        size_t threads =
            el_walk_threads(analysis, node, rows * task.blocks.starts[task.blocks.count]);
        status = el_run_nested_jobs(threads, task.blocks.count, bound_neurons, &task);
    }
    el_blocks_free(&task.blocks);
    return status;
}

el_status el_tighten(el_analysis *analysis, size_t index, const el_node *reader)
{
    if (index >= analysis->overflowed)
        return EL_OK;
    const el_node *node = analysis->network->nodes[index];
    const el_layer *layer = &analysis->layers[index];
    /* An activation's range over tight bounds is better than what its lines give. */
    size_t base = node->kind == EL_ACTIVATION ? node->source : index;
    const bool *tight = analysis->layers[base].tight;
    bool *wanted = malloc(node->size), any = false;
    if (!wanted)
        return EL_ERROR_MEMORY;
    for (size_t i = 0; i < node->size; i++) {
        wanted[i] = !tight[i] && layer->bounds[i].lo < layer->bounds[i].hi &&
                    !(reader && el_is_affine(el_node_function(reader, i), layer->bounds[i]));
        any |= wanted[i];
    }
    el_status status = any ? tighten_wanted(analysis, base, wanted) : EL_OK;
    free(wanted);
    return status == EL_OK && any && base != index ? el_enclose_node(analysis, index) : status;
}

typedef struct {
    el_analysis *analysis;
    size_t node, count;
    const double *rows;
    double *least, *noise;
} row_task;

/* Bounds -row . x from above, for all x in the box. */
static double negated_over_box(size_t size, const double *row, const el_itv *box)
{
    double most = 0;
    for (size_t i = 0; i < size; i++)
        most += fabs(row[i]) * (row[i] > 0 ? -box[i].lo : box[i].hi);
    return most;
}

static el_status bound_rows(void *context, size_t block, size_t worker)
{
    const row_task *task = context;
    el_analysis *analysis = task->analysis;
    el_walker *walker = &analysis->walkers[worker];
    size_t size = analysis->network->nodes[task->node]->size, most = analysis->kernel->max_lanes;
    size_t first = block * most, count = task->count - first < most ? task->count - first : most;
    const double *rows = task->rows + first * size;

    el_walk_begin(walker, task->node, count);
    walker->measure = task->noise != NULL;
    el_status status = el_walk_add_negated(walker, task->node, count, rows);
    if (status == EL_OK)
        status = el_walk(walker, EL_NONE);
    for (size_t r = 0; status == EL_OK && r < count; r++) {
        double boxed = negated_over_box(size, rows + r * size, analysis->layers[task->node].bounds);
        double best = fmin(fmin(boxed, walker->constant[r]), INFINITY);
        task->least[first + r] = -best;
        if (task->noise)
            task->noise[first + r] = walker->noise[r];
    }
    return status;
}

el_status el_minimise(el_analysis *analysis, size_t node, size_t count, const double *rows,
                      double *least, double *noise)
{
    for (size_t r = 0; r < count; r++) {
        least[r] = -INFINITY;
        if (noise)
            noise[r] = INFINITY;
    }
    if (node >= analysis->overflowed)
        return EL_OK;
    row_task task = {analysis, node, count, rows, least, noise};
    size_t most = analysis->kernel->max_lanes;
    return el_run_nested_jobs(el_walk_threads(analysis, node, count), (count + most - 1) / most,
                              bound_rows, &task);
}
