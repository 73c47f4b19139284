/* The engine: sound bounds on the neurons of a network, over a region of inputs.
 *
 * Contract of every function here:
 * - A bound holds for the network evaluated in exact real arithmetic. It may be infinite, and is
 *   never NaN. From a node that may be undefined on the region onwards, all bounds are infinite.
 * - Any floating-point environment may be in force on entry, and is in force again on return.
 * - Arrays are copied or only read during the call. Matrices are row-major.
 * - Failure is a status code. Nothing aborts, and nothing is printed.
 * - Threads may share a network while no node is being added. An analysis has one user at a time.
 * - A process may fork between calls, and the child may go on using every handle.
 */
#ifndef ELINA_EXT_H
#define ELINA_EXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    EL_OK,
    EL_ERROR_ARGUMENT,   /* a size, an index, a name or a parameter is out of range */
    EL_ERROR_NOT_FINITE, /* a weight is infinite or NaN */
    EL_ERROR_MEMORY,
    EL_ERROR_ENVIRONMENT, /* this machine cannot round upward or report overflow */
    EL_STOPPED,           /* cancelled, or out of time */
    EL_EMPTY              /* a region is proved to hold no point */
} el_status;

const char *el_status_text(el_status status);

/* ---- Networks ------------------------------------------------------------------------------ */

/* A list of nodes, each a vector of neurons computed from earlier nodes. Node 0 is the input, each
 * el_network_add_* appends one node, and the last is the output. A node never changes. */
typedef struct el_network el_network;

/* A node seen as an image: neuron (y * width + x) * channels + c. A plain vector is {1, 1, n}.
 * The grid of a node affects speed alone: it lets a row be kept as a patch. */
typedef struct {
    size_t height, width, channels;
} el_grid;

/* How a float32 runtime's numbers for an affine node may differ from the true ones, where it
 * computes them itself. Only `float32_runtime` reads this. Any member may be infinite, and all zero
 * says that the runtime reads each number from the file. */
typedef struct {
    const double *bias;        /* bounds |runtime's - true| for each bias, or NULL for none */
    double relative, absolute; /* for every weight, it is at most relative * |stored| + absolute */
    double gain; /* bounds the product of any of the factors that make one weight or bias */
} el_drift;

/* The constant part of an affine node, and how far its stored numbers are from the true ones. */
typedef struct {
    const double *bias;       /* one for each neuron, or NULL for none */
    const double *bias_error; /* bounds |true - stored| for each bias, or NULL for exact */
    double weight_error;      /* bounds |true - stored| / |stored| for every weight */
    el_drift drift;
} el_affine;

/* Output (y, x) reads input (y * stride_y - pad_top + ky * dilation_y, likewise x), or zero. */
typedef struct {
    el_grid input, output;
    size_t kernel_height, kernel_width, stride_y, stride_x, dilation_y, dilation_x;
    size_t pad_top, pad_left, groups;
} el_conv;

/* `batch` products of a matrix [rows][inner] with a matrix [inner][columns]. The entries of the
 * matrices are neurons of the two sources. {n, 1, 1, 1} multiplies element by element. */
typedef struct {
    size_t batch, rows, inner, columns;
    const size_t *left, *right; /* [batch][rows][inner] and [batch][inner][columns] */
} el_factors;

el_status el_network_new(el_grid input, el_network **network);
void el_network_free(el_network *network);
size_t el_network_node_count(const el_network *network);
/* The number of neurons in a node, or 0 if there is no such node. */
size_t el_network_node_size(const el_network *network, size_t node);

/* weights is [size][size of source]. */
el_status el_network_add_dense(el_network *network, size_t source, size_t size,
                               const double *weights, el_affine affine);
/* filters is [kernel_height][kernel_width][input channels / groups][output channels]. */
el_status el_network_add_conv(el_network *network, size_t source, el_conv shape,
                              const double *filters, el_affine affine);
/* Neuron i is its bias plus weights[t] * source[columns[t]], for starts[i] <= t < starts[i + 1]. */
el_status el_network_add_sparse(el_network *network, size_t source, el_grid grid,
                                const size_t *starts, const size_t *columns, const double *weights,
                                el_affine affine);
/* Neuron i is the greatest source[columns[t]], for starts[i] <= t < starts[i + 1]. */
el_status el_network_add_max(el_network *network, size_t source, el_grid grid, const size_t *starts,
                             const size_t *columns);
el_status el_network_add_sum(el_network *network, size_t left, size_t right);
/* `count` parameters in all: one set for the whole node, or one for each neuron in turn. */
el_status el_network_add_activation(el_network *network, size_t source, const char *name,
                                    const double *parameters, size_t count);
/* The neurons are the entries of the products, as [batch][rows][columns]. */
el_status el_network_add_product(el_network *network, size_t left, size_t right, el_grid grid,
                                 el_factors factors);
/* x - log(sum of exp(x)), in each run of `members` consecutive neurons. */
el_status el_network_add_log_softmax(el_network *network, size_t source, size_t members);
/* A copy of a source whose neurons, as the caller vouches, are not negative and add up to 1 in
 * each run of `members`; on a float32 runtime, to within (members + 8) * 2^-22. */
el_status el_network_add_probabilities(el_network *network, size_t source, size_t members);
/* Vouches that in exact arithmetic, whatever the input, the last node is in [lower, upper]. */
el_status el_network_set_limits(el_network *network, double lower, double upper);
/* For a last node that is sparse: each true weight and bias is the stored one plus its tail, to
 * within 2^-100 of the stored one. NULL says nothing. Only EL_METHOD_TWOFOLD reads this. */
el_status el_network_set_tails(el_network *network, const double *weights, const double *bias);
/* Says that the last node, an activation, stands for several operators. As a float32 runtime
 * executes those, they are off by at most absolute + relative * |x| for an input x in [lower,
 * upper], and by any amount outside it. Only `float32_runtime` reads this. */
el_status el_network_set_spelling(el_network *network, double lower, double upper, double absolute,
                                  double relative);

/* ---- Regions ------------------------------------------------------------------------------- */

/* A set of inputs. Each of its points has coordinates, which lie in a box. The coordinates are the
 * inputs themselves unless the region's maker says otherwise. A region never changes. */
typedef struct el_region el_region;

/* Ends may be infinite. whole[i] keeps input i to whole numbers; NULL means none. */
el_status el_region_new_box(size_t inputs, const double *lower, const double *upper,
                            const bool *whole, el_region **region);
/* The box of the points within `radii` of the exact sums heads + tails. */
el_status el_region_new_point(size_t inputs, const double *heads, const double *tails,
                              const double *radii, el_region **region);
/* The points within slack[inputs] of centre[inputs] + generators[inputs][symbols] . noise. The
 * coordinates are the noise, in [-1, 1]. */
el_status el_region_new_zonotope(size_t inputs, size_t symbols, const double *centre,
                                 const double *generators, const double *slack,
                                 el_region **region);
/* For each input, d is its distance from [least[i], most[i]] in units of radii[i]. A point of the
 * ball keeps the sum of d^norm at most 1, where `norm` is 1 or 2. A radius of 0 allows no distance.
 */
typedef struct {
    int norm;
    const double *least, *most, *radii;
} el_ball;
/* The points of a box that lie in the ball. Ends may be infinite. There has to be such a point. */
el_status el_region_new_ball(size_t inputs, const double *lower, const double *upper, el_ball ball,
                             el_region **region);
/* Constraint k keeps the sum of weights[t] * input[columns[t]] between least[k] and most[k], for
 * starts[k] <= t < starts[k + 1]. It has a term at least, and its columns ascend. Either end may be
 * infinite. Bounds are tightest where the largest weight of each is about 1. */
typedef struct {
    size_t count;
    const size_t *starts, *columns;
    const double *weights, *least, *most;
} el_constraints;
/* The points of a box that meet the constraints, which narrow the box of the coordinates. It may
 * give EL_EMPTY, but need not for every empty region. */
el_status el_region_new_polytope(size_t inputs, const double *lower, const double *upper,
                                 const bool *whole, el_constraints constraints, el_region **region);
/* The part of a region whose coordinates lie between lower and upper, which lie within its own.
 * The first of a line of such parts must outlive the others. */
el_status el_region_new_part(const el_region *whole, const double *lower, const double *upper,
                             el_region **region);
void el_region_free(el_region *region);

size_t el_region_inputs(const el_region *region);
size_t el_region_dimension(const el_region *region);
/* The box of the coordinates, and a box round the inputs. */
el_status el_region_coordinates(const el_region *region, double *lower, double *upper);
el_status el_region_enclose(const el_region *region, double *lower, double *upper);

/* These serve an attack, in plain arithmetic, on `count` points[count][dimension]. The first moves
 * each to about the nearest point of the region. The second gives their inputs. The third turns
 * gradients[count][inputs] at those inputs into gradients over the coordinates. */
el_status el_region_project(const el_region *region, size_t count, double *points);
el_status el_region_place(const el_region *region, size_t count, const double *points,
                          double *inputs);
el_status el_region_chain(const el_region *region, size_t count, const double *points,
                          const double *gradients, double *chained);
/* Likewise: replaces rows[count][dimension] by about the coordinates at which each is greatest. */
el_status el_region_maximise(const el_region *region, size_t count, double *rows);

/* ---- Options ------------------------------------------------------------------------------- */

/* Flags that choose the lines around an activation. None gives DeepPoly's tight lines. */
typedef enum {
    EL_RELAX_MIN_SLOPE = 1, /* ELU: the lines of Flores and Linvill (2022) */
    EL_RELAX_FLAT = 2,      /* ReLU: the lower line always has slope 0 */
    EL_RELAX_PARALLEL = 4,  /* both lines share one slope, which is DeepZ */
    EL_RELAX_COARSE = 8     /* a first dense layer may be multiplied in 16-bit integers */
} el_relax_flag;

/* How far one pass goes. */
typedef enum {
    EL_METHOD_BACKWARD,  /* back-substitution for every bound that a line rests on */
    EL_METHOD_CROWN_IBP, /* intervals, and then back-substitution for what is asked */
    EL_METHOD_INTERVAL,  /* intervals; rows are only moved through a last node that is affine */
    /* For el_bound alone: as EL_METHOD_CROWN_IBP, but from forward mode's bounds where it has any.
     * EL_METHOD_BACKWARD starts from those too, if that pays. */
    EL_METHOD_FORWARD,
    /* For el_bound alone, on about a point: intervals of twice a double's precision. They say
     * nothing of a float32 runtime, nor of which node may be undefined. */
    EL_METHOD_TWOFOLD
} el_method;

/* The type of the coefficients. Each is sound. EL_AUTO is float32, repeated in float64 where
 * rounding mattered, for el_bound and el_search; elsewhere it is float64. */
typedef enum { EL_AUTO, EL_FLOAT32, EL_FLOAT64 } el_precision;

/* Ends work early, from any thread or after a time. */
typedef struct el_stop el_stop;
el_status el_stop_new(double seconds, el_stop **stop); /* seconds may be infinite */
void el_stop_request(el_stop *stop);
bool el_stop_reached(const el_stop *stop);
void el_stop_free(el_stop *stop);

/* All zero gives the defaults. No result depends on `threads`. */
typedef struct {
    unsigned relaxation; /* el_relax_flag values, or-ed */
    el_method method;
    el_precision precision;
    bool float32_runtime; /* bounds also hold for the network as a float32 runtime executes it */
    size_t threads;       /* at most this many; 0 is 1 */
    const char *kernel;   /* one of el_kernel_name, or NULL for the fastest */
    const el_stop *stop;  /* or NULL; it must outlive an analysis made with these options */
    /* Or NULL. Once it is reached, intervals bound the neurons that are left, so that a pass ends
     * soon, and with what it has found. */
    const el_stop *hurry;
    /* Every bound is one that plain back-substitution finds with the same lines. */
    bool replayable;
    /* For el_bound: intervals may bound the neurons that no row depends on, outputs included. */
    bool focused;
} el_options;

/* The kernels that this CPU can run, fastest first; NULL past the last. */
const char *el_kernel_name(size_t index);

/* ---- One query, step by step ---------------------------------------------------------------- */

/* The state of one query. A node is analysed when it, or a later one, is first asked about, so
 * nodes may be added to the network between calls. The network must outlive its analyses, which
 * take a part (el_region_new_part) of their region. */
typedef struct el_analysis el_analysis;

el_status el_analysis_new(const el_network *network, const el_options *options,
                          const el_region *region, el_analysis **analysis);
void el_analysis_free(el_analysis *analysis);

/* Analyses the nodes added so far, then uses `relaxation` for those added later. */
el_status el_analysis_set_relaxation(el_analysis *analysis, unsigned relaxation);

/* Bounds on every neuron of a node, by back-substitution. */
el_status el_analysis_bounds(el_analysis *analysis, size_t node, double *lower, double *upper);

/* Meets a neuron's bounds with ones that the caller vouches for. Nodes analysed later use them. */
el_status el_analysis_restrict(el_analysis *analysis, size_t node, size_t neuron, double lower,
                               double upper);

/* least[r] <= rows[r] . node, over the whole region. rows is [count][size of node]. */
el_status el_analysis_minimise(el_analysis *analysis, size_t node, size_t count, const double *rows,
                               double *least);

/* slopes[r] . target + intercepts[r] <= rows[r] . node, over the region, for `target` <= node.
 * slopes is [count][size of target]. Paths that go round the target end in the constant. */
el_status el_analysis_linear(el_analysis *analysis, size_t node, size_t target, size_t count,
                             const double *rows, double *slopes, double *intercepts);

/* ---- Many queries at once ------------------------------------------------------------------ */

/* An "and" of clauses, each an "or" of rows. Row r has the value offsets[r] plus the sum of
 * weights[r][t] * output[columns[r][t]], for t < width; no two of its weights that are not zero
 * share a column. It holds where its value is positive, or zero if it is not strict. Clause c
 * offers the rows members[k], for clause_starts[c] <= k < clause_starts[c + 1]. */
typedef struct {
    size_t row_count, width;
    const size_t *columns;
    const double *weights, *offsets;
    const bool *strict;
    size_t clause_count;
    const size_t *clause_starts, *members;
} el_property;

/* The queries share the shape of the property, and its columns, weights and offsets have a first
 * axis of `count`. The clauses only tell which rows decide; there may be none, and no rows. */
typedef struct {
    size_t count;
    const el_region *const *regions;
    el_property property;
} el_queries;

typedef struct {
    double *margins;       /* [count][row_count]: lower bounds on the rows */
    double *lower, *upper; /* [count][outputs], or both NULL to save that work */
    double *seconds;       /* [count], or NULL */
    /* [count], or NULL: the first node that may be undefined or, on a float32 runtime, may overflow
     * or err without bound. 0 if there is none. */
    size_t *undefined;
    /* NULL, or [count][neurons of all activations][2]: the slopes of the lines below and above that
     * the margins rest on. Left as they are for a query with an undefined node, or no lines. */
    float *slopes;
} el_answers;

/* Threads share out the queries or, if those are few, the rows of each. */
el_status el_bound(const el_network *network, const el_options *options, const el_queries *queries,
                   const el_answers *answers);

/* Runs the network on points[count][inputs] in plain arithmetic: no bound, and no guarantee.
 * With rows[count][outputs], gradients[count][inputs] gets the gradient of each row . output;
 * otherwise both are NULL. */
el_status el_evaluate(const el_network *network, const el_options *options, size_t count,
                      const double *points, double *outputs, const double *rows, double *gradients);

/* As el_evaluate, but from another run's values, so that no difference is passed on. known[node]
 * is NULL or [count][size of node]. Later nodes read what it holds, and it is overwritten with
 * what that node computed. known[0] is the input, and is only read. */
el_status el_replay(const el_network *network, const el_options *options, size_t count,
                    double *const *known, double *outputs);

/* ---- Surrogate gradients, for an attack: plain arithmetic ----------------------------------- */

/* How far the argument of each activation's neurons moves: its standard deviation over
 * points[count][inputs], or a guess above zero where it stood still. It never changes, and serves
 * only this network, as it now is. */
typedef struct el_spreads el_spreads;

el_status el_spreads_new(const el_network *network, const el_options *options, size_t count,
                         const double *points, el_spreads **spreads);
void el_spreads_free(el_spreads *spreads);

/* As el_evaluate with rows. The outputs are the true ones, but at point p each activation has the
 * slope of a smoother function, over a width of softness[p] times its neuron's spread in
 * spreads[p]: a chord or, for a step, a stand-in. A softness of 0 gives the true slopes. */
el_status el_surrogate_gradient(const el_network *network, const el_options *options, size_t count,
                                const double *points, const el_spreads *const *spreads,
                                const double *softness, double *outputs, const double *rows,
                                double *gradients);

/* ---- Beyond one pass ----------------------------------------------------------------------- */

/* An attempt to prove each clause of a property on a region, which can be stopped and resumed. It
 * chooses its own lines and method. It has one user at a time, and all that it was made from must
 * outlive it. */
typedef struct el_search el_search;

typedef enum {
    EL_SEARCH_BRANCH = 1, /* after optimising, branch and bound until decided or stopped */
    EL_SEARCH_HUNT = 2,   /* while branching, pause at a point that seems to break a clause */
    /* With that, also pause now and then at a point that an attack might start from. */
    EL_SEARCH_SUSPECT = 64,
    /* Each of these takes one device out, to measure or to test it. */
    EL_SEARCH_NO_ANCHORS = 4,
    EL_SEARCH_NO_SECOND_ROUND = 8,
    EL_SEARCH_NO_SCREENING = 16,
    EL_SEARCH_NO_SWARM = 32,
    EL_SEARCH_NO_INPUT_TRIAL = 128
} el_search_flag;

typedef struct {
    bool *proved;           /* [clause_count]: the clause holds on the whole region */
    double *margins;        /* [row_count]: lower bounds on the rows, from before any branching */
    double *clause_margins; /* [clause_count]: lower bounds on the greatest row of each */
    double *point;          /* [dimension]: set if `found`. It has yet to be confirmed. */
    bool found;
    bool suspect; /* no point was found, but `point` is the nearest miss since the last such pause */
    size_t branches;
    size_t swept; /* those of the branches that were boxes in the lanes of a sweep */
} el_outcome;

/* No clause may be empty. `options->stop` is ignored. */
el_status el_search_new(const el_network *network, const el_options *options,
                        const el_region *region, const el_property *property, el_search **search);
void el_search_free(el_search *search);

/* Goes on until nothing is left to try. `flags` holds el_search_flag values, and `stop` may be
 * NULL. The outcome is valid after EL_STOPPED too. After any other failure the search is useless.
 */
el_status el_search_run(el_search *search, unsigned flags, const el_stop *stop,
                        el_outcome *outcome);

#endif
