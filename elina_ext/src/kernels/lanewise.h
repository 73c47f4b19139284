/* The loops that treat each neuron alone. Included by table.h; kernel.h has their contracts.
 *
 * They split a value a into plus = max(a, 0) and minus = plus - a. Both are exact, neither is
 * negative and one is zero, so an upper bound on a * t is plus * hi + minus * (-lo). */

enum { SETTLED = 128 }; /* slots that `settle` adds up before it moves the sum to a double */

static TARGET void widen(size_t count, const void *in, double *out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = ((const real *)in)[i];
}

static TARGET void narrow(size_t count, const double *in, void *out)
{
    for (size_t i = 0; i < count; i++)
        ((real *)out)[i] = (real)in[i];
}

/* `settle` for `vectors` vectors of each slot, with each range given as hi and -lo. */
UNROLLED void settle_strip(const int vectors, size_t pitch, size_t count, const vec *values,
                           const real *hi, const real *neg_lo, double *constant)
{
    const vec zero = vec_splat(0);
    vec up[STRIP], up_too[STRIP];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; v++)
        up[v] = up_too[v] = zero;
    for (size_t s = 0; s < count; s++, values += pitch)
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) {
            vec plus = vec_max(values[v], zero), minus = plus - values[v];
            up[v] = vec_fma(plus, vec_splat(hi[s]), up[v]);
            up_too[v] = vec_fma(minus, vec_splat(neg_lo[s]), up_too[v]);
        }
    union {
        vec vectors[STRIP];
        real lanes[STRIP * WIDTH];
    } total;
#pragma GCC unroll 4
    for (int v = 0; v < vectors; v++)
        total.vectors[v] = up[v] + up_too[v];
    for (int lane = 0; lane < vectors * WIDTH; lane++)
        constant[lane] += total.lanes[lane];
}

static TARGET void settle(size_t lanes, size_t count, const uint32_t *neurons, const void *values,
                          const el_itv *ranges, bool negate, double *constant)
{
    size_t pitch = lanes / WIDTH;
    for (size_t first = 0; first < count; first += SETTLED) {
        size_t slots = count - first < SETTLED ? count - first : SETTLED;
        real ends[2][SETTLED];
        for (size_t s = 0; s < slots; s++) {
            el_itv range = ranges[neurons ? neurons[first + s] : first + s];
            ends[0][s] = (real)range.hi;
            ends[1][s] = (real)-range.lo;
        }
        const real *hi = ends[negate], *neg_lo = ends[!negate];
        const vec *in = (const vec *)values + first * pitch;
        size_t v = 0;
        for (; v + STRIP <= pitch; v += STRIP)
            settle_strip(STRIP, pitch, slots, in + v, hi, neg_lo, constant + v * WIDTH);
        for (; v + 2 <= pitch; v += 2)
            settle_strip(2, pitch, slots, in + v, hi, neg_lo, constant + v * WIDTH);
        if (v < pitch)
            settle_strip(1, pitch, slots, in + v, hi, neg_lo, constant + v * WIDTH);
    }
}

static TARGET void scale(size_t lanes, size_t count, const uint32_t *neurons, const void *in,
                         const el_itv *slopes, void *out)
{
    const vec *from = in, zero = vec_splat(0);
    vec *to = out;
    for (size_t s = 0; s < count; s++) {
        vec above = vec_splat((real)slopes[neurons[s]].hi);
        vec below = vec_splat((real)slopes[neurons[s]].lo);
        for (size_t v = 0; v < lanes / WIDTH; v++, from++, to++)
            *to = *from * vec_if_above(*from, zero, above, below);
    }
}

static TARGET void add_scaled(size_t lanes, const void *in, el_itv slopes, void *out)
{
    const vec *from = in, zero = vec_splat(0);
    vec *to = out, above = vec_splat((real)slopes.hi), below = vec_splat((real)slopes.lo);
    for (size_t v = 0; v < lanes / WIDTH; v++)
        to[v] = vec_fma(from[v], vec_if_above(from[v], zero, above, below), to[v]);
}
