/* The branches of a search over boxes, and their passing to a swarm and back. Rounding: FE_UPWARD.
 */
#ifndef EL_SEARCH_HANDOVER_H
#define EL_SEARCH_HANDOVER_H

#include "search/boxes.h"
#include "search/swarm.h"
#include "search/tree.h"

/* The start of a branch's state. An el_box follows, and then the small boxes. */
typedef struct {
    size_t wait;  /* splits to go before a swarm is thought of again */
    size_t count; /* of small boxes; if any, the branch is only what those hold of its box */
} el_box_header;

/* How swarms have fared in a search. Starts as all zeros. */
typedef struct {
    atomic_size_t boxes, sweeps;
    _Atomic double density; /* the latest program's work, as a share of a dense one's */
} el_swarm_record;

/* What all the branches of one search share. */
typedef struct {
    el_problem *problem;
    el_swarm_record *record;
    size_t neurons, bytes; /* of a state with no small boxes */
    size_t varying;
    uint32_t coordinates[EL_SWARM_LIMIT]; /* the first that vary */
} el_box_layout;

el_box_layout el_lay_out_boxes(el_problem *problem, el_swarm_record *record);
el_box el_box_of(const el_box_layout *layout, const el_branch *branch);

/* A child with a copy of its parent's box, and room for `count` small boxes. */
el_branch *el_box_child(const el_box_layout *layout, el_branch **made, el_branch *parent,
                        el_split split, double share, size_t count);

/* Whether a swarm should take an open branch over, given the analysis that el_examine left. */
bool el_suits_swarm(const el_box_layout *layout, el_branch *branch, el_analysis *analysis);

/* Runs a swarm on a branch until about `until`, and makes children of what it leaves. */
el_status el_hand_over(const el_box_layout *layout, el_examiner *examiner, el_branch *branch,
                       double until, el_branch **made);

#endif
