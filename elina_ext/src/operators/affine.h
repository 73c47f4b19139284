/* What the operators y = W x + bias share. */
#ifndef EL_OPERATORS_AFFINE_H
#define EL_OPERATORS_AFFINE_H

#include "graph/operator.h"
#include "graph/weights.h"

/* The start of such an operator's data. */
typedef struct {
    el_weights weights[EL_TYPE_COUNT];
    double *bias, *bias_error;
    el_drift drift;
    /* Bounds on a weight and on a bias as a runtime has it, and on the product of any of its
     * factors. The first is at least 1. */
    double weight_gain, bias_gain;
    bool drifts; /* `drift` is not all zero */
    bool biased; /* some bias, or its error, is not zero */
    bool copies; /* each neuron is one of the source, or zero */
} el_affine_data;

/* Allocates `count` zero weights of each type, and copies the bias. */
el_status el_affine_start(el_node *node, size_t count, el_affine affine);

/* To follow once the double weights are in place. */
el_status el_affine_finish(el_node *node, size_t count);

/* Adds the bias to the neurons that a patch lists. */
void el_add_bias(const el_workspace *space, const el_node *node, el_patch *values);

/* Adds to sums[i] what the kernel's `enclose` does. `spreads` lists the source's live neurons. */
typedef el_status (*el_affine_sums)(const el_site *site, const el_patch *spreads,
                                    double (*sums)[EL_SPREAD_COUNT]);

/* The operator's `enclose`. Each coefficient of its backward step must be one sum of products. */
el_status el_affine_enclose(const el_site *site, el_affine_sums sum);

#endif
