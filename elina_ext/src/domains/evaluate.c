/* The network in plain arithmetic, with gradients: one lane for each point. */
#include "domains/evaluate.h"

#include "graph/network.h"
#include "support/parallel.h"

#include <fenv.h>
#include <stdlib.h>

/* Threads pay only for about a millisecond of work, which is this many multiply-adds forward. */
static const double WORTH_A_THREAD = 1e7, GRADIENT_COST = 2.5;

/* A copy of a weight costs about as much as this many uses of it. */
static const double LEAST_REUSE = 8;

/* One vector for each of so many neurons overflows the second cache several times. */
enum { LARGE_NODE = 1 << 16 };

typedef struct {
    el_patch *values, *rows;
    size_t last_reader; /* of the values */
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
    el_hooks hooks;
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

static void read_sources(const runner *r, const el_node *node, const el_patch *in[])
{
    for (size_t k = 0; k < node->source_count; k++)
        in[k] = r->records[node->sources[k]].values;
}

static el_status run_node(runner *r, const el_node *node, record *out)
{
    const el_patch *in[EL_MAX_SOURCES];
    read_sources(r, node, in);
    out->values = el_patch_whole(&r->space, node->size);
    return out->values ? node->op->evaluate(&r->space, node, in, out->values) : EL_ERROR_MEMORY;
}

static el_status run_backward(runner *r, const batch *all, el_points block)
{
    el_workspace *space = &r->space;
    for (size_t n = el_last_node(all->network); n > 0; n--) {
        const el_node *node = all->network->nodes[n];
        const el_patch *in[EL_MAX_SOURCES];
        el_patch *rows = r->records[n].rows, *out[EL_MAX_SOURCES] = {0};
        if (!rows)
            continue;
        if (el_stop_reached(all->stop))
            return EL_STOPPED;
        read_sources(r, node, in);
        el_hooks hooks = all->hooks;
        if (!hooks.gradient || !hooks.gradient(hooks.context, block, n, in, rows, out))
            node->op->gradient(space, node, in, rows, out);
        el_patch_release(space, rows);
        for (size_t k = 0; k < node->source_count; k++) {
            el_patch **waiting = &r->records[node->sources[k]].rows;
            if (!out[k] || !(*waiting = *waiting ? el_patch_add(space, *waiting, out[k]) : out[k]))
                return EL_ERROR_MEMORY;
        }
    }
    return EL_OK;
}

/* The chain rule reads the sources of a node that is not affine again, on its way back. */
static void find_last_readers(runner *r, const batch *all)
{
    for (size_t n = 0; n < all->network->count; n++) {
        const el_node *node = all->network->nodes[n];
        r->records[n] = (record){0};
        for (size_t k = 0; k < node->source_count; k++) {
            size_t *last = &r->records[node->sources[k]].last_reader;
            *last = *last == SIZE_MAX || (all->rows && !node->op->affine) ? SIZE_MAX : n;
        }
    }
}

static void release_sources(runner *r, const el_node *node, size_t reader)
{
    for (size_t k = 0; k < node->source_count; k++) {
        record *at = &r->records[node->sources[k]];
        if (at->last_reader == reader && at->values) {
            el_patch_release(&r->space, at->values);
            at->values = NULL;
        }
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
        if (all->hooks.watch) {
            const el_patch *in[EL_MAX_SOURCES];
            read_sources(r, node, in);
            all->hooks.watch(all->hooks.context, (el_points){&r->space, first, count}, n, in);
        }
        el_status status =
            el_stop_reached(all->stop) ? EL_STOPPED : run_node(r, node, &r->records[n]);
        if (status == EL_OK && all->known && all->known[n])
            status = exchange(&r->space, &r->records[n], all->known[n] + first * node->size, count,
                              node->size);
        if (status != EL_OK)
            return status;
        release_sources(r, node, n);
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
    find_last_readers(r, all);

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
    el_points block = {&r->space, first, count};
    status = r->records[last].rows ? run_backward(r, all, block) : EL_ERROR_MEMORY;
    if (status == EL_OK)
        write_lanes(&r->space, r->records[0].rows, all->gradients + first * inputs, count, inputs);
    return status;
}

static size_t largest_node(const el_network *network)
{
    size_t largest = 0;
    for (size_t n = 0; n < network->count; n++)
        largest = network->nodes[n]->size > largest ? network->nodes[n]->size : largest;
    return largest;
}

/* Whether to run each point alone. That copies the weights for each, which pays where they serve
 * many pixels; and it spares a large image the memory of a whole block. The values are the same. */
static bool one_by_one(const el_network *network, const el_kernel *kernel, size_t count)
{
    double weights = 0;
    for (size_t n = 1; n < network->count; n++)
        weights += (double)network->nodes[n]->grid.channels * (double)network->nodes[n]->fan_in;
    return network->nodes[el_last_node(network)]->work > LEAST_REUSE * weights &&
           (2 * count <= kernel->width || largest_node(network) > LARGE_NODE);
}

static el_status evaluate(const el_network *network, const el_options *options, size_t count,
                          const double *points, double *outputs, const double *rows,
                          double *gradients, double *const *known, el_hooks hooks)
{
    if (!network || !options || (count && (!points || !outputs || !rows != !gradients)))
        return EL_ERROR_ARGUMENT;
    const el_kernel *kernel =
        el_kernel_find(options->kernel, options->precision == EL_FLOAT32 ? EL_SINGLE : EL_DOUBLE);
    if (!kernel)
        return EL_ERROR_ARGUMENT;
    double work = network->nodes[network->count - 1]->work * (double)count;
    work *= rows ? GRADIENT_COST : 1;
    size_t threads = work > WORTH_A_THREAD ? el_thread_count(options) : 1;
    kernel = one_by_one(network, kernel, count) ? kernel->point : kernel;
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
                 .hooks = hooks,
                 .runners = calloc(threads, sizeof(runner))};
    size_t largest = largest_node(network);
    uint32_t *counting = all.runners ? malloc(largest * sizeof *counting) : NULL;
    if (!counting) {
        free(all.runners);
        return EL_ERROR_MEMORY;
    }
    for (size_t i = 0; i < largest; i++)
        counting[i] = (uint32_t)i;
    for (size_t i = 0; i < threads; i++)
        all.runners[i].space = (el_workspace){.kernel = kernel, .counting = counting};
    el_status status = el_run_jobs(threads, (count + all.block - 1) / all.block, run_block, &all);
    free(counting);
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
    return evaluate(network, options, count, points, outputs, rows, gradients, NULL, (el_hooks){0});
}

el_status el_evaluate_with(const el_network *network, const el_options *options, size_t count,
                           const double *points, double *outputs, const double *rows,
                           double *gradients, el_hooks hooks)
{
    return evaluate(network, options, count, points, outputs, rows, gradients, NULL, hooks);
}

el_status el_replay(const el_network *network, const el_options *options, size_t count,
                    double *const *known, double *outputs)
{
    if (!known)
        return EL_ERROR_ARGUMENT;
    return evaluate(network, options, count, known[0], outputs, NULL, NULL, known, (el_hooks){0});
}
