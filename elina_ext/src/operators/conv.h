/* A convolution as it is stored. A dense layer is a 1 by 1 convolution of a 1 by 1 image. */
#ifndef EL_OPERATORS_CONV_H
#define EL_OPERATORS_CONV_H

#include "operators/affine.h"

/* For each row (or column) of one side of a convolution and each row (or column) of its kernel:
 * the row (or column) that it meets on the other side, or -1. */
typedef struct {
    int32_t *rows, *columns;
} el_contacts;

/* The weights are [input channel][tap][pitch], where pitch is the output channels of one group,
 * padded to a multiple of EL_MAX_WIDTH. */
typedef struct {
    el_affine_data affine;
    el_conv shape;
    size_t pitch;
    bool bias_repeats; /* it is the same at every pixel */
    el_contacts of_input, of_output;
    struct el_coarse_weights *coarse; /* or NULL */
} el_conv_data;

extern const el_operator el_op_conv;

/* out = W in + bias, or with `backward` in W, for all the values of one point. */
el_status el_convolve_point(el_workspace *space, const el_node *node, bool backward, const void *in,
                            void *out);

/* The operator's `twofold`. */
el_status el_convolve_twofold(el_workspace *space, const el_node *node,
                              const el_twofold *const in[], size_t first, size_t end,
                              el_twofold *out);

/* Sets `coarse` of a packed node, if that suits it. */
el_status el_coarse_pack(const el_network *network, el_node *node);
/* A part of the operator's `enclose`, and its `over_box`. */
void el_coarse_enclose(const el_site *site);
bool el_coarse_over_box(const el_site *site, const el_patch *rows, el_constants *constants);

#endif
