/* A convolution of a single point, or its transpose, as products of matrices: the kernel's vectors
 * run over the channels that it writes, and its tiles over pixels. */
#include "operators/conv.h"

/* Pixels that share one copy of the weights: enough to pay for it, and within the second cache. */
enum { PIXELS = 192 };

typedef struct {
    const el_conv_data *data;
    const el_kernel *kernel;
    bool apart; /* each channel reads only itself */
    size_t depth, count; /* the channels of one group that are read, and written */
    el_windows windows;
    uint32_t *read, *written;
    char *packed, *out;
    const double *bias; /* or NULL */
} sweep;

static void flush(sweep *s)
{
    size_t bytes = el_bytes(s->kernel->type), groups = s->data->shape.groups;
    size_t group_weights =
        s->data->shape.input.channels / groups * s->windows.taps * s->data->pitch;
    el_windows w = s->windows;
    if (s->apart)
        s->kernel->convolve_apart(&w, groups, s->out);
    for (size_t group = 0; !s->apart && group < groups; group++) {
        w.in = (const char *)s->windows.in + group * s->depth * bytes;
        w.weights = (const char *)s->windows.weights + group * group_weights * bytes;
        s->kernel->convolve(&w, s->depth, s->count, s->packed, s->out + group * s->count * bytes);
    }
    for (size_t p = 0; s->bias && p < w.pixels; p++)
        s->kernel->shift(1, groups * s->count, NULL,
                         s->bias + (s->data->bias_repeats ? 0 : w.written[p]),
                         s->out + w.written[p] * bytes);
    s->windows.pixels = 0;
}

static void add_pixel(sweep *s, el_grid from, el_grid to, el_contacts contacts, size_t y, size_t x)
{
    size_t height = s->data->shape.kernel_height, width = s->data->shape.kernel_width;
    const int32_t *rows = contacts.rows + y * height, *columns = contacts.columns + x * width;
    uint32_t *read = s->read + s->windows.pixels * s->windows.taps;
    for (size_t ky = 0; ky < height; ky++)
        for (size_t kx = 0; kx < width; kx++) {
            size_t pixel = (size_t)rows[ky] * from.width + (size_t)columns[kx];
            *read++ = rows[ky] < 0 || columns[kx] < 0 ? EL_NO_SLOT
                                                      : (uint32_t)(pixel * from.channels);
        }
    size_t first = (y * to.width + x) * to.channels, bytes = el_bytes(s->kernel->type);
    memset(s->out + first * bytes, 0, to.channels * bytes);
    s->written[s->windows.pixels++] = (uint32_t)first;
    if (s->windows.pixels == PIXELS)
        flush(s);
}

/* The weights of a depthwise convolution, as [tap][channel]. */
static void pack_apart(sweep *s)
{
    size_t taps = s->windows.taps, channels = s->data->shape.groups;
    el_type type = s->kernel->type;
    for (size_t c = 0; c < channels; c++)
        for (size_t tap = 0; tap < taps; tap++)
            el_store(type, s->packed, tap * channels + c,
                     el_load(type, s->windows.weights, (c * taps + tap) * s->data->pitch));
    s->windows.weights = s->packed;
    s->windows.tap_stride = channels;
}

el_status el_convolve_point(el_workspace *space, const el_node *node, bool backward, const void *in,
                            void *out)
{
    const el_conv_data *data = node->data;
    const el_conv *c = &data->shape;
    el_grid from = backward ? c->output : c->input, to = backward ? c->input : c->output;
    size_t taps = c->kernel_height * c->kernel_width, bytes = el_bytes(space->kernel->type);
    sweep s = {data, space->kernel, .depth = from.channels / c->groups,
               .count = to.channels / c->groups, .out = out};
    s.bias = !backward && data->affine.biased ? data->affine.bias : NULL;
    s.apart = s.depth == 1 && s.count == 1;
    size_t packed = s.apart ? taps * c->groups : EL_PACKED_TERMS * EL_PACKED_CHANNELS;
    s.packed = el_workspace_scratch(space, EL_SCRATCH_NUMBERS, packed * bytes);
    s.read = el_workspace_scratch(space, EL_SCRATCH_INDEX, PIXELS * (taps + 1) * sizeof *s.read);
    if (!s.packed || !s.read)
        return EL_ERROR_MEMORY;
    s.written = s.read + PIXELS * taps;
    s.windows = (el_windows){.taps = taps, .read = s.read, .written = s.written, .in = in,
                             .weights = data->affine.weights[space->kernel->type].values,
                             .tap_stride = data->pitch,
                             .read_stride = backward ? 1 : taps * data->pitch,
                             .written_stride = backward ? taps * data->pitch : 1};
    if (s.apart)
        pack_apart(&s);

    /* Backward, pixels a stride apart meet the same taps, and a tile skips the others. */
    size_t step_y = backward ? c->stride_y : 1, step_x = backward ? c->stride_x : 1;
    for (size_t top = 0; top < step_y && top < to.height; top++)
        for (size_t left = 0; left < step_x && left < to.width; left++)
            for (size_t y = top; y < to.height; y += step_y)
                for (size_t x = left; x < to.width; x += step_x)
                    add_pixel(&s, from, to, backward ? data->of_input : data->of_output, y, x);
    if (s.windows.pixels)
        flush(&s);
    return EL_OK;
}
