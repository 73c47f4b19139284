/* Convolutions and pools. */
#include "aux/nodes.h"

el_conv elc_read_window(elc_element *e, const size_t *input, const size_t *output,
                        const size_t *window, const size_t *strides, size_t top, size_t left)
{
    el_conv c = {.input = elc_read_grid(e, input),
                 .output = elc_read_grid(e, output),
                 .dilation_y = 1,
                 .dilation_x = 1,
                 .pad_top = top,
                 .pad_left = left,
                 .groups = 1};
    if (!elc_require(e, window && strides, "the window or the strides are NULL"))
        return c;
    c.kernel_height = window[0];
    c.kernel_width = window[1];
    c.stride_y = strides[0];
    c.stride_x = strides[1];
    elc_count(e, (el_grid){c.kernel_height, c.kernel_width, c.input.channels});
    elc_require(e, c.stride_y && c.stride_x, "a stride is 0");
    elc_require(e, (c.stride_y | c.stride_x | top | left) < (size_t)1 << 28,
                "a stride or a pad is too large");
    return c;
}

size_t elc_add_conv(elc_element *e, size_t source, el_conv shape, const double *filters,
                    size_t filter_count, const double *bias)
{
    size_t size = elc_count(e, shape.output), node = ELC_NO_NODE;
    elc_require(e, filters, "the filters are NULL");
    elc_require(e, filter_count == shape.output.channels, "%zu filters cannot give %zu channels",
                filter_count, shape.output.channels);
    double *each = elc_zeros(e, size, sizeof *each);
    for (size_t i = 0; each && bias && i < size; i++)
        each[i] = bias[i % filter_count];
    if (each)
        node = elc_added(e, el_network_add_conv(e->graph->network, source, shape, filters,
                                                (el_affine){.bias = each}));
    free(each);
    return node;
}

typedef struct {
    size_t first, end;
} span;

/* The inputs, along one axis, under the window of one output. */
static span cover(size_t output, size_t stride, size_t pad, size_t window, size_t inputs)
{
    size_t from = output * stride, to = from + window;
    span s = {from > pad ? from - pad : 0, to > pad ? to - pad : 0};
    return (span){s.first, s.end < inputs ? s.end : inputs};
}

/* Each cell of each window, weighted for a mean. */
static elc_terms pool_terms(elc_element *e, size_t source, el_conv c)
{
    elc_terms terms = {0};
    size_t channels = c.input.channels, size = elc_count(e, c.output);
    for (size_t out = 0; out < size; out++) {
        size_t place = out / channels;
        span ys =
            cover(place / c.output.width, c.stride_y, c.pad_top, c.kernel_height, c.input.height);
        span xs =
            cover(place % c.output.width, c.stride_x, c.pad_left, c.kernel_width, c.input.width);
        if (!elc_require(e, ys.first < ys.end && xs.first < xs.end,
                         "the window of output %zu holds no input", out))
            break;
        double weight = 1 / (double)((ys.end - ys.first) * (xs.end - xs.first));
        for (size_t y = ys.first; y < ys.end; y++)
            for (size_t x = xs.first; x < xs.end; x++)
                elc_push(e, &terms, out,
                         (elc_cell){source, (y * c.input.width + x) * channels + out % channels},
                         weight);
    }
    return terms;
}

static size_t add_max(elc_element *e, size_t source, el_grid grid, elc_terms *terms)
{
    size_t node = ELC_NO_NODE, *starts = elc_zeros(e, elc_count(e, grid) + 1, sizeof *starts);
    size_t *columns = elc_zeros(e, terms->count, sizeof *columns);
    for (size_t t = 0; columns && t < terms->count; t++) {
        columns[t] = terms->items[t].cell.neuron;
        starts[terms->items[t].row + 1] = t + 1;
    }
    if (columns)
        node = elc_added(e, el_network_add_max(e->graph->network, source, grid, starts, columns));
    free(starts);
    free(columns);
    free(terms->items);
    return node;
}

size_t elc_add_pool(elc_element *e, size_t source, el_conv shape, size_t depth, bool is_max)
{
    elc_require(e, depth == 1 && shape.input.channels == shape.output.channels,
                "a pool has depth 1, and keeps the number of channels");
    elc_terms terms = pool_terms(e, source, shape);
    if (is_max)
        return add_max(e, source, shape.output, &terms);
    /* Each weight is one division, in whatever rounding mode the caller has set. */
    return elc_add_terms(e, shape.output, &terms, (el_affine){.weight_error = 0x1p-52});
}
