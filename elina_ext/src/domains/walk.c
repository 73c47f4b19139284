#include "domains/walk.h"

#include "support/parallel.h"

#include <fenv.h>
#include <string.h>

enum { FAULTS = FE_OVERFLOW | FE_INVALID };

void el_walk_begin(el_walker *walker, size_t top, size_t count)
{
    el_workspace_reset(&walker->space, count);
    memset(walker->rows, 0, (top + 1) * sizeof *walker->rows);
    walker->top = top;
    walker->waiting = 0;
    walker->mirror = walker->measure = walker->record = false;
    walker->steer = NULL;
    walker->floor = EL_NONE;
    for (size_t lane = 0; lane < walker->space.lanes; lane++)
        walker->constant[lane] = walker->negated[lane] = walker->noise[lane] = 0;
    if (fetestexcept(FAULTS))
        feclearexcept(FAULTS);
}

/* Moves rows . t into the constants, for t in `ranges`; `neurons` is as for the kernel. */
static void settle(el_walker *walker, const el_patch *rows, const uint32_t *neurons,
                   const el_itv *ranges)
{
    const el_workspace *space = &walker->space;
    space->kernel->settle(space->lanes, rows->count, neurons, rows->values, ranges, false,
                          walker->constant);
    if (walker->mirror)
        space->kernel->settle(space->lanes, rows->count, neurons, rows->values, ranges, true,
                              walker->negated);
}

el_status el_walk_add(el_walker *walker, size_t node, el_patch *rows)
{
    el_workspace *space = &walker->space;
    el_patch *earlier = walker->rows[node];
    if (!rows)
        return EL_ERROR_MEMORY;
    if (!earlier) {
        walker->rows[node] = rows;
        walker->waiting++;
        return EL_OK;
    }
    /* Each coefficient s of the sum is off by at most unit * |s|. */
    el_patch *sum = el_patch_add(space, earlier, rows);
    el_itv *charges =
        sum ? el_workspace_scratch(space, EL_SCRATCH_NUMBERS, sum->count * sizeof *charges) : NULL;
    if (!charges)
        return EL_ERROR_MEMORY;
    const el_itv *bounds = walker->analysis->layers[node].bounds;
    for (size_t s = 0; s < sum->count; s++) {
        double charge = el_unit(space->kernel->type) * el_itv_magnitude(bounds[sum->neurons[s]]);
        charges[s] = (el_itv){-charge, charge};
    }
    settle(walker, sum, NULL, charges);
    el_patch_release(space, earlier);
    el_patch_release(space, rows);
    walker->rows[node] = sum;
    return EL_OK;
}

el_status el_walk_add_negated(el_walker *walker, size_t node, size_t count, const double *rows)
{
    el_workspace *space = &walker->space;
    const el_layer *layer = &walker->analysis->layers[node];
    size_t size = walker->analysis->network->nodes[node]->size;
    el_patch *patch = el_patch_new(space, size);
    for (size_t i = 0; patch && i < size; i++) {
        bool used = false;
        for (size_t lane = 0; lane < space->lanes; lane++) {
            double exact = lane < count ? -rows[lane * size + i] : 0;
            el_patch_set(space, patch, patch->count, lane, exact);
            double excess = el_patch_get(space, patch, patch->count, lane) - exact;
            walker->constant[lane] += excess * el_itv_magnitude(layer->bounds[i]);
            walker->noise[lane] += excess * el_itv_magnitude(layer->bounds[i]);
            used |= exact != 0;
        }
        patch->neurons[patch->count] = (uint32_t)i;
        patch->count += used;
    }
    return el_walk_add(walker, node, patch);
}

static el_patch *through_activation(el_workspace *space, const el_layer *layer,
                                    const el_patch *rows)
{
    el_patch *out = el_patch_like(space, rows);
    if (out)
        space->kernel->scale(space->lanes, rows->count, rows->neurons, rows->values, layer->slopes,
                             out->values);
    return out;
}

static el_patch *through_max(el_workspace *space, const el_node *node, const el_layer *layer,
                             const el_patch *rows, const bool *live)
{
    const uint32_t *slots;
    el_patch *out = el_pattern_sources(space, node, rows, live, &slots);
    for (size_t s = 0; out && s < rows->count; s++) {
        el_carriers to = layer->carriers[rows->neurons[s]];
        el_itv slopes = layer->slopes[rows->neurons[s]];
        if (!live || live[to.below])
            space->kernel->add_scaled(space->lanes, el_slot(space, rows, s), (el_itv){slopes.lo, 0},
                                      el_slot(space, out, slots[to.below]));
        if (!live || live[to.above])
            space->kernel->add_scaled(space->lanes, el_slot(space, rows, s), (el_itv){0, slopes.hi},
                                      el_slot(space, out, slots[to.above]));
    }
    return out;
}

/* Replaces the rows over a node by rows over its sources, by the inequality at el_layer. */
static el_status substitute(el_walker *walker, size_t index, const el_patch *rows, size_t target)
{
    el_workspace *space = &walker->space;
    const el_node *node = walker->analysis->network->nodes[index];
    const el_layer *layer = &walker->analysis->layers[index];
    const bool *live = node->source == target ? NULL : walker->analysis->layers[node->source].live;
    for (size_t lane = 0; lane < space->lanes; lane++) {
        walker->constant[lane] += layer->dust;
        walker->negated[lane] += layer->dust;
    }
    if (node->kind == EL_ACTIVATION && walker->steer)
        return el_walk_add(walker, node->source,
                           walker->steer(walker->context, walker, index, rows));

    settle(walker, rows, rows->neurons, layer->cuts);
    if (walker->measure && layer->noise)
        space->kernel->settle(space->lanes, rows->count, rows->neurons, rows->values, layer->noise,
                              false, walker->noise);
    if (node->kind == EL_SUM) {
        el_status status = el_walk_add(walker, node->other, el_patch_copy(space, rows));
        return status != EL_OK ? status
                               : el_walk_add(walker, node->source, el_patch_copy(space, rows));
    }
    return el_walk_add(walker, node->source,
                       node->kind == EL_ACTIVATION ? through_activation(space, layer, rows)
                       : node->kind == EL_MAX      ? through_max(space, node, layer, rows, live)
                                                   : el_linear_back(space, node, rows, live));
}

/* The bounds that the walk would end with if the box of this node took the rows, and the best such
 * bounds so far. An activation's range can say more than its lines do. */
typedef struct {
    double constant[EL_MAX_LANES], negated[EL_MAX_LANES];
} shortcut;

static void try_shortcut(el_walker *walker, size_t node, const el_patch *rows, shortcut *best)
{
    const el_workspace *space = &walker->space;
    for (int negate = 0; negate <= walker->mirror; negate++) {
        double ended[EL_MAX_LANES], *least = negate ? best->negated : best->constant;
        memcpy(ended, negate ? walker->negated : walker->constant, sizeof ended);
        space->kernel->settle(space->lanes, rows->count, rows->neurons, rows->values,
                              walker->analysis->layers[node].bounds, negate, ended);
        for (size_t lane = 0; lane < space->lanes; lane++)
            least[lane] = el_lesser(ended[lane], least[lane]);
    }
}

el_status el_walk(el_walker *walker, size_t target)
{
    el_analysis *analysis = walker->analysis;
    shortcut best;
    for (size_t lane = 0; lane < walker->space.lanes; lane++)
        best.constant[lane] = best.negated[lane] = INFINITY;
    for (size_t index = walker->top + 1; index-- > 0;) {
        el_patch *rows = walker->rows[index];
        if (!rows)
            continue;
        walker->waiting--;
        if (index == target)
            continue;
        bool alone = walker->waiting == 0 && (target == EL_NONE || index < target);
        if (index == 0 || (alone && analysis->network->nodes[index]->is_box)) {
            settle(walker, rows, rows->neurons, analysis->layers[index].bounds);
            walker->floor = index;
            break;
        }
        if (alone && target == EL_NONE && !walker->steer && analysis->layers[index].slopes)
            try_shortcut(walker, index, rows, &best);
        el_status status = substitute(walker, index, rows, target);
        if (status != EL_OK)
            return status;
        if (!walker->record)
            el_patch_release(&walker->space, rows);
    }
    /* Rounding up turns a negative overflow into a finite number, so only the flag shows it. */
    bool faulted = fetestexcept(FAULTS);
    if (faulted)
        analysis->strained = true;
    for (size_t lane = 0; lane < walker->space.lanes; lane++) {
        walker->constant[lane] =
            faulted ? INFINITY : el_lesser(best.constant[lane], walker->constant[lane]);
        walker->negated[lane] =
            faulted ? INFINITY : el_lesser(best.negated[lane], walker->negated[lane]);
    }
    return el_stop_reached(analysis->options.stop) ? EL_STOPPED : EL_OK;
}

size_t el_walk_threads(const el_analysis *analysis, size_t node, size_t rows)
{
    /* Starting a thread costs about as much as five million multiply-adds. */
    bool worth_it = analysis->network->nodes[node]->work * (double)rows > 1.5e7;
    return worth_it ? el_thread_count(&analysis->options) : 1;
}
