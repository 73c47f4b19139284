/* Many queries at once, each in float32 first and in float64 where rounding mattered. */
#include "domains/cone.h"
#include "domains/property.h"
#include "domains/tighten.h"
#include "domains/twofold.h"
#include "operators/unary.h"
#include "support/clock.h"
#include "support/parallel.h"

#include <stdlib.h>

/* A margin this many times its estimated noise below zero is not rescued by float64. */
static const double NOISE_REACH = 8;

/* One thread's analyses, made when first needed and reused from query to query. */
typedef struct {
    el_analysis *analyses[EL_TYPE_COUNT];
    double *noise;
} seat;

typedef struct {
    const el_network *network;
    el_options options;
    const el_queries *queries;
    const el_answers *answers;
    size_t outputs;
    seat *seats;
} batch;

static el_rows rows_of(const batch *all, size_t query)
{
    const el_property *p = &all->queries->property;
    size_t first = query * p->row_count * p->width;
    return (el_rows){p->width, p->columns + first, p->weights + first};
}

static el_status focus(const batch *all, el_analysis *analysis, size_t query)
{
    size_t count = all->queries->property.row_count;
    free(analysis->cone);
    analysis->cone = NULL;
    return all->options.focused && count ? el_cone_of(all->network, &analysis->desks[0].space,
                                                      rows_of(all, query), count, &analysis->cone)
                                         : EL_OK;
}

static el_status analyse(const batch *all, seat *at, size_t query, el_type type)
{
    size_t last = el_last_node(all->network);
    el_status status = at->analyses[type] ? EL_OK
                                          : el_analysis_make(all->network, &all->options, type,
                                                             &at->analyses[type]);
    if (status == EL_OK)
        status = focus(all, at->analyses[type], query);
    if (status != EL_OK)
        return status;
    at->analyses[type]->lean =
        all->options.method == EL_METHOD_INTERVAL && el_region_is_box(all->queries->regions[query]);
    status = el_analysis_run_screened(at->analyses[type], all->queries->regions[query]);
    /* Tight outputs help the rows only after a relaxation, and no margin may depend on whether the
     * outputs were asked for. */
    if (status == EL_OK && last && !all->network->nodes[last]->op->affine)
        status = el_tighten(at->analyses[type], last);
    return status;
}

static el_status find_margins(const batch *all, seat *at, size_t query, el_type type)
{
    const el_property *p = &all->queries->property;
    el_status status = analyse(all, at, query, type);
    if (status != EL_OK || !p->row_count)
        return status;
    size_t first = query * p->row_count;
    double *margins = all->answers->margins + first;
    status = el_minimise(at->analyses[type], el_last_node(all->network), p->row_count,
                         rows_of(all, query), margins, at->noise);
    for (size_t r = 0; r < p->row_count; r++)
        margins[r] = -(-margins[r] - p->offsets[first + r]);
    return status;
}

static bool may_repeat(const batch *all, el_type type)
{
    return all->options.precision == EL_AUTO && type == EL_SINGLE &&
           !el_stop_reached(all->options.hurry);
}

/* Follows find_margins. Tight outputs may show a roughness that the margins did not. */
static el_status find_outputs(const batch *all, seat *at, size_t query, el_type type)
{
    size_t last = el_last_node(all->network);
    el_status status = el_tighten(at->analyses[type], last);
    if (status == EL_OK && may_repeat(all, type) && el_too_rough(at->analyses[type])) {
        status = analyse(all, at, query, EL_DOUBLE);
        return status == EL_OK ? find_outputs(all, at, query, EL_DOUBLE) : status;
    }
    el_copy_bounds(at->analyses[type], last, all->answers->lower + query * all->outputs,
                   all->answers->upper + query * all->outputs);
    return status;
}

/* Whether float64 could change the verdict: some clause is open, and each such has a near miss. */
static bool rounding_mattered(const batch *all, const seat *at, size_t query)
{
    if (el_too_rough(at->analyses[EL_SINGLE]))
        return true;
    const el_property *p = &all->queries->property;
    const double *margins = p->row_count ? all->answers->margins + query * p->row_count : NULL;
    bool open = false;
    for (size_t c = 0; c < p->clause_count; c++) {
        bool holds = false, near = false;
        for (size_t k = p->clause_starts[c]; k < p->clause_starts[c + 1]; k++) {
            size_t r = p->members[k];
            holds |= el_row_holds(p, r, margins[r]);
            near |= margins[r] >= -NOISE_REACH * at->noise[r];
        }
        if (!holds && !near)
            return false;
        open |= !holds;
    }
    return open;
}

static void copy_slopes(const batch *all, el_analysis *analysis, size_t query)
{
    size_t neurons = 0;
    for (size_t n = 1; n < all->network->count; n++)
        neurons += el_unary_size(all->network->nodes[n]);
    float *next = all->answers->slopes + 2 * neurons * query;
    for (size_t n = 1; analysis->spoiled == EL_NONE && n < all->network->count; n++) {
        el_site site = el_site_of(analysis, n, NULL, EL_NONE);
        for (size_t i = 0, size = el_unary_size(site.node); i < size; i++) {
            *next++ = (float)el_unary_slopes(&site)[i].lo;
            *next++ = (float)el_unary_slopes(&site)[i].hi;
        }
    }
}

static el_status run_query(void *context, size_t query, size_t worker)
{
    const batch *all = context;
    const el_answers *answers = all->answers;
    seat *at = &all->seats[worker];
    double started = el_now();
    if (!at->noise && !(at->noise = calloc(all->queries->property.row_count + 1, sizeof(double))))
        return EL_ERROR_MEMORY;

    el_type type = el_first_type(all->options.precision, all->queries->regions[query]);
    el_status status = find_margins(all, at, query, type);
    if (status == EL_OK && may_repeat(all, type) && rounding_mattered(all, at, query)) {
        type = EL_DOUBLE;
        status = find_margins(all, at, query, type);
    }
    if (status == EL_OK && answers->undefined) {
        const el_analysis *analysis = at->analyses[type];
        answers->undefined[query] = analysis->spoiled == EL_NONE ? 0 : analysis->spoiled;
    }
    if (status == EL_OK && answers->slopes && all->options.method != EL_METHOD_INTERVAL)
        copy_slopes(all, at->analyses[type], query);
    if (status == EL_OK && answers->lower)
        status = find_outputs(all, at, query, type);
    if (answers->seconds)
        answers->seconds[query] = el_now() - started;
    return status;
}

static el_status run_twofold(void *context, size_t query, size_t worker)
{
    (void)worker;
    const batch *all = context;
    const el_answers *answers = all->answers;
    const el_property *p = &all->queries->property;
    double started = el_now();
    el_itv *box = malloc(all->outputs * sizeof *box);
    el_status status =
        box ? el_enclose_twofold(all->network, &all->options, all->queries->regions[query], box)
            : EL_ERROR_MEMORY;
    el_rows rows = {p->width, p->columns, p->weights};
    for (size_t r = query * p->row_count; status == EL_OK && r < (query + 1) * p->row_count; r++) {
        bool defined = el_itv_is_bounded(box[0]);
        answers->margins[r] =
            defined ? -(el_negated_over_box(rows, r, box) - p->offsets[r]) : -INFINITY;
    }
    for (size_t i = 0; status == EL_OK && answers->lower && i < all->outputs; i++) {
        answers->lower[query * all->outputs + i] = box[i].lo;
        answers->upper[query * all->outputs + i] = box[i].hi;
    }
    if (answers->undefined)
        answers->undefined[query] = 0;
    if (answers->seconds)
        answers->seconds[query] = el_now() - started;
    free(box);
    return status;
}

static el_status check(const el_network *network, const el_queries *queries,
                       const el_answers *answers)
{
    if (!queries->regions || (queries->property.row_count && !answers->margins))
        return EL_ERROR_ARGUMENT;
    for (size_t q = 0; q < queries->count; q++)
        if (el_region_inputs(queries->regions[q]) != network->nodes[0]->size)
            return EL_ERROR_ARGUMENT;
    return el_property_check(&queries->property, network->nodes[el_last_node(network)]->size,
                             queries->count);
}

el_status el_bound(const el_network *network, const el_options *options, const el_queries *queries,
                   const el_answers *answers)
{
    if (!network || !options || !queries || !answers || !answers->lower != !answers->upper)
        return EL_ERROR_ARGUMENT;
    el_status status = queries->count ? check(network, queries, answers) : EL_OK;
    if (status != EL_OK || !queries->count)
        return status;
    size_t threads = el_thread_count(options);
    size_t seats = queries->count < threads ? queries->count : threads;
    batch all = {network, *options, queries, answers, network->nodes[el_last_node(network)]->size,
                 calloc(seats, sizeof(seat))};
    if (!all.seats)
        return EL_ERROR_MEMORY;
    all.options.threads = threads / seats;
    all.options.replayable |= answers->slopes != NULL;
    el_job job = options->method == EL_METHOD_TWOFOLD ? run_twofold : run_query;
    status = el_run_jobs(seats, queries->count, job, &all);
    for (size_t i = 0; i < seats; i++) {
        for (int type = 0; type < EL_TYPE_COUNT; type++)
            el_analysis_free(all.seats[i].analyses[type]);
        free(all.seats[i].noise);
    }
    free(all.seats);
    return status;
}
