/* The dual simplex method, dense and in plain arithmetic. It minimises w . x over a box and over
 * rows b + a . x >= 0, and only proposes a point and multipliers: the caller checks them.
 *
 * The rows stay with the caller, who may add more and solve again from where the last solve ended.
 * With n variables and k rows that hold with equality, a pivot costs k n, and a search for the next
 * row n for each row. Any rounding. Allocates nothing. */
#ifndef EL_NUMBERS_SIMPLEX_H
#define EL_NUMBERS_SIMPLEX_H

#include <stddef.h>

#include "numbers/interval.h"

/* Row r has the normal a that starts at normals[r * stride], and the offset
 * b = offsets[r * offset_stride]. A row whose offset is +infinity or NaN is ignored. */
typedef struct {
    size_t count;
    const double *normals, *offsets;
    size_t stride, offset_stride;
} el_simplex_rows;

/* A vertex. Each of `size` columns is a way to leave it: off one end of a variable's range, or off
 * one row. The variables that rest at no end are basic. */
typedef struct {
    size_t size, basic_count, capacity;
    const el_itv *box;
    double *x;          /* the point */
    double *costs;      /* the objective's rise along each column; not negative, unless blocked */
    double *directions; /* how a column moves its own variable: 1 or -1, or 0 if fixed or a row */
    double *table;      /* [basic_count][size]: how the columns move each basic variable */
    double *rates;      /* how the columns move the constraint that came in last */
    size_t *owners;     /* of each column: a variable, or size + a row */
    size_t *basics;
    size_t blocked; /* the constraint that no column could meet, named as an owner, or SIZE_MAX */
} el_simplex;

/* The room for `size` variables. `rows` is at least the lesser of that and the number of rows. */
#define EL_SIMPLEX_NUMBERS(size, rows) ((size) * (4 + (rows)))
#define EL_SIMPLEX_INDICES(size, rows) ((size) + (rows))

/* Starts at the best corner of the box. That corner must be finite, but other ends need not be. The
 * box and both arrays must last as long as the result is used. */
el_simplex el_simplex_start(size_t size, const double *w, const el_itv *box, size_t rows,
                            double *numbers, size_t *indices);

typedef enum { EL_SIMPLEX_OPTIMAL, EL_SIMPLEX_INFEASIBLE, EL_SIMPLEX_UNFINISHED } el_simplex_state;

/* Pivots until neither a row nor the box is broken by more than `tolerance`. Rows of an earlier
 * solve keep their numbers. If it stops short, w . x is about a lower bound on the minimum. */
el_simplex_state el_simplex_solve(el_simplex *s, el_simplex_rows rows, double tolerance,
                                  size_t most_pivots);

/* One pivot, for a caller that finds its own rows: brings in one that x breaks by `excess` > 0.
 * False if no point meets it. The point may leave the box until the next solve. */
bool el_simplex_add(el_simplex *s, size_t row, const double *normal, double excess);

/* Stores up to size + 1 rows with their positive multipliers m, and returns how many. The least
 * value of w . x - sum of m (b + a . x) over the box is then about w . x. If the rows are
 * infeasible, the multipliers go `reach` >= 0 along a ray on which that value rises without end. */
size_t el_simplex_multipliers(const el_simplex *s, double reach, size_t *rows, double *multipliers);

#endif
