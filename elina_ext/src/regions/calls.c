/* The exported calls that read a region of any form. */
#include "regions/region.h"
#include "support/parallel.h"

#include <string.h>

size_t el_region_inputs(const el_region *region)
{
    return region ? region->inputs : 0;
}

size_t el_region_dimension(const el_region *region)
{
    return region ? region->dimension : 0;
}

static el_status copy_ends(size_t count, const el_itv *box, double *lower, double *upper)
{
    if (!lower || !upper)
        return EL_ERROR_ARGUMENT;
    for (size_t i = 0; i < count; i++) {
        lower[i] = box[i].lo;
        upper[i] = box[i].hi;
    }
    return EL_OK;
}

el_status el_region_coordinates(const el_region *region, double *lower, double *upper)
{
    return region ? copy_ends(region->dimension, region->coordinates, lower, upper)
                  : EL_ERROR_ARGUMENT;
}

el_status el_region_enclose(const el_region *region, double *lower, double *upper)
{
    return region ? copy_ends(region->inputs, region->box, lower, upper) : EL_ERROR_ARGUMENT;
}

/* One job for each point. */
typedef struct {
    const el_region *region;
    const double *points, *gradients;
    double *out;
} call;

static el_status run(size_t count, el_job job, call c)
{
    return c.region && (!count || (c.points && c.out)) ? el_run_jobs(1, count, job, &c)
                                                       : EL_ERROR_ARGUMENT;
}

static el_status project(void *context, size_t index, size_t worker)
{
    (void)worker;
    const call *c = context;
    el_project(c->region, c->out + index * c->region->dimension);
    return EL_OK;
}

el_status el_region_project(const el_region *region, size_t count, double *points)
{
    return run(count, project, (call){region, points, NULL, points});
}

static el_status place(void *context, size_t index, size_t worker)
{
    (void)worker;
    const call *c = context;
    el_place(c->region, c->points + index * c->region->dimension,
             c->out + index * c->region->inputs);
    return EL_OK;
}

el_status el_region_place(const el_region *region, size_t count, const double *points,
                          double *inputs)
{
    return run(count, place, (call){region, points, NULL, inputs});
}

static el_status chain(void *context, size_t index, size_t worker)
{
    (void)worker;
    const call *c = context;
    const el_region *region = c->region;
    if (!c->gradients)
        return EL_ERROR_ARGUMENT;
    const double *gradient = c->gradients + index * region->inputs;
    double *out = c->out + index * region->dimension;
    if (region->form->chain)
        region->form->chain(region, c->points + index * region->dimension, gradient, out);
    else
        memcpy(out, gradient, region->inputs * sizeof *out);
    return EL_OK;
}

el_status el_region_chain(const el_region *region, size_t count, const double *points,
                          const double *gradients, double *chained)
{
    return run(count, chain, (call){region, points, gradients, chained});
}

/* One job for all the rows, a block at a time. */
typedef struct {
    const el_region *region;
    size_t count;
    double *rows;
} row_call;

static el_status maximise_block(const el_region *region, el_workspace *space, size_t count,
                                double *rows)
{
    el_workspace_reset(space, count);
    el_patch *patch = el_patch_whole(space, region->dimension);
    if (!patch)
        return EL_ERROR_MEMORY;
    el_patch_clear(space, patch);
    double *values = patch->values;
    for (size_t lane = 0; lane < count; lane++)
        for (size_t i = 0; i < patch->count; i++) {
            double a = rows[lane * patch->count + i];
            values[i * space->lanes + lane] = isfinite(a) ? a : 0;
        }
    el_status status = el_maximise_coordinates(region, space, patch);
    for (size_t lane = 0; lane < count; lane++)
        for (size_t i = 0; i < patch->count; i++)
            rows[lane * patch->count + i] =
                el_itv_clamp(region->coordinates[i], values[i * space->lanes + lane]);
    return status;
}

static el_status maximise(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    const row_call *c = context;
    el_workspace space = {.kernel = el_kernel_find(NULL, EL_DOUBLE)};
    size_t most = space.kernel->max_lanes;
    el_status status = EL_OK;
    for (size_t first = 0; status == EL_OK && first < c->count; first += most)
        status =
            maximise_block(c->region, &space, c->count - first < most ? c->count - first : most,
                           c->rows + first * c->region->dimension);
    el_workspace_free(&space);
    return status;
}

el_status el_region_maximise(const el_region *region, size_t count, double *rows)
{
    return region && (!count || rows)
               ? el_run_jobs(1, 1, maximise, &(row_call){region, count, rows})
               : EL_ERROR_ARGUMENT;
}
