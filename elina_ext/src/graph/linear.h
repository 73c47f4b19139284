/* The weights W of an affine node, applied to patches. Nothing here accounts for rounding: each
 * sum rounds as `product` in kernel.h says, and the domains charge for that. */
#ifndef EL_GRAPH_LINEAR_H
#define EL_GRAPH_LINEAR_H

#include "graph/network.h"
#include "graph/patch.h"

/* rows W, over the neurons of the source that are marked in `live` (all, for NULL).
 * NULL when memory runs out. */
el_patch *el_conv_back(el_workspace *space, const el_node *node, const el_patch *rows,
                       const bool *live);
el_patch *el_sparse_back(el_workspace *space, const el_node *node, const el_patch *rows,
                         const bool *live);

static inline el_patch *el_linear_back(el_workspace *space, const el_node *node,
                                       const el_patch *rows, const bool *live)
{
    return (node->kind == EL_CONV ? el_conv_back : el_sparse_back)(space, node, rows, live);
}

/* Sets the neurons that `out` lists to W source. A neuron that `source` lacks counts as zero. */
el_status el_conv_forward(el_workspace *space, const el_node *node, const el_patch *source,
                          el_patch *out);
el_status el_sparse_forward(el_workspace *space, const el_node *node, const el_patch *source,
                            el_patch *out);

static inline el_status el_linear_forward(el_workspace *space, const el_node *node,
                                          const el_patch *source, el_patch *out)
{
    return (node->kind == EL_CONV ? el_conv_forward : el_sparse_forward)(space, node, source, out);
}

/* The same, with the bias added. */
el_status el_affine_forward(el_workspace *space, const el_node *node, const el_patch *source,
                            el_patch *out);

/* Applies the kernel's `enclose` to every neuron. The values of `spreads` are as it reads them. */
el_status el_conv_enclose(el_workspace *space, const el_node *node, const el_patch *spreads,
                          double (*sums)[EL_SPREAD_COUNT]);

/* A zeroed patch of the live source neurons that the rows of a sparse or max node read, and in
 * `slots` the slot of each; `slots` lasts as EL_SCRATCH_INDEX does. */
el_patch *el_pattern_sources(el_workspace *space, const el_node *node, const el_patch *rows,
                             const bool *live, const uint32_t **slots);

#endif
