/* The loops that read weights. Included by table.h; kernel.h has their contracts. */

enum {
    TILE = 6,    /* outputs that share one pass over the terms */
    CACHED = 112 /* slots that stay in the first-level cache between such passes */
};

/* `outputs` slots by `vectors` vectors of the product. Slots are `pitch` vectors apart. */
UNROLLED void tile(const int outputs, const int vectors, size_t pitch, const el_terms *terms,
                   const vec *values, const real *const *weights, bool resume, vec *out)
{
    vec sum[TILE][STRIP];
#pragma GCC unroll 6
    for (int j = 0; j < outputs; j++)
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++)
            sum[j][v] = resume ? out[j * pitch + v] : vec_splat(0);

    const ptrdiff_t stride = terms->stride;
    for (const el_run *run = terms->runs; run < terms->runs + terms->run_count; run++) {
        const vec *in = values + run->first * pitch;
        const uint32_t *neuron = terms->neurons + run->first, *end = neuron + run->count;
        for (const ptrdiff_t base = run->base; neuron < end; neuron++, in += pitch) {
            ptrdiff_t at = base + *neuron * stride;
#pragma GCC unroll 6
            for (int j = 0; j < outputs; j++) {
                vec weight = vec_splat(weights[j][at]);
#pragma GCC unroll 4
                for (int v = 0; v < vectors; v++)
                    sum[j][v] = vec_fma(weight, in[v], sum[j][v]);
            }
        }
    }

#pragma GCC unroll 6
    for (int j = 0; j < outputs; j++)
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++)
            out[j * pitch + v] = sum[j][v];
}

/* The tiles that do nearly all the work. Each is a function of its own, because in a larger one
 * the compiler runs out of registers for the weights' addresses. */
#define APART static __attribute__((noinline)) TARGET

APART void full_tile(size_t pitch, const el_terms *terms, const vec *values,
                     const real *const *weights, bool resume, vec *out)
{
    tile(TILE, STRIP, pitch, terms, values, weights, resume, out);
}

APART void narrower_tile(size_t pitch, const el_terms *terms, const vec *values,
                         const real *const *weights, bool resume, vec *out)
{
    tile(TILE, STRIP - 1, pitch, terms, values, weights, resume, out);
}

/* `outputs` whole slots of the product. */
UNROLLED void tile_row(const int outputs, size_t pitch, const el_terms *terms,
                       const real *const *weights, bool resume, vec *out)
{
    const vec *values = terms->values;
    for (size_t v = 0; v < pitch; v += STRIP) {
        size_t left = pitch - v;
        if (outputs == TILE && left >= STRIP)
            full_tile(pitch, terms, values + v, weights, resume, out + v);
        else if (outputs == TILE && left == STRIP - 1)
            narrower_tile(pitch, terms, values + v, weights, resume, out + v);
        else if (left >= STRIP)
            tile(outputs, STRIP, pitch, terms, values + v, weights, resume, out + v);
        else if (STRIP > 3 && left == 3)
            tile(outputs, 3, pitch, terms, values + v, weights, resume, out + v);
        else if (STRIP > 2 && left == 2)
            tile(outputs, 2, pitch, terms, values + v, weights, resume, out + v);
        else
            tile(outputs, 1, pitch, terms, values + v, weights, resume, out + v);
    }
}

static TARGET void sweep(size_t pitch, const el_terms *terms, size_t count, const uint32_t *neurons,
                         size_t origin, size_t stride, bool resume, vec *out)
{
    for (size_t j = 0; j < count;) {
        size_t left = count - j;
        size_t outputs = left == 5 ? 3 : left == 7 || left == 8 ? 4 : left < TILE ? left : TILE;
        const real *weights[TILE] = {0};
        for (size_t k = 0; k < outputs; k++)
            weights[k] = (const real *)terms->weights + (neurons[j + k] - origin) * stride;
        if (outputs == TILE)
            tile_row(TILE, pitch, terms, weights, resume, out + j * pitch);
        else if (outputs == 4)
            tile_row(4, pitch, terms, weights, resume, out + j * pitch);
        else if (outputs == 3)
            tile_row(3, pitch, terms, weights, resume, out + j * pitch);
        else if (outputs == 2)
            tile_row(2, pitch, terms, weights, resume, out + j * pitch);
        else
            tile_row(1, pitch, terms, weights, resume, out + j * pitch);
        j += outputs;
    }
}

static TARGET void product(size_t lanes, const el_terms *terms, size_t count,
                           const uint32_t *neurons, size_t origin, size_t stride, void *out)
{
    size_t pitch = lanes / WIDTH, cached = CACHED * EL_SLOT_BYTES / (lanes * sizeof(real));
    if (terms->run_count != 1 || terms->runs->count <= cached) {
        sweep(pitch, terms, count, neurons, origin, stride, false, out);
        return;
    }
    el_run whole = *terms->runs, part = whole;
    el_terms some = *terms;
    some.runs = &part;
    size_t parts = (whole.count + cached - 1) / cached;
    for (size_t p = 0; p < parts; p++, part.first += part.count) {
        part.count = whole.count / parts + (p < whole.count % parts);
        sweep(pitch, &some, count, neurons, origin, stride, p > 0, out);
    }
}
