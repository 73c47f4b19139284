/* Regions of images that a transformation or a deformation gives. docs/geometric.md describes
 * them, and the contract at the top of elina_ext.h applies. */
#ifndef ELINA_EXT_IMAGES_H
#define ELINA_EXT_IMAGES_H

#include "elina_ext.h"

enum {
    EL_MAX_PARAMETERS = 12, /* of all the steps of a transformation */
    EL_MAX_DELTA = 8,       /* pixels that a flow may move */
    EL_PARAMETER_BITS = 20, /* no parameter's magnitude is above 2 to this power, */
    EL_VALUE_BITS = 60      /* nor that of a pixel, or of any number of given planes */
};

/* A source image, of which each value is known to lie between two ends. They are in the order of
 * the network's input: that of the grid or, if `planar`, channel after channel. */
typedef struct {
    el_grid grid;
    bool planar;
    const double *lower, *upper;
} el_image;

/* The pixel in row r and column c has the point x = 2c - (width - 1), y = 2r - (height - 1). */
typedef enum {
    EL_ROTATION,       /* (x cos t - y sin t, x sin t + y cos t), with t in degrees */
    EL_SCALE,          /* (x s, y s) */
    EL_SHEAR,          /* (x + y m, y) */
    EL_TRANSLATION,    /* (x + dx, y + dy) */
    EL_TRANSLATION_1D, /* (x + d, y + d) */
    EL_BRIGHTNESS      /* no move: the value v becomes a v + b, clipped to [0, 1] */
} el_transformation;

/* The steps move each pixel's point in turn. The pixel takes the bilinear interpolation of the
 * source there, with zero outside, and then each change of brightness in turn. The coordinates are
 * the steps' parameters, between `lower` and `upper`, and then, if `noisy`, the source's values. */
el_status el_region_new_transformed(el_image source, bool noisy, size_t count,
                                    const el_transformation *steps, const double *lower,
                                    const double *upper, el_region **region);

typedef enum { EL_FLOW_INF, EL_FLOW_1, EL_FLOW_2 } el_flow_norm;

/* Each pixel takes the bilinear interpolation of the source at a flow vector from itself; the
 * border is repeated outside. Each vector's norm is at most `delta` pixels, and those of neighbours
 * differ by at most `gamma`, which may be infinite, along each axis. The coordinates are
 * [height][width][2]: to the right, and down. */
el_status el_region_new_deformed(el_image source, el_flow_norm norm, double delta, double gamma,
                                 el_region **region);

/* Input i has the value constants[i] plus the sum of slopes[i][t] * coordinate columns[i][t]. */
typedef struct {
    const double *constants, *slopes;
} el_input_planes;

typedef struct {
    size_t inputs, dimension, width;
    const double *lower, *upper; /* a box round the inputs */
    const double *least, *most;  /* the box of the coordinates */
    const size_t *columns;
    el_input_planes below, above;
    /* The two coordinates of each of links[link_count][2] differ by at most `gamma`. */
    size_t link_count;
    const size_t *links;
    double gamma;
} el_given_planes;

/* The inputs in a box that lie between two planes, for some coordinates. These do not fix the
 * inputs, so el_region_place gives those halfway between the planes. */
el_status el_region_new_between(const el_given_planes *given, el_region **region);

/* The planes of a region of any form: input i is at least, or if `above` at most, constants[i] plus
 * slopes[i][dimension] . coordinates. */
el_status el_region_input_planes(const el_region *region, bool above, double *slopes,
                                 double *constants);

#endif
