/* Every unstable neuron is scored. The best few are screened, each in one cheap pass, and only the
 * winner's parts are optimised, from their parent's alpha and beta. */
#include "search/neurons.h"

#include "search/leaf.h"
#include "support/parallel.h"

#include <stdlib.h>

enum {
    CANDIDATES = 8,
    HUNT_EVERY = 8, /* batches; their corners change slowly */
    FAINT_DEPTH = 4 /* a bound that is within the noise by chance seldom stays so this long */
};

static const el_schedule SCREENING = {1, 0.08, 0.05, false}, FOR_A_PART = {10, 0.08, 0.05, true};

/* The state of a leaf. */
typedef struct {
    size_t generation, epoch; /* of the units that it speaks of */
    size_t faint;             /* how many branches in a row had a bound within the noise */
    double boldness;
    size_t anchor_bytes; /* at the end */
    size_t candidate_count;
    uint32_t candidates[CANDIDATES]; /* units, the most promising first */
    double weights[];                /* of the clause's rows; then floats [unit][EL_TUNED_COUNT] */
} leaf;

typedef struct {
    el_problem *problem;
    el_clause clause;
    double noise;
    el_path *paths; /* one for each thread */
    atomic_size_t batches;
} task;

typedef struct {
    size_t unstable;
    el_part whole, parts[EL_MAX_PARTS];
} option;

/* A branch and the lanes of its parts. With no option it is bounded again, in one lane. */
typedef struct {
    el_branch *branch;
    const leaf *state; /* or NULL */
    size_t lane, parts, option_count, chosen;
    double cost; /* of the chosen option */
    option options[CANDIDATES];
} family;

static float *tuned_of(const task *t, const leaf *state)
{
    return (float *)(state->weights + (t->clause.end - t->clause.first));
}

static int8_t *anchor_of(const task *t, const leaf *state)
{
    return (int8_t *)(tuned_of(t, state) + t->problem->units.count * EL_TUNED_COUNT);
}

static const el_tuning *tuning_of(const el_units *units, size_t unit)
{
    return units->analysis->network->nodes[units->all[unit].node]->op->tuning;
}

/* What a split of a neuron should gain in a lane, or -1 if it has none or that is below `bar`.
 * *best is the unit that gains most. */
static double score(el_optimiser *optimiser, const el_path *path, size_t unstable, size_t lane,
                    double bar, uint32_t *best)
{
    const el_units *units = optimiser->units;
    const el_unstable *u = &units->unstable[unstable];
    double total = 0, most = -1;
    for (size_t at = u->first; at < u->end; at++) {
        uint32_t unit = units->readers[at];
        const el_unit_record *record = &units->all[unit];
        if (!record->usable || record->shape.exact)
            continue;
        const el_shape *shape = path->is_split[unstable] ? el_shape_on(optimiser->shapes, units,
                                                                       unit, path->parts[unstable])
                                                         : &record->shape;
        double weight = el_parameter(optimiser, unit, EL_WEIGHT, lane);
        double reach = 2 * fabs(weight) * (weight > 0 ? shape->gaps.hi : shape->gaps.lo);
        if (shape->exact || reach * (double)(u->end - u->first) < bar)
            continue;
        el_site site = el_unit_site(units, unit);
        double gain = tuning_of(units, unit)
                          ->gain(&site, record->index, shape, weight,
                                 el_parameter(optimiser, unit, EL_POSITION, lane));
        gain = el_greater(gain, 0);
        total += gain;
        *best = gain > most ? unit : *best;
        most = el_greater(gain, most);
    }
    return most < 0 ? -1 : total;
}

static void choose_candidates(el_optimiser *optimiser, const el_path *path, size_t lane,
                              leaf *state)
{
    double scores[CANDIDATES];
    for (size_t unstable = 0; unstable < optimiser->units->unstable_count; unstable++) {
        size_t at = state->candidate_count;
        uint32_t unit = 0;
        double bar = at == CANDIDATES ? scores[at - 1] : 0;
        double gain = score(optimiser, path, unstable, lane, bar, &unit);
        if (!(gain >= bar))
            continue;
        if (at == CANDIDATES)
            at--;
        else
            state->candidate_count++;
        for (; at > 0 && scores[at - 1] < gain; at--) {
            scores[at] = scores[at - 1];
            state->candidates[at] = state->candidates[at - 1];
        }
        scores[at] = gain;
        state->candidates[at] = unit;
    }
}

static void plan(el_optimiser *optimiser, const el_path *path, size_t most, family *f)
{
    const el_units *units = optimiser->units;
    for (size_t k = 0; f->state && k < f->state->candidate_count && f->option_count < most; k++) {
        size_t unit = f->state->candidates[k];
        option *next = &f->options[f->option_count];
        next->unstable = units->all[unit].unstable;
        next->whole = el_path_part(path, units, next->unstable);
        if (!units->all[unit].usable)
            continue;
        const el_shape *shape = el_shape_on(optimiser->shapes, units, unit, next->whole);
        el_site site = el_unit_site(units, unit);
        f->option_count +=
            !shape->exact &&
            tuning_of(units, unit)->split(&site, units->all[unit].index, shape, 2, next->parts) ==
                2;
    }
    f->parts = f->option_count ? 2 : 1;
}

static void load_parameters(const task *t, el_optimiser *optimiser, const family *families,
                            size_t count)
{
    el_tuner *tuner = &optimiser->tuner;
    for (size_t unit = 0; unit < optimiser->units->count; unit++) {
        void *parameters = el_parameters(tuner, unit);
        for (const family *f = families; f < families + count; f++) {
            const float *tuned = f->state ? tuned_of(t, f->state) + unit * EL_TUNED_COUNT : NULL;
            for (size_t k = 0; tuned && k < EL_TUNED_COUNT; k++)
                for (size_t lane = f->lane; lane < f->lane + f->parts; lane++)
                    el_store(tuner->type, parameters, (EL_BEST + k) * tuner->lanes + lane,
                             tuned[k]);
        }
    }
    for (const family *f = families; f < families + count; f++)
        for (size_t k = 0; f->state && k < f->parts * optimiser->longest; k++)
            optimiser->weights[f->lane * optimiser->longest + k].best =
                f->state->weights[k % optimiser->longest];
    for (const family *f = families; f < families + count; f++)
        for (size_t lane = f->lane; f->state && lane < f->lane + f->parts; lane++) {
            optimiser->boldness[lane] = f->state->boldness;
            if (f->state->anchor_bytes && optimiser->anchoring.anchors)
                el_anchoring_load(&optimiser->anchoring, lane, anchor_of(t, f->state));
        }
    el_optimiser_rewind(optimiser);
}

/* Gives a family's lanes the parts of an option, or with `undo` the whole again. */
static el_status apply(el_optimiser *optimiser, const family *f, size_t which, bool undo)
{
    el_status status = EL_OK;
    for (size_t p = 0; status == EL_OK && which < f->option_count && p < f->parts; p++) {
        const option *o = &f->options[which];
        status = el_optimiser_restrict(optimiser, o->unstable, f->lane + p,
                                       undo ? o->whole : o->parts[p]);
    }
    return status;
}

/* A tree grows about exponentially with the bound, so the worse part counts most. */
static double cost_of(const family *f, const double *bounds)
{
    double cost = 0;
    for (size_t lane = f->lane; lane < f->lane + f->parts; lane++) {
        double left = el_lesser(bounds[lane], f->branch->bound);
        cost += left < 0 ? 0 : left * left + 0x1p-1000;
    }
    return cost;
}

static el_status screen(el_optimiser *optimiser, family *families, size_t count)
{
    size_t most = 0;
    for (size_t k = 0; k < count; k++)
        most = families[k].option_count > most ? families[k].option_count : most;
    el_status status = EL_OK;
    for (size_t which = 0; status == EL_OK && most > 1 && which < most; which++) {
        double bounds[EL_MAX_LANES];
        for (size_t k = 0; status == EL_OK && k < count; k++)
            status = apply(optimiser, &families[k], which, false);
        if (status == EL_OK)
            status = el_optimiser_try(optimiser, SCREENING, bounds);
        for (family *f = families; status == EL_OK && f < families + count; f++) {
            if (which < f->option_count && (which == 0 || cost_of(f, bounds) < f->cost)) {
                f->chosen = which;
                f->cost = cost_of(f, bounds);
            }
            status = apply(optimiser, f, which, true);
        }
    }
    for (size_t k = 0; status == EL_OK && k < count; k++)
        status = apply(optimiser, &families[k], families[k].chosen, false);
    return status;
}

/* A closed leaf keeps the parameters that closed it. An open one keeps the latest: at a kink of the
 * bound no step leads down, so from the best ones its children might never move. */
static void save_parameters(const task *t, el_optimiser *optimiser, size_t count,
                            const size_t *lanes, el_branch *const *children)
{
    el_tuner *tuner = &optimiser->tuner;
    for (size_t unit = 0; count && unit < optimiser->units->count; unit++) {
        const void *parameters = el_parameters(tuner, unit);
        for (size_t c = 0; c < count; c++) {
            float *tuned = tuned_of(t, children[c]->state) + unit * EL_TUNED_COUNT;
            size_t from = children[c]->fate == EL_CLOSED ? EL_BEST : 0;
            for (size_t k = 0; k < EL_TUNED_COUNT; k++)
                tuned[k] =
                    (float)el_load(tuner->type, parameters, (from + k) * tuner->lanes + lanes[c]);
        }
    }
    for (size_t c = 0; optimiser->anchoring.anchors && c < count; c++)
        el_anchoring_save(&optimiser->anchoring, lanes[c], anchor_of(t, children[c]->state));
    for (size_t c = 0; c < count; c++)
        for (size_t k = 0; k < optimiser->longest; k++) {
            const el_weight *w = &optimiser->weights[lanes[c] * optimiser->longest + k];
            ((leaf *)children[c]->state)->weights[k] =
                children[c]->fate == EL_CLOSED ? w->best : w->value;
        }
}

static el_branch *make_child(const task *t, size_t worker, const family *f, size_t part,
                             el_branch **made)
{
    el_optimiser *optimiser = &t->problem->optimisers[worker];
    const el_units *units = optimiser->units;
    el_split split = {.node = EL_NO_SPLIT};
    if (f->option_count) {
        const option *o = &f->options[f->chosen];
        split = (el_split){units->unstable[o->unstable].node, units->unstable[o->unstable].neuron,
                           o->parts[part]};
    }
    double bound = el_lesser(optimiser->best[f->lane + part], f->branch->bound);
    size_t anchor_bytes = el_anchoring_bytes(&optimiser->anchoring);
    size_t bytes = sizeof(leaf) + anchor_bytes + optimiser->longest * sizeof(double) +
                   units->count * EL_TUNED_COUNT * sizeof(float);
    el_branch *child = el_branch_new(made, f->branch, split, 1 / (double)f->parts,
                                     bound < 0 ? 0 : bytes);
    if (!child)
        return NULL;
    child->urgency = child->bound = bound;
    size_t faint = bound < t->noise ? (f->state ? f->state->faint : 0) + 1 : 0;
    if (child->state)
        *(leaf *)child->state = (leaf){units->generation, units->epoch, faint,
                                       optimiser->boldness[f->lane + part], anchor_bytes, 0, {0}};
    child->fate = bound < 0                                  ? EL_CLOSED
                  : faint > FAINT_DEPTH || bound == INFINITY ? EL_STUCK
                                                             : EL_OPEN;
    if (child->fate == EL_OPEN && el_path_read(&t->paths[worker], units, child))
        choose_candidates(optimiser, &t->paths[worker], f->lane + part, child->state);
    el_status status =
        el_record_branch(t->problem->recorder, optimiser, f->lane + part, child, part);
    return status == EL_OK ? child : NULL;
}

static el_status hunt(task *t, el_optimiser *optimiser, size_t count, const size_t *lanes)
{
    double *points = malloc(count * t->problem->region->dimension * sizeof *points);
    el_status status =
        points ? el_optimiser_corners(optimiser, count, lanes, points) : EL_ERROR_MEMORY;
    if (status == EL_OK)
        status = el_problem_try(t->problem, count, points, NULL);
    free(points);
    return status;
}

static el_status make_children(task *t, size_t worker, const family *families, size_t count,
                               el_branch **made)
{
    el_branch *kept[EL_MAX_LANES];
    size_t lanes[EL_MAX_LANES], kept_count = 0;
    for (const family *f = families; f < families + count; f++) {
        for (size_t part = 0; part < f->parts; part++) {
            if (!(kept[kept_count] = make_child(t, worker, f, part, made)))
                return EL_ERROR_MEMORY;
            lanes[kept_count] = f->lane + part;
            kept_count += kept[kept_count]->state != NULL;
        }
        f->branch->fate = EL_SPLIT;
    }
    el_optimiser *optimiser = &t->problem->optimisers[worker];
    save_parameters(t, optimiser, kept_count, lanes, kept);
    bool hunts = kept_count && t->problem->hunt && t->batches++ % HUNT_EVERY == 0;
    return hunts ? hunt(t, optimiser, kept_count, lanes) : EL_OK;
}

/* Settles a branch that needs no lanes, or else plans its family. */
static el_status prepare(task *t, size_t worker, el_branch *branch, family *f)
{
    el_optimiser *optimiser = &t->problem->optimisers[worker];
    const leaf *state = branch->state;
    f->branch = branch;
    f->state = state && state->generation == optimiser->units->generation ? state : NULL;
    f->parts = f->option_count = f->chosen = 0;
    if (!el_path_read(&t->paths[worker], optimiser->units, branch)) {
        branch->fate = EL_CLOSED;
        return EL_OK;
    }
    plan(optimiser, &t->paths[worker],
         t->problem->without & EL_SEARCH_NO_SCREENING ? 1 : CANDIDATES, f);
    if (f->option_count || !f->state || f->state->epoch != optimiser->units->epoch)
        return EL_OK;
    bool closed = false;
    el_status status =
        el_solve_leaf(t->problem, optimiser, t->clause, branch, &t->paths[worker], &closed);
    branch->fate = closed ? EL_CLOSED : EL_STUCK;
    f->parts = 0;
    return status;
}

static el_status bound(void *context, size_t worker, size_t count, el_branch *const *branches,
                       el_branch **made)
{
    task *t = context;
    el_optimiser *optimiser = &t->problem->optimisers[worker];
    family families[EL_MAX_LANES / 2];
    el_goal goal = {0};
    size_t family_count = 0;
    el_status status = EL_OK;
    for (size_t k = 0; status == EL_OK && k < count; k++) {
        family *f = &families[family_count];
        status = prepare(t, worker, branches[k], f);
        f->lane = goal.count;
        family_count += f->parts > 0;
        for (size_t p = 0; p < f->parts; p++)
            goal.clauses[goal.count++] = t->clause;
    }
    if (status != EL_OK || !family_count ||
        (status = el_optimiser_begin(optimiser, &goal)) != EL_OK)
        return status;
    load_parameters(t, optimiser, families, family_count);
    for (const family *f = families; status == EL_OK && f < families + family_count; f++) {
        el_path_read(&t->paths[worker], optimiser->units, f->branch);
        status = el_path_apply(&t->paths[worker], optimiser, f->lane, f->parts);
    }
    if (status == EL_OK)
        status = screen(optimiser, families, family_count);
    if (status == EL_OK)
        status = el_optimiser_run(optimiser, FOR_A_PART);
    return status == EL_OK ? make_children(t, worker, families, family_count, made) : status;
}

el_status el_split_neurons(el_problem *problem, el_clause clause, double noise, el_tree *tree,
                           size_t branches, double until)
{
    size_t threads = el_thread_count(&problem->options);
    task t = {problem, clause, noise, calloc(threads, sizeof(el_path)), 0};
    el_status status = t.paths ? EL_OK : EL_ERROR_MEMORY;
    for (size_t i = 0; status == EL_OK && i < threads; i++) {
        status = el_path_make(&t.paths[i], &problem->units);
        if (status == EL_OK)
            status = el_optimiser_begin(&problem->optimisers[i], &(el_goal){0});
    }
    if (status == EL_OK && !tree->planted)
        status =
            el_tree_plant(tree, el_branch_new(NULL, NULL, (el_split){.node = EL_NO_SPLIT}, 1, 0));
    el_executor executor = {problem->analysis->kernel->max_lanes / 2, &t, bound};
    if (status == EL_OK)
        status = el_tree_grow(tree, &executor, threads, branches, until, &problem->pause);
    for (size_t i = 0; t.paths && i < threads; i++)
        el_path_free(&t.paths[i]);
    free(t.paths);
    return status;
}
