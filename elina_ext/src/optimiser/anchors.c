/* A row of N is the mean of the planes above and below an argument. They come from walks along
 * parallel lines, with which the two differ least. Their difference goes into the offset. */
#include "optimiser/anchors.h"

#include "domains/blocks.h"
#include "domains/walk.h"
#include "graph/rounding.h"

#include <stdlib.h>

/* With fewer varying inputs a box is better split. With more, the anchors would fill the caches. */
enum { FEWEST_INPUTS = 16, MOST_INPUTS = 1 << 15 };
/* An offset that is this share of an argument's range leaves the anchor little to gain. */
static const double MOST_SLACK = 0.3;
/* N may have this many weights for each multiply-add of the network, and always this many. */
static const double WEIGHTS_FOR_WORK = 0.5, FREE_WEIGHTS = 1e5;
/* A dense product is about this many times faster for each weight. */
static const double DENSE_SPEED = 3;
/* A piece is halved while its lines are this share of the first gap apart. */
static const double FINE_GAP = 0.04;
/* Numbers within this factor of 1 keep every heuristic clear of overflow. */
static const double MODERATE = 0x1p40;

typedef struct {
    el_anchors *made;
    const el_units *units;
    el_analysis *parallel;
    size_t room; /* for weights */
} task;

void el_anchors_free(el_anchors *a)
{
    void *parts[] = {a->all,     a->firsts,  a->neg_scales, a->neg_centres, a->starts,
                     a->columns, a->weights, a->magnitudes, a->slots, a->varying_inputs};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        free(parts[i]);
    *a = (el_anchors){0};
}

static double radius_of(el_itv x, double centre)
{
    return el_greater(x.hi - centre, centre - x.lo);
}

/* The scales are float32 numbers, rounded down. An input that hardly varies is left out of N. */
static void scale_inputs(el_anchors *a, el_type type, const el_itv *box)
{
    for (uint32_t i = 0; i < a->inputs; i++) {
        double centre = el_itv_middle(box[i]), radius = radius_of(box[i], centre);
        bool varies = radius > 1 / MODERATE && el_varies(type, box[i]);
        el_store(type, a->neg_scales, i, varies ? (float)(-1 / radius) : 0);
        a->neg_centres[i] = el_itv_point(-centre);
        a->underflow += 4 * el_tiny(type) * (1 + radius);
        a->varying_inputs[a->varying] = i;
        a->slots[i] = varies ? (uint32_t)a->varying++ : EL_NO_SLOT;
    }
}

static double gap_of(el_relaxation lines, el_itv x)
{
    return (lines.above.slope - lines.below.slope) * el_itv_middle(x) + lines.above.intercept -
           lines.below.intercept;
}

/* Halves the piece with the widest gap, again and again. False if the lines are of no use. */
static bool cut_into_pieces(el_anchored *n, el_function f, el_itv z, double error)
{
    el_relaxation lines[EL_MOST_PIECES] = {el_relax(f, 0, z)};
    double *ends = memcpy(n->ends, &z, sizeof z), fine = FINE_GAP * gap_of(lines[0], z);
    for (n->pieces = 1; n->pieces < EL_MOST_PIECES; n->pieces++) {
        size_t worst = 0;
        double widest = 0;
        for (size_t k = 0; k < n->pieces; k++) {
            double gap = gap_of(lines[k], (el_itv){ends[k], ends[k + 1]});
            worst = gap > widest ? k : worst;
            widest = el_greater(gap, widest);
        }
        double at = el_split_point(f, (el_itv){ends[worst], ends[worst + 1]});
        if (!(widest > fine && ends[worst] < at && at < ends[worst + 1]))
            break;
        memmove(ends + worst + 1, ends + worst, (n->pieces + 1 - worst) * sizeof *ends);
        memmove(lines + worst + 1, lines + worst, (n->pieces - worst) * sizeof *lines);
        ends[worst + 1] = at;
        for (size_t k = worst; k < worst + 2; k++)
            lines[k] = el_relax(f, 0, (el_itv){ends[k], ends[k + 1]});
    }
    bool moderate = true;
    for (size_t k = 0; k < n->pieces; k++) {
        n->slopes[k] = (el_itv){lines[k].below.slope, lines[k].above.slope};
        n->intercepts[k] =
            el_itv_widen((el_itv){lines[k].below.intercept, lines[k].above.intercept}, error);
        moderate &= fabs(n->slopes[k].lo) + fabs(n->slopes[k].hi) + fabs(n->intercepts[k].lo) +
                        fabs(n->intercepts[k].hi) <
                    MODERATE;
        n->bends_up |= k && n->slopes[k].hi > n->slopes[k - 1].hi;
        n->bends_down |= k && n->slopes[k].lo < n->slopes[k - 1].lo;
    }
    return moderate && (n->bends_up || n->bends_down);
}

/* Writes the next row of N, from the lanes of an argument and of minus it, and returns its end. */
static size_t write_row(el_anchors *a, el_anchored *n, const el_walk *walk, const size_t lanes[2])
{
    const el_patch *rows = walk->rows[0];
    el_type type = walk->analysis->kernel->type;
    double over[2] = {walk->constants.upper[lanes[0]], walk->constants.upper[lanes[1]]};
    size_t first = a->starts[a->count], end = first;
    for (size_t s = 0; rows && s < rows->count; s++) {
        uint32_t i = rows->neurons[s];
        double scale = -el_load(type, a->neg_scales, i), centre = -a->neg_centres[i].lo;
        double b[2] = {el_patch_get(walk->space, rows, s, lanes[0]),
                       el_patch_get(walk->space, rows, s, lanes[1])};
        double wanted = scale > 0 ? (b[0] - b[1]) / (2 * scale) : 0;
        double weight = fabs(wanted) > 1 / MODERATE && fabs(wanted) < MODERATE ? (float)wanted : 0;
        double radius = radius_of(walk->analysis->layers[0].bounds[i], centre);
        for (int side = 0; side < 2; side++) {
            double slope = (side ? -weight : weight) * scale; /* Exact, as both are float32. */
            over[side] += b[side] * centre + el_greater(b[side] - slope, slope - b[side]) * radius;
        }
        a->columns[end] = i;
        el_store(type, a->weights, end, weight);
        end += weight != 0;
        n->norm += fabs(weight);
    }
    double rounding = el_growth(a->inputs + 1, el_unit(type)) * n->norm +
                      4 * (double)a->inputs * el_tiny(type);
    n->offset = el_itv_widen((el_itv){-over[1], over[0]}, rounding);
    return end;
}

static void consider(task *t, size_t unit, const el_walk *walk, const size_t lanes[2])
{
    el_anchors *a = t->made;
    const el_unit_record *record = &t->units->all[unit];
    el_site site = el_unit_site(t->units, unit);
    el_anchored *n = &a->all[a->count];
    el_itv z = site.sources[0]->bounds[record->index];
    *n = (el_anchored){.unit = (uint32_t)unit, .neuron = (uint32_t)record->index,
                       .magnitude = el_itv_magnitude(site.layer->bounds[record->index])};
    if (a->starts[a->count] + a->inputs > t->room ||
        !(walk->constants.upper[lanes[0]] < MODERATE) ||
        !(walk->constants.upper[lanes[1]] < MODERATE))
        return;
    size_t end = write_row(a, n, walk, lanes);
    const el_operator *op = site.node->op;
    if (end - a->starts[a->count] > 1 && n->offset.hi - n->offset.lo < MOST_SLACK * (z.hi - z.lo) &&
        z.hi - z.lo > 1 / MODERATE && n->magnitude + el_itv_magnitude(z) + n->norm < MODERATE &&
        cut_into_pieces(n, op->function(site.node, n->neuron), z,
                        site.runtime ? op->runtime_error(site.node, n->neuron, z) : 0))
        a->starts[++a->count] = (uint32_t)end;
}

/* Considers the units first <= unit < end, which are those of one node. */
static el_status add_node(task *t, size_t first, size_t end, size_t source)
{
    el_status status = EL_OK;
    while (status == EL_OK && first < end &&
           t->made->starts[t->made->count] + t->made->inputs <= t->room) {
        uint32_t neurons[EL_MAX_LANES / 2];
        size_t units[EL_MAX_LANES / 2], count = 0;
        for (; first < end && 2 * count < t->parallel->kernel->max_lanes; first++) {
            units[count] = first;
            neurons[count] = (uint32_t)t->units->all[first].index;
            count += t->units->all[first].usable && !t->units->all[first].shape.exact;
        }
        if (!count)
            break;
        el_walk walk;
        el_walk_begin(&walk, t->parallel, 0, source, 2 * count);
        status = el_walk_add(&walk, source, el_unit_rows(walk.space, neurons, count, true));
        if (status == EL_OK)
            status = el_walk_run(&walk, 0);
        for (size_t k = 0; status == EL_OK && k < count; k++)
            consider(t, units[k], &walk, (size_t[]){k, count + k});
    }
    return status;
}

/* Gives the parallel analysis the present bounds, up to a node. */
static el_status reach(task *t, size_t node)
{
    el_status status = EL_OK;
    for (el_analysis *p = t->parallel; status == EL_OK && p->analysed <= node; p->analysed++) {
        el_open_node(p, t->units->analysis->layers[p->analysed].bounds);
        status = el_enclose_node(p, p->analysed);
    }
    return status;
}

/* The slack only grows with depth, so the first node that gives nothing is the last. */
static el_status choose(task *t, bool first_only)
{
    const el_units *units = t->units;
    el_anchors *a = t->made;
    el_status status = EL_OK;
    bool goes_on = true, past_a_function = false;
    for (size_t n = 0, end = 0; n < units->analysis->network->count; a->firsts[++n] = a->count) {
        const el_node *node = units->analysis->network->nodes[n];
        size_t first = end, source = node->sources[0];
        while (end < units->count && units->all[end].node == n)
            end++;
        goes_on &= !(first_only && past_a_function);
        past_a_function |= n > 0 && node->op->function;
        if (!goes_on || first == end || !node->op->function ||
            units->analysis->network->nodes[source]->is_box ||
            el_is_step(node->op->function(node, 0)))
            continue;
        status = reach(t, source);
        if (status == EL_OK && t->parallel->spoiled == EL_NONE)
            status = add_node(t, first, end, source);
        goes_on = status == EL_OK && a->count > a->firsts[n];
    }
    return status;
}

/* Makes |N|, and stores both densely if that is faster. */
static el_status finish(el_anchors *a, el_type type)
{
    size_t terms = a->starts[a->count];
    if (DENSE_SPEED * (double)terms > (double)(a->count * a->inputs)) {
        void *dense = calloc(a->count * a->inputs + EL_MAX_WIDTH, el_bytes(type));
        for (size_t k = 0; dense && k < a->count; k++)
            for (size_t at = a->starts[k]; at < a->starts[k + 1]; at++)
                el_store(type, dense, k * a->inputs + a->columns[at],
                         el_load(type, a->weights, at));
        free(a->weights);
        free(a->starts);
        a->weights = dense;
        a->starts = NULL;
        terms = a->count * a->inputs;
    }
    if (!a->weights || !(a->magnitudes = calloc(terms + EL_MAX_WIDTH, el_bytes(type))))
        return EL_ERROR_MEMORY;
    for (size_t at = 0; at < terms; at++)
        el_store(type, a->magnitudes, at, fabs(el_load(type, a->weights, at)));
    return EL_OK;
}

static bool furnish(el_anchors *a, const el_units *units, size_t room)
{
    size_t bytes = el_bytes(units->analysis->kernel->type);
    a->all = malloc((units->count + 1) * sizeof *a->all);
    a->firsts = calloc(units->analysis->network->count + 1, sizeof *a->firsts);
    a->neg_scales = malloc(a->inputs * bytes);
    a->neg_centres = malloc(a->inputs * sizeof *a->neg_centres);
    a->starts = calloc(units->count + 1, sizeof *a->starts);
    a->columns = malloc((room + 1) * sizeof *a->columns);
    a->weights = malloc((room + 1) * bytes);
    a->varying_inputs = malloc((a->inputs + 1) * sizeof *a->varying_inputs);
    a->slots = malloc(a->inputs * sizeof *a->slots);
    return a->slots && a->all && a->firsts && a->neg_scales && a->neg_centres && a->starts &&
           a->columns && a->weights && a->varying_inputs;
}

el_status el_anchors_make(el_anchors *a, const el_units *units, bool first_only)
{
    const el_analysis *analysis = units->analysis;
    const el_network *network = analysis->network;
    el_type type = analysis->kernel->type;
    el_anchors_free(a);
    size_t inputs = network->nodes[0]->size;
    if (inputs < FEWEST_INPUTS || inputs > MOST_INPUTS || analysis->spoiled != EL_NONE ||
        analysis->empty || analysis->layers[0].unbounded || analysis->layers[0].peak > MODERATE ||
        !el_region_is_box(analysis->region))
        return EL_OK;
    double room = FREE_WEIGHTS + WEIGHTS_FOR_WORK * network->nodes[el_last_node(network)]->work;
    task t = {a, units, NULL, (size_t)el_lesser(room, (double)(units->count * inputs)) + inputs};
    el_options options = analysis->options;
    options.relaxation = EL_RELAX_PARALLEL;
    a->inputs = inputs;
    el_status status = t.room < UINT32_MAX && furnish(a, units, t.room)
                           ? el_analysis_make(network, &options, type, &t.parallel)
                           : EL_ERROR_MEMORY;
    if (status == EL_OK) {
        el_analysis_start(t.parallel, analysis->region);
        scale_inputs(a, type, t.parallel->layers[0].bounds);
    }
    if (status == EL_OK && a->varying >= FEWEST_INPUTS)
        status = choose(&t, first_only);
    if (status == EL_OK && a->count)
        status = finish(a, type);
    el_analysis_free(t.parallel);
    if (status != EL_OK || !a->count)
        el_anchors_free(a);
    return status;
}

void el_anchors_times(const el_anchors *a, const el_workspace *space, bool magnitudes, size_t count,
                      const uint32_t *listed, const void *in, void *out)
{
    const void *weights = magnitudes ? a->magnitudes : a->weights;
    if (a->starts) {
        el_compressed matrix = {a->starts, a->columns, weights, a->slots};
        space->kernel->gather(space->lanes, count, listed, &matrix, in, out);
        return;
    }
    el_terms terms = {weights, &(el_run){0, a->varying, 0}, 1, a->varying_inputs, 1, in};
    space->kernel->product(space->lanes, &terms, count, listed, 0, a->inputs, out);
}

el_patch *el_anchors_pull(const el_anchors *a, el_workspace *space, size_t count,
                          const uint32_t *listed, const void *in)
{
    el_patch *out;
    if (!a->starts) {
        if (!(out = el_patch_new(space, a->varying)))
            return NULL;
        memcpy(out->neurons, a->varying_inputs, (out->count = a->varying) * sizeof(uint32_t));
        el_terms terms = {a->magnitudes, &(el_run){0, count, 0}, 1,
                          listed,        (ptrdiff_t)a->inputs,   in};
        space->kernel->product(space->lanes, &terms, out->count, out->neurons, 0, 1, out->values);
        return out;
    }
    el_collector read;
    if (!el_collect_begin(space, &read, a->inputs, NULL))
        return NULL;
    for (size_t s = 0; s < count; s++)
        for (size_t at = a->starts[listed[s]]; at < a->starts[listed[s] + 1]; at++)
            el_collect(&read, a->columns[at]);
    if ((out = el_collect_end(space, &read))) {
        el_compressed matrix = {a->starts, a->columns, a->magnitudes, read.slots};
        space->kernel->scatter(space->lanes, count, listed, &matrix, in, out->values);
    }
    return out;
}
