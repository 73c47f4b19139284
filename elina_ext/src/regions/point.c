/* One point, known to more digits than a double has. All but el_region_twofold see its box. */
#include "graph/network.h"
#include "numbers/twofold.h"
#include "regions/region.h"
#include "support/parallel.h"

#include <stdlib.h>

static const el_region_form el_form_point = {.name = "Point"};

el_twofold el_region_twofold(const el_region *region, size_t input)
{
    return region->form == &el_form_point ? ((const el_twofold *)region->shared)[input]
                                          : el_twofold_of(0, region->box[input]);
}

/* A job, since it needs FE_UPWARD. */
static el_status find_box(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    el_region *region = context;
    for (size_t i = 0; i < region->inputs; i++) {
        el_twofold x = el_region_twofold(region, i);
        if (!(isfinite(x.head) && isfinite(x.tail) && x.radius >= 0))
            return EL_ERROR_ARGUMENT;
        region->coordinates[i] = el_twofold_range(x);
    }
    return EL_OK;
}

el_status el_region_new_point(size_t inputs, const double *heads, const double *tails,
                              const double *radii, el_region **region)
{
    if (!heads || !tails || !radii || !region || !inputs || inputs > EL_MAX_NEURONS)
        return EL_ERROR_ARGUMENT;
    el_twofold *point = malloc(inputs * sizeof *point);
    if (!point)
        return EL_ERROR_MEMORY;
    for (size_t i = 0; i < inputs; i++)
        point[i] = (el_twofold){heads[i], tails[i], radii[i]};
    el_status status = el_region_make(&el_form_point, inputs, inputs, point, 0, NULL, region);
    return el_region_finish(region,
                            status == EL_OK ? el_run_jobs(1, 1, find_box, *region) : status);
}
