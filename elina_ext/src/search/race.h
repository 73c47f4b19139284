/* Splitting neurons and splitting inputs, side by side. Either can be quicker by orders of
 * magnitude, so each gets slices of time by the progress that it shows. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_RACE_H
#define EL_SEARCH_RACE_H

#include "search/clause.h"
#include "search/inputs.h"

/* Starts as all zeros. */
typedef struct {
    el_clause_search neurons;
    el_input_search inputs;
    double neuron_seconds, input_seconds;
    size_t clauses;     /* that were open at the start */
    double first_bound; /* the worst of theirs */
    enum { EL_INPUTS_ON_TRIAL, EL_INPUTS_LEAD, EL_NEURONS_LEAD } start;
} el_race;

/* Whether so few coordinates vary that the race starts with a trial of splitting them. */
bool el_race_tries_inputs(const el_problem *problem);
/* Does one slice. *ended says that neither way has anything left to try. */
el_status el_race_step(el_race *race, el_problem *problem, bool *ended);
void el_race_free(el_race *race);

static inline size_t el_race_branches(const el_race *race)
{
    return race->neurons.branches + race->neurons.tree.branches + race->inputs.tree.branches;
}

#endif
