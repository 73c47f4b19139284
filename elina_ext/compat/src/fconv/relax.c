/* The calls of libfconv that relax a group of neurons. */
#include "aux/error.h"
#include "fconv.h"
#include "fconv/group.h"
#include "numbers/environment.h"

#include <string.h>

/* Past this, the proofs' large multipliers could overflow. */
#define LARGEST 1e150

/* The parts of each of two curves: their square must fit in GROUP_MOST_PIECES. */
enum { MOST_PARTS = 5 };

/* Sigmoid and tanh do most of their bending within this distance of zero. */
#define BENDING_REACH 3.0

typedef struct {
    const char *activation;      /* NULL for a pool */
    size_t most[GROUP_MOST + 1]; /* rows in a quick answer, by the size of the group */
} family;

static const family relu = {"Relu", {0, 3, 14, 48, 250}}, pool = {NULL, {0, 2, 10, 32, 150}},
                    sigmoid = {"Sigmoid", {0, 6, 30, 80, 250}},
                    hyperbolic = {"Tanh", {0, 6, 30, 80, 250}};

/* Returns what is wrong with the input, or NULL. */
static const char *read_octahedron(MatDouble input, group *g)
{
    static const int sides[] = {0, 2, 8, 26, 80};
    if (!input.data || input.cols < 2 || input.cols > GROUP_MOST + 1 ||
        input.rows != sides[input.cols - 1])
        return "the input must have 3^k - 1 rows and k + 1 columns, for k from 1 to 4";
    g->inputs = (size_t)input.cols - 1;
    g->sides = (size_t)input.rows;
    for (size_t side = 0; side < g->sides; side++) {
        const double *row = input.data + side * (g->inputs + 1);
        if (!(row[0] > -LARGEST))
            return "an offset is NaN, or below -1e150";
        g->whole.offsets[side] = row[0];
        for (size_t i = g->inputs, code = side + (side >= g->sides / 2); i-- > 0; code /= 3)
            if (row[1 + i] != (g->normals[side][i] = 1 - (double)(code % 3)))
                return "minus the coefficients must run through {-1, 0, 1}^k in order";
    }
    for (size_t i = 0; i < g->inputs; i++) {
        el_itv x = {-g->whole.offsets[group_side(g, i, 1)], g->whole.offsets[group_side(g, i, -1)]};
        if (!(x.lo <= x.hi && el_itv_magnitude(x) < LARGEST))
            return "each variable needs a range that is not empty, and lies within 1e150";
        g->whole.box[i] = x;
    }
    return NULL;
}

/* Adds y >= slope x + intercept (for a side of 1), or y <= slope x + intercept (for -1). */
static void push_line(const group *g, group_rows *list, size_t input, size_t output, double side,
                      el_line line)
{
    group_row row = {{0 - side * line.intercept}};
    row.v[1 + input] = 0 - side * line.slope;
    row.v[1 + g->inputs + output] = side;
    for (size_t r = 0; r < list->count; r++)
        if (!memcmp(&row, &list->rows[r], sizeof row))
            return;
    group_push(list, row);
}

static void narrow(const group *g, group_piece *piece, el_function f, size_t i, el_itv x)
{
    el_relaxation lines = el_relax(f, 0, x);
    piece->box[i] = x;
    piece->offsets[group_side(g, i, 1)] = -x.lo;
    piece->offsets[group_side(g, i, -1)] = x.hi;
    piece->outputs[i].input = i;
    piece->outputs[i].below = lines.below;
    piece->outputs[i].above = lines.above;
}

/* Sets the ends of the parts that a neuron's range is cut into, and returns how many parts. A curve
 * gets as many as the number of pieces allows, spread over the stretch where it bends. */
static size_t choose_parts(const group *g, el_function f, el_itv x, double *ends)
{
    static const size_t of_curve[GROUP_MOST + 1] = {0, 2, MOST_PARTS, 3, 2};
    size_t parts = el_is_piecewise_affine(f) ? 2 : of_curve[g->inputs];
    if (el_is_affine(f, x))
        parts = 1;
    double from = el_itv_clamp(x, -BENDING_REACH), to = el_itv_clamp(x, BENDING_REACH);
    for (size_t p = 1; p < parts; p++)
        ends[p] = el_itv_clamp(x, parts == 2 ? el_split_point(f, x)
                                             : from + (to - from) * (double)p / (double)parts);
    ends[0] = x.lo;
    ends[parts] = x.hi;
    return parts;
}

/* The lines of one neuron's halves and of its whole range, each proved over the whole range. */
static void push_singles(const group *g, el_function f, size_t i, group_rows *singles)
{
    el_itv x = g->whole.box[i], parts[3] = {x, x, x};
    if (!el_is_affine(f, x))
        parts[0].hi = parts[1].lo = el_itv_clamp(x, el_split_point(f, x));
    for (size_t part = 0; part < 3; part++) {
        el_relaxation lines = el_relax(f, 0, parts[part]);
        double below = lines.below.slope, above = lines.above.slope;
        push_line(g, singles, i, i, 1, (el_line){below, el_intercepts(f, below, x).lo});
        /* The chord is all that lies above a ReLU. */
        if (part == 2 || !el_is_piecewise_affine(f))
            push_line(g, singles, i, i, -1, (el_line){above, el_intercepts(f, above, x).hi});
    }
}

static void cut_at_bends(group *g, el_function f, group_rows *singles)
{
    g->outputs = g->inputs;
    g->pieces[g->piece_count++] = g->whole;
    for (size_t i = 0; i < g->inputs; i++) {
        double ends[MOST_PARTS + 1];
        size_t before = g->piece_count;
        g->piece_count *= choose_parts(g, f, g->whole.box[i], ends);
        for (size_t p = g->piece_count; p-- > 0;) {
            g->pieces[p] = g->pieces[p % before];
            narrow(g, &g->pieces[p], f, i, (el_itv){ends[p / before], ends[p / before + 1]});
        }
        g->ranges[i] = el_intercepts(f, 0, g->whole.box[i]);
        push_singles(g, f, i, singles);
    }
}

/* In piece i, input i is the greatest. */
static void cut_at_ties(group *g, group_rows *singles)
{
    g->outputs = 1;
    g->piece_count = g->inputs;
    g->ranges[0] = g->whole.box[0];
    for (size_t i = 0; i < g->inputs; i++) {
        group_piece *piece = &g->pieces[i];
        *piece = g->whole;
        piece->outputs[0].input = i;
        piece->outputs[0].below = piece->outputs[0].above = (el_line){1, 0};
        for (size_t side = 0; side < g->sides; side++) {
            const double *a = g->normals[side];
            double sum = a[0] + a[1] + a[2] + a[3];
            if (a[i] == 1 && sum == 0 && fabs(a[0]) + fabs(a[1]) + fabs(a[2]) + fabs(a[3]) == 2)
                piece->offsets[side] = el_lesser(piece->offsets[side], 0);
        }
        g->ranges[0].lo = el_greater(g->ranges[0].lo, g->whole.box[i].lo);
        g->ranges[0].hi = el_greater(g->ranges[0].hi, g->whole.box[i].hi);
        push_line(g, singles, i, 0, 1, (el_line){1, 0});
    }
    push_line(g, singles, 0, 0, -1, (el_line){0, g->ranges[0].hi});
}

static bool is_usable(const group_row *row, size_t width)
{
    bool finite = true, says_something = false;
    for (size_t i = 0; i < width; i++) {
        finite &= isfinite(row->v[i]);
        says_something |= i && row->v[i] != 0;
    }
    return finite && says_something;
}

/* Returns what went wrong, or NULL. Rounding: FE_UPWARD. */
__attribute__((noinline)) static const char *find_rows(const MatDouble *input, const family *kind,
                                                       bool thorough, MatDouble *result)
{
    group g = {0};
    const char *fault = read_octahedron(*input, &g);
    if (fault)
        return fault;
    group_rows found = {0};
    if (kind->activation)
        cut_at_bends(&g, (el_function){el_activation_find(kind->activation), NULL}, &found);
    else
        cut_at_ties(&g, &found);
    size_t singles = found.count, width = 1 + g.inputs + g.outputs, kept = 0;
    if (g.inputs > 1)
        group_suggest(&g, kind->most[g.inputs], thorough, &found);
    double *data = found.out_of_memory ? NULL : calloc(found.count * width + 1, sizeof *data);
    for (size_t r = 0; data && r < found.count; r++) {
        group_row *row = &found.rows[r];
        if (r >= singles && is_usable(row, width))
            row->v[0] = group_prove(&g, row);
        if (is_usable(row, width))
            memcpy(data + width * kept++, row->v, width * sizeof *data);
    }
    free(found.rows);
    *result = (MatDouble){(int)kept, (int)width, data};
    return data ? NULL : "out of memory";
}

static MatDouble relax(const char *call, MatDouble input, const family *kind, bool thorough)
{
    MatDouble result = {0, 0, NULL};
    fenv_t saved;
    const char *fault = el_env_enter(&saved) ? find_rows(&input, kind, thorough, &result)
                                             : "this machine cannot round upward";
    el_env_leave(&saved);
    if (fault)
        elc_report(call, fault);
    return result;
}

MatDouble fkrelu(MatDouble octahedron)
{
    return relax(__func__, octahedron, &relu, false);
}

MatDouble fkpool(MatDouble octahedron)
{
    return relax(__func__, octahedron, &pool, false);
}

MatDouble fksigm(MatDouble octahedron)
{
    return relax(__func__, octahedron, &sigmoid, false);
}

MatDouble fktanh(MatDouble octahedron)
{
    return relax(__func__, octahedron, &hyperbolic, false);
}

MatDouble fsigm_orthant(MatDouble octahedron)
{
    return relax(__func__, octahedron, &sigmoid, false);
}

MatDouble ftanh_orthant(MatDouble octahedron)
{
    return relax(__func__, octahedron, &hyperbolic, false);
}

MatDouble krelu_with_cdd(MatDouble octahedron)
{
    return relax(__func__, octahedron, &relu, true);
}

MatDouble kpool_with_cdd(MatDouble octahedron)
{
    return relax(__func__, octahedron, &pool, true);
}

MatDouble ksigm_with_cdd(MatDouble octahedron)
{
    return relax(__func__, octahedron, &sigmoid, true);
}

MatDouble ktanh_with_cdd(MatDouble octahedron)
{
    return relax(__func__, octahedron, &hyperbolic, true);
}
