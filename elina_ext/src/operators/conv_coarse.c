/* The last step of a walk through a dense layer that reads a box, in 16-bit integers.
 *
 * With the box as centre + or - radius, a row a is at most a . (W centre) plus the sum of
 * |a W| radius. Only that sum needs the whole product, and it bears a coarse one. docs/kernels.md
 * has the charge. */
#include "graph/network.h"
#include "graph/rounding.h"
#include "kernels/int16.h"
#include "numbers/branchless.h"
#include "operators/conv.h"
#include "support/parallel.h"

/* With fewer inputs the product is no large part of a walk. With more outputs, the integers would
 * have under ten bits. With more weights, every load would feel their packing. */
enum { FEWEST_INPUTS = 128, MOST_OUTPUTS = 2048, MOST_WEIGHTS = 1 << 22 };

/* Bounds how far a scaled number is from its integer: a half, and the roundings before that. */
static const double HALF = 0.51;

/* Steps, weights and boxes within this factor of 1 leave underflow far inside that bound. */
static const float MODERATE = 0x1p30f;

/* Weight (j, i) is within HALF steps of steps[i] times its integer. */
struct el_coarse_weights {
    size_t height, pitch;
    float limit; /* of an integer's magnitude */
    int32_t *matrix;
    float *steps;
    double *masses; /* for each input: the sum of its integers' magnitudes */
};

/* Of one box. */
typedef struct {
    bool ready;
    double mass;      /* bounds the sum of masses times radii */
    el_itv centres[]; /* for each neuron, with the weights' charge; then floats for the radii */
} state;

static float *radii_of(const el_site *site)
{
    return (float *)(((state *)site->layer->state)->centres + site->node->size);
}

/* The nearest whole number but for a rounding, as its low half; |x| < 2^15. */
EL_INLINE int32_t half_word(float x)
{
    return ((int32_t)(x + 32768.5f) - 32768) & 0xffff;
}

static el_status quantise(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    const el_node *node = context;
    const el_conv_data *data = node->data;
    const struct el_coarse_weights *w = data->coarse;
    const float *weights = data->affine.weights[EL_SINGLE].values;
    for (size_t i = 0; i < node->size; i++)
        w->steps[i] = 1 / MODERATE;
    for (size_t j = 0; j < node->source_sizes[0]; j++)
        for (size_t i = 0; i < node->size; i++)
            w->steps[i] = (float)el_greater(fabsf(weights[j * data->pitch + i]) / (w->limit - 1),
                                            w->steps[i]);
    for (size_t j = 0; j < node->source_sizes[0]; j++)
        for (size_t i = 0; i < node->size; i++) {
            uint32_t half = (uint32_t)half_word(weights[j * data->pitch + i] / w->steps[i]);
            w->matrix[j * w->pitch + i / 2] |= (int32_t)(half << i % 2 * 16);
            w->masses[j] += fabs((double)(int16_t)half);
        }
    return EL_OK;
}

el_status el_coarse_pack(const el_network *network, el_node *node)
{
    el_conv_data *data = node->data;
    size_t inputs = node->source_sizes[0];
    if (!network->nodes[node->sources[0]]->is_box || data->shape.input.channels != inputs ||
        data->shape.output.channels != node->size || node->fan_in != inputs ||
        data->shape.kernel_height * data->shape.kernel_width != 1 || data->shape.groups != 1 ||
        data->of_output.rows[0] || data->of_output.columns[0] || inputs < FEWEST_INPUTS ||
        node->size > MOST_OUTPUTS || inputs * node->size > MOST_WEIGHTS ||
        !(data->affine.weights[EL_DOUBLE].largest < MODERATE))
        return EL_OK;
    struct el_coarse_weights *w = data->coarse = el_node_alloc(node, sizeof *w);
    if (!w)
        return EL_ERROR_MEMORY;
    w->height = (inputs + EL_INT16_BLOCK - 1) / EL_INT16_BLOCK * EL_INT16_BLOCK;
    w->pitch = (node->size + 1) / 2;
    /* The terms times the limit squared stay below 2^31. */
    for (w->limit = 8192; (double)w->limit * w->limit * (double)node->size >= 0x1p31;)
        w->limit -= 64;
    w->matrix = el_node_alloc(node, w->height * w->pitch * sizeof *w->matrix);
    w->steps = el_node_alloc(node, 2 * w->pitch * sizeof *w->steps);
    w->masses = el_node_alloc(node, inputs * sizeof *w->masses);
    node->state_bytes = sizeof(state) + node->size * sizeof(el_itv) + w->height * sizeof(float);
    return w->matrix && w->steps && w->masses ? el_run_jobs(1, 1, quantise, node) : EL_ERROR_MEMORY;
}

EL_VECTORISED static void add_multiple(size_t count, const float *restrict weights, double x,
                                       double *restrict sums)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += weights[i] * x;
}

void el_coarse_enclose(const el_site *site)
{
    const el_conv_data *data = site->node->data;
    const struct el_coarse_weights *w = data->coarse;
    if (!w)
        return;
    state *s = site->layer->state;
    s->ready = site->layer->relaxation & EL_RELAX_COARSE && el_int16_find(site->space->kernel) &&
               site->type == EL_SINGLE && !site->sources[0]->unbounded &&
               site->sources[0]->peak < MODERATE;
    if (!s->ready)
        return;
    size_t inputs = site->node->source_sizes[0], size = site->node->size;
    const float *weights = data->affine.weights[EL_SINGLE].values;
    float *radii = memset(radii_of(site), 0, w->height * sizeof *radii);
    double sums[MOST_OUTPUTS], radius = 0, magnitude = 0;
    memset(sums, 0, size * sizeof *sums);
    s->mass = 0;
    for (size_t j = 0; j < inputs; j++) {
        el_itv x = site->sources[0]->bounds[j];
        double centre = el_itv_middle(x);
        radii[j] = (float)el_greater(x.hi - centre, centre - x.lo);
        radius += radii[j];
        magnitude += fabs(centre);
        s->mass += w->masses[j] * radii[j];
        add_multiple(size, weights + j * data->pitch, centre, sums);
    }
    double rounding = el_growth(inputs + 1, el_unit(EL_DOUBLE)) * magnitude * w->limit;
    for (size_t i = 0; i < size; i++)
        s->centres[i] =
            el_itv_widen(el_itv_point(sums[i]), w->steps[i] * (HALF * radius + rounding) +
                                                    2 * (double)inputs * el_tiny(EL_DOUBLE));
}

/* Gives each lane a unit, and writes its coefficients times their steps in those units. Returns the
 * number of words, or 0 if a coefficient is too large. */
EL_VECTORISED static size_t quantise_rows(const struct el_coarse_weights *w, size_t lanes,
                                          const el_patch *rows, float *restrict units,
                                          uint32_t *restrict columns, int32_t *restrict out)
{
    const float *values = rows->values;
    float inverse[EL_MAX_LANES];
    bool moderate = true;
    for (size_t l = 0; l < lanes; l++)
        units[l] = 1 / MODERATE;
    for (size_t s = 0; s < rows->count; s++)
        for (size_t l = 0; l < lanes; l++) {
            float size = fabsf(values[s * lanes + l]) * w->steps[rows->neurons[s]];
            size = size < MODERATE ? size : MODERATE;
            units[l] = size > units[l] ? size : units[l];
        }
    for (size_t l = 0; l < lanes; l++) {
        moderate &= units[l] < MODERATE;
        units[l] /= w->limit - 1;
        inverse[l] = 1 / units[l];
    }
    size_t count = 0;
    for (size_t s = 0; moderate && s < rows->count; s++) {
        uint32_t i = rows->neurons[s], shift = i % 2 * 16;
        if (!count || columns[count - 1] != i / 2) {
            memset(out + count * lanes, 0, lanes * sizeof *out);
            columns[count++] = i / 2;
        }
        int32_t *words = out + (count - 1) * lanes;
        float step = w->steps[i];
        for (size_t l = 0; l < lanes; l++)
            words[l] |=
                (int32_t)((uint32_t)half_word(values[s * lanes + l] * step * inverse[l]) << shift);
    }
    return count;
}

bool el_coarse_over_box(const el_site *site, const el_patch *rows, el_constants *constants)
{
    const struct el_coarse_weights *w = ((const el_conv_data *)site->node->data)->coarse;
    const state *s = site->layer->state;
    if (!w || !s->ready)
        return false;
    size_t lanes = site->space->lanes;
    int32_t *words =
        el_workspace_scratch(site->space, EL_SCRATCH_OTHER, w->pitch * (lanes + 1) * sizeof *words);
    if (!words)
        return false;
    uint32_t *columns = (uint32_t *)words + w->pitch * lanes;
    float units[EL_MAX_LANES], sums[EL_MAX_LANES];
    size_t count = quantise_rows(w, lanes, rows, units, columns, words);
    if (!count)
        return false;
    el_int16_terms terms = {w->height, w->pitch, w->matrix, radii_of(site),
                            count,     lanes,    columns,   words};
    el_int16_find(site->space->kernel)(&terms, sums);
    el_concretise(site->space, rows, rows->neurons, s->centres, constants);
    for (size_t l = 0; l < lanes; l++) {
        double spread = units[l] * (sums[l] + HALF * s->mass);
        constants->upper[l] += spread;
        constants->negated[l] += spread;
    }
    return true;
}
