/* Inputs between planes that the caller gives. */
#include "graph/network.h"
#include "regions/images/links.h"
#include "regions/images/parametric.h"
#include "regions/images/picture.h"
#include "support/parallel.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    size_t width, depth, link_count;
    double gamma;
    el_itv *box;
    double *constants[EL_SIDES], *slopes[EL_SIDES]; /* ceilings over the coordinates themselves */
    uint32_t *columns, (*links)[2];
} given_planes;

static bool update(el_region *region)
{
    const given_planes *g = region->shared;
    const double *radii = el_parametric_begin(region, g->width, g->depth);
    for (size_t i = 0; i < region->inputs; i++) {
        const uint32_t *columns = g->columns + i * g->width;
        el_ceiling sides[EL_SIDES];
        double most[EL_SIDES] = {0};
        for (int side = 0; side < EL_SIDES; side++) {
            el_ceiling *plane = &sides[side];
            *plane = (el_ceiling){g->constants[side][i], g->slopes[side] + i * g->width};
            for (size_t t = 0; t < g->width; t++) {
                plane->constant +=
                    plane->slopes[t] * el_itv_middle(region->coordinates[columns[t]]);
                most[side] += fabs(plane->slopes[t]) * radii[columns[t]];
            }
            most[side] += plane->constant;
        }
        region->box[i] = el_itv_meet(g->box[i], (el_itv){-most[EL_BELOW], most[EL_ABOVE]});
        if (region->box[i].lo > region->box[i].hi)
            return false;
        el_parametric_set(region, i, columns, sides);
    }
    return true;
}

/* The links between those coordinates that some rows use. Leaving one out only loosens a bound. */
static bool gather_links(const el_region *region, el_workspace *space, const el_patch *rows,
                         el_links *links)
{
    const given_planes *g = region->shared;
    *links = (el_links){.nodes = rows->count, .count = g->link_count, .gamma = g->gamma};
    uint32_t *slots = el_patch_slots(space, rows, region->dimension, EL_SCRATCH_INDEX);
    if (!slots || !el_links_begin(space, links))
        return false;
    links->count = 0;
    for (size_t k = 0; k < g->link_count; k++) {
        uint32_t *ends = links->ends[links->count];
        ends[0] = slots[g->links[k][0]];
        ends[1] = slots[g->links[k][1]];
        links->count += ends[0] != EL_NO_SLOT && ends[1] != EL_NO_SLOT;
    }
    for (size_t s = 0, at = 0; s < rows->count; s++) {
        links->ranges[s] = region->coordinates[rows->neurons[s]];
        for (size_t lane = 0; lane < space->lanes; lane++, at++)
            links->left[at] = links->right[at] = (float)el_patch_get(space, rows, s, lane);
    }
    return true;
}

static el_status concretise_linked(const el_region *region, el_workspace *space,
                                   const el_patch *rows, bool negate, double *constant)
{
    el_patch *pulled = el_pull_back_signed(region, space, rows, negate, constant);
    el_links links;
    double priced[EL_MAX_LANES] = {0}, plain[EL_MAX_LANES] = {0};
    el_status status = pulled && gather_links(region, space, pulled, &links)
                           ? el_links_price(space, &links, priced)
                           : EL_ERROR_MEMORY;
    if (status != EL_OK)
        return status;
    for (size_t s = 0, at = 0; s < pulled->count; s++)
        for (size_t lane = 0; lane < space->lanes; lane++, at++) {
            double slope = el_patch_get(space, pulled, s, lane), tilt = links.tilts[at];
            el_itv c = links.ranges[s];
            priced[lane] += el_greater(slope * c.lo + tilt * c.lo, slope * c.hi + tilt * c.hi);
            plain[lane] += el_greater(slope * c.lo, slope * c.hi);
        }
    for (size_t lane = 0; lane < space->lanes; lane++)
        constant[lane] += el_lesser(priced[lane], plain[lane]);
    el_patch_release(space, pulled);
    return EL_OK;
}

static const el_region_form el_form_between = {
    .name = "Between", .update = update, .concretise = el_concretise_pulled,
    .maximise = el_parametric_maximise, .pull_back = el_parametric_pull_back,
    .place = el_parametric_place, .chain = el_parametric_chain,
};

static const el_region_form el_form_linked = {
    .name = "Linked", .update = update, .concretise = concretise_linked,
    .maximise = el_parametric_maximise, .pull_back = el_parametric_pull_back,
    .place = el_parametric_place, .chain = el_parametric_chain,
};

static given_planes *allocate(const el_given_planes *given)
{
    size_t inputs = given->inputs, terms = inputs * given->width;
    given_planes *g = malloc(sizeof *g + (4 * inputs + 2 * terms) * sizeof(double) +
                             (terms + 2 * given->link_count) * sizeof(uint32_t));
    if (!g)
        return NULL;
    *g = (given_planes){.width = given->width, .link_count = given->link_count,
                        .gamma = given->gamma, .box = (el_itv *)(g + 1)};
    g->constants[0] = (double *)(g->box + inputs);
    g->constants[1] = g->constants[0] + inputs;
    g->slopes[0] = g->constants[1] + inputs;
    g->slopes[1] = g->slopes[0] + terms;
    g->columns = (uint32_t *)(g->slopes[1] + terms);
    g->links = (void *)(g->columns + terms);
    return g;
}

static bool read_numbers(size_t count, const double *numbers, double sign, double *out)
{
    el_itv unused;
    for (size_t i = 0; i < count; i++) {
        if (!el_read_ranges(1, numbers + i, numbers + i, EL_VALUE_BITS, &unused))
            return false;
        out[i] = sign * numbers[i];
    }
    return true;
}

static bool read_columns(size_t count, const size_t *columns, size_t dimension, uint32_t *out)
{
    for (size_t i = 0; i < count; i++) {
        if (columns[i] >= dimension)
            return false;
        out[i] = (uint32_t)columns[i];
    }
    return true;
}

typedef struct {
    el_region *region;
    const el_given_planes *given;
} making;

static el_status read_planes(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    el_region *region = ((const making *)context)->region;
    const el_given_planes *in = ((const making *)context)->given;
    given_planes *g = region->shared;
    size_t terms = in->inputs * in->width;
    if (!el_read_ranges(in->inputs, in->lower, in->upper, EL_VALUE_BITS, g->box) ||
        !el_read_ranges(in->dimension, in->least, in->most, EL_VALUE_BITS, region->coordinates) ||
        !read_numbers(in->inputs, in->above.constants, 1, g->constants[EL_ABOVE]) ||
        !read_numbers(in->inputs, in->below.constants, -1, g->constants[EL_BELOW]) ||
        !read_numbers(terms, in->above.slopes, 1, g->slopes[EL_ABOVE]) ||
        !read_numbers(terms, in->below.slopes, -1, g->slopes[EL_BELOW]) ||
        !read_columns(terms, in->columns, in->dimension, g->columns) ||
        !read_columns(2 * in->link_count, in->links, in->dimension, (uint32_t *)g->links) ||
        (in->link_count && !(in->gamma >= 0)))
        return EL_ERROR_ARGUMENT;
    size_t *uses = calloc(in->dimension, sizeof *uses);
    for (size_t at = 0; uses && at < terms; at++)
        if (++uses[g->columns[at]] > g->depth)
            g->depth++;
    el_status status = uses ? EL_OK : EL_ERROR_MEMORY;
    free(uses);
    return status;
}

el_status el_region_new_between(const el_given_planes *given, el_region **region)
{
    if (!given || !region || !given->lower || !given->upper || !given->least || !given->most ||
        !given->columns || !given->below.constants || !given->below.slopes ||
        !given->above.constants || !given->above.slopes || (given->link_count && !given->links) ||
        given->inputs > EL_MAX_NEURONS || given->dimension > EL_MAX_NEURONS ||
        given->width > EL_MAX_NEURONS || given->inputs * given->width > EL_MAX_WEIGHTS ||
        given->link_count > EL_MAX_WEIGHTS)
        return EL_ERROR_ARGUMENT;
    given_planes *g = allocate(given);
    if (!g)
        return EL_ERROR_MEMORY;
    el_status status = el_region_make(
        given->link_count ? &el_form_linked : &el_form_between, given->inputs, given->dimension, g,
        el_parametric_bytes(given->inputs, given->dimension, given->width), NULL, region);
    if (status == EL_OK)
        status = el_run_jobs(1, 1, read_planes, &(making){*region, given});
    return el_region_finish(region, status);
}
