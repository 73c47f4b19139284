/* A box cut by linear constraints, which fall into groups that share no input. docs/regions.md has
 * the argument. Rounding: FE_UPWARD. The functions here may raise any floating-point flag. */
#ifndef EL_REGIONS_POLYTOPE_H
#define EL_REGIONS_POLYTOPE_H

#include "regions/region.h"

/* Constraint k keeps the sum of weights[t] * x[columns[t]] in ranges[k], for starts[k] <= t <
 * starts[k + 1]. Here x[j] is the input inputs[j]. */
typedef struct {
    size_t size, count;
    const uint32_t *inputs, *columns;
    const size_t *starts;
    const double *weights;
    const el_itv *ranges;
    /* Two rows for each constraint, as numbers/simplex.h takes them. NULL for a lone constraint,
     * and where the simplex method would be too slow. */
    const double *normals, *offsets;
} el_group;

typedef struct {
    size_t count;
    el_group *groups;
    size_t widest, most, table; /* the most inputs, constraints, and inputs with `normals` */
} el_polytope;

/* One block of memory from malloc. The constraints are valid. NULL when memory runs out. */
el_polytope *el_polytope_pack(size_t inputs, el_constraints constraints);

typedef struct {
    double at, drop;
} el_knot;

/* The room to work on any one group. */
typedef struct {
    const el_group *group;
    el_itv *box;
    el_itv *finite; /* the box, with far numbers in place of infinite ends */
    double *row, *multipliers, *point;
    el_itv *rest; /* encloses the row less the multiples of the constraints */
    double *guess, *numbers;
    el_knot *knots;
    size_t *indices;
} el_bench;

size_t el_bench_bytes(const el_polytope *polytope);
el_bench el_bench_in(const el_polytope *polytope, void *memory);

/* Turns to a group, within a box over all inputs. */
void el_bench_load(el_bench *bench, const el_group *group, const el_itv *box);
/* Sets `finite` from `box`. */
void el_bench_trim(el_bench *bench);

/* In plain arithmetic: sets `multipliers` for `row`, and `point` to about where it is greatest.
 * False if there seems to be no point. */
bool el_group_propose(el_bench *bench);

/* An upper bound on `row` over the group's part of a box, whatever the multipliers. Sets `rest`. */
double el_group_bound(el_bench *bench, const el_itv *box);

/* Both of those, on `box`. */
double el_group_greatest(el_bench *bench);

/* These narrow `box`, and are false only if it holds no point. The first takes each constraint
 * alone. `whole` marks the inputs that are whole numbers, or is NULL. */
bool el_group_propagate(el_bench *bench, const bool *whole);
bool el_group_tighten(el_bench *bench, const bool *whole);

/* Whether some point of `box` may break a constraint. */
bool el_group_cuts(const el_bench *bench);

/* Moves `point`, which lies in `box`, to a point nearby that about meets the constraints. */
void el_group_project(el_bench *bench, const bool *whole);

static inline double el_activity(const el_group *group, size_t k, const double *x)
{
    double sum = 0;
    for (size_t t = group->starts[k]; t < group->starts[k + 1]; t++)
        sum += group->weights[t] * x[group->columns[t]];
    return sum;
}

#endif
