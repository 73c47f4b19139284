/* The nodes that have weights or a pattern: checking them, and packing them for the kernels. */
#include "graph/network.h"
#include "support/parallel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool el_all_finite(const double *values, size_t count)
{
    for (size_t i = 0; values && i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}

static void *aligned_zeros(size_t bytes)
{
    bytes = (bytes / 64 + 1) * 64;
    void *memory = aligned_alloc(64, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

typedef struct {
    el_node *node;
    size_t count;
} narrowing;

/* Makes the float copy of a node's weights, and bounds what that loses. Rounding: FE_UPWARD.
 * Weights too small to matter become zero, because subnormal products are slow. */
static el_status narrow_weights(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    const narrowing *job = context;
    const el_weights *wide = &job->node->weights[EL_DOUBLE];
    el_weights *narrow = &job->node->weights[EL_SINGLE];
    const double *from = wide->values;
    float *to = narrow->values;
    double relative = 0, absolute = 0, largest = 0;
    for (size_t i = 0; i < job->count; i++) {
        double size = fabs(from[i]);
        largest = size > largest ? size : largest;
        if (size < 0x1p-80 || size > 0x1p127) {
            absolute = size > absolute ? size : absolute;
            continue;
        }
        to[i] = (float)from[i];
        if (to[i] != from[i])
            relative = el_unit(EL_SINGLE);
    }
    narrow->relative = relative + wide->relative * (1 + relative);
    narrow->absolute = absolute + absolute * wide->relative;
    job->node->weight_gain = largest;
    return EL_OK;
}

/* Rounding: FE_UPWARD. */
static el_status measure_gains(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    el_node *node = context;
    el_drift drift = node->drift;
    if (!(drift.relative >= 0 && drift.absolute >= 0 && drift.gain >= 0))
        return EL_ERROR_ARGUMENT;
    node->drifts = drift.bias || drift.relative || drift.absolute || drift.gain;
    double relative = node->weights[EL_DOUBLE].relative + drift.relative;
    node->weight_gain = el_greater(el_greater(node->weight_gain, 1) * (1 + relative), drift.gain);
    node->weight_gain += drift.absolute;
    node->bias_gain = drift.gain;
    for (size_t i = 0; i < node->size; i++) {
        double more = drift.bias ? drift.bias[i] : 0;
        if (!(more >= 0))
            return EL_ERROR_ARGUMENT;
        more += fabs(node->bias[i]) + node->bias_error[i];
        node->bias_gain = el_greater(node->bias_gain, more);
    }
    return EL_OK;
}

/* Allocates `count` zero weights of each type, and copies the bias. */
static el_status start_affine(el_node *node, size_t count, el_affine affine)
{
    if (!el_all_finite(affine.bias, node->size) || !el_all_finite(affine.bias_error, node->size) ||
        !isfinite(affine.weight_error))
        return EL_ERROR_NOT_FINITE;
    node->weights[EL_SINGLE].values = aligned_zeros(count * sizeof(float));
    node->weights[EL_DOUBLE].values = aligned_zeros(count * sizeof(double));
    node->weights[EL_DOUBLE].relative = affine.weight_error;
    node->bias = calloc(node->size, sizeof(double));
    node->bias_error = calloc(node->size, sizeof(double));
    if (!node->weights[EL_SINGLE].values || !node->weights[EL_DOUBLE].values || !node->bias ||
        !node->bias_error)
        return EL_ERROR_MEMORY;
    if (affine.bias)
        memcpy(node->bias, affine.bias, node->size * sizeof(double));
    if (affine.bias_error)
        memcpy(node->bias_error, affine.bias_error, node->size * sizeof(double));
    node->drift = affine.drift;
    if (affine.drift.bias) {
        double *copy = malloc(node->size * sizeof *copy);
        node->drift.bias = copy ? memcpy(copy, affine.drift.bias, node->size * sizeof *copy) : NULL;
        if (!copy)
            return EL_ERROR_MEMORY;
    }
    return EL_OK;
}

/* A job, since the caller's environment may read a negative subnormal as zero. */
static el_status check_errors(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    const el_node *node = context;
    bool negative = node->weights[EL_DOUBLE].relative < 0;
    for (size_t i = 0; i < node->size; i++)
        negative |= node->bias_error[i] < 0;
    return negative ? EL_ERROR_ARGUMENT : EL_OK;
}

static el_status finish_affine(el_node *node, size_t count)
{
    if (!el_all_finite(node->weights[EL_DOUBLE].values, count))
        return EL_ERROR_NOT_FINITE;
    el_status status = el_run_jobs(1, 1, check_errors, node);
    if (status == EL_OK)
        status = el_run_jobs(1, 1, narrow_weights, &(narrowing){node, count});
    return status == EL_OK ? el_run_jobs(1, 1, measure_gains, node) : status;
}

/* Fills both tables of contacts for one axis, and returns the most that one input has, or 0 if
 * memory ran out. */
static size_t connect(size_t inputs, size_t outputs, size_t taps, size_t stride, size_t dilation,
                      size_t pad, int32_t **of_input, int32_t **of_output)
{
    *of_input = malloc(inputs * taps * sizeof(int32_t));
    *of_output = malloc(outputs * taps * sizeof(int32_t));
    if (!*of_input || !*of_output)
        return 0;
    memset(*of_input, -1, inputs * taps * sizeof(int32_t));
    for (size_t out = 0; out < outputs; out++)
        for (size_t tap = 0; tap < taps; tap++) {
            size_t in = out * stride + tap * dilation - pad; /* wraps round if it is padding */
            (*of_output)[out * taps + tap] = in < inputs ? (int32_t)in : -1;
            if (in < inputs)
                (*of_input)[in * taps + tap] = (int32_t)out;
        }
    size_t most = 1;
    for (size_t in = 0; in < inputs; in++) {
        size_t met = 0;
        for (size_t tap = 0; tap < taps; tap++)
            met += (*of_input)[in * taps + tap] >= 0;
        most = met > most ? met : most;
    }
    return most;
}

static bool valid_shape(el_conv c, size_t source_size)
{
    size_t positive[] = {c.stride_y, c.stride_x,    c.dilation_y,  c.dilation_x,
                         c.groups,   c.pad_top + 1, c.pad_left + 1};
    for (size_t i = 0; i < sizeof positive / sizeof *positive; i++)
        if (positive[i] == 0 || positive[i] > EL_MAX_NEURONS)
            return false;
    return el_grid_size(c.input) == source_size &&
           el_grid_size((el_grid){c.kernel_height, c.kernel_width, c.input.channels}) &&
           c.input.channels % c.groups == 0 && c.output.channels % c.groups == 0;
}

/* The weight from channel i of a group, through tap t, to output channel o is
 * filters[(t * channels in a group + i) * in_stride + o * out_stride]. Groups are stored as one
 * block-diagonal filter: its zeros cost time but no rounding. */
static el_status pack_conv(el_node *node, el_conv c, const double *filters, size_t in_stride,
                           size_t out_stride, el_affine affine)
{
    if (!filters || !valid_shape(c, node->source_size))
        return EL_ERROR_ARGUMENT;
    size_t taps = c.kernel_height * c.kernel_width;
    size_t ins = c.input.channels / c.groups, outs = c.output.channels / c.groups;
    node->conv = c;
    node->pitch = (c.output.channels + EL_MAX_WIDTH - 1) / EL_MAX_WIDTH * EL_MAX_WIDTH;
    size_t count = c.input.channels * taps * node->pitch;
    if (count > EL_MAX_WEIGHTS)
        return EL_ERROR_MEMORY;
    node->fan_in = taps * ins;
    node->fan_out = outs *
                    connect(c.input.height, c.output.height, c.kernel_height, c.stride_y,
                            c.dilation_y, c.pad_top, &node->of_input.rows, &node->of_output.rows) *
                    connect(c.input.width, c.output.width, c.kernel_width, c.stride_x, c.dilation_x,
                            c.pad_left, &node->of_input.columns, &node->of_output.columns);
    el_status status = node->fan_out ? start_affine(node, count, affine) : EL_ERROR_MEMORY;
    if (status != EL_OK)
        return status;
    double *packed = node->weights[EL_DOUBLE].values;
    for (size_t in = 0; in < c.input.channels; in++)
        for (size_t tap = 0; tap < taps; tap++, packed += node->pitch) {
            const double *from = filters + (tap * ins + in % ins) * in_stride;
            for (size_t out = in / ins * outs, end = out + outs; out < end; out++)
                packed[out] = from[out * out_stride];
        }
    return finish_affine(node, count);
}

el_status el_network_add_conv(el_network *network, size_t source, el_conv shape,
                              const double *filters, el_affine affine)
{
    el_node *node = NULL;
    el_status status = el_node_new(network, EL_CONV, source, shape.output, &node);
    if (status == EL_OK)
        status = pack_conv(node, shape, filters, shape.output.channels, 1, affine);
    return el_network_finish(network, node, status);
}

el_status el_network_add_dense(el_network *network, size_t source, size_t size,
                               const double *weights, el_affine affine)
{
    size_t inputs = el_network_node_size(network, source);
    el_conv shape = {.input = {1, 1, inputs},
                     .output = {1, 1, size},
                     .kernel_height = 1,
                     .kernel_width = 1,
                     .stride_y = 1,
                     .stride_x = 1,
                     .dilation_y = 1,
                     .dilation_x = 1,
                     .groups = 1};
    el_node *node = NULL;
    el_status status = el_node_new(network, EL_CONV, source, shape.output, &node);
    if (status == EL_OK)
        status = pack_conv(node, shape, weights, 1, inputs, affine);
    return el_network_finish(network, node, status);
}

/* Copies compressed rows, each of at least `fewest` entries, and counts the fans. */
static el_status pack_pattern(el_node *node, const size_t *starts, const size_t *columns,
                              size_t fewest)
{
    if (!starts || starts[0] != 0 || starts[node->size] > EL_MAX_WEIGHTS ||
        (starts[node->size] && !columns))
        return EL_ERROR_ARGUMENT;
    for (size_t i = 0; i < node->size; i++) {
        if (starts[i + 1] < starts[i] || starts[i + 1] - starts[i] < fewest)
            return EL_ERROR_ARGUMENT;
        if (starts[i + 1] - starts[i] > node->fan_in)
            node->fan_in = starts[i + 1] - starts[i];
    }
    node->starts = calloc(node->size + 1, sizeof(uint32_t));
    node->columns = calloc(starts[node->size] + 1, sizeof(uint32_t));
    uint32_t *uses = calloc(node->source_size, sizeof(uint32_t));
    el_status status = node->starts && node->columns && uses ? EL_OK : EL_ERROR_MEMORY;
    for (size_t i = 0; status == EL_OK && i <= node->size; i++)
        node->starts[i] = (uint32_t)starts[i];
    for (size_t t = 0; status == EL_OK && t < starts[node->size]; t++) {
        node->columns[t] = (uint32_t)columns[t];
        if (columns[t] >= node->source_size)
            status = EL_ERROR_ARGUMENT;
        else if (++uses[columns[t]] > node->fan_out)
            node->fan_out = uses[columns[t]];
    }
    free(uses);
    return status;
}

static el_status pack_sparse(el_node *node, const double *weights, el_affine affine)
{
    size_t count = node->starts[node->size];
    el_status status = count && !weights ? EL_ERROR_ARGUMENT : start_affine(node, count, affine);
    if (status != EL_OK)
        return status;
    /* Bits are compared, since the caller's environment may read a subnormal as zero. */
    static const double zero = 0, one = 1;
    double *packed = node->weights[EL_DOUBLE].values;
    node->copies = node->fan_in == 1 && !memcmp(&affine.weight_error, &zero, sizeof zero);
    for (size_t t = 0; t < count; t++) {
        packed[t] = weights[t];
        node->copies &= weights[t] == one;
    }
    for (size_t i = 0; i < node->size; i++)
        node->copies &= !memcmp(&node->bias[i], &zero, sizeof zero) &&
                        !memcmp(&node->bias_error[i], &zero, sizeof zero);
    return finish_affine(node, count);
}

el_status el_network_add_sparse(el_network *network, size_t source, el_grid grid,
                                const size_t *starts, const size_t *columns, const double *weights,
                                el_affine affine)
{
    el_node *node = NULL;
    el_status status = el_node_new(network, EL_SPARSE, source, grid, &node);
    if (status == EL_OK)
        status = pack_pattern(node, starts, columns, 0);
    if (status == EL_OK)
        status = pack_sparse(node, weights, affine);
    return el_network_finish(network, node, status);
}

el_status el_network_add_max(el_network *network, size_t source, el_grid grid, const size_t *starts,
                             const size_t *columns)
{
    el_node *node = NULL;
    el_status status = el_node_new(network, EL_MAX, source, grid, &node);
    if (status == EL_OK)
        status = pack_pattern(node, starts, columns, 1);
    /* el_evaluate keeps the place of a window's winner in a float. */
    if (status == EL_OK && node->fan_in > (size_t)1 << 24)
        status = EL_ERROR_ARGUMENT;
    return el_network_finish(network, node, status);
}
