/* The images in which each pixel takes its value from a little way off. */
#include "regions/images/flows.h"
#include "support/parallel.h"

#include <stdlib.h>

const el_stencil *el_stencil_for(const el_region *region, size_t pixel, const el_stencil *usual,
                                 el_stencil *spare)
{
    const el_deformation *d = region->shared;
    const el_itv *box = region->coordinates + 2 * pixel;
    if (el_greater(box[0].lo, box[1].lo) == -d->delta &&
        el_lesser(box[0].hi, box[1].hi) == d->delta)
        return usual;
    el_stencil_of_box(box, d->frame.grid.width + 2 * d->frame.border, spare);
    return spare;
}

static bool apart(el_itv a, el_itv b, double gamma)
{
    return a.lo > b.hi + gamma || b.lo > a.hi + gamma;
}

/* Whether a pixel's flows surely miss the ball, or those of the neighbours before it. */
static bool is_empty(const el_region *region, size_t pixel)
{
    const el_deformation *d = region->shared;
    const el_itv *box = region->coordinates + 2 * pixel;
    el_itv x = el_itv_abs(box[0]), y = el_itv_abs(box[1]);
    size_t width = d->frame.grid.width;
    bool empty = d->norm == EL_FLOW_1 && el_itv_add(x, y).lo > d->delta;
    empty |= d->norm == EL_FLOW_2 &&
             el_itv_add(el_itv_square(x), el_itv_square(y)).lo > d->delta * d->delta;
    for (int axis = 0; axis < 2; axis++) {
        empty |= pixel % width && apart(box[axis], (box - 2)[axis], d->gamma);
        empty |= pixel >= width && apart(box[axis], (box - 2 * width)[axis], d->gamma);
    }
    return empty;
}

static el_itv range_of(const el_deformation *d, const el_stencil *stencil, const el_itv box[2],
                       size_t pixel, size_t channel)
{
    el_picture picture = el_picture_in(d->frame, d->pictures, channel);
    size_t place = el_place_in_picture(d, pixel);
    el_texels under = el_picture_under(
        &picture, el_itv_add(box[0], el_itv_point((double)(place % picture.columns))),
        el_itv_add(box[1], el_itv_point((double)(place / picture.columns))));
    if (under.middles.lo == under.middles.hi)
        return under.range;
    el_itv range = {INFINITY, -INFINITY};
    for (const el_vertex *v = stencil->vertices; v < stencil->vertices + stencil->count; v++)
        range = el_itv_join(
            range, el_itv_point(el_vertex_value(v, picture.middles + place, picture.columns)));
    return el_itv_meet(el_itv_widen(range, d->slack), under.range);
}

static bool update(el_region *region)
{
    const el_deformation *d = region->shared;
    el_stencil spare;
    for (size_t pixel = 0; pixel < el_frame_pixels(d->frame); pixel++) {
        if (is_empty(region, pixel))
            return false;
        const el_stencil *stencil = el_stencil_for(region, pixel, &d->fine, &spare);
        for (size_t channel = 0; channel < d->frame.grid.channels; channel++)
            region->box[el_input_of(d->frame, pixel, channel)] =
                range_of(d, stencil, region->coordinates + 2 * pixel, pixel, channel);
    }
    return true;
}

static const el_region_form el_form_flows = {
    .name = "Flows", .update = update, .concretise = el_flows_concretise,
    .maximise = el_flows_maximise, .project = el_flows_project, .pull_back = el_flows_pull_back,
    .place = el_flows_place, .chain = el_flows_chain,
};

typedef struct {
    el_region *region;
    el_image source;
} making;

static el_status furnish(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    el_region *region = ((const making *)context)->region;
    el_image source = ((const making *)context)->source;
    el_deformation *d = region->shared;
    if (!el_read_ranges(region->inputs, source.lower, source.upper, EL_VALUE_BITS, region->box))
        return EL_ERROR_ARGUMENT;
    el_pictures_fill(d->frame, region->box, true, d->pictures);
    d->slack = 0;
    for (size_t channel = 0; channel < source.grid.channels; channel++) {
        const el_texels *all = el_picture_in(d->frame, d->pictures, channel).all;
        double error = 2 * EL_FORMULA_ERROR * el_itv_magnitude(all->middles) + EL_FORMULA_UNDERFLOW;
        d->slack = el_greater(all->radius + error, d->slack);
    }
    size_t columns = source.grid.width + 2 * d->frame.border;
    el_stencil_of_ball(d->norm, d->delta, false, columns, &d->coarse);
    el_stencil_of_ball(d->norm, d->delta, true, columns, &d->fine);
    for (size_t k = 0; k < region->dimension; k++)
        region->coordinates[k] = (el_itv){-d->delta, d->delta};
    if (d->gamma >= 2 * d->delta)
        d->gamma = INFINITY;
    return EL_OK;
}

el_status el_region_new_deformed(el_image source, el_flow_norm norm, double delta, double gamma,
                                 el_region **region)
{
    if (!el_image_fits(source) || !region || (unsigned)norm > EL_FLOW_2 ||
        !isgreaterequal(delta, 0) || delta > EL_MAX_DELTA || !isgreaterequal(gamma, 0))
        return EL_ERROR_ARGUMENT;
    el_frame frame = {source.grid, source.planar, el_stencil_border(delta)};
    el_deformation *d = malloc(sizeof *d + el_pictures_bytes(frame));
    if (!d)
        return EL_ERROR_MEMORY;
    d->frame = frame, d->norm = norm, d->delta = delta, d->gamma = gamma;
    el_status status = el_region_make(&el_form_flows, el_frame_inputs(frame),
                                      2 * el_frame_pixels(frame), d, 0, NULL, region);
    if (status == EL_OK)
        status = el_run_jobs(1, 1, furnish, &(making){*region, source});
    return el_region_finish(region, status);
}
