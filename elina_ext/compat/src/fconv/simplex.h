/* Steps of the dual simplex method, in plain floating point: minimises w . x over a box, and over
 * sides b + a . x >= 0 that the caller brings in one at a time. */
#ifndef ELC_FCONV_SIMPLEX_H
#define ELC_FCONV_SIMPLEX_H

#include "numbers/interval.h"

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

enum { SIMPLEX_MOST = 8 };

/* `size` sides that meet in one point. w is the sum of their normals times the multipliers. */
typedef struct {
    size_t size;
    size_t sides[SIMPLEX_MOST + 1];           /* the caller's names for them */
    double multipliers[SIMPLEX_MOST + 1];     /* never negative */
    double edges[SIMPLEX_MOST][SIMPLEX_MOST]; /* edge j leaves side j, and stays on the others */
    double x[SIMPLEX_MOST];
} simplex_basis;

/* The best corner. Side i is the lower end of box[i] if edges[i][i] > 0, else the upper. */
simplex_basis simplex_start(size_t size, const double *w, const el_itv *box);

/* Brings in a side that x breaks by `excess`. Returns false if no other can leave, which means that
 * there is no point at all: it then becomes side `size`, and the multipliers go far along the ray
 * that shows it. */
bool simplex_pivot(simplex_basis *b, size_t side, const double *normal, double excess);

#pragma GCC visibility pop

#endif
