#include "search/swarm.h"

#include "search/clip.h"
#include "search/sweep.h"
#include "support/clock.h"

#include <stdlib.h>

enum {
    /* Halvings of each coordinate, on average, after which the rounding charges of the whole box
     * begin to tell. */
    MOST_DEPTH = 24,
    MOST_GIVEN = 64,
    HUNT_EVERY = 64 /* sweeps; running the whole network costs as much as several */
};

/* How much a plane's own slope counts towards a split, beside the gaps of the relaxations. Clipping
 * already makes use of the slope. */
static const double SLOPE_SHARE = 0.25;

el_small_box *el_swarm_push(el_swarm *swarm)
{
    if (swarm->count == swarm->capacity) {
        size_t capacity = 2 * swarm->capacity + 4 * EL_BOXES;
        char *boxes = realloc(swarm->boxes, capacity * el_small_box_bytes(swarm->inputs));
        if (!boxes)
            return NULL;
        swarm->boxes = boxes;
        swarm->capacity = capacity;
    }
    return el_swarm_box(swarm, swarm->count++);
}

/* What is known of one v, which may serve several clauses. */
typedef struct {
    uint64_t clauses;
    el_per_box greatest, weight; /* the second: in the choice of a split */
    el_per_box *plane, *costs;
} goal;

typedef struct {
    el_swarm *swarm;
    el_problem *problem;
    size_t clause_count, goal_count;
    el_clause clauses[EL_SWARM_LIMIT];
    uint32_t *v;       /* for each goal */
    uint32_t *goal_of; /* for each v of an open clause */
    goal *goals;
    el_program program;
    el_sweep sweep;
    el_swarm batch;
    el_per_box *numbers, *scores;
    double *slopes, *intercepts, *points;
} run;

static el_status list_goals(run *r, const bool *open)
{
    const el_property *property = r->problem->property;
    size_t count = property->clause_starts[property->clause_count];
    uint32_t *of_row = malloc(property->row_count * sizeof *of_row);
    r->v = malloc(count * sizeof *r->v);
    r->goal_of = malloc(count * sizeof *r->goal_of);
    r->goals = calloc(count, sizeof *r->goals);
    bool ready = of_row && r->v && r->goal_of && r->goals;
    if (ready)
        memset(of_row, -1, property->row_count * sizeof *of_row);
    for (size_t c = 0; ready && c < property->clause_count; c++) {
        if (!open[c])
            continue;
        el_clause clause = r->clauses[r->clause_count] = el_problem_clause(r->problem, c);
        for (size_t v = clause.first; v < clause.end; v++) {
            uint32_t *known = &of_row[property->members[v]];
            if (*known == UINT32_MAX)
                r->v[*known = (uint32_t)r->goal_count++] = (uint32_t)v;
            r->goals[r->goal_of[v] = *known].clauses |= (uint64_t)1 << r->clause_count;
        }
        r->clause_count++;
    }
    free(of_row);
    return ready ? EL_OK : EL_ERROR_MEMORY;
}

static el_status furnish(run *r, const el_kernel *kernel)
{
    size_t inputs = r->swarm->inputs, each = inputs + 1 + r->program.open_count;
    size_t rows = r->problem->property->clause_starts[r->problem->property->clause_count];
    r->numbers = malloc((r->goal_count * each + inputs) * sizeof *r->numbers);
    r->slopes = malloc(rows * (inputs + 1) * sizeof(double));
    r->points = malloc(EL_BOXES * r->problem->region->dimension * sizeof(double));
    r->batch = (el_swarm){.inputs = inputs};
    if (!r->numbers || !r->slopes || !r->points || !el_swarm_push(&r->batch))
        return EL_ERROR_MEMORY;
    r->intercepts = r->slopes + rows * inputs;
    r->scores = r->numbers + r->goal_count * each;
    for (size_t g = 0; g < r->goal_count; g++) {
        r->goals[g].plane = r->numbers + g * each;
        r->goals[g].costs = r->goals[g].plane + inputs + 1;
    }
    return el_sweep_make(&r->sweep, &r->program, kernel);
}

/* Moves boxes from the stack to the lanes, repeating the last, and bounds the goals that they need.
 */
static void sweep(run *r)
{
    el_swarm *swarm = r->swarm;
    size_t count = swarm->count - swarm->given < EL_BOXES ? swarm->count - swarm->given : EL_BOXES;
    swarm->count -= r->batch.count = count;
    memcpy(r->batch.boxes, el_swarm_box(swarm, swarm->count),
           count * el_small_box_bytes(swarm->inputs));
    uint64_t open = 0;
    for (size_t lane = 0; lane < EL_BOXES; lane++) {
        const el_small_box *box = el_swarm_box(&r->batch, lane < count ? lane : count - 1);
        open |= box->open;
        for (size_t i = 0; i < swarm->inputs; i++) {
            r->sweep.variables[i].lo[lane] = box->ranges[i].lo;
            r->sweep.variables[i].hi[lane] = box->ranges[i].hi;
        }
    }
    el_sweep_relax(&r->sweep);
    for (size_t g = 0, first = r->program.row_count - r->goal_count; g < r->goal_count; g++) {
        goal *own = &r->goals[g];
        memset(own->weight, 0, sizeof own->weight);
        if (own->clauses & open)
            el_sweep_plane(&r->sweep, first + g, own->plane, own->greatest, own->costs);
    }
}

/* The bound of a clause in one lane, or -1 if it is closed. `clipped` gets the points that are
 * left. */
static double bound_clause(run *r, el_clause clause, size_t lane, el_itv *clipped)
{
    size_t inputs = r->swarm->inputs, count = clause.end - clause.first;
    double least = INFINITY, unused[EL_SWARM_LIMIT];
    for (size_t v = clause.first; v < clause.end; v++) {
        double greatest = r->goals[r->goal_of[v]].greatest[lane];
        if (greatest <= 0 && el_v_holds(r->problem, v, greatest))
            return -1;
        least = el_lesser(greatest, least);
    }
    for (size_t k = 0; k < count; k++) {
        const goal *own = &r->goals[r->goal_of[clause.first + k]];
        for (size_t i = 0; i < inputs; i++)
            r->slopes[k * inputs + i] = own->plane[i][lane];
        r->intercepts[k] = own->plane[inputs][lane];
    }
    memcpy(clipped, el_swarm_box(&r->batch, lane)->ranges, inputs * sizeof *clipped);
    el_planes planes = {count, inputs, r->slopes, r->intercepts};
    bool open =
        el_clip_box(planes, clipped) && !(count > 1 && el_planes_exclude(planes, clipped, unused));
    return open ? least : -1;
}

/* Closes the clauses that a lane proves, and shrinks its box to what the others need. A row that is
 * nearer to closing its clause weighs more in the choice of a split. */
static void close_clauses(run *r, size_t lane)
{
    el_small_box *box = el_swarm_box(&r->batch, lane);
    el_itv kept[EL_SWARM_LIMIT], clipped[EL_SWARM_LIMIT];
    double worst = -1;
    for (uint64_t left = box->open; left; left &= left - 1) {
        el_clause clause = r->clauses[__builtin_ctzll(left)];
        double bound = bound_clause(r, clause, lane, clipped);
        if (bound < 0) {
            box->open &= ~(left & -left);
            continue;
        }
        for (size_t i = 0; i < r->swarm->inputs; i++)
            kept[i] = worst < 0 ? clipped[i] : el_itv_join(kept[i], clipped[i]);
        worst = el_greater(bound, worst);
        for (size_t v = clause.first; v < clause.end; v++) {
            goal *own = &r->goals[r->goal_of[v]];
            own->weight[lane] += (bound + 0x1p-500) / (own->greatest[lane] + 0x1p-500);
        }
    }
    if (box->open)
        memcpy(box->ranges, kept, r->swarm->inputs * sizeof *kept);
    box->bound = el_lesser(worst, box->bound);
}

static void score(run *r)
{
    size_t inputs = r->swarm->inputs, open_count = r->program.open_count;
    uint64_t open = 0;
    for (size_t lane = 0; lane < r->batch.count; lane++)
        open |= el_swarm_box(&r->batch, lane)->open;
    memset(r->sweep.costs, 0, open_count * sizeof(el_per_box));
    memset(r->scores, 0, inputs * sizeof(el_per_box));
    for (const goal *own = r->goals; own < r->goals + r->goal_count; own++) {
        for (size_t j = 0; own->clauses & open && j < open_count; j++)
            for (size_t lane = 0; lane < EL_BOXES; lane++)
                r->sweep.costs[j][lane] += own->weight[lane] * own->costs[j][lane];
        for (size_t i = 0; own->clauses & open && i < inputs; i++)
            for (size_t lane = 0; lane < EL_BOXES; lane++)
                r->scores[i][lane] +=
                    SLOPE_SHARE * own->weight[lane] * fabs(own->plane[i][lane]) *
                    (r->sweep.variables[i].hi[lane] - r->sweep.variables[i].lo[lane]);
    }
    el_sweep_blame(&r->sweep, r->scores);
}

static el_status push(el_swarm *swarm, const el_small_box *box, bool give_up)
{
    el_small_box *top = el_swarm_push(swarm);
    size_t bytes = el_small_box_bytes(swarm->inputs);
    if (top && give_up)
        top = el_swarm_box(
            swarm, (memmove(top, el_swarm_box(swarm, swarm->given), bytes), swarm->given++));
    return top && memcpy(top, box, bytes) ? EL_OK : EL_ERROR_MEMORY;
}

static el_status halve(run *r, size_t lane)
{
    el_swarm *swarm = r->swarm;
    el_small_box *box = el_swarm_box(&r->batch, lane);
    el_itv halves[2], tried[2];
    size_t best = EL_NONE;
    double most = -1;
    for (size_t i = 0; box->depth < MOST_DEPTH * swarm->inputs && i < swarm->inputs; i++) {
        const el_ranges *swept = &r->sweep.variables[i];
        double width = box->ranges[i].hi - box->ranges[i].lo;
        double gain =
            width > 0 ? r->scores[i][lane] * width / (swept->hi[lane] - swept->lo[lane]) : -1;
        if (gain > most &&
            el_region_split(r->problem->region, swarm->coordinates[i], box->ranges[i], tried)) {
            best = i;
            most = gain;
            memcpy(halves, tried, sizeof halves);
        }
    }
    if (best == EL_NONE)
        return push(swarm, box, true);
    el_status status = EL_OK;
    box->depth++;
    box->share /= 2;
    for (int k = 0; status == EL_OK && k < 2; k++, swarm->made++) {
        box->ranges[best] = halves[k];
        status = push(swarm, box, false);
    }
    return status;
}

static el_status hunt(run *r, const el_region *region)
{
    size_t count = 0;
    for (size_t lane = 0; lane < r->batch.count; lane++) {
        const el_small_box *box = el_swarm_box(&r->batch, lane);
        double *point = r->points + count * region->dimension;
        for (size_t i = 0; box->open && i < region->dimension; i++)
            point[i] = region->coordinates[i].lo;
        for (size_t i = 0; box->open && i < r->swarm->inputs; i++)
            point[r->swarm->coordinates[i]] = el_itv_middle(box->ranges[i]);
        count += box->open != 0;
    }
    return el_problem_try(r->problem, count, r->points, NULL);
}

static el_status step(run *r, const el_region *region, bool hunts)
{
    sweep(r);
    r->swarm->sweeps++;
    bool faulted = el_sweep_faulted();
    for (size_t lane = 0; !faulted && lane < r->batch.count; lane++)
        close_clauses(r, lane);
    score(r);
    el_status status = hunts ? hunt(r, region) : EL_OK;
    for (size_t lane = 0; status == EL_OK && lane < r->batch.count; lane++) {
        const el_small_box *box = el_swarm_box(&r->batch, lane);
        if (box->open)
            status = faulted ? push(r->swarm, box, true) : halve(r, lane);
    }
    return status;
}

static el_status grow(run *r, const el_region *region, double until)
{
    el_swarm *swarm = r->swarm;
    el_status status = EL_OK;
    for (size_t at = 0; at < swarm->count; at++)
        el_swarm_box(swarm, at)->open = UINT64_MAX >> (EL_SWARM_LIMIT - r->clause_count);
    for (size_t sweeps = 1;
         status == EL_OK && swarm->given < swarm->count && swarm->given < MOST_GIVEN; sweeps++) {
        status = step(r, region, r->problem->hunt && sweeps % HUNT_EVERY == 0);
        if (r->problem->pause || el_now() >= until || el_stop_reached(r->problem->options.stop))
            break;
    }
    return status;
}

el_status el_swarm_run(el_swarm *swarm, el_problem *problem, el_analysis *analysis,
                       const bool *open, double until)
{
    run r = {.swarm = swarm, .problem = problem};
    bool finite = false;
    el_status status = list_goals(&r, open);
    if (status == EL_OK)
        status = el_program_make(&r.program, analysis, swarm->inputs, swarm->coordinates,
                                 r.goal_count, r.v, &finite);
    if (status == EL_OK && finite && (status = furnish(&r, analysis->kernel)) == EL_OK)
        status = grow(&r, analysis->region, until);
    swarm->work = r.program.work;
    swarm->given = finite ? swarm->given : swarm->count;
    el_sweep_free(&r.sweep);
    el_program_free(&r.program);
    void *parts[] = {r.v, r.goal_of, r.goals, r.batch.boxes, r.numbers, r.slopes, r.points};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        free(parts[i]);
    return status;
}
