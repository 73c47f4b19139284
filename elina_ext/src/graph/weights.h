/* Weights in both of the kernels' types. */
#ifndef EL_GRAPH_WEIGHTS_H
#define EL_GRAPH_WEIGHTS_H

#include "kernels/kernel.h"

/* For each weight: |true - stored| <= relative * |stored| + absolute. */
typedef struct {
    void *values;
    double relative, absolute;
    double largest; /* bounds the magnitude of each stored one; set for EL_DOUBLE */
} el_weights;

/* Checks weights[EL_DOUBLE], and fills weights[EL_SINGLE], whose values are zero so far. Any
 * floating-point environment. */
el_status el_weights_narrow(el_weights weights[EL_TYPE_COUNT], size_t count);

#endif
