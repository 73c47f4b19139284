/* An operator's relaxation with a box of inputs in each lane, in doubles. Rounding: FE_UPWARD. */
#ifndef EL_GRAPH_BOXWISE_H
#define EL_GRAPH_BOXWISE_H

#include "graph/layer.h"

/* As many as fill a slot of doubles. */
enum { EL_BOXES = EL_SLOT_BYTES / sizeof(double) };

/* An interval, or a pair of numbers below and above, for each box. */
typedef struct {
    _Alignas(64) double lo[EL_BOXES];
    double hi[EL_BOXES];
} el_ranges;

/* Where an operator reads a neuron. */
typedef struct {
    uint32_t source, neuron;
} el_reading;

/* For each box: the sum of slopes[k].lo x_k + intercepts.lo <= y <= the same of .hi, and y is in
 * `range`. */
typedef struct {
    el_ranges intercepts, range;
} el_planes_round;

typedef struct {
    /* The source neurons x_k that one neuron reads; `found` may be NULL. Returns how many, or 0 if
     * its relaxation is already as tight as narrower bounds would make it. */
    size_t (*readings)(const el_site *site, size_t neuron, el_reading *found);
    /* Bounds how far a runtime is from that neuron's function, on the present bounds. */
    double (*runtime_error)(const el_site *site, size_t neuron);
    /* Whether narrower bounds could tighten it in some box. Absent: always. */
    bool (*bends)(const el_node *node, size_t neuron, const el_ranges *const x[]);
    /* Relaxes that function, on finite bounds within the site's. */
    void (*relax)(const el_node *node, size_t neuron, const el_ranges *const x[],
                  el_ranges slopes[], el_planes_round *planes);
} el_boxwise;

#endif
