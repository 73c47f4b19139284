/* What the domains may ask of an activation. They never name one.
 *
 * Unless it says otherwise, a function here needs FE_UPWARD (see numbers/environment.h), takes
 * finite arguments with x.lo <= x.hi, and allocates nothing. Overflow may make an intercept or
 * the end of an interval infinite, never NaN; slopes are always finite. */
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

/* `flags` holds el_relax_flag values. Where f is affine on x with exact coefficients (a stable
 * ReLU), both lines and the range are exact. */
el_relaxation el_relax(el_function f, unsigned flags, el_itv x);

/* Encloses f(t) - slope * t, for all t in x: the proven intercepts for any slope. */
el_itv el_intercepts(el_function f, double slope, el_itv x);

/* Whether f is affine on x, so that narrowing x cannot improve its lines. */
bool el_is_affine(el_function f, el_itv x);

/* Whether f is two lines that meet in a convex kink inside x. If so, f(t) is at most the greater
 * of the two lines that it stores in `above`, for all t in x. */
bool el_hinge(el_function f, el_itv x, el_line above[2]);

/* A point strictly inside x at which to branch, for x on which f is not affine: a kink or jump if
 * there is one, and otherwise where the two halves relax best. */
double el_split_point(el_function f, el_itv x);

/* Whether f is affine between finitely many kinks or jumps. */
bool el_is_piecewise_affine(el_function f);

/* Bounds |f(t) as a float32 runtime computes it - f(t)|, for all float32 t in x. */
double el_runtime_error(el_function f, el_itv x);

/* values[i] ~ f(x[i]) and slopes[i] ~ f'(x[i]), to nearly double precision. No guarantee, any
 * rounding, any x; NaN gives NaN. */
void el_estimate(el_function f, size_t count, const double *x, double *values, double *slopes);

#endif
