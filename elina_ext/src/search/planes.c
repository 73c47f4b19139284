/* The least plane is greatest where p(x) - s is, for one plane p and a slack s >= 0 with
 * q(x) - p(x) + s >= 0 for each other plane q. The simplex method runs in plain arithmetic and only
 * proposes weights; greatest_sum checks them. */
#include "search/planes.h"

#include <stdlib.h>

#include "numbers/simplex.h"

/* A row that is broken by a few roundings of the planes' terms counts as met. */
static const double TOLERANCE = 0x1p-50;
/* The method seldom takes more than two pivots for each row and variable. */
enum { PIVOTS_EACH = 4 };

/* Bounds the sum of the planes with positive weights from above, on the box. The sum is linear in
 * each input, and each rounding errs upward. NaN says nothing. */
static double greatest_sum(el_planes planes, const double *weights, const el_itv *box)
{
    double total = 0;
    for (size_t k = 0; k < planes.count; k++)
        total += weights[k] > 0 ? weights[k] * planes.intercepts[k] : 0;
    for (size_t i = 0; i < planes.size; i++) {
        double at_lo = 0, at_hi = 0;
        for (size_t k = 0; k < planes.count; k++)
            if (weights[k] > 0) {
                at_lo += weights[k] * (planes.slopes[k * planes.size + i] * box[i].lo);
                at_hi += weights[k] * (planes.slopes[k * planes.size + i] * box[i].hi);
            }
        total += isunordered(at_lo, at_hi) ? NAN : fmax(at_lo, at_hi);
    }
    return total;
}

/* Row k is plane k less plane `first`, with a last variable for the slack. */
typedef struct {
    size_t width, capacity, first;
    double *normals, *offsets, *objective, *weights, *multipliers, *numbers;
    size_t *active, *indices;
    el_itv *box;
} programme;

static bool allocate(programme *p, size_t count)
{
    size_t width = p->width, rows = p->capacity;
    p->normals = calloc(count * (width + 2) + 2 * width + 1 + EL_SIMPLEX_NUMBERS(width, rows),
                        sizeof *p->normals);
    p->active = malloc((width + 1 + EL_SIMPLEX_INDICES(width, rows)) * sizeof *p->active);
    p->box = malloc(width * sizeof *p->box);
    if (!p->normals || !p->active || !p->box)
        return false;
    p->offsets = p->normals + count * width;
    p->weights = p->offsets + count;
    p->objective = p->weights + count;
    p->multipliers = p->objective + width;
    p->numbers = p->multipliers + width + 1;
    p->indices = p->active + width + 1;
    return true;
}

/* Returns the size of the largest plane's terms. Infinite planes are left out. */
static double fill(programme *p, el_planes planes, const el_itv *box)
{
    size_t size = planes.size;
    const double *first = planes.slopes + p->first * size;
    for (size_t i = 0; i < size; i++) {
        p->objective[i] = -first[i];
        p->box[i] = box[i];
    }
    p->objective[size] = 1;
    p->box[size] = (el_itv){0, INFINITY};
    double largest = 0;
    for (size_t k = 0; k < planes.count; k++) {
        double *normal = p->normals + k * p->width, terms = fabs(planes.intercepts[k]);
        bool finite = isfinite(terms);
        double offset = planes.intercepts[k] - planes.intercepts[p->first];
        p->offsets[k] = finite && k != p->first ? offset : INFINITY;
        for (size_t i = 0; finite && i < size; i++) {
            normal[i] = planes.slopes[k * size + i] - first[i];
            terms += fabs(planes.slopes[k * size + i]) * el_itv_magnitude(box[i]);
        }
        normal[size] = 1;
        largest = finite ? el_greater(terms, largest) : largest;
    }
    return largest;
}

static bool solve(programme *p, el_planes planes, const el_itv *box, double *point)
{
    double tolerance = TOLERANCE * fill(p, planes, box);
    el_simplex s =
        el_simplex_start(p->width, p->objective, p->box, p->capacity, p->numbers, p->indices);
    el_simplex_rows rows = {planes.count, p->normals, p->offsets, p->width, 1};
    el_simplex_solve(&s, rows, tolerance, PIVOTS_EACH * (planes.count + p->width));
    memcpy(point, s.x, planes.size * sizeof *point);
    for (size_t n = el_simplex_multipliers(&s, 0, p->active, p->multipliers); n-- > 0;)
        p->weights[p->active[n]] = fmin(p->multipliers[n], 1);
    /* The first plane has what the others leave of 1, which is the slack's own cost. */
    for (size_t c = 0; c < p->width; c++)
        if (s.owners[c] == planes.size)
            p->weights[p->first] = fmin(s.costs[c], 1);
    return greatest_sum(planes, p->weights, box) < 0;
}

bool el_planes_exclude(el_planes planes, const el_itv *box, double *point)
{
    return el_planes_weigh(planes, box, point, NULL);
}

bool el_planes_weigh(el_planes planes, const el_itv *box, double *point, double *weights)
{
    size_t width = planes.size + 1;
    programme p = {.width = width, .capacity = planes.count < width ? planes.count : width};
    while (p.first < planes.count && !isfinite(planes.intercepts[p.first]))
        p.first++;
    if (p.first == planes.count || !el_planes_fit(planes.count, planes.size))
        return false;
    bool excluded = allocate(&p, planes.count) && solve(&p, planes, box, point);
    for (size_t k = 0; excluded && weights && k < planes.count; k++)
        weights[k] = fmax(p.weights[k], 0);
    free(p.normals);
    free(p.active);
    free(p.box);
    return excluded;
}
