/* Narrows a group's box by its constraints. */
#include "graph/rounding.h"
#include "regions/polytope.h"

#include <string.h>

/* One constraint's cut lets the others cut more. A chain needs a round in each direction. */
enum { ROUNDS = 4 };

static double term_greatest(double weight, el_itv x)
{
    return el_times(weight, weight > 0 ? x.hi : x.lo);
}

/* Makes each input leave the others room to keep sign * (constraint k) at most `limit`. */
static bool cut(el_bench *b, size_t k, double sign, double limit, const bool *whole)
{
    const el_group *g = b->group;
    double room = limit;
    size_t unbounded = 0;
    for (size_t t = g->starts[k]; t < g->starts[k + 1]; t++) {
        double gives = term_greatest(-sign * g->weights[t], b->box[g->columns[t]]);
        unbounded += gives == INFINITY;
        room += gives == INFINITY ? 0 : gives;
    }
    for (size_t t = g->starts[k]; room < INFINITY && t < g->starts[k + 1]; t++) {
        el_itv *x = &b->box[g->columns[t]];
        double w = sign * g->weights[t], gives = term_greatest(-w, *x);
        if (w == 0 || unbounded > (gives == INFINITY))
            continue;
        double end = (gives == INFINITY ? room : room - gives) / fabs(w);
        *x = el_itv_meet(*x, w > 0 ? (el_itv){-INFINITY, end} : (el_itv){-end, INFINITY});
        if (whole && whole[g->inputs[g->columns[t]]])
            *x = el_whole_part(*x);
        if (x->lo > x->hi)
            return false;
    }
    return true;
}

bool el_group_propagate(el_bench *b, const bool *whole)
{
    const el_group *g = b->group;
    for (int round = 0; round < (g->count > 1 || whole ? ROUNDS : 1); round++)
        for (size_t n = 0; n < g->count; n++) {
            size_t k = round % 2 ? g->count - 1 - n : n;
            if (!cut(b, k, 1, g->ranges[k].hi, whole) || !cut(b, k, -1, -g->ranges[k].lo, whole))
                return false;
        }
    el_bench_trim(b);
    return true;
}

bool el_group_cuts(const el_bench *b)
{
    const el_group *g = b->group;
    for (size_t k = 0; k < g->count; k++) {
        double most = 0, neg_least = 0;
        for (size_t t = g->starts[k]; t < g->starts[k + 1]; t++) {
            most += term_greatest(g->weights[t], b->box[g->columns[t]]);
            neg_least += term_greatest(-g->weights[t], b->box[g->columns[t]]);
        }
        if (most > g->ranges[k].hi || -neg_least < g->ranges[k].lo)
            return true;
    }
    return false;
}

static void aim(el_bench *b, size_t j, double sign)
{
    memset(b->row, 0, b->group->size * sizeof *b->row);
    b->row[j] = sign;
}

/* Rounded multipliers leave a trace of each unbounded input in a bound. Let M be the greatest
 * magnitude of those inputs at a point. If each is at most c + M / 2 in magnitude, M <= 2 c. */
static void bound_the_unbounded(el_bench *b)
{
    const el_group *g = b->group;
    double reach = 0;
    for (size_t side = 0; side < 2 * g->size; side++) {
        el_itv x = side % 2 ? el_itv_neg(b->box[side / 2]) : b->box[side / 2];
        if (el_itv_is_bounded(x))
            continue;
        double c = x.hi, share = 0;
        if (c == INFINITY) {
            aim(b, side / 2, side % 2 ? -1 : 1);
            el_group_propose(b);
            for (size_t j = 0; j < g->size; j++)
                b->finite[j] = el_itv_is_bounded(b->box[j]) ? b->box[j] : el_itv_point(0);
            c = el_group_bound(b, b->finite);
            for (size_t j = 0; j < g->size; j++)
                share += el_itv_is_bounded(b->box[j]) ? 0 : el_itv_magnitude(b->rest[j]);
            el_bench_trim(b);
        }
        if (!(share <= 0.5))
            return;
        reach = el_greater(2 * c, reach);
    }
    for (size_t j = 0; j < g->size; j++)
        if (!el_itv_is_bounded(b->box[j]))
            b->box[j] = el_itv_meet(b->box[j], (el_itv){-reach, reach});
    el_bench_trim(b);
}

bool el_group_tighten(el_bench *b, const bool *whole)
{
    const el_group *g = b->group;
    if (!el_group_propagate(b, whole))
        return false;
    if (!g->normals || !el_group_cuts(b))
        return true;
    bound_the_unbounded(b);
    for (size_t j = 0; j < g->size; j++) {
        el_itv *x = &b->box[j];
        aim(b, j, 1);
        double hi = el_group_greatest(b);
        aim(b, j, -1);
        *x = el_itv_meet(*x, (el_itv){-el_group_greatest(b), hi});
        if (whole && whole[g->inputs[j]])
            *x = el_whole_part(*x);
        if (x->lo > x->hi)
            return false;
    }
    el_bench_trim(b);
    return true;
}
