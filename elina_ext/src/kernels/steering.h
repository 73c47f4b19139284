/* The loops of the optimiser. Included by table.h; kernel.h has their contracts. */

UNROLLED vec field(const bool per_lane, const void *fields, size_t index, size_t pitch, size_t v)
{
    return per_lane ? ((const vec *)fields)[index * pitch + v]
                    : vec_splat(((const real *)fields)[index]);
}

UNROLLED vec vec_abs(vec a)
{
    return vec_max(a, -a);
}

typedef struct {
    vec slope, least, most;
} side;

/* The slope on the side that the sign of a selects, within its useful range. */
UNROLLED side choose_side(const bool per_lane, const void *fields, const vec *dials, vec a,
                          size_t pitch, size_t v)
{
    const vec zero = vec_splat(0);
    side s = {
        vec_if_above(a, zero, dials[EL_SLOPE_ABOVE * pitch + v], dials[EL_SLOPE_BELOW * pitch + v]),
        vec_if_above(a, zero, field(per_lane, fields, EL_ABOVE_LEAST, pitch, v),
                     field(per_lane, fields, EL_BELOW_LEAST, pitch, v)),
        vec_if_above(a, zero, field(per_lane, fields, EL_ABOVE_MOST, pitch, v),
                     field(per_lane, fields, EL_BELOW_MOST, pitch, v))};
    s.slope = vec_min(vec_max(s.slope, s.least), s.most);
    return s;
}

UNROLLED void steer_as(const bool per_lane, size_t pitch, el_polygon polygon, const vec *dials,
                       const vec *rows, vec *out, vec *sum)
{
    for (size_t v = 0; v < pitch; v++) {
        vec a = rows[v], most = vec_splat(-INFINITY);
        vec b = vec_fma(a, choose_side(per_lane, polygon.fields, dials, a, pitch, v).slope,
                        dials[EL_MULTIPLIER * pitch + v]);
        for (size_t k = 0, at = EL_HULL_VERTICES; k < polygon.vertex_count; k++, at += 2) {
            vec neg_x = field(per_lane, polygon.fields, at, pitch, v);
            vec y = field(per_lane, polygon.fields, at + 1, pitch, v);
            most = vec_max(most, vec_fma(a, y, b * neg_x));
        }
        out[v] = b;
        sum[v] += most;
    }
}

static TARGET void steer(size_t lanes, el_polygon polygon, const void *dials, const void *a,
                         void *out, void *sum)
{
    if (polygon.per_lane)
        steer_as(true, lanes / WIDTH, polygon, dials, a, out, sum);
    else
        steer_as(false, lanes / WIDTH, polygon, dials, a, out, sum);
}

static TARGET void follow_lines(size_t lanes, const void *x_below, const void *x_above,
                                el_itv slopes, el_itv cuts, void *rows)
{
    vec *a = rows;
    for (size_t v = 0; v < lanes / WIDTH; v++) {
        vec below = vec_fma(((const vec *)x_below)[v], vec_splat((real)slopes.lo),
                            vec_splat((real)cuts.lo));
        vec above = vec_fma(((const vec *)x_above)[v], vec_splat((real)slopes.hi),
                            vec_splat((real)cuts.hi));
        a[v] = vec_if_above(a[v], vec_splat(0), above, below);
    }
}

/* Adamax: the gradient's running mean over its recent greatest size, which lies in [-1, 1].
 * The constants keep both clear of subnormals. */
UNROLLED vec descent(vec gradient, vec momentum, vec *drift, vec *scale)
{
    *drift = vec_fma(momentum, *drift - gradient, gradient) + vec_splat((real)1e-30);
    *scale =
        vec_max(vec_max(*scale * vec_splat((real)0.9), vec_abs(gradient)), vec_splat((real)1e-18));
    return *drift / *scale;
}

UNROLLED void follow_as(const bool per_lane, size_t pitch, el_polygon polygon, vec *dials,
                        const vec *inputs, const vec *typical, const el_pace *pace, vec *rows)
{
    const vec zero = vec_splat(0), momentum = vec_splat((real)pace->momentum);
    const vec slope_pace = vec_splat((real)pace->slope), memory = vec_splat((real)pace->memory);
    const vec multiplier_pace = vec_splat((real)pace->multiplier);
    for (size_t v = 0; v < pitch; v++) {
        vec a = rows[v], x = inputs[v], *dial = dials + v;
        side s = choose_side(per_lane, polygon.fields, dials, a, pitch, v);

        /* The vertex that the line touches. */
        vec sign = vec_if_above(a, zero, vec_splat(1), vec_splat(-1));
        vec best = vec_splat(-INFINITY), touch = zero;
        for (size_t k = 0, at = EL_HULL_VERTICES; k < polygon.vertex_count; k++, at += 2) {
            vec neg_x = field(per_lane, polygon.fields, at, pitch, v);
            vec cut =
                sign * vec_fma(s.slope, neg_x, field(per_lane, polygon.fields, at + 1, pitch, v));
            touch = vec_if_above(cut, best, neg_x, touch);
            best = vec_max(best, cut);
        }
        rows[v] = vec_fma(s.slope, x, sign * best);

        vec range = s.most - s.least;
        vec slope =
            s.slope - slope_pace * range *
                          descent(a * (x + touch) * range, momentum, &dial[EL_SLOPE_DRIFT * pitch],
                                  &dial[EL_SLOPE_SCALE * pitch]);
        dial[EL_SLOPE_ABOVE * pitch] = vec_if_above(a, zero, slope, dial[EL_SLOPE_ABOVE * pitch]);
        dial[EL_SLOPE_BELOW * pitch] = vec_if_above(a, zero, dial[EL_SLOPE_BELOW * pitch], slope);

        /* A positive multiplier enforces x >= lo, and a negative one x <= hi. None crosses zero. */
        vec past_lo = x - field(per_lane, polygon.fields, EL_HULL_LO, pitch, v);
        vec past_hi = x - field(per_lane, polygon.fields, EL_HULL_HI, pitch, v);
        vec old = dial[EL_MULTIPLIER * pitch], outside = vec_min(past_lo, vec_max(past_hi, zero));
        vec gradient = vec_if_above(old, zero, past_lo, vec_if_above(zero, old, past_hi, outside));
        vec moved = old - multiplier_pace * (vec_abs(a) + typical[v]) *
                              descent(gradient, momentum, &dial[EL_MULTIPLIER_DRIFT * pitch],
                                      &dial[EL_MULTIPLIER_SCALE * pitch]);
        vec way = vec_if_above(vec_abs(old), zero, old, -outside);
        dial[EL_MULTIPLIER * pitch] = vec_if_above(
            way, zero, vec_max(moved, zero), vec_if_above(zero, way, vec_min(moved, zero), zero));

        dial[EL_COEFFICIENT * pitch] = a;
        dial[EL_POSITION * pitch] = vec_fma(memory, dial[EL_POSITION * pitch] - x, x);
    }
}

static TARGET void follow_dials(size_t lanes, el_polygon polygon, void *dials, const void *x,
                                const void *typical, const el_pace *pace, void *rows)
{
    if (polygon.per_lane)
        follow_as(true, lanes / WIDTH, polygon, dials, x, typical, pace, rows);
    else
        follow_as(false, lanes / WIDTH, polygon, dials, x, typical, pace, rows);
}
