/* Optimising the lines of one block of rows, with dials of its own for each lane.
 *
 * Every step is a sound back-substitution, so the best of them stands whatever the optimiser did.
 * A forward pass along the lines that the step used then gives the gradients. The network's last
 * node v holds the property's rows negated: a clause is broken where all its v are >= 0.
 * Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_ASCENT_H
#define EL_SEARCH_ASCENT_H

#include "search/controls.h"

/* The neurons first <= r < end of the last node. */
typedef struct {
    size_t first, end;
} el_clause;

/* What a block bounds from above. Lane j bounds a sum of the v of clauses[j], with weights that
 * are >= 0 and are tuned too. With `neurons`, it adds neuron j of those, or minus neuron
 * j - count / 2, and so bounds that neuron wherever the clause is broken; the clause may then be
 * empty. Without, the weights add up to about 1, and a negative bound proves the clause. */
typedef struct {
    size_t count; /* of lanes */
    el_clause clauses[EL_MAX_LANES];
    size_t node;
    const uint32_t *neurons;
} el_goal;

/* A lane's weight on one v. */
typedef struct {
    double value, step, last;
} el_weight;

/* One thread's optimiser. Starts as all zeros but for `controls` and `walker`. */
typedef struct {
    const el_controls *controls;
    el_walker *walker;
    el_goal goal;
    size_t lanes, longest; /* the lanes that hold the goal, and the rows of its longest clause */
    void *dials;           /* [control][EL_DIAL_COUNT][lanes] */
    bool *dials_set;       /* for each control */
    el_polygon *own;       /* for each control: the lanes' own polygons, if it has `fields` */
    el_weight *weights;    /* [lane][longest] */
    el_pace pace;
    double best[EL_MAX_LANES];
} el_ascent;

/* Starts on a goal, with every lane at the controls' starting slopes. */
el_status el_ascent_begin(el_ascent *ascent, const el_goal *goal);
void el_ascent_free(el_ascent *ascent);

/* Takes `steps` steps, the first of size `pace`, and fewer if that proves every clause. */
el_status el_ascent_run(el_ascent *ascent, size_t steps, double pace);

/* One recorded walk with the dials as they are; `target` is as for el_walk. */
el_status el_ascent_walk(el_ascent *ascent, size_t target);

/* A control's dials, as [EL_DIAL_COUNT][lanes]. */
void *el_ascent_dials(el_ascent *ascent, size_t control);

static inline double el_ascent_dial(el_ascent *ascent, size_t control, int dial, size_t lane)
{
    return el_load(ascent->controls->analysis->kernel->type, el_ascent_dials(ascent, control),
                   (size_t)dial * ascent->lanes + lane);
}

/* Gives one lane a polygon of its own for a control: that lane then speaks only of the points at
 * which the neuron's input is in the hull's domain. */
el_status el_ascent_restrict(el_ascent *ascent, size_t control, size_t lane, const el_hull *hull);

/* The corner of the box at which each of `count` lanes is greatest, as points[count][inputs]. */
el_status el_ascent_corners(el_ascent *ascent, size_t count, const size_t *lanes, double *points);

/* About how much a control's polygon adds to a lane's bound, where `hull` is the lane's own. */
double el_ascent_blame(el_ascent *ascent, size_t control, size_t lane, const el_hull *hull);

#endif
