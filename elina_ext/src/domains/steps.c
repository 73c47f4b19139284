/* The exported calls on one analysis. Each checks its arguments, and does its work as a job so
 * that it runs in the sound environment. */
#include "domains/tighten.h"
#include "support/parallel.h"

typedef struct call {
    el_status (*work)(const struct call *call);
    el_analysis *analysis;
    size_t node, other, count;
    const double *in, *in_too;
    double *out, *out_too;
} call;

static el_status reach_then_work(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    const call *c = context;
    el_status status = el_analysis_reach(c->analysis, c->node);
    return status == EL_OK && c->work ? c->work(c) : status;
}

static size_t node_size(const el_analysis *analysis, size_t node)
{
    return analysis ? el_network_node_size(analysis->network, node) : 0;
}

static el_status run(call c)
{
    return node_size(c.analysis, c.node) ? el_run_jobs(1, 1, reach_then_work, &c)
                                         : EL_ERROR_ARGUMENT;
}

static el_status start(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    el_analysis *analysis = context;
    el_analysis_start(analysis, analysis->own_region);
    return EL_OK;
}

el_status el_analysis_new(const el_network *network, const el_options *options,
                          const el_region *region, el_analysis **analysis)
{
    if (!network || !options || !analysis || el_region_inputs(region) != network->nodes[0]->size)
        return EL_ERROR_ARGUMENT;
    *analysis = NULL;
    el_type type = options->precision == EL_FLOAT32 ? EL_SINGLE : EL_DOUBLE;
    el_status status = el_analysis_make(network, options, type, analysis);
    if (status == EL_OK)
        status = el_region_copy(region, &(*analysis)->own_region);
    if (status == EL_OK)
        status = el_run_jobs(1, 1, start, *analysis);
    if (status != EL_OK) {
        el_analysis_free(*analysis);
        *analysis = NULL;
    }
    return status;
}

el_status el_analysis_set_relaxation(el_analysis *analysis, unsigned relaxation)
{
    if (!analysis)
        return EL_ERROR_ARGUMENT;
    el_status status = run((call){.analysis = analysis, .node = analysis->network->count - 1});
    if (status == EL_OK)
        analysis->options.relaxation = relaxation;
    return status;
}

static el_status read_bounds(const call *c)
{
    el_status status = el_tighten(c->analysis, c->node);
    if (status == EL_OK)
        el_copy_bounds(c->analysis, c->node, c->out, c->out_too);
    return status;
}

el_status el_analysis_bounds(el_analysis *analysis, size_t node, double *lower, double *upper)
{
    if (!lower || !upper)
        return EL_ERROR_ARGUMENT;
    return run((call){read_bounds, analysis, node, .out = lower, .out_too = upper});
}

static el_status restrict_neuron(const call *c)
{
    el_itv *bounds = &c->analysis->layers[c->node].bounds[c->other], more = {*c->in, *c->in_too};
    if (!(more.lo <= more.hi && more.lo <= bounds->hi && bounds->lo <= more.hi))
        return EL_ERROR_ARGUMENT;
    el_meet(bounds, more, &c->analysis->empty);
    c->analysis->layers[c->node].narrowed_at = ++c->analysis->clock;
    return EL_OK;
}

el_status el_analysis_restrict(el_analysis *analysis, size_t node, size_t neuron, double lower,
                               double upper)
{
    if (neuron >= node_size(analysis, node))
        return EL_ERROR_ARGUMENT;
    return run((call){restrict_neuron, analysis, node, neuron, .in = &lower, .in_too = &upper});
}

static el_rows dense_rows(const call *c)
{
    return (el_rows){node_size(c->analysis, c->node), NULL, c->in};
}

static el_status minimise(const call *c)
{
    if (!el_all_finite(c->in, c->count * node_size(c->analysis, c->node)))
        return EL_ERROR_NOT_FINITE;
    return el_minimise(c->analysis, c->node, c->count, dense_rows(c), c->out, NULL);
}

el_status el_analysis_minimise(el_analysis *analysis, size_t node, size_t count, const double *rows,
                               double *least)
{
    if (count && (!rows || !least))
        return EL_ERROR_ARGUMENT;
    return run((call){minimise, analysis, node, .count = count, .in = rows, .out = least});
}

/* The linear bounds of the rows first to first + count - 1, which fit one block. */
static el_status linear_block(const call *c, size_t first, size_t count)
{
    size_t width = node_size(c->analysis, c->other);
    el_walk walk;
    el_walk_begin(&walk, c->analysis, 0, c->node, count);
    el_status status = el_walk_add_negated(&walk, c->node, dense_rows(c), first, count);
    if (status == EL_OK)
        status = el_walk_run(&walk, c->other);
    const el_patch *rows = walk.rows[c->other];
    for (size_t r = 0; status == EL_OK && r < count; r++) {
        if (!isfinite(walk.constants.upper[r]))
            continue;
        c->out_too[first + r] = -walk.constants.upper[r];
        for (size_t s = 0; rows && s < rows->count; s++)
            c->out[(first + r) * width + rows->neurons[s]] = -el_patch_get(walk.space, rows, s, r);
    }
    return status;
}

static el_status linear(const call *c)
{
    if (!el_all_finite(c->in, c->count * node_size(c->analysis, c->node)))
        return EL_ERROR_NOT_FINITE;
    for (size_t i = 0; i < c->count * node_size(c->analysis, c->other); i++)
        c->out[i] = 0;
    for (size_t r = 0; r < c->count; r++)
        c->out_too[r] = -INFINITY;
    el_status status = EL_OK;
    size_t most = c->analysis->kernel->max_lanes;
    for (size_t first = 0; status == EL_OK && first < c->count && c->node < c->analysis->spoiled;
         first += most)
        status = linear_block(c, first, c->count - first < most ? c->count - first : most);
    return status;
}

el_status el_analysis_linear(el_analysis *analysis, size_t node, size_t target, size_t count,
                             const double *rows, double *slopes, double *intercepts)
{
    if (target > node || (count && (!rows || !slopes || !intercepts)))
        return EL_ERROR_ARGUMENT;
    return run((call){linear, analysis, node, target, count, rows, NULL, slopes, intercepts});
}
