/* The state of one query. DeepPoly and DeepZ are the same analysis with different lines.
 * docs/soundness.md proves what is claimed here. All of it needs FE_UPWARD. */
#ifndef EL_DOMAINS_ANALYSIS_H
#define EL_DOMAINS_ANALYSIS_H

#include "graph/linear.h"

#include <math.h>
#include <stdatomic.h>

#define EL_NONE SIZE_MAX

/* The source neurons that carry the two lines of a max neuron. */
typedef struct {
    uint32_t below, above;
} el_carriers;

/* What is known of one node y, whose source is x. Let a be a row over y, and b the row over x that
 * the kernels compute from it. Then at every point of the box,
 *
 *     a . y  <=  b . x + dust + the greatest a . t for t in cuts.
 *
 * So `cuts` holds biases, intercepts and the whole charge for rounding. */
typedef struct {
    el_itv *bounds;
    el_itv *cuts;
    el_itv *slopes;        /* EL_ACTIVATION, EL_MAX: .lo of the line below, .hi of the one above */
    el_carriers *carriers; /* EL_MAX */
    el_itv *noise;         /* affine nodes: about what rounding costs. No bound depends on it. */
    bool *live;            /* false only for a neuron that is zero on the whole box */
    bool *tight;           /* back-substitution has been tried */
    unsigned relaxation;   /* the flags that were in force when the node was analysed */
    size_t refolded;       /* roundings that a runtime adds by folding later nodes in */
    double reach;          /* bounds any value on a runtime's way to a linear node; else 0 */
    double dust;
    double peak; /* bounds the magnitude of every neuron */
} el_layer;

typedef struct el_walker el_walker;

struct el_analysis {
    const el_network *network;
    el_options options;
    const el_kernel *kernel;
    /* All lines are parallel, and the inequality above also holds for -a and -b, so one row
     * gives both bounds. */
    bool mirrored;

    el_layer *layers;
    size_t allocated, analysed; /* counts of layers */
    size_t overflowed;          /* the first node with no finite bounds, or EL_NONE */
    atomic_bool strained;       /* some bound was lost to overflow */
    atomic_bool empty;          /* the bounds that were assumed contradict one another */

    el_walker *walkers; /* one for each thread */
};

/* An analysis with no box yet. `options->precision` is ignored. */
el_status el_analysis_make(const el_network *network, const el_options *options, el_type type,
                           el_analysis **analysis);

/* Whether lower <= upper throughout, which excludes NaN. */
bool el_box_valid(size_t size, const double *lower, const double *upper);

/* What the network receives for a point of [lower, upper]. A float32 runtime rounds it first. */
static inline el_itv el_input_range(const el_options *options, double lower, double upper)
{
    return options->float32_runtime ? (el_itv){-(double)(float)-lower, (float)upper}
                                    : (el_itv){lower, upper};
}

/* Forgets everything, and starts on a valid box. */
void el_analysis_start(el_analysis *analysis, const double *lower, const double *upper);

/* Analyses the nodes up to and including `node`. */
el_status el_analysis_reach(el_analysis *analysis, size_t node);

/* Analyses the next node. If `known` is not NULL, it holds bounds on that node to start from. */
el_status el_analysis_step(el_analysis *analysis, const el_itv *known);

/* Allocates the layers of all the nodes that the network has now. */
el_status el_analysis_grow(el_analysis *analysis);

/* Narrows the bounds of a node, and sets its lines, from the bounds of its sources alone. */
el_status el_enclose_node(el_analysis *analysis, size_t node);

/* Updates `live`, `peak` and `overflowed` for a node whose bounds and lines have been set. */
void el_summarise_node(el_analysis *analysis, size_t node);

/* Narrows the bounds of an analysed node by back-substitution. If `reader` is an activation that
 * reads the node, only the neurons on which it is not affine; for NULL, all of them. */
el_status el_tighten(el_analysis *analysis, size_t node, const el_node *reader);

/* As el_analysis_minimise, for an analysed node. `noise` is NULL, or gets an estimate of what
 * rounding cost each row. */
el_status el_minimise(el_analysis *analysis, size_t node, size_t count, const double *rows,
                      double *least, double *noise);

/* Copies the bounds of an analysed node; they are infinite at and after an overflow. */
void el_copy_bounds(const el_analysis *analysis, size_t node, double *lower, double *upper);

/* The type to try first on a box. */
el_type el_first_type(el_precision precision, size_t size, const double *lower,
                      const double *upper);

/* Whether a bound was lost to overflow, or rounding took a visible share of some node's width. */
bool el_too_rough(const el_analysis *analysis);

/* Bounds how far a neuron may be from its activation of an input in x. */
static inline double el_activation_error(const el_analysis *analysis, const el_node *node,
                                         size_t neuron, el_itv x)
{
    return analysis->options.float32_runtime ? el_node_runtime_error(node, neuron, x) + 0x1p-126
                                             : 0;
}

/* Meets *bounds with `more`, in which NaN says nothing. */
static inline void el_narrow_bounds(el_analysis *analysis, el_itv *bounds, el_itv more)
{
    el_itv met = {more.lo > bounds->lo ? more.lo : bounds->lo,
                  more.hi < bounds->hi ? more.hi : bounds->hi};
    if (met.lo <= met.hi)
        *bounds = met;
    else
        analysis->empty = true;
}

#endif
