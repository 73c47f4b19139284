/* The part of the client that makes points, balls and polytopes. */
#include "client.h"

#include <math.h>

static el_status new_ball(size_t size, const double *centre, const double *lower,
                          const double *upper, double radius, el_region **region)
{
    double *radii = numbers(size, 2 * radius);
    for (size_t i = 0; i < size; i++)
        radii[i] = below(8) ? fabs(radii[i]) : 0;
    el_ball ball = {1 + (int)below(2), centre, centre, radii};
    return el_region_new_ball(size, lower, upper, ball, region);
}

/* Each constraint has a run of columns, and leaves room round `inside`. */
static el_status new_polytope(size_t size, const double *inside, const double *lower,
                              const double *upper, el_region **region)
{
    size_t count = 1 + below(3), terms = 0, *starts = hold((count + 1) * sizeof *starts);
    size_t *columns = hold(count * size * sizeof *columns);
    double *weights = numbers(count * size, 1), *least = numbers(count, 0);
    double *most = numbers(count, 0);
    for (size_t k = 0; k < count; k++) {
        double value = 0;
        starts[k] = terms;
        for (size_t i = below(size); i < size; i++) {
            value += weights[terms] * inside[i];
            columns[terms++] = i;
        }
        least[k] = below(2) ? value - 0.05 : -INFINITY;
        most[k] = value + 0.05;
    }
    starts[count] = terms;
    el_constraints constraints = {count, starts, columns, weights, least, most};
    return el_region_new_polytope(size, lower, upper, NULL, constraints, region);
}

box random_shape(el_grid grid, double radius)
{
    size_t size = volume(grid), kind = below(5);
    box made = {numbers(size, 1), NULL, NULL};
    made.inside = made.point;
    double *lower = numbers(size, 0), *upper = numbers(size, 0);
    for (size_t i = 0; i < size; i++) {
        lower[i] = made.point[i] - radius;
        upper[i] = made.point[i] + radius;
    }
    OK(kind < 2   ? new_ball(size, made.point, lower, upper, radius, &made.region)
       : kind < 4 ? new_polytope(size, made.point, lower, upper, &made.region)
                  : el_region_new_point(size, made.point, numbers(size, 1e-20), numbers(size, 0),
                                        &made.region));
    hold_region(made.region);
    return made;
}
