/* Patches, and one thread's memory for them.
 *
 * A patch holds a block of rows over one node, but only for the neurons that any of the rows uses.
 * That one form keeps a convolution's rows small, and lets dead neurons cost nothing. */
#ifndef EL_GRAPH_PATCH_H
#define EL_GRAPH_PATCH_H

#include "kernels/kernel.h"

typedef struct el_patch {
    size_t count;
    uint32_t *neurons; /* ascending */
    void *values;      /* [count][lanes] */
    unsigned size_class; /* it has room for 2^this bytes */
    struct el_patch *next_spare, *next_made;
} el_patch;

enum { EL_SIZE_CLASSES = 48 };

/* Temporary arrays, aligned to 64 bytes, that last until the same one is asked for again. */
typedef enum {
    EL_SCRATCH_INDEX,
    EL_SCRATCH_RUNS,
    EL_SCRATCH_NUMBERS,
    EL_SCRATCH_OTHER,
    EL_SCRATCH_COUNT
} el_scratch;

/* Starts as all zeros but for `kernel`. */
typedef struct {
    const el_kernel *kernel;
    size_t lanes, most_lanes; /* now, and so far */
    uint32_t *counting; /* NULL, or 0, 1, 2 and so on, for all whole patches to share */
    el_patch *spare[EL_SIZE_CLASSES], *made;
    struct {
        void *memory;
        size_t bytes;
    } scratch[EL_SCRATCH_COUNT];
} el_workspace;

/* Takes back every patch, and sets the lanes of the next ones to hold `rows` rows. */
void el_workspace_reset(el_workspace *space, size_t rows);
void el_workspace_free(el_workspace *space);

/* These return NULL when memory runs out. */
void *el_workspace_scratch(el_workspace *space, el_scratch which, size_t bytes);
/* An empty patch with room for `capacity` neurons. */
el_patch *el_patch_new(el_workspace *space, size_t capacity);
/* A patch of the neurons 0 to size - 1, with no values set. */
el_patch *el_patch_whole(el_workspace *space, size_t size);
/* A patch of the same neurons, with no values set. */
el_patch *el_patch_like(el_workspace *space, const el_patch *patch);
el_patch *el_patch_copy(el_workspace *space, const el_patch *patch);
/* The sum, with one rounding where both have a neuron and none elsewhere. It takes both over. */
el_patch *el_patch_add(el_workspace *space, el_patch *a, el_patch *b);

void el_patch_release(el_workspace *space, el_patch *patch);
void el_patch_clear(const el_workspace *space, el_patch *patch);

static inline size_t el_slot_bytes(const el_workspace *space)
{
    return space->lanes * el_bytes(space->kernel->type);
}

static inline void *el_slot(const el_workspace *space, const el_patch *patch, size_t slot)
{
    return (char *)patch->values + slot * el_slot_bytes(space);
}

static inline double el_patch_get(const el_workspace *space, const el_patch *patch, size_t slot,
                                  size_t lane)
{
    return el_load(space->kernel->type, patch->values, slot * space->lanes + lane);
}

static inline void el_patch_set(const el_workspace *space, el_patch *patch, size_t slot,
                                size_t lane, double value)
{
    el_store(space->kernel->type, patch->values, slot * space->lanes + lane, value);
}

/* A slot of zeros. */
extern const char el_zero_slot[EL_SLOT_BYTES];

/* The slot of each neuron of a node, or EL_NO_SLOT, in scratch memory. NULL when that runs out. */
uint32_t *el_patch_slots(el_workspace *space, const el_patch *patch, size_t size, el_scratch which);

/* The values of a neuron, or zeros if the patch lacks it. Neurons are asked for in ascending
 * order, and *cursor starts as 0. */
static inline const void *el_patch_next(const el_workspace *space, const el_patch *patch,
                                        size_t *cursor, uint32_t neuron)
{
    while (*cursor < patch->count && patch->neurons[*cursor] < neuron)
        ++*cursor;
    return *cursor < patch->count && patch->neurons[*cursor] == neuron
               ? el_slot(space, patch, *cursor)
               : el_zero_slot;
}

/* Collects neurons of a node in any order, and then makes a zeroed patch of them. */
typedef struct {
    size_t size;
    uint64_t *marks;
    const bool *live; /* only these are taken; NULL for all */
    uint32_t *slots;  /* afterwards: the slot of each neuron that was offered, or EL_NO_SLOT */
} el_collector;

/* It uses EL_SCRATCH_INDEX and EL_SCRATCH_RUNS. False when memory runs out. */
bool el_collect_begin(el_workspace *space, el_collector *collector, size_t size, const bool *live);
el_patch *el_collect_end(el_workspace *space, el_collector *collector);

static inline void el_collect(el_collector *collector, uint32_t neuron)
{
    collector->marks[neuron / 64] |= (uint64_t)1 << neuron % 64;
}

/* The values of a neuron, or zeros if the patch lacks it. */
const void *el_patch_values(const el_workspace *space, const el_patch *patch, uint32_t neuron);

/* The slot of a neuron, or patch->count if the patch lacks it. */
size_t el_patch_find(const el_patch *patch, uint32_t neuron);

#endif
