#include "search/ascent.h"

#include "domains/blocks.h"
#include "search/follow.h"

#include <stdlib.h>
#include <string.h>

enum { STEERED = 64 }; /* controls whose terms are added up before the sum moves to a double */

static const double MOMENTUM = 0.7;
static const double MULTIPLIER_PACE = 0.05;
static const double LAST_PACE = 0.15; /* the size of a run's last step, as a share of its first */

static void drop_own_polygons(el_ascent *ascent)
{
    for (size_t c = 0; ascent->own && c < ascent->controls->count; c++) {
        free((void *)ascent->own[c].fields);
        ascent->own[c].fields = NULL;
    }
}

void el_ascent_free(el_ascent *ascent)
{
    drop_own_polygons(ascent);
    free(ascent->dials);
    free(ascent->dials_set);
    free(ascent->own);
    free(ascent->weights);
    *ascent = (el_ascent){.controls = ascent->controls, .walker = ascent->walker};
}

/* The first weight on a v: small enough that v does not swamp the neuron that the lane bounds. */
static double first_weight(const el_ascent *ascent, size_t lane, size_t row)
{
    const el_analysis *analysis = ascent->controls->analysis;
    const el_goal *goal = &ascent->goal;
    double rows = (double)(goal->clauses[lane].end - goal->clauses[lane].first);
    if (!goal->neurons)
        return 1 / rows;
    el_itv x = analysis->layers[goal->node].bounds[goal->neurons[lane % (goal->count / 2)]];
    el_itv v = analysis->layers[analysis->network->count - 1].bounds[row];
    double weight = 0.15 * (x.hi - x.lo) / (rows * sqrt((v.hi - v.lo) * v.hi));
    return isfinite(weight) ? weight : 1;
}

el_status el_ascent_begin(el_ascent *ascent, const el_goal *goal)
{
    size_t controls = ascent->controls->count + 1;
    if (!ascent->dials) {
        ascent->dials = aligned_alloc(64, controls * EL_DIAL_COUNT * EL_SLOT_BYTES);
        ascent->dials_set = malloc(controls);
        ascent->own = calloc(controls, sizeof *ascent->own);
    }
    ascent->goal = *goal;
    ascent->lanes = el_lanes_for(ascent->controls->analysis->kernel, goal->count);
    ascent->longest = 0;
    for (size_t lane = 0; lane < goal->count; lane++) {
        size_t rows = goal->clauses[lane].end - goal->clauses[lane].first;
        ascent->longest = rows > ascent->longest ? rows : ascent->longest;
        ascent->best[lane] = INFINITY;
    }
    free(ascent->weights);
    ascent->weights = calloc(goal->count * ascent->longest + 1, sizeof *ascent->weights);
    if (!ascent->dials || !ascent->dials_set || !ascent->own || !ascent->weights)
        return EL_ERROR_MEMORY;
    memset(ascent->dials_set, 0, controls);
    drop_own_polygons(ascent);
    for (size_t lane = 0; lane < goal->count; lane++)
        for (size_t r = goal->clauses[lane].first, k = 0; r < goal->clauses[lane].end; r++, k++)
            ascent->weights[lane * ascent->longest + k] =
                (el_weight){first_weight(ascent, lane, r), 0.4, 0};
    return EL_OK;
}

void *el_ascent_dials(el_ascent *ascent, size_t control)
{
    el_type type = ascent->controls->analysis->kernel->type;
    size_t lanes = ascent->lanes, bytes = EL_DIAL_COUNT * lanes * el_bytes(type);
    void *dials = (char *)ascent->dials + control * bytes;
    if (!ascent->dials_set[control]) {
        el_itv start = ascent->controls->all[control].start;
        memset(dials, 0, bytes);
        for (size_t lane = 0; lane < lanes; lane++) {
            el_store(type, dials, EL_SLOPE_BELOW * lanes + lane, start.lo);
            el_store(type, dials, EL_SLOPE_ABOVE * lanes + lane, start.hi);
        }
        ascent->dials_set[control] = true;
    }
    return dials;
}

el_status el_ascent_restrict(el_ascent *ascent, size_t control, size_t lane, const el_hull *hull)
{
    el_type type = ascent->controls->analysis->kernel->type;
    const el_hull *shared = &ascent->controls->all[control].hull;
    el_polygon *own = &ascent->own[control];
    size_t lanes = ascent->lanes,
           filled = own->fields ? EL_HULL_VERTICES + 2 * own->vertex_count : 0;
    if (!own->fields)
        *own = (el_polygon){aligned_alloc(64, EL_HULL_FIELDS * EL_SLOT_BYTES), shared->vertex_count,
                            true};
    void *fields = (void *)own->fields;
    if (!fields)
        return EL_ERROR_MEMORY;
    own->vertex_count =
        hull->vertex_count > own->vertex_count ? hull->vertex_count : own->vertex_count;
    for (size_t at = 0; at < EL_HULL_VERTICES + 2 * own->vertex_count; at++) {
        /* A new field starts from the shared polygon, or repeats each lane's last vertex. */
        for (size_t other = 0; at >= filled && other < lanes; other++)
            el_store(type, fields, at * lanes + other,
                     filled ? el_load(type, fields, (at - 2) * lanes + other)
                            : el_load(type, &shared->fields, at));
        el_store(type, fields, at * lanes + lane, el_load(type, &hull->fields, at));
    }
    return EL_OK;
}

/* The el_steer of the walker: stored lines where there is no control, and the polygon elsewhere. */
static el_patch *steer(void *context, el_walker *walker, size_t node, const el_patch *rows)
{
    el_ascent *ascent = context;
    el_workspace *space = &walker->space;
    const el_kernel *kernel = space->kernel;
    el_patch *out = el_patch_like(space, rows);
    if (!out)
        return NULL;
    kernel->settle(space->lanes, rows->count, rows->neurons, rows->values,
                   ascent->controls->cuts[node], false, walker->constant);
    kernel->scale(space->lanes, rows->count, rows->neurons, rows->values,
                  walker->analysis->layers[node].slopes, out->values);
    for (size_t s = 0; s < rows->count;) {
        _Alignas(64) char sum[EL_SLOT_BYTES] = {0};
        for (size_t steered = 0; s < rows->count && steered < STEERED; s++) {
            uint32_t control = el_usable_control(ascent->controls, node, rows->neurons[s]);
            if (control == EL_NO_CONTROL)
                continue;
            kernel->steer(space->lanes, el_ascent_polygon(ascent, control),
                          el_ascent_dials(ascent, control), el_slot(space, rows, s),
                          el_slot(space, out, s), sum);
            steered++;
        }
        double wide[EL_MAX_LANES];
        kernel->widen(space->lanes, sum, wide);
        for (size_t lane = 0; lane < space->lanes; lane++)
            walker->constant[lane] += wide[lane];
    }
    return out;
}

/* The rows over the last node. They are the weights as rounded, which are as good as any. */
static el_patch *weighted_rows(const el_ascent *ascent, el_workspace *space, size_t size)
{
    const el_goal *goal = &ascent->goal;
    size_t first = size, end = 0;
    for (size_t lane = 0; lane < goal->count; lane++) {
        first = goal->clauses[lane].first < first ? goal->clauses[lane].first : first;
        end = goal->clauses[lane].end > end ? goal->clauses[lane].end : end;
    }
    el_patch *rows = el_patch_new(space, end - first);
    if (!rows)
        return NULL;
    for (; first + rows->count < end; rows->count++)
        rows->neurons[rows->count] = (uint32_t)(first + rows->count);
    el_patch_clear(space, rows);
    for (size_t lane = 0; lane < goal->count; lane++)
        for (size_t r = goal->clauses[lane].first, k = 0; r < goal->clauses[lane].end; r++, k++)
            el_patch_set(space, rows, r - first, lane,
                         fmax(ascent->weights[lane * ascent->longest + k].value, 0));
    return rows;
}

el_status el_ascent_walk(el_ascent *ascent, size_t target)
{
    el_walker *walker = ascent->walker;
    const el_goal *goal = &ascent->goal;
    const el_network *network = walker->analysis->network;
    size_t last = network->count - 1;
    el_walk_begin(walker, ascent->longest ? last : goal->node, goal->count);
    walker->record = true;
    walker->steer = steer;
    walker->context = ascent;
    el_status status = EL_OK;
    if (ascent->longest)
        status = el_walk_add(walker, last,
                             weighted_rows(ascent, &walker->space, network->nodes[last]->size));
    if (status == EL_OK && goal->neurons)
        status = el_walk_add(walker, goal->node,
                             el_unit_rows(&walker->space, goal->neurons, goal->count / 2, true));
    return status == EL_OK ? el_walk(walker, target) : status;
}

/* Moves each weight against its gradient, by a factor that grows while the way stays the same. */
static void turn_weights(el_ascent *ascent)
{
    const el_walker *walker = ascent->walker;
    const el_patch *values = walker->rows[walker->top];
    for (size_t lane = 0; lane < ascent->goal.count; lane++) {
        el_clause clause = ascent->goal.clauses[lane];
        el_weight *weights = ascent->weights + lane * ascent->longest;
        size_t rows = clause.end - clause.first, slot = clause.first - values->neurons[0];
        bool normalised = !ascent->goal.neurons;
        if (normalised && rows == 1)
            continue;
        double level = 0, total = 0;
        for (size_t k = 0; normalised && k < rows; k++)
            level += weights[k].value * el_patch_get(&walker->space, values, slot + k, lane);
        for (size_t k = 0; k < rows; k++) {
            el_weight *w = &weights[k];
            double way = el_patch_get(&walker->space, values, slot + k, lane) > level ? -1 : 1;
            w->step = fmin(fmax(w->step * (way * w->last < 0 ? 0.5 : 1.2), 0.01), 1);
            w->last = way;
            w->value = way > 0 ? w->value * (1 + w->step) : w->value / (1 + w->step);
            total += w->value;
        }
        for (size_t k = 0; normalised && k < rows; k++)
            weights[k].value = fmax(weights[k].value / total, 1e-9);
    }
}

el_status el_ascent_run(el_ascent *ascent, size_t steps, double pace)
{
    double size = 1, unfilled = 1, decay = pow(LAST_PACE, 1 / (double)steps);
    for (size_t step = 0; step < steps; step++, size *= decay) {
        el_status status = el_ascent_walk(ascent, EL_NONE);
        if (status != EL_OK)
            return status;
        bool proved = !ascent->goal.neurons;
        for (size_t lane = 0; lane < ascent->goal.count; lane++) {
            ascent->best[lane] = fmin(ascent->best[lane], ascent->walker->constant[lane]);
            proved &= ascent->best[lane] < 0;
        }
        if (proved || (ascent->goal.neurons && step + 1 == steps))
            break;
        unfilled *= MOMENTUM; /* a running mean starts at zero, and so understates at first */
        double scale = size / (1 - unfilled);
        ascent->pace = (el_pace){scale * pace, scale * MULTIPLIER_PACE, MOMENTUM,
                                 fmin((double)step / (double)(step + 1), 0.75)};
        status = el_follow(ascent);
        if (status != EL_OK)
            return status;
        if (ascent->longest)
            turn_weights(ascent);
    }
    return EL_OK;
}

el_status el_ascent_corners(el_ascent *ascent, size_t count, const size_t *lanes, double *points)
{
    el_status status = el_ascent_walk(ascent, 0);
    const el_walker *walker = ascent->walker;
    const el_itv *box = walker->analysis->layers[0].bounds;
    const el_patch *rows = walker->rows[0];
    size_t inputs = walker->analysis->network->nodes[0]->size;
    for (size_t p = 0; status == EL_OK && p < count; p++, points += inputs) {
        for (size_t i = 0; i < inputs; i++)
            points[i] = box[i].lo;
        for (size_t s = 0; s < rows->count; s++)
            if (el_patch_get(&walker->space, rows, s, lanes[p]) > 0)
                points[rows->neurons[s]] = box[rows->neurons[s]].hi;
    }
    return status;
}

double el_ascent_blame(el_ascent *ascent, size_t control, size_t lane, const el_hull *hull)
{
    double a = el_ascent_dial(ascent, control, EL_COEFFICIENT, lane);
    double gap = a > 0 ? hull->gaps.hi : hull->gaps.lo;
    if (a == 0 || gap == 0 || !ascent->controls->all[control].usable)
        return 0;
    double here = el_hull_gap(hull, ascent->controls->analysis->kernel->type,
                              el_control_function(ascent->controls, control),
                              el_ascent_dial(ascent, control, EL_POSITION, lane), a > 0);
    return fabs(a) * (here + 0.3 * gap);
}
