/* What the parts of one search share. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_PROBLEM_H
#define EL_SEARCH_PROBLEM_H

#include "optimiser/optimiser.h"
#include "search/recorder.h"

typedef struct {
    const el_network *network; /* the caller's, and then the node v of optimiser.h */
    const el_region *region;
    const el_property *property; /* the v are its members, in order */
    el_options options;
    bool branch, hunt;
    unsigned without; /* the el_search_flag values that take a device out */
    /* A certificate is wanted. Only what the recorder is told of may narrow a bound or close a
     * branch, beside one pass and intervals. */
    bool keeps;
    el_recorder *recorder;

    el_analysis *analysis; /* of the whole region, or of where one clause is broken */
    el_itv *root;          /* bounds on the whole region, as el_save_bounds lays them out */
    el_units units;
    el_anchors anchors;
    el_optimiser *optimisers; /* one for each thread */

    bool *proved;   /* for each clause */
    double *bounds; /* for each clause: above its least v */
    double *point;  /* coordinates that seem to break a clause, once `found` */
    atomic_bool found;
    double *suspect, nearness; /* the point that came nearest to that, and how near */
    atomic_flag noting;        /* held while those two change */
    atomic_bool hopeless;      /* the network may be undefined at some point of the region */
    atomic_bool pause;         /* one of those two has come about */
} el_problem;

static inline el_clause el_problem_clause(const el_problem *problem, size_t index)
{
    const size_t *starts = problem->property->clause_starts;
    return (el_clause){starts[index], starts[index + 1]};
}

/* The bounds on the v in an analysis of the problem's network. */
static inline el_itv *el_bounds_of_v(const el_analysis *analysis)
{
    return analysis->layers[el_last_node(analysis->network)].bounds;
}

/* Whether v <= bound shows that its row holds. */
bool el_v_holds(const el_problem *problem, size_t v, double bound);

/* The clauses that are not proved. */
size_t el_count_open(const el_problem *problem);
/* The greatest bound of an open clause, or -1 if there is none. */
double el_worst_bound(const el_problem *problem);

/* Analyses the whole region anew, from `known` bounds or NULL, and drops the units. After a failure
 * the analysis is incomplete. */
el_status el_problem_analyse(el_problem *problem, el_type type, const el_itv *known);

/* Whether the analysis is in float32, and float64 is allowed. */
static inline bool el_problem_may_widen(const el_problem *problem)
{
    return problem->options.precision == EL_AUTO && problem->analysis->kernel->type == EL_SINGLE;
}

/* Starts again in float64 from the bounds in `root`, and drops the units. */
el_status el_problem_widen(el_problem *problem);

/* Takes as units the relaxations that the present bounds leave open. */
el_status el_problem_choose_units(el_problem *problem);

/* Follows new bounds on a node, as el_units_refresh does. */
el_status el_problem_refresh(el_problem *problem, size_t node);

/* Forgets what was assumed of a clause: goes back to the bounds in `root`. */
el_status el_problem_restore(el_problem *problem);

/* Runs the network on points[count][dimension], which it moves into the region. With `hunt`, a
 * point that breaks a clause is recorded as found. `nearness` is NULL, or gets for each point the
 * greatest, over the open clauses, of their least v. */
el_status el_problem_try(el_problem *problem, size_t count, double *points, double *nearness);

void el_problem_free(el_problem *problem);

#endif
