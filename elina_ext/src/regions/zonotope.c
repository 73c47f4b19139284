/* The points within a slack of centre + G noise, for noise in a box inside [-1, 1].
 *
 * A row a becomes a G, as through a dense layer. Each coefficient is off by at most a growth of
 * the sum of |a_i G_ik|, and meets noise of at most 1, so input i pays a share of its |G|. */
#include "graph/network.h"
#include "graph/rounding.h"
#include "graph/weights.h"
#include "regions/pulled.h"
#include "support/parallel.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    el_weights generators[EL_TYPE_COUNT]; /* [input][symbol] */
    double *centre, *slack;
    el_itv *offsets[EL_TYPE_COUNT]; /* the centre, with the slack and that charge */
} zonotope;

static const double *generators_of(const el_region *region, size_t input)
{
    const zonotope *z = region->shared;
    return (const double *)z->generators[EL_DOUBLE].values + input * region->dimension;
}

static bool update(el_region *region)
{
    const zonotope *z = region->shared;
    for (size_t i = 0; i < region->inputs; i++) {
        el_itv x = el_itv_widen(el_itv_point(z->centre[i]), z->slack[i]);
        for (size_t k = 0; k < region->dimension; k++)
            x = el_itv_add(x, el_itv_scale(region->coordinates[k], generators_of(region, i)[k]));
        region->box[i] = x;
    }
    return true;
}

static el_patch *pull_back(const el_region *region, el_workspace *space, const el_patch *rows,
                           double *constant)
{
    const zonotope *z = region->shared;
    const el_kernel *kernel = space->kernel;
    el_patch *out = el_patch_whole(space, region->dimension);
    if (!out)
        return NULL;
    el_terms terms = {z->generators[kernel->type].values, &(el_run){0, rows->count, 0}, 1,
                      rows->neurons, (ptrdiff_t)region->dimension, rows->values};
    kernel->product(space->lanes, &terms, out->count, out->neurons, 0, 1, out->values);
    kernel->concretise(space->lanes, rows->count, rows->neurons, rows->values,
                       z->offsets[kernel->type], EL_GREATEST, constant);
    for (size_t lane = 0; lane < space->lanes; lane++)
        constant[lane] += 4 * (double)(rows->count * out->count) * el_tiny(kernel->type);
    return out;
}

static el_status maximise(const el_region *region, el_workspace *space, el_patch *rows)
{
    const zonotope *z = region->shared;
    double unused[EL_MAX_LANES] = {0};
    el_patch *noise = pull_back(region, space, rows, unused);
    if (!noise)
        return EL_ERROR_MEMORY;
    el_maximise_box(space, region->coordinates, noise);
    el_terms terms = {z->generators[space->kernel->type].values, &(el_run){0, noise->count, 0}, 1,
                      noise->neurons, 1, noise->values};
    space->kernel->product(space->lanes, &terms, rows->count, rows->neurons, 0, region->dimension,
                           rows->values);
    space->kernel->shift(space->lanes, rows->count, rows->neurons, z->centre, rows->values);
    el_patch_release(space, noise);
    return EL_OK;
}

static void place(const el_region *region, const double *point, double *inputs)
{
    for (size_t i = 0; i < region->inputs; i++) {
        inputs[i] = ((const zonotope *)region->shared)->centre[i];
        for (size_t k = 0; k < region->dimension; k++)
            inputs[i] += generators_of(region, i)[k] * point[k];
    }
}

static void chain(const el_region *region, const double *point, const double *gradient,
                  double *chained)
{
    (void)point;
    memset(chained, 0, region->dimension * sizeof *chained);
    for (size_t i = 0; i < region->inputs; i++)
        for (size_t k = 0; k < region->dimension; k++)
            chained[k] += gradient[i] * generators_of(region, i)[k];
}

static const el_region_form el_form_zonotope = {
    .name = "Zonotope", .update = update, .concretise = el_concretise_pulled, .maximise = maximise,
    .pull_back = pull_back, .place = place, .chain = chain,
};

static el_status set_offsets(void *context, size_t input, size_t worker)
{
    (void)worker;
    const el_region *region = context;
    const zonotope *z = region->shared;
    double size = 0;
    for (size_t k = 0; k < region->dimension; k++)
        size += fabs(generators_of(region, input)[k]);
    for (el_type type = 0; type < EL_TYPE_COUNT; type++) {
        el_weights g = z->generators[type];
        double share = g.relative + el_growth(region->inputs + 1, el_unit(type));
        double charge = el_times(share, size + size * g.relative) +
                        g.absolute * (double)region->dimension;
        z->offsets[type][input] =
            el_itv_widen(el_itv_point(z->centre[input]), z->slack[input] + charge);
    }
    return z->slack[input] >= 0 ? EL_OK : EL_ERROR_ARGUMENT;
}

static zonotope *pack(size_t inputs, size_t count, const double *centre, const double *generators,
                      const double *slack)
{
    zonotope *z = calloc(1, sizeof *z + (6 * inputs + 2 * count) * sizeof(double));
    if (!z)
        return NULL;
    z->offsets[EL_SINGLE] = (el_itv *)(z + 1);
    z->offsets[EL_DOUBLE] = z->offsets[EL_SINGLE] + inputs;
    z->centre = memcpy(z->offsets[EL_DOUBLE] + inputs, centre, inputs * sizeof *centre);
    z->slack = memcpy(z->centre + inputs, slack, inputs * sizeof *slack);
    z->generators[EL_DOUBLE].values = memcpy(z->slack + inputs, generators, count * sizeof(double));
    z->generators[EL_SINGLE].values = z->slack + inputs + count;
    return z;
}

el_status el_region_new_zonotope(size_t inputs, size_t symbols, const double *centre,
                                 const double *generators, const double *slack, el_region **region)
{
    if (!centre || !generators || !slack || !region || inputs > EL_MAX_NEURONS ||
        symbols > EL_MAX_NEURONS || inputs * symbols > EL_MAX_WEIGHTS)
        return EL_ERROR_ARGUMENT;
    if (!el_all_finite(centre, inputs) || !el_all_finite(slack, inputs))
        return EL_ERROR_NOT_FINITE;
    zonotope *z = pack(inputs, inputs * symbols, centre, generators, slack);
    if (!z)
        return EL_ERROR_MEMORY;
    el_status status = el_region_make(&el_form_zonotope, inputs, symbols, z, 0, NULL, region);
    for (size_t k = 0; status == EL_OK && k < symbols; k++)
        (*region)->coordinates[k] = (el_itv){-1, 1};
    if (status == EL_OK)
        status = el_weights_narrow(z->generators, inputs * symbols);
    if (status == EL_OK)
        status = el_run_jobs(1, inputs, set_offsets, *region);
    return el_region_finish(region, status);
}
