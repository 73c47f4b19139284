/* The images that a transformation gives of one source, or of any source in a box.
 *
 * A pixel is the interpolation of the source's middles, which pieces.c bounds, plus that of the
 * source's offsets from them. The weights add up to 1, so the second is within the greatest radius
 * under the point. A point that hardly moves keeps its weights as slopes over the noise. */
#include "regions/images/brightness.h"
#include "regions/images/pieces.h"
#include "support/parallel.h"

#include <stdlib.h>
#include <string.h>

enum { CORNERS = 4, MOST_TERMS = EL_MAX_PARAMETERS + CORNERS };

/* Slopes over the noise let a row's terms cancel, which gains about this share of its cost. They
 * are kept while the weights change by less. */
static const double STEADY_WEIGHTS = 0.2;

typedef struct {
    el_frame frame;
    el_steps steps;
    bool noisy;
    el_itv source[]; /* unless it is noisy */
} transformation;

static size_t width_of(const transformation *t)
{
    return t->steps.parameters + CORNERS * t->noisy;
}

static void *pictures_of(const el_region *region)
{
    return (char *)region->own +
           el_parametric_bytes(region->inputs, region->dimension, width_of(region->shared));
}

/* The corners of the cell that a point lies in. One in the border has no weight. */
typedef struct {
    size_t pixels[CORNERS];
    double weights[CORNERS], inside[CORNERS], x, y;
} cell;

static cell cell_at(el_frame frame, double x, double y)
{
    size_t width = frame.grid.width, height = frame.grid.height;
    el_spot across = el_locate(x, width + 2), down = el_locate(y, height + 2);
    cell found = {.x = across.share, .y = down.share};
    el_corner_weights(across.share, down.share, found.weights);
    for (size_t i = 0; i < CORNERS; i++) {
        size_t column = across.cell + i % 2 - 1, row = down.cell + i / 2 - 1;
        bool inside = column < width && row < height;
        found.pixels[i] = inside ? row * width + column : 0;
        found.weights[i] *= found.inside[i] = inside;
    }
    return found;
}

/* What all the channels of one pixel share. */
typedef struct {
    double point[2];
    el_itv box[2];
    bool one_cell;
    double drift; /* bounds the sum of how far the weights are from those of `anchor` */
    cell anchor;
} journey;

static journey follow_pixel(const transformation *t, const el_warp *warp, size_t pixel)
{
    journey j = {.one_cell = true, .drift = INFINITY};
    el_affine_form forms[2];
    double reach = 0;
    el_point_of(t->frame, pixel / t->frame.grid.width, pixel % t->frame.grid.width, j.point);
    for (int d = 0; d < 2; d++) {
        double own = el_warp_point(warp, d, j.point, &forms[d]);
        j.box[d] = el_itv_widen(el_itv_point(forms[d].centre), own);
        j.one_cell &= j.box[d].hi <= el_floor(j.box[d].lo) + 1;
        reach += own;
    }
    if (t->noisy && 2 * reach < STEADY_WEIGHTS) {
        j.drift = 2 * reach + EL_FORMULA_ERROR;
        j.anchor = cell_at(t->frame, forms[0].centre, forms[1].centre);
    }
    return j;
}

static void bound_input(el_region *region, const el_pieces *pieces, const double *radii,
                        const journey *j, size_t pixel, size_t channel)
{
    const transformation *t = region->shared;
    size_t parameters = t->steps.parameters, input = el_input_of(t->frame, pixel, channel);
    el_picture picture = el_picture_in(t->frame, pictures_of(region), channel);
    el_texels under = el_picture_under(&picture, j->box[0], j->box[1]);
    double slopes[EL_SIDES][MOST_TERMS] = {0}, term_radii[MOST_TERMS];
    el_shade v = {under.middles,
                  {{under.middles.hi, slopes[EL_ABOVE]}, {-under.middles.lo, slopes[EL_BELOW]}},
                  width_of(t), term_radii};
    if (under.middles.lo < under.middles.hi)
        v.range = el_pieces_bound(pieces, &picture, j->point, j->one_cell, v.sides);
    v.range = el_itv_meet(el_itv_widen(v.range, under.radius), under.range);
    for (int side = 0; side < EL_SIDES; side++)
        v.sides[side].constant += under.radius * el_lesser(j->drift, 1);

    uint32_t columns[MOST_TERMS];
    for (size_t k = 0; k < parameters; k++)
        columns[k] = (uint32_t)k;
    for (size_t k = parameters, i = 0; k < v.width; k++, i++) {
        columns[k] = (uint32_t)(parameters + el_input_of(t->frame, j->anchor.pixels[i], channel));
        slopes[EL_BELOW][k] = -(slopes[EL_ABOVE][k] = j->anchor.weights[i]);
    }
    for (size_t k = 0; k < v.width; k++)
        term_radii[k] = radii[columns[k]];
    for (size_t s = 0, k = 0; s < t->steps.count; k += el_step_parameters(t->steps.kinds[s++]))
        if (t->steps.kinds[s] == EL_BRIGHTNESS)
            el_brighten(&v, k, region->coordinates + k);
    region->box[input] = v.range;
    el_parametric_set(region, input, columns, v.sides);
}

/* Splitting makes very many parts, and halves those that fail, so they get a coarse grid. */
static bool update(el_region *region)
{
    const transformation *t = region->shared;
    const double *radii = el_parametric_begin(region, width_of(t), region->inputs);
    if (t->noisy || !region->is_part)
        el_pictures_fill(t->frame, t->noisy ? region->coordinates + t->steps.parameters : t->source,
                         false, pictures_of(region));
    double middles[EL_MAX_PARAMETERS];
    for (size_t k = 0; k < t->steps.parameters; k++)
        middles[k] = el_itv_middle(region->coordinates[k]);
    el_pieces pieces;
    el_pieces_make(&t->steps, t->frame, middles, radii, !region->is_part, &pieces);
    for (size_t pixel = 0; pixel < el_frame_pixels(t->frame); pixel++) {
        journey j = follow_pixel(t, &pieces.whole.warp, pixel);
        for (size_t channel = 0; channel < t->frame.grid.channels; channel++)
            bound_input(region, &pieces, radii, &j, pixel, channel);
    }
    return true;
}

/* Changes a value's brightness, and gives its derivatives by the old value and the parameters. */
static double brighten(const el_steps *steps, const double *point, double value, double *by_value,
                       double *by_parameters)
{
    *by_value = 1;
    for (size_t s = 0, k = 0; s < steps->count; k += el_step_parameters(steps->kinds[s++])) {
        by_parameters[k] = by_parameters[k + 1] = 0;
        if (steps->kinds[s] != EL_BRIGHTNESS)
            continue;
        double line = point[k] * value + point[k + 1], open = line >= 0 && line <= 1;
        for (size_t earlier = 0; earlier < k; earlier++)
            by_parameters[earlier] *= open * point[k];
        *by_value *= open * point[k];
        by_parameters[k] = open * value;
        by_parameters[k + 1] = open;
        value = el_itv_clamp((el_itv){0, 1}, line);
    }
    return value;
}

/* The image at a point, if `inputs` is set; otherwise adds to `chained`. */
static void run(const el_region *region, const double *point, double *inputs,
                const double *gradient, double *chained)
{
    const transformation *t = region->shared;
    size_t parameters = t->steps.parameters, width = t->frame.grid.width;
    el_itv at[EL_MAX_PARAMETERS];
    for (size_t k = 0; k < parameters; k++)
        at[k] = el_itv_point(el_itv_clamp(region->coordinates[k], point[k]));
    el_warp warp;
    el_warp_make(&t->steps, t->frame, at, (const double[EL_MAX_PARAMETERS]){0}, &warp);
    for (size_t row = 0, pixel = 0; row < t->frame.grid.height; row++)
        for (size_t column = 0; column < width; column++, pixel++) {
            double from[2];
            el_affine_form x, y;
            el_point_of(t->frame, row, column, from);
            el_warp_point(&warp, 0, from, &x);
            el_warp_point(&warp, 1, from, &y);
            cell c = cell_at(t->frame, x.centre, y.centre);
            for (size_t channel = 0; channel < t->frame.grid.channels; channel++) {
                size_t input = el_input_of(t->frame, pixel, channel), sources[CORNERS];
                double v[CORNERS], value = 0, by_value, by_parameters[EL_MAX_PARAMETERS + 1];
                for (size_t i = 0; i < CORNERS; i++) {
                    sources[i] = el_input_of(t->frame, c.pixels[i], channel);
                    v[i] = c.inside[i] * (t->noisy ? point[parameters + sources[i]]
                                                   : el_itv_middle(t->source[sources[i]]));
                    value += c.weights[i] * v[i];
                }
                value = brighten(&t->steps, point, value, &by_value, by_parameters);
                if (inputs) {
                    inputs[input] = el_itv_clamp(region->box[input], value);
                    continue;
                }
                by_value *= gradient[input];
                double by_x = by_value * ((v[1] - v[0]) * (1 - c.y) + (v[3] - v[2]) * c.y);
                double by_y = by_value * ((v[2] - v[0]) * (1 - c.x) + (v[3] - v[1]) * c.x);
                for (size_t k = 0; k < parameters; k++)
                    chained[k] += by_x * x.slopes[k] + by_y * y.slopes[k] +
                                  gradient[input] * by_parameters[k];
                for (size_t i = 0; t->noisy && i < CORNERS; i++)
                    chained[parameters + sources[i]] += by_value * c.weights[i];
            }
        }
}

static void place(const el_region *region, const double *point, double *inputs)
{
    run(region, point, inputs, NULL, NULL);
}

static void chain(const el_region *region, const double *point, const double *gradient,
                  double *chained)
{
    run(region, point, NULL, gradient, memset(chained, 0, region->dimension * sizeof *chained));
}

static const el_region_form el_form_transformed = {
    .name = "Transformed", .update = update, .concretise = el_concretise_pulled,
    .maximise = el_parametric_maximise, .pull_back = el_parametric_pull_back, .place = place,
    .chain = chain,
};

typedef struct {
    el_region *region;
    el_image source;
    const double *lower, *upper;
} making;

static el_status read_ends(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    const making *m = context;
    transformation *t = m->region->shared;
    el_itv *coordinates = m->region->coordinates;
    size_t parameters = t->steps.parameters;
    return el_read_ranges(parameters, m->lower, m->upper, EL_PARAMETER_BITS, coordinates) &&
                   el_read_ranges(m->region->inputs, m->source.lower, m->source.upper,
                                  EL_VALUE_BITS, t->noisy ? coordinates + parameters : t->source)
               ? EL_OK
               : EL_ERROR_ARGUMENT;
}

static bool read_steps(size_t count, const el_transformation *kinds, el_steps *steps)
{
    for (*steps = (el_steps){0}; steps->count < count; steps->count++) {
        size_t own = el_step_parameters(kinds[steps->count]);
        if (!own || (steps->parameters += own) > EL_MAX_PARAMETERS)
            return false;
        steps->kinds[steps->count] = kinds[steps->count];
    }
    return count > 0;
}

el_status el_region_new_transformed(el_image source, bool noisy, size_t count,
                                    const el_transformation *steps, const double *lower,
                                    const double *upper, el_region **region)
{
    transformation head = {.frame = {source.grid, source.planar, 1}, .noisy = noisy};
    if (!el_image_fits(source) || !steps || !lower || !upper || !region ||
        !read_steps(count, steps, &head.steps))
        return EL_ERROR_ARGUMENT;
    size_t inputs = el_frame_inputs(head.frame), dimension = head.steps.parameters + noisy * inputs;
    transformation *t = malloc(sizeof *t + !noisy * inputs * sizeof(el_itv));
    if (!t)
        return EL_ERROR_MEMORY;
    *t = head;
    size_t bytes =
        el_parametric_bytes(inputs, dimension, width_of(t)) + el_pictures_bytes(t->frame);
    el_status status =
        el_region_make(&el_form_transformed, inputs, dimension, t, bytes, NULL, region);
    if (status == EL_OK)
        status = el_run_jobs(1, 1, read_ends, &(making){*region, source, lower, upper});
    return el_region_finish(region, status);
}
