/* The state of one query. DeepPoly and DeepZ are the same analysis with different lines.
 * docs/soundness.md proves what is claimed here. All of it needs FE_UPWARD. */
#ifndef EL_DOMAINS_ANALYSIS_H
#define EL_DOMAINS_ANALYSIS_H

#include "graph/network.h"
#include "graph/operator.h"
#include "regions/region.h"

#define EL_NONE SIZE_MAX

/* One thread's memory for walks. */
typedef struct {
    el_workspace space;
    el_patch **rows; /* for each node */
} el_desk;

/* The memory that is made for one layer. */
typedef struct {
    void *memory;
    size_t last_reader; /* of that layer */
    size_t taken_until; /* the last reader of the layer that is in it now */
} el_home;

struct el_analysis {
    const el_network *network;
    el_options options;
    const el_kernel *kernel;
    const el_region *region;
    el_region *own_region; /* freed with the analysis */
    /* No node so far is one-sided, so one row gives both bounds. */
    bool mirrored;

    /* The intercepts of layer 0 hold how far a runtime's input is from a point of the region. */
    el_layer *layers;
    el_home *homes;
    /* A layer lasts only until its last reader is analysed, so rows go no further back than the
     * sources of the last node. It may change between passes. */
    bool lean;
    bool *cone; /* NULL, or the only neurons to tighten, as el_cone_of gives them; freed with it */
    size_t allocated, analysed; /* counts of layers */
    size_t clock;               /* stamps the layers' changes */
    /* The first node that may be undefined, or that a runtime may overflow in; or EL_NONE. Nothing
     * is claimed of it or of any later one. */
    size_t spoiled;
    atomic_bool strained; /* some bound was lost to overflow */
    atomic_bool empty;    /* the bounds that were assumed contradict one another */

    el_desk *desks; /* one for each thread */
};

/* An analysis with no region yet. `options->precision` is ignored. */
el_status el_analysis_make(const el_network *network, const el_options *options, el_type type,
                           el_analysis **analysis);

/* Allocates the layers of all the nodes that the network has now. */
el_status el_analysis_grow(el_analysis *analysis);

/* Forgets everything, and starts on a region of the network's size, which it goes on reading. */
void el_analysis_start(el_analysis *analysis, const el_region *region);

/* Starts on the next node, from `known` bounds on it, or none for NULL. Enclosing it comes next. */
void el_open_node(el_analysis *analysis, const el_itv *known);

/* Narrows the bounds of a node, and sets its relaxation, from the bounds of its sources alone. */
el_status el_enclose_node(el_analysis *analysis, size_t node);

/* A node as its operator sees it. Rows keep the dead neurons of `target`, which may be EL_NONE. */
el_site el_site_of(el_analysis *analysis, size_t node, el_workspace *space, size_t target);

/* Copies the bounds of an analysed node; they are infinite where it is spoiled. */
void el_copy_bounds(const el_analysis *analysis, size_t node, double *lower, double *upper);

/* The neurons of all nodes; and their bounds, one node after another. */
size_t el_neuron_count(const el_network *network);
void el_save_bounds(const el_analysis *analysis, el_itv *saved);

/* The type to try first on a region. */
el_type el_first_type(el_precision precision, const el_region *region);

/* Whether a bound was lost to overflow, or rounding took a visible share of some node's width. */
bool el_too_rough(const el_analysis *analysis);

#endif
