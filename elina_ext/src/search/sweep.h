/* DeepPoly on a reduced network, with a box in each lane. Rounding: FE_UPWARD. */
#ifndef EL_SEARCH_SWEEP_H
#define EL_SEARCH_SWEEP_H

#include "search/program.h"

typedef double el_per_box[EL_BOXES];

typedef struct {
    const el_program *program;
    const el_kernel *kernel;
    el_ranges *variables; /* the caller sets those of the coordinates */
    el_ranges *rows, *slopes, *intercepts;
    el_per_box *gaps;      /* for each open neuron: between its planes, at the middle */
    el_per_box *influence; /* [row][coordinate]: its share in that row's width */
    el_per_box *costs;     /* for each open neuron */
    const el_ranges **read;
    double *coefficients; /* zero between walks */
    unsigned char *stages; /* for each row: how far it has been bounded */
} el_sweep;

/* Free it whatever the status. */
el_status el_sweep_make(el_sweep *sweep, const el_program *program, const el_kernel *kernel);
void el_sweep_free(el_sweep *sweep);

/* Relaxes every open neuron, on boxes that lie within the program's. It clears the flags that
 * el_sweep_faulted reads. */
void el_sweep_relax(el_sweep *sweep);

/* Then: row <= plane[inputs] + the sum of plane[i] times coordinate i, and row <= greatest.
 * costs[j] is about what the relaxation of open neuron j adds to that. */
void el_sweep_plane(el_sweep *sweep, size_t row, el_per_box *plane, double *greatest,
                    el_per_box *costs);

/* Whether anything has overflowed since, which voids all that was found. */
bool el_sweep_faulted(void);

/* Adds to scores[i] the share of coordinate i in sweep->costs. */
void el_sweep_blame(const el_sweep *sweep, el_per_box *scores);

#endif
