/* Deciding one clause where there are many inputs.
 *
 * Only the points that break the clause matter. They lie in a small cap of the relaxation, so
 * every neuron has narrower bounds there, which tightens the lines, which shrinks the cap. Rounds
 * of this alternate with branch and bound, which takes over when they stop gaining. */
#include "search/search.h"

enum { CLAUSE_STEPS = 40 };

/* A round has gained if it leaves less than this share of the bound. */
static const double GAIN_WITH_BRANCHES = 0.9, GAIN_WITHOUT = 0.4;

/* Optimises the clause's own bound, in lane 0 of the first ascent, and makes its slopes the ones
 * that other lanes start from. */
static el_status bound_clause(el_search_state *search, el_clause clause, double *bound)
{
    el_analysis *analysis = search->analysis;
    el_ascent *ascent = &search->ascents[0];
    if (analysis->empty || analysis->overflowed != EL_NONE) {
        *bound = analysis->empty ? -INFINITY : INFINITY;
        return EL_OK;
    }
    el_status status = el_ascent_begin(ascent, &(el_goal){.count = 1, .clauses = {clause}});
    if (status == EL_OK)
        status = el_ascent_run(ascent, CLAUSE_STEPS, 0.3);
    if (status != EL_OK)
        return status;
    *bound = ascent->best[0];
    for (size_t c = 0; c < search->controls.count; c++)
        search->controls.all[c].start = (el_itv){el_ascent_dial(ascent, c, EL_SLOPE_BELOW, 0),
                                                 el_ascent_dial(ascent, c, EL_SLOPE_ABOVE, 0)};
    if (clause.end - clause.first == 1 && *bound >= 0) {
        el_itv *v = &analysis->layers[el_search_last(search)].bounds[clause.first];
        el_narrow_bounds(analysis, v, (el_itv){-INFINITY, *bound});
    }
    return EL_OK;
}

static bool undecided(const el_search_state *search, double bound)
{
    return bound >= 0 && bound < INFINITY && !search->found;
}

static el_status narrow_round(el_search_state *search, el_clause clause, double *bound)
{
    el_status status = EL_OK;
    for (size_t n = 0; status == EL_OK && undecided(search, *bound) && n < search->network->count;
         n++) {
        if (!search->controls.index[n])
            continue;
        status = el_refine_node(search, n, clause);
        if (status == EL_OK)
            status = bound_clause(search, clause, bound);
    }
    return status;
}

el_status el_decide_clause(el_search_state *search, el_clause clause, bool *proved)
{
    double bound = INFINITY;
    el_status status = bound_clause(search, clause, &bound);
    if (status == EL_OK && undecided(search, bound))
        status = el_try_envelope(search, proved);
    if (*proved)
        return status;
    for (bool gaining = true; status == EL_OK && gaining && undecided(search, bound);) {
        /* This many branches cost about a third of a round. */
        if (search->branch)
            status = el_split_neurons(search, search->controls.count / 6, proved);
        if (status != EL_OK || *proved)
            return status;
        double before = bound;
        status = narrow_round(search, clause, &bound);
        gaining = bound < before * (search->branch ? GAIN_WITH_BRANCHES : GAIN_WITHOUT);
    }
    *proved = status == EL_OK && bound < 0;
    if (status == EL_OK && search->branch && undecided(search, bound))
        status = el_split_neurons(search, SIZE_MAX, proved);
    return status;
}
