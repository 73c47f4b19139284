/* A box is what the record describes when all its members are absent. */
#include "regions/region.h"

static const el_region_form el_form_box = {.name = "Box"};

el_status el_region_new_box(size_t inputs, const double *lower, const double *upper,
                            const bool *whole, el_region **region)
{
    if (!lower || !upper || !region)
        return EL_ERROR_ARGUMENT;
    el_status status = el_region_make(&el_form_box, inputs, inputs, NULL, 0, whole, region);
    for (size_t i = 0; status == EL_OK && i < inputs; i++)
        (*region)->coordinates[i] = (el_itv){lower[i], upper[i]};
    return el_region_finish(region, status);
}
