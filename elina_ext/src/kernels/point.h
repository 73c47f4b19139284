/* The kernel for a single point, whose slots are single numbers. Included by table.h; kernel.h has
 * the contracts. Each sum takes its terms in the order of the kernel for many points, and rounds
 * as that does, so no value depends on how many points were run together. */

enum { PANEL = STRIP * WIDTH }; /* the channels of one tile */
_Static_assert(EL_PACKED_CHANNELS % PANEL == 0, "whole panels are packed");

UNROLLED real real_fma(real a, real b, real c)
{
    return vec_fma(vec_splat(a), vec_splat(b), vec_splat(c))[0];
}

/* Some taps, and some of the channels that are read: at most EL_PACKED_TERMS terms. */
typedef struct {
    size_t first_tap, taps, first, depth;
} slab;

/* Copies the weights of `count` channels from `column` on, as [panel][term][PANEL]. */
static TARGET void pack_panels(const el_windows *w, slab part, size_t column, size_t count,
                               real *packed)
{
    size_t terms = part.taps * part.depth;
    if (count % PANEL)
        memset(packed + count / PANEL * terms * PANEL, 0, terms * PANEL * sizeof *packed);
    for (size_t tap = 0; tap < part.taps; tap++, packed += part.depth * PANEL) {
        const real *from = (const real *)w->weights + (part.first_tap + tap) * w->tap_stride +
                           part.first * w->read_stride + column * w->written_stride;
        size_t whole = w->written_stride == 1 ? count / PANEL * PANEL : 0;
        for (size_t k = 0; k < part.depth; k++)
            for (size_t j = 0; j < whole; j += PANEL)
                memcpy(packed + j * terms + k * PANEL, from + k * w->read_stride + j,
                       PANEL * sizeof *packed);
        for (size_t j = whole; j < count; j++)
            for (size_t k = 0; k < part.depth; k++)
                packed[j / PANEL * terms * PANEL + k * PANEL + j % PANEL] =
                    from[k * w->read_stride + j * w->written_stride];
    }
}

/* Goes on with the sums in out[pixel], for `pixels` pixels from `first` on and one panel. */
UNROLLED void window_tile(const int pixels, const el_windows *w, size_t first, slab part,
                          const vec *panel, real *const *out)
{
    static const real padding[EL_PACKED_TERMS];
    vec sum[TILE][STRIP];
#pragma GCC unroll 6
    for (int p = 0; p < pixels; p++)
#pragma GCC unroll 4
        for (int v = 0; v < STRIP; v++)
            memcpy(&sum[p][v], out[p] + v * WIDTH, sizeof(vec));

    for (size_t tap = 0; tap < part.taps; tap++, panel += part.depth * STRIP) {
        const real *in[TILE];
        bool any = false;
#pragma GCC unroll 6
        for (int p = 0; p < pixels; p++) {
            uint32_t at = w->read[(first + p) * w->taps + part.first_tap + tap];
            in[p] = at == EL_NO_SLOT ? padding : (const real *)w->in + at + part.first;
            any |= at != EL_NO_SLOT;
        }
        for (size_t k = 0, depth = any ? part.depth : 0; k < depth; k++)
#pragma GCC unroll 6
            for (int p = 0; p < pixels; p++) {
                vec x = vec_splat(in[p][k]);
#pragma GCC unroll 4
                for (int v = 0; v < STRIP; v++)
                    sum[p][v] = vec_fma(panel[k * STRIP + v], x, sum[p][v]);
            }
    }

#pragma GCC unroll 6
    for (int p = 0; p < pixels; p++)
#pragma GCC unroll 4
        for (int v = 0; v < STRIP; v++)
            memcpy(out[p] + v * WIDTH, &sum[p][v], sizeof(vec));
}

APART void full_window_tile(const el_windows *w, size_t first, slab part, const vec *panel,
                            real *const *out)
{
    window_tile(TILE, w, first, part, panel, out);
}

/* One panel of `count` channels at every pixel. One that is not full goes through a buffer. */
static TARGET void sweep_pixels(const el_windows *w, slab part, const vec *panel, size_t count,
                                real *result)
{
    real buffer[TILE][PANEL] = {{0}}, *out[TILE];
    for (size_t first = 0, pixels; first < w->pixels; first += pixels) {
        pixels = w->pixels - first < TILE ? 1 : TILE;
        for (size_t p = 0; p < pixels; p++) {
            out[p] = result + w->written[first + p];
            if (count < PANEL)
                out[p] = memcpy(buffer[p], out[p], count * sizeof *result);
        }
        if (pixels == TILE)
            full_window_tile(w, first, part, panel, out);
        else
            window_tile(1, w, first, part, panel, out);
        for (size_t p = 0; count < PANEL && p < pixels; p++)
            memcpy(result + w->written[first + p], buffer[p], count * sizeof *result);
    }
}

static inline size_t at_most(size_t count, size_t most)
{
    return count < most ? count : most;
}

static TARGET void convolve(const el_windows *w, size_t depth, size_t count, void *packed,
                            void *out)
{
    size_t taps = depth < EL_PACKED_TERMS ? EL_PACKED_TERMS / depth : 1;
    for (size_t tap = 0; tap < w->taps; tap += taps)
        for (size_t first = 0; first < depth; first += EL_PACKED_TERMS) {
            slab part = {tap, at_most(w->taps - tap, taps), first,
                         at_most(depth - first, EL_PACKED_TERMS)};
            for (size_t column = 0; column < count; column += EL_PACKED_CHANNELS) {
                size_t columns = at_most(count - column, EL_PACKED_CHANNELS);
                pack_panels(w, part, column, columns, packed);
                for (size_t j = 0; j < columns; j += PANEL)
                    sweep_pixels(w, part, (const vec *)packed + j / WIDTH * part.taps * part.depth,
                                 at_most(columns - j, PANEL), (real *)out + column + j);
            }
        }
}

static TARGET void convolve_apart(const el_windows *w, size_t count, void *out)
{
    for (size_t p = 0; p < w->pixels; p++)
        for (size_t tap = 0; tap < w->taps; tap++) {
            if (w->read[p * w->taps + tap] == EL_NO_SLOT)
                continue;
            const real *in = (const real *)w->in + w->read[p * w->taps + tap];
            const real *weights = (const real *)w->weights + tap * w->tap_stride;
            real *sums = (real *)out + w->written[p];
            size_t c = 0;
            for (vec weight, x, sum; c + WIDTH <= count; c += WIDTH) {
                memcpy(&weight, weights + c, sizeof weight);
                memcpy(&x, in + c, sizeof x);
                memcpy(&sum, sums + c, sizeof sum);
                sum = vec_fma(weight, x, sum);
                memcpy(sums + c, &sum, sizeof sum);
            }
            for (; c < count; c++)
                sums[c] = real_fma(weights[c], in[c], sums[c]);
        }
}

static TARGET void point_scatter(size_t lanes, size_t count, const uint32_t *neurons,
                                 const el_compressed *matrix, const void *in, void *out)
{
    (void)lanes;
    const real *weights = matrix->weights, *from = in;
    real *to = out;
    for (size_t s = 0; s < count; s++)
        for (size_t t = matrix->starts[neurons[s]]; t < matrix->starts[neurons[s] + 1]; t++)
            if (slot_of(matrix, t) != EL_NO_SLOT)
                to[slot_of(matrix, t)] = real_fma(weights[t], from[s], to[slot_of(matrix, t)]);
}

static TARGET void point_gather(size_t lanes, size_t count, const uint32_t *neurons,
                                const el_compressed *matrix, const void *in, void *out)
{
    (void)lanes;
    const real *weights = matrix->weights, *from = in;
    for (size_t s = 0; s < count; s++) {
        real sum = 0;
        for (size_t t = matrix->starts[neurons[s]]; t < matrix->starts[neurons[s] + 1]; t++)
            if (slot_of(matrix, t) != EL_NO_SLOT)
                sum = real_fma(weights[t], from[slot_of(matrix, t)], sum);
        ((real *)out)[s] = sum;
    }
}

static TARGET void point_rescale(size_t lanes, size_t count, const uint32_t *neurons,
                                 const void *weights, const void *in, void *out)
{
    (void)lanes;
    for (size_t s = 0; s < count; s++)
        ((real *)out)[s] = ((const real *)in)[s] * ((const real *)weights)[neurons[s]];
}

static TARGET void point_add(size_t count, const void *a, const void *b, void *out)
{
    for (size_t s = 0; s < count; s++)
        ((real *)out)[s] = ((const real *)a)[s] + ((const real *)b)[s];
}

static TARGET void point_add_product(size_t lanes, const void *a, const void *b, void *out)
{
    (void)lanes;
    *(real *)out = real_fma(*(const real *)a, *(const real *)b, *(real *)out);
}

static TARGET void point_shift(size_t lanes, size_t count, const uint32_t *neurons,
                               const double *offsets, void *out)
{
    (void)lanes;
    for (size_t s = 0; s < count; s++)
        ((real *)out)[s] += (real)offsets[neurons ? neurons[s] : s];
}

static const el_kernel for_a_point = {
    .name = NAME,
    .type = sizeof(real) == sizeof(float) ? EL_SINGLE : EL_DOUBLE,
    .width = 1,
    .max_lanes = 1,
    .convolve = convolve,
    .convolve_apart = convolve_apart,
    .scatter = point_scatter,
    .gather = point_gather,
    .rescale = point_rescale,
    .add = point_add,
    .add_product = point_add_product,
    .shift = point_shift,
    .widen = widen,
    .narrow = narrow,
};
