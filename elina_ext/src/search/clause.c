/* Only the points that break a clause matter. They lie in a small cap of the relaxation, so every
 * neuron has narrower bounds there, which tightens the lines, which shrinks the cap. Rounds of this
 * alternate with branch and bound, which takes over when they stop gaining. One tree serves all. */
#include "search/clause.h"

#include "search/envelope.h"
#include "search/narrow.h"
#include "search/neurons.h"

#include <stdlib.h>

/* A round has gained if it leaves less than this share of the bound. */
static const double GAIN_WITH_BRANCHES = 0.9, GAIN_WITHOUT = 0.4;
/* One branch for this many unstable neurons costs about a third of a round. */
enum { NEURONS_FOR_A_BRANCH = 6 };
/* After a round with no gain, branches get as long as two rounds of twice the effort, and then one
 * of those is tried. Past this effort the optimiser has converged. */
enum { MOST_EFFORT = 2 };
/* A bound within this many times its estimated noise may be all rounding. */
static const double NOISE_REACH = 2;

void el_clause_search_free(el_clause_search *search)
{
    el_tree_free(&search->tree);
    free(search->given_up);
}

void el_clause_search_restart(el_clause_search *search, unsigned first_effort)
{
    size_t branches = search->branches + search->tree.branches;
    el_clause_search_free(search);
    *search = (el_clause_search){.first_effort = first_effort, .branches = branches};
}

/* The open clause with the highest bound is the likeliest to be broken. */
static el_status choose(el_clause_search *search, el_problem *problem)
{
    size_t count = problem->property->clause_count, worst = EL_NONE;
    if (!search->given_up && !(search->given_up = calloc(count, sizeof(bool))))
        return EL_ERROR_MEMORY;
    for (size_t c = 0; c < count; c++)
        if (!problem->proved[c] && !search->given_up[c] &&
            (worst == EL_NONE || problem->bounds[c] > problem->bounds[worst]))
            worst = c;
    search->branches += search->tree.branches;
    el_tree_free(&search->tree);
    el_status status = worst == EL_NONE ? EL_OK : el_problem_restore(problem);
    bool ended = worst == EL_NONE || problem->analysis->spoiled != EL_NONE;
    if (status == EL_OK && !ended)
        status = el_problem_choose_units(problem);
    if (status == EL_OK) {
        search->index = worst;
        search->effort = search->first_effort;
        search->stage = ended ? EL_CLAUSE_ENDED : EL_CLAUSE_BOUND;
    }
    return status;
}

static el_status measure_noise(el_clause_search *search, el_problem *problem)
{
    el_optimiser *optimiser = &problem->optimisers[0];
    el_status status = el_optimiser_start_walk(optimiser);
    optimiser->walk.measure = true;
    if (status == EL_OK)
        status = el_walk_run(&optimiser->walk, EL_NONE);
    search->noise = el_problem_may_widen(problem) ? NOISE_REACH * optimiser->walk.noise[0] : 0;
    return status;
}

static void probe_next(el_clause_search *search, const el_problem *problem)
{
    search->stage = problem->branch ? EL_CLAUSE_PROBE : EL_CLAUSE_NARROW;
    search->quota = search->tree.branches + problem->units.unstable_count / NEURONS_FOR_A_BRANCH;
    search->cursor = 0;
    search->bound_before = search->bound;
}

static el_status bound(el_clause_search *search, el_problem *problem, el_clause clause)
{
    bool proved = false;
    el_status status = el_bound_clause(problem, clause, &search->bound);
    if (status == EL_OK && search->bound >= 0 && search->bound < INFINITY) {
        status = measure_noise(search, problem);
        if (status == EL_OK && !problem->keeps)
            status = el_try_envelope(problem, &proved);
    }
    if (proved)
        search->bound = -INFINITY;
    if (status == EL_OK)
        probe_next(search, problem);
    return status;
}

static el_status narrow(el_clause_search *search, el_problem *problem, el_clause clause)
{
    if (search->cursor < problem->units.unstable_count) {
        el_status status = el_narrow_node(problem, &search->cursor, clause, search->effort);
        return status == EL_OK ? el_bound_clause(problem, clause, &search->bound) : status;
    }
    if (search->bound <
        search->bound_before * (problem->branch ? GAIN_WITH_BRANCHES : GAIN_WITHOUT)) {
        probe_next(search, problem);
    } else if (problem->branch && !problem->keeps && search->effort < MOST_EFFORT) {
        probe_next(search, problem);
        search->quota += problem->units.unstable_count << ++search->effort;
    } else {
        search->stage = EL_CLAUSE_BRANCH;
    }
    return EL_OK;
}

/* Takes the leaves that float32 could not decide up again in float64. The others stay closed. */
static el_status widen(el_clause_search *search, el_problem *problem)
{
    el_status status = el_problem_widen(problem);
    if (status == EL_OK && problem->analysis->spoiled == EL_NONE)
        status = el_problem_choose_units(problem);
    search->stage = EL_CLAUSE_BOUND;
    return status == EL_OK ? el_tree_reopen(&search->tree) : status;
}

static el_status branch(el_clause_search *search, el_problem *problem, el_clause clause,
                        double until)
{
    el_tree *tree = &search->tree;
    bool probing = search->stage == EL_CLAUSE_PROBE;
    size_t left = search->quota > tree->branches ? search->quota - tree->branches : 0;
    el_status status =
        el_split_neurons(problem, clause, search->noise, tree, probing ? left : SIZE_MAX, until);
    if (status == EL_OK && probing && (tree->branches >= search->quota || !tree->count))
        search->stage = tree->count ? EL_CLAUSE_NARROW : EL_CLAUSE_BRANCH;
    return status;
}

/* Records what is known of the clause in hand, and says whether there is more to try. */
static bool take_stock(el_clause_search *search, el_problem *problem)
{
    double *known = &problem->bounds[search->index];
    if (search->stage != EL_CLAUSE_BOUND) {
        problem->proved[search->index] |= search->bound < 0 || el_tree_is_closed(&search->tree);
        *known = el_lesser(*known, el_lesser(el_greater(search->bound, 0),
                                             el_tree_bound(&search->tree)));
    }
    bool exhausted = search->stage == EL_CLAUSE_BRANCH &&
                     (!problem->branch || (search->tree.planted && !search->tree.count));
    return search->stage == EL_CLAUSE_BOUND ||
           !(problem->proved[search->index] || exhausted || search->bound == INFINITY);
}

el_status el_clause_step(el_clause_search *search, el_problem *problem, double until)
{
    if (search->stage == EL_CLAUSE_CHOOSE || problem->proved[search->index])
        return choose(search, problem);
    el_clause clause = el_problem_clause(problem, search->index);
    el_status status;
    if (search->stage == EL_CLAUSE_BOUND || problem->analysis->spoiled != EL_NONE)
        status = bound(search, problem, clause);
    else if (search->stage == EL_CLAUSE_NARROW)
        status = narrow(search, problem, clause);
    else
        status = branch(search, problem, clause, until);
    if (take_stock(search, problem) || status != EL_OK)
        return status;
    if (problem->branch && !problem->proved[search->index] && el_problem_may_widen(problem))
        return widen(search, problem);
    search->given_up[search->index] = true;
    /* Without branches, one clause that stays open leaves nothing to gain from the others. */
    search->stage =
        problem->branch || problem->proved[search->index] ? EL_CLAUSE_CHOOSE : EL_CLAUSE_ENDED;
    return EL_OK;
}
