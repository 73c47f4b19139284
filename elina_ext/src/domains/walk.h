/* Back-substitution of one block of rows. Rounding: FE_UPWARD.
 *
 * Invariant, for each lane and at every point of the region: the sum of the rows given to the walk
 * is at most its constant plus the sum of rows[n] . node n over the rows that still wait. */
#ifndef EL_DOMAINS_WALK_H
#define EL_DOMAINS_WALK_H

#include "domains/analysis.h"

/* Row r is the sum of weights[r][t] * neuron columns[r][t], for t < width. With no columns, the
 * rows are dense. */
typedef struct {
    size_t width;
    const size_t *columns;
    const double *weights;
} el_rows;

typedef struct {
    el_analysis *analysis;
    el_workspace *space;
    el_patch **rows; /* for each node up to `top`, or NULL */
    size_t top, waiting;

    /* Off after el_walk_begin. `constants.mirror` needs a mirrored analysis. */
    bool measure;                 /* keep `noise` */
    bool record;                  /* leave each node's rows in place */
    el_tuner *tuner;              /* takes the place of the stored relaxation, */
    const uint32_t *const *units; /* at each node that has units */
    /* Sees the rows over each node before they are substituted. What it takes out of them is its
     * own to account for. */
    void (*visit)(void *context, size_t node, el_patch *rows);
    void *context;
    el_status failure; /* which `visit` may set, to end the walk */
    /* Rows over this node and earlier ones are not substituted: each node's box takes them, or at
     * node 0 the region. The walk raises it if it can stop sooner at no loss. */
    size_t floor;

    el_constants constants;
    double noise[EL_MAX_LANES]; /* an estimate of what rounding has cost */
} el_walk;

/* Starts a block of `count` rows, all zero, over nodes up to `top`, of which none is spoiled. It
 * ends any earlier walk of that worker. */
void el_walk_begin(el_walk *walk, el_analysis *analysis, size_t worker, size_t top, size_t count);

/* Adds a patch to the rows over a node, and takes it over. NULL gives EL_ERROR_MEMORY. */
el_status el_walk_add(el_walk *walk, size_t node, el_patch *rows);

/* Adds minus each of the rows first to first + count - 1, one to a lane. */
el_status el_walk_add_negated(el_walk *walk, size_t node, el_rows rows, size_t first, size_t count);

/* Substitutes every row but those over `target`, which may be EL_NONE. Where a constant is
 * infinite, that lane of the rows over the target means nothing. */
el_status el_walk_run(el_walk *walk, size_t target);

/* The same, but it ends with rows over the region's coordinates. */
el_status el_walk_to_coordinates(el_walk *walk, el_patch **rows);

/* The threads that it pays to use on `rows` rows from a node. */
size_t el_walk_threads(const el_analysis *analysis, size_t node, size_t rows);

#endif
