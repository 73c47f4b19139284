/* Many queries at once, each in float32 first and in float64 where rounding mattered. */
#include "domains/analysis.h"
#include "support/clock.h"
#include "support/parallel.h"

#include <stdlib.h>

/* A margin this many times its estimated noise below zero is not rescued by float64. */
static const double NOISE_REACH = 4;

/* One thread's analyses, made when first needed and reused from query to query. */
typedef struct {
    el_analysis *analyses[EL_TYPE_COUNT];
    double *noise;
} desk;

typedef struct {
    const el_network *network;
    el_options options;
    const el_queries *queries;
    const el_answers *answers;
    size_t inputs, outputs;
    desk *desks;
} batch;

static el_status analyse(const batch *all, desk *at, size_t query, el_type type)
{
    const el_queries *q = all->queries;
    size_t last = all->network->count - 1;
    el_status status = at->analyses[type] ? EL_OK
                                          : el_analysis_make(all->network, &all->options, type,
                                                             &at->analyses[type]);
    if (status != EL_OK)
        return status;
    el_analysis *analysis = at->analyses[type];
    el_analysis_start(analysis, q->lower + query * all->inputs, q->upper + query * all->inputs);
    status = el_analysis_reach(analysis, last);
    /* Tight outputs help the rows only after an activation, and no margin may depend on whether
     * the outputs were asked for. */
    if (status == EL_OK && all->network->nodes[last]->kind == EL_ACTIVATION)
        status = el_tighten(analysis, last, NULL);
    return status;
}

static el_status find_margins(const batch *all, desk *at, size_t query, el_type type)
{
    const el_queries *q = all->queries;
    size_t rows = q->row_count;
    el_status status = analyse(all, at, query, type);
    if (status == EL_OK && rows) {
        double *margins = all->answers->margins + query * rows;
        status = el_minimise(at->analyses[type], all->network->count - 1, rows,
                             q->rows + query * rows * all->outputs, margins, at->noise);
        for (size_t r = 0; r < rows; r++)
            margins[r] = -(-margins[r] - q->offsets[query * rows + r]);
    }
    return status;
}

static bool may_repeat(const batch *all, el_type type)
{
    return all->options.precision == EL_AUTO && type == EL_SINGLE;
}

/* Follows find_margins. Tight outputs may show a roughness that the margins did not. */
static el_status find_outputs(const batch *all, desk *at, size_t query, el_type type)
{
    size_t last = all->network->count - 1;
    el_status status = el_tighten(at->analyses[type], last, NULL);
    if (status == EL_OK && may_repeat(all, type) && el_too_rough(at->analyses[type])) {
        status = analyse(all, at, query, EL_DOUBLE);
        return status == EL_OK ? find_outputs(all, at, query, EL_DOUBLE) : status;
    }
    el_copy_bounds(at->analyses[type], last, all->answers->lower + query * all->outputs,
                   all->answers->upper + query * all->outputs);
    return status;
}

/* Whether float64 could change what the float32 analysis of a query says. */
static bool rounding_mattered(const batch *all, const desk *at, size_t query)
{
    const el_analysis *analysis = at->analyses[EL_SINGLE];
    size_t rows = all->queries->row_count, worst = 0;
    if (el_too_rough(analysis))
        return true;
    if (!rows)
        return false;
    const double *margins = all->answers->margins + query * rows;
    for (size_t r = 1; r < rows; r++)
        worst = margins[r] < margins[worst] ? r : worst;
    return margins[worst] <= 0 && margins[worst] >= -NOISE_REACH * at->noise[worst];
}

static el_status run_query(void *context, size_t query, size_t worker)
{
    const batch *all = context;
    const el_queries *q = all->queries;
    desk *at = &all->desks[worker];
    double started = el_now();
    const double *lower = q->lower + query * all->inputs, *upper = q->upper + query * all->inputs;
    size_t rows = q->row_count;
    if (!el_box_valid(all->inputs, lower, upper))
        return EL_ERROR_ARGUMENT;
    if (rows && (!el_all_finite(q->rows + query * rows * all->outputs, rows * all->outputs) ||
                 !el_all_finite(q->offsets + query * rows, rows)))
        return EL_ERROR_NOT_FINITE;
    if (!at->noise && !(at->noise = calloc(rows + 1, sizeof *at->noise)))
        return EL_ERROR_MEMORY;

    el_type type = el_first_type(all->options.precision, all->inputs, lower, upper);
    el_status status = find_margins(all, at, query, type);
    if (status == EL_OK && may_repeat(all, type) && rounding_mattered(all, at, query)) {
        type = EL_DOUBLE;
        status = find_margins(all, at, query, type);
    }
    if (status == EL_OK && all->answers->lower)
        status = find_outputs(all, at, query, type);
    if (all->answers->seconds)
        all->answers->seconds[query] = el_now() - started;
    return status;
}

el_status el_bound(const el_network *network, const el_options *options, const el_queries *queries,
                   const el_answers *answers)
{
    if (!network || !options || !queries || !answers || !answers->lower != !answers->upper)
        return EL_ERROR_ARGUMENT;
    if (queries->count == 0)
        return EL_OK;
    if (!queries->lower || !queries->upper ||
        (queries->row_count && (!queries->rows || !queries->offsets || !answers->margins)))
        return EL_ERROR_ARGUMENT;
    size_t threads = el_thread_count(options);
    size_t desks = queries->count < threads ? queries->count : threads;
    batch all = {network, *options, queries, answers, network->nodes[0]->size,
                 network->nodes[network->count - 1]->size, calloc(desks, sizeof(desk))};
    if (!all.desks)
        return EL_ERROR_MEMORY;
    all.options.threads = threads / desks;
    el_status status = el_run_jobs(desks, queries->count, run_query, &all);
    for (size_t i = 0; i < desks; i++) {
        for (int type = 0; type < EL_TYPE_COUNT; type++)
            el_analysis_free(all.desks[i].analyses[type]);
        free(all.desks[i].noise);
    }
    free(all.desks);
    return status;
}
