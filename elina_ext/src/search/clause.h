/* Deciding one clause after another by their neurons, in steps that can be interleaved with other
 * work. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_CLAUSE_H
#define EL_SEARCH_CLAUSE_H

#include "search/problem.h"
#include "search/tree.h"

typedef enum {
    EL_CLAUSE_CHOOSE,
    EL_CLAUSE_BOUND,
    EL_CLAUSE_PROBE,  /* a few branches */
    EL_CLAUSE_NARROW, /* a round of narrowing */
    EL_CLAUSE_BRANCH,
    EL_CLAUSE_ENDED /* each open clause has been given up */
} el_clause_stage;

/* Starts as all zeros. */
typedef struct {
    el_clause_stage stage;
    bool *given_up; /* for each clause */
    size_t index;   /* of the clause in hand; the analysis holds only where that is broken */
    double bound, bound_before, noise;
    size_t cursor, quota;
    unsigned first_effort, effort; /* of narrowing; the caller may set the first */
    el_tree tree;
    size_t branches; /* of the trees before this one */
} el_clause_search;

/* Does one step, which ends at about `until` if it branches. */
el_status el_clause_step(el_clause_search *search, el_problem *problem, double until);
/* Forgets all but the count of branches. */
void el_clause_search_restart(el_clause_search *search, unsigned first_effort);
void el_clause_search_free(el_clause_search *search);

#endif
