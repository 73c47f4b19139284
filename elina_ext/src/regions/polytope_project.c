/* Moves a point into a group, in plain arithmetic. Distance is measured in widths of the box. */
#include "regions/polytope.h"

#include <string.h>

/* Projecting on each constraint in turn is slow only in a narrow wedge. */
enum { SWEEPS = 40 };
/* A constraint that is broken by this share of its terms counts as met. */
static const double TOLERANCE = 0x1p-44;

static double excess_of(const el_group *g, size_t k, const double *x)
{
    double now = el_activity(g, k, x), size = 0;
    double excess = now - el_itv_clamp(g->ranges[k], now);
    for (size_t t = g->starts[k]; excess != 0 && t < g->starts[k + 1]; t++)
        size += fabs(g->weights[t] * x[g->columns[t]]);
    return fabs(excess) > TOLERANCE * size ? excess : 0;
}

/* How readily term t of a constraint takes a share of its excess. */
static double ease(const el_bench *b, size_t t, double excess)
{
    size_t j = b->group->columns[t];
    double w = b->group->weights[t], width = b->finite[j].hi - b->finite[j].lo;
    bool stuck = b->point[j] == (w * excess > 0 ? b->finite[j].lo : b->finite[j].hi);
    return stuck ? 0 : w * width * width;
}

/* Shares out the excess, and again what the box cuts off. False if there was none. */
static bool meet(el_bench *b, size_t k)
{
    const el_group *g = b->group;
    double excess;
    int round = 0;
    for (; round < SWEEPS && (excess = excess_of(g, k, b->point)) != 0; round++) {
        double total = 0;
        for (size_t t = g->starts[k]; t < g->starts[k + 1]; t++)
            total += g->weights[t] * ease(b, t, excess);
        if (!(total > 0 && total < INFINITY))
            return true;
        for (size_t t = g->starts[k]; t < g->starts[k + 1]; t++) {
            double *x = &b->point[g->columns[t]];
            *x = el_itv_clamp(b->finite[g->columns[t]], *x - excess * (ease(b, t, excess) / total));
        }
    }
    return round > 0;
}

/* Asks the simplex method for a vertex in ever larger boxes round the point. */
static void seek_vertex(el_bench *b)
{
    size_t size = b->group->size;
    for (size_t j = 0; j < size; j++) {
        b->rest[j] = b->finite[j];
        b->knots[j].at = b->point[j];
        b->row[j] = 1 / (double)(j + 1);
    }
    for (double share = 0x1p-32; share <= 1; share *= 4) {
        for (size_t j = 0; j < size; j++) {
            double reach = share * (b->rest[j].hi - b->rest[j].lo);
            b->finite[j] =
                el_itv_meet(el_itv_widen(el_itv_point(b->knots[j].at), reach), b->rest[j]);
        }
        if (el_group_propose(b))
            break;
    }
    memcpy(b->finite, b->rest, size * sizeof *b->finite);
}

static void move_inside(el_bench *b)
{
    for (size_t j = 0; j < b->group->size; j++)
        b->point[j] = el_itv_clamp(b->finite[j], b->point[j]);
    bool moved = true;
    for (int sweep = 0; moved && sweep < SWEEPS; sweep++) {
        moved = false;
        for (size_t k = 0; k < b->group->count; k++)
            moved |= meet(b, k);
    }
    if (moved && b->group->normals)
        seek_vertex(b);
}

/* The whole input that is not yet fixed, and is nearest to a whole number; or the group's size. */
static size_t surest(const el_bench *b, const bool *whole)
{
    size_t best = b->group->size;
    double least = INFINITY;
    for (size_t j = 0; j < b->group->size; j++) {
        double doubt = fabs(b->point[j] - el_nearest_whole(b->point[j]));
        if (whole[b->group->inputs[j]] && b->box[j].lo < b->box[j].hi && doubt < least) {
            best = j;
            least = doubt;
        }
    }
    return best;
}

void el_group_project(el_bench *b, const bool *whole)
{
    move_inside(b);
    if (!whole)
        return;
    /* Each input that is rounded narrows the choice of the others. */
    for (size_t j; (j = surest(b, whole)) < b->group->size;) {
        b->box[j] = el_itv_point(el_itv_clamp(b->box[j], el_nearest_whole(b->point[j])));
        if (!el_group_propagate(b, whole))
            return;
    }
    move_inside(b);
}
