#include "operators/unary.h"

#include "graph/network.h"
#include "graph/rounding.h"
#include "support/parallel.h"

/* Values that go to the function's own loop in one call: many, but within the first cache. */
enum { ESTIMATED = 512 };

/* See el_network_set_spelling. */
typedef struct {
    bool given;
    el_itv reach;
    double absolute, relative;
} spelling;

typedef struct {
    const el_activation *kind;
    double *parameters;
    size_t stride; /* from one neuron's parameters to the next's */
    bool steps;
    spelling spelt;
} unary;

static inline el_function function(const el_node *node, size_t neuron)
{
    const unary *data = node->data;
    return (el_function){data->kind, data->parameters + neuron * data->stride};
}

/* How many of the next slots, at most `left`, can be estimated in one call. */
static size_t stretch(const el_workspace *space, const el_node *node, size_t left)
{
    size_t most = ((const unary *)node->data)->stride ? 1 : ESTIMATED / space->lanes;
    return left < most ? left : most;
}

static el_status evaluate(el_workspace *space, const el_node *node, const el_patch *const in[],
                          el_patch *out)
{
    double x[ESTIMATED], values[ESTIMATED];
    for (size_t i = 0, slots; i < node->size; i += slots) {
        slots = stretch(space, node, node->size - i);
        if (space->kernel->type == EL_DOUBLE) {
            el_estimate(function(node, i), slots * space->lanes, el_slot(space, in[0], i),
                        el_slot(space, out, i), NULL);
            continue;
        }
        space->kernel->widen(slots * space->lanes, el_slot(space, in[0], i), x);
        el_estimate(function(node, i), slots * space->lanes, x, values, NULL);
        space->kernel->narrow(slots * space->lanes, values, el_slot(space, out, i));
    }
    return EL_OK;
}

static void gradient(el_workspace *space, const el_node *node, const el_patch *const in[],
                     const el_patch *rows, el_patch *out[])
{
    double x[ESTIMATED], a[ESTIMATED], slopes[ESTIMATED];
    out[0] = el_patch_like(space, rows);
    for (size_t s = 0, slots; out[0] && s < rows->count; s += slots) {
        slots = stretch(space, node, rows->count - s);
        if (rows->neurons[s + slots - 1] - rows->neurons[s] >= slots)
            slots = 1;
        size_t count = slots * space->lanes;
        space->kernel->widen(count, el_slot(space, in[0], rows->neurons[s]), x);
        el_estimate(function(node, rows->neurons[s]), count, x, a, slopes);
        space->kernel->widen(count, el_slot(space, rows, s), a);
        for (size_t i = 0; i < count; i++)
            a[i] *= slopes[i];
        space->kernel->narrow(count, a, el_slot(space, out[0], s));
    }
}

/* A runtime may recognise several operators as the activation, and run them as one. */
static double as_spelt(const el_node *node, el_itv x, double as_one)
{
    const spelling *spelt = &((const unary *)node->data)->spelt;
    if (!spelt->given)
        return as_one + EL_RUNTIME_FLUSH;
    if (x.lo < spelt->reach.lo || x.hi > spelt->reach.hi)
        return INFINITY;
    double in_parts = spelt->absolute + el_times(spelt->relative, el_itv_magnitude(x));
    return el_greater(as_one, in_parts) + EL_RUNTIME_FLUSH;
}

static double runtime_error(const el_node *node, size_t neuron, el_itv x)
{
    return as_spelt(node, x, el_runtime_error(function(node, neuron), x));
}

el_curve el_unary_curve(const el_site *site, size_t neuron, el_part part)
{
    el_curve curve = {function(site->node, neuron), part.range, 0, 0};
    if (!((const unary *)site->node->data)->steps) {
        curve.error = site->runtime ? runtime_error(site->node, neuron, part.range) : 0;
        return curve;
    }
    el_itv t = el_without_ends(curve.f, part.range, part.open_lo, part.open_hi);
    if (t.lo <= t.hi && (part.open_lo || part.open_hi)) {
        curve.arguments = t;
        curve.slack = el_greater(t.lo - part.range.lo, part.range.hi - t.hi);
    }
    if (site->runtime) {
        curve.arguments = el_with_flushed(curve.arguments);
        curve.slack += EL_RUNTIME_FLUSH;
        curve.error = as_spelt(site->node, curve.arguments,
                               el_evaluation_error(curve.f, curve.arguments));
    }
    return curve;
}

static void depends(const el_site *site, size_t k, bool *wanted)
{
    const el_layer *source = site->sources[k];
    for (size_t i = 0; i < site->node->size; i++)
        wanted[i] |=
            !source->tight[i] && !el_is_settled(function(site->node, i), source->bounds[i]);
}

/* The range over tight bounds is better than what the lines give. */
static bool defers(const el_node *node, const bool *wanted, bool *source_wanted)
{
    memcpy(source_wanted, wanted, node->size);
    return true;
}

static el_status enclose(const el_site *site)
{
    const el_itv *source = site->sources[0]->bounds;
    el_layer *layer = site->layer;
    double unit = el_unit(site->type);
    for (size_t i = 0; i < site->node->size; i++) {
        el_curve curve = {function(site->node, i), source[i], 0, 0};
        if (site->runtime)
            curve = el_unary_curve(site, i, (el_part){.range = source[i]});
        el_relaxation lines = el_relax(curve.f, layer->relaxation, curve.arguments);
        if (!el_itv_is_bounded(lines.range) && !el_is_defined(curve.f, curve.arguments))
            layer->undefined = true;
        /* A neuron that is zero throughout stays so on a runtime, unless it errs otherwise. */
        if (curve.error == EL_RUNTIME_FLUSH && el_itv_magnitude(lines.range) == 0)
            curve.error = 0;
        layer->one_sided |= lines.below.slope != lines.above.slope;
        double m = el_itv_magnitude(source[i]), *below = &lines.below.slope,
               *above = &lines.above.slope;
        double under = curve.error + fabs(*below) * curve.slack;
        double over = curve.error + fabs(*above) * curve.slack;
        under += el_narrow_slope(site->type, below, *below == 1 ? 0 : unit, m);
        over += el_narrow_slope(site->type, above, *above == 1 ? 0 : unit, m);
        el_narrow(site, i, el_itv_widen(lines.range, curve.error));
        layer->intercepts[i] =
            (el_itv){-(under - lines.below.intercept), lines.above.intercept + over};
        el_unary_slopes(site)[i] = (el_itv){*below, *above};
    }
    layer->underflow = el_underflow(site, 0);
    return EL_OK;
}

static void backward(const el_site *site, const el_patch *rows, el_patch *out[],
                     el_constants *constants)
{
    (void)constants;
    if ((out[0] = el_patch_like(site->space, rows)))
        site->space->kernel->scale(site->space->lanes, rows->count, rows->neurons, rows->values,
                                   el_unary_slopes(site), out[0]->values);
}

static el_status forward(const el_site *site, const el_patch *const in[], el_patch *out)
{
    const el_workspace *space = site->space;
    el_patch_clear(space, out);
    for (size_t s = 0, cursor = 0; s < out->count; s++)
        space->kernel->add_scaled(
            space->lanes, el_patch_next(space, in[0], &cursor, out->neurons[s]),
            el_itv_point(el_unary_slopes(site)[out->neurons[s]].hi), el_slot(space, out, s));
    return EL_OK;
}

static el_patch *touched(el_workspace *space, const el_node *node, const el_patch *const in[])
{
    (void)node;
    return el_patch_like(space, in[0]);
}

static el_twofold on_line(el_line line, el_twofold x)
{
    el_twofold y = el_twofold_scale(x, line.slope);
    return line.intercept == 0 ? y : el_twofold_shift(y, line.intercept);
}

/* Where the function is straight, as ReLU nearly always is, its lines lose no digit. */
static el_status twofold(el_workspace *space, const el_node *node, const el_twofold *const in[],
                         size_t first, size_t end, el_twofold *out)
{
    (void)space;
    for (size_t i = first; i < end; i++) {
        el_relaxation lines = el_relax(function(node, i), 0, el_twofold_range(in[0][i]));
        el_twofold high = on_line(lines.above, in[0][i]);
        if (!el_itv_is_bounded(lines.range)) {
            out[i] = (el_twofold){0, 0, INFINITY};
        } else if (lines.below.slope == lines.above.slope &&
                   lines.below.intercept == lines.above.intercept) {
            out[i] = high;
        } else {
            el_itv rest = {el_twofold_above(on_line(lines.below, in[0][i]), high.head).lo,
                           el_twofold_rest(high).hi};
            out[i] = el_twofold_of(
                high.head, el_itv_meet(rest, el_itv_sub(lines.range, el_itv_point(high.head))));
        }
    }
    return EL_OK;
}

static void blame(const el_site *site, size_t neuron, double coefficient,
                  void (*charge)(void *, el_reading, double), void *context)
{
    el_itv slopes = el_unary_slopes(site)[neuron], intercepts = site->layer->intercepts[neuron];
    double gap = intercepts.hi - intercepts.lo +
                 (slopes.hi - slopes.lo) * el_itv_middle(site->sources[0]->bounds[neuron]);
    charge(context, (el_reading){0, (uint32_t)neuron}, fabs(coefficient * gap));
}

static const el_operator el_op_unary = {
    .name = "Unary", .evaluate = evaluate, .gradient = gradient, .depends = depends,
    .defers = defers, .enclose = enclose, .backward = backward, .forward = forward,
    .blame = blame, .tuning = &el_unary_tuning, .function = function,
    .runtime_error = runtime_error, .boxwise = &el_unary_boxwise,
    .touched = touched, .twofold = twofold,
};

/* A job, since the caller's environment may read a subnormal as zero, or trap on a NaN. */
static el_status check_parameters(void *context, size_t neuron, size_t worker)
{
    (void)worker;
    const el_node *node = context;
    el_function f = function(node, neuron);
    if (!el_function_valid(f))
        return EL_ERROR_ARGUMENT;
    ((unary *)node->data)->steps = el_is_step(f);
    return EL_OK;
}

static el_status pack(el_node *node, const el_activation *kind, const double *parameters,
                      size_t count)
{
    size_t each = el_activation_parameter_count(kind);
    if ((count != each && count != each * node->size) || (count && !parameters))
        return EL_ERROR_ARGUMENT;
    unary *data = node->data = el_node_alloc(node, sizeof *data);
    double *copy = el_node_alloc(node, count * sizeof *copy);
    if (!data || !copy)
        return EL_ERROR_MEMORY;
    *data = (unary){.kind = kind, .parameters = copy, .stride = count == each ? 0 : each};
    if (count)
        memcpy(copy, parameters, count * sizeof *copy);
    node->state_bytes = node->size * sizeof(el_itv);
    return el_run_jobs(1, data->stride ? node->size : 1, check_parameters, node);
}

el_status el_network_add_unary(el_network *network, size_t source, const el_activation *kind,
                               const double *parameters, size_t count)
{
    el_node *node = NULL;
    el_status status =
        kind ? el_node_new_like(network, &el_op_unary, 1, &source, &node) : EL_ERROR_ARGUMENT;
    if (status == EL_OK)
        status = pack(node, kind, parameters, count);
    return el_network_finish(network, node, status);
}

el_status el_network_add_activation(el_network *network, size_t source, const char *name,
                                    const double *parameters, size_t count)
{
    return el_network_add_unary(network, source, name ? el_activation_find(name) : NULL, parameters,
                                count);
}

el_status el_network_set_spelling(el_network *network, double lower, double upper, double absolute,
                                  double relative)
{
    unary *data = el_last_data(network, &el_op_unary);
    if (!data || !(lower <= upper) || !(absolute >= 0) || !(relative >= 0 && relative < INFINITY))
        return EL_ERROR_ARGUMENT;
    data->spelt = (spelling){true, {lower, upper}, absolute, relative};
    return EL_OK;
}

size_t el_unary_size(const el_node *node)
{
    return node->op == &el_op_unary ? node->size : 0;
}
