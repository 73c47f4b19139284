#include "domains/walk.h"

#include "graph/rounding.h"
#include "support/parallel.h"

#include <fenv.h>

enum { FAULTS = FE_OVERFLOW | FE_INVALID };

/* Starting a thread costs about a third of this many multiply-adds. */
static const double WORTH_A_THREAD = 1.5e7;

/* The clock is read before a step with this many neurons, if so many multiply-adds may be left. */
enum { LONG_STEP = 256 };
static const double LONG_WALK = 1e9;

void el_walk_begin(el_walk *walk, el_analysis *analysis, size_t worker, size_t top, size_t count)
{
    el_desk *desk = &analysis->desks[worker];
    *walk = (el_walk){.analysis = analysis, .space = &desk->space, .rows = desk->rows, .top = top};
    el_workspace_reset(walk->space, count);
    memset(walk->rows, 0, (top + 1) * sizeof *walk->rows);
    if (fetestexcept(FAULTS))
        feclearexcept(FAULTS);
}

/* Adds `share` times the sum of |coefficient| * |neuron| to each of some constants. */
static void charge(const el_walk *walk, size_t node, const el_patch *rows, double share,
                   double *constant, double *too)
{
    double sums[EL_MAX_LANES] = {0};
    walk->space->kernel->concretise(walk->space->lanes, rows->count, rows->neurons, rows->values,
                                    walk->analysis->layers[node].bounds, EL_MAGNITUDES, sums);
    for (size_t lane = 0; lane < walk->space->lanes; lane++) {
        constant[lane] += share * sums[lane];
        if (too)
            too[lane] += share * sums[lane];
    }
}

el_status el_walk_add(el_walk *walk, size_t node, el_patch *rows)
{
    el_patch *earlier = walk->rows[node];
    if (rows && earlier && (rows = el_patch_add(walk->space, earlier, rows)))
        /* Each coefficient s of the sum is off by at most unit * |s|. */
        charge(walk, node, rows, el_unit(walk->space->kernel->type), walk->constants.upper,
               walk->constants.negated);
    walk->waiting += !earlier;
    walk->rows[node] = rows;
    return rows ? EL_OK : EL_ERROR_MEMORY;
}

el_status el_walk_add_negated(el_walk *walk, size_t node, el_rows rows, size_t first, size_t count)
{
    el_workspace *space = walk->space;
    const el_itv *bounds = walk->analysis->layers[node].bounds;
    size_t start = first * rows.width, end = start + count * rows.width;
    el_collector used;
    if (!el_collect_begin(space, &used, walk->analysis->network->nodes[node]->size, NULL))
        return EL_ERROR_MEMORY;
    for (size_t t = start; t < end; t++)
        if (rows.weights[t] != 0)
            el_collect(&used, (uint32_t)(rows.columns ? rows.columns[t] : t % rows.width));
    el_patch *patch = el_collect_end(space, &used);
    for (size_t t = start; patch && t < end; t++) {
        if (rows.weights[t] == 0)
            continue;
        size_t lane = (t - start) / rows.width, i = rows.columns ? rows.columns[t] : t % rows.width;
        if (el_patch_get(space, patch, used.slots[i], lane) != 0)
            return EL_ERROR_ARGUMENT;
        el_patch_set(space, patch, used.slots[i], lane, -rows.weights[t]);
        double excess = el_patch_get(space, patch, used.slots[i], lane) + rows.weights[t];
        walk->constants.upper[lane] += el_times(excess, el_itv_magnitude(bounds[i]));
    }
    return el_walk_add(walk, node, patch);
}

/* Replaces the rows over a node by rows over its sources, by the inequality at el_layer. With
 * `may_end`, the operator may bound them over its source's box instead. */
static el_status substitute(el_walk *walk, size_t index, const el_patch *rows, size_t target,
                            bool may_end)
{
    el_site site = el_site_of(walk->analysis, index, walk->space, target);
    el_patch *out[EL_MAX_SOURCES] = {0};
    for (size_t lane = 0; lane < walk->space->lanes; lane++) {
        walk->constants.upper[lane] += site.layer->underflow;
        walk->constants.negated[lane] += site.layer->underflow;
    }
    if (walk->tuner && walk->units[index]) {
        site.node->op->tuning->backward(&site, walk->tuner, walk->units[index], rows, out,
                                        walk->constants.upper);
    } else {
        el_concretise(walk->space, rows, rows->neurons, site.layer->intercepts, &walk->constants);
        if (may_end && site.node->op->over_box &&
            site.node->op->over_box(&site, rows, &walk->constants))
            return EL_OK;
        site.node->op->backward(&site, rows, out, &walk->constants);
    }
    el_status status = EL_OK;
    for (size_t k = 0; status == EL_OK && k < site.node->source_count; k++)
        status = el_walk_add(walk, site.node->sources[k], out[k]);
    return status;
}

static void keep_least(const el_walk *walk, const el_constants *found, el_constants *least)
{
    for (size_t lane = 0; lane < walk->space->lanes; lane++) {
        least->upper[lane] = el_lesser(found->upper[lane], least->upper[lane]);
        least->negated[lane] = el_lesser(found->negated[lane], least->negated[lane]);
    }
}

/* What the walk would end with if the box of this node took the last rows. A range can say more
 * than lines do. */
static void try_box(const el_walk *walk, size_t node, const el_patch *rows, el_constants *least)
{
    el_constants ended = walk->constants;
    el_concretise(walk->space, rows, rows->neurons, walk->analysis->layers[node].bounds, &ended);
    keep_least(walk, &ended, least);
}

/* Moves rows over the network's input to the points of the region. */
static void leave_runtime(el_walk *walk, const el_patch *rows)
{
    if (walk->analysis->options.float32_runtime)
        el_concretise(walk->space, rows, rows->neurons, walk->analysis->layers[0].intercepts,
                      &walk->constants);
}

static el_status concretise_region(el_walk *walk, const el_patch *rows)
{
    const el_region *region = walk->analysis->region;
    leave_runtime(walk, rows);
    el_status status =
        region->form->concretise(region, walk->space, rows, false, walk->constants.upper);
    if (status == EL_OK && walk->constants.mirror)
        status = region->form->concretise(region, walk->space, rows, true, walk->constants.negated);
    return status;
}

/* Rounding up turns a negative overflow into a finite number, so only the flag shows it. */
static void check_faults(el_walk *walk)
{
    bool faulted = fetestexcept(FAULTS);
    if (faulted)
        walk->analysis->strained = true;
    for (size_t lane = 0; lane < walk->space->lanes; lane++) {
        double *upper = &walk->constants.upper[lane], *negated = &walk->constants.negated[lane];
        *upper = faulted ? INFINITY : el_lesser(*upper, INFINITY);
        *negated = faulted ? INFINITY : el_lesser(*negated, INFINITY);
    }
}

/* In a hurry, boxes take the rows of a walk that still has far to go. */
static el_status heed_stops(el_walk *walk, size_t index, size_t target)
{
    const el_analysis *analysis = walk->analysis;
    bool far = analysis->network->nodes[index]->work * (double)walk->space->lanes > LONG_WALK;
    if (far && target == EL_NONE && index > walk->floor && el_stop_reached(analysis->options.hurry))
        walk->floor = index;
    return far && el_stop_reached(analysis->options.stop) ? EL_STOPPED : EL_OK;
}

el_status el_walk_run(el_walk *walk, size_t target)
{
    el_analysis *analysis = walk->analysis;
    bool boxed = el_region_is_box(analysis->region);
    el_constants least;
    for (size_t lane = 0; lane < walk->space->lanes; lane++)
        least.upper[lane] = least.negated[lane] = INFINITY;
    el_status status = EL_OK;
    for (size_t index = walk->top + 1; status == EL_OK && index-- > 0;) {
        const el_node *node = analysis->network->nodes[index];
        el_patch *rows = walk->rows[index];
        walk->waiting -= rows != NULL;
        if (!rows || index == target)
            continue;
        if (walk->visit)
            walk->visit(walk->context, index, rows);
        if (walk->failure != EL_OK)
            return walk->failure;
        bool alone = walk->waiting == 0 && (target == EL_NONE || index < target);
        if (alone && boxed && node->is_box && index > walk->floor)
            walk->floor = index;
        if (rows->count > LONG_STEP)
            status = heed_stops(walk, index, target);
        if (status != EL_OK)
            break;
        if (walk->measure)
            charge(walk, index, rows,
                   analysis->layers[index].roughness + el_unit(analysis->kernel->type), walk->noise,
                   NULL);
        if (index == 0 && !boxed) {
            if (target == EL_NONE)
                try_box(walk, 0, rows, &least);
            status = concretise_region(walk, rows);
        } else if (index <= walk->floor) {
            el_concretise(walk->space, rows, rows->neurons, analysis->layers[index].bounds,
                          &walk->constants);
        } else {
            if (alone && target == EL_NONE && !walk->tuner && !node->op->affine)
                try_box(walk, index, rows, &least);
            bool plain = !walk->tuner && !walk->record && !walk->visit && !walk->measure;
            status = substitute(walk, index, rows, target,
                                alone && boxed && plain && target == EL_NONE);
        }
        if (!walk->record)
            el_patch_release(walk->space, rows);
    }
    keep_least(walk, &least, &walk->constants);
    check_faults(walk);
    return status == EL_OK && el_stop_reached(analysis->options.stop) ? EL_STOPPED : status;
}

el_status el_walk_to_coordinates(el_walk *walk, el_patch **rows)
{
    el_status status = el_walk_run(walk, 0);
    if (status != EL_OK)
        return status;
    leave_runtime(walk, walk->rows[0]);
    *rows = walk->record ? el_patch_copy(walk->space, walk->rows[0]) : walk->rows[0];
    if (*rows)
        *rows = el_pull_back(walk->analysis->region, walk->space, *rows, walk->constants.upper);
    check_faults(walk);
    return *rows ? EL_OK : EL_ERROR_MEMORY;
}

size_t el_walk_threads(const el_analysis *analysis, size_t node, size_t rows)
{
    bool worth_it = analysis->network->nodes[node]->work * (double)rows > WORTH_A_THREAD;
    return worth_it ? el_thread_count(&analysis->options) : 1;
}
