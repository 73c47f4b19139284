#include "regions/images/parametric.h"

#include "graph/rounding.h"

#include <string.h>

typedef struct {
    size_t width, depth;
    double widest; /* of the radii */
} header;

typedef struct {
    header *head;
    el_itv *shifts; /* minus the middle of each coordinate, as a point */
    double *radii;
    el_itv *intercepts[EL_TYPE_COUNT], *slopes; /* below and above; the slopes are floats */
    uint32_t *columns;
} planes;

size_t el_parametric_bytes(size_t inputs, size_t dimension, size_t width)
{
    return sizeof(header) + dimension * (sizeof(el_itv) + sizeof(double)) +
           inputs * (EL_TYPE_COUNT + width) * sizeof(el_itv) +
           (inputs * width + 1) / 2 * 2 * sizeof(uint32_t);
}

static planes planes_of(const el_region *region)
{
    planes p = {.head = region->own};
    p.shifts = (el_itv *)(p.head + 1);
    p.radii = (double *)(p.shifts + region->dimension);
    p.intercepts[EL_SINGLE] = (el_itv *)(p.radii + region->dimension);
    p.intercepts[EL_DOUBLE] = p.intercepts[EL_SINGLE] + region->inputs;
    p.slopes = p.intercepts[EL_DOUBLE] + region->inputs;
    p.columns = (uint32_t *)(p.slopes + region->inputs * p.head->width);
    return p;
}

const double *el_parametric_begin(el_region *region, size_t width, size_t depth)
{
    *(header *)region->own = (header){width, depth, 0};
    planes p = planes_of(region);
    for (size_t k = 0; k < region->dimension; k++) {
        el_itv range = region->coordinates[k];
        double middle = el_itv_middle(range);
        p.shifts[k] = el_itv_point(-middle);
        p.radii[k] = el_greater(range.hi - middle, middle - range.lo);
        p.head->widest = el_greater(p.radii[k], p.head->widest);
    }
    return p.radii;
}

/* A pulled coefficient is off by at most a growth of the sum of |row| |slope| that made it, and
 * meets an offset of at most its radius. So each input pays that share of its planes' sway. */
void el_parametric_set(el_region *region, size_t input, const uint32_t *columns,
                       const el_ceiling sides[EL_SIDES])
{
    planes p = planes_of(region);
    size_t width = p.head->width;
    double constants[EL_SIDES], sways[EL_SIDES] = {0};
    for (int side = 0; side < EL_SIDES; side++)
        constants[side] = sides[side].constant;
    for (size_t t = 0; t < width; t++) {
        double slopes[EL_SIDES], radius = p.radii[columns[t]];
        for (int side = 0; side < EL_SIDES; side++) {
            slopes[side] = sides[side].slopes[t];
            constants[side] += el_narrow_slope(EL_SINGLE, &slopes[side], 0, radius);
            sways[side] += fabs(slopes[side]) * radius;
        }
        p.slopes[input * width + t] = (el_itv){-slopes[EL_BELOW], slopes[EL_ABOVE]};
        p.columns[input * width + t] = columns[t];
    }
    for (el_type type = 0; type < EL_TYPE_COUNT; type++) {
        double growth = el_growth(p.head->depth + 1, el_unit(type));
        p.intercepts[type][input] =
            (el_itv){-(constants[EL_BELOW] + el_times(growth, sways[EL_BELOW])),
                     constants[EL_ABOVE] + el_times(growth, sways[EL_ABOVE])};
    }
}

static bool is_level(el_itv slopes)
{
    return slopes.lo == 0 && slopes.hi == 0;
}

el_patch *el_parametric_pull_back(const el_region *region, el_workspace *space,
                                  const el_patch *rows, double *constant)
{
    const el_kernel *kernel = space->kernel;
    planes p = planes_of(region);
    size_t width = p.head->width;
    el_collector used;
    if (!el_collect_begin(space, &used, region->dimension, NULL))
        return NULL;
    for (size_t s = 0; s < rows->count; s++)
        for (size_t at = rows->neurons[s] * width, end = at + width; at < end; at++)
            if (!is_level(p.slopes[at]))
                el_collect(&used, p.columns[at]);
    el_patch *out = el_collect_end(space, &used);
    if (!out)
        return NULL;
    for (size_t s = 0; s < rows->count; s++)
        for (size_t at = rows->neurons[s] * width, end = at + width; at < end; at++)
            if (!is_level(p.slopes[at]))
                kernel->add_scaled(space->lanes, el_slot(space, rows, s), p.slopes[at],
                                   el_slot(space, out, used.slots[p.columns[at]]));
    kernel->concretise(space->lanes, rows->count, rows->neurons, rows->values,
                       p.intercepts[kernel->type], EL_GREATEST, constant);
    kernel->concretise(space->lanes, out->count, out->neurons, out->values, p.shifts, EL_GREATEST,
                       constant);
    double underflow = 4 * (double)(rows->count * width) * el_tiny(kernel->type) * p.head->widest;
    for (size_t lane = 0; out->count && lane < space->lanes; lane++)
        constant[lane] += underflow;
    return out;
}

el_status el_parametric_maximise(const el_region *region, el_workspace *space, el_patch *rows)
{
    const el_kernel *kernel = space->kernel;
    planes p = planes_of(region);
    double unused[EL_MAX_LANES] = {0};
    el_patch *corner = el_parametric_pull_back(region, space, rows, unused);
    el_patch *spare = corner ? el_patch_whole(space, 2) : NULL;
    if (!spare)
        return EL_ERROR_MEMORY;
    for (size_t s = 0; s < corner->count; s++) {
        double radius = p.radii[corner->neurons[s]];
        kernel->follow_lines(space->lanes, el_zero_slot, el_zero_slot, (el_itv){0, 0},
                             (el_itv){-radius, radius}, el_slot(space, corner, s));
    }
    void *row = el_slot(space, spare, 0), *term = el_slot(space, spare, 1);
    for (size_t s = 0; s < rows->count; s++) {
        void *value = el_slot(space, rows, s);
        memcpy(row, value, el_slot_bytes(space));
        kernel->follow_lines(space->lanes, el_zero_slot, el_zero_slot, (el_itv){0, 0},
                             p.intercepts[kernel->type][rows->neurons[s]], value);
        for (size_t at = rows->neurons[s] * p.head->width, end = at + p.head->width; at < end;
             at++) {
            if (is_level(p.slopes[at]))
                continue;
            const void *offset = el_patch_values(space, corner, p.columns[at]);
            kernel->follow_lines(space->lanes, offset, offset, p.slopes[at], (el_itv){0, 0},
                                 memcpy(term, row, el_slot_bytes(space)));
            kernel->add(space->lanes, value, term, value);
        }
    }
    el_patch_release(space, corner);
    el_patch_release(space, spare);
    return EL_OK;
}

static double halfway(el_itv ends)
{
    return 0.5 * ends.lo + 0.5 * ends.hi;
}

void el_parametric_place(const el_region *region, const double *point, double *inputs)
{
    planes p = planes_of(region);
    for (size_t i = 0, at = 0; i < region->inputs; i++) {
        double value = halfway(p.intercepts[EL_DOUBLE][i]);
        for (size_t t = 0; t < p.head->width; t++, at++)
            value += halfway(p.slopes[at]) * (point[p.columns[at]] + p.shifts[p.columns[at]].hi);
        inputs[i] = el_itv_clamp(region->box[i], value);
    }
}

void el_parametric_chain(const el_region *region, const double *point, const double *gradient,
                         double *chained)
{
    (void)point;
    planes p = planes_of(region);
    memset(chained, 0, region->dimension * sizeof *chained);
    for (size_t i = 0, at = 0; i < region->inputs; i++)
        for (size_t t = 0; t < p.head->width; t++, at++)
            chained[p.columns[at]] += gradient[i] * halfway(p.slopes[at]);
}
