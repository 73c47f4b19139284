/* The part of the client that makes the regions of elina_ext_images.h. */
#include "client.h"
#include "elina_ext_images.h"

#include <math.h>

static el_status new_transformed(el_image source, double radius, el_region **region)
{
    el_transformation steps[3];
    size_t count = 1 + below(COUNT(steps));
    for (size_t s = 0; s < count; s++)
        steps[s] = (el_transformation)below(EL_BRIGHTNESS + 1);
    double *upper = numbers(2 * count, below(8) ? 3 : 1e5), *lower = numbers(2 * count, 0);
    for (size_t k = 0; k < 2 * count; k++)
        lower[k] = upper[k] - radius * (double)below(30);
    return el_region_new_transformed(source, below(2), count, steps, lower, upper, region);
}

/* Two coordinates, both in every plane, that differ by at most a half. */
static el_status new_between(size_t size, double radius, el_region **region)
{
    double *lower = numbers(size, 0), *upper = numbers(size, 0),
           *slopes = numbers(2 * size, radius);
    size_t *columns = hold(2 * size * sizeof *columns);
    for (size_t i = 0; i < size; i++) {
        lower[i] = -(upper[i] = 99);
        columns[2 * i + 1] = 1 - (columns[2 * i] = below(2));
    }
    for (size_t at = 0; at < 2 * size; at++)
        slopes[at] = (float)slopes[at]; /* as the engine keeps them, so that a point is on both */
    el_input_planes plane = {numbers(size, 1), slopes};
    el_given_planes given = {size, 2, 2, lower, upper, (double[]){-1, -1}, (double[]){1, 1},
                             columns, plane, plane, below(2), (size_t[]){0, 1}, 0.5};
    return el_region_new_between(&given, region);
}

box random_images(el_grid grid, double radius)
{
    size_t size = volume(grid), kind = below(5);
    box made = {numbers(size, 0), NULL, NULL};
    double *lower = numbers(size, 1), *upper = numbers(size, 0);
    for (size_t i = 0; i < size; i++)
        upper[i] = lower[i] + radius / 16;
    el_image source = {grid, below(2), lower, upper};
    double delta = EL_MAX_DELTA * radius, gamma = below(3) ? radius / 2 : INFINITY;
    OK(kind < 2   ? new_transformed(source, radius, &made.region)
       : kind < 4 ? el_region_new_deformed(source, (el_flow_norm)below(3), delta, gamma,
                                           &made.region)
                  : new_between(size, radius, &made.region));
    hold_region(made.region);
    size_t dimension = el_region_dimension(made.region);
    double *point = numbers(dimension, 0);
    OK(el_region_project(made.region, 1, point));
    if (kind == 2 || kind == 3)
        made.inside = point;
    OK(el_region_place(made.region, 1, point, made.point));
    OK(el_region_input_planes(made.region, below(2), numbers(size * dimension, 0), lower));
    return made;
}
