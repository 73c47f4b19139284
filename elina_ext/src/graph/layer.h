/* What one query knows of one node. docs/soundness.md proves what is claimed here.
 * Rounding: FE_UPWARD. */
#ifndef EL_GRAPH_LAYER_H
#define EL_GRAPH_LAYER_H

#include "graph/node.h"
#include "graph/patch.h"

#include <stdatomic.h>

/* Let a be a row over the node y, and b_k the rows over its sources x_k that the operator's
 * backward step computes from it. Then at every point of the region,
 *
 *     a . y  <=  the sum of b_k . x_k  +  underflow  +  the greatest a . t for t in intercepts
 *                +  what the step itself adds to the constant.
 *
 * So `intercepts` holds biases, the intercepts of lines, and the charge for rounding. Ends may be
 * infinite outward, and count for nothing where a is zero. */
typedef struct {
    el_itv *bounds, *intercepts;
    void *state; /* the operator's own: its relaxation */
    bool *live;  /* false only for a neuron that is zero on the whole region */
    bool *tight; /* back-substitution has been tried */

    /* Given to the operator. */
    unsigned relaxation; /* the flags that were in force when the node was analysed */
    size_t refolded;     /* roundings that a runtime adds by folding later nodes in */

    /* Set by the operator. Each starts as zero. */
    double underflow;
    double noise;   /* about what rounding costs, summed over the neurons; no bound rests on it */
    double reach;   /* for a runtime: bounds every value on its way to a node that it may fuse */
    double scaled;  /* likewise, an earlier neuron times any of the scales that lead here */
    bool one_sided; /* the inequality may fail for -a and -b */
    bool undefined; /* the node may have no value at some point */

    /* Set afterwards. */
    size_t enclosed_at, narrowed_at; /* when its relaxation, and its bounds, last changed */
    bool unbounded;   /* some bound is infinite */
    double peak;      /* bounds every finite end */
    double width;     /* the sum of the widths; no bound rests on it */
    double roughness; /* the noise, as a share of the magnitudes */
} el_layer;

/* A node, as its operator sees it during an analysis. */
typedef struct {
    const el_node *node;
    el_layer *layer;
    const el_layer *sources[EL_MAX_SOURCES];
    const bool *live[EL_MAX_SOURCES]; /* the neurons that rows need; NULL for all */
    el_workspace *space;
    el_type type;
    bool runtime;       /* bounds must also hold for a float32 runtime */
    bool mirrored;      /* rows may serve for both bounds, unless the node is one-sided */
    atomic_bool *empty; /* the bounds that were assumed contradict one another */
} el_site;

/* Meets *bounds with `more`, in which NaN says nothing. */
static inline void el_meet(el_itv *bounds, el_itv more, atomic_bool *empty)
{
    el_itv met = el_itv_meet(more, *bounds);
    if (met.lo <= met.hi)
        *bounds = met;
    else
        *empty = true;
}

static inline void el_narrow(const el_site *site, size_t neuron, el_itv more)
{
    el_meet(&site->layer->bounds[neuron], more, site->empty);
}

/* The constants of a block of rows, and of minus those rows. */
typedef struct {
    double upper[EL_MAX_LANES], negated[EL_MAX_LANES];
    bool mirror; /* `negated` is kept */
} el_constants;

/* Moves rows . t into the constants, for t in `ranges`; `neurons` is as for the kernel. */
static inline void el_concretise(const el_workspace *space, const el_patch *rows,
                                 const uint32_t *neurons, const el_itv *ranges, el_constants *to)
{
    space->kernel->concretise(space->lanes, rows->count, neurons, rows->values, ranges, EL_GREATEST,
                              to->upper);
    if (to->mirror)
        space->kernel->concretise(space->lanes, rows->count, neurons, rows->values, ranges,
                                  EL_NEGATED, to->negated);
}

#endif
