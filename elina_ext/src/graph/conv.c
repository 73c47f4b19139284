/* Convolutions and dense layers on patches, one pixel of the result at a time. */
#include "graph/linear.h"

/* A patch seen as an image, ready to give the terms that meet one pixel of the other side. */
typedef struct {
    const el_node *node;
    el_contacts contacts;
    el_grid grid;
    size_t first_pixel, pixel_count;
    uint32_t *first_slot; /* of each of those pixels, and of the one after */
    size_t left, right;   /* the least and the greatest column in use */
    el_run *runs;
    el_terms terms;
} reader;

/* `backward` says that the patch is over the node's output; otherwise it is over the source. */
static bool start_reading(reader *r, el_workspace *space, const el_node *node,
                          const el_patch *patch, bool backward)
{
    size_t taps = node->conv.kernel_height * node->conv.kernel_width;
    el_grid grid = backward ? node->conv.output : node->conv.input;
    *r = (reader){.node = node, .grid = grid, .left = grid.width,
                  .contacts = backward ? node->of_input : node->of_output};
    if (patch->count) {
        r->first_pixel = patch->neurons[0] / grid.channels;
        r->pixel_count = patch->neurons[patch->count - 1] / grid.channels + 1 - r->first_pixel;
    }
    r->first_slot =
        el_workspace_scratch(space, EL_SCRATCH_INDEX, (r->pixel_count + 1) * sizeof(uint32_t));
    r->runs = el_workspace_scratch(space, EL_SCRATCH_RUNS, taps * sizeof(el_run));
    if (!r->first_slot || !r->runs)
        return false;
    r->terms = (el_terms){.weights = node->weights[space->kernel->type].values, .runs = r->runs,
                          .neurons = patch->neurons, .values = patch->values,
                          .stride = backward ? 1 : (ptrdiff_t)(taps * node->pitch)};

    size_t slot = 0, x = r->first_pixel % grid.width;
    for (size_t p = 0; p < r->pixel_count; p++, x = x + 1 == grid.width ? 0 : x + 1) {
        size_t end = (r->first_pixel + p + 1) * grid.channels;
        r->first_slot[p] = (uint32_t)slot;
        if (p + 1 == r->pixel_count)
            slot = patch->count;
        else
            while (patch->neurons[slot] < end)
                slot++;
        if (slot > r->first_slot[p]) {
            r->left = x < r->left ? x : r->left;
            r->right = x > r->right ? x : r->right;
        }
    }
    r->first_slot[r->pixel_count] = (uint32_t)slot;
    return true;
}

/* Points r->terms at the slots that meet pixel (y, x), and says whether there are any. */
static bool gather(reader *r, size_t y, size_t x)
{
    size_t height = r->node->conv.kernel_height, width = r->node->conv.kernel_width, count = 0;
    const int32_t *rows = r->contacts.rows + y * height, *columns = r->contacts.columns + x * width;
    for (size_t ky = 0; ky < height; ky++)
        for (size_t kx = 0; rows[ky] >= 0 && kx < width; kx++) {
            if (columns[kx] < 0)
                continue;
            size_t pixel = (size_t)rows[ky] * r->grid.width + (size_t)columns[kx];
            size_t p = pixel - r->first_pixel; /* wraps round before the first */
            if (p >= r->pixel_count || r->first_slot[p] == r->first_slot[p + 1])
                continue;
            ptrdiff_t tap = (ptrdiff_t)((ky * width + kx) * r->node->pitch);
            r->runs[count++] =
                (el_run){r->first_slot[p], r->first_slot[p + 1] - r->first_slot[p],
                         tap - (ptrdiff_t)(pixel * r->grid.channels) * r->terms.stride};
        }
    r->terms.run_count = count;
    return count;
}

typedef struct {
    size_t first, end;
} span;

/* The inputs that the outputs first to last read, along one axis. */
static span reach(size_t first, size_t last, size_t stride, size_t extent, size_t pad, size_t size)
{
    size_t start = first * stride, end = last * stride + extent + 1;
    start = start > pad ? start - pad : 0;
    end = end > pad ? end - pad : 0;
    return (span){start < size ? start : size, end < size ? end : size};
}

el_patch *el_conv_back(el_workspace *space, const el_node *node, const el_patch *rows,
                       const bool *live)
{
    const el_conv *c = &node->conv;
    reader r;
    if (!rows->count)
        return el_patch_new(space, 0);
    if (!start_reading(&r, space, node, rows, true))
        return NULL;
    span ys = reach(r.first_pixel / c->output.width,
                    (r.first_pixel + r.pixel_count - 1) / c->output.width, c->stride_y,
                    (c->kernel_height - 1) * c->dilation_y, c->pad_top, c->input.height);
    span xs = reach(r.left, r.right, c->stride_x, (c->kernel_width - 1) * c->dilation_x,
                    c->pad_left, c->input.width);
    size_t channels = c->input.channels, stride = c->kernel_height * c->kernel_width * node->pitch;
    el_patch *out = el_patch_new(space, (ys.end - ys.first) * (xs.end - xs.first) * channels);
    for (size_t y = ys.first; out && y < ys.end; y++)
        for (size_t x = xs.first; x < xs.end; x++) {
            size_t origin = (y * c->input.width + x) * channels, count = 0;
            uint32_t *neurons = out->neurons + out->count;
            for (size_t neuron = origin; neuron < origin + channels; neuron++) {
                neurons[count] = (uint32_t)neuron;
                count += !live || live[neuron];
            }
            if (!count || !gather(&r, y, x))
                continue;
            space->kernel->product(space->lanes, &r.terms, count, neurons, origin, stride,
                                   el_slot(space, out, out->count));
            out->count += count;
        }
    return out;
}

el_status el_conv_forward(el_workspace *space, const el_node *node, const el_patch *source,
                          el_patch *out)
{
    uint32_t channels = (uint32_t)node->grid.channels, width = (uint32_t)node->grid.width;
    reader r;
    if (!start_reading(&r, space, node, source, false))
        return EL_ERROR_MEMORY;
    for (size_t first = 0, end = 0; first < out->count; first = end) {
        uint32_t pixel = out->neurons[first] / channels, origin = pixel * channels;
        while (end < out->count && out->neurons[end] < origin + channels)
            end++;
        gather(&r, pixel / width, pixel % width);
        space->kernel->product(space->lanes, &r.terms, end - first, out->neurons + first, origin, 1,
                               el_slot(space, out, first));
    }
    return EL_OK;
}

el_status el_conv_enclose(el_workspace *space, const el_node *node, const el_patch *spreads,
                          double (*sums)[EL_SPREAD_COUNT])
{
    reader r;
    if (!start_reading(&r, space, node, spreads, false))
        return EL_ERROR_MEMORY;
    for (size_t y = 0; y < node->grid.height; y++)
        for (size_t x = 0; x < node->grid.width; x++, sums += node->grid.channels)
            if (gather(&r, y, x))
                space->kernel->enclose(&r.terms, node->grid.channels, sums);
    return EL_OK;
}
