/* The hints behind a search's proof, from which a certificate is written. The contract of
 * elina_ext.h holds here too. Nothing in a record need be right: a checker proves it all again. */
#ifndef ELINA_EXT_RECORD_H
#define ELINA_EXT_RECORD_H

#include "elina_ext.h"

typedef enum {
    EL_NOTE_NARROWED, /* a bound on sign * the neuron, wherever the members are all broken */
    EL_NOTE_SPLIT,    /* `branch` is where in `parent` sign * (the neuron - point) <= 0; with a sign
                         of 0, it is all of it. A root is a parent that is no branch. */
    EL_NOTE_CLOSED    /* no point of `branch`, or of the region for 0, breaks all the members */
} el_note_kind;

/* Every field is 8 bytes. A name of a branch may be used again, once that branch is done with. */
typedef struct {
    int64_t kind, first_member, members;
    int64_t node, neuron, sign;
    int64_t branch, parent;
    double point;
    /* The bound's weight on each member starts at numbers[first_number], and its coefficient on
     * each of `count` neurons follows. Those are neurons[first_neuron] on, as (node, neuron). */
    int64_t first_number, first_neuron, count;
    /* With anchored planes, the openings of the first `anchored` of those neurons come next, and
     * then the anchor's `inputs` coordinates, from -1 to 1 across the box. Else both are 0. */
    int64_t anchored, inputs;
} el_note;

typedef struct {
    size_t note_count, number_count, neuron_count;
    el_note *notes; /* in the order in which they were found */
    float *numbers;
    uint32_t *neurons;
} el_record;

/* Before its first run: the search is to use only the devices that a checker knows, and to keep a
 * record. It fails with EL_ERROR_MEMORY once that holds `most_numbers`. The coefficients are of use
 * only if nothing else reads the source of an activation. */
el_status el_search_keep(el_search *search, size_t most_numbers);

/* Valid until the next run. */
const el_record *el_search_record(const el_search *search);

#endif
