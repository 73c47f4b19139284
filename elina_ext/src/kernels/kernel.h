/* The inner loops, once for each instruction set and precision.
 *
 * They work on patches: a list of neurons with `lanes` values each, stored neuron after neuron.
 * A lane is one row of a back-substitution (or one point of a forward pass), and lanes never mix.
 * `lanes` is a multiple of the kernel's width, at most its max_lanes, and patches are aligned to
 * 64 bytes. A `void *` here points to the kernel's own type, float or double.
 *
 * Every operation rounds in the thread's mode. The statements about bounds need FE_UPWARD and
 * finite inputs, and hold unless FE_OVERFLOW or FE_INVALID is raised. */
#ifndef EL_KERNELS_KERNEL_H
#define EL_KERNELS_KERNEL_H

#include "elina_ext.h"
#include "numbers/interval.h"

enum {
    EL_SLOT_BYTES = 256, /* the lanes of one neuron, at most */
    EL_MAX_LANES = EL_SLOT_BYTES / sizeof(float),
    EL_MAX_WIDTH = 16 /* every kernel's width divides this */
};

typedef enum { EL_SINGLE, EL_DOUBLE, EL_TYPE_COUNT } el_type;

/* Bounds the relative error of one operation, in any rounding mode. */
static inline double el_unit(el_type type)
{
    return type == EL_SINGLE ? 0x1p-23 : 0x1p-52;
}

/* Bounds the absolute error of one operation that underflows, even if it flushes to zero. */
static inline double el_tiny(el_type type)
{
    return type == EL_SINGLE ? 0x1p-126 : 0x1p-1022;
}

static inline size_t el_bytes(el_type type)
{
    return type == EL_SINGLE ? sizeof(float) : sizeof(double);
}

static inline double el_load(el_type type, const void *values, size_t index)
{
    return type == EL_SINGLE ? ((const float *)values)[index] : ((const double *)values)[index];
}

static inline void el_store(el_type type, void *values, size_t index, double value)
{
    if (type == EL_SINGLE)
        ((float *)values)[index] = (float)value;
    else
        ((double *)values)[index] = value;
}

/* The slots first <= s < first + count of a patch, whose weights start at an offset of `base`. */
typedef struct {
    size_t first, count;
    ptrdiff_t base;
} el_run;

/* The terms of a sum: slot s of run r has the weights at r.base + neurons[s] * stride. */
typedef struct {
    const void *weights;
    const el_run *runs;
    size_t run_count;
    const uint32_t *neurons;
    ptrdiff_t stride;
    const void *values;
} el_terms;

/* What `enclose` reads for each slot, rounded up, and what it sums for each output. */
enum { EL_HI, EL_NEG_LO, EL_MAGNITUDE, EL_EXPOSURE, EL_SPREAD_COUNT };

/* The fields of a polygon round an activation's graph: its interval, the useful slopes of a line
 * below and above it, and then -x and y of each vertex. */
enum {
    EL_HULL_LO,
    EL_HULL_HI,
    EL_BELOW_LEAST,
    EL_BELOW_MOST,
    EL_ABOVE_LEAST,
    EL_ABOVE_MOST,
    EL_HULL_VERTICES
};

/* Each field is one number, or one slot if the lanes have polygons of their own. */
typedef struct {
    const void *fields;
    size_t vertex_count;
    bool per_lane;
} el_polygon;

/* The slots that the optimiser keeps for one neuron: what it tunes, then the running mean and the
 * scale of two gradients, the neuron's last coefficient, and the running mean of its input. */
enum {
    EL_SLOPE_BELOW,
    EL_SLOPE_ABOVE,
    EL_MULTIPLIER,
    EL_TUNED_COUNT,
    EL_SLOPE_DRIFT = EL_TUNED_COUNT,
    EL_SLOPE_SCALE,
    EL_MULTIPLIER_DRIFT,
    EL_MULTIPLIER_SCALE,
    EL_COEFFICIENT,
    EL_POSITION,
    EL_DIAL_COUNT
};

/* How far one step of the optimiser goes. */
typedef struct {
    double slope, multiplier; /* shares of the useful slopes, and of a typical coefficient */
    double momentum;          /* the weight of the past in the mean of a gradient */
    double memory;            /* likewise in the mean of the input */
} el_pace;

typedef struct {
    const char *name;
    el_type type;
    size_t width, max_lanes;

    /* out[j] = sum of weight * value over the terms, for j < count, with the weight taken
     * (neurons[j] - origin) * stride further on. Each term is rounded at most once for its product
     * and once for each term of the sum, so under FE_UPWARD it is at least the exact result. */
    void (*product)(size_t lanes, const el_terms *terms, size_t count, const uint32_t *neurons,
                    size_t origin, size_t stride, void *out);

    /* Interval arithmetic. Here a slot holds the EL_SPREAD_COUNT numbers of a neuron x, and output
     * j has the j-th weight w of each term, padded with zeros to a multiple of EL_MAX_WIDTH. To
     * sums[j] this adds upper bounds on the sums of w x, -w x, |w| magnitude and |w| exposure. */
    void (*enclose)(const el_terms *terms, size_t count, double (*sums)[EL_SPREAD_COUNT]);

    /* Adds to constant[lane] an upper bound on the sum of values[s][lane] * t[s], for all t[s] in
     * ranges[neurons[s]], or ranges[s] if neurons is NULL. If `negate`, of minus that sum. */
    void (*settle)(size_t lanes, size_t count, const uint32_t *neurons, const void *values,
                   const el_itv *ranges, bool negate, double *constant);

    /* out[s] = in[s] times slopes[neurons[s]].hi where it is positive, and .lo elsewhere, with one
     * rounding. The slopes are numbers of the kernel's type. `out` may be `in`. */
    void (*scale)(size_t lanes, size_t count, const uint32_t *neurons, const void *in,
                  const el_itv *slopes, void *out);

    /* For one slot: out += in times slopes.hi where it is positive, and .lo elsewhere. */
    void (*add_scaled)(size_t lanes, const void *in, el_itv slopes, void *out);

    /* For one slot of rows a: chooses out = a * slope + multiplier from the dials, and adds to the
     * slot `sum` an upper bound on a y - out x over the polygon's vertices, whatever the dials. */
    void (*steer)(size_t lanes, el_polygon polygon, const void *dials, const void *a, void *out,
                  void *sum);

    /* The forward pass that gives the gradients; no bound depends on it. Each replaces a slot of
     * rows by the value at x of the line that those rows used. The second also turns the dials. */
    void (*follow_lines)(size_t lanes, const void *x_below, const void *x_above, el_itv slopes,
                         el_itv cuts, void *rows);
    void (*follow_dials)(size_t lanes, el_polygon polygon, void *dials, const void *x,
                         const void *typical, const el_pace *pace, void *rows);

    /* Conversions of `count` numbers, a multiple of the width. */
    void (*widen)(size_t count, const void *in, double *out);
    void (*narrow)(size_t count, const double *in, void *out);
} el_kernel;

/* The named kernel, or the fastest for NULL. NULL if this CPU has no such kernel. */
const el_kernel *el_kernel_find(const char *name, el_type type);

/* The fewest lanes that hold `rows` rows. */
static inline size_t el_lanes_for(const el_kernel *kernel, size_t rows)
{
    return (rows + kernel->width - 1) / kernel->width * kernel->width;
}

#endif
