/* Where a transformation takes each pixel's point, for all parameters in a box.
 * Rounding: FE_UPWARD. */
#ifndef EL_REGIONS_IMAGES_WARP_H
#define EL_REGIONS_IMAGES_WARP_H

#include "regions/images/picture.h"

typedef struct {
    size_t count, parameters;
    el_transformation kinds[EL_MAX_PARAMETERS];
} el_steps;

/* The parameters of a step, or 0 if there is no such step. */
size_t el_step_parameters(el_transformation kind);

/* A number within `slack` of centre + slopes . e, where e is the parameters' offset from the
 * middle of the box. */
typedef struct {
    double centre, slack, slopes[EL_MAX_PARAMETERS];
} el_affine_form;

/* Axis d of the point in the picture is entries[d] . (x, y, 1). */
typedef struct {
    size_t parameters;
    double radii[EL_MAX_PARAMETERS]; /* of the box */
    el_affine_form entries[2][3];
} el_warp;

/* For the box within `radii` of a middle that lies in `middles`. */
void el_warp_make(const el_steps *steps, el_frame frame, const el_itv *middles,
                  const double *radii, el_warp *warp);

/* The point (x, y) of a pixel. */
static inline void el_point_of(el_frame frame, size_t row, size_t column, double point[2])
{
    point[0] = (double)(2 * (ptrdiff_t)column - (ptrdiff_t)frame.grid.width + 1);
    point[1] = (double)(2 * (ptrdiff_t)row - (ptrdiff_t)frame.grid.height + 1);
}

/* Sets `form` to one axis of where a point goes, and returns a bound on its distance from the
 * form's centre. The entries' slack has room for the rounding here. */
static inline double el_warp_point(const el_warp *warp, int axis, const double point[2],
                                   el_affine_form *form)
{
    const el_affine_form *e = warp->entries[axis];
    double x = point[0], y = point[1];
    form->centre = e[0].centre * x + e[1].centre * y + e[2].centre;
    double reach = form->slack = e[0].slack * fabs(x) + e[1].slack * fabs(y) + e[2].slack;
    for (size_t k = 0; k < warp->parameters; k++) {
        form->slopes[k] = e[0].slopes[k] * x + e[1].slopes[k] * y + e[2].slopes[k];
        reach += fabs(form->slopes[k]) * warp->radii[k];
    }
    return reach;
}

#endif
