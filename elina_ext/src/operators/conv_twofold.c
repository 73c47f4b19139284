/* A convolution of one point, in twofold precision. docs/kernels.md has the argument. */
#include "numbers/twofold.h"
#include "operators/conv.h"

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define WITH_FMA __attribute__((target_clones("fma", "default")))
#else
#define WITH_FMA
#endif

/* What is summed for each output channel. Each has an array of its own. */
enum { SIZE, RADIUS, UP, DOWN, PIVOT, HEAD, SUM_COUNT };

typedef struct {
    const double *weights;
    el_twofold x;
} term;

/* Lists the inputs of one group at one pixel, but for those that are zero. */
static size_t find_terms(const el_conv_data *data, const el_twofold *in, size_t pixel, size_t group,
                         term *terms)
{
    const el_conv *c = &data->shape;
    const int32_t *rows = data->of_output.rows + pixel / c->output.width * c->kernel_height;
    const int32_t *columns = data->of_output.columns + pixel % c->output.width * c->kernel_width;
    const double *weights = data->affine.weights[EL_DOUBLE].values;
    size_t ins = c->input.channels / c->groups, taps = c->kernel_height * c->kernel_width,
           count = 0;
    for (size_t ky = 0; ky < c->kernel_height; ky++)
        for (size_t kx = 0; rows[ky] >= 0 && kx < c->kernel_width; kx++) {
            size_t read = (size_t)rows[ky] * c->input.width + (size_t)columns[kx];
            for (size_t i = group * ins; columns[kx] >= 0 && i < (group + 1) * ins; i++) {
                el_twofold x = in[read * c->input.channels + i];
                terms[count] =
                    (term){weights + (i * taps + ky * c->kernel_width + kx) * data->pitch, x};
                count += (x.head != 0) | (x.tail != 0) | (x.radius != 0);
            }
        }
    return count;
}

WITH_FMA static void add_sizes(const term *terms, size_t count, size_t outs, double *restrict size,
                               double *restrict radius)
{
    for (const term *t = terms; t < terms + count; t++) {
        const double *restrict weights = t->weights, head = fabs(t->x.head), r = t->x.radius;
        for (size_t j = 0; j < outs; j++) {
            size[j] = fma(fabs(weights[j]), head, size[j]);
            radius[j] = fma(fabs(weights[j]), r, radius[j]);
        }
    }
}

/* Each head stays within a factor of two of its pivot, so what a term moves it by is exact. */
WITH_FMA static void add_products(const term *terms, size_t count, size_t outs,
                                  double *restrict heads, double *restrict up,
                                  double *restrict down)
{
    for (const term *t = terms; t < terms + count; t++) {
        const double *restrict weights = t->weights, head = t->x.head, tail = t->x.tail;
        for (size_t j = 0; j < outs; j++) {
            double w = weights[j], next = fma(w, head, heads[j]), moved = next - heads[j];
            heads[j] = next;
            up[j] += fma(w, tail, fma(w, head, -moved));
            down[j] += fma(-w, tail, fma(-w, head, moved));
        }
    }
}

static void convolve_group(const el_affine_data *data, const term *terms, size_t count,
                           size_t first, size_t outs, double *sums, el_twofold *out)
{
    double *size = sums + SIZE * outs, *radius = sums + RADIUS * outs, *up = sums + UP * outs;
    double *down = sums + DOWN * outs, *pivot = sums + PIVOT * outs, *heads = sums + HEAD * outs;
    double relative = data->weights[EL_DOUBLE].relative, share = 0;
    for (size_t t = 0; relative > 0 && t < count; t++)
        share = el_greater(fabs(terms[t].x.tail), share);
    memset(sums, 0, PIVOT * outs * sizeof *sums);
    add_sizes(terms, count, outs, size, radius);
    for (size_t j = 0; j < outs; j++)
        heads[j] = pivot[j] = size[j] > 0 ? 4 * size[j] + 0x1p-1000 : 0;
    add_products(terms, count, outs, heads, up, down);
    double tails = share * (double)count * data->weights[EL_DOUBLE].largest;
    for (size_t j = 0; j < outs; j++) {
        double error = radius[j] + relative * (size[j] + radius[j] + tails);
        error = pivot[j] < 0x1p1000 ? error + data->bias_error[first + j] : INFINITY;
        el_twofold sum =
            el_twofold_of(heads[j] - pivot[j], el_itv_widen((el_itv){-down[j], up[j]}, error));
        out[first + j] = el_twofold_shift(sum, data->bias[first + j]);
    }
}

el_status el_convolve_twofold(el_workspace *space, const el_node *node,
                              const el_twofold *const in[], size_t first, size_t end,
                              el_twofold *out)
{
    const el_conv_data *data = node->data;
    size_t groups = data->shape.groups, outs = node->grid.channels / groups;
    term *terms = el_workspace_scratch(space, EL_SCRATCH_OTHER, (node->fan_in + 1) * sizeof *terms);
    double *sums = el_workspace_scratch(space, EL_SCRATCH_NUMBERS, SUM_COUNT * outs * sizeof *sums);
    if (!terms || !sums)
        return EL_ERROR_MEMORY;
    for (size_t block = first / outs; block < end / outs; block++)
        convolve_group(&data->affine, terms,
                       find_terms(data, in[0], block / groups, block % groups, terms), block * outs,
                       outs, sums, out);
    return EL_OK;
}
