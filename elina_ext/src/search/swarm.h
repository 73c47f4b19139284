/* Branch and bound over a great many small boxes, as the lanes of a sweep. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_SWARM_H
#define EL_SEARCH_SWARM_H

#include "search/problem.h"

/* The most coordinates that may vary, and the most clauses that may be open. */
enum { EL_SWARM_LIMIT = 64 };

typedef struct {
    double share, bound; /* as of an el_branch, within the swarm's own */
    uint64_t open;       /* a bit for each of the swarm's clauses */
    size_t depth;
    el_itv ranges[]; /* of the coordinates that vary */
} el_small_box;

typedef struct {
    size_t inputs;
    const uint32_t *coordinates; /* those that vary */
    size_t count, capacity;
    char *boxes;  /* a stack */
    size_t given; /* the first so many are beyond the swarm: too deep, or they overflowed */
    size_t made;  /* boxes so far */
    size_t sweeps;
    double work; /* as of the latest el_program */
} el_swarm;

static inline size_t el_small_box_bytes(size_t inputs)
{
    return sizeof(el_small_box) + inputs * sizeof(el_itv);
}

static inline el_small_box *el_swarm_box(const el_swarm *swarm, size_t index)
{
    return (el_small_box *)(swarm->boxes + index * el_small_box_bytes(swarm->inputs));
}

/* A new box on top of the stack, or NULL when memory runs out. Free `boxes` with `free`. */
el_small_box *el_swarm_push(el_swarm *swarm);

/* Closes or splits the boxes on the stack, which lie in the region of a float64 analysis that can
 * be reduced, for the `open` clauses. It goes on until none is left but those given up, the clock
 * reaches `until`, or the problem pauses. What is left holds every point that may break a clause.
 */
el_status el_swarm_run(el_swarm *swarm, el_problem *problem, el_analysis *analysis,
                       const bool *open, double until);

#endif
