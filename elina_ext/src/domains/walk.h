/* Back-substitution of one block of rows. Rounding: FE_UPWARD.
 *
 * Invariant, for each lane and at every point of the box: the sum of the rows given to the walker
 * is at most `constant` plus the sum of rows[n] . node n over the rows that still wait. */
#ifndef EL_DOMAINS_WALK_H
#define EL_DOMAINS_WALK_H

#include "domains/analysis.h"

/* Takes the place of the stored lines at an activation. It returns the rows over the source, or
 * NULL when memory runs out, and adds to `constant` what keeps the invariant. */
typedef el_patch *(*el_steer)(void *context, el_walker *walker, size_t node, const el_patch *rows);

struct el_walker {
    el_analysis *analysis;
    el_workspace space;
    el_patch **rows; /* for each node up to `top`, or NULL */
    size_t top, waiting;

    /* Off after el_walk_begin. */
    bool mirror;  /* keep `negated`; needs a mirrored analysis */
    bool measure; /* keep `noise` */
    bool record;  /* leave each node's rows in place */
    el_steer steer;
    void *context;

    size_t floor;                  /* the node whose box took the last rows */
    double constant[EL_MAX_LANES];
    double negated[EL_MAX_LANES];  /* the constant of the invariant for minus the rows */
    double noise[EL_MAX_LANES];    /* an estimate of what rounding has cost */
};

/* Starts a block of `count` rows, all zero, over nodes up to `top`. Those have finite bounds. */
void el_walk_begin(el_walker *walker, size_t top, size_t count);

/* Adds a patch to the rows over a node, and takes it over. NULL gives EL_ERROR_MEMORY. */
el_status el_walk_add(el_walker *walker, size_t node, el_patch *rows);

/* Adds minus each of rows[count][size of node], one to a lane. */
el_status el_walk_add_negated(el_walker *walker, size_t node, size_t count, const double *rows);

/* Substitutes every row but those over `target`, which may be EL_NONE. After an overflow the
 * constants are infinite, and the rows over the target mean nothing. */
el_status el_walk(el_walker *walker, size_t target);

/* The threads that it pays to use on `rows` rows from a node. */
size_t el_walk_threads(const el_analysis *analysis, size_t node, size_t rows);

#endif
