/* The neurons whose lines the optimiser tunes. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_CONTROLS_H
#define EL_SEARCH_CONTROLS_H

#include "domains/walk.h"
#include "search/hull.h"

typedef struct {
    size_t node;
    uint32_t neuron;
    bool usable; /* false if its polygon overflowed; it then keeps the lines of one pass */
    el_hull hull;
    el_itv start; /* the slopes below and above that a new lane starts from */
} el_control;

#define EL_NO_CONTROL UINT32_MAX

typedef struct {
    el_analysis *analysis;
    size_t count;
    el_control *all;  /* in the order of the network */
    uint32_t **index; /* by activation node and neuron: its place in `all`, or EL_NO_CONTROL */
    el_itv **cuts;    /* for each activation node: its cuts, but zero where there is a control */
    el_itv *units;    /* [-1, 1], once for each neuron of the largest node */
} el_controls;

/* Takes every neuron on which its activation is not affine. The analysis is complete and finite.
 * Free the controls whatever the status. */
el_status el_controls_make(el_controls *controls, el_analysis *analysis);
void el_controls_free(el_controls *controls);

/* Follows new bounds on a node through to the output, and into the polygons. Afterwards the
 * analysis may be empty or have overflowed. */
el_status el_controls_refresh(el_controls *controls, size_t node);

static inline el_function el_control_function(const el_controls *controls, size_t control)
{
    const el_control *c = &controls->all[control];
    return el_node_function(controls->analysis->network->nodes[c->node], c->neuron);
}

/* The polygon of a control on a part of its domain. */
bool el_control_hull(const el_controls *controls, size_t control, el_itv domain, el_hull *hull);

#endif
