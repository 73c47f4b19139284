/* The greatest neuron in each window of the source. */
#include "graph/network.h"
#include "graph/rounding.h"
#include "operators/pattern.h"

#include <stdlib.h>

/* The lines below and above a neuron, and the source neurons that carry them. */
typedef struct {
    el_itv slopes;
    uint32_t below, above;
} lines;

typedef struct {
    const uint32_t *members;
    size_t count;
} window;

static window window_of(const el_node *node, size_t neuron)
{
    const el_pattern *pattern = node->data;
    return (window){pattern->columns + pattern->starts[neuron],
                    pattern->starts[neuron + 1] - pattern->starts[neuron]};
}

/* The greatest value in each lane, and the neuron that has it. NaN wins. */
static void take_greatest(const el_workspace *space, window w, const el_patch *source,
                          double *values, uint32_t *winners)
{
    double x[EL_MAX_LANES];
    for (size_t t = 0; t < w.count; t++) {
        space->kernel->widen(space->lanes, el_slot(space, source, w.members[t]), x);
        for (size_t lane = 0; lane < space->lanes; lane++) {
            bool wins = t == 0 || x[lane] > values[lane] || isnan(x[lane]);
            values[lane] = wins ? x[lane] : values[lane];
            winners[lane] = wins ? w.members[t] : winners[lane];
        }
    }
}

static el_status evaluate(el_workspace *space, const el_node *node, const el_patch *const in[],
                          el_patch *out)
{
    double values[EL_MAX_LANES] = {0};
    uint32_t winners[EL_MAX_LANES] = {0};
    for (size_t i = 0; i < node->size; i++) {
        take_greatest(space, window_of(node, i), in[0], values, winners);
        space->kernel->narrow(space->lanes, values, el_slot(space, out, i));
    }
    return EL_OK;
}

static void gradient(el_workspace *space, const el_node *node, const el_patch *const in[],
                     const el_patch *rows, el_patch *out[])
{
    const uint32_t *slots;
    double values[EL_MAX_LANES] = {0};
    uint32_t winners[EL_MAX_LANES] = {0};
    out[0] = el_pattern_sources(space, node, *(el_pattern *)node->data, rows, NULL, &slots);
    for (size_t s = 0; out[0] && s < rows->count; s++) {
        take_greatest(space, window_of(node, rows->neurons[s]), in[0], values, winners);
        for (size_t lane = 0; lane < space->lanes; lane++)
            el_patch_set(space, out[0], slots[winners[lane]], lane,
                         el_patch_get(space, out[0], slots[winners[lane]], lane) +
                             el_patch_get(space, rows, s, lane));
    }
}

/* The member with the greatest lower bound. Only those that can pass that bound compete with it. */
static uint32_t safest(window w, const el_itv *x)
{
    uint32_t best = w.members[0];
    for (size_t t = 1; t < w.count; t++) {
        el_itv next = x[w.members[t]];
        if (next.lo > x[best].lo || (next.lo == x[best].lo && next.hi > x[best].hi))
            best = w.members[t];
    }
    return best;
}

static bool competes(uint32_t member, uint32_t safe, const el_itv *x)
{
    return member != safe && x[member].hi > x[safe].lo;
}

static void depends(const el_site *site, size_t k, bool *wanted)
{
    const el_itv *x = site->sources[k]->bounds;
    for (size_t i = 0; i < site->node->size; i++) {
        window w = window_of(site->node, i);
        uint32_t safe = safest(w, x);
        for (size_t t = 0; t < w.count; t++)
            if (competes(w.members[t], safe, x))
                wanted[w.members[t]] = wanted[safe] = true;
    }
}

static bool defers(const el_node *node, const bool *wanted, bool *source_wanted)
{
    for (size_t i = 0; i < node->size; i++) {
        window w = window_of(node, i);
        for (size_t t = 0; wanted[i] && t < w.count; t++)
            source_wanted[w.members[t]] = true;
    }
    return true;
}

/* For any k in [0, 1] and members p and q of the window,
 * k x[q] + (1 - k) lo[q] <= y <= k x[p] + max((1 - k) hi[p], the others' hi - k lo[p]). */
static el_relaxation relax(window w, const el_itv *x, bool parallel, lines *carriers)
{
    uint32_t highest = w.members[0], safe = safest(w, x), likeliest = w.members[0];
    for (size_t t = 1; t < w.count; t++) {
        el_itv next = x[w.members[t]];
        if (next.hi > x[highest].hi)
            highest = w.members[t];
        if (next.lo + next.hi > x[likeliest].lo + x[likeliest].hi)
            likeliest = w.members[t];
    }
    carriers->below = parallel ? safe : likeliest;
    carriers->above = parallel ? safe : highest;
    el_itv p = x[carriers->above], q = x[carriers->below];
    double others = p.lo;
    for (size_t t = 0; t < w.count; t++)
        if (w.members[t] != carriers->above && x[w.members[t]].hi > others)
            others = x[w.members[t]].hi;

    el_relaxation found = {{1, 0}, {1, 0}, {x[safe].lo, x[highest].hi}};
    if (others <= p.lo) {
        carriers->below = carriers->above;
        return found;
    }
    bool bounded = el_itv_magnitude(p) < INFINITY;
    double k = bounded && others < p.hi ? el_lesser((p.hi - others) / (p.hi - p.lo), 1) : 0;
    found.above = k > 0 ? (el_line){k, el_greater(p.hi + k * -p.hi, others + k * -p.lo)}
                        : (el_line){0, found.range.hi};
    if (parallel)
        found.below = k > 0 ? (el_line){k, -(k * q.lo - q.lo)} : (el_line){0, q.lo};
    return found;
}

static el_status enclose(const el_site *site)
{
    const el_itv *x = site->sources[0]->bounds;
    el_layer *layer = site->layer;
    bool parallel = layer->relaxation & EL_RELAX_PARALLEL;
    double rounding = el_growth(site->node->fan_out + 1, el_unit(site->type));
    for (size_t i = 0; i < site->node->size; i++) {
        lines *kept = (lines *)layer->state + i;
        el_relaxation found = relax(window_of(site->node, i), x, parallel, kept);
        double error = el_flush_error(site, found.range);
        double under = el_narrow_slope(site->type, &found.below.slope, rounding,
                                       el_itv_magnitude(x[kept->below]));
        double over = el_narrow_slope(site->type, &found.above.slope, rounding,
                                      el_itv_magnitude(x[kept->above]));
        el_narrow(site, i, el_itv_widen(found.range, error));
        layer->intercepts[i] = el_itv_widen(
            (el_itv){-(under - found.below.intercept), found.above.intercept + over}, error);
        kept->slopes = (el_itv){found.below.slope, found.above.slope};
    }
    layer->one_sided = !parallel;
    layer->underflow = el_underflow(site, 0);
    return EL_OK;
}

static void backward(const el_site *site, const el_patch *rows, el_patch *out[],
                     el_constants *constants)
{
    (void)constants;
    el_workspace *space = site->space;
    const lines *all = site->layer->state;
    el_collector read;
    out[0] = NULL;
    if (!el_collect_begin(space, &read, site->node->source_sizes[0], site->live[0]))
        return;
    for (size_t s = 0; s < rows->count; s++) {
        el_collect(&read, all[rows->neurons[s]].below);
        el_collect(&read, all[rows->neurons[s]].above);
    }
    out[0] = el_collect_end(space, &read);
    for (size_t s = 0; out[0] && s < rows->count; s++) {
        const lines *own = &all[rows->neurons[s]];
        uint32_t below = read.slots[own->below], above = read.slots[own->above];
        if (below != EL_NO_SLOT)
            space->kernel->add_scaled(space->lanes, el_slot(space, rows, s),
                                      (el_itv){own->slopes.lo, 0}, el_slot(space, out[0], below));
        if (above != EL_NO_SLOT)
            space->kernel->add_scaled(space->lanes, el_slot(space, rows, s),
                                      (el_itv){0, own->slopes.hi}, el_slot(space, out[0], above));
    }
}

static el_status forward(const el_site *site, const el_patch *const in[], el_patch *out)
{
    const el_workspace *space = site->space;
    el_patch_clear(space, out);
    for (size_t s = 0; s < out->count; s++) {
        const lines *own = (const lines *)site->layer->state + out->neurons[s];
        space->kernel->add_scaled(space->lanes, el_patch_values(space, in[0], own->above),
                                  el_itv_point(own->slopes.hi), el_slot(space, out, s));
    }
    return EL_OK;
}

static el_status follow(const el_site *site, const el_patch *const in[], el_patch *rows)
{
    const el_workspace *space = site->space;
    for (size_t s = 0; s < rows->count; s++) {
        const lines *own = (const lines *)site->layer->state + rows->neurons[s];
        space->kernel->follow_lines(space->lanes, el_patch_values(space, in[0], own->below),
                                    el_patch_values(space, in[0], own->above), own->slopes,
                                    site->layer->intercepts[rows->neurons[s]],
                                    el_slot(space, rows, s));
    }
    return EL_OK;
}

static void blame(const el_site *site, size_t neuron, double coefficient,
                  void (*charge)(void *, el_reading, double), void *context)
{
    const lines *own = (const lines *)site->layer->state + neuron;
    const el_itv *x = site->sources[0]->bounds, intercepts = site->layer->intercepts[neuron];
    double gap = intercepts.hi - intercepts.lo + own->slopes.hi * el_itv_middle(x[own->above]) -
                 own->slopes.lo * el_itv_middle(x[own->below]);
    charge(context, (el_reading){0, own->above}, fabs(coefficient * gap) / 2);
    charge(context, (el_reading){0, own->below}, fabs(coefficient * gap) / 2);
}

static el_patch *touched(el_workspace *space, const el_node *node, const el_patch *const in[])
{
    return el_pattern_readers(space, node, *(const el_pattern *)node->data, in[0]);
}

static el_status twofold(el_workspace *space, const el_node *node, const el_twofold *const in[],
                         size_t first, size_t end, el_twofold *out)
{
    (void)space;
    for (size_t i = first; i < end; i++) {
        window w = window_of(node, i);
        double base = -INFINITY;
        for (size_t t = 0; t < w.count; t++)
            base = el_greater(in[0][w.members[t]].head, base);
        el_itv rest = {-INFINITY, -INFINITY};
        for (size_t t = 0; t < w.count; t++) {
            el_itv member = el_twofold_above(in[0][w.members[t]], base);
            rest = (el_itv){el_greater(member.lo, rest.lo), el_greater(member.hi, rest.hi)};
        }
        out[i] = el_twofold_of(base, rest);
    }
    return EL_OK;
}

/* The members that are still in the running, window after window. */
typedef struct {
    size_t windows, *starts, *members;
} field;

/* Appends a node whose neuron i is weights . source[columns], as for el_network_add_sparse. */
static el_status add_rows(el_network *network, size_t source, el_grid grid, const size_t *starts,
                          const size_t *columns, const double *weights)
{
    return el_network_add_sparse(network, source, grid, starts, columns, weights, (el_affine){0});
}

/* One round of pairs, each as max(a, b) = a + relu(b - a). `room` has space for five lists. */
static el_status play_round(el_network *network, size_t source, el_grid last_grid, field *f,
                            size_t *room, double *weights)
{
    size_t total = f->starts[f->windows], pairs = 0, kept = 0, first = network->count;
    size_t *evens = room, *paired = evens + total + 1, *counting = paired + total + 1;
    size_t *winners = counting + total + 1, *gains = winners + total + 1;
    for (size_t w = 0, t = 0; w < f->windows; f->starts[++w] = kept)
        for (size_t end = f->starts[w + 1]; t < end; kept++) {
            gains[kept] = pairs;
            winners[kept] = f->members[t++];
            if (t < end) {
                paired[2 * pairs] = winners[kept];
                paired[2 * pairs++ + 1] = f->members[t++];
            }
        }
    gains[kept] = pairs;
    for (size_t t = 0; t <= total; t++) {
        evens[t] = 2 * t;
        counting[t] = f->members[t] = t;
        weights[t] = t % 2 ? 1 : -1;
        weights[total + 1 + t] = 1;
    }
    const double *ones = weights + total + 1;
    el_grid grid = kept == f->windows ? last_grid : (el_grid){1, 1, kept};
    el_status status = add_rows(network, source, (el_grid){1, 1, pairs}, evens, paired, weights);
    if (status == EL_OK)
        status = el_network_add_activation(network, first, "Relu", NULL, 0);
    if (status == EL_OK)
        status = add_rows(network, first + 1, grid, gains, counting, ones);
    if (status == EL_OK)
        status = add_rows(network, source, grid, counting, winners, ones);
    return status == EL_OK ? el_network_add_sum(network, first + 3, first + 2) : status;
}

/* A tournament, so that a split falls on the difference of two members. Each Sum's allowance for a
 * runtime covers this node's. */
static el_status expand(const el_site *site, el_network *network, size_t source)
{
    const el_node *node = site->node;
    const el_itv *x = site->sources[0]->bounds;
    size_t most = ((const el_pattern *)node->data)->starts[node->size] + 1, count = 0;
    size_t *memory = malloc(7 * most * sizeof *memory);
    double *weights = malloc(2 * most * sizeof *weights);
    field f = {node->size, memory, memory + most};
    el_status status = memory && weights ? EL_OK : EL_ERROR_MEMORY;
    for (size_t i = 0; status == EL_OK && i < node->size; f.starts[++i] = count) {
        window w = window_of(node, i);
        uint32_t safe = safest(w, x);
        f.starts[i] = count;
        f.members[count++] = safe;
        for (size_t t = 0; t < w.count; t++)
            if (competes(w.members[t], safe, x))
                f.members[count++] = w.members[t];
    }
    for (; status == EL_OK && f.starts[f.windows] > f.windows; source = el_last_node(network))
        status = play_round(network, source, node->grid, &f, memory + 2 * most, weights);
    free(memory);
    free(weights);
    return status;
}

static const el_operator el_op_max = {
    .name = "Max", .evaluate = evaluate, .gradient = gradient, .depends = depends,
    .defers = defers, .enclose = enclose, .backward = backward, .forward = forward,
    .follow = follow, .blame = blame, .expand = expand, .touched = touched, .twofold = twofold,
};

el_status el_network_add_max(el_network *network, size_t source, el_grid grid, const size_t *starts,
                             const size_t *columns)
{
    el_node *node = NULL;
    el_status status = el_node_new(network, &el_op_max, 1, &source, grid, &node);
    if (status == EL_OK && !(node->data = el_node_alloc(node, sizeof(el_pattern))))
        status = EL_ERROR_MEMORY;
    if (status == EL_OK) {
        node->state_bytes = node->size * sizeof(lines);
        status = el_pattern_pack(node, node->data, starts, columns, 1);
    }
    return el_network_finish(network, node, status);
}
