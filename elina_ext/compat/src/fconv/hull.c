/* The hull of a group, grown from inside: the point farthest outside any facet is added next. */
#include "fconv/lifted.h"

#include <stdlib.h>

/* In coordinates from -1 to 1; solvers take a row that is broken by less for met. */
#define CLOSE_ENOUGH 1e-7

/* The search takes time with the square of this, and no caller could use more rows. */
enum { MOST_FACETS = 4000 };

/* Finds a point outside the hull so far. Each ray's note is its least value on the group. */
static bool next_point(const lifted *l, cone *c, group_row *point)
{
    for (size_t n = 0; n < c->line_count; n++) {
        group_row other;
        double down = lifted_least(l, c->lines[n], 1, point),
               up = lifted_least(l, c->lines[n], -1, &other);
        if (up < down)
            *point = other;
        if (el_lesser(down, up) < -CLOSE_ENOUGH)
            return true;
    }
    const cone_ray *worst = NULL;
    for (cone_ray *ray = c->rays; ray < c->rays + c->count; ray++) {
        if (isnan(ray->note))
            ray->note = lifted_least(l, ray->v, 1, point);
        if (ray->note < (worst ? worst->note : -CLOSE_ENOUGH))
            worst = ray;
    }
    return worst && lifted_least(l, worst->v, 1, point) < 0;
}

static void push_facet(const lifted *l, const double *v, double sign, group_rows *found)
{
    group_row row = {{0}};
    for (size_t i = 0; i < l->width; i++)
        row.v[i] = sign * v[i];
    group_push(found, lifted_unscale(l, row));
}

void lifted_enumerate(const lifted *l, group_rows *found)
{
    cone c = cone_whole_space(l->width);
    group_row point;
    while (!found->out_of_memory && c.count < MOST_FACETS && c.cuts < CONE_MOST_CUTS &&
           next_point(l, &c, &point))
        found->out_of_memory = !cone_cut(&c, point.v);
    /* A flat hull has equations too. */
    for (size_t n = 0; n < 2 * c.line_count; n++)
        push_facet(l, c.lines[n / 2], n % 2 ? 1 : -1, found);
    for (size_t r = 0; r < c.count; r++)
        push_facet(l, c.rays[r].v, 1, found);
    free(c.rays);
}
