/* One node from the bounds of its sources: its interval, its lines, and its charge for rounding.
 * This file establishes the inequality at el_layer. Rounding: FE_UPWARD. */
#include "domains/analysis.h"
#include "domains/walk.h"

#include <string.h>

/* What a runtime may round besides the terms of a sum: the bias, scales, folded constants. */
enum { RUNTIME_SPARE_ROUNDINGS = 8 };

/* Bounds (1 + unit)^n - 1, the relative error of a term that is rounded n times. */
static double growth(size_t n, double unit)
{
    double first_order = (double)n * unit;
    return first_order < 1 ? first_order / -(first_order - 1) : INFINITY;
}

/* Bounds the relative error of each term, in any sum of a float32 runtime that holds this node. */
static double runtime_growth(const el_analysis *analysis, const el_node *node,
                             const el_layer *layer)
{
    if (!analysis->options.float32_runtime || (node->copies && !node->drifts))
        return 0;
    return growth(node->fused + layer->refolded + RUNTIME_SPARE_ROUNDINGS, 0x1p-24);
}

/* Room for the scales that loaders take into the activations at both ends of a layer: 8 each. */
enum { RUNTIME_SPARE_GAIN = 64 };

static bool rescales(const el_node *node)
{
    return node->kind == EL_SPARSE && node->fan_in <= 1;
}

static double reach_of(const el_layer *layer)
{
    return el_greater(el_greater(layer->reach, layer->peak), 1);
}

/* A runtime may multiply the factors of a term in any order: the input, the scales before the
 * layer, the weight and the scales after it. This bounds every sum of products of some of them. */
static double affine_reach(const el_analysis *analysis, const el_node *node)
{
    double input = 1, scales = 1;
    if (rescales(node))
        input = reach_of(&analysis->layers[node->source]);
    else
        for (size_t at = node->source;; at = analysis->network->nodes[at]->source) {
            input = el_greater(input, scales * el_greater(analysis->layers[at].peak, 1));
            if (!rescales(analysis->network->nodes[at]))
                break;
            scales *= analysis->network->nodes[at]->weight_gain;
        }
    return (double)node->fan_in * node->weight_gain * input + node->bias_gain;
}

/* Bounds what a runtime loses to underflow on its way to a node: each loss is multiplied by the
 * factors still to come. Infinite if it could overflow there. */
static double range_error(const el_node *node, const el_layer *layer)
{
    double reach = RUNTIME_SPARE_GAIN * layer->reach;
    return reach < 0x1p126 ? 4 * (double)(node->fused + RUNTIME_SPARE_ROUNDINGS) * 0x1p-126 * reach
                           : INFINITY;
}

/* Bounds what underflow in the coefficients over the source can change a row's value by. */
static double dust(const el_analysis *analysis, const el_node *node)
{
    double peak = analysis->layers[node->source].peak;
    double reach = (double)node->source_size * (peak > 1 ? peak : 1);
    return 4 * (double)node->fan_out * reach * el_tiny(analysis->kernel->type);
}

/* The numbers of a neuron x that the sums of an affine node are made from. Coefficients are only
 * ever rounded up, which can understate a row only where x is negative: its exposure. A runtime's
 * floor on the magnitude covers inputs that it flushes to zero. */
static inline void spread(const el_analysis *analysis, el_itv x, double out[EL_SPREAD_COUNT])
{
    out[EL_HI] = x.hi;
    out[EL_NEG_LO] = -x.lo;
    out[EL_MAGNITUDE] = el_itv_magnitude(x) + (analysis->options.float32_runtime ? 0x1p-100 : 0);
    out[EL_EXPOSURE] = analysis->mirrored ? el_itv_magnitude(x) : x.lo < 0 ? -x.lo : 0;
}

static void sum_sparse_row(const el_analysis *analysis, const el_node *node, size_t row,
                           double sums[EL_SPREAD_COUNT])
{
    el_type type = analysis->kernel->type;
    const el_itv *source = analysis->layers[node->source].bounds;
    for (size_t t = node->starts[row]; t < node->starts[row + 1]; t++) {
        double w = el_load(type, node->weights[type].values, t), x[EL_SPREAD_COUNT];
        spread(analysis, source[node->columns[t]], x);
        sums[EL_HI] += fabs(w) * (w > 0 ? x[EL_HI] : x[EL_NEG_LO]);
        sums[EL_NEG_LO] += fabs(w) * (w > 0 ? x[EL_NEG_LO] : x[EL_HI]);
        sums[EL_MAGNITUDE] += fabs(w) * x[EL_MAGNITUDE];
        sums[EL_EXPOSURE] += fabs(w) * x[EL_EXPOSURE];
    }
}

static el_status sum_conv(const el_analysis *analysis, const el_node *node, el_workspace *space,
                          double (*sums)[EL_SPREAD_COUNT])
{
    const el_layer *source = &analysis->layers[node->source];
    el_patch *spreads = el_patch_new(space, node->source_size);
    if (!spreads)
        return EL_ERROR_MEMORY;
    for (size_t i = 0; i < node->source_size; i++) {
        double x[EL_SPREAD_COUNT];
        spread(analysis, source->bounds[i], x);
        for (int k = 0; k < EL_SPREAD_COUNT; k++)
            el_store(analysis->kernel->type, spreads->values, spreads->count * EL_SPREAD_COUNT + k,
                     x[k]);
        spreads->neurons[spreads->count] = (uint32_t)i;
        spreads->count += source->live[i];
    }
    el_status status = el_conv_enclose(space, node, spreads, sums);
    el_patch_release(space, spreads);
    return status;
}

static el_status enclose_affine(el_analysis *analysis, const el_node *node, el_layer *layer)
{
    el_workspace *space = &analysis->walkers[0].space;
    double (*sums)[EL_SPREAD_COUNT] =
        el_workspace_scratch(space, EL_SCRATCH_NUMBERS, node->size * sizeof *sums);
    if (!sums)
        return EL_ERROR_MEMORY;
    memset(sums, 0, node->size * sizeof *sums);
    el_status status = node->kind == EL_CONV ? sum_conv(analysis, node, space, sums) : EL_OK;
    for (size_t i = 0; node->kind == EL_SPARSE && i < node->size; i++)
        sum_sparse_row(analysis, node, i, sums[i]);

    el_type type = analysis->kernel->type;
    double peak = analysis->layers[node->source].peak, terms = (double)node->fan_in;
    double relative = node->weights[type].relative;
    double absolute = node->weights[type].absolute * terms * peak;
    double runtime = runtime_growth(analysis, node, layer);
    layer->reach = analysis->options.float32_runtime ? affine_reach(analysis, node) : 0;
    double flushed = range_error(node, layer);
    double rounding =
        node->copies && node->fan_out == 1 ? 0 : growth(node->fan_out + 1, el_unit(type));
    for (size_t i = 0; status == EL_OK && i < node->size; i++) {
        double size = sums[i][EL_MAGNITUDE];
        /* The neuron is W x + bias + e, for the stored W and bias and some |e| <= error. */
        double error = relative * size + absolute + node->bias_error[i];
        double noise = error + rounding * size / 8;
        if (runtime) {
            error += node->drift.relative * (size + absolute) + node->drift.absolute * terms * peak;
            error += node->drift.bias ? node->drift.bias[i] : 0;
            double total = size + fabs(node->bias[i]) + error;
            error = total < 0x1p126 && runtime < 1 ? error + runtime * total + flushed : INFINITY;
        }
        el_itv offset = el_itv_widen((el_itv){node->bias[i], node->bias[i]}, error);
        el_itv range = {-(sums[i][EL_NEG_LO] - offset.lo), sums[i][EL_HI] + offset.hi};
        el_narrow_bounds(analysis, &layer->bounds[i], range);
        layer->cuts[i] = el_itv_widen(offset, rounding * sums[i][EL_EXPOSURE]);
        layer->noise[i] = (el_itv){-noise, noise};
    }
    layer->dust = dust(analysis, node);
    return status;
}

static void enclose_sum(el_analysis *analysis, const el_node *node, el_layer *layer)
{
    const el_itv *left = analysis->layers[node->source].bounds;
    const el_itv *right = analysis->layers[node->other].bounds;
    double runtime = runtime_growth(analysis, node, layer);
    layer->reach =
        reach_of(&analysis->layers[node->source]) + reach_of(&analysis->layers[node->other]);
    double flushed = range_error(node, layer);
    for (size_t i = 0; i < node->size; i++) {
        double total = el_itv_magnitude(left[i]) + el_itv_magnitude(right[i]);
        double error = runtime ? runtime * total + flushed : 0;
        el_itv range = {-(-left[i].lo - right[i].lo), left[i].hi + right[i].hi};
        el_narrow_bounds(analysis, &layer->bounds[i], el_itv_widen(range, error));
        layer->cuts[i] = (el_itv){-error, error};
    }
    layer->dust = 0;
}

/* Rounds a slope to the kernel's type, and returns a bound on what that and a relative error of
 * `rounding` change its product with a number of this magnitude by. Slopes too small to matter
 * become zero, because subnormal products are slow. */
static inline double narrow_slope(el_type type, double *slope, double rounding, double magnitude)
{
    double exact = *slope, least = type == EL_SINGLE ? 0x1p-40 : 0x1p-200;
    *slope = fabs(exact) < least ? 0 : type == EL_SINGLE ? (float)exact : exact;
    double moved = exact > *slope ? exact - *slope : *slope - exact;
    return (moved + rounding * fabs(*slope)) * magnitude;
}

/* A runtime may flush a subnormal to zero wherever it reads or writes one. */
static double flush_error(const el_analysis *analysis, el_itv range)
{
    return analysis->options.float32_runtime && el_itv_magnitude(range) > 0 ? 0x1p-126 : 0;
}

/* Stores the lines of a neuron, which is within `error` of a function that they enclose. */
static inline void set_lines(el_analysis *analysis, el_layer *layer, size_t neuron,
                             el_relaxation lines, double error, el_itv charges)
{
    el_itv cuts = {-(charges.lo - lines.below.intercept), lines.above.intercept + charges.hi};
    el_narrow_bounds(analysis, &layer->bounds[neuron], el_itv_widen(lines.range, error));
    layer->cuts[neuron] = el_itv_widen(cuts, error);
    layer->slopes[neuron] = (el_itv){lines.below.slope, lines.above.slope};
}

static void enclose_activation(el_analysis *analysis, const el_node *node, el_layer *layer)
{
    const el_itv *source = analysis->layers[node->source].bounds;
    el_type type = analysis->kernel->type;
    bool parallel = true;
    for (size_t i = 0; i < node->size; i++) {
        el_function f = el_node_function(node, i);
        el_relaxation lines = el_relax(f, layer->relaxation, source[i]);
        double m = el_itv_magnitude(source[i]), error = flush_error(analysis, lines.range);
        if (analysis->options.float32_runtime)
            error += el_node_runtime_error(node, i, source[i]);
        parallel &= lines.below.slope == lines.above.slope;
        el_itv charges = {
            narrow_slope(type, &lines.below.slope, lines.below.slope == 1 ? 0 : el_unit(type), m),
            narrow_slope(type, &lines.above.slope, lines.above.slope == 1 ? 0 : el_unit(type), m)};
        set_lines(analysis, layer, i, lines, error, charges);
    }
    analysis->mirrored &= parallel;
    layer->dust = dust(analysis, node);
}

/* Lines for y = max(x[window]). For any k in [0, 1] and members p and q of the window,
 * k x[q] + (1 - k) lo[q] <= y <= k x[p] + max((1 - k) hi[p], the others' hi - k lo[p]). */
static el_relaxation relax_max(const el_itv *x, const uint32_t *window, size_t count, bool parallel,
                               el_carriers *carriers)
{
    uint32_t highest = window[0], safest = window[0], likeliest = window[0];
    for (size_t t = 1; t < count; t++) {
        el_itv next = x[window[t]];
        if (next.hi > x[highest].hi)
            highest = window[t];
        if (next.lo > x[safest].lo || (next.lo == x[safest].lo && next.hi > x[safest].hi))
            safest = window[t];
        if (next.lo + next.hi > x[likeliest].lo + x[likeliest].hi)
            likeliest = window[t];
    }
    *carriers = parallel ? (el_carriers){safest, safest} : (el_carriers){likeliest, highest};
    el_itv p = x[carriers->above], q = x[carriers->below];
    double others = p.lo;
    for (size_t t = 0; t < count; t++)
        if (window[t] != carriers->above && x[window[t]].hi > others)
            others = x[window[t]].hi;

    el_relaxation lines = {{1, 0}, {1, 0}, {x[safest].lo, x[highest].hi}};
    if (others <= p.lo) {
        carriers->below = carriers->above;
        return lines;
    }
    double k = others < p.hi ? (p.hi - others) / (p.hi - p.lo) : 0;
    k = k < 1 ? k : 1;
    double at_top = p.hi + k * -p.hi, at_bottom = others + k * -p.lo;
    lines.above = (el_line){k, at_top > at_bottom ? at_top : at_bottom};
    if (parallel)
        lines.below = (el_line){k, -(k * q.lo - q.lo)};
    return lines;
}

static void enclose_max(el_analysis *analysis, const el_node *node, el_layer *layer)
{
    const el_itv *x = analysis->layers[node->source].bounds;
    el_type type = analysis->kernel->type;
    bool parallel = layer->relaxation & EL_RELAX_PARALLEL;
    double rounding = growth(node->fan_out + 1, el_unit(type));
    for (size_t i = 0; i < node->size; i++) {
        el_carriers *carriers = &layer->carriers[i];
        el_relaxation lines = relax_max(x, node->columns + node->starts[i],
                                        node->starts[i + 1] - node->starts[i], parallel, carriers);
        el_itv charges = {
            narrow_slope(type, &lines.below.slope, rounding, el_itv_magnitude(x[carriers->below])),
            narrow_slope(type, &lines.above.slope, rounding, el_itv_magnitude(x[carriers->above]))};
        set_lines(analysis, layer, i, lines, flush_error(analysis, lines.range), charges);
    }
    analysis->mirrored &= parallel;
    layer->dust = dust(analysis, node);
}

el_status el_enclose_node(el_analysis *analysis, size_t index)
{
    const el_node *node = analysis->network->nodes[index];
    el_layer *layer = &analysis->layers[index];
    el_status status = EL_OK;
    if (node->kind == EL_SUM)
        enclose_sum(analysis, node, layer);
    else if (node->kind == EL_ACTIVATION)
        enclose_activation(analysis, node, layer);
    else if (node->kind == EL_MAX)
        enclose_max(analysis, node, layer);
    else
        status = enclose_affine(analysis, node, layer);
    if (status == EL_OK)
        el_summarise_node(analysis, index);
    return status;
}
