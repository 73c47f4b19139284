#include "search/race.h"

#include "support/clock.h"

/* Up to the first count of coordinates that vary, splitting them needs no trial to start as the
 * favourite. Past the second it waits until neurons have given up: halving one of so many gains
 * next to nothing. */
enum { FEW_INPUTS = 8, MANY_INPUTS = 64 };

/* The trial makes so many boxes, which costs a fraction of a round of narrowing. It is passed by
 * closing one, or by leaving less than this share of the bound. */
enum { TRIAL_BOXES = 6 };
static const double TRIAL_GAIN = 0.5;

/* The favourite's share of the time. The other becomes the favourite if it promises to end sooner
 * by the factor LEAD; closing half of a tree is often a hundredth of the work. */
static const double FAVOUR = 0.9, LEAD = 4;

/* A slice is this share of the time so far, within limits in seconds. */
static const double SLICE_SHARE = 0.1;
static const el_itv SLICE = {0.01, 1};

void el_race_free(el_race *race)
{
    el_clause_search_free(&race->neurons);
    el_tree_free(&race->inputs.tree);
}

static double time_left(double seconds, double done)
{
    return done > 0 ? seconds * el_greater(1 - done, 0) / done : INFINITY;
}

static size_t count_varying(const el_region *region)
{
    size_t varying = 0;
    for (size_t i = 0; i < region->dimension; i++)
        varying += region->coordinates[i].lo < region->coordinates[i].hi;
    return varying;
}

bool el_race_tries_inputs(const el_problem *problem)
{
    return problem->branch && !problem->keeps && count_varying(problem->region) <= MANY_INPUTS;
}

static void judge_trial(el_race *race, const el_problem *problem)
{
    const el_tree *tree = &race->inputs.tree;
    if (race->start != EL_INPUTS_ON_TRIAL)
        return;
    if (!el_race_tries_inputs(problem) || (tree->planted && !tree->count))
        race->start = EL_NEURONS_LEAD;
    else if (count_varying(problem->region) <= FEW_INPUTS || tree->closed_share > 0 ||
             el_worst_bound(problem) < TRIAL_GAIN * race->first_bound)
        race->start = EL_INPUTS_LEAD;
    else if (tree->branches >= TRIAL_BOXES || problem->without & EL_SEARCH_NO_INPUT_TRIAL)
        race->start = EL_NEURONS_LEAD;
}

/* The share of the time that splitting inputs deserves. */
static double input_share(const el_race *race, const el_problem *problem)
{
    if (!el_race_tries_inputs(problem))
        return 0;
    if (race->start == EL_INPUTS_ON_TRIAL)
        return 1;
    double done = (double)(race->clauses - el_count_open(problem));
    done += race->neurons.stage == EL_CLAUSE_CHOOSE ? 0 : race->neurons.tree.closed_share;
    double by_neurons = time_left(race->neuron_seconds, done / (double)race->clauses);
    double by_inputs = time_left(race->input_seconds, race->inputs.tree.closed_share);
    bool favoured = race->start == EL_INPUTS_LEAD ? !(LEAD * by_neurons < by_inputs)
                                                  : LEAD * by_inputs < by_neurons;
    return favoured ? FAVOUR : 1 - FAVOUR;
}

static el_status split_inputs(el_race *race, el_problem *problem, double until)
{
    el_status status = el_split_inputs(problem, &race->inputs, until);
    double bound = el_tree_bound(&race->inputs.tree);
    for (size_t c = 0; c < problem->property->clause_count; c++) {
        problem->bounds[c] =
            problem->proved[c] ? problem->bounds[c] : el_lesser(bound, problem->bounds[c]);
        problem->proved[c] |= el_tree_is_closed(&race->inputs.tree);
    }
    return status;
}

el_status el_race_step(el_race *race, el_problem *problem, bool *ended)
{
    if (!race->clauses) {
        race->clauses = el_count_open(problem);
        race->first_bound = el_worst_bound(problem);
        judge_trial(race, problem);
    }
    bool neurons_can = race->neurons.stage != EL_CLAUSE_ENDED;
    bool inputs_can = problem->branch && !problem->keeps &&
                      (!race->inputs.tree.planted || race->inputs.tree.count);
    if ((*ended = !neurons_can && !inputs_can))
        return EL_OK;
    double spent = race->neuron_seconds + race->input_seconds, started = el_now();
    double until = started + el_itv_clamp(SLICE, SLICE_SHARE * spent);
    double share = !neurons_can ? 1 : inputs_can ? input_share(race, problem) : 0;
    /* The favourite goes first, and the other only once it has earned a whole slice. */
    bool by_inputs = share > 0.5 ? race->neuron_seconds + SLICE.lo > (1 - share) * spent
                                 : race->input_seconds + SLICE.lo <= share * spent;
    el_status status = by_inputs ? split_inputs(race, problem, until)
                                 : el_clause_step(&race->neurons, problem, until);
    *(by_inputs ? &race->input_seconds : &race->neuron_seconds) += el_now() - started;
    judge_trial(race, problem);
    return status;
}
