/* The offset of a row, by weak duality.
 *
 * On a piece, each output may be replaced by one of its lines, which leaves w . x + constant. For any
 * multipliers m >= 0 of the piece's sides b + a . x >= 0,
 *
 *     w . x  >=  (w - sum of m a) . x - sum of m b,
 *
 * and interval arithmetic bounds the right side over the piece's box. The dual simplex method picks
 * the multipliers; its errors can loosen the bound, but never break it. */
#include "fconv/cone.h"
#include "fconv/group.h"

enum { MOST_PIVOTS = 40 };

typedef struct {
    size_t sides[GROUP_MOST + 1]; /* the last is used only where the piece is empty */
    double multipliers[GROUP_MOST + 1];
    double edges[GROUP_MOST][GROUP_MOST]; /* edge j leaves side j, and stays on the others */
    double x[GROUP_MOST];                 /* where the sides meet */
} basis;

/* The corner of the box at which w . x is least. */
static basis best_corner(const group *g, const group_piece *piece, const el_itv *w)
{
    basis b = {0};
    for (size_t i = 0; i < g->inputs; i++) {
        int sign = w[i].hi >= 0 ? 1 : -1;
        b.sides[i] = group_side(g, i, sign);
        b.multipliers[i] = fabs(w[i].hi);
        b.edges[i][i] = sign;
        b.x[i] = sign > 0 ? piece->box[i].lo : piece->box[i].hi;
    }
    return b;
}

/* Brings a side that x breaks by `excess` into the basis. Returns false if no side can leave, which
 * means that the piece is empty: the multipliers then go far along the ray that shows it. */
static bool pivot(const group *g, basis *b, size_t side, double excess)
{
    size_t k = g->inputs, leaving = k;
    double rates[GROUP_MOST], step = 0x1p50;
    for (size_t j = 0; j < k; j++) {
        rates[j] = cone_dot(k, g->normals[side], b->edges[j]);
        if (rates[j] > 1e-6 && b->multipliers[j] < step * rates[j]) {
            step = b->multipliers[j] / rates[j];
            leaving = j;
        }
    }
    for (size_t j = 0; j < k; j++)
        b->multipliers[j] = el_greater(b->multipliers[j] - step * rates[j], 0);
    b->sides[leaving] = side;
    b->multipliers[leaving] = step;
    if (leaving == k)
        return false;
    for (size_t i = 0; i < k; i++) {
        double along = b->edges[leaving][i] / rates[leaving];
        b->x[i] += excess * along;
        for (size_t j = 0; j < k; j++)
            b->edges[j][i] = j == leaving ? along : b->edges[j][i] - rates[j] * along;
    }
    return true;
}

static basis solve(const group *g, const group_piece *piece, const el_itv *w)
{
    basis b = best_corner(g, piece, w);
    double tolerance = 0;
    for (size_t i = 0; i < g->inputs; i++)
        tolerance += 1e-12 * el_itv_magnitude(piece->box[i]);
    for (int round = 0; round < MOST_PIVOTS; round++) {
        size_t worst = g->sides;
        double excess = tolerance;
        for (size_t side = 0; side < g->sides; side++) {
            double by = -(piece->offsets[side] + cone_dot(GROUP_MOST, g->normals[side], b.x));
            if (by > excess) {
                excess = by;
                worst = side;
            }
        }
        if (worst == g->sides || !pivot(g, &b, worst, excess))
            break;
    }
    return b;
}

/* A lower bound on the row, without its offset, over one piece; or NaN. */
static double least_on_piece(const group *g, const group_piece *piece, const group_row *row)
{
    el_itv w[GROUP_MOST], sum = {0, 0};
    for (size_t i = 0; i < g->inputs; i++)
        w[i] = el_itv_point(row->v[1 + i]);
    for (size_t j = 0; j < g->outputs; j++) {
        double c = row->v[1 + g->inputs + j];
        el_line line = c > 0 ? piece->outputs[j].below : piece->outputs[j].above;
        size_t i = piece->outputs[j].input;
        w[i] = el_itv_add(w[i], el_itv_product(c, line.slope));
        sum = el_itv_add(sum, el_itv_product(c, line.cut));
    }
    basis b = solve(g, piece, w);
    for (size_t j = 0; j <= g->inputs; j++) {
        if (!(b.multipliers[j] > 0))
            continue;
        sum = el_itv_sub(sum, el_itv_product(b.multipliers[j], piece->offsets[b.sides[j]]));
        for (size_t i = 0; i < g->inputs; i++)
            w[i] = el_itv_sub(w[i], el_itv_product(b.multipliers[j], g->normals[b.sides[j]][i]));
    }
    for (size_t i = 0; i < g->inputs; i++) {
        double error = el_itv_magnitude(w[i]) * el_itv_magnitude(piece->box[i]);
        sum = el_itv_widen(sum, isnan(w[i].lo + w[i].hi) ? NAN : error);
    }
    return sum.lo;
}

double group_prove(const group *g, const group_row *row)
{
    double offset = -INFINITY;
    for (size_t p = 0; p < g->piece_count; p++) {
        double needed = -least_on_piece(g, &g->pieces[p], row);
        if (isnan(needed))
            return NAN;
        offset = el_greater(needed, offset);
    }
    return offset;
}
