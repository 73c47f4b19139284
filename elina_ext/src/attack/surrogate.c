/* Gradients that see past flat parts. Each function of one neuron has the slope of a smoother
 * stand-in, whose width follows how far that neuron's argument moves. Plain arithmetic. */
#include "domains/evaluate.h"
#include "graph/network.h"
#include "support/parallel.h"

#include <stdlib.h>

/* Values that go to the function's own loop in one call: many, but within the first cache. */
enum { ESTIMATED = 256 };

struct el_spreads {
    const el_network *network;
    size_t count;
    float *of[]; /* for each node that is a function of one neuron; else NULL */
};

static bool is_function(const el_node *node)
{
    return node->op && node->op->function;
}

/* ---- Measuring ---- */

/* Welford's running mean, and sum of squared deviations. */
typedef struct {
    double mean, squares;
} moments;

typedef struct {
    const el_network *network;
    size_t count;
    moments **of;
    el_spreads *spreads;
} survey;

static void watch(void *context, el_points block, size_t node, const el_patch *const in[])
{
    const survey *all = context;
    for (size_t i = 0; all->of[node] && i < all->network->nodes[node]->size; i++) {
        moments *m = &all->of[node][i];
        for (size_t lane = 0; lane < block.count; lane++) {
            double x = el_patch_get(block.space, in[0], i, lane), off = x - m->mean;
            m->mean += off / (double)(block.first + lane + 1);
            m->squares += off * (x - m->mean);
        }
    }
}

static bool is_usable(float spread)
{
    return spread > 0 && spread < INFINITY;
}

/* A neuron that stood still may yet move, as those behind a step do. It gets the mean spread of
 * those that moved or, if none did, the mean size of the layer's arguments, or else 1. */
static el_status conclude(void *context, size_t node, size_t worker)
{
    (void)worker;
    const survey *all = context;
    float *spreads = all->spreads->of[node];
    size_t size = spreads ? all->network->nodes[node]->size : 0, moved = 0;
    double total = 0, magnitudes = 0;
    for (size_t i = 0; i < size; i++) {
        spreads[i] = (float)sqrt(all->of[node][i].squares / (double)all->count);
        moved += is_usable(spreads[i]);
        total += is_usable(spreads[i]) ? spreads[i] : 0;
        magnitudes += fabs(all->of[node][i].mean) / (double)size;
    }
    float usual = (float)(moved ? total / (double)moved : magnitudes);
    for (size_t i = 0; i < size; i++)
        spreads[i] = is_usable(spreads[i]) ? spreads[i] : is_usable(usual) ? usual : 1;
    return EL_OK;
}

static bool furnish(survey *all)
{
    size_t nodes = all->network->count;
    all->of = calloc(nodes, sizeof *all->of);
    all->spreads = calloc(1, sizeof(el_spreads) + nodes * sizeof(float *));
    if (!all->of || !all->spreads)
        return false;
    all->spreads->network = all->network;
    all->spreads->count = nodes;
    for (size_t n = 0; n < nodes; n++) {
        const el_node *node = all->network->nodes[n];
        if (is_function(node) && (!(all->of[n] = calloc(node->size, sizeof(moments))) ||
                                  !(all->spreads->of[n] = malloc(node->size * sizeof(float)))))
            return false;
    }
    return true;
}

el_status el_spreads_new(const el_network *network, const el_options *options, size_t count,
                         const double *points, el_spreads **spreads)
{
    if (!network || !options || !count || !spreads)
        return EL_ERROR_ARGUMENT;
    survey all = {.network = network, .count = count};
    el_options in_order = *options;
    in_order.threads = 1;
    double *outputs = calloc(count, network->nodes[el_last_node(network)]->size * sizeof *outputs);
    el_status status = outputs && furnish(&all) ? EL_OK : EL_ERROR_MEMORY;
    if (status == EL_OK)
        status = el_evaluate_with(network, &in_order, count, points, outputs, NULL, NULL,
                                  (el_hooks){.context = &all, .watch = watch});
    if (status == EL_OK)
        status = el_run_jobs(1, network->count, conclude, &all);
    for (size_t n = 0; all.of && n < network->count; n++)
        free(all.of[n]);
    free(all.of);
    free(outputs);
    if (status != EL_OK)
        el_spreads_free(all.spreads);
    *spreads = status == EL_OK ? all.spreads : NULL;
    return status;
}

void el_spreads_free(el_spreads *spreads)
{
    for (size_t n = 0; spreads && n < spreads->count; n++)
        free(spreads->of[n]);
    free(spreads);
}

/* ---- Following ---- */

typedef struct {
    const el_network *network;
    const el_spreads *const *spreads;
    const double *softness;
} smoothing;

/* The slope of the chord over x +- width, or f' where there is no such chord. */
static void chords(el_function f, size_t count, const double *x, const double *widths,
                   double *slopes)
{
    double ends[2 * ESTIMATED], values[2 * ESTIMATED];
    for (size_t i = 0; i < count; i++) {
        ends[i] = x[i] - widths[i];
        ends[count + i] = x[i] + widths[i];
    }
    el_estimate(f, 2 * count, ends, values, NULL);
    bool lacking = false;
    for (size_t i = 0; i < count; i++)
        slopes[i] = (values[count + i] - values[i]) / (ends[count + i] - ends[i]);
    for (size_t i = 0; i < count; i++)
        lacking |= !isfinite(slopes[i]);
    if (!lacking)
        return;
    el_estimate(f, count, x, values, ends);
    for (size_t i = 0; i < count; i++)
        slopes[i] = isfinite(slopes[i]) ? slopes[i] : ends[i];
}

static void stand_in(el_function f, size_t count, const double *x, const double *widths,
                     double *slopes)
{
    if (!el_is_step(f)) {
        chords(f, count, x, widths, slopes);
        return;
    }
    el_surrogate(f, count, x, widths, slopes);
    for (size_t i = 0; i < count; i++)
        slopes[i] = widths[i] > 0 ? slopes[i] : 0;
}

/* How many slots from `s` on, at most `most`, are neighbours with one function. */
static size_t stretch(const el_node *node, const el_patch *rows, size_t s, size_t most)
{
    size_t slots = rows->count - s < most ? rows->count - s : most;
    size_t first = rows->neurons[s], last = rows->neurons[s + slots - 1];
    bool alike = node->op->function(node, first).parameters ==
                 node->op->function(node, last).parameters;
    return alike && last - first < slots ? slots : 1;
}

static bool gradient(void *context, el_points block, size_t n, const el_patch *const in[],
                     const el_patch *rows, el_patch *out[])
{
    const smoothing *all = context;
    const el_node *node = all->network->nodes[n];
    el_workspace *space = block.space;
    if (!is_function(node))
        return false;
    const float *spreads[EL_MAX_LANES];
    double softness[EL_MAX_LANES];
    for (size_t lane = 0; lane < space->lanes; lane++) {
        size_t point = block.first + (lane < block.count ? lane : 0);
        spreads[lane] = all->spreads[point]->of[n];
        softness[lane] = all->softness[point];
    }
    double x[ESTIMATED], widths[ESTIMATED], slopes[ESTIMATED];
    out[0] = el_patch_like(space, rows);
    for (size_t s = 0, slots; out[0] && s < rows->count; s += slots) {
        slots = stretch(node, rows, s, ESTIMATED / space->lanes);
        size_t count = slots * space->lanes, first = rows->neurons[s];
        for (size_t lane = 0; lane < space->lanes; lane++)
            for (size_t i = 0; i < slots; i++)
                widths[i * space->lanes + lane] = softness[lane] * spreads[lane][first + i];
        space->kernel->widen(count, el_slot(space, in[0], first), x);
        stand_in(node->op->function(node, first), count, x, widths, slopes);
        space->kernel->widen(count, el_slot(space, rows, s), x);
        for (size_t i = 0; i < count; i++)
            x[i] *= slopes[i];
        space->kernel->narrow(count, x, el_slot(space, out[0], s));
    }
    return true;
}

el_status el_surrogate_gradient(const el_network *network, const el_options *options, size_t count,
                                const double *points, const el_spreads *const *spreads,
                                const double *softness, double *outputs, const double *rows,
                                double *gradients)
{
    if (!network || (count && (!spreads || !softness || !rows)))
        return EL_ERROR_ARGUMENT;
    for (size_t p = 0; p < count; p++)
        if (!spreads[p] || spreads[p]->network != network || spreads[p]->count != network->count)
            return EL_ERROR_ARGUMENT;
    smoothing all = {network, spreads, softness};
    return el_evaluate_with(network, options, count, points, outputs, rows, gradients,
                            (el_hooks){.context = &all, .gradient = gradient});
}
