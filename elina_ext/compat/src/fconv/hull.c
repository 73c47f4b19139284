/* The hull of a group, grown from inside: the point farthest outside any facet is added next. It
 * works in coordinates that run from -1 to 1. */
#include "fconv/cone.h"
#include "fconv/group.h"

#include <stdlib.h>

#define CLOSE_ENOUGH 1e-7

typedef struct {
    const group *g;
    size_t width; /* of a row */
    double middle[2 * GROUP_MOST], scale[2 * GROUP_MOST];
    /* For each vertex of each piece: 1, the inputs, and the least (or greatest) outputs there. */
    group_rows lows, highs;
} lifted;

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

static group_row to_scaled(const lifted *l, group_row row)
{
    for (size_t i = 1; i < l->width; i++) {
        row.v[0] += row.v[i] * l->middle[i - 1];
        row.v[i] *= l->scale[i - 1];
    }
    cone_normalise(l->width, row.v);
    return row;
}

/* Leaves the offset to be proved. Tiny coefficients are noise, and would trouble a solver. */
static group_row from_scaled(const lifted *l, group_row row)
{
    row.v[0] = 0;
    for (size_t i = 1; i < l->width; i++)
        row.v[i] = fabs(row.v[i]) < 1e-9 ? 0 : row.v[i] / l->scale[i - 1];
    cone_normalise(l->width, row.v);
    return row;
}

static group_row side_row(const lifted *l, const group_piece *piece, size_t side)
{
    group_row row = {{piece->offsets[side]}};
    for (size_t i = 0; i < l->g->inputs; i++)
        row.v[1 + i] = l->g->normals[side][i];
    return to_scaled(l, row);
}

static void add_vertex(lifted *l, const group_piece *piece, const double *ray)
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
        low.v[1 + at] = (below.slope * x + below.cut - l->middle[at]) / l->scale[at];
        high.v[1 + at] = (above.slope * x + above.cut - l->middle[at]) / l->scale[at];
    }
    group_push(&l->lows, low);
    group_push(&l->highs, high);
}

static bool add_vertices(lifted *l, const group_piece *piece)
{
    cone c = cone_whole_space(1 + l->g->inputs);
    bool ok = cone_cut(&c, (group_row){{1}}.v);
    for (size_t side = 0; ok && side < l->g->sides; side++)
        if (isfinite(piece->offsets[side]))
            ok = cone_cut(&c, side_row(l, piece, side).v);
    for (size_t r = 0; ok && r < c.count; r++)
        if (c.rays[r].v[0] > 1e-6)
            add_vertex(l, piece, c.rays[r].v);
    free(c.rays);
    return ok && !l->lows.out_of_memory && !l->highs.out_of_memory;
}

/* The least value of sign * row on the group, and a point where it is taken. */
static double least(const lifted *l, const double *row, double sign, group_row *where)
{
    const group_row *sides[1 + 2 * GROUP_MOST];
    for (size_t i = 0; i < l->width; i++)
        sides[i] = sign * row[i] >= 0 ? l->lows.rows : l->highs.rows;
    double best = INFINITY;
    size_t at = 0;
    for (size_t p = 0; p < l->lows.count; p++) {
        double value = 0;
        for (size_t i = 0; i < l->width; i++)
            value += row[i] * sides[i][p].v[i];
        if (sign * value < best) {
            best = sign * value;
            at = p;
        }
    }
    for (size_t i = 0; i < l->width; i++)
        where->v[i] = sides[i][at].v[i];
    return best;
}

/* Finds a point outside the hull so far. Each ray's note is its least value on the group. */
static bool next_point(const lifted *l, cone *c, group_row *point)
{
    for (size_t n = 0; n < c->line_count; n++) {
        group_row other;
        double down = least(l, c->lines[n], 1, point), up = least(l, c->lines[n], -1, &other);
        if (up < down)
            *point = other;
        if (el_lesser(down, up) < -CLOSE_ENOUGH)
            return true;
    }
    const cone_ray *worst = NULL;
    for (cone_ray *ray = c->rays; ray < c->rays + c->count; ray++) {
        if (isnan(ray->note))
            ray->note = least(l, ray->v, 1, point);
        if (ray->note < (worst ? worst->note : -CLOSE_ENOUGH))
            worst = ray;
    }
    return worst && least(l, worst->v, 1, point) < 0;
}

static group_row shifted(const lifted *l, const double *v, double sign, double value)
{
    group_row row = {{0}};
    for (size_t i = 0; i < l->width; i++)
        row.v[i] = sign * v[i];
    row.v[0] -= value;
    return row;
}

static void suggest(const lifted *l, size_t effort, size_t most, group_rows *found)
{
    cone c = cone_whole_space(l->width);
    group_rows points = {0}, known = {0}, facets = {0};
    group_row point;
    while (next_point(l, &c, &point) && c.count < effort && c.cuts < CONE_MOST_CUTS &&
           !found->out_of_memory) {
        group_push(&points, point);
        found->out_of_memory = !cone_cut(&c, point.v);
    }
    /* A flat hull has equations too. */
    for (size_t n = 0; n < 2 * c.line_count; n++)
        group_push(found, from_scaled(l, shifted(l, c.lines[n / 2], n % 2 ? 1 : -1, 0)));
    for (size_t r = 0; r < c.count; r++)
        group_push(&facets, shifted(l, c.rays[r].v, 1, c.rays[r].note));

    size_t singles = found->count - (found->out_of_memory ? 0 : 2 * c.line_count);
    for (size_t r = 0; r < singles; r++)
        group_push(&known, to_scaled(l, found->rows[r]));
    for (size_t side = 0; side < l->g->sides; side++)
        if (isfinite(l->g->whole.offsets[side]))
            group_push(&known, side_row(l, &l->g->whole, side));
    found->out_of_memory |= points.out_of_memory || known.out_of_memory || facets.out_of_memory;
    size_t count = facets.count;
    if (most != SIZE_MAX && !found->out_of_memory)
        count = group_choose(l->width, &points, &known, &facets, most - singles);
    for (size_t r = 0; r < count; r++)
        group_push(found, from_scaled(l, facets.rows[r]));
    free(c.rays);
    free(points.rows);
    free(known.rows);
    free(facets.rows);
}

void group_suggest(const group *g, size_t effort, size_t most, group_rows *found)
{
    lifted l = {.g = g, .width = 1 + g->inputs + g->outputs};
    for (size_t i = 0; i + 1 < l.width; i++) {
        el_itv range = i < g->inputs ? g->whole.box[i] : g->ranges[i - g->inputs];
        double half = range.hi / 2 - range.lo / 2;
        l.middle[i] = el_itv_middle(range);
        /* A range as narrow as rounding counts as a point. */
        l.scale[i] = half > 1e-7 * fabs(l.middle[i]) + 1e-100 ? half : 1 + 1e3 * fabs(l.middle[i]);
    }
    for (size_t p = 0; p < g->piece_count; p++)
        found->out_of_memory |= !add_vertices(&l, &g->pieces[p]);
    if (l.lows.count && !found->out_of_memory)
        suggest(&l, effort, most, found);
    free(l.lows.rows);
    free(l.highs.rows);
}
