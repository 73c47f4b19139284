/* The tree of a branch and bound, shared by its threads.
 *
 * The leaves cover the root at all times, so the root is closed once every leaf is. The tree knows
 * nothing of how a branch is bounded: that is its executor's affair. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_TREE_H
#define EL_SEARCH_TREE_H

#include "graph/tuning.h"

/* In place of a node: the split is of a coordinate of the region, or there is none. */
#define EL_COORDINATE (SIZE_MAX - 1)
#define EL_NO_SPLIT SIZE_MAX

/* The points at which one neuron, or one coordinate, lies in a part. */
typedef struct {
    size_t node;
    uint32_t neuron;
    el_part part;
} el_split;

typedef enum {
    EL_OPEN,
    EL_CLOSED, /* it holds no point that breaks what is to be proved */
    EL_SPLIT,  /* its children hold every such point */
    EL_STUCK   /* the executor can do nothing with it */
} el_fate;

/* A branch is stored as its difference from its parent: one split. */
typedef struct el_branch {
    struct el_branch *parent;
    el_split split;
    el_fate fate;
    double bound;   /* above the least v of each open clause, wherever that is broken */
    double urgency; /* the greatest goes first */
    double share;   /* of the root, if each split were even */
    void *state;    /* the executor's, such as the best alpha and beta; one block from malloc */
    size_t bytes;   /* of the state */
    size_t inner;   /* branches that the executor made and settled within it */

    size_t children, age;
    struct el_branch *next;
} el_branch;

/* The seam between a search and the arithmetic. */
typedef struct {
    size_t batch; /* the most branches in one call, at most EL_MAX_LANES */
    void *context;
    /* Bounds a batch of open branches, and sets the fate of each. It lists the children of those
     * that it splits in `made`. After a failure the batch counts as untouched. */
    el_status (*bound)(void *context, size_t worker, size_t count, el_branch *const *branches,
                       el_branch **made);
} el_executor;

/* Adds to `made` an open child with the parent's bound, a `share` of it, and room for a state. NULL
 * when memory runs out. */
el_branch *el_branch_new(el_branch **made, el_branch *parent, el_split split, double share,
                         size_t bytes);

/* Starts as all zeros. */
typedef struct {
    el_branch **heap; /* the open leaves */
    size_t count, capacity, bytes, clock;
    el_branch *stuck; /* a list */
    bool planted;
    double closed_share;
    size_t branches; /* made so far */
} el_tree;

/* Takes over a root from el_branch_new. NULL gives EL_ERROR_MEMORY. */
el_status el_tree_plant(el_tree *tree, el_branch *root);
void el_tree_free(el_tree *tree);

/* Bounds open leaves until there are none, `branches` more are made, the clock (el_now) reaches
 * `until`, or *pause is set. It may be called again, with another executor too. */
el_status el_tree_grow(el_tree *tree, const el_executor *executor, size_t threads, size_t branches,
                       double until, const _Atomic bool *pause);

/* Opens the stuck leaves again. */
el_status el_tree_reopen(el_tree *tree);

static inline bool el_tree_is_closed(const el_tree *tree)
{
    return tree->planted && !tree->count && !tree->stuck;
}

/* The greatest bound of a leaf that is not closed, and at least 0. */
double el_tree_bound(const el_tree *tree);

#endif
