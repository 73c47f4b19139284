/* Within a cell, the interpolation is linear along each axis. So the hull over a convex set is that
 * of the grid's nodes inside it and of the curve over its outline. Over a straight piece of outline
 * in one cell, that curve is a parabola, which lies between its ends and its control point. */
#include "regions/images/stencil.h"

#include "numbers/elementary.h"

/* The edges of a quarter of each ball's outline, in a coarse and in a fine stencil. A polygon round
 * a circle is then 2% or 0.03% too wide. */
static const int EDGES[][2] = {[EL_FLOW_1] = {2, 16}, [EL_FLOW_2] = {4, 32}};

/* The outline is moved out by this share, which is far more than rounding can move it in. */
static const double MARGIN = 0x1p-30;

/* The control point between two flows in one cell; or that flow, if they are the same. It is the
 * mean of the two other corners of their rectangle. */
static void add_vertex(el_stencil *stencil, size_t columns, const double from[2],
                       const double to[2])
{
    double left = el_floor(el_lesser(from[0], to[0])), top = el_floor(el_lesser(from[1], to[1]));
    double one[4], other[4];
    el_corner_weights(from[0] - left, to[1] - top, one);
    el_corner_weights(to[0] - left, from[1] - top, other);
    el_vertex *vertex = &stencil->vertices[stencil->count++];
    vertex->cell = (ptrdiff_t)top * (ptrdiff_t)columns + (ptrdiff_t)left;
    for (int d = 0; d < 2; d++)
        vertex->flow[d] = (from[d] + to[d]) / 2;
    for (int i = 0; i < 4; i++)
        vertex->weights[i] = (one[i] + other[i]) / 2;
}

void el_stencil_of_box(const el_itv box[2], size_t columns, el_stencil *stencil)
{
    double xs[2 * EL_MAX_DELTA + 3], ys[2 * EL_MAX_DELTA + 3];
    size_t across = el_knots(box[0], xs), down = el_knots(box[1], ys);
    stencil->count = 0;
    for (size_t j = 0; j < down; j++)
        for (size_t i = 0; i < across; i++)
            add_vertex(stencil, columns, (double[]){xs[i], ys[j]}, (double[]){xs[i], ys[j]});
}

/* Adds a vertex of the first quadrant, and its mirror images. */
static void add_mirrored(el_stencil *stencil, size_t columns, const double from[2],
                         const double to[2])
{
    for (double x = 1; x >= (from[0] + to[0] > 0 ? -1 : 1); x -= 2)
        for (double y = 1; y >= (from[1] + to[1] > 0 ? -1 : 1); y -= 2)
            add_vertex(stencil, columns, (double[]){x * from[0], y * from[1]},
                       (double[]){x * to[0], y * to[1]});
}

/* Goes from `at` to a point further left and down, and cuts the way at each line of the grid. */
static void follow_edge(el_stencil *stencil, size_t columns, double at[2], const double to[2])
{
    while (at[0] > to[0] || at[1] < to[1]) {
        double next[2] = {el_greater(-el_floor(-at[0]) - 1, to[0]),
                          el_lesser(el_floor(at[1]) + 1, to[1])};
        double across = (at[0] - next[0]) * (to[1] - at[1]);
        double down = (next[1] - at[1]) * (at[0] - to[0]);
        if (across < down)
            next[1] = el_lesser(at[1] + across / (at[0] - to[0]), next[1]);
        else if (down < across)
            next[0] = el_greater(at[0] - down / (to[1] - at[1]), next[0]);
        add_mirrored(stencil, columns, at, next);
        add_mirrored(stencil, columns, next, next);
        memcpy(at, next, sizeof next);
    }
}

void el_stencil_of_ball(el_flow_norm norm, double delta, bool fine, size_t columns,
                        el_stencil *stencil)
{
    if (norm == EL_FLOW_INF) {
        el_stencil_of_box((el_itv[]){{-delta, delta}, {-delta, delta}}, columns, stencil);
        return;
    }
    int edges = EDGES[norm][fine];
    double radius = delta + MARGIN * delta + EL_FORMULA_UNDERFLOW, half_turn = M_PI_4 / edges;
    double outer = norm == EL_FLOW_1 ? radius : radius / el_enclose_sine(half_turn).slope.lo;
    stencil->count = 0;
    for (double y = 0; y <= outer; y++)
        for (double x = 0; x <= outer; x++)
            if ((norm == EL_FLOW_1 ? x + y : sqrt(x * x + y * y)) <= outer + MARGIN * outer)
                add_mirrored(stencil, columns, (double[]){x, y}, (double[]){x, y});
    double at[2] = {radius, 0};
    add_mirrored(stencil, columns, at, at);
    for (int i = 0; i < edges; i++) {
        el_jet turn = el_enclose_sine((2 * i + 1) * half_turn);
        double share = (i + 1.0) / edges;
        const double diamond[] = {radius * (1 - share), radius * share};
        const double circle[] = {el_lesser(outer * turn.slope.hi, at[0]), outer * turn.value.lo};
        follow_edge(stencil, columns, at, norm == EL_FLOW_1 ? diamond : circle);
    }
    follow_edge(stencil, columns, at, (double[]){0, el_greater(radius, at[1])});
}
