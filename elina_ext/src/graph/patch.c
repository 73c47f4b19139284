#include "graph/patch.h"

#include <stdlib.h>
#include <string.h>

enum { HEADER_BYTES = 64, LEAST_SIZE_CLASS = 12 };
_Static_assert(sizeof(el_patch) <= HEADER_BYTES, "the values of a patch follow its header");

_Alignas(64) const char el_zero_slot[EL_SLOT_BYTES];

static void free_patches(el_workspace *space)
{
    while (space->made) {
        el_patch *next = space->made->next_made;
        free(space->made);
        space->made = next;
    }
}

void el_workspace_reset(el_workspace *space, size_t rows)
{
    space->lanes = el_lanes_for(space->kernel, rows);
    /* Patches that were made for fewer lanes would mostly lie idle from now on. */
    if (space->lanes > space->most_lanes) {
        space->most_lanes = space->lanes;
        free_patches(space);
    }
    memset(space->spare, 0, sizeof space->spare);
    for (el_patch *patch = space->made; patch; patch = patch->next_made)
        el_patch_release(space, patch);
}

void el_workspace_free(el_workspace *space)
{
    free_patches(space);
    for (int which = 0; which < EL_SCRATCH_COUNT; which++)
        free(space->scratch[which].memory);
}

void *el_workspace_scratch(el_workspace *space, el_scratch which, size_t bytes)
{
    if (bytes >= space->scratch[which].bytes) {
        bytes = (bytes / 64 + 1) * 64;
        free(space->scratch[which].memory);
        space->scratch[which].memory = aligned_alloc(64, bytes);
        space->scratch[which].bytes = space->scratch[which].memory ? bytes : 0;
    }
    return space->scratch[which].memory;
}

el_patch *el_patch_new(el_workspace *space, size_t capacity)
{
    size_t bytes = capacity * (el_slot_bytes(space) + sizeof(uint32_t));
    unsigned size_class = LEAST_SIZE_CLASS;
    while (((size_t)1 << size_class) < bytes)
        size_class++;
    el_patch *patch = space->spare[size_class];
    if (patch) {
        space->spare[size_class] = patch->next_spare;
    } else {
        if (!(patch = aligned_alloc(64, HEADER_BYTES + ((size_t)1 << size_class))))
            return NULL;
        *patch = (el_patch){.values = (char *)patch + HEADER_BYTES, .size_class = size_class,
                            .next_made = space->made};
        space->made = patch;
    }
    patch->neurons = el_slot(space, patch, capacity);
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
    if (!patch)
        return NULL;
    patch->count = size;
    if (space->counting)
        patch->neurons = space->counting;
    for (size_t i = 0; !space->counting && i < size; i++)
        patch->neurons[i] = (uint32_t)i;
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

/* How many neurons from slot i of `a` on come before slot j of `b`. */
static size_t run_before(const el_patch *a, size_t i, const el_patch *b, size_t j)
{
    size_t end = i;
    while (end < a->count && (j == b->count || a->neurons[end] < b->neurons[j]))
        end++;
    return end - i;
}

static void append(const el_workspace *space, el_patch *to, const el_patch *from, size_t *slot,
                   size_t count)
{
    memcpy(to->neurons + to->count, from->neurons + *slot, count * sizeof *to->neurons);
    memcpy(el_slot(space, to, to->count), el_slot(space, from, *slot),
           count * el_slot_bytes(space));
    to->count += count;
    *slot += count;
}

el_patch *el_patch_add(el_workspace *space, el_patch *a, el_patch *b)
{
    if (a->count == b->count && !memcmp(a->neurons, b->neurons, a->count * sizeof *a->neurons)) {
        space->kernel->add(a->count * space->lanes, a->values, b->values, a->values);
        el_patch_release(space, b);
        return a;
    }
    el_patch *sum = el_patch_new(space, a->count + b->count);
    for (size_t i = 0, j = 0; sum && (i < a->count || j < b->count);) {
        append(space, sum, a, &i, run_before(a, i, b, j));
        append(space, sum, b, &j, run_before(b, j, a, i));
        size_t both = 0;
        for (; i + both < a->count && j + both < b->count &&
               a->neurons[i + both] == b->neurons[j + both];
             both++)
            sum->neurons[sum->count + both] = a->neurons[i + both];
        space->kernel->add(both * space->lanes, el_slot(space, a, i), el_slot(space, b, j),
                           el_slot(space, sum, sum->count));
        i += both, j += both, sum->count += both;
    }
    el_patch_release(space, a);
    el_patch_release(space, b);
    return sum;
}

uint32_t *el_patch_slots(el_workspace *space, const el_patch *patch, size_t size, el_scratch which)
{
    uint32_t *slots = el_workspace_scratch(space, which, size * sizeof *slots);
    if (slots)
        memset(slots, -1, size * sizeof *slots);
    for (size_t s = 0; slots && s < patch->count; s++)
        slots[patch->neurons[s]] = (uint32_t)s;
    return slots;
}

bool el_collect_begin(el_workspace *space, el_collector *collector, size_t size, const bool *live)
{
    size_t bytes = (size / 64 + 1) * sizeof(uint64_t);
    *collector =
        (el_collector){size, el_workspace_scratch(space, EL_SCRATCH_RUNS, bytes), live,
                       el_workspace_scratch(space, EL_SCRATCH_INDEX, size * sizeof(uint32_t))};
    return collector->marks && collector->slots && memset(collector->marks, 0, bytes);
}

el_patch *el_collect_end(el_workspace *space, el_collector *collector)
{
    size_t words = collector->size / 64 + 1, most = 0;
    for (size_t word = 0; word < words; word++)
        most += collector->marks[word] ? 64 : 0;
    el_patch *out = el_patch_new(space, most < collector->size ? most : collector->size);
    for (size_t word = 0; out && word < words; word++)
        for (uint64_t bits = collector->marks[word]; bits; bits &= bits - 1) {
            uint32_t neuron = (uint32_t)(word * 64) + (uint32_t)__builtin_ctzll(bits);
            bool taken = !collector->live || collector->live[neuron];
            collector->slots[neuron] = taken ? (uint32_t)out->count : EL_NO_SLOT;
            out->neurons[out->count] = neuron;
            out->count += taken;
        }
    if (out)
        el_patch_clear(space, out);
    return out;
}

const void *el_patch_values(const el_workspace *space, const el_patch *patch, uint32_t neuron)
{
    size_t slot = el_patch_find(patch, neuron);
    return slot < patch->count ? el_slot(space, patch, slot) : el_zero_slot;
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
