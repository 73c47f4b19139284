/* The optimiser's loops for a function of one neuron, and its steps on alpha and beta. Included by
 * table.h; kernel.h has their contracts. */

/* The share of a gradient's greatest size that is remembered from one step to the next. */
#define SCALE_MEMORY 0.9

UNROLLED vec field(const bool per_lane, const void *fields, size_t index, size_t pitch, size_t v)
{
    return per_lane ? ((const vec *)fields)[index * pitch + v]
                    : vec_splat(((const real *)fields)[index]);
}

UNROLLED vec vec_sign(vec a)
{
    return vec_if_above(a, vec_splat(0), vec_splat(1), vec_splat(-1));
}

UNROLLED vec vec_clamp(vec a, vec least, vec most)
{
    return vec_min(vec_max(a, least), most);
}

typedef struct {
    vec slope, least, most;
} side;

/* The slope on the side that the sign of a selects, within its useful range. */
UNROLLED side choose_side(const bool per_lane, const void *fields, const vec *parameters, vec a,
                          size_t pitch, size_t v)
{
    const vec zero = vec_splat(0);
    side s = {vec_if_above(a, zero, parameters[EL_ALPHA_ABOVE * pitch + v],
                           parameters[EL_ALPHA_BELOW * pitch + v]),
              vec_if_above(a, zero, field(per_lane, fields, EL_ABOVE_LEAST, pitch, v),
                           field(per_lane, fields, EL_BELOW_LEAST, pitch, v)),
              vec_if_above(a, zero, field(per_lane, fields, EL_ABOVE_MOST, pitch, v),
                           field(per_lane, fields, EL_BELOW_MOST, pitch, v))};
    s.slope = vec_clamp(s.slope, s.least, s.most);
    return s;
}

UNROLLED void tune_as(const bool per_lane, size_t pitch, el_polygon polygon, const vec *parameters,
                      const vec *rows, vec *out, vec *sum)
{
    for (size_t v = 0; v < pitch; v++) {
        vec a = rows[v], most = vec_splat(-INFINITY);
        vec b = vec_fma(a, choose_side(per_lane, polygon.fields, parameters, a, pitch, v).slope,
                        parameters[EL_BETA * pitch + v]);
        for (size_t k = 0, at = EL_POLYGON_VERTICES; k < polygon.vertex_count; k++, at += 2) {
            vec neg_x = field(per_lane, polygon.fields, at, pitch, v);
            vec y = field(per_lane, polygon.fields, at + 1, pitch, v);
            most = vec_max(most, vec_fma(a, y, b * neg_x));
        }
        out[v] = b;
        sum[v] += most;
    }
}

static TARGET void tune_polygon(size_t lanes, el_polygon polygon, const void *parameters,
                                const void *a, void *out, void *sum)
{
    if (polygon.per_lane)
        tune_as(true, lanes / WIDTH, polygon, parameters, a, out, sum);
    else
        tune_as(false, lanes / WIDTH, polygon, parameters, a, out, sum);
}

static TARGET void follow_lines(size_t lanes, const void *x_below, const void *x_above,
                                el_itv slopes, el_itv intercepts, void *rows)
{
    vec *a = rows;
    for (size_t v = 0; v < lanes / WIDTH; v++) {
        vec below = vec_fma(((const vec *)x_below)[v], vec_splat((real)slopes.lo),
                            vec_splat((real)intercepts.lo));
        vec above = vec_fma(((const vec *)x_above)[v], vec_splat((real)slopes.hi),
                            vec_splat((real)intercepts.hi));
        a[v] = vec_if_above(a[v], vec_splat(0), above, below);
    }
}

/* An el_pace for one vector of lanes. */
typedef struct {
    vec alpha, beta, momentum, memory, improved;
} stride;

UNROLLED stride stride_of(const el_pace *pace, size_t v)
{
    vec boldness, improved;
    memcpy(&boldness, (const real *)&pace->boldness + v * WIDTH, sizeof boldness);
    memcpy(&improved, (const real *)&pace->improved + v * WIDTH, sizeof improved);
    return (stride){boldness * vec_splat((real)pace->alpha), boldness * vec_splat((real)pace->beta),
                    vec_splat((real)pace->momentum), vec_splat((real)pace->memory), improved};
}

/* Adamax: the gradient's running mean over its recent greatest size, which lies in [-1, 1].
 * The two small constants keep both clear of subnormals. */
UNROLLED vec descent(vec gradient, stride pace, vec *mean, vec *scale)
{
    *mean = vec_fma(pace.momentum, *mean - gradient, gradient) + vec_splat((real)1e-30);
    *scale = vec_max(vec_max(*scale * vec_splat((real)SCALE_MEMORY), vec_abs(gradient)),
                     vec_splat((real)1e-18));
    return *mean / *scale;
}

/* Here and below, `own` is a unit's parameters from its vector v on. */
UNROLLED void keep_best(vec *own, size_t pitch, stride pace)
{
#pragma GCC unroll 3
    for (size_t k = 0; k < EL_TUNED_COUNT; k++)
        own[(EL_BEST + k) * pitch] =
            vec_if_above(pace.improved, vec_splat(0), own[k * pitch], own[(EL_BEST + k) * pitch]);
}

/* A positive beta enforces x >= lo, and a negative one x <= hi. None crosses zero in one step. */
UNROLLED void step_beta(vec *own, size_t pitch, vec x, vec lo, vec hi, vec size, stride pace)
{
    const vec zero = vec_splat(0);
    vec past_lo = x - lo, past_hi = x - hi, old = own[EL_BETA * pitch];
    vec outside = vec_min(past_lo, vec_max(past_hi, zero));
    vec gradient = vec_if_above(old, zero, past_lo, vec_if_above(zero, old, past_hi, outside));
    vec moved = old - pace.beta * (size + vec_abs(old)) *
                          descent(gradient, pace, &own[EL_BETA_MEAN * pitch],
                                  &own[EL_BETA_SCALE * pitch]);
    vec way = vec_if_above(vec_abs(old), zero, old, -outside);
    own[EL_BETA * pitch] = vec_if_above(way, zero, vec_max(moved, zero),
                                        vec_if_above(zero, way, vec_min(moved, zero), zero));
    own[EL_POSITION * pitch] = vec_fma(pace.memory, own[EL_POSITION * pitch] - x, x);
}

UNROLLED void follow_as(const bool per_lane, size_t pitch, el_polygon polygon, vec *parameters,
                        const vec *inputs, const vec *typical, const el_pace *shared, vec *rows)
{
    const vec zero = vec_splat(0);
    for (size_t v = 0; v < pitch; v++) {
        vec a = rows[v], x = inputs[v], *own = parameters + v;
        side s = choose_side(per_lane, polygon.fields, parameters, a, pitch, v);
        stride pace = stride_of(shared, v);
        keep_best(own, pitch, pace);

        /* The vertex that the line touches. */
        vec sign = vec_sign(a), best = vec_splat(-INFINITY), touch = zero;
        for (size_t k = 0, at = EL_POLYGON_VERTICES; k < polygon.vertex_count; k++, at += 2) {
            vec neg_x = field(per_lane, polygon.fields, at, pitch, v);
            vec intercept =
                sign * vec_fma(s.slope, neg_x, field(per_lane, polygon.fields, at + 1, pitch, v));
            touch = vec_if_above(intercept, best, neg_x, touch);
            best = vec_max(best, intercept);
        }
        rows[v] = vec_fma(s.slope, x, sign * best);

        vec range = s.most - s.least;
        vec slope = s.slope - pace.alpha * range *
                                  descent(a * (x + touch) * range, pace,
                                          &own[EL_ALPHA_MEAN * pitch],
                                          &own[EL_ALPHA_SCALE * pitch]);
        own[EL_ALPHA_ABOVE * pitch] = vec_if_above(a, zero, slope, own[EL_ALPHA_ABOVE * pitch]);
        own[EL_ALPHA_BELOW * pitch] = vec_if_above(a, zero, own[EL_ALPHA_BELOW * pitch], slope);
        step_beta(own, pitch, x, field(per_lane, polygon.fields, EL_POLYGON_LO, pitch, v),
                  field(per_lane, polygon.fields, EL_POLYGON_HI, pitch, v),
                  vec_abs(a) + typical[v], pace);
        own[EL_WEIGHT * pitch] = a;
    }
}

static TARGET void follow_polygon(size_t lanes, el_polygon polygon, void *parameters, const void *x,
                                  const void *typical, const el_pace *pace, void *rows)
{
    if (polygon.per_lane)
        follow_as(true, lanes / WIDTH, polygon, parameters, x, typical, pace, rows);
    else
        follow_as(false, lanes / WIDTH, polygon, parameters, x, typical, pace, rows);
}
