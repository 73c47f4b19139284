/* The order of a search: one pass, optimised lines, and then branches. */
#include "search/search.h"

#include "support/parallel.h"

#include <stdlib.h>
#include <string.h>

enum {
    FEW_INPUTS = 8,    /* with at most this many that vary, the box is split and not the neurons */
    FEW_CONTROLS = 24, /* with at most this many, neurons take over after MANY_BOXES */
    MANY_BOXES = 10000,
    CLAUSE_STEPS = 20
};

typedef struct {
    el_search_state state;
    const el_network *base;
    double *bounds; /* for each clause: above a weighted mean of its v */
} task;

static el_status append_property(task *t)
{
    const el_property *property = t->state.property;
    size_t rows = property->clause_starts[property->clause_count], last = t->base->count - 1;
    size_t count = rows * t->base->nodes[last]->size;
    double *negated = malloc((count + rows) * sizeof *negated);
    el_status status = negated ? el_network_extend(t->base, &t->state.network) : EL_ERROR_MEMORY;
    for (size_t i = 0; status == EL_OK && i < count + rows; i++)
        negated[i] = i < count ? -property->rows[i] : -property->offsets[i - count];
    if (status == EL_OK)
        status = el_network_add_dense(t->state.network, last, rows, negated,
                                      (el_affine){.bias = negated + count});
    free(negated);
    return status;
}

/* Records what the bounds on v prove, and returns the number of clauses that stay open. */
static size_t take_stock(task *t)
{
    el_search_state *search = &t->state;
    const el_itv *v = search->analysis->layers[el_search_last(search)].bounds;
    size_t open = 0;
    for (size_t c = 0; c < search->property->clause_count; c++) {
        el_clause clause = el_search_clause(search, c);
        for (size_t r = clause.first; search->analysis->overflowed == EL_NONE && r < clause.end;
             r++) {
            search->outcome->margins[r] = fmax(search->outcome->margins[r], -v[r].hi);
            t->bounds[c] = fmin(t->bounds[c], v[r].hi);
        }
        search->outcome->proved[c] |= t->bounds[c] < 0;
        open += !search->outcome->proved[c];
    }
    return open;
}

static el_status first_pass(el_search_state *search, el_type type)
{
    el_analysis_free(search->analysis);
    search->analysis = NULL;
    el_status status = el_analysis_make(search->network, &search->options, type, &search->analysis);
    if (status != EL_OK)
        return status;
    el_analysis_start(search->analysis, search->lower, search->upper);
    status = el_analysis_reach(search->analysis, el_search_last(search));
    return status == EL_OK ? el_tighten(search->analysis, el_search_last(search), NULL) : status;
}

static void drop_controls(el_search_state *search)
{
    for (size_t i = 0; search->ascents && i < el_thread_count(&search->options); i++)
        el_ascent_free(&search->ascents[i]);
    el_controls_free(&search->controls);
}

/* Takes as controls the neurons that are not affine on the present bounds. */
static el_status choose_controls(el_search_state *search)
{
    drop_controls(search);
    for (size_t i = 0; i < el_thread_count(&search->options); i++)
        search->ascents[i] =
            (el_ascent){.controls = &search->controls, .walker = &search->analysis->walkers[i]};
    return el_controls_make(&search->controls, search->analysis);
}

/* Optimises the bound of each open clause, a lane for each. */
static el_status optimise_clauses(task *t)
{
    el_search_state *search = &t->state;
    el_ascent *ascent = &search->ascents[0];
    el_itv *v = search->analysis->layers[el_search_last(search)].bounds;
    el_status status = EL_OK;
    for (size_t c = 0; status == EL_OK && c < search->property->clause_count;) {
        el_goal goal = {0};
        size_t taken[EL_MAX_LANES];
        for (;
             c < search->property->clause_count && goal.count < search->analysis->kernel->max_lanes;
             c++)
            if (!search->outcome->proved[c]) {
                taken[goal.count] = c;
                goal.clauses[goal.count++] = el_search_clause(search, c);
            }
        if (goal.count && (status = el_ascent_begin(ascent, &goal)) == EL_OK)
            status = el_ascent_run(ascent, CLAUSE_STEPS, 0.4);
        for (size_t lane = 0; status == EL_OK && lane < goal.count; lane++) {
            t->bounds[taken[lane]] = fmin(t->bounds[taken[lane]], ascent->best[lane]);
            if (goal.clauses[lane].end - goal.clauses[lane].first == 1)
                el_narrow_bounds(search->analysis, &v[goal.clauses[lane].first],
                                 (el_itv){-INFINITY, ascent->best[lane]});
        }
    }
    return status;
}

static bool can_optimise(task *t)
{
    return take_stock(t) && t->state.analysis->overflowed == EL_NONE;
}

static el_status optimise(task *t)
{
    el_search_state *search = &t->state;
    el_status status = choose_controls(search);
    if (status == EL_OK)
        status = optimise_clauses(t);
    for (size_t n = 0; status == EL_OK && n < search->network->count && can_optimise(t); n++)
        if (search->controls.index[n])
            status = el_refine_node(search, n, (el_clause){0, 0});
    if (status == EL_OK && can_optimise(t))
        status = optimise_clauses(t);
    return status;
}

/* Copies the bounds of every node to `saved`, or back from it. The input's are among them, as an
 * activation may read it directly. */
static void copy_bounds(el_analysis *analysis, el_itv *saved, bool restore)
{
    for (size_t n = 0; n < analysis->network->count; saved += analysis->network->nodes[n++]->size) {
        el_itv *bounds = analysis->layers[n].bounds;
        memcpy(restore ? bounds : saved, restore ? saved : bounds,
               analysis->network->nodes[n]->size * sizeof *saved);
    }
}

/* The open clause with the highest bound, which is the likeliest to be broken; or EL_NONE. */
static size_t worst_clause(const task *t)
{
    size_t worst = EL_NONE;
    for (size_t c = 0; c < t->state.property->clause_count; c++)
        if (!t->state.outcome->proved[c] && (worst == EL_NONE || t->bounds[c] > t->bounds[worst]))
            worst = c;
    return worst;
}

/* Takes the open clauses one at a time, until one of them cannot be proved. */
static el_status decide_clauses(task *t)
{
    el_search_state *search = &t->state;
    size_t neurons = 0;
    for (size_t n = 0; n < search->network->count; n++)
        neurons += search->network->nodes[n]->size;
    el_itv *saved = malloc(neurons * sizeof *saved);
    el_status status = saved ? choose_controls(search) : EL_ERROR_MEMORY;
    if (status == EL_OK)
        copy_bounds(search->analysis, saved, false);
    for (size_t c; status == EL_OK && (c = worst_clause(t)) != EL_NONE;) {
        status = el_decide_clause(search, el_search_clause(search, c), &search->outcome->proved[c]);
        if (status != EL_OK || !search->outcome->proved[c])
            break;
        copy_bounds(search->analysis, saved, true);
        search->analysis->empty = false;
        search->analysis->overflowed = EL_NONE;
        status = el_controls_refresh(&search->controls, 0);
    }
    free(saved);
    return status;
}

/* Whether, without branches, narrowing under each open clause is both promising and cheap: the
 * optimised lines took most of the first pass's bound away, and a round takes under a second. */
static bool is_near_miss(const task *t, double first_bound)
{
    const el_search_state *search = &t->state;
    double work =
        (double)search->controls.count * search->network->nodes[el_search_last(search)]->work;
    return t->bounds[worst_clause(t)] < 0.35 * first_bound && work < 5e8;
}

static el_status run(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    task *t = context;
    el_search_state *search = &t->state;
    size_t inputs = t->base->nodes[0]->size, varying = 0;
    if (!el_box_valid(inputs, search->lower, search->upper))
        return EL_ERROR_ARGUMENT;
    for (size_t i = 0; i < inputs; i++)
        varying += search->lower[i] < search->upper[i];

    el_precision precision = search->options.precision;
    el_type type = el_first_type(precision, inputs, search->lower, search->upper);
    el_status status = append_property(t);
    if (status == EL_OK)
        status = first_pass(search, type);
    if (status == EL_OK && precision == EL_AUTO && type == EL_SINGLE &&
        el_too_rough(search->analysis))
        status = first_pass(search, EL_DOUBLE);
    if (status != EL_OK || !can_optimise(t))
        return status;

    double first_bound = t->bounds[worst_clause(t)];
    status = optimise(t);
    if (!take_stock(t) || status != EL_OK)
        return status;
    bool by_neurons = search->branch ? varying > FEW_INPUTS : is_near_miss(t, first_bound);
    if (search->branch && !by_neurons && search->controls.count <= FEW_CONTROLS) {
        /* Such a network is often flat in some directions, along which boxes multiply. */
        status = el_split_inputs(search, MANY_BOXES);
        by_neurons = status == EL_OK && !search->found;
    }
    if (by_neurons && search->analysis->overflowed == EL_NONE)
        status = decide_clauses(t);
    /* Splitting the box decides what is left in the end, even where neurons cannot. */
    if (status == EL_OK && search->branch && !search->found && worst_clause(t) != EL_NONE)
        status = el_split_inputs(search, SIZE_MAX);
    return status;
}

static bool valid_property(const el_property *property)
{
    if (!property || !property->clause_starts || property->clause_starts[0] != 0)
        return false;
    for (size_t c = 0; c < property->clause_count; c++)
        if (property->clause_starts[c + 1] <= property->clause_starts[c])
            return false;
    return property->clause_starts[property->clause_count] <= EL_MAX_NEURONS &&
           (!property->clause_count || (property->rows && property->offsets));
}

el_status el_search(const el_network *network, const el_options *options, const double *lower,
                    const double *upper, const el_property *property, unsigned flags,
                    el_outcome *outcome)
{
    if (!network || !options || !lower || !upper || !valid_property(property) || !outcome ||
        !outcome->point || (property->clause_count && (!outcome->proved || !outcome->margins)))
        return EL_ERROR_ARGUMENT;
    size_t clauses = property->clause_count;
    task t = {.state = {.options = *options,
                        .lower = lower,
                        .upper = upper,
                        .property = property,
                        .branch = flags & EL_SEARCH_BRANCH,
                        .hunt = flags & EL_SEARCH_HUNT,
                        .outcome = outcome,
                        .ascents = calloc(el_thread_count(options), sizeof(el_ascent))},
              .base = network,
              .bounds = calloc(clauses + 1, sizeof(double))};
    t.state.options.relaxation = 0;
    for (size_t c = 0; c < clauses; c++) {
        outcome->proved[c] = false;
        if (t.bounds)
            t.bounds[c] = INFINITY;
    }
    for (size_t r = 0; r < property->clause_starts[clauses]; r++)
        outcome->margins[r] = -INFINITY;

    el_status status =
        t.bounds && t.state.ascents ? el_run_jobs(1, clauses > 0, run, &t) : EL_ERROR_MEMORY;
    outcome->found = t.state.found;
    outcome->branches = t.state.branches;
    drop_controls(&t.state);
    el_analysis_free(t.state.analysis);
    el_network_free(t.state.network);
    free(t.state.ascents);
    free(t.bounds);
    return status;
}
