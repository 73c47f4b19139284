/* Planes round the interpolation at a moving point. The box of the parameters is cut into a grid
 * of pieces, on each of which the value is nearly linear. Rounding: FE_UPWARD. */
#ifndef EL_REGIONS_IMAGES_PIECES_H
#define EL_REGIONS_IMAGES_PIECES_H

#include "regions/images/parametric.h"
#include "regions/images/warp.h"

/* A pixel costs in proportion, and further pieces would narrow its planes by under 1%. */
enum { EL_MAX_PIECES = 64 };

typedef struct {
    el_warp warp;
    double offsets[EL_MAX_PARAMETERS]; /* of its middle from that of the whole box */
    uint8_t places[EL_MAX_PARAMETERS]; /* in the grid */
} el_piece;

typedef struct {
    el_piece whole, each[EL_MAX_PIECES];
    size_t count, cuts[EL_MAX_PARAMETERS]; /* the pieces in all, and along each parameter */
} el_pieces;

/* Covers the parameters within `radii` of `middles`. A `fine` grid takes longer. */
void el_pieces_make(const el_steps *steps, el_frame frame, const double *middles,
                    const double *radii, bool fine, el_pieces *pieces);

/* Sets planes round the interpolation of the picture's middles at where a point goes, and returns
 * its range. If the point stays in one cell, the whole box does as the only piece. */
el_itv el_pieces_bound(const el_pieces *pieces, const el_picture *picture, const double point[2],
                       bool one_cell, el_ceiling sides[EL_SIDES]);

#endif
