/* Rows over a deformed image. Once multipliers stand for gamma, each pixel is on its own: the
 * greatest of its part of a row, plus a tilt times its flow, is at a vertex of its stencil. */
#include "regions/images/flows.h"
#include "regions/images/links.h"

#include <string.h>

/* Some rows, in the smallest rectangle of pixels that holds them. */
typedef struct {
    const el_region *region;
    el_workspace *space;
    const el_patch *rows;
    double sign;
    size_t top, left, height, width;
    uint32_t *slots; /* [height][width][channels] */
    el_links links;  /* two nodes for each of its pixels */
} window;

static size_t pixel_at(const window *w, size_t at)
{
    const el_deformation *d = w->region->shared;
    return (w->top + at / w->width) * d->frame.grid.width + w->left + at % w->width;
}

static void find_window(window *w)
{
    el_frame frame = ((const el_deformation *)w->region->shared)->frame;
    size_t bottom = 0, right = 0;
    w->top = w->left = w->rows->count ? SIZE_MAX : 0;
    for (size_t s = 0; s < w->rows->count; s++) {
        size_t pixel = el_pixel_of(frame, w->rows->neurons[s]);
        size_t row = pixel / frame.grid.width, column = pixel % frame.grid.width;
        w->top = row < w->top ? row : w->top;
        w->left = column < w->left ? column : w->left;
        bottom = row > bottom ? row : bottom;
        right = column > right ? column : right;
    }
    w->height = bottom - w->top + 1;
    w->width = right - w->left + 1;
}

static bool open_window(window *w)
{
    const el_deformation *d = w->region->shared;
    find_window(w);
    size_t channels = d->frame.grid.channels, pixels = w->height * w->width;
    size_t bytes = pixels * channels * sizeof *w->slots;
    w->links = (el_links){.nodes = 2 * pixels, .count = 4 * pixels, .gamma = d->gamma,
                          .norm = d->norm};
    if (!(w->slots = el_workspace_scratch(w->space, EL_SCRATCH_INDEX, bytes)))
        return false;
    memset(w->slots, -1, bytes);
    for (size_t s = 0; s < w->rows->count; s++) {
        size_t input = w->rows->neurons[s], pixel = el_pixel_of(d->frame, input);
        size_t at = (pixel / d->frame.grid.width - w->top) * w->width +
                    pixel % d->frame.grid.width - w->left;
        size_t channel = d->frame.planar ? input / el_frame_pixels(d->frame) : input % channels;
        w->slots[at * channels + channel] = (uint32_t)s;
    }
    return true;
}

/* One channel's coefficients at a pixel of the window. False if the rows have none. */
static bool read_row(const window *w, size_t at, size_t channel, double *row)
{
    size_t channels = ((const el_deformation *)w->region->shared)->frame.grid.channels;
    uint32_t slot = w->slots[at * channels + channel];
    if (slot != EL_NO_SLOT)
        w->space->kernel->widen(w->space->lanes, el_slot(w->space, w->rows, slot), row);
    return slot != EL_NO_SLOT;
}

/* Sets each gain's slopes from the values a whole delta to either side. Where that is not concave,
 * its hull is the chord. */
static EL_VECTORISED void set_gains(window *w)
{
    const el_deformation *d = w->region->shared;
    size_t lanes = w->space->lanes;
    double row[EL_MAX_LANES], step = el_greater(d->delta, 1), factor = w->sign / step;
    for (size_t at = 0; at < w->height * w->width; at++) {
        size_t pixel = pixel_at(w, at), place = el_place_in_picture(d, pixel);
        float *left = w->links.left + 2 * at * lanes, *right = w->links.right + 2 * at * lanes;
        for (size_t channel = 0; channel < d->frame.grid.channels; channel++) {
            if (!read_row(w, at, channel, row))
                continue;
            el_picture picture = el_picture_in(d->frame, d->pictures, channel);
            double x = (double)(place % picture.columns), y = (double)(place / picture.columns);
            for (size_t k = 0; k < 4; k++) {
                double way = k % 2 ? 1 : -1, moved = el_interpolate(
                    &picture, el_locate(x + way * step * (k < 2), picture.columns),
                    el_locate(y + way * step * (k >= 2), picture.rows));
                double slope = way * factor * (moved - picture.middles[place]);
                float *slopes = (k % 2 ? right : left) + k / 2 * lanes;
                for (size_t lane = 0; lane < lanes; lane++)
                    slopes[lane] += (float)(row[lane] * slope);
            }
        }
        for (size_t i = 0; i < 2 * lanes; i++) {
            float chord = 0.5f * left[i] + 0.5f * right[i];
            left[i] = left[i] > chord ? left[i] : chord;
            right[i] = right[i] < chord ? right[i] : chord;
        }
    }
}

/* Sets the tilts that stand for gamma within the window, and adds their price. */
static el_status price_gamma(window *w, double *price)
{
    el_links *links = &w->links;
    if (!el_links_begin(w->space, links))
        return EL_ERROR_MEMORY;
    set_gains(w);
    links->count = 0;
    for (uint32_t n = 0, line = 2 * (uint32_t)w->width; n < links->nodes; n++) {
        links->ranges[n] = w->region->coordinates[2 * pixel_at(w, n / 2) + n % 2];
        if (n % line >= 2)
            memcpy(links->ends[links->count++], (uint32_t[]){n - 2, n}, sizeof *links->ends);
        if (n >= line)
            memcpy(links->ends[links->count++], (uint32_t[]){n - line, n}, sizeof *links->ends);
    }
    return el_links_price(w->space, links, price);
}

/* The greatest value of each lane over the vertices, rounded up, and perhaps where it is. */
static EL_VECTORISED void bound_pixel(const window *w, size_t at, const el_stencil *stencil,
                                      const double *tilts, double *best, size_t *winners)
{
    const el_deformation *d = w->region->shared;
    size_t lanes = w->space->lanes, place = el_place_in_picture(d, pixel_at(w, at));
    double row[EL_MAX_LANES], sum[EL_MAX_LANES];
    for (size_t lane = 0; lane < lanes; lane++)
        best[lane] = -INFINITY;
    for (size_t k = 0; k < stencil->count; k++) {
        const el_vertex *vertex = &stencil->vertices[k];
        for (size_t lane = 0; lane < lanes; lane++)
            sum[lane] = tilts[lane] * vertex->flow[0] + tilts[lanes + lane] * vertex->flow[1];
        for (size_t channel = 0; channel < d->frame.grid.channels; channel++) {
            if (!read_row(w, at, channel, row))
                continue;
            el_picture picture = el_picture_in(d->frame, d->pictures, channel);
            double value =
                w->sign * el_vertex_value(vertex, picture.middles + place, picture.columns);
            for (size_t lane = 0; lane < lanes; lane++)
                sum[lane] += row[lane] * value;
        }
        for (size_t lane = 0; winners && lane < lanes; lane++)
            winners[lane] = k == 0 || sum[lane] > best[lane] ? k : winners[lane];
        for (size_t lane = 0; lane < lanes; lane++)
            best[lane] = el_greater(sum[lane], best[lane]);
    }
}

static const double *tilts_at(const window *w, size_t at, bool tilted)
{
    static const double LEVEL[2 * EL_MAX_LANES];
    return tilted ? w->links.tilts + 2 * at * w->space->lanes : LEVEL;
}

/* Adds an upper bound on the rows, plus the tilts times the flows if `tilted`. */
static void bound_window(const window *w, bool tilted, double *constant)
{
    const el_deformation *d = w->region->shared;
    size_t lanes = w->space->lanes;
    double best[EL_MAX_LANES], sizes[EL_MAX_LANES] = {0};
    double misplaced = EL_FORMULA_ERROR * d->delta + EL_FORMULA_UNDERFLOW;
    el_stencil spare;
    for (size_t at = 0; at < w->height * w->width; at++) {
        const double *tilts = tilts_at(w, at, tilted);
        bound_pixel(w, at, el_stencil_for(w->region, pixel_at(w, at), &d->coarse, &spare), tilts,
                    best, NULL);
        for (size_t lane = 0; lane < lanes; lane++)
            constant[lane] +=
                best[lane] + misplaced * (fabs(tilts[lane]) + fabs(tilts[lanes + lane]));
    }
    w->space->kernel->concretise(lanes, w->rows->count, NULL, w->rows->values, NULL, EL_MAGNITUDES,
                                 sizes);
    for (size_t lane = 0; lane < lanes; lane++)
        constant[lane] += d->slack * sizes[lane];
}

el_status el_flows_concretise(const el_region *region, el_workspace *space, const el_patch *rows,
                              bool negate, double *constant)
{
    const el_deformation *d = region->shared;
    window w = {.region = region, .space = space, .rows = rows, .sign = negate ? -1 : 1};
    double priced[EL_MAX_LANES] = {0}, plain[EL_MAX_LANES] = {0};
    bool smooth = d->gamma < INFINITY;
    el_status status = !open_window(&w) ? EL_ERROR_MEMORY
                       : smooth         ? price_gamma(&w, priced)
                                        : EL_OK;
    if (status != EL_OK)
        return status;
    if (smooth)
        bound_window(&w, true, priced);
    /* With one channel, the box is the bound without gamma. */
    if (d->frame.grid.channels > 1)
        bound_window(&w, false, plain);
    else
        space->kernel->concretise(space->lanes, rows->count, rows->neurons, rows->values,
                                  region->box, negate ? EL_NEGATED : EL_GREATEST, plain);
    for (size_t lane = 0; lane < space->lanes; lane++)
        constant[lane] += smooth ? el_lesser(priced[lane], plain[lane]) : plain[lane];
    return EL_OK;
}

el_status el_flows_maximise(const el_region *region, el_workspace *space, el_patch *rows)
{
    const el_deformation *d = region->shared;
    window w = {.region = region, .space = space, .rows = rows, .sign = 1};
    double unused[EL_MAX_LANES] = {0};
    size_t channels = d->frame.grid.channels, winners[EL_MAX_LANES];
    bool smooth = d->gamma < INFINITY;
    el_status status = !open_window(&w) ? EL_ERROR_MEMORY
                       : smooth         ? price_gamma(&w, unused)
                                        : EL_OK;
    el_stencil spare;
    for (size_t at = 0; status == EL_OK && at < w.height * w.width; at++) {
        size_t pixel = pixel_at(&w, at), place = el_place_in_picture(d, pixel);
        const el_stencil *stencil = el_stencil_for(region, pixel, &d->coarse, &spare);
        bound_pixel(&w, at, stencil, tilts_at(&w, at, smooth), unused, winners);
        for (size_t channel = 0; channel < channels; channel++) {
            el_picture picture = el_picture_in(d->frame, d->pictures, channel);
            uint32_t slot = w.slots[at * channels + channel];
            for (size_t lane = 0; slot != EL_NO_SLOT && lane < space->lanes; lane++)
                el_patch_set(space, rows, slot, lane,
                             el_vertex_value(&stencil->vertices[winners[lane]],
                                             picture.middles + place, picture.columns));
        }
    }
    return status;
}

/* Any rows b will do, with the greatest of row . x - b . flows as the constant. */
el_patch *el_flows_pull_back(const el_region *region, el_workspace *space, const el_patch *rows,
                             double *constant)
{
    window w = {.region = region, .space = space, .rows = rows, .sign = 1};
    el_patch *out = open_window(&w) && el_links_begin(space, &w.links)
                        ? el_patch_new(space, w.links.nodes)
                        : NULL;
    if (!out)
        return NULL;
    set_gains(&w);
    for (size_t at = 0; out->count < w.links.nodes; out->count++) {
        out->neurons[out->count] = (uint32_t)(2 * pixel_at(&w, out->count / 2) + out->count % 2);
        for (size_t lane = 0; lane < space->lanes; lane++, at++) {
            float chord = 0.5f * w.links.left[at] + 0.5f * w.links.right[at];
            el_patch_set(space, out, out->count, lane, chord);
            w.links.tilts[at] = -chord;
        }
    }
    bound_window(&w, true, constant);
    return out;
}
