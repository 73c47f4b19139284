/* The coefficients behind each lane's best bound, kept for a certificate. */
#ifndef EL_OPTIMISER_MULTIPLIERS_H
#define EL_OPTIMISER_MULTIPLIERS_H

#include "optimiser/optimiser.h"

/* The numbers of one lane: `longest` weights, and a coefficient for each unstable neuron. */
static inline size_t el_multiplier_count(const el_optimiser *optimiser)
{
    return optimiser->longest + optimiser->units->unstable_count;
}

/* After a recorded walk, and before it is followed: copies one lane's numbers to `multipliers`. */
void el_keep_multipliers(el_optimiser *optimiser, size_t lane);

#endif
