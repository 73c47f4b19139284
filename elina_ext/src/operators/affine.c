#include "operators/affine.h"

#include "graph/network.h"
#include "graph/rounding.h"
#include "support/parallel.h"

/* The charge is a worst case. What the roundings really add up to is about this share of it. */
static const double USUAL_SHARE = 0.125;

/* Bits are compared, since the caller's environment may read a subnormal as zero. */
static bool copy_unless_zero(double *to, const double *from, size_t count)
{
    static const double zero = 0;
    size_t i = 0;
    while (from && i < count && !memcmp(&from[i], &zero, sizeof zero))
        i++;
    return from && i < count && memcpy(to, from, count * sizeof *to);
}

el_status el_affine_start(el_node *node, size_t count, el_affine affine)
{
    el_affine_data *data = node->data;
    if (!el_all_finite(affine.bias, node->size) || !el_all_finite(affine.bias_error, node->size))
        return EL_ERROR_NOT_FINITE;
    data->weights[EL_SINGLE].values = el_node_alloc(node, count * sizeof(float));
    data->weights[EL_DOUBLE].values = el_node_alloc(node, count * sizeof(double));
    data->weights[EL_DOUBLE].relative = affine.weight_error;
    data->bias = el_node_alloc(node, node->size * sizeof(double));
    data->bias_error = el_node_alloc(node, node->size * sizeof(double));
    if (!data->weights[EL_SINGLE].values || !data->weights[EL_DOUBLE].values || !data->bias ||
        !data->bias_error)
        return EL_ERROR_MEMORY;
    data->biased = copy_unless_zero(data->bias, affine.bias, node->size);
    data->biased |= copy_unless_zero(data->bias_error, affine.bias_error, node->size);
    data->drift = affine.drift;
    if (affine.drift.bias) {
        double *copy = el_node_alloc(node, node->size * sizeof *copy);
        if (!copy)
            return EL_ERROR_MEMORY;
        data->drift.bias = memcpy(copy, affine.drift.bias, node->size * sizeof *copy);
    }
    return EL_OK;
}

/* A job, since the caller's environment may read a negative subnormal as zero. */
static el_status measure_errors(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    const el_node *node = context;
    el_affine_data *data = node->data;
    const el_weights *weights = &data->weights[EL_DOUBLE];
    el_drift drift = data->drift;
    if (!(drift.relative >= 0 && drift.absolute >= 0 && drift.gain >= 0))
        return EL_ERROR_ARGUMENT;
    data->drifts = drift.bias || drift.relative || drift.absolute || drift.gain;
    double gain = el_greater(weights->largest, 1) * (1 + weights->relative + drift.relative);
    data->weight_gain = el_greater(gain, drift.gain) + drift.absolute;
    data->bias_gain = drift.gain;
    for (size_t i = 0; (data->biased || drift.bias) && i < node->size; i++) {
        double more = drift.bias ? drift.bias[i] : 0;
        if (!(more >= 0 && data->bias_error[i] >= 0))
            return EL_ERROR_ARGUMENT;
        more += fabs(data->bias[i]) + data->bias_error[i];
        data->bias_gain = el_greater(data->bias_gain, more);
    }
    return EL_OK;
}

el_status el_affine_finish(el_node *node, size_t count)
{
    el_status status = el_weights_narrow(((el_affine_data *)node->data)->weights, count);
    return status == EL_OK ? el_run_jobs(1, 1, measure_errors, node) : status;
}

void el_add_bias(const el_workspace *space, const el_node *node, el_patch *values)
{
    const el_affine_data *data = node->data;
    if (data->biased)
        space->kernel->shift(space->lanes, values->count, values->neurons, data->bias,
                             values->values);
}

/* Which numbers of each source neuron the sums are made from. An infinite one would spoil the
 * neurons that give it no weight, so a second round tells the others. */
typedef enum { FINITE_PARTS, INFINITE_PARTS } round_kind;

/* Coefficients are only ever rounded up, which can understate a row only where x is negative: its
 * exposure. A runtime's floor on the magnitude covers inputs that it flushes to zero. */
static inline void spread(const el_site *site, el_itv x, double out[EL_SPREAD_COUNT])
{
    out[EL_HI] = x.hi;
    out[EL_NEG_LO] = -x.lo;
    out[EL_MAGNITUDE] = el_itv_magnitude(x) + (site->runtime ? 0x1p-100 : 0);
    out[EL_EXPOSURE] = site->mirrored ? el_itv_magnitude(x) : x.lo < 0 ? -x.lo : 0;
}

static el_status sum_round(const el_site *site, el_affine_sums sum, round_kind kind,
                           double (*sums)[EL_SPREAD_COUNT])
{
    const el_layer *source = site->sources[0];
    size_t size = site->node->source_sizes[0];
    size_t bytes = size * EL_SPREAD_COUNT * el_bytes(site->type);
    char *memory =
        el_workspace_scratch(site->space, EL_SCRATCH_OTHER, bytes + size * sizeof(uint32_t));
    if (!memory)
        return EL_ERROR_MEMORY;
    el_patch *spreads = &(el_patch){.values = memory, .neurons = (uint32_t *)(memory + bytes)};
    for (size_t i = 0; i < size; i++) {
        double x[EL_SPREAD_COUNT];
        spread(site, source->bounds[i], x);
        for (int k = 0; source->unbounded && k < EL_SPREAD_COUNT; k++)
            x[k] = kind == INFINITE_PARTS ? x[k] == INFINITY : x[k] == INFINITY ? 0 : x[k];
        for (int k = 0; k < EL_SPREAD_COUNT; k++)
            el_store(site->type, spreads->values, spreads->count * EL_SPREAD_COUNT + k, x[k]);
        spreads->neurons[spreads->count] = (uint32_t)i;
        spreads->count += source->live[i];
    }
    memset(sums, 0, site->node->size * sizeof *sums);
    return sum(site, spreads, sums);
}

static el_status find_sums(const el_site *site, el_affine_sums sum,
                           double (**made)[EL_SPREAD_COUNT])
{
    size_t size = site->node->size, rounds = site->sources[0]->unbounded ? 2 : 1;
    double (*sums)[EL_SPREAD_COUNT] =
        el_workspace_scratch(site->space, EL_SCRATCH_NUMBERS, rounds * size * sizeof *sums);
    el_status status = sums ? sum_round(site, sum, FINITE_PARTS, sums) : EL_ERROR_MEMORY;
    if (status == EL_OK && rounds == 2)
        status = sum_round(site, sum, INFINITE_PARTS, sums + size);
    for (size_t i = 0; status == EL_OK && rounds == 2 && i < size; i++)
        for (int k = 0; k < EL_SPREAD_COUNT; k++)
            sums[i][k] = sums[size + i][k] > 0 ? INFINITY : sums[i][k];
    *made = sums;
    return status;
}

/* A runtime may multiply the factors of a term in any order: the input, the scales before the
 * layer, the weight and the scales after it. `reach` bounds every sum of products of some. */
static void measure_reach(const el_site *site)
{
    const el_affine_data *data = site->node->data;
    const el_layer *source = site->sources[0];
    double input = site->node->rescales ? el_reach_of(source) : el_factor_of(source);
    site->layer->reach = (double)site->node->fan_in * data->weight_gain * input + data->bias_gain;
    site->layer->scaled = site->node->rescales ? data->weight_gain * el_factor_of(source) : 0;
}

el_status el_affine_enclose(const el_site *site, el_affine_sums sum)
{
    const el_node *node = site->node;
    const el_affine_data *data = node->data;
    el_layer *layer = site->layer;
    double (*sums)[EL_SPREAD_COUNT];
    el_status status = find_sums(site, sum, &sums);
    if (status != EL_OK)
        return status;

    double peak = site->sources[0]->unbounded ? INFINITY : site->sources[0]->peak;
    double terms = (double)node->fan_in, relative = data->weights[site->type].relative;
    double absolute = el_times(data->weights[site->type].absolute * terms, peak);
    double runtime = data->copies && !data->drifts ? 0 : el_runtime_growth(site);
    measure_reach(site);
    double flushed = el_range_error(site);
    double rounding =
        data->copies && node->fan_out == 1 ? 0 : el_growth(node->fan_out + 1, el_unit(site->type));
    for (size_t i = 0; i < node->size; i++) {
        double size = sums[i][EL_MAGNITUDE];
        /* The neuron is W x + bias + e, for the stored W and bias and some |e| <= error. */
        double error = el_times(relative, size) + absolute + data->bias_error[i];
        layer->noise += size < INFINITY ? error + rounding * size * USUAL_SHARE : 0;
        if (runtime) {
            const el_drift *drift = &data->drift;
            error += drift->relative * (size + absolute) + drift->absolute * terms * peak;
            error += drift->bias ? drift->bias[i] : 0;
            double total = size + fabs(data->bias[i]) + error;
            error = total < EL_RUNTIME_REACH && runtime < 1 ? error + runtime * total + flushed
                                                            : INFINITY;
        }
        el_itv offset = el_itv_widen(el_itv_point(data->bias[i]), error);
        el_narrow(site, i, (el_itv){-(sums[i][EL_NEG_LO] - offset.lo), sums[i][EL_HI] + offset.hi});
        layer->intercepts[i] = el_itv_widen(offset, el_times(rounding, sums[i][EL_EXPOSURE]));
    }
    layer->underflow = el_underflow(site, 0);
    return EL_OK;
}
