/* The loops that treat each neuron alone. Included by table.h; kernel.h has their contracts.
 *
 * They split a value a into plus = max(a, 0) and minus = plus - a. Both are exact, neither is
 * negative and one is zero, so an upper bound on a * t is plus * hi + minus * (-lo). */

enum { CONCRETISED = 128 }; /* slots that are added up before the sum moves to a double */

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

/* `concretise` for `vectors` vectors of each slot, with each range given as hi and -lo. */
UNROLLED void concretise_strip(const int vectors, size_t pitch, size_t count, const vec *values,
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

/* Charges the lanes that meet an infinite end, and sets that end to zero for the others. */
static TARGET void take_infinite(size_t lanes, size_t count, const real *values, real *ends,
                                 real sign, double *constant)
{
    for (size_t s = 0; s < count; s++) {
        if (ends[s] < INFINITY)
            continue;
        for (size_t lane = 0; lane < lanes; lane++)
            if (!(sign * values[s * lanes + lane] <= 0))
                constant[lane] = INFINITY;
        ends[s] = 0;
    }
}

static TARGET void concretise(size_t lanes, size_t count, const uint32_t *neurons,
                              const void *values, const el_itv *ranges, el_sum sum,
                              double *constant)
{
    size_t pitch = lanes / WIDTH;
    for (size_t first = 0; first < count; first += CONCRETISED) {
        size_t slots = count - first < CONCRETISED ? count - first : CONCRETISED;
        real ends[2][CONCRETISED];
        for (size_t s = 0; s < slots; s++) {
            el_itv range = ranges ? ranges[neurons ? neurons[first + s] : first + s]
                                  : (el_itv){-1, 1};
            ends[0][s] = (real)range.hi;
            ends[1][s] = (real)-range.lo;
        }
        for (size_t s = 0; sum == EL_MAGNITUDES && s < slots; s++)
            ends[0][s] = ends[1][s] = ends[0][s] > ends[1][s] ? ends[0][s] : ends[1][s];
        real *hi = ends[sum == EL_NEGATED], *neg_lo = ends[sum != EL_NEGATED];
        const vec *in = (const vec *)values + first * pitch;
        int infinite = 0;
        for (size_t s = 0; s < slots; s++)
            infinite |= (hi[s] == INFINITY) | (neg_lo[s] == INFINITY);
        if (infinite) {
            take_infinite(lanes, slots, (const real *)in, hi, 1, constant);
            take_infinite(lanes, slots, (const real *)in, neg_lo, -1, constant);
        }
        size_t v = 0;
        for (; v + STRIP <= pitch; v += STRIP)
            concretise_strip(STRIP, pitch, slots, in + v, hi, neg_lo, constant + v * WIDTH);
        for (; v + 2 <= pitch; v += 2)
            concretise_strip(2, pitch, slots, in + v, hi, neg_lo, constant + v * WIDTH);
        if (v < pitch)
            concretise_strip(1, pitch, slots, in + v, hi, neg_lo, constant + v * WIDTH);
    }
}

static TARGET void add(size_t count, const void *a, const void *b, void *out)
{
    for (size_t v = 0; v < count / WIDTH; v++)
        ((vec *)out)[v] = ((const vec *)a)[v] + ((const vec *)b)[v];
}

static TARGET void add_product(size_t lanes, const void *a, const void *b, void *out)
{
    for (size_t v = 0; v < lanes / WIDTH; v++)
        ((vec *)out)[v] = vec_fma(((const vec *)a)[v], ((const vec *)b)[v], ((vec *)out)[v]);
}

static TARGET void shift(size_t lanes, size_t count, const uint32_t *neurons, const double *offsets,
                         void *out)
{
    vec *to = out;
    for (size_t s = 0; s < count; s++) {
        vec offset = vec_splat((real)offsets[neurons[s]]);
        for (size_t v = 0; v < lanes / WIDTH; v++)
            *to++ += offset;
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
