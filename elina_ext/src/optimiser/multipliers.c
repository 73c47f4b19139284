#include "optimiser/multipliers.h"

void el_keep_multipliers(el_optimiser *optimiser, size_t lane)
{
    const el_units *units = optimiser->units;
    const el_walk *walk = &optimiser->walk;
    const el_goal *goal = &optimiser->goal;
    float *kept = optimiser->multipliers + lane * el_multiplier_count(optimiser);
    for (size_t k = 0; k < optimiser->longest; k++)
        *kept++ = (float)optimiser->weights[lane * optimiser->longest + k].value;
    for (size_t at = 0, slot = 0; at < units->unstable_count; at++) {
        const el_unstable *u = &units->unstable[at];
        const el_patch *rows = u->node <= walk->top ? walk->rows[u->node] : NULL;
        slot = at && u[-1].node == u->node ? slot : 0;
        double coefficient =
            rows ? el_load(walk->space->kernel->type,
                           el_patch_next(walk->space, rows, &slot, u->neuron), lane)
                 : 0;
        /* The goal's own neuron was added to the same rows. */
        if (goal->neurons && u->node == goal->node &&
            u->neuron == goal->neurons[lane % (goal->count / 2)])
            coefficient -= lane < goal->count / 2 ? 1 : -1;
        *kept++ = (float)coefficient;
    }
}
