#include "optimiser/anchoring.h"

#include "numbers/branchless.h"

#include <stdlib.h>

/* The operator keeps a little of each coefficient, and so knows its sign. */
static const double MOST_SHARE = 0.97;
/* A share's step at a pace of 1. An anchor goes the whole way until the pace is below 1 / the
 * second; shorter steps leave deep networks far from the optimum. */
static const double SHARE_STEP = 0.4, ANCHOR_STEP = 3;
/* Slopes are measured over at least this share of a range. */
static const double MARGIN = 0.02;
/* The part of an anchored coefficient that counts when a split is chosen. */
static const double SPLIT_WEIGHT = 0.5;
/* One, in a saved anchor or share. */
static const double COARSE_ONE = 127;

typedef double per_lane[EL_MAX_LANES];

/* For each lane: sign * y <= intercept + slope * z + opening * (the distance of z from its values
 * at the anchor). */
typedef struct el_anchored_planes {
    float sign[EL_MAX_LANES], slope[EL_MAX_LANES], opening[EL_MAX_LANES];
    float intercept[EL_MAX_LANES], taken[EL_MAX_LANES];
} planes;

void el_anchoring_free(el_anchoring *g)
{
    void *parts[] = {g->points, g->squares, g->shares, g->started, g->used, g->listed, g->planes};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        free(parts[i]);
    *g = (el_anchoring){0};
}

el_status el_anchoring_begin(el_anchoring *g, const el_anchors *anchors, const el_units *units,
                             size_t lanes)
{
    g->anchors = NULL;
    if (!anchors || !anchors->count)
        return EL_OK;
    if (g->capacity < anchors->count) {
        el_anchoring_free(g);
        g->points = aligned_alloc(64, anchors->varying * EL_SLOT_BYTES);
        g->squares = aligned_alloc(64, anchors->varying * EL_SLOT_BYTES);
        g->shares = malloc(units->count * EL_MAX_LANES * sizeof *g->shares);
        g->started = malloc(units->count);
        g->used = malloc(units->analysis->network->count * sizeof *g->used);
        g->listed = malloc(anchors->count * sizeof *g->listed);
        g->planes = malloc(anchors->count * sizeof *g->planes);
        if (!g->points || !g->squares || !g->shares || !g->started || !g->used || !g->listed ||
            !g->planes)
            return EL_ERROR_MEMORY;
        g->capacity = anchors->count;
    }
    size_t bytes = anchors->varying * lanes * el_bytes(units->analysis->kernel->type);
    memset(g->points, 0, bytes);
    memset(g->squares, 0, bytes);
    memset(g->started, 0, units->count);
    g->anchors = anchors;
    g->units = units;
    g->lanes = lanes;
    return EL_OK;
}

/* The less of its range is slack, the more a neuron starts with. */
static float *shares_of(el_anchoring *g, const el_anchored *n)
{
    float *shares = g->shares + n->unit * EL_MAX_LANES;
    double slack = (n->offset.hi - n->offset.lo) / (n->ends[n->pieces] - n->ends[0]);
    for (size_t lane = 0; !g->started[n->unit] && lane < g->lanes; lane++)
        shares[lane] = (float)(MOST_SHARE * (1 - slack));
    g->started[n->unit] = true;
    return shares;
}

EL_INLINE double least(double a, double b)
{
    return el_select(a < b, a, b);
}

EL_INLINE double within(double x, double lo, double hi)
{
    return least(el_most(x, lo), hi);
}

/* One neuron in every lane: z is in [lo, hi], and would be in [near, far] at the anchor. */
typedef struct {
    per_lane sign, lo, hi, near, far;
    per_lane slope, opening, intercept;
} cone;

/* An upper bound on sign * y, on one piece. */
EL_INLINE double height(const el_anchored *n, size_t k, double sign, double z)
{
    return el_select(sign > 0, n->slopes[k].hi, -n->slopes[k].lo) * z +
           el_select(sign > 0, n->intercepts[k].hi, -n->intercepts[k].lo);
}

/* The sides of the cone are the steepest secants outward from the anchor's values. */
EL_VECTORISED static void choose_slopes(const el_anchored *restrict n, size_t lanes,
                                        cone *restrict c)
{
    per_lane left, right, at_left, at_right, falls, rises;
    for (size_t l = 0; l < lanes; l++) {
        double margin = MARGIN * (c->hi[l] - c->lo[l]);
        left[l] = within(c->near[l], c->lo[l] + margin, c->hi[l] - margin);
        right[l] = within(c->far[l], c->lo[l] + margin, c->hi[l] - margin);
        at_left[l] = at_right[l] = 0;
        falls[l] = rises[l] = -0x1p100;
    }
    for (size_t k = 0; k < n->pieces; k++)
        for (size_t l = 0; l < lanes; l++) {
            at_left[l] =
                el_select(left[l] >= n->ends[k], height(n, k, c->sign[l], left[l]), at_left[l]);
            at_right[l] =
                el_select(right[l] >= n->ends[k], height(n, k, c->sign[l], right[l]), at_right[l]);
        }
    for (size_t k = 0; k < n->pieces; k++)
        for (size_t l = 0; l < lanes; l++) {
            double from = el_most(n->ends[k], c->lo[l]), to = least(n->ends[k + 1], c->hi[l]);
            double shortest = 0.5 * MARGIN * (c->hi[l] - c->lo[l]) + 0x1p-80;
            double back = left[l] - from, on = to - right[l];
            double before = (height(n, k, c->sign[l], from) - at_left[l]) / el_most(back, shortest);
            double after = (height(n, k, c->sign[l], to) - at_right[l]) / el_most(on, shortest);
            falls[l] =
                el_select((from < to) & (back > shortest), el_most(before, falls[l]), falls[l]);
            rises[l] = el_select((from < to) & (on > shortest), el_most(after, rises[l]), rises[l]);
        }
    for (size_t l = 0; l < lanes; l++) {
        double opening = 0.5 * (rises[l] + falls[l]), slope = 0.5 * (rises[l] - falls[l]);
        bool opens = (opening > 0x1p-16 * fabs(slope)) & (opening < 0x1p40);
        c->opening[l] = el_select(opens, opening, 0);
        c->slope[l] = el_select(opens, slope, 0);
    }
}

EL_INLINE double excess(const el_anchored *n, size_t k, const cone *c, size_t l, double z)
{
    double neg_distance = least(least(z - c->near[l], c->far[l] - z), 0);
    return height(n, k, c->sign[l], z) + -c->slope[l] * z + c->opening[l] * neg_distance;
}

/* On each piece the excess is concave, and bends only at `near` and `far`. */
EL_VECTORISED static void prove_intercepts(const el_anchored *restrict n, size_t lanes,
                                           cone *restrict c)
{
    per_lane most;
    for (size_t l = 0; l < lanes; l++)
        most[l] = -0x1p100;
    for (size_t k = 0; k < n->pieces; k++)
        for (size_t l = 0; l < lanes; l++) {
            double from = el_most(n->ends[k], c->lo[l]), to = least(n->ends[k + 1], c->hi[l]);
            double outer = el_most(excess(n, k, c, l, from), excess(n, k, c, l, to));
            double inner = el_most(excess(n, k, c, l, within(c->near[l], from, to)),
                                   excess(n, k, c, l, within(c->far[l], from, to)));
            most[l] = el_select(from <= to, el_most(el_most(outer, inner), most[l]), most[l]);
        }
    memcpy(c->intercept, most, lanes * sizeof *most);
}

EL_VECTORISED static void place_cone(const el_anchored *restrict n, size_t lanes,
                                     const double *restrict a, const double *restrict z,
                                     cone *restrict c)
{
    double first = n->ends[0], last = n->ends[n->pieces];
    for (size_t l = 0; l < lanes; l++) {
        c->sign[l] = el_select(a[l] > 0, 1, -1);
        c->lo[l] = within(c->lo[l], first, last);
        c->hi[l] = within(c->hi[l], c->lo[l], last);
        c->near[l] = -(-z[l] - n->offset.lo);
        c->far[l] = z[l] + n->offset.hi;
    }
}

static void read_range(const el_kernel *kernel, size_t lanes, el_polygon polygon, cone *c)
{
    for (size_t field = EL_POLYGON_LO; field <= EL_POLYGON_HI; field++) {
        double *to = field == EL_POLYGON_LO ? c->lo : c->hi;
        if (polygon.per_lane)
            kernel->widen(
                lanes, (const char *)polygon.fields + field * lanes * el_bytes(kernel->type), to);
        for (size_t l = 0; !polygon.per_lane && l < lanes; l++)
            to[l] = el_load(kernel->type, polygon.fields, field);
    }
}

/* With `taken` = |a| - |kept|: the new coefficients on z and on D, and the constant. The charge
 * covers the rounding of `taken` and of the first; the second is rounded up, as D >= 0. */
EL_VECTORISED static void share_out(const el_anchored *restrict n, size_t lanes, el_type type,
                                    const cone *restrict c, const double *restrict taken,
                                    double *restrict on_z, double *restrict on_distance,
                                    double *restrict constant, planes *restrict noted)
{
    double reach = el_greater(fabs(n->ends[0]), fabs(n->ends[n->pieces]));
    double of_y = 2 * el_unit(EL_DOUBLE) * n->magnitude, of_z = 3 * el_unit(type) * reach;
    double underflow = 2 * el_tiny(type) * reach;
    for (size_t l = 0; l < lanes; l++) {
        on_z[l] = taken[l] * c->slope[l];
        on_distance[l] = taken[l] * c->opening[l];
        constant[l] += taken[l] * (c->intercept[l] + of_y + of_z * fabs(c->slope[l])) + underflow;
        noted->sign[l] = (float)c->sign[l];
        noted->slope[l] = (float)c->slope[l];
        noted->opening[l] = (float)c->opening[l];
        noted->intercept[l] = (float)c->intercept[l];
        noted->taken[l] = (float)taken[l];
    }
}

/* Takes a share of one neuron's coefficients out of `row`. `z` holds N p, and gets the rows over
 * the argument. */
static void take_neuron(el_anchoring *g, size_t index, void *row, void *z, void *distance,
                        planes *noted)
{
    const el_anchored *n = &g->anchors->all[index];
    const el_kernel *kernel = g->walk->space->kernel;
    const float *shares = shares_of(g, n);
    size_t lanes = g->lanes;
    per_lane a, other, on_z;
    cone c;
    kernel->widen(lanes, row, a);
    kernel->widen(lanes, z, other);
    read_range(kernel, lanes, g->walk->tuner->polygons[n->unit], &c);
    place_cone(n, lanes, a, other, &c);
    choose_slopes(n, lanes, &c);
    prove_intercepts(n, lanes, &c);
    for (size_t l = 0; l < lanes; l++)
        other[l] = a[l] * el_select(c.opening[l] > 0, 1 - shares[l], 1);
    kernel->narrow(lanes, other, row);
    kernel->widen(lanes, row, other);
    for (size_t l = 0; l < lanes; l++)
        a[l] = fabs(a[l]) - fabs(other[l]);
    share_out(n, lanes, kernel->type, &c, a, on_z, other, g->walk->constants.upper, noted);
    kernel->narrow(lanes, on_z, z);
    kernel->narrow(lanes, other, distance);
}

static bool may_gain(const el_anchoring *g, const el_anchored *n, const void *row)
{
    per_lane a;
    g->walk->space->kernel->widen(g->lanes, row, a);
    uint64_t gains = 0;
    for (size_t l = 0; l < g->lanes; l++)
        gains |= (uint64_t)(((a[l] > 0) & n->bends_up) | ((a[l] < 0) & n->bends_down));
    return gains && g->walk->tuner->polygons[n->unit].fields;
}

/* Adds the sum of pull * (1 - p t) to the walk, and takes `pull` over. Each coefficient is rounded
 * twice, and |t| <= 1. */
static el_status add_distances(el_anchoring *g, el_patch *pull)
{
    const el_anchors *a = g->anchors;
    el_workspace *space = g->walk->space;
    const el_kernel *kernel = space->kernel;
    el_patch *rows = pull ? el_patch_like(space, pull) : NULL;
    if (!rows)
        return EL_ERROR_MEMORY;
    el_patch_clear(space, rows);
    for (size_t s = 0; s < rows->count; s++)
        kernel->add_product(g->lanes, el_slot(space, pull, s),
                            (char *)g->points + a->slots[rows->neurons[s]] * el_slot_bytes(space),
                            el_slot(space, rows, s));
    kernel->rescale(g->lanes, rows->count, rows->neurons, a->neg_scales, rows->values,
                    rows->values);
    double total[EL_MAX_LANES] = {0}, *constant = g->walk->constants.upper;
    kernel->concretise(g->lanes, pull->count, NULL, pull->values, NULL, EL_GREATEST, total);
    kernel->concretise(g->lanes, rows->count, rows->neurons, rows->values, a->neg_centres,
                       EL_GREATEST, constant);
    for (size_t l = 0; l < g->lanes; l++)
        constant[l] += total[l] * (1 + 3 * el_unit(kernel->type)) + a->underflow;
    g->pull = g->pull ? el_patch_add(space, g->pull, pull) : pull;
    return g->pull ? el_walk_add(g->walk, 0, rows) : EL_ERROR_MEMORY;
}

static el_status take_node(el_anchoring *g, size_t node, el_patch *rows)
{
    const el_anchors *a = g->anchors;
    el_workspace *space = g->walk->space;
    size_t first = a->firsts[node], count = 0, cursor = 0;
    uint32_t *listed = g->listed + first;
    for (size_t k = first; k < a->firsts[node + 1]; k++) {
        const void *row = el_patch_next(space, rows, &cursor, a->all[k].neuron);
        listed[count] = (uint32_t)k;
        count += row != el_zero_slot && may_gain(g, &a->all[k], row);
    }
    if (!(g->used[node] = count))
        return EL_OK;
    el_patch *arguments = el_patch_new(space, count), *distances = el_patch_new(space, count);
    if (!arguments || !distances)
        return EL_ERROR_MEMORY;
    el_anchors_times(a, space, false, count, listed, g->points, arguments->values);
    for (size_t s = cursor = 0; s < count; s++) {
        uint32_t neuron = arguments->neurons[arguments->count++] = a->all[listed[s]].neuron;
        take_neuron(g, listed[s], (void *)el_patch_next(space, rows, &cursor, neuron),
                    el_slot(space, arguments, s), el_slot(space, distances, s),
                    &g->planes[first + s]);
    }
    el_status status =
        add_distances(g, el_anchors_pull(a, space, count, listed, distances->values));
    el_patch_release(space, distances);
    size_t source = g->walk->analysis->network->nodes[node]->sources[0];
    return status == EL_OK ? el_walk_add(g->walk, source, arguments) : status;
}

static void visit(void *context, size_t node, el_patch *rows)
{
    el_anchoring *g = context;
    g->walk->failure = take_node(g, node, rows);
}

void el_anchoring_join(el_anchoring *g, el_walk *walk)
{
    g->pull = NULL;
    g->walk = walk;
    if (!g->anchors)
        return;
    memset(g->used, 0, walk->analysis->network->count * sizeof *g->used);
    walk->visit = visit;
    walk->context = g;
}

/* An input adds |g - pull * p| + pull to the bound, which is least at p = g / pull. `row` holds
 * the first term's inside, over x. */
EL_VECTORISED static void move_input(size_t lanes, double pace, double scale, double centre,
                                     const double *restrict pull, double *restrict row,
                                     double *restrict p, double *restrict squares)
{
    double radius = 1 / scale;
    for (size_t l = 0; l < lanes; l++) {
        double best = within(p[l] + row[l] * radius / (pull[l] + 0x1p-100), -1, 1);
        p[l] = within(p[l] + pace * (best - p[l]), -1, 1);
        squares[l] = p[l] * p[l];
        row[l] = centre + radius * best;
    }
}

void el_anchoring_move(el_anchoring *g, double pace)
{
    const el_anchors *a = g->anchors;
    el_workspace *space = g->walk->space;
    const el_kernel *kernel = space->kernel;
    el_patch *rows = g->walk->rows[0];
    for (size_t s = 0, cursor = 0; s < rows->count; s++) {
        uint32_t i = rows->neurons[s];
        per_lane pull, row, p, squares;
        if (a->slots[i] == EL_NO_SLOT) {
            for (size_t l = 0; l < g->lanes; l++)
                row[l] = -a->neg_centres[i].lo;
        } else {
            size_t at = a->slots[i] * el_slot_bytes(space);
            kernel->widen(g->lanes, el_patch_next(space, g->pull, &cursor, i), pull);
            kernel->widen(g->lanes, el_slot(space, rows, s), row);
            kernel->widen(g->lanes, (char *)g->points + at, p);
            move_input(g->lanes, el_lesser(ANCHOR_STEP * pace, 1),
                       -el_load(kernel->type, a->neg_scales, i), -a->neg_centres[i].lo, pull, row,
                       p, squares);
            kernel->narrow(g->lanes, p, (char *)g->points + at);
            kernel->narrow(g->lanes, squares, (char *)g->squares + at);
        }
        kernel->narrow(g->lanes, row, el_slot(space, rows, s));
    }
}

/* `y` holds the operator's values. A share grows while its plane is the lower of the two. */
EL_VECTORISED static void mix(const el_anchored *restrict n, size_t lanes, double pace,
                              const planes *restrict used, const double *restrict z,
                              const double *restrict closeness, double *restrict y,
                              double *restrict weight, float *restrict shares)
{
    double width = n->ends[n->pieces] - n->ends[0];
    for (size_t l = 0; l < lanes; l++) {
        double own = used->intercept[l] + used->slope[l] * z[l] +
                     used->opening[l] * (n->norm - closeness[l]);
        double lower_by = el_select(used->opening[l] > 0, used->sign[l] * y[l] - own, 0);
        y[l] -= used->sign[l] * shares[l] * lower_by;
        weight[l] += SPLIT_WEIGHT * used->sign[l] * used->taken[l];
        double way = within(8 * lower_by / (used->opening[l] * width + 0x1p-100), -1, 1);
        shares[l] = (float)within(shares[l] + pace * way, 0, MOST_SHARE);
    }
}

el_status el_anchoring_follow(el_anchoring *g, size_t node, double pace)
{
    const el_anchors *a = g->anchors;
    el_walk *walk = g->walk;
    el_workspace *space = walk->space;
    size_t count = g->pull ? g->used[node] : 0, first = count ? a->firsts[node] : 0;
    el_patch *closeness = count ? el_patch_new(space, count) : NULL;
    if (!closeness)
        return count ? EL_ERROR_MEMORY : EL_OK;
    el_anchors_times(a, space, true, count, g->listed + first, g->squares, closeness->values);
    const el_patch *arguments = walk->rows[walk->analysis->network->nodes[node]->sources[0]];
    for (size_t s = 0, read = 0, written = 0; s < count; s++) {
        const el_anchored *n = &a->all[g->listed[first + s]];
        void *values = (void *)el_patch_next(space, walk->rows[node], &written, n->neuron);
        void *weights =
            (char *)el_parameters(walk->tuner, n->unit) + EL_WEIGHT * el_slot_bytes(space);
        per_lane z, near, y, weight;
        space->kernel->widen(g->lanes, el_patch_next(space, arguments, &read, n->neuron), z);
        space->kernel->widen(g->lanes, el_slot(space, closeness, s), near);
        space->kernel->widen(g->lanes, values, y);
        space->kernel->widen(g->lanes, weights, weight);
        mix(n, g->lanes, SHARE_STEP * pace, &g->planes[first + s], z, near, y, weight,
            shares_of(g, n));
        space->kernel->narrow(g->lanes, y, values);
        space->kernel->narrow(g->lanes, weight, weights);
    }
    el_patch_release(space, closeness);
    return EL_OK;
}

size_t el_anchored_span(const el_anchors *anchors, const el_units *units)
{
    size_t span = 0;
    for (size_t k = 0; anchors && k < anchors->count; k++) {
        size_t end = units->all[anchors->all[k].unit].unstable + 1;
        span = end > span ? end : span;
    }
    return span;
}

void el_anchoring_keep(const el_anchoring *g, size_t lane, size_t span, float *kept)
{
    const el_anchors *a = g->anchors;
    const el_analysis *analysis = g->units->analysis;
    memset(kept, 0, (span + a->inputs) * sizeof *kept);
    for (size_t node = 0; node < analysis->network->count; node++)
        for (size_t at = a->firsts[node]; at < a->firsts[node] + g->used[node]; at++)
            kept[g->units->all[a->all[g->listed[at]].unit].unstable] +=
                g->planes[at].taken[lane] * g->planes[at].opening[lane];
    for (size_t slot = 0; slot < a->varying; slot++)
        kept[span + a->varying_inputs[slot]] =
            (float)el_load(analysis->kernel->type, g->points, slot * g->lanes + lane);
}

size_t el_anchoring_bytes(const el_anchoring *g)
{
    return g->anchors ? g->anchors->varying + g->units->count : 0;
}

void el_anchoring_save(el_anchoring *g, size_t lane, int8_t *saved)
{
    el_type type = g->units->analysis->kernel->type;
    for (size_t i = 0; i < g->anchors->varying; i++)
        *saved++ = (int8_t)(COARSE_ONE * el_load(type, g->points, i * g->lanes + lane));
    for (size_t unit = 0; unit < g->units->count; unit++)
        saved[unit] =
            g->started[unit] ? (int8_t)(COARSE_ONE * g->shares[unit * EL_MAX_LANES + lane]) : -1;
}

void el_anchoring_load(el_anchoring *g, size_t lane, const int8_t *saved)
{
    el_type type = g->units->analysis->kernel->type;
    for (size_t i = 0; i < g->anchors->varying; i++) {
        double p = *saved++ / COARSE_ONE;
        el_store(type, g->points, i * g->lanes + lane, p);
        el_store(type, g->squares, i * g->lanes + lane, p * p);
    }
    for (const el_anchored *n = g->anchors->all; n < g->anchors->all + g->anchors->count; n++)
        if (saved[n->unit] >= 0)
            shares_of(g, n)[lane] = (float)(saved[n->unit] / COARSE_ONE);
}
