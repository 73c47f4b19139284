/* Any multiplier m of a link gives gamma |m| - m (c - d) >= 0. They are chosen in plain float32, by
 * the primal-dual method of Chambolle and Pock, with the nodes and the gains scaled to about 1. */
#include "regions/images/links.h"

#include "regions/images/picture.h"

#include <string.h>

/* Lanes solved together: one vector, so that an image's state stays in the cache. */
enum { STRIP = 8 };

/* Half as many steps lose much of what gamma gains, and twice as many add little. */
enum { STEPS = 40 };

/* The primal step is this many times the scaled gamma, within these ends: nodes that are tied
 * closely need long dual steps. */
static const float STEP_BY_GAMMA = 4, LEAST_STEP = 0.15f, MOST_STEP = 1;

typedef struct {
    float left[STRIP], right[STRIP]; /* the slopes, times the primal step */
    float value[STRIP], ahead[STRIP], pull[STRIP];
    float lo, hi, padding[STRIP - 2];
} node;

typedef float multiplier[STRIP];

bool el_links_begin(el_workspace *space, el_links *links)
{
    size_t cells = links->nodes * space->lanes;
    links->ranges = el_workspace_scratch(
        space, EL_SCRATCH_NUMBERS, (links->nodes + cells + links->count + 1) * sizeof(el_itv));
    if (!links->ranges)
        return false;
    links->tilts = (double *)(links->ranges + links->nodes);
    links->left = memset(links->tilts + cells, 0, 2 * cells * sizeof(float));
    links->right = links->left + cells;
    links->ends = (void *)(links->right + cells);
    return true;
}

EL_INLINE float within(float x, float lo, float hi)
{
    x = x > lo ? x : lo;
    return x < hi ? x : hi;
}

EL_INLINE void move_links(const el_links *links, node *nodes, multiplier *multipliers, float limit,
                          float dual)
{
    for (size_t k = 0; k < links->count; k++) {
        node *from = &nodes[links->ends[k][0]], *to = &nodes[links->ends[k][1]];
        multiplier m;
        for (int i = 0; i < STRIP; i++) {
            float moved = multipliers[k][i] + dual * (from->ahead[i] - to->ahead[i]);
            m[i] = moved - within(moved, -limit, limit);
        }
        memcpy(multipliers[k], m, sizeof m);
        for (int i = 0; i < STRIP; i++)
            from->pull[i] += m[i];
        for (int i = 0; i < STRIP; i++)
            to->pull[i] -= m[i];
    }
}

/* Leaves the node's next value in `pull`. */
EL_INLINE void climb(node *n, float primal)
{
    for (int i = 0; i < STRIP; i++) {
        float z = n->value[i] - primal * n->pull[i];
        n->pull[i] = within(0, z + n->right[i], z + n->left[i]);
    }
}

EL_INLINE void enter_ball(el_flow_norm norm, float *restrict x, float *restrict y)
{
    for (int i = 0; norm == EL_FLOW_1 && i < STRIP; i++) {
        float over = within(0.5f * (fabsf(x[i]) + fabsf(y[i]) - 1), 0, INFINITY);
        x[i] -= within(x[i], -over, over);
        y[i] -= within(y[i], -over, over);
    }
    for (int i = 0; norm == EL_FLOW_2 && i < STRIP; i++) {
        float scale = 1 / sqrtf(within(x[i] * x[i] + y[i] * y[i], 1, INFINITY));
        x[i] *= scale;
        y[i] *= scale;
    }
}

EL_INLINE void settle(node *n)
{
    float lo = n->lo, hi = n->hi;
    for (int i = 0; i < STRIP; i++) {
        float next = within(n->pull[i], lo, hi);
        n->ahead[i] = 2 * next - n->value[i];
        n->value[i] = next;
        n->pull[i] = 0;
    }
}

static EL_VECTORISED void solve(const el_links *links, node *nodes, multiplier *multipliers,
                                float gamma, float primal)
{
    /* The two steps multiply to the inverse of twice the links of a pixel, as convergence needs. */
    float dual = 1 / (8 * primal);
    for (int step = 0; step < STEPS; step++) {
        for (size_t n = 0; n < links->nodes; n++) {
            climb(&nodes[n], primal);
            if (links->norm != EL_FLOW_INF && n % 2 == 0)
                continue;
            if (links->norm != EL_FLOW_INF) {
                enter_ball(links->norm, nodes[n - 1].pull, nodes[n].pull);
                settle(&nodes[n - 1]);
            }
            settle(&nodes[n]);
        }
        move_links(links, nodes, multipliers, dual * gamma, dual);
    }
}

/* Starts the lanes from `first` on. Their scale is the mean slope, weighted by itself. */
static void load(const el_links *links, size_t lanes, size_t first, size_t count, double reach,
                 float primal, node *nodes, double *scales)
{
    double squares[STRIP] = {0}, sums[STRIP] = {0};
    for (size_t at = first; at < links->nodes * lanes; at += lanes)
        for (size_t i = 0; i < count; i++) {
            double size = el_greater(fabsf(links->left[at + i]), fabsf(links->right[at + i]));
            sums[i] += size;
            squares[i] += size * size;
        }
    double factors[STRIP];
    for (size_t i = 0; i < count; i++) {
        scales[i] = sums[i] > 0 ? squares[i] / sums[i] : 0;
        factors[i] = sums[i] > 0 ? primal / scales[i] : 0;
    }
    for (size_t n = 0; n < links->nodes; n++) {
        nodes[n] = (node){.lo = (float)(links->ranges[n].lo / reach),
                          .hi = (float)(links->ranges[n].hi / reach)};
        for (size_t i = 0, at = n * lanes + first; i < count; i++, at++) {
            nodes[n].left[i] = (float)(links->left[at] * factors[i]);
            nodes[n].right[i] = (float)(links->right[at] * factors[i]);
        }
    }
}

/* A tilt is a sum of at most `count` multipliers. Its rounding meets a node of at most `reach`, and
 * each multiplier is in two tilts. */
el_status el_links_price(el_workspace *space, const el_links *links, double *price)
{
    size_t lanes = space->lanes, bytes = links->nodes * sizeof(node);
    double reach = EL_FORMULA_UNDERFLOW;
    for (size_t n = 0; n < links->nodes; n++)
        reach = el_greater(el_itv_magnitude(links->ranges[n]), reach);
    memset(links->tilts, 0, links->nodes * lanes * sizeof *links->tilts);
    if (!links->count || links->gamma >= 2 * reach)
        return EL_OK;
    node *nodes =
        el_workspace_scratch(space, EL_SCRATCH_OTHER, bytes + links->count * sizeof(multiplier));
    if (!nodes)
        return EL_ERROR_MEMORY;
    multiplier *multipliers = (multiplier *)(nodes + links->nodes);
    double rate = links->gamma + 0x1p-50 * (double)links->count * reach;
    float gamma = (float)(links->gamma / reach);
    float primal = within(STEP_BY_GAMMA * gamma, LEAST_STEP, MOST_STEP);
    for (size_t first = 0; first < lanes; first += STRIP) {
        size_t count = lanes - first < STRIP ? lanes - first : STRIP;
        double scales[STRIP];
        load(links, lanes, first, count, reach, primal, nodes, scales);
        memset(multipliers, 0, links->count * sizeof(multiplier));
        solve(links, nodes, multipliers, gamma, primal);
        for (size_t k = 0; k < links->count; k++) {
            double *from = links->tilts + links->ends[k][0] * lanes + first;
            double *to = links->tilts + links->ends[k][1] * lanes + first;
            for (size_t i = 0; i < count; i++) {
                double m = multipliers[k][i] * scales[i];
                from[i] -= m;
                to[i] += m;
                price[first + i] += rate * fabs(m);
            }
        }
    }
    return EL_OK;
}
