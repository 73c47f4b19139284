/* The greatest value of a row a over one group. For any multipliers m, and A the constraints,
 *
 *     a . x  =  m . (A x) + (a - m A) . x,
 *
 * where A x lies in the ranges and x in the box. Only el_group_bound has to be sound. */
#include "graph/rounding.h"
#include "numbers/simplex.h"
#include "regions/polytope.h"

#include <string.h>

/* Coordinate ascent is exact for a lone constraint, and gains little after this many sweeps. */
enum { SWEEPS = 6 };
/* The simplex method seldom takes more than two pivots for each row and variable. */
enum { PIVOTS_EACH = 4 };
/* A row that is broken by this share of the box's size counts as met. */
static const double TOLERANCE = 0x1p-48;
/* A coefficient that the multipliers cancel to this share of itself leaves its input free. */
static const double CANCELLED = 0x1p-30;
/* How far the multipliers of an empty group go, beside the row's own size. */
static const double REACH = 0x1p20;

/* The least knot by which the drops add up to `excess`, or the greatest if they never do. */
static double weighted_select(el_knot *knots, size_t count, double excess)
{
    double found = 0;
    while (count) {
        double pivot = knots[count / 2].at, before = 0, here = 0;
        size_t below = 0, above = count;
        for (size_t i = 0; i < above;) {
            el_knot knot = knots[i];
            if (knot.at < pivot) {
                before += knot.drop;
                knots[i++] = knots[below];
                knots[below++] = knot;
            } else if (knot.at > pivot) {
                knots[i] = knots[--above];
                knots[above] = knot;
            } else {
                here += knots[i++].drop;
            }
        }
        found = pivot;
        if (before >= excess) {
            count = below;
        } else {
            excess -= before + here;
            knots += above;
            count = excess > 0 ? count - above : 0;
        }
    }
    return found;
}

/* The best multiplier >= 0 of sign * (constraint k) <= limit, for the row in `guess`. As it grows,
 * one input after another flips to its other end, until the best corner meets the constraint. */
static double line_search(el_bench *b, size_t k, double sign, double limit)
{
    const el_group *g = b->group;
    double excess = -limit;
    size_t count = 0;
    for (size_t t = g->starts[k]; limit < INFINITY && t < g->starts[k + 1]; t++) {
        el_itv x = b->finite[g->columns[t]];
        double w = sign * g->weights[t], at = w == 0 ? 0 : b->guess[g->columns[t]] / w;
        excess += w * ((at > 0) == (w > 0) ? x.hi : x.lo);
        if (at > 0)
            b->knots[count++] = (el_knot){at, fabs(w) * (x.hi - x.lo)};
    }
    return excess > 0 ? weighted_select(b->knots, count, excess) : 0;
}

static void add_to_guess(el_bench *b, size_t k, double multiple)
{
    const el_group *g = b->group;
    for (size_t t = g->starts[k]; multiple != 0 && t < g->starts[k + 1]; t++)
        b->guess[g->columns[t]] += multiple * g->weights[t];
}

/* Moves the inputs that cost nothing until constraint k is met, or is tight if it has a price. */
static void settle(el_bench *b, size_t k)
{
    const el_group *g = b->group;
    double now = el_activity(g, k, b->point), m = b->multipliers[k];
    double gap = (m > 0 ? g->ranges[k].hi : m < 0 ? g->ranges[k].lo
                                                  : el_itv_clamp(g->ranges[k], now)) - now;
    for (size_t t = g->starts[k]; gap != 0 && t < g->starts[k + 1]; t++) {
        size_t j = g->columns[t];
        if (g->weights[t] == 0 || fabs(b->guess[j]) > CANCELLED * fabs(m * g->weights[t]))
            continue;
        double moved = el_itv_clamp(b->finite[j], b->point[j] + gap / g->weights[t]);
        gap -= (moved - b->point[j]) * g->weights[t];
        b->point[j] = moved;
    }
}

static void ascend(el_bench *b)
{
    const el_group *g = b->group;
    memcpy(b->guess, b->row, g->size * sizeof *b->guess);
    bool moved = true;
    for (int sweep = 0; moved && sweep < (g->count > 1 ? SWEEPS : 1); sweep++) {
        moved = false;
        for (size_t k = 0; k < g->count; k++) {
            add_to_guess(b, k, b->multipliers[k]);
            double m = line_search(b, k, 1, g->ranges[k].hi);
            m = m > 0 ? m : -line_search(b, k, -1, -g->ranges[k].lo);
            moved |= fabs(m - b->multipliers[k]) > CANCELLED * fabs(m);
            add_to_guess(b, k, -(b->multipliers[k] = m));
        }
    }
    for (size_t j = 0; j < g->size; j++)
        b->point[j] = b->guess[j] > 0 ? b->finite[j].hi : b->finite[j].lo;
    for (size_t k = 0; k < g->count; k++)
        settle(b, k);
}

static bool pivot(el_bench *b)
{
    const el_group *g = b->group;
    double size = 0, steepest = 0;
    for (size_t j = 0; j < g->size; j++) {
        b->guess[j] = -b->row[j];
        size += el_itv_magnitude(b->finite[j]);
        steepest = el_greater(fabs(b->row[j]), steepest);
    }
    el_simplex s = el_simplex_start(g->size, b->guess, b->finite, g->size, b->numbers, b->indices);
    el_simplex_rows rows = {2 * g->count, g->normals, g->offsets, g->size, 1};
    el_simplex_state state =
        el_simplex_solve(&s, rows, TOLERANCE * size, PIVOTS_EACH * (g->count + g->size));
    size_t *active = b->indices + EL_SIMPLEX_INDICES(g->size, g->size);
    for (size_t n = el_simplex_multipliers(&s, REACH * steepest, active, b->guess); n-- > 0;)
        b->multipliers[active[n] / 2] += active[n] % 2 ? -b->guess[n] : b->guess[n];
    for (size_t j = 0; j < g->size; j++)
        b->point[j] = el_itv_clamp(b->finite[j], s.x[j]);
    return state != EL_SIMPLEX_INFEASIBLE;
}

bool el_group_propose(el_bench *b)
{
    memset(b->multipliers, 0, b->group->count * sizeof *b->multipliers);
    if (b->group->normals)
        return pivot(b);
    ascend(b);
    return true;
}

/* The greatest product of two ranges, where zero times infinity is zero. */
static double greatest_product(el_itv a, el_itv x)
{
    return el_greater(el_greater(el_times(a.lo, x.lo), el_times(a.lo, x.hi)),
                      el_greater(el_times(a.hi, x.lo), el_times(a.hi, x.hi)));
}

double el_group_bound(el_bench *b, const el_itv *box)
{
    const el_group *g = b->group;
    double total = 0;
    for (size_t j = 0; j < g->size; j++)
        b->rest[j] = isfinite(b->row[j]) ? el_itv_point(b->row[j]) : (el_itv){-INFINITY, INFINITY};
    for (size_t k = 0; k < g->count; k++) {
        double m = b->multipliers[k];
        if (m == 0 || !isfinite(m))
            continue;
        total += m * (m > 0 ? g->ranges[k].hi : g->ranges[k].lo);
        for (size_t t = g->starts[k]; t < g->starts[k + 1]; t++)
            b->rest[g->columns[t]] =
                el_itv_sub(b->rest[g->columns[t]], el_itv_product(m, g->weights[t]));
    }
    for (size_t j = 0; j < g->size; j++)
        total += greatest_product(b->rest[j], box[j]);
    return el_lesser(total, INFINITY);
}

double el_group_greatest(el_bench *b)
{
    el_group_propose(b);
    double bound = el_group_bound(b, b->box);
    /* What rounding leaves of a cancelled coefficient may face an infinite end. Multipliers that
     * are a little larger, or a little smaller, turn it round. */
    static const double nudges[] = {1 + 0x1p-40, 1 - 0x1p-39};
    for (int n = 0; bound == INFINITY && n < 2; n++) {
        for (size_t k = 0; k < b->group->count; k++)
            b->multipliers[k] *= nudges[n];
        bound = el_group_bound(b, b->box);
    }
    return bound;
}
