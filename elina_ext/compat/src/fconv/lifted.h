/* A group as a set of points (inputs, outputs), in coordinates that run from -1 to 1. Everything
 * here is plain floating point, and only suggests the directions of rows. */
#ifndef ELC_FCONV_LIFTED_H
#define ELC_FCONV_LIFTED_H

#include "fconv/cone.h"
#include "fconv/group.h"

#pragma GCC visibility push(hidden)

typedef struct {
    const group *g;
    size_t width; /* of a row, or of a point, whose v[0] is 1 */
    double middle[2 * GROUP_MOST], scale[2 * GROUP_MOST];
    /* Coordinate i of each vertex of each piece, with its least outputs and with its greatest. */
    size_t count;
    double *lows[1 + 2 * GROUP_MOST], *highs[1 + 2 * GROUP_MOST];
    double *values; /* room for one number a vertex */
} lifted;

/* A row in these coordinates, and back again without its offset. */
group_row lifted_scale(const lifted *l, group_row row);
group_row lifted_unscale(const lifted *l, group_row row);
group_row lifted_side(const lifted *l, const group_piece *piece, size_t side);

/* The least value of sign * row on the group, and a point where it is taken. */
double lifted_least(const lifted *l, const double *row, double sign, group_row *where);

/* The two searches of group_suggest. */
void lifted_separate(const lifted *l, size_t most, group_rows *found);
void lifted_enumerate(const lifted *l, group_rows *found);

#pragma GCC visibility pop

#endif
