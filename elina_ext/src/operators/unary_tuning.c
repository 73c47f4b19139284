/* Alpha, beta and splits for a function of one neuron. Reading i is neuron i. */
#include "operators/unary.h"

/* Units whose terms are added up before the sum moves to a double. */
enum { SUMMED = 64 };

/* The share of a shape's widest gap that counts wherever the neuron is: the position moves. */
static const double GAP_SHARE = 0.3;

static size_t readings(const el_node *node)
{
    return node->size;
}

static bool reading(const el_site *site, size_t index, el_reading *found)
{
    el_itv x = site->sources[0]->bounds[index];
    *found = (el_reading){0, (uint32_t)index};
    return x.lo < x.hi && !el_is_settled(site->node->op->function(site->node, index), x);
}

/* The values of a step function that a split can still tell apart. */
static el_itv steps_in(el_function f, el_part part)
{
    return el_without_ends(f, part.range, part.open_lo, part.open_hi);
}

static bool shape(const el_site *site, size_t index, el_part part, el_shape *made)
{
    el_curve curve = el_unary_curve(site, index, part);
    el_itv x = el_is_step(curve.f) ? steps_in(curve.f, part) : part.range;
    made->part = part;
    made->exact = !(x.lo < x.hi) || el_is_settled(curve.f, x);
    return el_polygon_make(made, site->type, curve);
}

static inline bool is_tuned(const el_tuner *tuner, uint32_t unit)
{
    return unit != EL_NO_UNIT && tuner->polygons[unit].fields;
}

static void backward(const el_site *site, el_tuner *tuner, const uint32_t *units,
                     const el_patch *rows, el_patch *out[], double *constant)
{
    el_workspace *space = site->space;
    const el_kernel *kernel = space->kernel;
    el_itv *intercepts =
        el_workspace_scratch(space, EL_SCRATCH_NUMBERS, rows->count * sizeof *intercepts);
    if (!(out[0] = intercepts ? el_patch_like(space, rows) : NULL))
        return;
    for (size_t s = 0; s < rows->count; s++)
        intercepts[s] = is_tuned(tuner, units[rows->neurons[s]])
                            ? (el_itv){0, 0}
                            : site->layer->intercepts[rows->neurons[s]];
    kernel->concretise(space->lanes, rows->count, NULL, rows->values, intercepts, EL_GREATEST,
                       constant);
    kernel->scale(space->lanes, rows->count, rows->neurons, rows->values, el_unary_slopes(site),
                  out[0]->values);
    for (size_t s = 0; s < rows->count;) {
        _Alignas(64) char sum[EL_SLOT_BYTES] = {0};
        for (size_t summed = 0; s < rows->count && summed < SUMMED; s++) {
            uint32_t unit = units[rows->neurons[s]];
            if (!is_tuned(tuner, unit))
                continue;
            kernel->tune_polygon(space->lanes, tuner->polygons[unit], el_parameters(tuner, unit),
                                 el_slot(space, rows, s), el_slot(space, out[0], s), sum);
            summed++;
        }
        double wide[EL_MAX_LANES];
        kernel->widen(space->lanes, sum, wide);
        for (size_t lane = 0; lane < space->lanes; lane++)
            constant[lane] += wide[lane];
    }
}

static el_status follow(const el_site *site, el_tuner *tuner, const uint32_t *units,
                        const el_patch *const in[], el_patch *rows)
{
    const el_workspace *space = site->space;
    const el_kernel *kernel = space->kernel;
    double mean[EL_MAX_LANES] = {0};
    _Alignas(64) char typical[EL_SLOT_BYTES];
    kernel->concretise(space->lanes, rows->count, NULL, rows->values, NULL, EL_GREATEST, mean);
    for (size_t lane = 0; lane < space->lanes; lane++)
        mean[lane] /= (double)rows->count + 1;
    kernel->narrow(space->lanes, mean, typical);

    for (size_t s = 0, cursor = 0; s < rows->count; s++) {
        uint32_t neuron = rows->neurons[s], unit = units[neuron];
        const void *x = el_patch_next(space, in[0], &cursor, neuron);
        if (is_tuned(tuner, unit))
            kernel->follow_polygon(space->lanes, tuner->polygons[unit], el_parameters(tuner, unit),
                                   x, typical, &tuner->pace, el_slot(space, rows, s));
        else
            kernel->follow_lines(space->lanes, x, x, el_unary_slopes(site)[neuron],
                                 site->layer->intercepts[neuron], el_slot(space, rows, s));
    }
    return EL_OK;
}

static double gain(const el_site *site, size_t index, const el_shape *shape, double weight,
                   double position)
{
    double gap = weight > 0 ? shape->gaps.hi : shape->gaps.lo;
    if (weight == 0 || gap == 0)
        return 0;
    el_function f = site->node->op->function(site->node, index);
    double here = el_polygon_gap(shape, site->type, f, position, weight > 0);
    return fabs(weight) * (here + GAP_SHARE * gap);
}

/* The jump itself goes with the side whose value it has. */
static size_t split_at_jump(el_function f, el_part whole, el_part parts[])
{
    el_itv x = steps_in(f, whole);
    double at = el_jump_point(f, x);
    if (!(fabs(at) < 0x1p52) && !(x.lo < at && at < x.hi))
        return 0;
    bool goes_up = at > x.lo && !isnan(el_jump_point(f, (el_itv){el_next_down(at), at}));
    parts[0] = (el_part){{whole.range.lo, at}, whole.open_lo, goes_up};
    parts[1] = (el_part){{at, whole.range.hi}, !goes_up, whole.open_hi};
    return 2;
}

static size_t split(const el_site *site, size_t index, const el_shape *shape, size_t most,
                    el_part parts[])
{
    (void)most;
    el_function f = site->node->op->function(site->node, index);
    if (el_is_step(f))
        return split_at_jump(f, shape->part, parts);
    return el_cut_part(shape->part, 1, (double[]){el_split_point(f, shape->part.range)}, parts);
}

const el_tuning el_unary_tuning = {
    .readings = readings, .reading = reading, .shape = shape, .backward = backward,
    .follow = follow, .gain = gain, .split = split,
};
