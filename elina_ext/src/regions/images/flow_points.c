/* Single flow fields, in plain arithmetic. */
#include "regions/images/flows.h"

#include <stdlib.h>

/* Rounds in which neighbours that differ too much move towards each other. They keep most of a
 * field's detail, which the envelopes that finish the work would flatten. */
enum { SMOOTHING_ROUNDS = 8 };

static double norm_of(el_flow_norm norm, const double flow[2])
{
    double x = fabs(flow[0]), y = fabs(flow[1]);
    return norm == EL_FLOW_1 ? x + y : norm == EL_FLOW_2 ? sqrt(x * x + y * y) : el_greater(x, y);
}

static void enter_balls(const el_deformation *d, size_t size, double *point)
{
    for (double *flow = point; flow < point + size; flow += 2) {
        double norm = norm_of(d->norm, flow), over = (norm - d->delta) / 2;
        for (int axis = 0; over > 0 && axis < 2; axis++)
            flow[axis] = d->norm == EL_FLOW_1
                             ? flow[axis] - el_itv_clamp((el_itv){-over, over}, flow[axis])
                             : flow[axis] * (d->delta / norm);
    }
}

static void approach(double *a, double *b, double gamma)
{
    double excess = *a - *b - el_itv_clamp((el_itv){-gamma, gamma}, *a - *b);
    *a -= excess / 2;
    *b += excess / 2;
}

/* Lowers a field to the greatest that is below it and meets gamma. */
static void envelope(size_t size, size_t line, double gamma, double *field)
{
    for (size_t n = 0, along = 0; n < size; n++, along = along + 1 < line ? along + 1 : 0) {
        field[n] = along >= 2 ? el_lesser(field[n - 2] + gamma, field[n]) : field[n];
        field[n] = n >= line ? el_lesser(field[n - line] + gamma, field[n]) : field[n];
    }
    for (size_t n = size, along = 0; n-- > 0; along = along + 1 < line ? along + 1 : 0) {
        field[n] = along >= 2 ? el_lesser(field[n + 2] + gamma, field[n]) : field[n];
        field[n] = n + line < size ? el_lesser(field[n + line] + gamma, field[n]) : field[n];
    }
}

/* The mean of the envelopes from below and above meets gamma, and so does any share of it. */
static void meet_gamma(const el_deformation *d, size_t size, double *point)
{
    size_t line = 2 * d->frame.grid.width;
    for (int round = 0; round < SMOOTHING_ROUNDS; round++) {
        for (size_t first = 0; first < size; first += line)
            for (size_t n = first + 2; n < first + line; n++)
                approach(&point[n - 2], &point[n], d->gamma);
        for (size_t n = line; n < size; n++)
            approach(&point[n - line], &point[n], d->gamma);
    }
    double *negated = malloc(size * sizeof *negated), longest = d->delta;
    if (!negated)
        return;
    for (size_t n = 0; n < size; n++)
        negated[n] = -point[n];
    envelope(size, line, d->gamma, point);
    envelope(size, line, d->gamma, negated);
    for (size_t n = 0; n < size; n++)
        point[n] = (point[n] - negated[n]) / 2;
    free(negated);
    for (size_t n = 0; n < size; n += 2)
        longest = el_greater(norm_of(d->norm, point + n), longest);
    for (size_t n = 0; longest > d->delta && n < size; n++)
        point[n] *= d->delta / longest;
}

void el_flows_project(const el_region *region, double *point)
{
    const el_deformation *d = region->shared;
    enter_balls(d, region->dimension, point);
    if (d->gamma < INFINITY)
        meet_gamma(d, region->dimension, point);
}

static void locate(const el_deformation *d, const el_picture *picture, const double *point,
                   size_t row, size_t column, el_spot spots[2])
{
    const double *flow = point + 2 * (row * d->frame.grid.width + column);
    spots[0] = el_locate((double)(ptrdiff_t)(column + d->frame.border) + flow[0], picture->columns);
    spots[1] = el_locate((double)(ptrdiff_t)(row + d->frame.border) + flow[1], picture->rows);
}

void el_flows_place(const el_region *region, const double *point, double *inputs)
{
    const el_deformation *d = region->shared;
    for (size_t channel = 0; channel < d->frame.grid.channels; channel++) {
        el_picture picture = el_picture_in(d->frame, d->pictures, channel);
        for (size_t row = 0, pixel = 0; row < d->frame.grid.height; row++)
            for (size_t column = 0; column < d->frame.grid.width; column++, pixel++) {
                el_spot at[2];
                locate(d, &picture, point, row, column, at);
                size_t input = el_input_of(d->frame, pixel, channel);
                inputs[input] =
                    el_itv_clamp(region->box[input], el_interpolate(&picture, at[0], at[1]));
            }
    }
}

void el_flows_chain(const el_region *region, const double *point, const double *gradient,
                    double *chained)
{
    const el_deformation *d = region->shared;
    memset(chained, 0, region->dimension * sizeof *chained);
    for (size_t channel = 0; channel < d->frame.grid.channels; channel++) {
        el_picture picture = el_picture_in(d->frame, d->pictures, channel);
        for (size_t row = 0, pixel = 0; row < d->frame.grid.height; row++)
            for (size_t column = 0; column < d->frame.grid.width; column++, pixel++) {
                el_spot at[2];
                locate(d, &picture, point, row, column, at);
                const double *top = picture.middles + at[1].cell * picture.columns + at[0].cell;
                const double *bottom = top + picture.columns;
                double twist = bottom[1] - bottom[0] - top[1] + top[0];
                double weight = gradient[el_input_of(d->frame, pixel, channel)];
                chained[2 * pixel] += weight * (top[1] - top[0] + at[1].share * twist);
                chained[2 * pixel + 1] += weight * (bottom[0] - top[0] + at[0].share * twist);
            }
    }
}
