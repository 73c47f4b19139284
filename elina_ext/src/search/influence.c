#include "search/influence.h"

#include "domains/blocks.h"
#include "domains/walk.h"

#include <stdlib.h>

/* The coordinates that vary, one to a lane. */
typedef struct {
    size_t count, coordinates[EL_MAX_LANES];
    double *scores;
    const el_workspace *space;
    const el_patch *moves[EL_MAX_SOURCES]; /* how far each moves the sources of the node in hand */
} lanes;

static void share_out(void *context, el_reading reading, double cost)
{
    const lanes *varying = context;
    if (!(cost > 0 && cost < INFINITY))
        return;
    double moves[EL_MAX_LANES], total = 0;
    varying->space->kernel->widen(
        varying->space->lanes,
        el_patch_values(varying->space, varying->moves[reading.source], reading.neuron), moves);
    for (size_t lane = 0; lane < varying->count; lane++)
        total += fabs(moves[lane]);
    for (size_t lane = 0; total > 0 && lane < varying->count; lane++)
        varying->scores[varying->coordinates[lane]] += cost / total * fabs(moves[lane]);
}

/* Sets each lane to the change of the inputs along one coordinate, through the middle of the box.
 */
static el_status move_inputs(const el_region *region, const el_itv *box, const lanes *varying,
                             el_patch *inputs)
{
    double *point = malloc((region->dimension + 2 * region->inputs) * sizeof *point);
    if (!point)
        return EL_ERROR_MEMORY;
    double *from = point + region->dimension, *to = from + region->inputs;
    for (size_t i = 0; i < region->dimension; i++)
        point[i] = el_itv_middle(box[i]);
    el_patch_clear(varying->space, inputs);
    for (size_t lane = 0; lane < varying->count; lane++) {
        size_t i = varying->coordinates[lane];
        point[i] = box[i].lo;
        el_place(region, point, from);
        point[i] = box[i].hi;
        el_place(region, point, to);
        point[i] = el_itv_middle(box[i]);
        for (size_t s = 0; s < inputs->count; s++)
            el_patch_set(varying->space, inputs, s, lane,
                         to[inputs->neurons[s]] - from[inputs->neurons[s]]);
    }
    free(point);
    return EL_OK;
}

/* Adds to scores[i] the share of coordinate i in what the relaxations cost the bound on one neuron
 * of the last node: each gap is shared out by how far the coordinates move the neuron behind it,
 * within `box`. It adds nothing if more of them vary than there are lanes. */
static el_status add_influence(el_analysis *analysis, uint32_t neuron, const el_itv *box,
                               double *scores)
{
    lanes varying = {.scores = scores};
    for (size_t i = 0; i < analysis->region->dimension; i++) {
        if (box[i].lo == box[i].hi)
            continue;
        if (varying.count == analysis->kernel->max_lanes)
            return EL_OK;
        varying.coordinates[varying.count++] = i;
    }
    if (varying.count < 2)
        return EL_OK;
    el_walk walk;
    el_walk_begin(&walk, analysis, 0, el_last_node(analysis->network), varying.count);
    walk.record = true;
    varying.space = walk.space;
    el_status status = el_walk_add(&walk, walk.top, el_unit_rows(walk.space, &neuron, 1, false));
    if (status == EL_OK)
        status = el_walk_run(&walk, 0);
    if (status == EL_OK)
        status = move_inputs(analysis->region, box, &varying, walk.rows[0]);
    for (size_t index = 1; status == EL_OK && index < walk.top; index++) {
        el_patch *rows = walk.rows[index];
        if (!rows)
            continue;
        el_site site = el_site_of(analysis, index, walk.space, EL_NONE);
        for (size_t k = 0; k < site.node->source_count; k++)
            varying.moves[k] = walk.rows[site.node->sources[k]];
        for (size_t s = 0; site.node->op->blame && s < rows->count; s++)
            site.node->op->blame(&site, rows->neurons[s], el_patch_get(walk.space, rows, s, 0),
                                 share_out, &varying);
        status = site.node->op->forward(&site, varying.moves, rows);
    }
    return status;
}

/* With no planes to go by: an unbounded coordinate, or else the one that has been split least. */
static double blind_score(el_itv range, el_itv whole)
{
    double width = range.hi - range.lo;
    return el_itv_is_bounded(whole) ? width / (whole.hi - whole.lo)
           : width < INFINITY       ? width / (1 + el_itv_magnitude(range))
                                    : 1 + 1 / (1 + el_itv_abs(range).lo);
}

static el_status score(const el_region *region, const el_itv *box, el_leftover left, double *scores)
{
    bool blind = !left.analysis || left.bound == INFINITY;
    for (size_t i = 0; i < region->dimension; i++)
        blind |= !el_itv_is_bounded(box[i]);
    for (size_t i = 0; i < region->dimension; i++) {
        double share = blind_score(box[i], region->coordinates[i]);
        scores[i] =
            blind ? share : fabs(left.slopes[i]) * (box[i].hi - box[i].lo) + 0x1p-100 * share;
    }
    return blind ? EL_OK : add_influence(left.analysis, left.v, box, scores);
}

el_status el_choose_coordinate(const el_region *region, const el_itv *box, el_leftover left,
                               double *scores, el_split halves[2], bool *found)
{
    size_t best = EL_NONE;
    el_status status = score(region, box, left, scores);
    for (size_t i = 0; status == EL_OK && i < region->dimension; i++) {
        el_itv ranges[2];
        if ((best == EL_NONE || scores[i] > scores[best]) &&
            el_region_split(region, i, box[i], ranges)) {
            best = i;
            for (int k = 0; k < 2; k++)
                halves[k] = (el_split){EL_COORDINATE, (uint32_t)i, {.range = ranges[k]}};
        }
    }
    *found = best != EL_NONE;
    return status;
}
