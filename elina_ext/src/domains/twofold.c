#include "domains/twofold.h"

#include "domains/apart.h"
#include "numbers/twofold.h"
#include "support/parallel.h"

#include <stdlib.h>

/* The multiply-adds of one job: about a millisecond, so that a stop is seen soon. */
static const double JOB_WORK = 2e6, NEURON_WORK = 50;

typedef struct {
    const el_options *options;
    el_workspace *spaces; /* one for each thread */
    el_apart apart;

    const el_node *node;
    const el_twofold *in[EL_MAX_SOURCES];
    el_twofold *out;
    size_t step; /* the neurons of one job */
} pass;

static el_status run_pixels(void *context, size_t job, size_t worker)
{
    const pass *p = context;
    size_t first = job * p->step, end = first + p->step;
    if (el_stop_reached(p->options->stop))
        return EL_STOPPED;
    return p->node->op->twofold(&p->spaces[worker], p->node, p->in, first,
                                end < p->node->size ? end : p->node->size, p->out);
}

/* For an operator that has only doubles. */
static el_status run_in_doubles(pass *p)
{
    const el_node *node = p->node;
    el_itv *sources[EL_MAX_SOURCES] = {0};
    el_status status = EL_OK;
    for (size_t k = 0; k < node->source_count; k++) {
        if (!(sources[k] = malloc(node->source_sizes[k] * sizeof(el_itv))))
            status = EL_ERROR_MEMORY;
        for (size_t i = 0; sources[k] && i < node->source_sizes[k]; i++)
            sources[k][i] = el_twofold_range(p->in[k][i]);
    }
    if (status == EL_OK)
        status = el_enclose_apart(&p->apart, p->spaces, node, sources);
    for (size_t i = 0; status == EL_OK && i < node->size; i++)
        p->out[i] = p->apart.layer.undefined ? (el_twofold){0, 0, INFINITY}
                                             : el_twofold_of(0, p->apart.layer.bounds[i]);
    for (size_t k = 0; k < node->source_count; k++)
        free(sources[k]);
    return status;
}

static el_status run_node(pass *p, const el_node *node, el_twofold *const *values, el_twofold *out)
{
    p->node = node;
    p->out = out;
    for (size_t k = 0; k < node->source_count; k++)
        p->in[k] = values[node->sources[k]];
    if (!node->op->twofold)
        return run_in_doubles(p);
    double pixel_work = (double)node->grid.channels * ((double)node->fan_in + NEURON_WORK);
    p->step = ((size_t)(JOB_WORK / pixel_work) + 1) * node->grid.channels;
    return el_run_nested_jobs(el_thread_count(p->options), (node->size + p->step - 1) / p->step,
                              run_pixels, p);
}

static bool all_finite(const el_twofold *values, size_t count)
{
    bool finite = true;
    for (size_t i = 0; i < count; i++)
        finite &= fabs(values[i].head) + fabs(values[i].tail) + values[i].radius < 0x1p1000;
    return finite;
}

static el_status run_nodes(pass *p, const el_network *network, const el_region *region,
                           const size_t *readers, el_twofold **values, el_itv *outputs)
{
    for (size_t n = 0; n < network->count; n++) {
        const el_node *node = network->nodes[n];
        if (!(values[n] = malloc(node->size * sizeof(el_twofold))))
            return EL_ERROR_MEMORY;
        for (size_t i = 0; n == 0 && i < node->size; i++)
            values[0][i] = el_region_twofold(region, i);
        el_status status = n ? run_node(p, node, values, values[n]) : EL_OK;
        if (status != EL_OK || !all_finite(values[n], node->size))
            return status;
        for (size_t k = 0; k < node->source_count; k++)
            if (readers[node->sources[k]] == n) {
                free(values[node->sources[k]]);
                values[node->sources[k]] = NULL;
            }
    }
    for (size_t i = 0; i < network->nodes[el_last_node(network)]->size; i++)
        outputs[i] = el_twofold_range(values[el_last_node(network)][i]);
    return EL_OK;
}

el_status el_enclose_twofold(const el_network *network, const el_options *options,
                             const el_region *region, el_itv *outputs)
{
    const el_kernel *kernel = el_kernel_find(options->kernel, EL_DOUBLE);
    if (!kernel)
        return EL_ERROR_ARGUMENT;
    for (size_t i = 0; i < network->nodes[el_last_node(network)]->size; i++)
        outputs[i] = (el_itv){-INFINITY, INFINITY};
    if (options->float32_runtime)
        return EL_OK;
    size_t threads = el_thread_count(options), *readers = el_last_readers(network);
    el_twofold **values = calloc(network->count, sizeof *values);
    pass p = {.options = options, .spaces = calloc(threads, sizeof(el_workspace))};
    for (size_t i = 0; p.spaces && i < threads; i++)
        p.spaces[i].kernel = kernel;
    el_status status = readers && values && p.spaces
                           ? run_nodes(&p, network, region, readers, values, outputs)
                           : EL_ERROR_MEMORY;
    for (size_t n = 0; values && n < network->count; n++)
        free(values[n]);
    for (size_t i = 0; p.spaces && i < threads; i++)
        el_workspace_free(&p.spaces[i]);
    el_apart_free(&p.apart);
    free(p.spaces);
    free(values);
    free(readers);
    return status;
}
