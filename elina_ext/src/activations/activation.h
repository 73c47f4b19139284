/* What the domains may ask of a function of one neuron. They never name one.
 *
 * Unless it says otherwise, a call needs FE_UPWARD (see numbers/environment.h) and allocates
 * nothing. An interval has x.lo <= x.hi. Its lower end may be -infinity and its upper end
 * +infinity, in arguments and results alike. No bound is NaN. Slopes of lines are always finite,
 * and an intercept is infinite where no line of that slope exists, or on overflow. Where f is not
 * defined on all of x, ranges and intercepts are the whole line. */
#ifndef EL_ACTIVATIONS_ACTIVATION_H
#define EL_ACTIVATIONS_ACTIVATION_H

#include "elina_ext.h"
#include "numbers/interval.h"

/* The record that describes one kind of activation. */
typedef struct el_activation el_activation;

/* An activation with values for its parameters. */
typedef struct {
    const el_activation *kind;
    const double *parameters;
} el_function;

typedef struct {
    double slope, intercept;
} el_line;

/* below(x) <= f(x) <= above(x), and f(x) lies in range, for all real x in the interval. */
typedef struct {
    el_line below, above;
    el_itv range;
} el_relaxation;

/* NULL if the name is unknown. Any rounding. */
const el_activation *el_activation_find(const char *name);
size_t el_activation_parameter_count(const el_activation *kind);
/* Whether the parameters are ones for which the record is right. */
bool el_function_valid(el_function f);

/* ---- Bounds ---- */

/* Whether f is proved to be defined at every real in x. */
bool el_is_defined(el_function f, el_itv x);

/* Encloses f(t), for all t in x. */
el_itv el_range(el_function f, el_itv x);

/* `flags` holds el_relax_flag values. Where f is affine on x with exact coefficients (a stable
 * ReLU), both lines and the range are exact. */
el_relaxation el_relax(el_function f, unsigned flags, el_itv x);

/* Encloses f(t) - slope * t, for all t in x: the proven intercepts for any finite slope. */
el_itv el_intercepts(el_function f, double slope, el_itv x);

/* The same for each of several slopes. It is fastest if they are in order. */
void el_intercepts_many(el_function f, el_itv x, size_t count, const double *slopes,
                        el_itv *intercepts);

/* Encloses (f(s) - f(t)) / (s - t), for all s != t in x. An end is infinite where f jumps that way,
 * or its slope is unbounded. */
el_itv el_slope_range(el_function f, el_itv x);

/* ---- Shape ---- */

/* Whether narrowing x cannot improve its lines: f is affine on x, or no double lies inside x. */
bool el_is_affine(el_function f, el_itv x);

/* Whether f is affine between finitely many kinks or jumps. */
bool el_is_piecewise_affine(el_function f);

/* Whether f is two lines that meet in a convex kink inside x. If so, f(t) is at most the greater
 * of the two lines that it stores in `above`, for all t in x. */
bool el_hinge(el_function f, el_itv x, el_line above[2]);

enum { EL_MOST_KINKS = 2 };

/* For the kinds that are continuous and made of exact lines (Relu, LeakyRelu, Abs, Clip): stores
 * the kinks in ascending order, and the lines before, between and after them, and returns the
 * number of kinks, which may depend on the parameters. SIZE_MAX for other kinds. Any rounding. */
size_t el_kinks(el_function f, double *at, el_line *lines);

/* A finite point strictly inside x at which to branch, for x on which f is not affine: a kink or
 * jump if there is one, and otherwise where the two halves relax best. */
double el_split_point(el_function f, el_itv x);

/* ---- Step functions ----
 *
 * Within 2^52 of zero, every jump is at a double, so f is constant on the reals strictly between
 * two neighbouring doubles. Further out, Round, Floor and their kin jump between doubles too. */

/* Whether f is piecewise constant. Any rounding. */
bool el_is_step(el_function f);

/* For a step function: NaN if and only if f is constant on x. Otherwise the point of x, nearest its
 * middle, at which f differs from its values just to one side within x; it may be an end. If x
 * reaches 2^52, it is some finite point of x, and splitting there may gain nothing. */
double el_jump_point(el_function f, el_itv x);

/* For a step function: an interval on which f takes just the values that it takes on x less the
 * open ends, or lo > hi if that leaves nothing. An end at 2^52 or beyond stays. The result serves
 * for the values of f alone: it may lack the reals between an open end and the next double. */
el_itv el_without_ends(el_function f, el_itv x, bool open_lo, bool open_hi);

/* ---- Float32 runtimes ---- */

/* Bounds |f(t) as a float32 runtime computes it - f(t)|, for all float32 t in x, even if it reads a
 * subnormal t as zero. The caller adds 2^-126, for a result that is flushed. */
double el_runtime_error(el_function f, el_itv x);

/* The same for a runtime that reads t as it is. Where f jumps at zero, this gives a far tighter way
 * to allow for flushing: bound f and this error on el_with_flushed(x), and move each line out by a
 * further |slope| * 2^-126. */
double el_evaluation_error(el_function f, el_itv x);

/* x, stretched to zero if it holds a float32 subnormal. */
el_itv el_with_flushed(el_itv x);

/* ---- Plain arithmetic: no guarantee, any rounding, any x; NaN gives NaN ---- */

/* values[i] ~ f(x[i]) and slopes[i] ~ f'(x[i]), to nearly double precision, and exactly for a step
 * function. `slopes` may be NULL, and no two arrays overlap. Long arrays are cheapest. */
void el_estimate(el_function f, size_t count, const double *x, double *values, double *slopes);

/* The slopes for an attack to follow. For a step function, those of a smooth stand-in: 1 for one
 * that rounds, and else a bump of half-width scales[i] > 0. For the others, f'. */
void el_surrogate(el_function f, size_t count, const double *x, const double *scales,
                  double *slopes);

#endif
