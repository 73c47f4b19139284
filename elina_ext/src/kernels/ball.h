/* Rows over a ball that is cut by a box. Included by table.h; kernel.h has the contracts. */

typedef struct {
    real scale, up, down, neg_near;
} narrow_axis;

/* Every conversion rounds up, which only enlarges the set. */
static TARGET void narrow_axes(size_t count, const uint32_t *neurons, const el_axis *axes,
                               narrow_axis *out)
{
    for (size_t s = 0; s < count; s++) {
        const el_axis *a = &axes[neurons[s]];
        out[s] = (narrow_axis){(real)a->scale, (real)a->up, (real)a->down, (real)a->neg_near};
    }
}

typedef struct {
    vec room, gain, move;
} best_move;

/* `gain` bounds what the first unit of a move is worth, after its price. `move` is plain. */
UNROLLED best_move move_along(const bool round, vec a, const narrow_axis *axis, vec price,
                              vec inverse)
{
    const vec zero = vec_splat(0);
    vec room = vec_if_above(a, zero, vec_splat(axis->up), vec_splat(axis->down));
    vec toll = price * vec_splat(round ? axis->neg_near : -1);
    vec gain = vec_max(vec_fma(vec_max(a, -a), vec_splat(axis->scale), toll), zero);
    if (round)
        return (best_move){room, gain, vec_min(gain, price * room) * inverse};
    return (best_move){room, gain, vec_if_above(gain, zero, room, zero)};
}

UNROLLED void price_vector(const bool round, size_t pitch, size_t count, const vec *values,
                           const narrow_axis *axes, vec price, el_priced *out)
{
    const vec zero = vec_splat(0), half = vec_splat(0.5);
    vec surplus = zero, cost = zero, pliant = zero, inverse = zero, half_price = half * price;
    if (round)
        inverse = vec_splat(1) / price;
    for (size_t s = 0; s < count; s++, values += pitch) {
        best_move m = move_along(round, *values, &axes[s], price, inverse);
        if (!round) {
            surplus = vec_fma(m.gain, m.room, surplus);
            cost += m.move;
            continue;
        }
        /* For any u, -t^2 / 2 <= u^2 / 2 - u t. Here u is the move. */
        vec rest = vec_max(vec_fma(-price, m.move, m.gain), zero);
        surplus += vec_fma(rest, m.room, half_price * m.move * m.move);
        vec near = -vec_splat(axes[s].neg_near), far = near + m.move;
        cost = vec_fma(m.move, vec_fma(half, m.move, near), cost);
        pliant += vec_if_above(vec_min(m.gain, price * m.room - m.gain), zero, far * far, zero);
    }
    for (int lane = 0; lane < WIDTH; lane++) {
        out[lane].surplus += surplus[lane];
        out[lane].cost += cost[lane];
        out[lane].pliant += 0.5 * pliant[lane];
    }
}

static TARGET void price_ball(size_t lanes, size_t count, const uint32_t *neurons,
                              const void *values, const el_axis *axes, bool round,
                              const el_lanes *prices, el_priced *out)
{
    size_t pitch = lanes / WIDTH;
    memset(out, 0, lanes * sizeof *out);
    for (size_t first = 0; first < count; first += CONCRETISED) {
        size_t slots = count - first < CONCRETISED ? count - first : CONCRETISED;
        narrow_axis narrowed[CONCRETISED];
        narrow_axes(slots, neurons + first, axes, narrowed);
        for (size_t v = 0; v < pitch; v++) {
            const vec *in = (const vec *)values + first * pitch + v;
            vec price;
            memcpy(&price, (const real *)prices + v * WIDTH, sizeof price);
            if (round)
                price_vector(true, pitch, slots, in, narrowed, price, out + v * WIDTH);
            else
                price_vector(false, pitch, slots, in, narrowed, price, out + v * WIDTH);
        }
    }
}

static TARGET void follow_ball(size_t lanes, size_t count, const uint32_t *neurons,
                               const el_axis *axes, bool round, const el_lanes prices[2],
                               const el_lanes *share, void *rows)
{
    const vec zero = vec_splat(0), one = vec_splat(1);
    vec price[2][EL_MAX_LANES / WIDTH], inverse[EL_MAX_LANES / WIDTH], mix[EL_MAX_LANES / WIDTH];
    memcpy(price[0], &prices[0], lanes * sizeof(real));
    memcpy(price[1], &prices[1], lanes * sizeof(real));
    memcpy(mix, share, lanes * sizeof(real));
    for (size_t v = 0; v < lanes / WIDTH; v++)
        inverse[v] = one / price[0][v];
    vec *a = rows;
    for (size_t s = 0; s < count; s++) {
        narrow_axis axis;
        narrow_axes(1, neurons + s, axes, &axis);
        vec middle = vec_splat((real)axes[neurons[s]].middle), scale = vec_splat(axis.scale);
        for (size_t v = 0; v < lanes / WIDTH; v++, a++) {
            vec move = move_along(round, *a, &axis, price[0][v], inverse[v]).move;
            if (!round)
                move += (one - mix[v]) *
                        (move_along(false, *a, &axis, price[1][v], zero).move - move);
            *a = vec_fma(vec_if_above(*a, zero, scale, -scale), move, middle);
        }
    }
}
