/* The inner loops, once for each instruction set and precision.
 *
 * They work on patches: a list of neurons with `lanes` values each, stored neuron after neuron.
 * A lane is one row of a back-substitution (or one point of a forward pass), and lanes never mix.
 * `lanes` is a multiple of the kernel's width, at most its max_lanes, and patches are aligned to
 * 64 bytes. A `void *` here points to the kernel's own type, float or double. `scatter` alone
 * takes any multiple of the width.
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

/* Which sum `concretise` bounds from above, for a row a and all t in a box. */
typedef enum {
    EL_GREATEST,  /* of a t */
    EL_NEGATED,   /* of -a t */
    EL_MAGNITUDES /* of |a| |t| */
} el_sum;

/* A matrix in compressed rows, and the slot of each column in some patch, or EL_NO_SLOT. */
typedef struct {
    const uint32_t *starts, *columns;
    const void *weights;
    const uint32_t *slots; /* NULL if each column is its own slot */
} el_compressed;

#define EL_NO_SLOT UINT32_MAX

/* The fields of a polygon round an activation's graph: its interval, the useful slopes of a line
 * below and above it, and then -x and y of each vertex. A factor has the interval alone. */
enum {
    EL_POLYGON_LO,
    EL_POLYGON_HI,
    EL_BELOW_LEAST,
    EL_BELOW_MOST,
    EL_ABOVE_LEAST,
    EL_ABOVE_MOST,
    EL_POLYGON_VERTICES
};

/* Each field is one number, or one slot if the lanes have polygons of their own. */
typedef struct {
    const void *fields;
    size_t vertex_count;
    bool per_lane;
} el_polygon;

/* The slots that the optimiser keeps for one unit. */
enum {
    EL_ALPHA_BELOW, /* an activation's slope below; for a factor, its share in each term's alpha */
    EL_ALPHA_ABOVE,
    EL_BETA, /* the multiplier of the bounds on the unit's source neuron */
    EL_TUNED_COUNT,
    EL_BEST = EL_TUNED_COUNT, /* the same three at the best step so far */
    EL_ALPHA_MEAN = EL_BEST + EL_TUNED_COUNT, /* a gradient's running mean, and its scale */
    EL_ALPHA_SCALE,
    EL_BETA_MEAN,
    EL_BETA_SCALE,
    EL_WEIGHT,   /* an activation's last coefficient; how far a factor's row can tilt */
    EL_POSITION, /* the running mean of the source neuron */
    EL_PARAMETER_COUNT
};

/* A slot that need not be aligned. */
typedef union {
    float single[EL_MAX_LANES];
    double wide[EL_MAX_LANES / 2];
} el_lanes;

/* One input of a ball. It may move by t * scale, for t from 0 to `up` or, the other way, to `down`.
 * The move costs t or, if the ball is round, t * near + t^2 / 2. */
typedef struct {
    double scale, up, down, neg_near;
    double middle; /* about where it moves from */
} el_axis;

/* For one lane: an upper bound on what moves can add to its row, less their cost times a price.
 * Then about the cost of the best moves, and the sum of (near + t)^2 / 2 over those at no end. */
typedef struct {
    double surplus, cost, pliant;
} el_priced;

/* One step of the optimiser. */
typedef struct {
    double alpha, beta; /* shares of the useful slopes, and of a typical coefficient */
    double momentum;    /* the weight of the past in the mean of a gradient */
    double memory;      /* likewise in the mean of the position */
    el_lanes boldness;  /* each lane's own factor on the first two */
    el_lanes improved;  /* positive in the lanes whose last walk was their best */
} el_pace;

/* One entry of a factor of a tuned product. */
typedef struct {
    el_polygon range;
    void *parameters;
    const void *value; /* of its neuron, for follow_product */
    void *work;        /* EL_ENTRY_SLOTS slots; the first gets its row from tune_product */
} el_entry;

enum { EL_ENTRY_SLOTS = 7 };

/* One product of matrices. The slots of the result are NULL where no row uses it. */
typedef struct {
    size_t rows, inner, columns;
    const el_entry *left, *right; /* [rows][inner] and [inner][columns] */
    void *const *results;         /* [rows][columns] */
} el_matrices;

/* Some pixels of a convolution of one point. For each: the first number that it writes, and for
 * each tap the first that it reads, or EL_NO_SLOT. The strides lead through the weights. */
typedef struct {
    size_t pixels, taps;
    const uint32_t *read, *written;
    const void *in, *weights;
    size_t tap_stride, read_stride, written_stride;
} el_windows;

/* The weights that `convolve` copies at a time: a tile's share stays in the first cache. */
enum { EL_PACKED_TERMS = 256, EL_PACKED_CHANNELS = 64 };

typedef struct el_kernel {
    const char *name;
    el_type type;
    size_t width, max_lanes;

    /* The kernel for a single point, with one lane. It has only what an operator's `evaluate` and
     * `gradient` may call: scatter, gather, rescale, add, add_product, shift, widen and narrow.
     * In place of `product` it alone has the next two, which add to `count` channels of each pixel.
     * The first reads `depth` channels, and `packed` is room for the weights that it copies. In the
     * second each channel reads only itself, and the weights of a tap are consecutive. */
    const struct el_kernel *point;
    void (*convolve)(const el_windows *windows, size_t depth, size_t count, void *packed,
                     void *out);
    void (*convolve_apart)(const el_windows *windows, size_t count, void *out);

    /* out[j] = sum of weight * value over the terms, for j < count, with the weight taken
     * (neurons[j] - origin) * stride further on. Each term is rounded at most once for its product
     * and once for each term of the sum, so under FE_UPWARD it is at least the exact result. */
    void (*product)(size_t lanes, const el_terms *terms, size_t count, const uint32_t *neurons,
                    size_t origin, size_t stride, void *out);

    /* Interval arithmetic. Here a slot holds the EL_SPREAD_COUNT numbers of a neuron x, and output
     * j has the j-th weight w of each term, padded with zeros to a multiple of EL_MAX_WIDTH. To
     * sums[j] this adds upper bounds on the sums of w x, -w x, |w| magnitude and |w| exposure. */
    void (*enclose)(const el_terms *terms, size_t count, double (*sums)[EL_SPREAD_COUNT]);

    /* out += the sum of weights[t] * slots[t], for t < count. It rounds as `product` does. */
    void (*combine)(size_t lanes, size_t count, const void *const *slots, const void *weights,
                    void *out);

    /* For the rows `neurons` of a matrix. The first adds in[s] times each weight of row s to the
     * slot of its column. The second sets out[s] to the sum of those weights times those slots.
     * Columns with no slot are left out. Both round as `product` does. */
    void (*scatter)(size_t lanes, size_t count, const uint32_t *neurons,
                    const el_compressed *matrix, const void *in, void *out);
    void (*gather)(size_t lanes, size_t count, const uint32_t *neurons, const el_compressed *matrix,
                   const void *in, void *out);

    /* out[s] = in[s] * weights[neurons[s]], with one rounding. `out` may be `in`. */
    void (*rescale)(size_t lanes, size_t count, const uint32_t *neurons, const void *weights,
                    const void *in, void *out);

    /* out = a + b, for `count` numbers, a multiple of the width. `out` may be either. */
    void (*add)(size_t count, const void *a, const void *b, void *out);

    /* For one slot: out += a * b. */
    void (*add_product)(size_t lanes, const void *a, const void *b, void *out);

    /* out[s] += offsets[neurons[s]], in every lane. For a point, NULL gives offsets[s]. */
    void (*shift)(size_t lanes, size_t count, const uint32_t *neurons, const double *offsets,
                  void *out);

    /* Adds to constant[lane] an upper bound on `sum`, where a is values[s][lane] and t is in
     * ranges[neurons[s]], or in ranges[s] if neurons is NULL, or in [-1, 1] if ranges is. Ends may
     * be infinite outward, and count for nothing where a is zero. */
    void (*concretise)(size_t lanes, size_t count, const uint32_t *neurons, const void *values,
                       const el_itv *ranges, el_sum sum, double *constant);

    /* Prices are not negative, and are positive for a round ball. The second takes positive ones,
     * and replaces rows by about the inputs after the best moves at prices[0]. On a ball that is
     * not round, those count for `share`, and the best at prices[1] for the rest. */
    void (*price_ball)(size_t lanes, size_t count, const uint32_t *neurons, const void *values,
                       const el_axis *axes, bool round, const el_lanes *prices, el_priced *out);
    void (*follow_ball)(size_t lanes, size_t count, const uint32_t *neurons, const el_axis *axes,
                        bool round, const el_lanes prices[2], const el_lanes *share, void *rows);

    /* out[s] = in[s] times slopes[neurons[s]].hi where it is positive, and .lo elsewhere, with one
     * rounding. The slopes are numbers of the kernel's type. `out` may be `in`. */
    void (*scale)(size_t lanes, size_t count, const uint32_t *neurons, const void *in,
                  const el_itv *slopes, void *out);

    /* For one slot: out += in times slopes.hi where it is positive, and .lo elsewhere. */
    void (*add_scaled)(size_t lanes, const void *in, el_itv slopes, void *out);

    /* For one slot of rows a: chooses out = a * alpha + beta, and adds to the slot `sum` an upper
     * bound on a y - out x over the polygon's vertices, whatever the parameters. */
    void (*tune_polygon)(size_t lanes, el_polygon polygon, const void *parameters, const void *a,
                         void *out, void *sum);

    /* For rows a over the results z: chooses a row b for each entry x, and adds to `constant` an
     * upper bound on a . z - b . x + spare |b| . |x| over the entries' ranges, whatever the
     * parameters, but for the rounding that operators/product.c charges. */
    void (*tune_product)(size_t lanes, const el_matrices *matrices, double spare, double *constant);

    /* The forward pass that gives the gradients; no bound depends on it. Each replaces rows by the
     * value of the line or plane that those rows used. The last two also take a step. */
    void (*follow_lines)(size_t lanes, const void *x_below, const void *x_above, el_itv slopes,
                         el_itv intercepts, void *rows);
    void (*follow_polygon)(size_t lanes, el_polygon polygon, void *parameters, const void *x,
                           const void *typical, const el_pace *pace, void *rows);
    void (*follow_product)(size_t lanes, const el_matrices *matrices, const el_pace *pace);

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
