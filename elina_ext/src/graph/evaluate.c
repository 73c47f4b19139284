/* The network in plain arithmetic, with gradients: one lane for each point. */
#include "graph/linear.h"
#include "support/parallel.h"

#include <fenv.h>
#include <math.h>
#include <stdlib.h>

/* What is kept for one node. `slopes` holds an activation's derivatives, or for a max node the
 * place of the winner in its window. */
typedef struct {
    el_patch *values, *slopes, *rows;
    size_t last_reader;
} record;

typedef struct {
    el_workspace space;
    record *records;
} runner;

typedef struct {
    const el_network *network;
    const el_stop *stop;
    size_t count, block;
    const double *points, *rows;
    double *outputs, *gradients;
    double *const *known; /* see el_replay; or NULL */
    runner *runners;
} batch;

/* A patch of `size` neurons whose lanes are the `count` rows of a matrix, and zeros after those. */
static el_patch *read_lanes(el_workspace *space, const double *matrix, size_t count, size_t size)
{
    el_patch *patch = el_patch_whole(space, size);
    double lanes[EL_MAX_LANES] = {0};
    for (size_t i = 0; patch && i < size; i++) {
        for (size_t lane = 0; lane < count; lane++)
            lanes[lane] = matrix[lane * size + i];
        space->kernel->narrow(space->lanes, lanes, el_slot(space, patch, i));
    }
    return patch;
}

static void write_lanes(const el_workspace *space, const el_patch *patch, double *matrix,
                        size_t count, size_t size)
{
    for (size_t i = 0; i < count * size; i++)
        matrix[i] = 0;
    for (size_t s = 0; patch && s < patch->count; s++)
        for (size_t lane = 0; lane < count; lane++)
            matrix[lane * size + patch->neurons[s]] = el_patch_get(space, patch, s, lane);
}

static void take_greatest(const el_workspace *space, const el_node *node, size_t neuron,
                          const el_patch *source, double *values, double *places)
{
    double x[EL_MAX_LANES];
    for (size_t first = node->starts[neuron], t = first; t < node->starts[neuron + 1]; t++) {
        space->kernel->widen(space->lanes, el_slot(space, source, node->columns[t]), x);
        for (size_t lane = 0; lane < space->lanes; lane++)
            if (t == first || x[lane] > values[lane] || isnan(x[lane])) {
                values[lane] = x[lane];
                places[lane] = (double)(t - first);
            }
    }
}

static void run_nonlinear(const el_workspace *space, const el_node *node, const el_patch *source,
                          const record *out)
{
    double x[EL_MAX_LANES], values[EL_MAX_LANES], slopes[EL_MAX_LANES];
    for (size_t i = 0; i < node->size; i++) {
        if (node->kind == EL_MAX) {
            take_greatest(space, node, i, source, values, slopes);
        } else {
            space->kernel->widen(space->lanes, el_slot(space, source, i), x);
            el_estimate(el_node_function(node, i), space->lanes, x, values, slopes);
        }
        space->kernel->narrow(space->lanes, values, el_slot(space, out->values, i));
        if (out->slopes)
            space->kernel->narrow(space->lanes, slopes, el_slot(space, out->slopes, i));
    }
}

static el_status run_node(runner *r, const el_node *node, record *out, bool keep_slopes)
{
    el_workspace *space = &r->space;
    const el_patch *source = r->records[node->source].values;
    out->values = node->kind == EL_SUM ? el_patch_add(space, source, r->records[node->other].values)
                                       : el_patch_whole(space, node->size);
    if (!out->values)
        return EL_ERROR_MEMORY;
    if (node->kind == EL_CONV || node->kind == EL_SPARSE)
        return el_affine_forward(space, node, source, out->values);
    if (node->kind != EL_SUM) {
        if (keep_slopes && !(out->slopes = el_patch_whole(space, node->size)))
            return EL_ERROR_MEMORY;
        run_nonlinear(space, node, source, out);
    }
    return EL_OK;
}

/* The chain rule through an activation or a max node. */
static el_patch *differentiate(el_workspace *space, const el_node *node, const record *at)
{
    const el_patch *rows = at->rows;
    const uint32_t *slots = NULL;
    el_patch *out = node->kind == EL_MAX ? el_pattern_sources(space, node, rows, NULL, &slots)
                                         : el_patch_like(space, rows);
    double a[EL_MAX_LANES], slopes[EL_MAX_LANES];
    for (size_t s = 0; out && s < rows->count; s++) {
        space->kernel->widen(space->lanes, el_slot(space, rows, s), a);
        space->kernel->widen(space->lanes, el_slot(space, at->slopes, rows->neurons[s]), slopes);
        if (node->kind == EL_MAX) {
            const uint32_t *window = node->columns + node->starts[rows->neurons[s]];
            for (size_t lane = 0; lane < space->lanes; lane++) {
                size_t slot = slots[window[(size_t)slopes[lane]]];
                el_patch_set(space, out, slot, lane,
                             el_patch_get(space, out, slot, lane) + a[lane]);
            }
        } else {
            for (size_t lane = 0; lane < space->lanes; lane++)
                a[lane] *= slopes[lane];
            space->kernel->narrow(space->lanes, a, el_slot(space, out, s));
        }
    }
    return out;
}

/* Adds `rows` to those that wait at a node, and gives the patch up. */
static bool hand_over(el_workspace *space, record *to, el_patch *rows)
{
    if (rows && to->rows) {
        el_patch *sum = el_patch_add(space, to->rows, rows);
        el_patch_release(space, to->rows);
        el_patch_release(space, rows);
        rows = sum;
    }
    to->rows = rows;
    return rows;
}

static el_status run_backward(runner *r, const el_network *network)
{
    el_workspace *space = &r->space;
    for (size_t n = network->count - 1; n > 0; n--) {
        const el_node *node = network->nodes[n];
        el_patch *rows = r->records[n].rows;
        if (!rows)
            continue;
        if (node->kind == EL_SUM &&
            !hand_over(space, &r->records[node->other], el_patch_copy(space, rows)))
            return EL_ERROR_MEMORY;
        el_patch *back = node->kind == EL_SUM   ? el_patch_copy(space, rows)
                         : r->records[n].slopes ? differentiate(space, node, &r->records[n])
                                                : el_linear_back(space, node, rows, NULL);
        if (!hand_over(space, &r->records[node->source], back))
            return EL_ERROR_MEMORY;
        el_patch_release(space, rows);
    }
    return EL_OK;
}

static void release_if_read(runner *r, size_t node, size_t reader)
{
    record *at = &r->records[node];
    if (at->last_reader == reader && at->values) {
        el_patch_release(&r->space, at->values);
        at->values = NULL;
    }
}

/* Swaps a node's values with the `count` rows of a matrix. */
static el_status exchange(el_workspace *space, record *at, double *matrix, size_t count,
                          size_t size)
{
    el_patch *theirs = read_lanes(space, matrix, count, size);
    write_lanes(space, at->values, matrix, count, size);
    el_patch_release(space, at->values);
    at->values = theirs;
    return theirs ? EL_OK : EL_ERROR_MEMORY;
}

static el_status run_forward(runner *r, const batch *all, size_t first, size_t count)
{
    for (size_t n = 1; n < all->network->count; n++) {
        const el_node *node = all->network->nodes[n];
        el_status status = el_stop_reached(all->stop)
                               ? EL_STOPPED
                               : run_node(r, node, &r->records[n], all->rows != NULL);
        if (status == EL_OK && all->known && all->known[n])
            status = exchange(&r->space, &r->records[n], all->known[n] + first * node->size, count,
                              node->size);
        if (status != EL_OK)
            return status;
        release_if_read(r, node->source, n);
        if (node->kind == EL_SUM)
            release_if_read(r, node->other, n);
    }
    return EL_OK;
}

static el_status run_block(void *context, size_t index, size_t worker)
{
    const batch *all = context;
    const el_network *network = all->network;
    runner *r = &all->runners[worker];
    size_t first = index * all->block, last = network->count - 1;
    size_t count = all->count - first < all->block ? all->count - first : all->block;
    size_t inputs = network->nodes[0]->size, outputs = network->nodes[last]->size;
    if (!r->records && !(r->records = malloc(network->count * sizeof *r->records)))
        return EL_ERROR_MEMORY;
    for (size_t n = 0; n <= last; n++) {
        r->records[n] = (record){0};
        r->records[network->nodes[n]->source].last_reader = n;
        if (network->nodes[n]->kind == EL_SUM)
            r->records[network->nodes[n]->other].last_reader = n;
    }

    fesetround(FE_TONEAREST);
    el_workspace_reset(&r->space, count);
    r->records[0].values = read_lanes(&r->space, all->points + first * inputs, count, inputs);
    el_status status = r->records[0].values ? run_forward(r, all, first, count) : EL_ERROR_MEMORY;
    if (status == EL_OK)
        write_lanes(&r->space, r->records[last].values, all->outputs + first * outputs, count,
                    outputs);
    if (status != EL_OK || !all->rows)
        return status;
    r->records[last].rows = read_lanes(&r->space, all->rows + first * outputs, count, outputs);
    status = r->records[last].rows ? run_backward(r, network) : EL_ERROR_MEMORY;
    if (status == EL_OK)
        write_lanes(&r->space, r->records[0].rows, all->gradients + first * inputs, count, inputs);
    return status;
}

static el_status evaluate(const el_network *network, const el_options *options, size_t count,
                          const double *points, double *outputs, const double *rows,
                          double *gradients, double *const *known)
{
    if (!network || !options || (count && (!points || !outputs || !rows != !gradients)))
        return EL_ERROR_ARGUMENT;
    const el_kernel *kernel =
        el_kernel_find(options->kernel, options->precision == EL_FLOAT32 ? EL_SINGLE : EL_DOUBLE);
    if (!kernel)
        return EL_ERROR_ARGUMENT;
    /* Threads pay only if there is about a millisecond of work. */
    double work = network->nodes[network->count - 1]->work * (double)count;
    size_t threads = work > (rows ? 4e6 : 1e7) ? el_thread_count(options) : 1;
    size_t share = el_lanes_for(kernel, count / threads + 1);
    batch all = {.network = network,
                 .stop = options->stop,
                 .count = count,
                 .block = share < kernel->max_lanes ? share : kernel->max_lanes,
                 .points = points,
                 .rows = rows,
                 .outputs = outputs,
                 .gradients = gradients,
                 .known = known,
                 .runners = calloc(threads, sizeof(runner))};
    if (!all.runners)
        return EL_ERROR_MEMORY;
    for (size_t i = 0; i < threads; i++)
        all.runners[i].space.kernel = kernel;
    el_status status = el_run_jobs(threads, (count + all.block - 1) / all.block, run_block, &all);
    for (size_t i = 0; i < threads; i++) {
        el_workspace_free(&all.runners[i].space);
        free(all.runners[i].records);
    }
    free(all.runners);
    return status;
}

el_status el_evaluate(const el_network *network, const el_options *options, size_t count,
                      const double *points, double *outputs, const double *rows, double *gradients)
{
    return evaluate(network, options, count, points, outputs, rows, gradients, NULL);
}

el_status el_replay(const el_network *network, const el_options *options, size_t count,
                    double *const *known, double *outputs)
{
    return known ? evaluate(network, options, count, known[0], outputs, NULL, NULL, known)
                 : EL_ERROR_ARGUMENT;
}
