#include "fconv/cone.h"

#include "numbers/interval.h"

#include <stdlib.h>
#include <string.h>

/* Vectors have entries of about 1, so a smaller height is rounding, and counts as zero. */
#define TOLERANCE 1e-9

cone cone_whole_space(size_t dimensions)
{
    cone c = {.dimensions = dimensions, .line_count = dimensions};
    for (size_t i = 0; i < dimensions; i++)
        c.lines[i][i] = 1;
    return c;
}

void cone_normalise(size_t size, double *v)
{
    double largest = 0;
    for (size_t i = 0; i < size; i++)
        largest = el_greater(fabs(v[i]), largest);
    for (size_t i = 0; largest > 0 && i < size; i++)
        v[i] /= largest;
}

/* Sets `out` to the point of the plane between a and b, whose heights over it are given. */
static void blend(size_t size, const double *a, double height_a, const double *b, double height_b,
                  double *out)
{
    for (size_t i = 0; i < size; i++)
        out[i] = height_a * b[i] - height_b * a[i];
    cone_normalise(size, out);
}

static cone_ray *new_ray(cone *c)
{
    if (c->count == c->capacity) {
        cone_ray *rays = realloc(c->rays, (2 * c->capacity + 32) * sizeof *rays);
        if (!rays)
            return NULL;
        c->rays = rays;
        c->capacity = 2 * c->capacity + 32;
    }
    c->rays[c->count] = (cone_ray){.note = NAN};
    return &c->rays[c->count++];
}

static void mark(cone_ray *ray, size_t cut)
{
    ray->on[cut / 64] |= (uint64_t)1 << cut % 64;
}

/* A line that crosses the plane becomes a ray, and the rest slides along it into the plane. */
static bool cut_line(cone *c, const double *normal, size_t crossing)
{
    size_t size = c->dimensions;
    cone_ray *ray = new_ray(c);
    if (!ray)
        return false;
    double height = cone_dot(size, normal, c->lines[crossing]);
    for (size_t i = 0; i < size; i++)
        ray->v[i] = height > 0 ? c->lines[crossing][i] : -c->lines[crossing][i];
    memmove(c->lines[crossing], c->lines[--c->line_count], sizeof *c->lines);
    for (size_t cut = 0; cut < c->cuts; cut++)
        mark(ray, cut);
    for (size_t l = 0; l < c->line_count; l++)
        blend(size, ray->v, fabs(height), c->lines[l], cone_dot(size, normal, c->lines[l]),
              c->lines[l]);
    for (cone_ray *other = c->rays; other < ray; other++) {
        blend(size, ray->v, fabs(height), other->v, cone_dot(size, normal, other->v), other->v);
        mark(other, c->cuts);
        other->note = NAN;
    }
    return true;
}

static bool share_enough(const cone_ray *a, const cone_ray *b, size_t words, size_t enough)
{
    size_t shared = 0;
    for (size_t w = 0; w < words; w++)
        for (uint64_t bits = a->on[w] & b->on[w]; bits; bits &= bits - 1)
            shared++;
    return shared >= enough;
}

/* Whether no third ray lies in every plane that holds both a and near[b]. */
static bool adjacent(const cone *c, size_t a, const size_t *near, size_t count, size_t b,
                     size_t words)
{
    for (size_t third = 0; third < count; third++) {
        uint64_t missed = third == b;
        for (size_t w = 0; w < words; w++)
            missed |= c->rays[a].on[w] & c->rays[near[b]].on[w] & ~c->rays[near[third]].on[w];
        if (!missed)
            return false;
    }
    return true;
}

/* Adds a ray for each edge from the ray `lost` to one of the first `old` above the plane. */
static bool cross_edges(cone *c, size_t lost, size_t old, const double *heights, size_t *near)
{
    size_t words = c->cuts / 64 + 1, rank = c->dimensions - c->line_count, count = 0;
    for (size_t r = 0; r < old; r++)
        if (r != lost && share_enough(&c->rays[lost], &c->rays[r], words, rank > 2 ? rank - 2 : 0))
            near[count++] = r;
    for (size_t n = 0; n < count; n++) {
        if (heights[near[n]] <= TOLERANCE || !adjacent(c, lost, near, count, n, words))
            continue;
        cone_ray *ray = new_ray(c);
        if (!ray)
            return false;
        const cone_ray *above = &c->rays[near[n]], *below = &c->rays[lost];
        blend(c->dimensions, above->v, heights[near[n]], below->v, heights[lost], ray->v);
        for (size_t w = 0; w < words; w++)
            ray->on[w] = above->on[w] & below->on[w];
        mark(ray, c->cuts);
    }
    return true;
}

static bool cut_rays(cone *c, const double *normal)
{
    size_t old = c->count;
    double *heights = malloc((old + 1) * sizeof *heights);
    size_t *near = malloc((old + 1) * sizeof *near);
    bool ok = heights && near;
    for (size_t r = 0; ok && r < old; r++)
        heights[r] = cone_dot(c->dimensions, normal, c->rays[r].v);
    for (size_t r = 0; ok && r < old; r++)
        if (heights[r] < -TOLERANCE)
            ok = cross_edges(c, r, old, heights, near);
    for (size_t r = old; ok && r-- > 0;)
        if (heights[r] < -TOLERANCE)
            c->rays[r] = c->rays[--c->count];
        else if (heights[r] <= TOLERANCE)
            mark(&c->rays[r], c->cuts);
    free(heights);
    free(near);
    return ok;
}

bool cone_cut(cone *c, const double *normal)
{
    if (c->cuts == CONE_MOST_CUTS)
        return false;
    size_t crossing = c->line_count;
    double steepest = TOLERANCE;
    for (size_t l = 0; l < c->line_count; l++) {
        double height = fabs(cone_dot(c->dimensions, normal, c->lines[l]));
        if (height > steepest) {
            steepest = height;
            crossing = l;
        }
    }
    bool ok = crossing < c->line_count ? cut_line(c, normal, crossing) : cut_rays(c, normal);
    c->cuts++;
    return ok;
}
