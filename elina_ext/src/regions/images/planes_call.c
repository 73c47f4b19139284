/* The exported call that shows a region's planes. */
#include "elina_ext_images.h"
#include "regions/region.h"
#include "support/parallel.h"

#include <string.h>

typedef struct {
    const el_region *region;
    double sign, *slopes, *constants;
} call;

static el_status pull_block(const call *c, el_workspace *space, size_t first, size_t count)
{
    el_workspace_reset(space, count);
    el_patch *rows = el_patch_new(space, count);
    if (!rows)
        return EL_ERROR_MEMORY;
    rows->count = count;
    el_patch_clear(space, rows);
    for (size_t s = 0; s < count; s++) {
        rows->neurons[s] = (uint32_t)(first + s);
        el_patch_set(space, rows, s, s, c->sign);
    }
    double constants[EL_MAX_LANES] = {0};
    if (!(rows = el_pull_back(c->region, space, rows, constants)))
        return EL_ERROR_MEMORY;
    for (size_t lane = 0; lane < count; lane++) {
        double *slopes = c->slopes + (first + lane) * c->region->dimension;
        memset(slopes, 0, c->region->dimension * sizeof *slopes);
        for (size_t s = 0; s < rows->count; s++)
            slopes[rows->neurons[s]] = c->sign * el_patch_get(space, rows, s, lane);
        c->constants[first + lane] = c->sign * el_lesser(constants[lane], INFINITY);
    }
    return EL_OK;
}

static el_status pull(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    const call *c = context;
    el_workspace space = {.kernel = el_kernel_find(NULL, EL_DOUBLE)};
    size_t most = space.kernel->max_lanes, inputs = c->region->inputs;
    el_status status = EL_OK;
    for (size_t first = 0; status == EL_OK && first < inputs; first += most)
        status = pull_block(c, &space, first, inputs - first < most ? inputs - first : most);
    el_workspace_free(&space);
    return status;
}

el_status el_region_input_planes(const el_region *region, bool above, double *slopes,
                                 double *constants)
{
    return region && slopes && constants
               ? el_run_jobs(1, 1, pull, &(call){region, above ? 1 : -1, slopes, constants})
               : EL_ERROR_ARGUMENT;
}
