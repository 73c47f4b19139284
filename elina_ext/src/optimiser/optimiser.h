/* Optimising alpha and beta for one block of rows, with values of its own for each lane.
 *
 * Every step is a sound back-substitution, so the best of them stands whatever the optimiser did.
 * A forward pass along the lines that the step used then gives the gradients. The network's last
 * node v holds the property's rows negated: a clause is broken only where all its v are >= 0.
 * Rounding: FE_UPWARD. */
#ifndef EL_OPTIMISER_OPTIMISER_H
#define EL_OPTIMISER_OPTIMISER_H

#include "optimiser/anchoring.h"
#include "optimiser/shapes.h"

/* The neurons first <= r < end of the last node. */
typedef struct {
    size_t first, end;
} el_clause;

/* What a block bounds from above. Lane j bounds a sum of the v of clauses[j], with weights that
 * are >= 0 and are tuned too. With `neurons`, it adds neuron j of those, or minus neuron
 * j - count / 2, and so bounds that neuron wherever the clause is broken; the clause may then be
 * empty. Without, the bound is divided by the sum of the weights, and so bounds the least v. */
typedef struct {
    size_t count; /* of lanes */
    el_clause clauses[EL_MAX_LANES];
    size_t node;
    const uint32_t *neurons;
} el_goal;

/* A lane's weight on one v. */
typedef struct {
    double value, best, step, last;
} el_weight;

/* How long a run is, and the sizes of its first steps as in el_pace. */
typedef struct {
    size_t steps;
    double alpha, beta;
    bool adapts; /* each lane's boldness */
} el_schedule;

/* One thread's optimiser. Starts as all zeros but for the first three. */
typedef struct {
    const el_units *units;
    const el_anchors *anchors;
    size_t worker;
    bool keeps;         /* set from the start too, if `multipliers` is wanted */
    float *multipliers; /* [lane][el_multiplier_count]: what gave `best` */
    size_t anchored;    /* the neurons that have an opening among those */
    el_goal goal;
    size_t longest;     /* the rows of the goal's longest clause */
    el_weight *weights; /* [lane][longest] */
    el_tuner tuner;
    el_anchoring anchoring;
    el_shapes *shapes;
    el_walk walk;              /* the latest */
    double best[EL_MAX_LANES]; /* the least bound so far */
    /* A factor on each lane's steps, which grows while its bound falls and shrinks when it rises.
     * It starts as 1. */
    double boldness[EL_MAX_LANES];

    uint32_t *restricted; /* the units that have polygons for each lane */
    size_t restricted_count, epoch;
} el_optimiser;

/* Starts on a goal, with every lane at the units' starting alpha. */
el_status el_optimiser_begin(el_optimiser *optimiser, const el_goal *goal);
void el_optimiser_free(el_optimiser *optimiser);

/* From now on, a lane speaks only of the points at which an unstable neuron is in a part of its
 * bounds. This replaces any earlier part of that neuron. */
el_status el_optimiser_restrict(el_optimiser *optimiser, size_t unstable, size_t lane,
                                el_part part);

/* Steps on, or less far if that proves every clause. For a goal with no neurons, EL_BEST and the
 * weights' `best` are then those that gave `best`. */
el_status el_optimiser_run(el_optimiser *optimiser, el_schedule schedule);

/* Goes back to the best parameters, and forgets the gradients. */
void el_optimiser_rewind(el_optimiser *optimiser);

/* Steps on from the best parameters, and comes back. Only least[lane] tells how it went. */
el_status el_optimiser_try(el_optimiser *optimiser, el_schedule schedule, double *least);

/* Starts the recorded walk of one step, for the caller to run. */
el_status el_optimiser_start_walk(el_optimiser *optimiser);

/* About the coordinates at which each of `count` lanes is greatest, as points[count][dimension]. */
el_status el_optimiser_corners(el_optimiser *optimiser, size_t count, const size_t *lanes,
                               double *points);

/* The multipliers of one lane: `longest` weights, and a coefficient for each unstable neuron.
 * Then, if any are `anchored`, their openings and the anchor. */
static inline size_t el_multiplier_count(const el_optimiser *optimiser)
{
    size_t of_anchors = optimiser->anchored ? optimiser->anchored + optimiser->anchors->inputs : 0;
    return optimiser->longest + optimiser->units->unstable_count + of_anchors;
}

/* After a recorded walk, and before it is followed: copies one lane's numbers to `multipliers`. */
void el_keep_multipliers(el_optimiser *optimiser, size_t lane);

static inline double el_parameter(el_optimiser *optimiser, size_t unit, size_t which, size_t lane)
{
    el_tuner *tuner = &optimiser->tuner;
    return el_load(tuner->type, el_parameters(tuner, unit), which * tuner->lanes + lane);
}

#endif
