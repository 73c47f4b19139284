/* The offset of a row, by weak duality.
 *
 * On a piece, each output may be replaced by one of its lines, which leaves w . x + constant. For
 * any multipliers m >= 0 of the piece's sides b + a . x >= 0,
 *
 *     w . x  >=  (w - sum of m a) . x - sum of m b,
 *
 * and interval arithmetic bounds the right side over the piece's box. The dual simplex method picks
 * the multipliers; its errors can loosen the bound, but never break it. */
#include "fconv/cone.h"
#include "fconv/group.h"
#include "fconv/simplex.h"

enum { MOST_PIVOTS = 40 };

static simplex_basis solve(const group *g, const group_piece *piece, const el_itv *w)
{
    double objective[GROUP_MOST];
    for (size_t i = 0; i < g->inputs; i++)
        objective[i] = w[i].hi;
    simplex_basis b = simplex_start(g->inputs, objective, piece->box);
    for (size_t i = 0; i < g->inputs; i++)
        b.sides[i] = group_side(g, i, (int)b.edges[i][i]);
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
        if (worst == g->sides || !simplex_pivot(&b, worst, g->normals[worst], excess))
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
        sum = el_itv_add(sum, el_itv_product(c, line.intercept));
    }
    simplex_basis b = solve(g, piece, w);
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
