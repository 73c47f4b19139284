/* Picks a few facets out of many, since each row costs the caller's solver time.
 *
 * Probes are rays from a point inside the hull. Along each, a polytope reaches some multiple of the
 * hull's own reach, and costs a power of that. Facets are taken greedily, by the cost that they save. */
#include "fconv/cone.h"
#include "fconv/group.h"

#include <stdlib.h>

enum { PROBES_PER_ROW = 8, LEAST_PROBES = 256 };

typedef struct {
    size_t width, count;
    group_row centre, *directions;
    double *of_hull; /* one over the hull's reach, for each probe */
} probes;

/* Uniform in [0, 1), and the same in every run. */
static double draw(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (double)(*state >> 11) * 0x1p-53;
}

static void aim(probes *p, const group_rows *points)
{
    for (size_t n = 0; n < points->count; n++)
        for (size_t i = 0; i < p->width; i++)
            p->centre.v[i] += points->rows[n].v[i] / (double)points->count;
    uint64_t state = 1;
    for (size_t n = 0; n < p->count; n++)
        for (int term = 0; term < 4; term++) {
            const group_row *point = &points->rows[(size_t)(draw(&state) * (double)points->count) %
                                                   points->count];
            double weight = 2 * draw(&state) - 1;
            for (size_t i = 1; i < p->width; i++)
                p->directions[n].v[i] += weight * (point->v[i] - p->centre.v[i]);
        }
}

/* For each probe, one over how far it goes before it breaks the row; not positive if it never does. */
static void measure(const probes *p, const group_row *row, float *nearness)
{
    double factor = -1 / el_greater(cone_dot(p->width, row->v, p->centre.v), 1e-9);
    for (size_t n = 0; n < p->count; n++)
        nearness[n] = (float)(factor * cone_dot(p->width, row->v, p->directions[n].v));
}

static void to_costs(const probes *p, float *nearness)
{
    for (size_t n = 0; n < p->count; n++) {
        float reach = (float)el_lesser(p->of_hull[n] / el_greater(nearness[n], 1e-30), 100);
        nearness[n] = reach * reach;
    }
}

static double saving(size_t count, const float *now, const float *costs)
{
    double sum = 0;
    for (size_t n = 0; n < count; n++)
        sum += now[n] > costs[n] ? now[n] - costs[n] : 0;
    return sum;
}

static void lower_costs(size_t count, float *now, const float *costs)
{
    for (size_t n = 0; n < count; n++)
        now[n] = costs[n] < now[n] ? costs[n] : now[n];
}

/* A facet's saving only ever falls, so an old figure is a bound, and few need to be worked again.
 * Marks each chosen facet with a negative saving. */
static void take_best(size_t probe_count, size_t count, const float *costs, float *now,
                      double *savings, size_t most)
{
    for (size_t f = 0; f < count; f++)
        savings[f] = saving(probe_count, now, costs + f * probe_count);
    while (most) {
        size_t best = 0;
        for (size_t f = 1; f < count; f++)
            best = savings[f] > savings[best] ? f : best;
        if (!(savings[best] > 1e-4))
            return;
        double fresh = saving(probe_count, now, costs + best * probe_count);
        if (fresh < savings[best]) {
            savings[best] = fresh;
            continue;
        }
        lower_costs(probe_count, now, costs + best * probe_count);
        savings[best] = -1;
        most--;
    }
}

size_t group_choose(size_t width, const group_rows *points, const group_rows *known,
                    group_rows *candidates, size_t most)
{
    size_t count = candidates->count, chosen = 0;
    probes p = {.width = width, .count = LEAST_PROBES + PROBES_PER_ROW * most};
    p.directions = calloc(p.count, sizeof *p.directions);
    p.of_hull = calloc(p.count, sizeof *p.of_hull);
    float *costs = malloc((count + 2) * p.count * sizeof *costs);
    double *savings = calloc(count + 1, sizeof *savings);
    if (count && points->count && p.directions && p.of_hull && costs && savings) {
        float *now = costs + count * p.count, *spare = now + p.count;
        aim(&p, points);
        for (size_t f = 0; f < count; f++) {
            measure(&p, &candidates->rows[f], costs + f * p.count);
            for (size_t n = 0; n < p.count; n++)
                p.of_hull[n] = el_greater(costs[f * p.count + n], p.of_hull[n]);
        }
        for (size_t f = 0; f < count; f++)
            to_costs(&p, costs + f * p.count);
        for (size_t n = 0; n < p.count; n++)
            now[n] = 1e4;
        for (size_t r = 0; r < known->count; r++) {
            measure(&p, &known->rows[r], spare);
            to_costs(&p, spare);
            lower_costs(p.count, now, spare);
        }
        take_best(p.count, count, costs, now, savings, most);
        for (size_t f = 0; f < count; f++)
            if (savings[f] < 0)
                candidates->rows[chosen++] = candidates->rows[f];
    }
    free(p.directions);
    free(p.of_hull);
    free(costs);
    free(savings);
    return chosen;
}
