#include "graph/patch.h"

#include <stdlib.h>
#include <string.h>

enum { HEADER_BYTES = 64 };
_Static_assert(sizeof(el_patch) <= HEADER_BYTES, "the values of a patch follow its header");

void el_workspace_reset(el_workspace *space, size_t rows)
{
    memset(space->spare, 0, sizeof space->spare);
    for (el_patch *patch = space->made; patch; patch = patch->next_made)
        el_patch_release(space, patch);
    space->lanes = el_lanes_for(space->kernel, rows);
}

void el_workspace_free(el_workspace *space)
{
    while (space->made) {
        el_patch *next = space->made->next_made;
        free(space->made);
        space->made = next;
    }
    for (int which = 0; which < EL_SCRATCH_COUNT; which++)
        free(space->scratch[which].memory);
}

void *el_workspace_scratch(el_workspace *space, el_scratch which, size_t bytes)
{
    if (bytes >= space->scratch[which].bytes) {
        free(space->scratch[which].memory);
        space->scratch[which].memory = malloc(bytes + 1);
        space->scratch[which].bytes = space->scratch[which].memory ? bytes + 1 : 0;
    }
    return space->scratch[which].memory;
}

el_patch *el_patch_new(el_workspace *space, size_t capacity)
{
    unsigned size_class = 4;
    while (((size_t)1 << size_class) < capacity)
        size_class++;
    el_patch *patch = space->spare[size_class];
    if (patch) {
        space->spare[size_class] = patch->next_spare;
    } else {
        size_t slots = (size_t)1 << size_class;
        patch = aligned_alloc(64, HEADER_BYTES + slots * (EL_SLOT_BYTES + sizeof(uint32_t)));
        if (!patch)
            return NULL;
        char *values = (char *)patch + HEADER_BYTES;
        *patch = (el_patch){.values = values, .neurons = (void *)(values + slots * EL_SLOT_BYTES),
                            .size_class = size_class, .next_made = space->made};
        space->made = patch;
    }
    patch->count = 0;
    return patch;
}

void el_patch_release(el_workspace *space, el_patch *patch)
{
    patch->next_spare = space->spare[patch->size_class];
    space->spare[patch->size_class] = patch;
}

void el_patch_clear(const el_workspace *space, el_patch *patch)
{
    memset(patch->values, 0, patch->count * el_slot_bytes(space));
}

el_patch *el_patch_whole(el_workspace *space, size_t size)
{
    el_patch *patch = el_patch_new(space, size);
    if (patch) {
        patch->count = size;
        for (size_t i = 0; i < size; i++)
            patch->neurons[i] = (uint32_t)i;
    }
    return patch;
}

el_patch *el_patch_like(el_workspace *space, const el_patch *patch)
{
    el_patch *like = el_patch_new(space, patch->count);
    if (like) {
        like->count = patch->count;
        memcpy(like->neurons, patch->neurons, patch->count * sizeof *patch->neurons);
    }
    return like;
}

el_patch *el_patch_copy(el_workspace *space, const el_patch *patch)
{
    el_patch *copy = el_patch_like(space, patch);
    if (copy)
        memcpy(copy->values, patch->values, patch->count * el_slot_bytes(space));
    return copy;
}

el_patch *el_patch_add(el_workspace *space, const el_patch *a, const el_patch *b)
{
    el_patch *sum = el_patch_new(space, a->count + b->count);
    for (size_t i = 0, j = 0; sum && (i < a->count || j < b->count); sum->count++) {
        uint32_t left = i < a->count ? a->neurons[i] : UINT32_MAX;
        uint32_t right = j < b->count ? b->neurons[j] : UINT32_MAX;
        void *out = el_slot(space, sum, sum->count);
        sum->neurons[sum->count] = left <= right ? left : right;
        memcpy(out, left <= right ? el_slot(space, a, i++) : el_slot(space, b, j++),
               el_slot_bytes(space));
        if (left == right)
            space->kernel->add_scaled(space->lanes, el_slot(space, b, j++), (el_itv){1, 1}, out);
    }
    return sum;
}

size_t el_patch_find(const el_patch *patch, uint32_t neuron)
{
    size_t first = 0, end = patch->count;
    while (first < end) {
        size_t middle = (first + end) / 2;
        if (patch->neurons[middle] < neuron)
            first = middle + 1;
        else
            end = middle;
    }
    return first < patch->count && patch->neurons[first] == neuron ? first : patch->count;
}
