/* libfconv: linear constraints that tie a few neurons' inputs to their outputs.
 * The contract in elina_aux.h holds here too. On a misuse, a matrix comes back without rows. */
#ifndef ELINA_FCONV_H
#define ELINA_FCONV_H

#include "elina_aux.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Both are row-major. */
typedef struct {
    int rows, cols;
    const double *data;
} MatDouble;

typedef struct {
    int rows, cols;
    const int *data;
} MatInt;

MatDouble new_MatDouble(int rows, int cols, const double *data);
void free_MatDouble(MatDouble matrix);
void free_MatInt(MatInt matrix);

/* The input is an octahedron in k <= 4 variables: 3^k - 1 rows [b, a] that mean b + a.x >= 0, where
 * -a runs through {-1, 0, 1}^k in lexicographic order, without the zero vector.
 * The result has rows [b, a, c] that mean b + a.x + c.y >= 0. Each holds at every real x of the
 * octahedron, for y[i] = f(x[i]) or, in a pool, for the single y = max(x).
 * These return the few rows that cut off the most. */
MatDouble fkrelu(MatDouble octahedron);
MatDouble fkpool(MatDouble octahedron);
MatDouble fksigm(MatDouble octahedron);
MatDouble fktanh(MatDouble octahedron);
MatDouble fsigm_orthant(MatDouble octahedron);
MatDouble ftanh_orthant(MatDouble octahedron);
/* These work longer, and return every row that they find. */
MatDouble krelu_with_cdd(MatDouble octahedron);
MatDouble kpool_with_cdd(MatDouble octahedron);
MatDouble ksigm_with_cdd(MatDouble octahedron);
MatDouble ktanh_with_cdd(MatDouble octahedron);

/* Subsets of k numbers below n, any two of which share at most s; 3 <= k <= 5 and 1 <= s < k. */
MatInt generate_sparse_cover(int n, int k, int s);

/* The line k x + b along a chord of sigmoid or tanh: above the curve if lb < 0, else below it. */
void S_curve_chord_bound(double *k, double *b, double lb, double ub, bool is_sigm);
/* The tangent at x: above the curve for all positive inputs if x > 0, else below it for all
 * negative ones. */
void S_curve_tang_bound(double *k, double *b, double x, bool is_sigm);

#ifdef __cplusplus
}
#endif

#endif
