/* The record of a box cut by linear constraints. */
#include "regions/polytope.h"

#include "graph/network.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

/* A part's own: the box with zero for the inputs of each group that cuts it, then those groups'
 * marks. */
static bool *cutting(const el_region *region)
{
    return (bool *)((el_itv *)region->own + region->inputs);
}

/* A walk reads the flags to learn of overflow in its kernels. No bound here depends on them. */
static void restore_flags(int raised)
{
    int fresh = fetestexcept(FE_OVERFLOW | FE_INVALID) & ~raised;
    if (fresh)
        feclearexcept(fresh);
}

static bool update(el_region *region)
{
    const el_polytope *p = region->shared;
    el_itv *uncut = memcpy(region->own, region->coordinates, region->inputs * sizeof(el_itv));
    /* Without memory the region is its box, which is larger. */
    void *memory = malloc(el_bench_bytes(p));
    el_bench b = el_bench_in(p, memory);
    memset(cutting(region), false, p->count);
    bool inhabited = true;
    for (size_t n = 0; memory && inhabited && n < p->count; n++) {
        const el_group *g = &p->groups[n];
        el_bench_load(&b, g, region->coordinates);
        inhabited = el_group_tighten(&b, region->whole);
        cutting(region)[n] = inhabited && el_group_cuts(&b);
        for (size_t j = 0; inhabited && j < g->size; j++) {
            region->coordinates[g->inputs[j]] = b.box[j];
            uncut[g->inputs[j]] = cutting(region)[n] ? el_itv_point(0) : b.box[j];
        }
    }
    memcpy(region->box, region->coordinates, region->inputs * sizeof(el_itv));
    free(memory);
    return inhabited;
}

/* False if the lane's row is zero on the group. */
static bool read_row(el_bench *b, const el_workspace *space, const el_patch *rows,
                     const uint32_t *slots, size_t lane, double sign)
{
    bool any = false;
    for (size_t j = 0; j < b->group->size; j++) {
        uint32_t slot = slots[b->group->inputs[j]];
        b->row[j] = slot == EL_NO_SLOT ? 0 : sign * el_patch_get(space, rows, slot, lane);
        any |= b->row[j] != 0;
    }
    return any;
}

/* Adds each cutting group's bound to `constant`, and writes its best point to `points`, which has
 * the neurons of the rows. One of the two is NULL. */
static el_status solve_groups(const el_region *region, el_workspace *space, const el_patch *rows,
                              double sign, double *constant, el_patch *points)
{
    const el_polytope *p = region->shared;
    const uint32_t *slots = el_patch_slots(space, rows, region->inputs, EL_SCRATCH_INDEX);
    void *memory = el_workspace_scratch(space, EL_SCRATCH_NUMBERS, el_bench_bytes(p));
    if (!slots || !memory)
        return EL_ERROR_MEMORY;
    el_bench b = el_bench_in(p, memory);
    int raised = fetestexcept(FE_OVERFLOW | FE_INVALID);
    for (size_t n = 0; n < p->count; n++) {
        if (!cutting(region)[n])
            continue;
        el_bench_load(&b, &p->groups[n], region->box);
        for (size_t lane = 0; lane < space->lanes; lane++) {
            if (!read_row(&b, space, rows, slots, lane, sign))
                continue;
            if (constant)
                constant[lane] += el_group_greatest(&b);
            else
                el_group_propose(&b);
            for (size_t j = 0; points && j < b.group->size; j++)
                if (slots[b.group->inputs[j]] != EL_NO_SLOT)
                    el_patch_set(space, points, slots[b.group->inputs[j]], lane, b.point[j]);
        }
    }
    restore_flags(raised);
    return EL_OK;
}

static el_status concretise(const el_region *region, el_workspace *space, const el_patch *rows,
                            bool negate, double *constant)
{
    space->kernel->concretise(space->lanes, rows->count, rows->neurons, rows->values, region->own,
                              negate ? EL_NEGATED : EL_GREATEST, constant);
    return solve_groups(region, space, rows, negate ? -1 : 1, constant, NULL);
}

static el_status maximise(const el_region *region, el_workspace *space, el_patch *rows)
{
    el_patch *given = el_patch_copy(space, rows);
    if (!given)
        return EL_ERROR_MEMORY;
    el_maximise_box(space, region->box, rows);
    el_status status = solve_groups(region, space, given, 1, NULL, rows);
    el_patch_release(space, given);
    return status;
}

static void project(const el_region *region, double *point)
{
    const el_polytope *p = region->shared;
    void *memory = malloc(el_bench_bytes(p));
    el_bench b = el_bench_in(p, memory);
    for (size_t n = 0; memory && n < p->count; n++) {
        const el_group *g = &p->groups[n];
        el_bench_load(&b, g, region->box);
        for (size_t j = 0; j < g->size; j++)
            b.point[j] = point[g->inputs[j]];
        el_group_project(&b, region->whole);
        for (size_t j = 0; j < g->size; j++)
            point[g->inputs[j]] = el_itv_clamp(region->box[g->inputs[j]], b.point[j]);
    }
    free(memory);
}

static size_t planes(const el_region *region, double *slopes, double *intercepts)
{
    const el_polytope *p = region->shared;
    size_t count = 0;
    for (const el_group *g = p->groups; g < p->groups + p->count; g++)
        for (size_t side = 0; cutting(region)[g - p->groups] && side < 2 * g->count; side++) {
            size_t k = side / 2;
            double sign = side % 2 ? 1 : -1, limit = side % 2 ? -g->ranges[k].lo : g->ranges[k].hi;
            if (limit < INFINITY && slopes) {
                double *row =
                    memset(slopes + count * region->inputs, 0, region->inputs * sizeof *row);
                for (size_t t = g->starts[k]; t < g->starts[k + 1]; t++)
                    row[g->inputs[g->columns[t]]] = sign * g->weights[t];
                intercepts[count] = limit;
            }
            count += limit < INFINITY;
        }
    return count;
}

static const el_region_form el_form_polytope = {
    .name = "Polytope", .update = update, .concretise = concretise, .maximise = maximise,
    .project = project, .planes = planes,
};

static bool are_valid(size_t inputs, el_constraints c)
{
    if (c.count > EL_MAX_NEURONS ||
        (c.count && (!c.starts || !c.columns || !c.weights || !c.least || !c.most || c.starts[0])))
        return false;
    for (size_t k = 0; k < c.count; k++) {
        if (c.starts[k + 1] <= c.starts[k] || c.starts[k + 1] > EL_MAX_WEIGHTS ||
            !isless(c.least[k], INFINITY) || !isgreater(c.most[k], -INFINITY))
            return false;
        for (size_t t = c.starts[k]; t < c.starts[k + 1]; t++)
            if (c.columns[t] >= inputs || (t > c.starts[k] && c.columns[t] <= c.columns[t - 1]))
                return false;
    }
    return true;
}

el_status el_region_new_polytope(size_t inputs, const double *lower, const double *upper,
                                 const bool *whole, el_constraints constraints, el_region **region)
{
    /* The box's own faults are told apart from emptiness. */
    el_status status = el_region_new_box(inputs, lower, upper, NULL, region);
    if (status != EL_OK)
        return status;
    el_region_free(*region);
    *region = NULL;
    if (!are_valid(inputs, constraints))
        return EL_ERROR_ARGUMENT;
    if (constraints.count &&
        !el_all_finite(constraints.weights, constraints.starts[constraints.count]))
        return EL_ERROR_NOT_FINITE;
    el_polytope *p = el_polytope_pack(inputs, constraints);
    if (!p)
        return EL_ERROR_MEMORY;
    size_t own_bytes = inputs * sizeof(el_itv) + p->count;
    status = el_region_make(&el_form_polytope, inputs, inputs, p, own_bytes, whole, region);
    if (status != EL_OK)
        return status;
    for (size_t i = 0; i < inputs; i++)
        (*region)->coordinates[i] = (el_itv){lower[i], upper[i]};
    status = el_region_finish(region, EL_OK);
    return status == EL_ERROR_ARGUMENT ? EL_EMPTY : status;
}
