/* What all forms of region share. */
#include "regions/region.h"

#include "graph/network.h"
#include "support/parallel.h"

#include <stdlib.h>
#include <string.h>

el_status el_region_make(const el_region_form *form, size_t inputs, size_t dimension, void *shared,
                         size_t own_bytes, const bool *whole, el_region **made)
{
    bool fits = inputs && inputs <= EL_MAX_NEURONS && dimension && dimension <= EL_MAX_NEURONS;
    size_t ranges = dimension + (form->update ? inputs : 0);
    el_region *region =
        fits ? malloc(sizeof *region + ranges * sizeof(el_itv) + own_bytes + dimension) : NULL;
    if (!(*made = region)) {
        free(shared);
        return fits ? EL_ERROR_MEMORY : EL_ERROR_ARGUMENT;
    }
    el_itv *coordinates = (el_itv *)(region + 1);
    char *own = (char *)(coordinates + ranges);
    *region = (el_region){form, inputs, dimension, coordinates,
                          form->update ? coordinates + dimension : coordinates,
                          whole ? memcpy(own + own_bytes, whole, dimension) : NULL, shared, own,
                          own_bytes, false};
    return EL_OK;
}

void el_region_free(el_region *region)
{
    if (region && !region->is_part)
        free(region->shared);
    free(region);
}

/* Every double from 2^52 on is whole, and below that the conversion is exact. */
static double whole_below(double x)
{
    double near = fabs(x) < 0x1p52 ? (double)(int64_t)x : x;
    return near > x ? near - 1 : near;
}

el_itv el_whole_part(el_itv x)
{
    return (el_itv){-whole_below(-x.lo), whole_below(x.hi)};
}

double el_nearest_whole(double x)
{
    return fabs(x) < 0x1p52 ? whole_below(x + 0.5) : x;
}

static bool follow_coordinates(el_region *region)
{
    for (size_t i = 0; i < region->dimension; i++) {
        el_itv *c = &region->coordinates[i];
        if (region->whole && region->whole[i])
            *c = el_whole_part(*c);
        if (!(c->lo <= c->hi && c->lo < INFINITY && c->hi > -INFINITY))
            return false;
    }
    return !region->form->update || region->form->update(region);
}

static el_status check(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    return follow_coordinates(context) ? EL_OK : EL_ERROR_ARGUMENT;
}

el_status el_region_finish(el_region **region, el_status status)
{
    if (status == EL_OK)
        status = el_run_jobs(1, 1, check, *region);
    if (status != EL_OK) {
        el_region_free(*region);
        *region = NULL;
    }
    return status;
}

el_status el_region_copy(const el_region *whole, el_region **part)
{
    el_status status = el_region_make(whole->form, whole->inputs, whole->dimension, NULL,
                                      whole->own_bytes, whole->whole, part);
    if (status == EL_OK) {
        (*part)->shared = whole->shared;
        (*part)->is_part = true;
        memcpy((*part)->coordinates, whole->coordinates,
               (size_t)((char *)whole->own - (char *)whole->coordinates) + whole->own_bytes);
    }
    return status;
}

bool el_region_move(el_region *part, const el_itv *coordinates)
{
    memcpy(part->coordinates, coordinates, part->dimension * sizeof *coordinates);
    return follow_coordinates(part);
}

el_status el_region_new_part(const el_region *whole, const double *lower, const double *upper,
                             el_region **region)
{
    if (!whole || !lower || !upper || !region)
        return EL_ERROR_ARGUMENT;
    el_status status = el_region_copy(whole, region);
    for (size_t i = 0; status == EL_OK && i < whole->dimension; i++) {
        el_itv *c = &(*region)->coordinates[i];
        if (!islessequal(c->lo, lower[i]) || !islessequal(upper[i], c->hi))
            status = EL_ERROR_ARGUMENT;
        *c = (el_itv){lower[i], upper[i]};
    }
    return el_region_finish(region, status);
}

/* A range with an infinite end is cut ever further out, so that every point ends up in a finite
 * part; past this it is left alone. */
static const double FURTHEST_CUT = 0x1p100;

bool el_region_split(const el_region *region, size_t coordinate, el_itv range, el_itv halves[2])
{
    double at = el_itv_is_bounded(range) ? el_itv_middle(range)
                : range.lo > -INFINITY   ? (range.lo < 0 ? 0 : 16 * range.lo + 1)
                : range.hi < INFINITY    ? (range.hi > 0 ? 0 : 16 * range.hi - 1)
                                         : 0;
    if (!el_itv_is_bounded(range) && fabs(at) > FURTHEST_CUT)
        return false;
    if (region->whole && region->whole[coordinate] && fabs(at) < 0x1p52) {
        at = whole_below(at);
        halves[0] = (el_itv){range.lo, at};
        halves[1] = (el_itv){at + 1, range.hi};
        return range.lo <= at && at + 1 <= range.hi;
    }
    halves[0] = (el_itv){range.lo, at};
    halves[1] = (el_itv){at, range.hi};
    return range.lo < at && at < range.hi;
}

el_patch *el_pull_back(const el_region *region, el_workspace *space, el_patch *rows,
                       double *constant)
{
    if (!region->form->pull_back)
        return rows;
    el_patch *pulled = region->form->pull_back(region, space, rows, constant);
    el_patch_release(space, rows);
    return pulled;
}

void el_project(const el_region *region, double *point)
{
    for (size_t i = 0; i < region->dimension; i++)
        point[i] = el_itv_clamp(el_itv_finite_part(region->coordinates[i]), point[i]);
    if (region->form->project)
        region->form->project(region, point);
    for (size_t i = 0; region->whole && i < region->dimension; i++)
        point[i] = region->whole[i] ? el_nearest_whole(point[i]) : point[i];
}

void el_place(const el_region *region, const double *point, double *inputs)
{
    if (region->form->place)
        region->form->place(region, point, inputs);
    else
        memcpy(inputs, point, region->inputs * sizeof *inputs);
}

void el_maximise_box(const el_workspace *space, const el_itv *box, el_patch *rows)
{
    for (size_t s = 0; s < rows->count; s++)
        space->kernel->follow_lines(space->lanes, el_zero_slot, el_zero_slot, (el_itv){0, 0},
                                    box[rows->neurons[s]], el_slot(space, rows, s));
}

el_status el_maximise_coordinates(const el_region *region, el_workspace *space, el_patch *rows)
{
    if (!el_region_is_box(region) && !region->form->pull_back)
        return region->form->maximise(region, space, rows);
    el_maximise_box(space, region->coordinates, rows);
    return EL_OK;
}
