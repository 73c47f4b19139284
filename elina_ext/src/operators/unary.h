/* Any function of one neuron, applied to each. */
#ifndef EL_OPERATORS_UNARY_H
#define EL_OPERATORS_UNARY_H

#include "graph/operator.h"
#include "operators/polygon.h"

/* el_network_add_activation, for a record that need not be registered. */
el_status el_network_add_unary(el_network *network, size_t source, const el_activation *kind,
                               const double *parameters, size_t count);

/* Where one neuron lies, on a runtime too if the site asks, for inputs in a part. */
el_curve el_unary_curve(const el_site *site, size_t neuron, el_part part);

/* Whether narrowing x cannot improve the lines round f. */
static inline bool el_is_settled(el_function f, el_itv x)
{
    return el_is_step(f) ? isnan(el_jump_point(f, x)) : el_is_affine(f, x);
}

/* For each neuron: .lo of the line below, and .hi of the one above. */
static inline el_itv *el_unary_slopes(const el_site *site)
{
    return site->layer->state;
}

/* The neurons of a node that is such a function, and 0 for any other. */
size_t el_unary_size(const el_node *node);

extern const el_tuning el_unary_tuning;
extern const el_boxwise el_unary_boxwise;

#endif
