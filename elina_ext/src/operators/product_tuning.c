/* Alpha, beta and splits for a product. The readings are the entries of the left factors, and then
 * those of the right. The kernel needs every entry of a matrix, so either all are units or none. */
#include "operators/product.h"

/* Roundings of one term of a row or of the constant, besides those of the sums that it is in. */
enum { TERM_ROUNDINGS = 6 };

static size_t first_reading(const el_product *p, size_t k)
{
    return k ? p->batch * p->counts[0] : 0;
}

static size_t readings(const el_node *node)
{
    const el_product *p = node->data;
    return p->batch * (p->counts[0] + p->counts[1]);
}

static bool reading(const el_site *site, size_t index, el_reading *found)
{
    const el_product *p = site->node->data;
    uint32_t k = index >= first_reading(p, 1);
    *found = (el_reading){k, p->entries[k][index - first_reading(p, k)]};
    return ((const el_product_state *)site->layer->state)->relaxed;
}

static bool shape(const el_site *site, size_t index, el_part part, el_shape *made)
{
    const el_product *p = site->node->data;
    size_t k = index >= first_reading(p, 1);
    el_itv x = part.range;
    /* Halving a factor takes about half of its terms' gaps away. */
    double gap = (x.hi - x.lo) / 4;
    *made = (el_shape){.part = part, .gaps = {gap, gap},
                       .exact = !el_varies(site->type, x) ||
                                !el_product_relaxes(site, k, index - first_reading(p, k))};
    el_store(site->type, &made->fields, EL_POLYGON_HI, -x.lo);
    double lo = -el_load(site->type, &made->fields, EL_POLYGON_HI);
    el_store(site->type, &made->fields, EL_POLYGON_LO, lo);
    el_store(site->type, &made->fields, EL_POLYGON_HI, x.hi);
    return isfinite(lo) && isfinite(el_load(site->type, &made->fields, EL_POLYGON_HI));
}

static bool all_tuned(const el_site *site, const el_tuner *tuner, const uint32_t *units)
{
    for (size_t i = 0, count = readings(site->node); i < count; i++)
        if (units[i] == EL_NO_UNIT || !tuner->polygons[units[i]].fields)
            return false;
    return true;
}

/* Memory for the kernel's view of one matrix. */
typedef struct {
    el_matrices matrices;
    el_entry *entries;
    void **results;
    el_patch *work;
    size_t index; /* in the batch */
} view;

static bool make_view(const el_site *site, view *v)
{
    const el_product *p = site->node->data;
    size_t entries = p->counts[0] + p->counts[1];
    v->entries = el_workspace_scratch(site->space, EL_SCRATCH_NUMBERS,
                                      entries * sizeof(el_entry) +
                                          p->rows * p->columns * sizeof(void *));
    if (!v->entries || !(v->work = el_patch_new(site->space, entries * EL_ENTRY_SLOTS)))
        return false;
    v->results = (void **)(v->entries + entries);
    v->matrices = (el_matrices){p->rows, p->inner, p->columns, v->entries,
                                v->entries + p->counts[0], v->results};
    return true;
}

/* Shows the matrix that slot `first` of the rows is in, and returns the slot after its last. */
static size_t show(const el_site *site, el_tuner *tuner, const uint32_t *units,
                   const el_patch *rows, size_t first, view *v)
{
    const el_product *p = site->node->data;
    size_t size = p->rows * p->columns, end = el_matrix_end(p, rows, first), at = 0;
    v->index = rows->neurons[first] / size;
    memset(v->results, 0, size * sizeof *v->results);
    for (size_t s = first; s < end; s++)
        v->results[rows->neurons[s] - v->index * size] = el_slot(site->space, rows, s);
    for (size_t k = 0; k < 2; k++)
        for (size_t e = 0; e < p->counts[k]; e++, at++) {
            uint32_t unit = units[first_reading(p, k) + v->index * p->counts[k] + e];
            v->entries[at] = (el_entry){tuner->polygons[unit], el_parameters(tuner, unit), NULL,
                                        el_slot(site->space, v->work, at * EL_ENTRY_SLOTS)};
        }
    return end;
}

/* Adds what the kernel's rounding, and a runtime's, can cost. Its rows over each side and its sum
 * of centres are each off by at most a growth times `size`, which every lane's range is within. */
static bool charge(const el_site *site, const el_patch *rows, double *constant)
{
    const el_product *p = site->node->data;
    const el_product_state *state = site->layer->state;
    el_itv *charges =
        el_workspace_scratch(site->space, EL_SCRATCH_NUMBERS, rows->count * sizeof *charges);
    double growth =
        el_growth(p->rows + p->inner + p->columns + TERM_ROUNDINGS, el_unit(site->type));
    double underflow = 8 * (double)p->inner * el_tiny(site->type) *
                       (site->sources[0]->peak + site->sources[1]->peak + 1);
    for (size_t s = 0; charges && s < rows->count; s++) {
        double size = state->sizes[rows->neurons[s]];
        double cost = el_times(4 * growth, size) + underflow + el_product_runtime_error(site, size);
        charges[s] = (el_itv){-cost, cost};
    }
    if (charges)
        site->space->kernel->concretise(site->space->lanes, rows->count, NULL, rows->values,
                                        charges, EL_GREATEST, constant);
    return charges;
}

static void backward_untuned(const el_site *site, const el_patch *rows, el_patch *out[],
                             double *constant)
{
    site->space->kernel->concretise(site->space->lanes, rows->count, rows->neurons, rows->values,
                                    site->layer->intercepts, EL_GREATEST, constant);
    site->node->op->backward(site, rows, out, NULL);
}

static void backward(const el_site *site, el_tuner *tuner, const uint32_t *units,
                     const el_patch *rows, el_patch *out[], double *constant)
{
    if (!all_tuned(site, tuner, units)) {
        backward_untuned(site, rows, out, constant);
        return;
    }
    const el_product *p = site->node->data;
    el_workspace *space = site->space;
    const uint32_t *slots[2];
    view v;
    out[0] = el_product_sources(space, site->node, 0, rows, site->live[0], true, &slots[0]);
    slots[0] = out[0] ? el_patch_slots(space, out[0], site->node->source_sizes[0], EL_SCRATCH_OTHER)
                      : NULL;
    out[1] = el_product_sources(space, site->node, 1, rows, site->live[1], true, &slots[1]);
    if (!slots[0] || !out[1] || !charge(site, rows, constant) || !make_view(site, &v)) {
        out[0] = NULL;
        return;
    }
    double spare = el_growth(p->repeats + 2, el_unit(site->type));
    for (size_t s = 0; s < rows->count;) {
        s = show(site, tuner, units, rows, s, &v);
        space->kernel->tune_product(space->lanes, &v.matrices, spare, constant);
        for (size_t k = 0, at = 0; k < 2; k++)
            for (size_t e = 0; e < p->counts[k]; e++, at++) {
                uint32_t slot = slots[k][p->entries[k][v.index * p->counts[k] + e]];
                if (slot != EL_NO_SLOT)
                    space->kernel->add(space->lanes, v.entries[at].work,
                                       el_slot(space, out[k], slot), el_slot(space, out[k], slot));
            }
    }
    el_patch_release(space, v.work);
}

static el_status follow(const el_site *site, el_tuner *tuner, const uint32_t *units,
                        const el_patch *const in[], el_patch *rows)
{
    if (!all_tuned(site, tuner, units))
        return el_follow_lines(site, in, rows);
    const el_product *p = site->node->data;
    el_workspace *space = site->space;
    const size_t *widths = site->node->source_sizes;
    const uint32_t *slots[] = {el_patch_slots(space, in[0], widths[0], EL_SCRATCH_INDEX),
                               el_patch_slots(space, in[1], widths[1], EL_SCRATCH_RUNS)};
    view v;
    if (!slots[0] || !slots[1] || !make_view(site, &v))
        return EL_ERROR_MEMORY;
    for (size_t s = 0; s < rows->count;) {
        s = show(site, tuner, units, rows, s, &v);
        for (size_t k = 0, at = 0; k < 2; k++)
            for (size_t e = 0; e < p->counts[k]; e++, at++) {
                uint32_t slot = slots[k][p->entries[k][v.index * p->counts[k] + e]];
                v.entries[at].value =
                    slot == EL_NO_SLOT ? el_zero_slot : el_slot(space, in[k], slot);
            }
        space->kernel->follow_product(space->lanes, &v.matrices, &tuner->pace);
    }
    el_patch_release(space, v.work);
    return EL_OK;
}

static double gain(const el_site *site, size_t index, const el_shape *shape, double weight,
                   double position)
{
    /* Both factors of a term gain alike, so the one that has been split less goes first. */
    (void)position;
    el_reading r;
    reading(site, index, &r);
    el_itv whole = site->sources[r.source]->bounds[r.neuron], x = shape->part.range;
    return weight * shape->gaps.hi * sqrt((x.hi - x.lo) / (whole.hi - whole.lo));
}

static size_t split(const el_site *site, size_t index, const el_shape *shape, size_t most,
                    el_part parts[])
{
    (void)site, (void)index, (void)most;
    return el_cut_part(shape->part, 1, (double[]){el_itv_middle(shape->part.range)}, parts);
}

const el_tuning el_product_tuning = {
    .readings = readings, .reading = reading, .shape = shape, .backward = backward,
    .follow = follow, .gain = gain, .split = split,
};
