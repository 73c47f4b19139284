/* Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_ENVELOPE_H
#define EL_SEARCH_ENVELOPE_H

#include "search/problem.h"

/* Tries to prove the clause in lane 0 of the first optimiser with tighter first-layer roofs. */
el_status el_try_envelope(el_problem *problem, bool *proved);

#endif
