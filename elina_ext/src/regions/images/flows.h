/* What the files of a deformed region share. */
#ifndef EL_REGIONS_IMAGES_FLOWS_H
#define EL_REGIONS_IMAGES_FLOWS_H

#include "regions/images/stencil.h"
#include "regions/region.h"

typedef struct {
    el_frame frame;
    el_flow_norm norm;
    double delta, gamma; /* gamma is infinite if it could never bind */
    double slack;        /* bounds how far a vertex's value is from that for the true source */
    el_stencil coarse, fine;
    double pictures[];
} el_deformation;

/* Where a pixel is in a picture. */
static inline size_t el_place_in_picture(const el_deformation *d, size_t pixel)
{
    size_t width = d->frame.grid.width, border = d->frame.border;
    return (pixel / width + border) * (width + 2 * border) + pixel % width + border;
}

/* A stencil for one pixel's flows: `usual`, unless the search has narrowed them. Then it is made in
 * `spare`, and leaves the ball out. */
const el_stencil *el_stencil_for(const el_region *region, size_t pixel, const el_stencil *usual,
                                 el_stencil *spare);

/* Members of the record: those that bound rows, and those that serve an attack. */
el_status el_flows_concretise(const el_region *region, el_workspace *space, const el_patch *rows,
                              bool negate, double *constant);
el_status el_flows_maximise(const el_region *region, el_workspace *space, el_patch *rows);
el_patch *el_flows_pull_back(const el_region *region, el_workspace *space, const el_patch *rows,
                             double *constant);

void el_flows_project(const el_region *region, double *point);
void el_flows_place(const el_region *region, const double *point, double *inputs);
void el_flows_chain(const el_region *region, const double *point, const double *gradient,
                    double *chained);

#endif
