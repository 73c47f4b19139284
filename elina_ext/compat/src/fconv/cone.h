/* The double description method, in plain floating point. Nothing is proved by it: it only suggests
 * the directions of constraints. */
#ifndef ELC_FCONV_CONE_H
#define ELC_FCONV_CONE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum { CONE_MOST_DIMENSIONS = 9, CONE_MOST_CUTS = 512 };

typedef struct {
    double v[CONE_MOST_DIMENSIONS];
    uint64_t on[CONE_MOST_CUTS / 64]; /* the cuts in whose planes it lies */
    double note;                      /* the user's; NaN in a new or changed ray */
} cone_ray;

/* All sums of any multiples of the lines and positive multiples of the rays. */
typedef struct {
    size_t dimensions, cuts, line_count, count, capacity;
    double lines[CONE_MOST_DIMENSIONS][CONE_MOST_DIMENSIONS];
    cone_ray *rays; /* from malloc */
} cone;

cone cone_whole_space(size_t dimensions);

/* Keeps the part where normal . v >= 0, for a normal with entries of about 1. Returns false if
 * memory runs out, or after CONE_MOST_CUTS cuts. */
bool cone_cut(cone *c, const double *normal);

static inline double cone_dot(size_t size, const double *a, const double *b)
{
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Scales a vector so that its largest entry is 1 in size, unless it is zero. */
void cone_normalise(size_t size, double *v);

#pragma GCC visibility pop

#endif
