/* el_evaluate, for a caller that looks at the hidden values or has slopes of its own. */
#ifndef EL_DOMAINS_EVALUATE_H
#define EL_DOMAINS_EVALUATE_H

#include "graph/operator.h"

/* A block holds the points first <= p < first + count, one in each lane. */
typedef struct {
    el_workspace *space;
    size_t first, count;
} el_points;

/* Either member may be absent. They are called from every thread, rounding to nearest. */
typedef struct {
    void *context;
    /* Sees the values of a node's sources, before it runs. */
    void (*watch)(void *context, el_points block, size_t node, const el_patch *const in[]);
    /* Stands for the operator's `gradient`, unless it returns false. */
    bool (*gradient)(void *context, el_points block, size_t node, const el_patch *const in[],
                     const el_patch *rows, el_patch *out[]);
} el_hooks;

el_status el_evaluate_with(const el_network *network, const el_options *options, size_t count,
                           const double *points, double *outputs, const double *rows,
                           double *gradients, el_hooks hooks);

#endif
