/* The offset of a row, by weak duality.
 *
 * On a piece, each output may be replaced by one of its lines, which leaves w . x + constant. For
 * any multipliers m >= 0 of the piece's sides b + a . x >= 0,
 *
 *     w . x  >=  (w - sum of m a) . x - sum of m b,
 *
 * and interval arithmetic bounds the right side over the piece's box. The dual simplex method picks
 * the multipliers; its errors can loosen the bound, but never break it. */
#include "fconv/group.h"
#include "numbers/simplex.h"

/* A few for each input are usual. This only stops a cycle. */
enum { MOST_PIVOTS = 40 };

/* A side that is broken by this share of the box's size counts as met: well above rounding. */
#define TOLERANCE 1e-12
/* On an empty piece, multipliers this large make the bound too high to matter. */
#define EMPTY_REACH 0x1p50

/* Stores sides with their multipliers, and returns how many. */
static size_t solve(const group *g, const group_piece *piece, const el_itv *w, size_t *sides,
                    double *multipliers)
{
    double objective[GROUP_MOST], numbers[EL_SIMPLEX_NUMBERS(GROUP_MOST, GROUP_MOST)];
    size_t indices[EL_SIMPLEX_INDICES(GROUP_MOST, GROUP_MOST)];
    double tolerance = 0;
    for (size_t i = 0; i < g->inputs; i++) {
        objective[i] = w[i].hi;
        tolerance += TOLERANCE * el_itv_magnitude(piece->box[i]);
    }
    el_simplex s = el_simplex_start(g->inputs, objective, piece->box, GROUP_MOST, numbers, indices);
    el_simplex_rows rows = {g->sides, (const double *)g->normals, piece->offsets, GROUP_MOST, 1};
    el_simplex_solve(&s, rows, tolerance, MOST_PIVOTS);
    return el_simplex_multipliers(&s, EMPTY_REACH, sides, multipliers);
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
    size_t sides[GROUP_MOST + 1];
    double multipliers[GROUP_MOST + 1];
    for (size_t j = solve(g, piece, w, sides, multipliers); j-- > 0;) {
        if (!(multipliers[j] > 0))
            continue;
        sum = el_itv_sub(sum, el_itv_product(multipliers[j], piece->offsets[sides[j]]));
        for (size_t i = 0; i < g->inputs; i++)
            w[i] = el_itv_sub(w[i], el_itv_product(multipliers[j], g->normals[sides[j]][i]));
    }
    for (size_t i = 0; i < g->inputs; i++) {
        if (!isfinite(w[i].lo) || !isfinite(w[i].hi))
            return NAN;
        el_itv x = piece->box[i];
        sum = el_itv_add(sum, el_itv_join(el_itv_scale(w[i], x.lo), el_itv_scale(w[i], x.hi)));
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
