/* The order of a search: one pass, optimised lines, and then branches. Each stage is done in steps,
 * and a step that is stopped is done again. */
#include "domains/property.h"
#include "search/lowering.h"
#include "search/narrow.h"
#include "search/race.h"
#include "support/clock.h"
#include "support/parallel.h"

#include <stdlib.h>

typedef enum { FIRST_PASS, BOUND, NARROW, BOUND_AGAIN, EXPAND, DECIDE, RETURN, ENDED } stage;

/* Without branches, narrowing under each open clause is tried only if optimising left less than
 * this share of the first bound, and a round takes under a second: this many unstable neurons times
 * multiply-adds. */
static const double NEAR_MISS = 0.35, CHEAP_ROUND = 5e8;

/* Past this work, a round on the whole region takes many seconds. With one clause open it is left
 * out: branches may need none, and the rounds under that clause gain more. */
static const double COSTLY_ROUND = 1e11;

/* The effort of a second round on the whole region. Anchors take long to settle in a deep
 * network. */
enum { SECOND_EFFORT = 1 };

/* The first suspect is offered after this many seconds of branching, and the others at doubling
 * times, so that the attacks on them cost little. */
static const double FIRST_SUSPECT = 0.25;

struct el_search {
    el_problem problem;
    el_property property;
    el_network *plain, *expanded;
    el_itv *known; /* for the first pass on the expanded network */
    stage stage;
    size_t cursor;
    unsigned effort;
    double first_bound, root_seconds;
    bool round_owed; /* it was put off for the trial of splitting inputs */
    bool suspects;
    double suspected_at; /* seconds of branching */
    double *margins;     /* for each row */
    el_race race;
};

/* Records what the bounds on v prove. Nothing may have been assumed. */
static void take_stock(el_search *search)
{
    el_problem *problem = &search->problem;
    const el_itv *v = el_bounds_of_v(problem->analysis);
    for (size_t c = 0; c < search->property.clause_count; c++) {
        el_clause clause = el_problem_clause(problem, c);
        for (size_t r = clause.first; problem->analysis->spoiled == EL_NONE && r < clause.end;
             r++) {
            double *margin = &search->margins[search->property.members[r]];
            *margin = el_greater(-v[r].hi, *margin);
            problem->bounds[c] = el_lesser(v[r].hi, problem->bounds[c]);
            problem->proved[c] |= el_v_holds(problem, r, v[r].hi);
        }
        problem->proved[c] |= problem->bounds[c] < 0;
    }
}

static el_status first_pass(el_search *search)
{
    el_problem *problem = &search->problem;
    el_type type = el_first_type(problem->options.precision, problem->region);
    el_status status = el_problem_analyse(problem, type, search->known);
    if (status == EL_OK && el_problem_may_widen(problem) && el_too_rough(problem->analysis))
        status = el_problem_analyse(problem, EL_DOUBLE, search->known);
    if (status != EL_OK)
        return status;
    take_stock(search);
    search->first_bound = search->expanded ? search->first_bound : el_worst_bound(problem);
    search->cursor = 0;
    search->stage = problem->analysis->spoiled == EL_NONE ? BOUND : EXPAND;
    return search->stage == BOUND && el_worst_bound(problem) >= 0 ? el_problem_choose_units(problem)
                                                                  : EL_OK;
}

static double work_of_a_round(const el_problem *problem)
{
    return (double)problem->units.unstable_count *
           problem->network->nodes[el_last_node(problem->network)]->work;
}

/* Where halving the inputs gains much, it tightens every neuron for less than a round would. */
static stage after_bound(el_search *search)
{
    const el_problem *problem = &search->problem;
    bool needless =
        problem->branch && el_count_open(problem) == 1 && work_of_a_round(problem) > COSTLY_ROUND;
    search->round_owed = !needless && el_race_tries_inputs(problem) &&
                         !(problem->without & EL_SEARCH_NO_INPUT_TRIAL);
    return needless || search->round_owed ? EXPAND : NARROW;
}

static el_status optimise(el_search *search)
{
    el_problem *problem = &search->problem;
    bool narrows = search->stage == NARROW && search->cursor < problem->units.unstable_count;
    el_status status =
        narrows ? el_narrow_node(problem, &search->cursor, (el_clause){0, 0}, search->effort)
        : search->stage == NARROW ? EL_OK
                                  : el_bound_clauses(problem);
    take_stock(search);
    if (status == EL_OK && !narrows)
        search->stage = search->stage == BOUND ? after_bound(search) : search->stage + 1;
    return status;
}

static bool is_near_miss(const el_search *search)
{
    const el_problem *problem = &search->problem;
    return el_worst_bound(problem) < NEAR_MISS * search->first_bound &&
           work_of_a_round(problem) < CHEAP_ROUND;
}

/* Starts again on the expanded network if there is one, and otherwise goes on to decide. */
static el_status expand(el_search *search)
{
    el_problem *problem = &search->problem;
    el_status status = EL_OK;
    if (!search->expanded && !problem->keeps && !problem->root) {
        status = el_expand(problem->analysis, &search->expanded, &search->known);
        if (status == EL_OK && search->expanded) {
            problem->network = search->expanded;
            search->stage = FIRST_PASS;
            return EL_OK;
        }
    }
    if (status == EL_OK && !problem->root &&
        !(problem->root = malloc(el_neuron_count(problem->network) * sizeof(el_itv))))
        status = EL_ERROR_MEMORY;
    if (status == EL_OK) {
        el_save_bounds(problem->analysis, problem->root);
        search->stage = problem->branch || is_near_miss(search) ? DECIDE : ENDED;
    }
    return status;
}

/* What is gained on the whole region serves every clause. So if several are still open when they
 * have had as long as it did, it gets a second round. */
static bool should_return(const el_search *search)
{
    const el_problem *problem = &search->problem;
    if (search->round_owed)
        return search->race.start == EL_NEURONS_LEAD;
    return problem->branch && !problem->keeps && !search->effort && problem->anchors.count &&
           !(problem->without & EL_SEARCH_NO_SECOND_ROUND) &&
           search->race.neuron_seconds > search->root_seconds && el_count_open(problem) > 2;
}

static el_status return_to_root(el_search *search)
{
    el_problem *problem = &search->problem;
    unsigned effort = search->round_owed ? 0 : SECOND_EFFORT;
    el_clause_search_restart(&search->race.neurons, effort);
    el_status status = el_problem_restore(problem);
    bool spoiled = problem->analysis->spoiled != EL_NONE;
    if (status == EL_OK && !spoiled)
        status = el_problem_choose_units(problem);
    search->effort = effort;
    search->round_owed &= status != EL_OK;
    search->cursor = 0;
    search->stage = status != EL_OK ? RETURN : spoiled ? DECIDE : NARROW;
    return status;
}

static el_status decide(el_search *search)
{
    bool ended;
    el_status status = el_race_step(&search->race, &search->problem, &ended);
    search->stage = ended ? ENDED : should_return(search) ? RETURN : DECIDE;
    return status;
}

static el_status step(el_search *search)
{
    static el_status (*const STEPS[])(el_search *) = {
        [FIRST_PASS] = first_pass, [BOUND] = optimise, [NARROW] = optimise,
        [BOUND_AGAIN] = optimise,  [EXPAND] = expand,  [DECIDE] = decide,
        [RETURN] = return_to_root};
    bool at_root = search->stage != DECIDE;
    double started = el_now();
    el_status status = STEPS[search->stage](search);
    search->root_seconds += at_root ? el_now() - started : 0;
    return status;
}

static double seconds_of_branching(const el_search *search)
{
    return search->race.neuron_seconds + search->race.input_seconds;
}

static bool has_suspect(const el_search *search)
{
    return search->suspects && search->problem.nearness > -INFINITY && search->stage != ENDED &&
           seconds_of_branching(search) > FIRST_SUSPECT + 2 * search->suspected_at;
}

static el_status run(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    el_search *search = context;
    el_problem *problem = &search->problem;
    el_status status = EL_OK;
    while (status == EL_OK && search->stage != ENDED && !problem->pause && !has_suspect(search) &&
           el_worst_bound(problem) >= 0)
        status = el_stop_reached(problem->options.stop) ? EL_STOPPED : step(search);
    return status;
}

/* A search that had ended for want of branches takes its open clauses up again. */
static void allow_branches(el_search *search)
{
    el_clause_search_restart(&search->race.neurons, 0);
    search->stage = search->stage == ENDED ? DECIDE : search->stage;
}

el_status el_search_run(el_search *search, unsigned flags, const el_stop *stop, el_outcome *outcome)
{
    if (!search || !outcome || !outcome->point || !outcome->proved || !outcome->margins ||
        !outcome->clause_margins)
        return EL_ERROR_ARGUMENT;
    el_problem *problem = &search->problem;
    if (flags & EL_SEARCH_BRANCH && !problem->branch)
        allow_branches(search);
    problem->branch = flags & EL_SEARCH_BRANCH;
    problem->hunt = flags & EL_SEARCH_HUNT;
    problem->without = flags;
    search->suspects = flags & EL_SEARCH_SUSPECT;
    problem->found = false;
    problem->pause = problem->hopeless;
    problem->options.stop = stop;
    if (problem->analysis)
        problem->analysis->options.stop = stop;
    el_status status = el_run_jobs(1, 1, run, search);
    for (size_t c = 0; c < search->property.clause_count; c++) {
        outcome->proved[c] = problem->proved[c];
        outcome->clause_margins[c] = -problem->bounds[c];
    }
    memcpy(outcome->margins, search->margins, search->property.row_count * sizeof(double));
    if ((outcome->found = problem->found))
        memcpy(outcome->point, problem->point, problem->region->dimension * sizeof(double));
    if ((outcome->suspect = status == EL_OK && !outcome->found && has_suspect(search))) {
        memcpy(outcome->point, problem->suspect, problem->region->dimension * sizeof(double));
        problem->nearness = -INFINITY;
        search->suspected_at = seconds_of_branching(search);
    }
    outcome->branches = el_race_branches(&search->race);
    outcome->swept = search->race.inputs.swarms.boxes;
    return status;
}

/* A job, since the caller's environment may read a subnormal weight as zero. */
static el_status lower(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    el_search *search = context;
    el_status status =
        el_append_property(search->problem.network, &search->property, &search->plain);
    search->problem.network = search->plain;
    return status;
}

static el_status furnish(el_search *search)
{
    el_problem *problem = &search->problem;
    size_t clauses = search->property.clause_count, rows = search->property.row_count;
    problem->property = &search->property;
    problem->options.relaxation = 0;
    problem->options.method = EL_METHOD_BACKWARD;
    problem->options.hurry = NULL;
    problem->optimisers = calloc(el_thread_count(&problem->options), sizeof(el_optimiser));
    problem->proved = calloc(clauses + 1, sizeof(bool));
    problem->bounds = malloc((clauses + 1) * sizeof(double));
    problem->point = malloc(problem->region->dimension * sizeof(double));
    problem->suspect = malloc(problem->region->dimension * sizeof(double));
    problem->nearness = -INFINITY;
    search->margins = malloc((rows + 1) * sizeof(double));
    if (!problem->optimisers || !problem->proved || !problem->bounds || !problem->point ||
        !problem->suspect || !search->margins)
        return EL_ERROR_MEMORY;
    for (size_t c = 0; c < clauses; c++)
        problem->bounds[c] = INFINITY;
    for (size_t r = 0; r < rows; r++)
        search->margins[r] = -INFINITY;
    return el_run_jobs(1, clauses > 0, lower, search);
}

el_status el_search_new(const el_network *network, const el_options *options,
                        const el_region *region, const el_property *property, el_search **search)
{
    if (!network || !options || !search || el_region_inputs(region) != network->nodes[0]->size)
        return EL_ERROR_ARGUMENT;
    el_status status = el_property_check(property, network->nodes[el_last_node(network)]->size, 1);
    for (size_t c = 0; status == EL_OK && c < property->clause_count; c++)
        if (property->clause_starts[c + 1] == property->clause_starts[c])
            status = EL_ERROR_ARGUMENT;
    if (status != EL_OK || !(*search = malloc(sizeof **search)))
        return status == EL_OK ? EL_ERROR_MEMORY : status;
    **search = (el_search){.problem = {.network = network, .region = region, .options = *options},
                           .property = *property};
    if ((status = furnish(*search)) != EL_OK) {
        el_search_free(*search);
        *search = NULL;
    }
    return status;
}

el_status el_search_keep(el_search *search, size_t most_numbers)
{
    if (!search || search->problem.analysis || search->problem.keeps)
        return EL_ERROR_ARGUMENT;
    search->problem.recorder = el_recorder_new(most_numbers);
    return (search->problem.keeps = search->problem.recorder) ? EL_OK : EL_ERROR_MEMORY;
}

const el_record *el_search_record(const el_search *search)
{
    return search ? el_recorded(search->problem.recorder) : NULL;
}

void el_search_free(el_search *search)
{
    if (!search)
        return;
    el_race_free(&search->race);
    el_problem_free(&search->problem);
    el_network_free(search->expanded);
    el_network_free(search->plain);
    free(search->known);
    free(search->margins);
    free(search);
}
