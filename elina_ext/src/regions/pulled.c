#include "regions/pulled.h"

el_patch *el_pull_back_signed(const el_region *region, el_workspace *space, const el_patch *rows,
                              bool negate, double *constant)
{
    if (!negate)
        return region->form->pull_back(region, space, rows, constant);
    el_patch *negated = el_patch_like(space, rows);
    if (!negated)
        return NULL;
    el_patch_clear(space, negated);
    space->kernel->add_scaled(rows->count * space->lanes, rows->values, el_itv_point(-1),
                              negated->values);
    return el_pull_back(region, space, negated, constant);
}

el_status el_concretise_pulled(const el_region *region, el_workspace *space, const el_patch *rows,
                               bool negate, double *constant)
{
    el_patch *pulled = el_pull_back_signed(region, space, rows, negate, constant);
    if (!pulled)
        return EL_ERROR_MEMORY;
    space->kernel->concretise(space->lanes, pulled->count, pulled->neurons, pulled->values,
                              region->coordinates, EL_GREATEST, constant);
    el_patch_release(space, pulled);
    return EL_OK;
}
