/* Vertices whose hull holds every pair of a flow vector and the values that it gives a pixel.
 * Pixels lie on the grid, so one stencil serves them all. Rounding: FE_UPWARD. */
#ifndef EL_REGIONS_IMAGES_STENCIL_H
#define EL_REGIONS_IMAGES_STENCIL_H

#include "regions/images/picture.h"

/* Room for the grid's nodes within EL_MAX_DELTA, and for the finest outline of a ball. */
enum { EL_MAX_STENCIL = (2 * EL_MAX_DELTA + 3) * (2 * EL_MAX_DELTA + 3) + 400 };

typedef struct {
    double flow[2], weights[4];
    ptrdiff_t cell; /* from the pixel to the first corner that has a weight */
} el_vertex;

typedef struct {
    size_t count;
    el_vertex vertices[EL_MAX_STENCIL];
} el_stencil;

/* For the flows in a box, in a picture with so many columns. */
void el_stencil_of_box(const el_itv box[2], size_t columns, el_stencil *stencil);

/* For the flows in a ball. A `fine` stencil is tighter, and has several times the vertices. */
void el_stencil_of_ball(el_flow_norm norm, double delta, bool fine, size_t columns,
                        el_stencil *stencil);

/* The border that a picture needs for flows up to `delta`. */
static inline size_t el_stencil_border(double delta)
{
    return (size_t)delta + 3;
}

/* A vertex's value for the pixel at this place in a picture's middles. It is off by at most
 * EL_FORMULA_ERROR of their greatest magnitude, and its flow by that share of the ball's radius. */
static inline double el_vertex_value(const el_vertex *vertex, const double *pixel, size_t columns)
{
    const double *top = pixel + vertex->cell, *w = vertex->weights;
    return w[0] * top[0] + w[1] * top[1] + w[2] * top[columns] + w[3] * top[columns + 1];
}

#endif
