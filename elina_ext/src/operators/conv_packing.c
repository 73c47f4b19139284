/* Checking a convolution, and packing it for the kernels. */
#include "graph/network.h"
#include "operators/conv.h"

/* Weights a multiple of this apart would compete for a few sets of the cache. */
enum { CONFLICTING_STRIDE = 256 };

/* Fills both tables of contacts for one axis, and returns the most that one input has, or 0 if
 * memory ran out. */
static size_t connect(el_node *node, size_t inputs, size_t outputs, size_t taps, size_t stride,
                      size_t dilation, size_t pad, int32_t **of_input, int32_t **of_output)
{
    *of_input = el_node_alloc(node, inputs * taps * sizeof(int32_t));
    *of_output = el_node_alloc(node, outputs * taps * sizeof(int32_t));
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
 * filters[(t * channels in a group + i) * in_stride + o * out_stride]. */
static el_status pack(el_node *node, el_conv c, const double *filters, size_t in_stride,
                      size_t out_stride, el_affine affine)
{
    if (!filters || !valid_shape(c, node->source_sizes[0]))
        return EL_ERROR_ARGUMENT;
    size_t taps = c.kernel_height * c.kernel_width;
    size_t ins = c.input.channels / c.groups, outs = c.output.channels / c.groups;
    size_t pitch = (outs + EL_MAX_WIDTH - 1) / EL_MAX_WIDTH * EL_MAX_WIDTH;
    if (taps * pitch % CONFLICTING_STRIDE == 0)
        pitch += EL_MAX_WIDTH;
    size_t count = c.input.channels * taps * pitch;
    el_conv_data *data = node->data = el_node_alloc(node, sizeof *data);
    if (!data || count > EL_MAX_WEIGHTS)
        return EL_ERROR_MEMORY;
    data->shape = c;
    data->pitch = pitch;
    node->fused = node->fan_in = taps * ins;
    node->fan_out = outs *
                    connect(node, c.input.height, c.output.height, c.kernel_height, c.stride_y,
                            c.dilation_y, c.pad_top, &data->of_input.rows, &data->of_output.rows) *
                    connect(node, c.input.width, c.output.width, c.kernel_width, c.stride_x,
                            c.dilation_x, c.pad_left, &data->of_input.columns,
                            &data->of_output.columns);
    el_status status = node->fan_out ? el_affine_start(node, count, affine) : EL_ERROR_MEMORY;
    if (status != EL_OK)
        return status;
    data->bias_repeats = !memcmp(data->affine.bias, data->affine.bias + c.output.channels,
                                 (node->size - c.output.channels) * sizeof(double));
    double *packed = data->affine.weights[EL_DOUBLE].values;
    for (size_t in = 0; in < c.input.channels; in++)
        for (size_t tap = 0; tap < taps; tap++, packed += pitch) {
            const double *from =
                filters + (tap * ins + in % ins) * in_stride + in / ins * outs * out_stride;
            for (size_t out = 0; out < outs; out++)
                packed[out] = from[out * out_stride];
        }
    return el_affine_finish(node, count);
}

static el_status add(el_network *network, size_t source, el_conv shape, const double *filters,
                     size_t in_stride, size_t out_stride, el_affine affine)
{
    el_node *node = NULL;
    el_status status = el_node_new(network, &el_op_conv, 1, &source, shape.output, &node);
    if (status == EL_OK)
        status = pack(node, shape, filters, in_stride, out_stride, affine);
    if (status == EL_OK)
        status = el_coarse_pack(network, node);
    return el_network_finish(network, node, status);
}

el_status el_network_add_conv(el_network *network, size_t source, el_conv shape,
                              const double *filters, el_affine affine)
{
    return add(network, source, shape, filters, shape.output.channels, 1, affine);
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
    return add(network, source, shape, weights, 1, inputs, affine);
}
