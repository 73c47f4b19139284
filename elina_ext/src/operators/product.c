/* Products of two nodes: z = X Y, for a batch of matrices whose entries are neurons.
 *
 * With any centres cx and cy, x y = cy x + cx y - cx cy + (x - cx)(y - cy), and the last term is at
 * most rx ry either way. That pair of planes lies midway between McCormick's. One pass takes it for
 * matrices, and leans it for single numbers (product_planes.c). The optimiser may take any other
 * between them (kernels/tuned_product.h). */
#include "operators/product.h"

#include "graph/network.h"

#include <stdlib.h>

typedef el_product product;

/* For each neuron of source k: its centre in the kernel's type, and a bound on its distance. */
typedef struct {
    double centre, radius;
} disc;

static disc *discs(const el_site *site, size_t k)
{
    el_product_state *state = site->layer->state;
    return (disc *)(state->sizes + site->node->size) + (k ? site->node->source_sizes[0] : 0);
}

static bool is_elementwise(const product *p)
{
    return p->rows == 1 && p->inner == 1 && p->columns == 1;
}

/* If it is: the slopes of one result's planes on its two factors. */
static el_itv *slopes_of(const el_site *site, size_t neuron)
{
    return (el_itv *)(discs(site, 1) + site->node->source_sizes[1]) + 2 * neuron;
}

static el_status evaluate(el_workspace *space, const el_node *node, const el_patch *const in[],
                          el_patch *out)
{
    const product *p = node->data;
    el_patch_clear(space, out);
    for (size_t i = 0; i < node->size; i++) {
        el_factor_lists t = el_terms_of(p, i);
        for (size_t k = 0; k < p->inner; k++)
            space->kernel->add_product(space->lanes, el_slot(space, in[0], t.left[k]),
                                       el_slot(space, in[1], t.right[k * p->columns]),
                                       el_slot(space, out, i));
    }
    return EL_OK;
}

el_patch *el_product_sources(el_workspace *space, const el_node *node, size_t k,
                             const el_patch *rows, const bool *live, bool whole,
                             const uint32_t **slots)
{
    const product *p = node->data;
    el_collector read;
    if (!el_collect_begin(space, &read, node->source_sizes[k], live))
        return NULL;
    for (size_t s = 0; s < rows->count; s = whole ? el_matrix_end(p, rows, s) : s + 1) {
        el_factor_lists t = el_terms_of(p, rows->neurons[s]);
        size_t matrix = rows->neurons[s] / (p->rows * p->columns);
        const uint32_t *all = p->entries[k] + matrix * p->counts[k];
        for (size_t e = 0; e < (whole ? p->counts[k] : p->inner); e++)
            el_collect(&read, whole ? all[e] : k ? t.right[e * p->columns] : t.left[e]);
    }
    *slots = read.slots;
    return el_collect_end(space, &read);
}

static void gradient(el_workspace *space, const el_node *node, const el_patch *const in[],
                     const el_patch *rows, el_patch *out[])
{
    const product *p = node->data;
    for (size_t k = 0; k < 2; k++) {
        const uint32_t *slots;
        out[k] = el_product_sources(space, node, k, rows, NULL, false, &slots);
        for (size_t s = 0; out[k] && s < rows->count; s++) {
            el_factor_lists t = el_terms_of(p, rows->neurons[s]);
            for (size_t e = 0; e < p->inner; e++) {
                uint32_t pair[] = {t.left[e], t.right[e * p->columns]};
                space->kernel->add_product(space->lanes, el_slot(space, rows, s),
                                           el_slot(space, in[!k], pair[!k]),
                                           el_slot(space, out[k], slots[pair[k]]));
            }
        }
    }
}

bool el_product_relaxes(const el_site *site, size_t k, size_t e)
{
    const product *p = site->node->data;
    if (!el_varies(site->type, site->sources[k]->bounds[p->entries[k][e]]))
        return false;
    size_t matrix = e / p->counts[k], at = e % p->counts[k];
    const uint32_t *partners = p->entries[!k] + matrix * p->counts[!k] +
                               (k ? at / p->columns : at % p->inner * p->columns);
    for (size_t j = 0; j < (k ? p->rows : p->columns); j++)
        if (el_varies(site->type, site->sources[!k]->bounds[partners[k ? j * p->inner : j]]))
            return true;
    return false;
}

static void depends(const el_site *site, size_t k, bool *wanted)
{
    const product *p = site->node->data;
    for (size_t e = 0; e < p->batch * p->counts[k]; e++)
        wanted[p->entries[k][e]] |= el_product_relaxes(site, k, e);
}

static el_itv times(el_itv x, el_itv y)
{
    double ends[] = {x.lo, x.hi}, others[] = {y.lo, y.hi}, hi = -INFINITY, neg_lo = -INFINITY;
    for (int i = 0; i < 4; i++) {
        double a = ends[i / 2], b = others[i % 2];
        hi = el_greater(a == 0 || b == 0 ? 0 : a * b, hi);
        neg_lo = el_greater(a == 0 || b == 0 ? 0 : -a * b, neg_lo);
    }
    return (el_itv){-neg_lo, hi};
}

static void place_discs(const el_site *site, size_t k)
{
    for (size_t i = 0; i < site->node->source_sizes[k]; i++) {
        el_itv x = site->sources[k]->bounds[i];
        double centre = el_itv_is_bounded(x) ? el_itv_middle(x) : 0;
        el_narrow_slope(site->type, &centre, 0, 0);
        discs(site, k)[i] = (disc){centre, el_greater(x.hi - centre, centre - x.lo)};
    }
}

double el_product_runtime_error(const el_site *site, double size)
{
    double growth = el_runtime_growth(site);
    if (!site->runtime)
        return 0;
    return size < EL_RUNTIME_REACH && growth < 1 ? growth * size + el_range_error(site) : INFINITY;
}

/* Sets an elementwise result's planes. They start as the middle ones, whose intercepts are given.
 * Returns a bound on the sum, over both factors, of |slope| times magnitude. */
static double place_planes(const el_site *site, size_t neuron, el_itv *intercepts)
{
    el_factor_lists t = el_terms_of(site->node->data, neuron);
    el_itv factors[] = {site->sources[0]->bounds[*t.left], site->sources[1]->bounds[*t.right]};
    el_itv *slopes = slopes_of(site, neuron);
    slopes[0] = el_itv_point(discs(site, 1)[*t.right].centre);
    slopes[1] = el_itv_point(discs(site, 0)[*t.left].centre);
    if (!(site->layer->relaxation & EL_RELAX_PARALLEL))
        site->layer->one_sided |= el_lean_planes(site->type, factors, slopes, intercepts);
    return el_times(el_itv_magnitude(slopes[0]), el_itv_magnitude(factors[0])) +
           el_times(el_itv_magnitude(slopes[1]), el_itv_magnitude(factors[1]));
}

static el_status enclose(const el_site *site)
{
    const product *p = site->node->data;
    el_layer *layer = site->layer;
    el_product_state *state = layer->state;
    double growth = el_growth(site->node->fan_out + 1, el_unit(site->type));
    state->relaxed = false;
    for (size_t e = 0; !state->relaxed && e < p->batch * p->counts[0]; e++)
        state->relaxed = el_product_relaxes(site, 0, e);
    place_discs(site, 0);
    place_discs(site, 1);
    layer->reach =
        (double)p->inner * el_factor_of(site->sources[0]) * el_factor_of(site->sources[1]);
    for (size_t i = 0; i < site->node->size; i++) {
        el_factor_lists t = el_terms_of(p, i);
        el_itv range = {0, 0}, intercepts = {0, 0};
        double size = 0;
        for (size_t k = 0; k < p->inner; k++) {
            uint32_t left = t.left[k], right = t.right[k * p->columns];
            disc x = discs(site, 0)[left], y = discs(site, 1)[right];
            range = el_itv_add(
                range, times(site->sources[0]->bounds[left], site->sources[1]->bounds[right]));
            intercepts = el_itv_add(intercepts, el_itv_widen(el_itv_product(-x.centre, y.centre),
                                                             el_times(x.radius, y.radius)));
            size += el_times(fabs(x.centre) + x.radius, fabs(y.centre) + y.radius);
        }
        double linear = is_elementwise(p) ? place_planes(site, i, &intercepts) : 0;
        double error = el_product_runtime_error(site, size);
        double rounding = el_times(growth, el_greater(2 * size, linear));
        el_narrow(site, i, el_itv_widen(range, error));
        layer->intercepts[i] = el_itv_widen(intercepts, error + rounding);
        layer->noise += size < INFINITY ? rounding : 0;
        state->sizes[i] = size;
    }
    layer->underflow = el_underflow(site, 0) + el_underflow(site, 1);
    return EL_OK;
}

/* Adds to the rows over side k those of the slots first to end, which lie in one matrix. Each
 * entry's row is one sum, over the results of its own row or column. */
static void transpose_matrix(const el_site *site, size_t k, const el_patch *rows, size_t first,
                             size_t end, const uint32_t *slots, el_patch *out, void *memory)
{
    const product *p = site->node->data;
    const el_workspace *space = site->space;
    size_t size = p->rows * p->columns, matrix = rows->neurons[first] / size;
    size_t lines = k ? p->columns : p->rows, length = k ? p->rows : p->columns;
    const void **results = memory, **taken = results + size;
    size_t *places = (size_t *)(taken + length);
    void *weights = places + length;
    memset(results, 0, size * sizeof *results);
    for (size_t s = first; s < end; s++)
        results[rows->neurons[s] - matrix * size] = el_slot(space, rows, s);
    const uint32_t *own = p->entries[k] + matrix * p->counts[k];
    const uint32_t *other = p->entries[!k] + matrix * p->counts[!k];
    const disc *partners = discs(site, !k);
    for (size_t line = 0; line < lines; line++) {
        size_t count = 0;
        for (size_t j = 0; j < length; j++) {
            places[count] = j;
            taken[count] = results[k ? j * p->columns + line : line * p->columns + j];
            count += taken[count] != NULL;
        }
        for (size_t e = 0; count && e < p->inner; e++) {
            uint32_t slot = slots[own[k ? e * p->columns + line : line * p->inner + e]];
            if (slot == EL_NO_SLOT)
                continue;
            for (size_t t = 0; t < count; t++) {
                size_t at = k ? places[t] * p->inner + e : e * p->columns + places[t];
                el_store(site->type, weights, t, partners[other[at]].centre);
            }
            space->kernel->combine(space->lanes, count, taken, weights, el_slot(space, out, slot));
        }
    }
}

static void transpose_elements(const el_site *site, size_t k, const el_patch *rows,
                               const uint32_t *slots, el_patch *out)
{
    const product *p = site->node->data;
    const el_workspace *space = site->space;
    for (size_t s = 0; s < rows->count; s++) {
        uint32_t neuron = rows->neurons[s], slot = slots[p->entries[k][neuron]];
        if (slot != EL_NO_SLOT)
            space->kernel->add_scaled(space->lanes, el_slot(space, rows, s),
                                      slopes_of(site, neuron)[k], el_slot(space, out, slot));
    }
}

static void backward(const el_site *site, const el_patch *rows, el_patch *out[],
                     el_constants *constants)
{
    (void)constants;
    const product *p = site->node->data;
    size_t words = p->rows * p->columns + 3 * (p->rows + p->columns);
    void *memory = el_workspace_scratch(site->space, EL_SCRATCH_NUMBERS, words * sizeof(double));
    for (size_t k = 0; k < 2; k++) {
        const uint32_t *slots;
        out[k] = memory ? el_product_sources(site->space, site->node, k, rows, site->live[k], false,
                                             &slots)
                        : NULL;
        if (out[k] && is_elementwise(p))
            transpose_elements(site, k, rows, slots, out[k]);
        for (size_t s = 0, end; out[k] && !is_elementwise(p) && s < rows->count; s = end) {
            end = el_matrix_end(p, rows, s);
            transpose_matrix(site, k, rows, s, end, slots, out[k], memory);
        }
    }
}

static el_status forward(const el_site *site, const el_patch *const in[], el_patch *out)
{
    const product *p = site->node->data;
    el_workspace *space = site->space;
    const size_t *widths = site->node->source_sizes;
    const uint32_t *slots[] = {el_patch_slots(space, in[0], widths[0], EL_SCRATCH_INDEX),
                               el_patch_slots(space, in[1], widths[1], EL_SCRATCH_RUNS)};
    const void **taken =
        el_workspace_scratch(space, EL_SCRATCH_NUMBERS, 4 * p->inner * sizeof(double));
    if (!slots[0] || !slots[1] || !taken)
        return EL_ERROR_MEMORY;
    void *weights = taken + 2 * p->inner;
    el_patch_clear(space, out);
    for (size_t s = 0; s < out->count; s++) {
        el_factor_lists t = el_terms_of(p, out->neurons[s]);
        size_t count = 0;
        for (size_t e = 0; e < 2 * p->inner; e++) {
            size_t k = e % 2;
            uint32_t pair[] = {t.left[e / 2], t.right[e / 2 * p->columns]};
            if (slots[k][pair[k]] == EL_NO_SLOT)
                continue;
            el_store(site->type, weights, count,
                     is_elementwise(p) ? el_itv_middle(slopes_of(site, out->neurons[s])[k])
                                       : discs(site, !k)[pair[!k]].centre);
            taken[count++] = el_slot(space, in[k], slots[k][pair[k]]);
        }
        space->kernel->combine(space->lanes, count, taken, weights, el_slot(space, out, s));
    }
    return EL_OK;
}

static void blame(const el_site *site, size_t neuron, double coefficient,
                  void (*charge)(void *, el_reading, double), void *context)
{
    const product *p = site->node->data;
    el_factor_lists t = el_terms_of(p, neuron);
    for (size_t k = 0; k < p->inner; k++) {
        uint32_t left = t.left[k], right = t.right[k * p->columns];
        double area = discs(site, 0)[left].radius * discs(site, 1)[right].radius;
        charge(context, (el_reading){0, left}, fabs(coefficient) * area);
        charge(context, (el_reading){1, right}, fabs(coefficient) * area);
    }
}

static const el_operator el_op_product = {
    .name = "Product", .evaluate = evaluate, .gradient = gradient, .depends = depends,
    .enclose = enclose, .backward = backward, .forward = forward, .blame = blame,
    .tuning = &el_product_tuning, .boxwise = &el_product_boxwise,
};

static el_status pack_side(el_node *node, size_t k, const size_t *entries)
{
    product *p = node->data;
    size_t count = p->batch * p->counts[k];
    p->entries[k] = el_node_alloc(node, count * sizeof(uint32_t));
    uint32_t *uses = calloc(node->source_sizes[k], sizeof *uses);
    el_status status = p->entries[k] && uses ? EL_OK : EL_ERROR_MEMORY;
    for (size_t e = 0; status == EL_OK && e < count; e++) {
        p->entries[k][e] = (uint32_t)entries[e];
        if (entries[e] >= node->source_sizes[k])
            status = EL_ERROR_ARGUMENT;
        else if (++uses[entries[e]] > p->repeats)
            p->repeats = uses[entries[e]];
    }
    free(uses);
    return status;
}

static el_status pack(el_node *node, el_factors f)
{
    if (!f.left || !f.right || el_grid_size((el_grid){f.batch, f.rows, f.columns}) != node->size ||
        !el_grid_size((el_grid){f.batch, f.rows, f.inner}) ||
        !el_grid_size((el_grid){f.batch, f.inner, f.columns}))
        return EL_ERROR_ARGUMENT;
    product *p = node->data = el_node_alloc(node, sizeof *p);
    if (!p)
        return EL_ERROR_MEMORY;
    *p = (product){f.batch, f.rows, f.inner, f.columns,
                   .counts = {f.rows * f.inner, f.inner * f.columns}};
    el_status status = pack_side(node, 0, f.left);
    if (status == EL_OK)
        status = pack_side(node, 1, f.right);
    node->fused = node->fan_in = f.inner;
    node->fan_out = p->repeats * (f.rows > f.columns ? f.rows : f.columns);
    node->state_bytes = sizeof(el_product_state) + node->size * sizeof(double) +
                        (node->source_sizes[0] + node->source_sizes[1]) * sizeof(disc) +
                        (is_elementwise(p) ? 2 * node->size * sizeof(el_itv) : 0);
    return status;
}

el_status el_network_add_product(el_network *network, size_t left, size_t right, el_grid grid,
                                 el_factors factors)
{
    el_node *node = NULL;
    el_status status =
        el_node_new(network, &el_op_product, 2, (size_t[]){left, right}, grid, &node);
    if (status == EL_OK)
        status = pack(node, factors);
    return el_network_finish(network, node, status);
}
