/* Grouping the neurons of a node into blocks that are bounded together. */
#ifndef EL_DOMAINS_BLOCKS_H
#define EL_DOMAINS_BLOCKS_H

#include "graph/network.h"
#include "graph/patch.h"

/* Block b is neurons[starts[b]] up to neurons[starts[b + 1]], ascending. */
typedef struct {
    size_t count;
    uint32_t *neurons, *starts;
} el_blocks;

/* Groups the `wanted` neurons of a grid, each of which takes `rows` lanes (1 or 2). A block holds
 * neighbours, which share most of their patch. The threads play no part, so no result depends on
 * them. Free the blocks whatever the status. */
el_status el_blocks_make(el_blocks *blocks, const el_kernel *kernel, el_grid grid,
                         const bool *wanted, size_t rows);
/* The same, but each block save the last has exactly `size` neurons. */
el_status el_blocks_fill(el_blocks *blocks, size_t size, el_grid grid, const bool *wanted);
void el_blocks_free(el_blocks *blocks);

/* A patch in which lane j is neuron j of a block and, if `both`, lane count + j is minus it. */
el_patch *el_unit_rows(el_workspace *space, const uint32_t *neurons, size_t count, bool both);

#endif
