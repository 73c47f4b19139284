/* Bounds for a form whose `pull_back` says all that it knows. Rounding: FE_UPWARD. */
#ifndef EL_REGIONS_PULLED_H
#define EL_REGIONS_PULLED_H

#include "regions/region.h"

/* The form's `pull_back` of the rows, or with `negate` of minus them. NULL when memory runs out. */
el_patch *el_pull_back_signed(const el_region *region, el_workspace *space, const el_patch *rows,
                              bool negate, double *constant);

/* A `concretise` that pulls the rows back, and bounds them over the box of the coordinates. */
el_status el_concretise_pulled(const el_region *region, el_workspace *space, const el_patch *rows,
                               bool negate, double *constant);

#endif
