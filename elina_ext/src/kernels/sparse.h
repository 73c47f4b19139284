/* The loops over scattered slots. Included by table.h; kernel.h has their contracts. */

UNROLLED void combine_strip(const int vectors, size_t v, size_t count, const void *const *slots,
                            const real *weights, vec *out)
{
    vec sum[4];
#pragma GCC unroll 4
    for (int k = 0; k < vectors; k++)
        sum[k] = out[v + k];
    for (size_t t = 0; t < count; t++) {
        vec weight = vec_splat(weights[t]);
#pragma GCC unroll 4
        for (int k = 0; k < vectors; k++)
            sum[k] = vec_fma(weight, ((const vec *)slots[t])[v + k], sum[k]);
    }
#pragma GCC unroll 4
    for (int k = 0; k < vectors; k++)
        out[v + k] = sum[k];
}

static TARGET void combine(size_t lanes, size_t count, const void *const *slots,
                           const void *weights, void *out)
{
    size_t v = 0, pitch = lanes / WIDTH;
    for (; v + 4 <= pitch; v += 4)
        combine_strip(4, v, count, slots, weights, out);
    for (; v + 2 <= pitch; v += 2)
        combine_strip(2, v, count, slots, weights, out);
    if (v < pitch)
        combine_strip(1, v, count, slots, weights, out);
}

UNROLLED uint32_t slot_of(const el_compressed *matrix, size_t entry)
{
    return matrix->slots ? matrix->slots[matrix->columns[entry]] : matrix->columns[entry];
}

static TARGET void scatter(size_t lanes, size_t count, const uint32_t *neurons,
                           const el_compressed *matrix, const void *in, void *out)
{
    const size_t pitch = lanes / WIDTH;
    const vec *from = in;
    for (size_t s = 0; s < count; s++, from += pitch)
        for (size_t t = matrix->starts[neurons[s]]; t < matrix->starts[neurons[s] + 1]; t++) {
            size_t slot = slot_of(matrix, t);
            if (slot == EL_NO_SLOT)
                continue;
            vec *to = (vec *)out + slot * pitch;
            vec weight = vec_splat(((const real *)matrix->weights)[t]);
            for (size_t v = 0; v < pitch; v++)
                to[v] = vec_fma(weight, from[v], to[v]);
        }
}

UNROLLED void gather_strip(const int vectors, size_t pitch, uint32_t row,
                           const el_compressed *matrix, const vec *in, vec *out)
{
    vec sum[8];
#pragma GCC unroll 8
    for (int k = 0; k < vectors; k++)
        sum[k] = vec_splat(0);
    for (size_t t = matrix->starts[row]; t < matrix->starts[row + 1]; t++) {
        size_t slot = slot_of(matrix, t);
        if (slot == EL_NO_SLOT)
            continue;
        vec weight = vec_splat(((const real *)matrix->weights)[t]);
#pragma GCC unroll 8
        for (int k = 0; k < vectors; k++)
            sum[k] = vec_fma(weight, in[slot * pitch + k], sum[k]);
    }
#pragma GCC unroll 8
    for (int k = 0; k < vectors; k++)
        out[k] = sum[k];
}

static TARGET void gather(size_t lanes, size_t count, const uint32_t *neurons,
                          const el_compressed *matrix, const void *in, void *out)
{
    const size_t pitch = lanes / WIDTH;
    const vec *from = in;
    vec *to = out;
    for (size_t s = 0, v = 0; s < count; s++, to += pitch, v = 0) {
        for (; v + 8 <= pitch; v += 8)
            gather_strip(8, pitch, neurons[s], matrix, from + v, to + v);
        for (; v + 2 <= pitch; v += 2)
            gather_strip(2, pitch, neurons[s], matrix, from + v, to + v);
        if (v < pitch)
            gather_strip(1, pitch, neurons[s], matrix, from + v, to + v);
    }
}

static TARGET void rescale(size_t lanes, size_t count, const uint32_t *neurons, const void *weights,
                           const void *in, void *out)
{
    const vec *from = in;
    vec *to = out;
    for (size_t s = 0; s < count; s++) {
        vec weight = vec_splat(((const real *)weights)[neurons[s]]);
        for (size_t v = 0; v < lanes / WIDTH; v++)
            *to++ = *from++ * weight;
    }
}
