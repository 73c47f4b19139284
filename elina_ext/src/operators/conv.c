/* Convolutions and dense layers, one group of one pixel of the result at a time. */
#include "operators/conv.h"

/* Weights that stay in the second-level cache while the pixels pass. */
enum { CACHED_BYTES = 1 << 18 };

/* The slots of one pixel that have not been read yet, and the first neuron of that pixel. */
typedef struct {
    el_run rest;
    size_t origin;
} contact;

/* A patch seen as an image, ready to give the terms that meet one pixel of the other side. */
typedef struct {
    const el_conv_data *data;
    bool backward; /* the patch is over the node's output, and not its source */
    el_contacts contacts;
    el_grid grid;
    size_t group_size, first_pixel, pixel_count;
    uint32_t *first_slot; /* of each of those pixels, and of the one after */
    size_t left, right;   /* the least and the greatest column in use */
    contact *met;
    size_t met_count;
    el_run *runs;
    el_terms terms;
} reader;

static bool start_reading(reader *r, el_workspace *space, const el_node *node,
                          const el_patch *patch, bool backward)
{
    const el_conv_data *data = node->data;
    size_t taps = data->shape.kernel_height * data->shape.kernel_width;
    el_grid grid = backward ? data->shape.output : data->shape.input;
    *r = (reader){.data = data, .backward = backward, .grid = grid, .left = grid.width,
                  .group_size = grid.channels / data->shape.groups,
                  .contacts = backward ? data->of_input : data->of_output};
    if (patch->count) {
        r->first_pixel = patch->neurons[0] / grid.channels;
        r->pixel_count = patch->neurons[patch->count - 1] / grid.channels + 1 - r->first_pixel;
    }
    r->first_slot =
        el_workspace_scratch(space, EL_SCRATCH_INDEX, (r->pixel_count + 1) * sizeof(uint32_t));
    r->met =
        el_workspace_scratch(space, EL_SCRATCH_RUNS, taps * (sizeof *r->met + sizeof *r->runs));
    if (!r->first_slot || !r->met)
        return false;
    r->runs = (el_run *)(r->met + taps);
    r->terms = (el_terms){.weights = data->affine.weights[space->kernel->type].values,
                          .runs = r->runs, .neurons = patch->neurons, .values = patch->values,
                          .stride = backward ? 1 : (ptrdiff_t)(taps * data->pitch)};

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

/* Finds the slots that meet pixel (y, x). */
static void meet(reader *r, size_t y, size_t x)
{
    size_t height = r->data->shape.kernel_height, width = r->data->shape.kernel_width, count = 0;
    const int32_t *rows = r->contacts.rows + y * height, *columns = r->contacts.columns + x * width;
    for (size_t ky = 0; ky < height; ky++)
        for (size_t kx = 0; rows[ky] >= 0 && kx < width; kx++) {
            if (columns[kx] < 0)
                continue;
            size_t pixel = (size_t)rows[ky] * r->grid.width + (size_t)columns[kx];
            size_t p = pixel - r->first_pixel; /* wraps round before the first */
            if (p >= r->pixel_count || r->first_slot[p] == r->first_slot[p + 1])
                continue;
            size_t origin = pixel * r->grid.channels;
            ptrdiff_t tap = (ptrdiff_t)((ky * width + kx) * r->data->pitch);
            r->met[count++] = (contact){{r->first_slot[p], r->first_slot[p + 1] - r->first_slot[p],
                                         tap - (ptrdiff_t)origin * r->terms.stride},
                                        origin};
        }
    r->met_count = count;
}

/* The first group that has unread slots at this pixel, or SIZE_MAX. */
static size_t next_group(const reader *r)
{
    uint32_t channel = UINT32_MAX;
    for (const contact *c = r->met; c < r->met + r->met_count; c++)
        if (c->rest.count && r->terms.neurons[c->rest.first] - c->origin < channel)
            channel = (uint32_t)(r->terms.neurons[c->rest.first] - c->origin);
    return channel == UINT32_MAX ? SIZE_MAX : channel / (uint32_t)r->group_size;
}

/* Takes the slots below a neuron off the front of a run, and returns how many they were. */
static inline size_t take_below(const reader *r, el_run *run, size_t neuron)
{
    const uint32_t *neurons = r->terms.neurons + run->first;
    if (!run->count || neurons[0] >= neuron)
        return 0;
    size_t count = neuron - neurons[0] < run->count ? neuron - neurons[0] : run->count;
    for (size_t least = 1; neurons[count - 1] >= neuron;) {
        size_t middle = (least + count) / 2;
        if (neurons[middle] < neuron)
            least = middle + 1;
        else
            count = middle;
    }
    run->first += count;
    run->count -= count;
    return count;
}

/* Points r->terms at the slots of some channels of a group, which starts at `group_start`. They are
 * read in ascending order. */
static void read_channels(reader *r, size_t group_start, size_t first, size_t end)
{
    r->terms.run_count = 0;
    for (contact *c = r->met; c < r->met + r->met_count; c++) {
        take_below(r, &c->rest, c->origin + first);
        el_run run = {c->rest.first, 0, c->rest.base - (r->backward ? (ptrdiff_t)group_start : 0)};
        if ((run.count = take_below(r, &c->rest, c->origin + end)))
            r->runs[r->terms.run_count++] = run;
    }
}

static void read_group(reader *r, size_t group)
{
    size_t first = group * r->group_size;
    read_channels(r, first, first, first + r->group_size);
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

/* Appends the rows over the live channels of the source's pixel (y, x). */
static void transpose_pixel(el_workspace *space, reader *r, size_t y, size_t x, const bool *live,
                            el_patch *out)
{
    const el_conv *c = &r->data->shape;
    size_t origin = (y * c->input.width + x) * c->input.channels;
    size_t ins = c->input.channels / c->groups;
    meet(r, y, x);
    for (size_t group; (group = next_group(r)) != SIZE_MAX;) {
        uint32_t *neurons = out->neurons + out->count;
        size_t count = 0;
        for (size_t neuron = origin + group * ins, end = neuron + ins; neuron < end; neuron++) {
            neurons[count] = (uint32_t)neuron;
            count += !live || live[neuron];
        }
        read_group(r, group);
        space->kernel->product(space->lanes, &r->terms, count, neurons, origin,
                               c->kernel_height * c->kernel_width * r->data->pitch,
                               el_slot(space, out, out->count));
        out->count += count;
    }
}

/* rows W, over the neurons of the source that are marked in `live` (all, for NULL). */
static el_patch *transpose(el_workspace *space, const el_node *node, const el_patch *rows,
                           const bool *live)
{
    const el_conv *c = &((const el_conv_data *)node->data)->shape;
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
    el_patch *out =
        el_patch_new(space, (ys.end - ys.first) * (xs.end - xs.first) * c->input.channels);
    for (size_t y = ys.first; out && y < ys.end; y++)
        for (size_t x = xs.first; x < xs.end; x++)
            transpose_pixel(space, &r, y, x, live, out);
    return out;
}

/* Sets the neurons that `out` lists to W source. */
static el_status multiply(el_workspace *space, const el_node *node, const el_patch *source,
                          el_patch *out)
{
    reader r;
    if (!start_reading(&r, space, node, source, false))
        return EL_ERROR_MEMORY;
    uint32_t groups = (uint32_t)r.data->shape.groups, width = (uint32_t)node->grid.width;
    uint32_t outs = (uint32_t)node->grid.channels / groups, at = UINT32_MAX;
    for (size_t first = 0, end = 0; first < out->count; first = end) {
        uint32_t block = out->neurons[first] / outs, origin = block * outs, pixel = block / groups;
        while (end < out->count && out->neurons[end] < origin + outs)
            end++;
        if (pixel != at)
            meet(&r, pixel / width, pixel % width);
        at = pixel;
        read_group(&r, block % groups);
        space->kernel->product(space->lanes, &r.terms, end - first, out->neurons + first, origin, 1,
                               el_slot(space, out, first));
    }
    return EL_OK;
}

static el_status evaluate(el_workspace *space, const el_node *node, const el_patch *const in[],
                          el_patch *out)
{
    if (space->kernel->convolve)
        return el_convolve_point(space, node, false, in[0]->values, out->values);
    el_status status = multiply(space, node, in[0], out);
    el_add_bias(space, node, out);
    return status;
}

static el_patch *transpose_point(el_workspace *space, const el_node *node, const el_patch *rows)
{
    el_patch *all = el_patch_new(space, node->size);
    el_patch *out = el_patch_whole(space, node->source_sizes[0]);
    if (!all || !out)
        return NULL;
    memset(all->values, 0, node->size * el_slot_bytes(space));
    for (size_t s = 0; s < rows->count; s++)
        el_patch_set(space, all, rows->neurons[s], 0, el_patch_get(space, rows, s, 0));
    el_status status = el_convolve_point(space, node, true, all->values, out->values);
    el_patch_release(space, all);
    return status == EL_OK ? out : NULL;
}

static void gradient(el_workspace *space, const el_node *node, const el_patch *const in[],
                     const el_patch *rows, el_patch *out[])
{
    (void)in;
    out[0] = space->kernel->convolve ? transpose_point(space, node, rows)
                                     : transpose(space, node, rows, NULL);
}

/* Every pixel meets the weights of a few channels before any meets the next few. */
static el_status sum(const el_site *site, const el_patch *spreads, double (*sums)[EL_SPREAD_COUNT])
{
    const el_node *node = site->node;
    reader r;
    if (!start_reading(&r, site->space, node, spreads, false))
        return EL_ERROR_MEMORY;
    size_t outs = node->grid.channels / r.data->shape.groups, ins = r.group_size;
    size_t step = CACHED_BYTES / ((size_t)r.terms.stride * el_bytes(site->type)) + 1;
    step = node->size == node->grid.channels || r.data->shape.groups > 1 ? ins : step;
    for (size_t first = 0; first < ins; first += step)
        for (size_t pixel = 0; pixel < node->grid.height * node->grid.width; pixel++) {
            meet(&r, pixel / node->grid.width, pixel % node->grid.width);
            for (size_t group = 0; group < r.data->shape.groups; group++) {
                size_t end = first + step < ins ? first + step : ins;
                read_channels(&r, 0, group * ins + first, group * ins + end);
                site->space->kernel->enclose(&r.terms, outs,
                                             sums + pixel * node->grid.channels + group * outs);
            }
        }
    return EL_OK;
}

static el_status enclose(const el_site *site)
{
    el_coarse_enclose(site);
    return el_affine_enclose(site, sum);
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

/* Every channel of each pixel whose window holds some neuron of the patch. */
static el_patch *touched(el_workspace *space, const el_node *node, const el_patch *const in[])
{
    const el_conv *c = &((const el_conv_data *)node->data)->shape;
    reader r;
    if (!start_reading(&r, space, node, in[0], false))
        return NULL;
    size_t pixels = c->output.height * c->output.width, count = 0;
    uint32_t *met = el_workspace_scratch(space, EL_SCRATCH_OTHER, pixels * sizeof *met);
    for (size_t pixel = 0; met && pixel < pixels; pixel++) {
        meet(&r, pixel / c->output.width, pixel % c->output.width);
        met[count] = (uint32_t)pixel;
        count += r.met_count > 0;
    }
    el_patch *out = met ? el_patch_new(space, count * c->output.channels) : NULL;
    for (size_t p = 0; out && p < count; p++)
        for (size_t channel = 0; channel < c->output.channels; channel++)
            out->neurons[out->count++] = (uint32_t)(met[p] * c->output.channels + channel);
    return out;
}

static el_status follow(const el_site *site, const el_patch *const in[], el_patch *rows)
{
    return evaluate(site->space, site->node, in, rows);
}

const el_operator el_op_conv = {
    .name = "Conv", .affine = true, .evaluate = evaluate, .gradient = gradient,
    .enclose = enclose, .backward = backward, .forward = forward, .follow = follow,
    .touched = touched, .twofold = el_convolve_twofold, .over_box = el_coarse_over_box,
};
