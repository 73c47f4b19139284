#include "optimiser/optimiser.h"

#include "domains/blocks.h"

#include <stdlib.h>

static const double MOMENTUM = 0.7;
/* The size of a run's last step, as a share of its first. */
static const double LAST_PACE = 0.15;
/* The position is the mean of about the last four steps, between whose corners it swings. */
static const double POSITION_MEMORY = 0.75;

/* A lane's steps stay level while about three in four lower its bound. */
static const double BOLDER = 1.08, SHYER = 0.8;
static const el_itv BOLDNESS = {1e-3, 4};

/* A clause's weight changes by a factor of one plus its step. The step grows while the way stays
 * the same, and shrinks when it turns. No weight falls so far that it could not come back. */
static const double FIRST_STEP = 0.4, WARM_STEP = 0.1, LEAST_STEP = 0.01, GROWTH = 1.2,
                    SHRINKAGE = 0.5, LEAST_WEIGHT = 1e-9;
/* The share of a neuron's width that a v first gets: small enough not to swamp that neuron. */
static const double FIRST_SHARE = 0.15;

static el_polygon shared_polygon(const el_units *units, size_t unit)
{
    const el_unit_record *u = &units->all[unit];
    return (el_polygon){u->usable ? &u->shape.fields : NULL, u->shape.vertex_count, false};
}

static void drop_own_polygons(el_optimiser *optimiser, bool replace)
{
    while (optimiser->restricted_count) {
        uint32_t unit = optimiser->restricted[--optimiser->restricted_count];
        free((void *)optimiser->tuner.polygons[unit].fields);
        if (replace)
            optimiser->tuner.polygons[unit] = shared_polygon(optimiser->units, unit);
    }
}

void el_optimiser_free(el_optimiser *optimiser)
{
    drop_own_polygons(optimiser, false);
    free(optimiser->tuner.parameters);
    free(optimiser->tuner.started);
    free(optimiser->tuner.polygons);
    free(optimiser->restricted);
    free(optimiser->weights);
    free(optimiser->shapes);
    free(optimiser->multipliers);
    el_anchoring_free(&optimiser->anchoring);
    *optimiser = (el_optimiser){.units = optimiser->units, .anchors = optimiser->anchors,
                                .worker = optimiser->worker, .keeps = optimiser->keeps};
}

static double first_weight(const el_optimiser *optimiser, size_t lane, size_t row)
{
    const el_analysis *analysis = optimiser->units->analysis;
    const el_goal *goal = &optimiser->goal;
    double rows = (double)(goal->clauses[lane].end - goal->clauses[lane].first);
    if (!goal->neurons)
        return 1 / rows;
    el_itv x = analysis->layers[goal->node].bounds[goal->neurons[lane % (goal->count / 2)]];
    el_itv v = analysis->layers[el_last_node(analysis->network)].bounds[row];
    double weight = FIRST_SHARE * (x.hi - x.lo) / (rows * sqrt((v.hi - v.lo) * v.hi));
    return isfinite(weight) ? weight : 1;
}

static bool furnish(el_optimiser *optimiser)
{
    el_tuner *tuner = &optimiser->tuner;
    size_t room = optimiser->units->count + 1;
    if (!tuner->parameters) {
        *tuner =
            (el_tuner){.type = optimiser->units->analysis->kernel->type,
                       .start = optimiser->units->start,
                       .polygons = malloc(room * sizeof *tuner->polygons),
                       .parameters = aligned_alloc(64, room * EL_PARAMETER_COUNT * EL_SLOT_BYTES),
                       .started = malloc(room)};
        optimiser->restricted = malloc(room * sizeof *optimiser->restricted);
        optimiser->shapes = el_shapes_new();
    }
    return tuner->polygons && tuner->parameters && tuner->started && optimiser->restricted &&
           optimiser->shapes;
}

el_status el_optimiser_begin(el_optimiser *optimiser, const el_goal *goal)
{
    const el_units *units = optimiser->units;
    optimiser->goal = *goal;
    optimiser->longest = 0;
    for (size_t lane = 0; lane < goal->count; lane++) {
        size_t rows = goal->clauses[lane].end - goal->clauses[lane].first;
        optimiser->longest = rows > optimiser->longest ? rows : optimiser->longest;
        optimiser->best[lane] = INFINITY;
        optimiser->boldness[lane] = 1;
    }
    free(optimiser->weights);
    optimiser->weights = calloc(goal->count * optimiser->longest + 1, sizeof(el_weight));
    free(optimiser->multipliers);
    optimiser->anchored = optimiser->keeps ? el_anchored_span(optimiser->anchors, units) : 0;
    optimiser->multipliers = calloc(
        optimiser->keeps * goal->count * el_multiplier_count(optimiser) + 1, sizeof(float));
    if (!furnish(optimiser) || !optimiser->weights || !optimiser->multipliers)
        return EL_ERROR_MEMORY;
    optimiser->tuner.lanes = el_lanes_for(units->analysis->kernel, goal->count);
    memset(optimiser->tuner.started, 0, units->count);
    drop_own_polygons(optimiser, true);
    for (size_t unit = 0; optimiser->epoch != units->epoch && unit < units->count; unit++)
        optimiser->tuner.polygons[unit] = shared_polygon(units, unit);
    optimiser->epoch = units->epoch;
    for (size_t lane = 0; lane < goal->count; lane++)
        for (size_t r = goal->clauses[lane].first, k = 0; r < goal->clauses[lane].end; r++, k++) {
            double weight = first_weight(optimiser, lane, r);
            optimiser->weights[lane * optimiser->longest + k] =
                (el_weight){weight, weight, FIRST_STEP, 0};
        }
    return el_anchoring_begin(&optimiser->anchoring, optimiser->anchors, units,
                              optimiser->tuner.lanes);
}

static el_status restrict_unit(el_optimiser *optimiser, uint32_t unit, size_t lane,
                               const el_shape *shape)
{
    el_type type = optimiser->tuner.type;
    const el_shape *shared = &optimiser->units->all[unit].shape;
    el_polygon *own = &optimiser->tuner.polygons[unit];
    size_t lanes = optimiser->tuner.lanes;
    size_t filled = own->per_lane ? EL_POLYGON_VERTICES + 2 * own->vertex_count : 0;
    if (!own->per_lane) {
        size_t room = shared->vertex_count ? EL_POLYGON_FIELDS : EL_POLYGON_VERTICES;
        void *memory = aligned_alloc(64, room * EL_SLOT_BYTES);
        if (!memory)
            return EL_ERROR_MEMORY;
        *own = (el_polygon){memory, shared->vertex_count, true};
        optimiser->restricted[optimiser->restricted_count++] = unit;
    }
    void *fields = (void *)own->fields;
    if (own->vertex_count < shape->vertex_count)
        own->vertex_count = shape->vertex_count;
    for (size_t at = 0; at < EL_POLYGON_VERTICES + 2 * own->vertex_count; at++) {
        /* A new field starts from the shared polygon, or repeats each lane's last vertex. */
        for (size_t other = 0; at >= filled && other < lanes; other++)
            el_store(type, fields, at * lanes + other,
                     filled ? el_load(type, fields, (at - 2) * lanes + other)
                            : el_load(type, &shared->fields, at));
        el_store(type, fields, at * lanes + lane, el_load(type, &shape->fields, at));
    }
    return EL_OK;
}

el_status el_optimiser_restrict(el_optimiser *optimiser, size_t unstable, size_t lane, el_part part)
{
    const el_units *units = optimiser->units;
    el_status status = EL_OK;
    for (size_t at = units->unstable[unstable].first;
         status == EL_OK && at < units->unstable[unstable].end; at++) {
        uint32_t unit = units->readers[at];
        if (units->all[unit].usable)
            status = restrict_unit(optimiser, unit, lane,
                                   el_shape_on(optimiser->shapes, units, unit, part));
    }
    return status;
}

/* The rows over the last node. They are the weights as rounded, which are as good as any. */
static el_patch *weighted_rows(el_optimiser *optimiser)
{
    const el_goal *goal = &optimiser->goal;
    el_workspace *space = optimiser->walk.space;
    size_t first = SIZE_MAX, end = 0;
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
        for (size_t r = goal->clauses[lane].first, k = 0; r < goal->clauses[lane].end; r++, k++) {
            double *weight = &optimiser->weights[lane * optimiser->longest + k].value;
            el_patch_set(space, rows, r - first, lane, el_greater(*weight, 0));
            *weight = el_patch_get(space, rows, r - first, lane);
        }
    return rows;
}

el_status el_optimiser_start_walk(el_optimiser *optimiser)
{
    el_walk *walk = &optimiser->walk;
    const el_goal *goal = &optimiser->goal;
    el_analysis *analysis = optimiser->units->analysis;
    size_t last = el_last_node(analysis->network);
    el_walk_begin(walk, analysis, optimiser->worker, optimiser->longest ? last : goal->node,
                  goal->count);
    walk->record = true;
    walk->tuner = &optimiser->tuner;
    walk->units = (const uint32_t *const *)optimiser->units->of_node;
    el_anchoring_join(&optimiser->anchoring, walk);
    el_status status =
        optimiser->longest ? el_walk_add(walk, last, weighted_rows(optimiser)) : EL_OK;
    if (status == EL_OK && goal->neurons)
        status = el_walk_add(walk, goal->node,
                             el_unit_rows(walk->space, goal->neurons, goal->count / 2, true));
    return status;
}

/* What the latest walk shows of a lane's goal. */
static double bound_of(const el_optimiser *optimiser, size_t lane)
{
    double bound = optimiser->walk.constants.upper[lane];
    if (optimiser->goal.neurons)
        return bound;
    el_itv total = {0, 0};
    for (size_t k = 0; k < optimiser->longest; k++)
        total = el_itv_add(total,
                           el_itv_point(optimiser->weights[lane * optimiser->longest + k].value));
    return total.lo > 0 ? bound / (bound > 0 ? total.lo : total.hi) : INFINITY;
}

/* After a recorded walk: replaces the rows over each node by that node's values, from the point
 * that attains the bound, along the lines that were used. The operators step on the way. */
static el_status follow(el_optimiser *optimiser, double pace)
{
    el_walk *walk = &optimiser->walk;
    el_analysis *analysis = walk->analysis;
    const el_region *region = analysis->region;
    el_status status = EL_OK;
    for (size_t index = 0; status == EL_OK && index <= walk->top; index++) {
        el_patch *rows = walk->rows[index];
        if (!rows)
            continue;
        if (index == 0 && optimiser->anchoring.pull) {
            el_anchoring_move(&optimiser->anchoring, pace);
        } else if (index == 0 && !el_region_is_box(region)) {
            status = region->form->maximise(region, walk->space, rows);
        } else if (index <= walk->floor) {
            el_maximise_box(walk->space, analysis->layers[index].bounds, rows);
        } else {
            el_site site = el_site_of(analysis, index, walk->space, EL_NONE);
            const el_patch *in[EL_MAX_SOURCES];
            for (size_t k = 0; k < site.node->source_count; k++)
                in[k] = walk->rows[site.node->sources[k]];
            status = walk->units[index] ? site.node->op->tuning->follow(
                                              &site, walk->tuner, walk->units[index], in, rows)
                                        : el_follow_lines(&site, in, rows);
            if (status == EL_OK)
                status = el_anchoring_follow(&optimiser->anchoring, index, pace);
        }
    }
    return status;
}

/* Moves each weight of a lane against its gradient, which is the value of its v. */
static void step_weights(el_optimiser *optimiser, size_t lane)
{
    const el_walk *walk = &optimiser->walk;
    const el_patch *values = walk->rows[walk->top];
    el_clause clause = optimiser->goal.clauses[lane];
    el_weight *weights = optimiser->weights + lane * optimiser->longest;
    size_t rows = clause.end - clause.first, slot = clause.first - values->neurons[0];
    bool normalised = !optimiser->goal.neurons;
    if (normalised && rows == 1)
        return;
    double level = 0, total = 0;
    for (size_t k = 0; normalised && k < rows; k++)
        level += weights[k].value * el_patch_get(walk->space, values, slot + k, lane);
    for (size_t k = 0; k < rows; k++) {
        el_weight *w = &weights[k];
        double way = el_patch_get(walk->space, values, slot + k, lane) > level ? -1 : 1;
        w->step = el_itv_clamp((el_itv){LEAST_STEP, 1},
                               w->step * (way * w->last < 0 ? SHRINKAGE : GROWTH));
        w->last = way;
        w->value = way > 0 ? w->value * (1 + w->step) : w->value / (1 + w->step);
        total += w->value;
    }
    for (size_t k = 0; normalised && k < rows; k++)
        weights[k].value = el_greater(weights[k].value / total, LEAST_WEIGHT);
}

void el_keep_multipliers(el_optimiser *optimiser, size_t lane)
{
    const el_units *units = optimiser->units;
    const el_walk *walk = &optimiser->walk;
    const el_goal *goal = &optimiser->goal;
    float *kept = optimiser->multipliers + lane * el_multiplier_count(optimiser);
    for (size_t k = 0; k < optimiser->longest; k++)
        *kept++ = (float)optimiser->weights[lane * optimiser->longest + k].value;
    for (size_t at = 0, slot = 0; at < units->unstable_count; at++) {
        const el_unstable *u = &units->unstable[at];
        const el_patch *rows = u->node <= walk->top ? walk->rows[u->node] : NULL;
        slot = at && u[-1].node == u->node ? slot : 0;
        double coefficient =
            rows ? el_load(walk->space->kernel->type,
                           el_patch_next(walk->space, rows, &slot, u->neuron), lane)
                 : 0;
        /* The goal's own neuron was added to the same rows. */
        if (goal->neurons && u->node == goal->node &&
            u->neuron == goal->neurons[lane % (goal->count / 2)])
            coefficient -= lane < goal->count / 2 ? 1 : -1;
        *kept++ = (float)coefficient;
    }
    if (optimiser->anchored)
        el_anchoring_keep(&optimiser->anchoring, lane, optimiser->anchored, kept);
}

/* Notes the latest bounds, marks the lanes that improved if they are to be kept, and says whether
 * every clause is proved. */
static bool take_bounds(el_optimiser *optimiser, double *least, bool keep)
{
    bool proved = !optimiser->goal.neurons;
    for (size_t lane = 0; lane < optimiser->goal.count; lane++) {
        double bound = bound_of(optimiser, lane);
        bool better = keep && (bound < least[lane] || least[lane] == INFINITY);
        el_store(optimiser->tuner.type, &optimiser->tuner.pace.improved, lane, better);
        for (size_t k = 0; better && k < optimiser->longest; k++) {
            el_weight *w = &optimiser->weights[lane * optimiser->longest + k];
            w->best = w->value;
        }
        if (optimiser->keeps && least == optimiser->best && bound < least[lane])
            el_keep_multipliers(optimiser, lane);
        least[lane] = el_lesser(bound, least[lane]);
        proved &= least[lane] < 0;
    }
    return proved;
}

static void adapt(el_optimiser *optimiser, bool adapts, double *latest)
{
    for (size_t lane = 0; lane < optimiser->goal.count; lane++) {
        double bound = bound_of(optimiser, lane), *boldness = &optimiser->boldness[lane];
        if (adapts)
            *boldness = el_itv_clamp(BOLDNESS, *boldness * (bound < latest[lane] ? BOLDER : SHYER));
        latest[lane] = bound;
        el_store(optimiser->tuner.type, &optimiser->tuner.pace.boldness, lane, *boldness);
    }
}

static el_status descend(el_optimiser *optimiser, el_schedule schedule, double *least, bool keep)
{
    double size = 1, unfilled = 1, decay = pow(LAST_PACE, 1 / (double)schedule.steps);
    double latest[EL_MAX_LANES] = {0};
    el_status status = EL_OK;
    for (size_t step = 0; status == EL_OK && step < schedule.steps; step++, size *= decay) {
        status = el_optimiser_start_walk(optimiser);
        if (status == EL_OK)
            status = el_walk_run(&optimiser->walk, EL_NONE);
        if (status != EL_OK)
            return status;
        bool ends = take_bounds(optimiser, least, keep) || step + 1 == schedule.steps;
        if (ends && !keep)
            break;
        adapt(optimiser, schedule.adapts && step > 0, latest);
        unfilled *= MOMENTUM; /* a running mean starts at zero, and so understates at first */
        double scale = size / (1 - unfilled);
        el_pace *pace = &optimiser->tuner.pace;
        pace->alpha = scale * schedule.alpha;
        pace->beta = scale * schedule.beta;
        pace->momentum = MOMENTUM;
        pace->memory = el_lesser((double)step / (double)(step + 1), POSITION_MEMORY);
        status = follow(optimiser, size);
        for (size_t lane = 0; optimiser->longest && lane < optimiser->goal.count; lane++)
            step_weights(optimiser, lane);
        if (ends)
            break;
    }
    return status;
}

el_status el_optimiser_run(el_optimiser *optimiser, el_schedule schedule)
{
    return descend(optimiser, schedule, optimiser->best, !optimiser->goal.neurons);
}

void el_optimiser_rewind(el_optimiser *optimiser)
{
    el_tuner *tuner = &optimiser->tuner;
    size_t slot = tuner->lanes * el_bytes(tuner->type);
    for (size_t unit = 0; unit < optimiser->units->count; unit++) {
        if (!tuner->started[unit])
            continue;
        char *own = el_parameters(tuner, unit);
        memcpy(own, own + EL_BEST * slot, EL_TUNED_COUNT * slot);
        memset(own + EL_ALPHA_MEAN * slot, 0, (EL_WEIGHT - EL_ALPHA_MEAN) * slot);
    }
    for (size_t k = 0; k < optimiser->goal.count * optimiser->longest; k++) {
        el_weight *w = &optimiser->weights[k];
        *w = (el_weight){w->best, w->best, WARM_STEP, 0};
    }
}

el_status el_optimiser_try(el_optimiser *optimiser, el_schedule schedule, double *least)
{
    for (size_t lane = 0; lane < optimiser->goal.count; lane++)
        least[lane] = INFINITY;
    el_status status = descend(optimiser, schedule, least, false);
    if (schedule.steps > 1)
        el_optimiser_rewind(optimiser);
    return status;
}

el_status el_optimiser_corners(el_optimiser *optimiser, size_t count, const size_t *lanes,
                               double *points)
{
    const el_region *region = optimiser->units->analysis->region;
    const el_itv *box = region->coordinates;
    el_patch *rows;
    el_status status = el_optimiser_start_walk(optimiser);
    if (status == EL_OK)
        status = el_walk_to_coordinates(&optimiser->walk, &rows);
    if (status != EL_OK)
        return status;
    el_workspace *space = optimiser->walk.space;
    status = el_maximise_coordinates(region, space, rows);
    for (size_t p = 0; p < count; p++, points += region->dimension) {
        for (size_t i = 0; i < region->dimension; i++)
            points[i] = el_itv_middle(el_itv_finite_part(box[i]));
        for (size_t s = 0; s < rows->count; s++)
            points[rows->neurons[s]] = el_patch_get(space, rows, s, lanes[p]);
    }
    return status;
}
