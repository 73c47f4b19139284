/* What an operator needs from the optimiser.
 *
 * A unit is one reading of a source neuron on which a relaxation depends: an unstable neuron of an
 * activation, or an entry of a factor. It has an alpha and a beta in each lane, and a shape, which
 * is its relaxation for one range of that neuron. */
#ifndef EL_GRAPH_TUNING_H
#define EL_GRAPH_TUNING_H

#include "kernels/kernel.h"

#include <string.h>

#define EL_NO_UNIT UINT32_MAX

enum {
    EL_MAX_VERTICES = 24,
    EL_POLYGON_FIELDS = EL_POLYGON_VERTICES + 2 * EL_MAX_VERTICES,
    EL_MAX_PARTS = 3 /* of one split */
};

/* A range of a neuron. An end may be left out, which tells something only of a jump there. */
typedef struct {
    el_itv range;
    bool open_lo, open_hi;
} el_part;

/* Cuts a part at those of the ascending points that lie inside it. Neighbours share their end.
 * Returns the number of parts, or 0 if that is one. */
static inline size_t el_cut_part(el_part whole, size_t count, const double *points, el_part parts[])
{
    size_t made = 0;
    parts[0] = whole;
    for (size_t i = 0; i < count; i++)
        if (parts[made].range.lo < points[i] && points[i] < whole.range.hi) {
            parts[made].range.hi = points[i];
            parts[made].open_hi = false;
            parts[++made] = (el_part){{points[i], whole.range.hi}, false, whole.open_hi};
        }
    return made ? made + 1 : 0;
}

typedef struct {
    el_part part;
    el_itv alpha; /* where alpha starts, below and above */
    el_itv gaps;  /* about how far the relaxation strays below and above, for a weight of 1 */
    bool exact;   /* no split could tighten it */
    size_t vertex_count;
    union {
        float single[EL_POLYGON_FIELDS];
        double wide[EL_POLYGON_FIELDS];
    } fields; /* as kernel.h lays out; the last vertex is repeated to the end */
} el_shape;

/* One thread's lanes. */
typedef struct {
    el_type type;
    size_t lanes;
    const el_itv *start;  /* for each unit: its alpha in a new lane */
    el_polygon *polygons; /* for each unit; no fields if it has no finite shape */
    void *parameters;     /* [unit][EL_PARAMETER_COUNT][lanes] */
    bool *started;        /* for each unit */
    el_pace pace;
} el_tuner;

/* A unit's parameters. They are set when first asked for, since a block may reach few units. */
static inline void *el_parameters(el_tuner *tuner, size_t unit)
{
    size_t lanes = tuner->lanes, bytes = EL_PARAMETER_COUNT * lanes * el_bytes(tuner->type);
    void *parameters = (char *)tuner->parameters + unit * bytes;
    if (!tuner->started[unit]) {
        memset(parameters, 0, bytes);
        for (size_t lane = 0; lane < lanes; lane++) {
            el_store(tuner->type, parameters, EL_ALPHA_BELOW * lanes + lane, tuner->start[unit].lo);
            el_store(tuner->type, parameters, EL_ALPHA_ABOVE * lanes + lane, tuner->start[unit].hi);
        }
        size_t tuned = EL_TUNED_COUNT * lanes * el_bytes(tuner->type);
        memcpy((char *)parameters + tuned, parameters, tuned);
        tuner->started[unit] = true;
    }
    return parameters;
}

#endif
