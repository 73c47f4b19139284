/* Interval arithmetic on a sum of products. Included by table.h; kernel.h has the contract. */

enum {
    SUMMED = 64, /* terms that are added up before the sum moves to a double */
    SPAN = 2     /* vectors of outputs that share one pass over those terms */
};

typedef struct {
    size_t count;
    const real *weights[SUMMED], *spreads[SUMMED];
} summands;

/* For `outputs` outputs from `column` on, which fit `vectors` vectors. */
UNROLLED void enclose_span(const int vectors, const summands *some, size_t column, size_t outputs,
                           double (*sums)[EL_SPREAD_COUNT])
{
    const vec zero = vec_splat(0);
    vec up[SPAN], down[SPAN], size[SPAN], exposure[SPAN];
    for (int v = 0; v < vectors; v++)
        up[v] = down[v] = size[v] = exposure[v] = zero;
    for (size_t t = 0; t < some->count; t++) {
        const real *x = some->spreads[t];
#pragma GCC unroll 2
        for (int v = 0; v < vectors; v++) {
            vec w = ((const vec *)(some->weights[t] + column))[v], absolute = vec_abs(w);
            vec hi = vec_splat(x[EL_HI]), neg_lo = vec_splat(x[EL_NEG_LO]);
            up[v] = vec_fma(absolute, vec_if_above(w, zero, hi, neg_lo), up[v]);
            down[v] = vec_fma(absolute, vec_if_above(w, zero, neg_lo, hi), down[v]);
            size[v] = vec_fma(absolute, vec_splat(x[EL_MAGNITUDE]), size[v]);
            exposure[v] = vec_fma(absolute, vec_splat(x[EL_EXPOSURE]), exposure[v]);
        }
    }
    union {
        vec vectors[EL_SPREAD_COUNT][SPAN];
        real lanes[EL_SPREAD_COUNT][SPAN * WIDTH];
    } found;
    for (int v = 0; v < vectors; v++) {
        found.vectors[EL_HI][v] = up[v];
        found.vectors[EL_NEG_LO][v] = down[v];
        found.vectors[EL_MAGNITUDE][v] = size[v];
        found.vectors[EL_EXPOSURE][v] = exposure[v];
    }
    for (size_t j = 0; j < outputs; j++)
        for (int k = 0; k < EL_SPREAD_COUNT; k++)
            sums[column + j][k] += found.lanes[k][j];
}

static TARGET void enclose_some(const summands *some, size_t count, double (*sums)[EL_SPREAD_COUNT])
{
    size_t j = 0;
    for (; j + SPAN * WIDTH <= count; j += SPAN * WIDTH)
        enclose_span(SPAN, some, j, SPAN * WIDTH, sums);
    for (; j < count; j += WIDTH)
        enclose_span(1, some, j, count - j < WIDTH ? count - j : WIDTH, sums);
}

static TARGET void enclose(const el_terms *terms, size_t count, double (*sums)[EL_SPREAD_COUNT])
{
    summands some;
    some.count = 0;
    for (const el_run *run = terms->runs; run < terms->runs + terms->run_count; run++)
        for (size_t s = run->first; s < run->first + run->count; s++) {
            ptrdiff_t at = run->base + terms->neurons[s] * terms->stride;
            some.weights[some.count] = (const real *)terms->weights + at;
            some.spreads[some.count++] = (const real *)terms->values + s * EL_SPREAD_COUNT;
            if (some.count == SUMMED) {
                enclose_some(&some, count, sums);
                some.count = 0;
            }
        }
    if (some.count)
        enclose_some(&some, count, sums);
}
