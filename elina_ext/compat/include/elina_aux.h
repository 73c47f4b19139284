/* libelinaux: the values that cross ELINA's interface, and the calls common to both domains.
 *
 * Contract of every function in these headers:
 * - Any rounding mode may be in force on entry, and is in force again on return.
 * - Whatever the caller passes is copied or only read. What a function returns is the caller's.
 * - A misuse sets the thread's error, and spoils the element that it was made on: from then on each
 *   call on that element fails, and its bounds are infinite. Nothing aborts.
 * - An element and its copies have one user at a time. A process may fork between calls.
 */
#ifndef ELINA_AUX_H
#define ELINA_AUX_H

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Numbers -------------------------------------------------------------------------------- */

/* Only doubles are supported: an expression that holds another kind is refused. */
typedef enum { ELINA_SCALAR_DOUBLE, ELINA_SCALAR_MPQ, ELINA_SCALAR_MPFR } elina_scalar_discr_t;

typedef struct elina_scalar_t {
    elina_scalar_discr_t discr;
    union {
        double dbl;
        void *mpq, *mpfr;
    } val;
} elina_scalar_t;

typedef struct elina_interval_t {
    elina_scalar_t *inf, *sup;
} elina_interval_t;

typedef enum { ELINA_COEFF_SCALAR, ELINA_COEFF_INTERVAL } elina_coeff_discr_t;

typedef struct elina_coeff_t {
    elina_coeff_discr_t discr;
    union {
        elina_scalar_t *scalar;
        elina_interval_t *interval;
    } val;
} elina_coeff_t;

/* A new scalar, interval or coefficient is zero. Each allocator returns NULL if memory runs out. */
elina_scalar_t *elina_scalar_alloc(void);
elina_scalar_t *elina_scalar_alloc_set_double(double value);
void elina_scalar_free(elina_scalar_t *scalar);
void elina_scalar_set_double(elina_scalar_t *scalar, double value);
void elina_scalar_set_infty(elina_scalar_t *scalar, int sign);
/* -1 or 1 for an infinity of that sign, and otherwise 0. */
int elina_scalar_infty(elina_scalar_t *scalar);
void elina_scalar_fprint(FILE *stream, elina_scalar_t *scalar);

elina_interval_t *elina_interval_alloc(void);
void elina_interval_free(elina_interval_t *interval);
void elina_interval_set_double(elina_interval_t *interval, double inf, double sup);
void elina_interval_set_top(elina_interval_t *interval);
bool elina_interval_is_top(elina_interval_t *interval);
bool elina_interval_is_bottom(elina_interval_t *interval);
void elina_interval_fprint(FILE *stream, elina_interval_t *interval);
elina_interval_t **elina_interval_array_alloc(size_t size);
void elina_interval_array_free(elina_interval_t **array, size_t size);

elina_coeff_t *elina_coeff_alloc(elina_coeff_discr_t discr);
void elina_coeff_free(elina_coeff_t *coeff);
void elina_coeff_set_scalar_double(elina_coeff_t *coeff, double value);
void elina_coeff_set_interval_double(elina_coeff_t *coeff, double inf, double sup);
void elina_coeff_fprint(FILE *stream, elina_coeff_t *coeff);

/* ---- Dimensions ----------------------------------------------------------------------------- */

typedef unsigned int elina_dim_t;
#define ELINA_DIM_MAX UINT_MAX /* marks an unused term */

typedef struct elina_dimension_t {
    size_t intdim, realdim;
} elina_dimension_t;

/* dim holds intdim + realdim entries, in ascending order. */
typedef struct elina_dimchange_t {
    elina_dim_t *dim;
    size_t intdim, realdim;
} elina_dimchange_t;

elina_dimchange_t *elina_dimchange_alloc(size_t intdim, size_t realdim);
void elina_dimchange_free(elina_dimchange_t *change);
/* For a struct in the caller's own memory; init may also follow alloc, without a leak. */
void elina_dimchange_init(elina_dimchange_t *change, size_t intdim, size_t realdim);
void elina_dimchange_clear(elina_dimchange_t *change);

/* ---- Linear expressions --------------------------------------------------------------------- */

typedef enum { ELINA_LINEXPR_DENSE, ELINA_LINEXPR_SPARSE } elina_linexpr_discr_t;

typedef struct elina_linterm_t {
    elina_dim_t dim;
    elina_coeff_t coeff;
} elina_linterm_t;

/* Sparse terms may come in any order, and a dimension may come twice. */
typedef struct elina_linexpr0_t {
    elina_coeff_t cst;
    elina_linexpr_discr_t discr;
    size_t size;
    union {
        elina_coeff_t *coeff;
        elina_linterm_t *linterm;
    } p;
} elina_linexpr0_t;

elina_linexpr0_t *elina_linexpr0_alloc(elina_linexpr_discr_t discr, size_t size);
void elina_linexpr0_free(elina_linexpr0_t *expr);
size_t elina_linexpr0_size(elina_linexpr0_t *expr);
elina_coeff_t *elina_linexpr0_cstref(elina_linexpr0_t *expr);
/* A sparse expression gains the term if it lacks it. NULL past the end of a dense one. */
elina_coeff_t *elina_linexpr0_coeffref(elina_linexpr0_t *expr, elina_dim_t dim);
void elina_linexpr0_set_cst_scalar_double(elina_linexpr0_t *expr, double value);
void elina_linexpr0_set_cst_interval_double(elina_linexpr0_t *expr, double inf, double sup);
/* These two return true on failure. */
bool elina_linexpr0_set_coeff_scalar_double(elina_linexpr0_t *expr, elina_dim_t dim, double value);
bool elina_linexpr0_set_coeff_interval_double(elina_linexpr0_t *expr, elina_dim_t dim, double inf,
                                              double sup);
/* `names` may be NULL. */
void elina_linexpr0_fprint(FILE *stream, elina_linexpr0_t *expr, char **names);
void elina_linexpr0_print(elina_linexpr0_t *expr, char **names);
/* Every slot starts as NULL. Freeing the array frees the expressions in it. */
elina_linexpr0_t **elina_linexpr0_array_alloc(size_t size);
void elina_linexpr0_array_free(elina_linexpr0_t **array, size_t size);

/* ---- Managers and elements ------------------------------------------------------------------ */

typedef struct elina_manager_t elina_manager_t;

typedef struct elina_abstract0_t {
    void *value;
    elina_manager_t *man;
} elina_abstract0_t;

void elina_manager_free(elina_manager_t *man);
elina_abstract0_t *elina_abstract0_copy(elina_manager_t *man, elina_abstract0_t *element);
void elina_abstract0_free(elina_manager_t *man, elina_abstract0_t *element);

/* These take zonotopes. A destructive call changes and returns `element`. Any other returns a
 * changed copy, or NULL on failure. */
elina_dimension_t elina_abstract0_dimension(elina_manager_t *man, elina_abstract0_t *element);
elina_interval_t **elina_abstract0_to_box(elina_manager_t *man, elina_abstract0_t *element);
elina_interval_t *elina_abstract0_bound_dimension(elina_manager_t *man, elina_abstract0_t *element,
                                                  elina_dim_t dim);
elina_interval_t *elina_abstract0_bound_linexpr(elina_manager_t *man, elina_abstract0_t *element,
                                                elina_linexpr0_t *expr);
/* Each entry inserts a dimension before that old index: zero if `project`, else unbounded. */
elina_abstract0_t *elina_abstract0_add_dimensions(elina_manager_t *man, bool destructive,
                                                  elina_abstract0_t *element,
                                                  elina_dimchange_t *change, bool project);
elina_abstract0_t *elina_abstract0_remove_dimensions(elina_manager_t *man, bool destructive,
                                                     elina_abstract0_t *element,
                                                     elina_dimchange_t *change);
/* All at once, dims[i] = exprs[i]. `dest` must be NULL. */
elina_abstract0_t *elina_abstract0_assign_linexpr_array(elina_manager_t *man, bool destructive,
                                                        elina_abstract0_t *element,
                                                        elina_dim_t *dims, elina_linexpr0_t **exprs,
                                                        size_t size, elina_abstract0_t *dest);

/* ---- Errors (not in ELINA) ------------------------------------------------------------------ */

/* The thread's first error since the last call, or NULL. The text lasts until the next error. */
const char *elina_error_take(void);
/* Errors are also printed to stderr, unless this turns that off for the process. */
void elina_error_set_quiet(bool quiet);
/* Why an element is spoiled, or NULL if it is not. */
const char *elina_abstract0_error(elina_abstract0_t *element);
/* Spoils an element, for a wrapper that had to drop a call on it. */
void elina_abstract0_spoil(elina_abstract0_t *element, const char *reason);

#ifdef __cplusplus
}
#endif

#endif
