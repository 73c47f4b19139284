/* Anchored planes, for one thread's lanes.
 *
 * A chord over a neuron is loosest at the middle of its range, which is just where the argument is
 * at most corners of a box. But the box cannot give a corner's gain and that gap at once. So each
 * lane has an anchor p in the scaled box, near the point at which its bound is greatest. The
 * argument is within D = the sum of |N_i| (1 - p_i t_i) of its values at p, and D is linear in t.
 * The neuron is then below a plane in z and D that touches it at p. A tuned share of each
 * coefficient goes through that plane, and the rest through the operator's own relaxation.
 * docs/search.md has the proof. Rounding: FE_UPWARD. */
#ifndef EL_OPTIMISER_ANCHORING_H
#define EL_OPTIMISER_ANCHORING_H

#include "domains/walk.h"
#include "optimiser/anchors.h"

/* Starts as all zeros. */
typedef struct {
    const el_anchors *anchors; /* NULL if it does nothing */
    const el_units *units;
    size_t lanes;
    void *points, *squares; /* [varying][lanes]: p, and its squares */
    float *shares;          /* [unit][EL_MAX_LANES], where `started` */
    bool *started;

    /* Of the latest walk. */
    el_walk *walk;
    el_patch *pull;   /* for each input, the multiple of 1 - p t that the walk took */
    size_t *used;     /* for each node: how many of its anchored neurons were used */
    uint32_t *listed; /* from that node's first place on: which */
    struct el_anchored_planes *planes;
    size_t capacity;
} el_anchoring;

/* Starts every lane at the centre. `anchors` may be NULL. */
el_status el_anchoring_begin(el_anchoring *anchoring, const el_anchors *anchors,
                             const el_units *units, size_t lanes);
void el_anchoring_free(el_anchoring *anchoring);

/* Joins a recorded walk that has a tuner. A failure shows in the walk's own `failure`. */
void el_anchoring_join(el_anchoring *anchoring, el_walk *walk);

/* After that walk: replaces its rows over the inputs by the point to follow, and moves the anchors
 * a share of the way there. */
void el_anchoring_move(el_anchoring *anchoring, double pace);

/* Then, after an operator's `follow`: mixes the planes' values in, and steps on the shares. */
el_status el_anchoring_follow(el_anchoring *anchoring, size_t node, double pace);

/* How many unstable neurons, from the first on, it takes to include all the anchored ones. */
size_t el_anchored_span(const el_anchors *anchors, const el_units *units);

/* After a walk: a lane's coefficient on D for each of those `span` neurons, and then its anchor. */
void el_anchoring_keep(const el_anchoring *anchoring, size_t lane, size_t span, float *kept);

/* A lane's anchor and shares, coarsely, in so many bytes, if that is not 0. */
size_t el_anchoring_bytes(const el_anchoring *anchoring);
void el_anchoring_save(el_anchoring *anchoring, size_t lane, int8_t *saved);
void el_anchoring_load(el_anchoring *anchoring, size_t lane, const int8_t *saved);

#endif
