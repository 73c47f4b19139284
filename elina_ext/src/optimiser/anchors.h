/* What anchored planes need to know of a network on a box; anchoring.h says what they are.
 *
 * Each input x is scaled to t = scale * (x - centre), in [-1, 1]. An anchored neuron is a function
 * of an argument z that lies in its row of N times t, plus an offset. Rounding: FE_UPWARD. */
#ifndef EL_OPTIMISER_ANCHORS_H
#define EL_OPTIMISER_ANCHORS_H

#include "optimiser/units.h"

enum { EL_MOST_PIECES = 6 };

typedef struct {
    uint32_t unit, neuron;
    el_itv offset;    /* it also covers the rounding of N times a point of [-1, 1] */
    double norm;      /* about the sum of the row's magnitudes */
    double magnitude; /* bounds the neuron */
    bool bends_up, bends_down;
    /* The neuron lies between the lines of piece k while ends[k] <= z <= ends[k + 1]. */
    size_t pieces;
    double ends[EL_MOST_PIECES + 1];
    el_itv slopes[EL_MOST_PIECES], intercepts[EL_MOST_PIECES];
} el_anchored;

/* Starts as all zeros, which is no anchored neuron. */
typedef struct {
    size_t count, inputs;
    el_anchored *all; /* in the order of the network */
    size_t *firsts;   /* those of node n are firsts[n] <= k < firsts[n + 1] */

    void *neg_scales; /* in the kernel's type, like the weights */
    el_itv *neg_centres;
    double underflow; /* bounds what that costs the rows over the inputs, at one node */

    /* N and |N|, in compressed rows or, with no `starts`, as [count][inputs]. */
    uint32_t *starts, *columns;
    void *weights, *magnitudes;
    size_t varying;
    uint32_t *varying_inputs, *slots; /* the second: each input's place among those */
} el_anchors;

/* Chooses the units that promise to gain, if any. The result holds wherever the present bounds do.
 * It replaces what `anchors` held, and holds no neuron after a failure. A checker knows only
 * those of the first function, to which `first_only` keeps. */
el_status el_anchors_make(el_anchors *anchors, const el_units *units, bool first_only);
void el_anchors_free(el_anchors *anchors);

/* For `count` anchored neurons: out[s] = row listed[s] of N, or of |N|, times in[varying][lanes].
 */
void el_anchors_times(const el_anchors *anchors, const el_workspace *space, bool magnitudes,
                      size_t count, const uint32_t *listed, const void *in, void *out);

/* A patch over the inputs, of the sum of in[s] times row listed[s] of |N|. NULL if memory ran out.
 */
el_patch *el_anchors_pull(const el_anchors *anchors, el_workspace *space, size_t count,
                          const uint32_t *listed, const void *in);

#endif
