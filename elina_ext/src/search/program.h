/* A network on one box, reduced to the neurons whose relaxations are still open there.
 *
 * The variables are the coordinates that vary, and then those neurons. Whatever lies between them
 * is multiplied out once, so each neuron that they read, and each v, is one row over earlier
 * variables. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_PROGRAM_H
#define EL_SEARCH_PROGRAM_H

#include "domains/analysis.h"

/* A row's neuron lies in its `offset` plus the sum of its weights times the variables. The offset
 * also pays for the rounding of a walk that multiplies the row by a rounded number. */
typedef struct {
    size_t node;
    uint32_t neuron;
    el_itv offset, bounds;
    size_t first, end; /* in `ancestors`: the open neurons that it depends on, the latest first */
} el_row;

typedef struct {
    size_t node;
    uint32_t neuron;
    size_t first, end; /* in `arguments`: the rows of the neurons that it reads */
    el_itv bounds;
    double error; /* of a runtime */
} el_open_neuron;

typedef struct {
    const el_network *network;
    size_t inputs;               /* the variables that are coordinates */
    const uint32_t *coordinates; /* which they are */
    size_t open_count, row_count;
    el_open_neuron *open;
    el_row *rows; /* those of the v that were asked for come last, in order */
    uint32_t *arguments, *ancestors;
    uint32_t *starts, *columns; /* the rows, compressed */
    double *weights;
    double underflow; /* bounds what that costs one walk */
    double work;      /* multiply-adds to bound every row once */
} el_program;

/* The open neurons of a complete analysis, or SIZE_MAX if it cannot be reduced. */
size_t el_count_open_neurons(el_analysis *analysis);

/* Reduces such an analysis, in float64, of a box in which only `inputs` listed coordinates vary.
 * The `v` ascend. *finite is false if it overflowed. Free the program whatever the status. */
el_status el_program_make(el_program *program, el_analysis *analysis, size_t inputs,
                          const uint32_t *coordinates, size_t v_count, const uint32_t *v,
                          bool *finite);
void el_program_free(el_program *program);

#endif
