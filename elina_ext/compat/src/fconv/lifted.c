#include "fconv/lifted.h"

#include <stdlib.h>

/* A smaller coefficient is noise, and would trouble the caller's solver. */
#define LEAST_COEFFICIENT 1e-9
/* Two vertices that are closer in every coordinate differ by rounding alone. */
#define SAME_VERTEX 1e-12
/* A normalised ray with less weight on its first coordinate is a direction, and no vertex. */
#define LEAST_VERTEX_WEIGHT 1e-6
/* A range is as narrow as rounding below this share of its middle, or this width outright. It then
 * counts as a point, and gets a scale that is far wider than itself. */
#define POINT_SHARE 1e-7
#define POINT_WIDTH 1e-100
#define POINT_SCALE 1e3

void group_push(group_rows *list, group_row row)
{
    if (list->count == list->capacity) {
        group_row *rows = realloc(list->rows, (2 * list->capacity + 32) * sizeof *rows);
        list->out_of_memory |= !rows;
        if (!rows)
            return;
        list->rows = rows;
        list->capacity = 2 * list->capacity + 32;
    }
    list->rows[list->count++] = row;
}

group_row lifted_scale(const lifted *l, group_row row)
{
    for (size_t i = 1; i < l->width; i++) {
        row.v[0] += row.v[i] * l->middle[i - 1];
        row.v[i] *= l->scale[i - 1];
    }
    cone_normalise(l->width, row.v);
    return row;
}

group_row lifted_unscale(const lifted *l, group_row row)
{
    row.v[0] = 0;
    for (size_t i = 1; i < l->width; i++)
        row.v[i] = fabs(row.v[i]) < LEAST_COEFFICIENT ? 0 : row.v[i] / l->scale[i - 1];
    cone_normalise(l->width, row.v);
    return row;
}

group_row lifted_side(const lifted *l, const group_piece *piece, size_t side)
{
    group_row row = {{piece->offsets[side]}};
    for (size_t i = 0; i < l->g->inputs; i++)
        row.v[1 + i] = l->g->normals[side][i];
    return lifted_scale(l, row);
}

/* Neighbouring pieces share vertices, and for ReLU their outputs there too. */
static bool is_known(const group_rows *pairs, const group_row *low, const group_row *high)
{
    for (const group_row *pair = pairs->rows; pair < pairs->rows + pairs->count; pair += 2) {
        size_t i = 1;
        while (i <= 2 * GROUP_MOST &&
               fabs(pair[0].v[i] - low->v[i]) + fabs(pair[1].v[i] - high->v[i]) < SAME_VERTEX)
            i++;
        if (i > 2 * GROUP_MOST)
            return true;
    }
    return false;
}

static void add_vertex(const lifted *l, const group_piece *piece, const double *ray,
                       group_rows *pairs)
{
    size_t inputs = l->g->inputs;
    group_row low = {{1}};
    for (size_t i = 1; i <= inputs; i++)
        low.v[i] = ray[i] / ray[0];
    group_row high = low;
    for (size_t j = 0, at = inputs; j < l->g->outputs; j++, at++) {
        size_t i = piece->outputs[j].input;
        double x = l->middle[i] + l->scale[i] * low.v[1 + i];
        el_line below = piece->outputs[j].below, above = piece->outputs[j].above;
        low.v[1 + at] = (below.slope * x + below.intercept - l->middle[at]) / l->scale[at];
        high.v[1 + at] = (above.slope * x + above.intercept - l->middle[at]) / l->scale[at];
    }
    if (!is_known(pairs, &low, &high)) {
        group_push(pairs, low);
        group_push(pairs, high);
    }
}

static bool add_vertices(const lifted *l, const group_piece *piece, group_rows *pairs)
{
    cone c = cone_whole_space(1 + l->g->inputs);
    bool ok = cone_cut(&c, (group_row){{1}}.v);
    for (size_t side = 0; ok && side < l->g->sides; side++)
        if (isfinite(piece->offsets[side]))
            ok = cone_cut(&c, lifted_side(l, piece, side).v);
    for (size_t r = 0; ok && r < c.count && !pairs->out_of_memory; r++)
        if (c.rays[r].v[0] > LEAST_VERTEX_WEIGHT)
            add_vertex(l, piece, c.rays[r].v, pairs);
    free(c.rays);
    return ok && !pairs->out_of_memory;
}

static bool find_vertices(lifted *l)
{
    group_rows pairs = {0};
    bool ok = true;
    for (size_t p = 0; ok && p < l->g->piece_count; p++)
        ok = add_vertices(l, &l->g->pieces[p], &pairs);
    l->count = pairs.count / 2;
    l->values = ok ? calloc((2 * l->width + 1) * l->count + 1, sizeof *l->values) : NULL;
    for (size_t i = 0; l->values && i < l->width; i++) {
        l->lows[i] = l->values + (2 * i + 1) * l->count;
        l->highs[i] = l->lows[i] + l->count;
        for (size_t p = 0; p < l->count; p++) {
            l->lows[i][p] = pairs.rows[2 * p].v[i];
            l->highs[i][p] = pairs.rows[2 * p + 1].v[i];
        }
    }
    free(pairs.rows);
    return l->values;
}

double lifted_least(const lifted *l, const double *row, double sign, group_row *where)
{
    double w[1 + 2 * GROUP_MOST] = {0};
    const double *c[1 + 2 * GROUP_MOST];
    for (size_t i = 0; i <= 2 * GROUP_MOST; i++) {
        w[i] = i < l->width ? sign * row[i] : 0;
        c[i] = (w[i] >= 0 ? l->lows : l->highs)[i < l->width ? i : 0];
    }
    double *restrict values = l->values, best = INFINITY;
    for (size_t p = 0; p < l->count; p++)
        values[p] = w[1] * c[1][p] + w[2] * c[2][p] + w[3] * c[3][p] + w[4] * c[4][p] +
                    w[5] * c[5][p] + w[6] * c[6][p] + w[7] * c[7][p] + w[8] * c[8][p];
    size_t at = 0;
    for (size_t p = 0; p < l->count; p++)
        if (values[p] < best) {
            best = values[p];
            at = p;
        }
    *where = (group_row){{0}};
    for (size_t i = 0; i < l->width; i++)
        where->v[i] = c[i][at];
    return w[0] + best;
}

void group_suggest(const group *g, size_t most, bool thorough, group_rows *found)
{
    lifted l = {.g = g, .width = 1 + g->inputs + g->outputs};
    for (size_t i = 0; i + 1 < l.width; i++) {
        el_itv range = i < g->inputs ? g->whole.box[i] : g->ranges[i - g->inputs];
        double half = range.hi / 2 - range.lo / 2;
        l.middle[i] = el_itv_middle(range);
        double size = fabs(l.middle[i]);
        l.scale[i] = half > POINT_SHARE * size + POINT_WIDTH ? half : 1 + POINT_SCALE * size;
    }
    found->out_of_memory |= !find_vertices(&l);
    if (l.count && !found->out_of_memory) {
        lifted_separate(&l, most, found);
        if (thorough)
            lifted_enumerate(&l, found);
    }
    free(l.values);
}
