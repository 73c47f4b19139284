/* A matrix in compressed rows: scaling, shifting, reordering, padding, averaging. */
#include "graph/network.h"
#include "graph/rounding.h"
#include "numbers/branchless.h"
#include "operators/affine.h"
#include "operators/pattern.h"

/* A batch normalisation that a runtime folds away adds, takes a root, divides and multiplies. */
enum { ROUNDINGS_OF_A_SCALE = 4 };

/* A lower bound within this share of the upper one may have been pushed past zero by a charge. */
static const double NEAR_ZERO = 0x1p-10;

typedef struct {
    el_affine_data affine;
    el_pattern pattern;
    bool diagonal;
    double *weight_tails, *bias_tails; /* see el_network_set_tails */
} sparse;

static el_compressed matrix(const sparse *data, el_type type, const uint32_t *slots)
{
    return (el_compressed){data->pattern.starts, data->pattern.columns,
                           data->affine.weights[type].values, slots};
}

static el_patch *transpose(el_workspace *space, const el_node *node, const el_patch *rows,
                           const bool *live)
{
    const sparse *data = node->data;
    el_compressed m = matrix(data, space->kernel->type, NULL);
    el_patch *out = data->diagonal
                        ? el_patch_like(space, rows)
                        : el_pattern_sources(space, node, data->pattern, rows, live, &m.slots);
    if (out && data->diagonal)
        space->kernel->rescale(space->lanes, rows->count, rows->neurons, m.weights, rows->values,
                               out->values);
    else if (out)
        space->kernel->scatter(space->lanes, rows->count, rows->neurons, &m, rows->values,
                               out->values);
    return out;
}

static el_status multiply(el_workspace *space, const el_node *node, const el_patch *source,
                          el_patch *out)
{
    el_compressed m = matrix(node->data, space->kernel->type, NULL);
    if (source->count < node->source_sizes[0] &&
        !(m.slots = el_patch_slots(space, source, node->source_sizes[0], EL_SCRATCH_INDEX)))
        return EL_ERROR_MEMORY;
    space->kernel->gather(space->lanes, out->count, out->neurons, &m, source->values, out->values);
    return EL_OK;
}

static el_status evaluate(el_workspace *space, const el_node *node, const el_patch *const in[],
                          el_patch *out)
{
    el_status status = multiply(space, node, in[0], out);
    el_add_bias(space, node, out);
    return status;
}

static void gradient(el_workspace *space, const el_node *node, const el_patch *const in[],
                     const el_patch *rows, el_patch *out[])
{
    (void)in;
    out[0] = transpose(space, node, rows, NULL);
}

static bool defers(const el_node *node, const bool *wanted, bool *source_wanted)
{
    const el_pattern *pattern = &((const sparse *)node->data)->pattern;
    for (size_t i = 0; node->rescales && i < node->size; i++)
        if (wanted[i] && pattern->starts[i] < pattern->starts[i + 1])
            source_wanted[pattern->columns[pattern->starts[i]]] = true;
    return node->rescales;
}

/* Signs and dead neurons follow no pattern, so neither takes a branch: a sign picks an index, and
 * a dead neuron reads zeros. */
EL_INLINE void sum_rows(el_type type, size_t size, el_compressed m, const el_patch *spreads,
                        double (*sums)[EL_SPREAD_COUNT])
{
    static const double zeros[EL_SPREAD_COUNT];
    for (size_t i = 0; i < size; i++) {
        double hi = 0, neg_lo = 0, magnitude = 0, exposure = 0;
        for (size_t t = m.starts[i]; t < m.starts[i + 1]; t++) {
            size_t slot = m.slots[m.columns[t]];
            const void *choices[] = {
                zeros, (const char *)spreads->values +
                           slot * (slot != EL_NO_SLOT) * EL_SPREAD_COUNT * el_bytes(type)};
            const void *x = choices[slot != EL_NO_SLOT];
            double w = el_load(type, m.weights, t);
            size_t rises = w > 0;
            hi += fabs(w) * el_load(type, x, EL_NEG_LO - rises);
            neg_lo += fabs(w) * el_load(type, x, EL_HI + rises);
            magnitude += fabs(w) * el_load(type, x, EL_MAGNITUDE);
            exposure += fabs(w) * el_load(type, x, EL_EXPOSURE);
        }
        sums[i][EL_HI] += hi;
        sums[i][EL_NEG_LO] += neg_lo;
        sums[i][EL_MAGNITUDE] += magnitude;
        sums[i][EL_EXPOSURE] += exposure;
    }
}

static el_status sum(const el_site *site, const el_patch *spreads, double (*sums)[EL_SPREAD_COUNT])
{
    _Static_assert(EL_NEG_LO == EL_HI + 1, "a sign picks between two neighbours");
    const uint32_t *slots =
        el_patch_slots(site->space, spreads, site->node->source_sizes[0], EL_SCRATCH_INDEX);
    el_compressed m = matrix(site->node->data, site->type, slots);
    if (slots && site->type == EL_SINGLE)
        sum_rows(EL_SINGLE, site->node->size, m, spreads, sums);
    else if (slots)
        sum_rows(EL_DOUBLE, site->node->size, m, spreads, sums);
    return slots ? EL_OK : EL_ERROR_MEMORY;
}

/* Each term is off by a share of itself, and not of the greatest that it could be. Where none can
 * be far below zero, as in a variance, that keeps the sum inside the domain of a root or a
 * quotient. */
static void keep_positive(const el_site *site, size_t i)
{
    const sparse *data = site->node->data;
    const el_weights *weights = &data->affine.weights[EL_DOUBLE];
    el_drift drift = site->runtime ? data->affine.drift : (el_drift){0};
    double runtime = el_runtime_growth(site), share = weights->relative + drift.relative;
    share += runtime + runtime * share;
    if (!(share < 1) || drift.absolute > 0)
        return;
    /* Bounds on minus the least sum of the terms that are positive, and of the others. */
    double bias =
        data->affine.bias_error[i] + (drift.bias ? drift.bias[i] : 0) - data->affine.bias[i];
    double gains = el_lesser(bias, 0), losses = el_greater(bias, 0);
    for (size_t t = data->pattern.starts[i]; t < data->pattern.starts[i + 1]; t++) {
        double w = ((const double *)weights->values)[t];
        el_itv x = site->sources[0]->bounds[data->pattern.columns[t]];
        double negated = w == 0 ? 0 : -w * (w > 0 ? x.lo : x.hi);
        *(negated < 0 ? &gains : &losses) += negated;
    }
    losses += el_times(losses, share) + (site->runtime ? el_range_error(site) : 0);
    el_narrow(site, i, (el_itv){-(gains * -(share - 1) + losses), INFINITY});
}

static el_status enclose(const el_site *site)
{
    el_status status = el_affine_enclose(site, sum);
    for (size_t i = 0; status == EL_OK && i < site->node->size; i++) {
        el_itv y = site->layer->bounds[i];
        if (y.hi > 0 && !(fabs(y.lo) > NEAR_ZERO * y.hi))
            keep_positive(site, i);
    }
    return status;
}

static void backward(const el_site *site, const el_patch *rows, el_patch *out[],
                     el_constants *constants)
{
    (void)constants;
    out[0] = transpose(site->space, site->node, rows, site->live[0]);
}

static el_status forward(const el_site *site, const el_patch *const in[], el_patch *out)
{
    return multiply(site->space, site->node, in[0], out);
}

static el_status follow(const el_site *site, const el_patch *const in[], el_patch *rows)
{
    return evaluate(site->space, site->node, in, rows);
}

static el_patch *touched(el_workspace *space, const el_node *node, const el_patch *const in[])
{
    const sparse *data = node->data;
    return data->diagonal ? el_patch_like(space, in[0])
                          : el_pattern_readers(space, node, data->pattern, in[0]);
}

/* A stored number within `error` of the true one, unless its tail says more. */
static el_twofold true_number(double stored, double error, const double *tails, size_t index)
{
    return tails ? (el_twofold){stored, tails[index], 0x1p-100 * fabs(stored)}
                 : (el_twofold){stored, 0, error};
}

static el_status twofold(el_workspace *space, const el_node *node, const el_twofold *const in[],
                         size_t first, size_t end, el_twofold *out)
{
    (void)space;
    const sparse *data = node->data;
    const el_weights *weights = &data->affine.weights[EL_DOUBLE];
    for (size_t i = first; i < end; i++) {
        out[i] = true_number(data->affine.bias[i], data->affine.bias_error[i], data->bias_tails, i);
        for (size_t t = data->pattern.starts[i]; t < data->pattern.starts[i + 1]; t++) {
            double stored = ((const double *)weights->values)[t];
            el_twofold w =
                true_number(stored, weights->relative * fabs(stored), data->weight_tails, t);
            el_twofold x = in[0][data->pattern.columns[t]], term = el_twofold_scale(x, w.head);
            if (w.tail != 0)
                term = el_twofold_add(term, el_twofold_scale(x, w.tail));
            term.radius += el_times(w.radius, el_itv_magnitude(el_twofold_range(x)));
            out[i] = el_twofold_add(out[i], term);
        }
    }
    return EL_OK;
}

static const el_operator el_op_sparse = {
    .name = "Sparse", .affine = true, .evaluate = evaluate, .gradient = gradient, .defers = defers,
    .enclose = enclose, .backward = backward, .forward = forward, .follow = follow,
    .touched = touched, .twofold = twofold,
};

static el_status pack(el_node *node, const el_node *source, const double *weights, el_affine affine)
{
    sparse *data = node->data;
    size_t count = data->pattern.starts[node->size];
    el_status status = count && !weights ? EL_ERROR_ARGUMENT : el_affine_start(node, count, affine);
    if (status != EL_OK)
        return status;
    /* Bits are compared, since the caller's environment may read a subnormal as zero. */
    static const double zero = 0;
    double *packed = data->affine.weights[EL_DOUBLE].values;
    node->folds = node->rescales = node->fan_in == 1;
    data->affine.copies =
        node->rescales && !data->affine.biased && !memcmp(&affine.weight_error, &zero, sizeof zero);
    data->diagonal = node->rescales && count == node->size && count == source->size;
    for (size_t t = 0; t < count; t++) {
        packed[t] = weights[t];
        data->affine.copies &= weights[t] == 1;
        data->diagonal &= data->pattern.columns[t] == t;
    }
    node->fused = node->rescales ? source->fused + 1 : node->fan_in;
    node->added[0] = data->affine.copies ? 0 : ROUNDINGS_OF_A_SCALE;
    return el_affine_finish(node, count);
}

el_status el_network_add_sparse(el_network *network, size_t source, el_grid grid,
                                const size_t *starts, const size_t *columns, const double *weights,
                                el_affine affine)
{
    el_node *node = NULL;
    el_status status = el_node_new(network, &el_op_sparse, 1, &source, grid, &node);
    if (status == EL_OK && !(node->data = el_node_alloc(node, sizeof(sparse))))
        status = EL_ERROR_MEMORY;
    if (status == EL_OK)
        status = el_pattern_pack(node, &((sparse *)node->data)->pattern, starts, columns, 0);
    if (status == EL_OK)
        status = pack(node, network->nodes[source], weights, affine);
    return el_network_finish(network, node, status);
}

static el_status copy_tails(el_node *node, const double *tails, size_t count, double **copy)
{
    if (!el_all_finite(tails, count))
        return EL_ERROR_NOT_FINITE;
    *copy = tails ? el_node_alloc(node, count * sizeof *tails) : NULL;
    if (*copy)
        memcpy(*copy, tails, count * sizeof *tails);
    return tails && !*copy ? EL_ERROR_MEMORY : EL_OK;
}

el_status el_network_set_tails(el_network *network, const double *weights, const double *bias)
{
    sparse *data = el_last_data(network, &el_op_sparse);
    if (!data)
        return EL_ERROR_ARGUMENT;
    el_node *node = network->nodes[el_last_node(network)];
    el_status status =
        copy_tails(node, weights, data->pattern.starts[node->size], &data->weight_tails);
    return status == EL_OK ? copy_tails(node, bias, node->size, &data->bias_tails) : status;
}
