/* The optimiser's loops for a product. Included by table.h; kernel.h has their contracts.
 *
 * With x = cx + dx, |dx| <= rx, and y likewise, McCormick's planes and all between them are
 *
 *     a x y  <=  a (cx cy + cy dx + cx dy) + |a| rx ry + t (|a| ry dx - a rx dy),   -1 <= t <= 1.
 *
 * The best t has the sign of sign(a) dy / ry - dx / rx, so it follows from one number for each
 * entry: t is alpha_x - sign(a) alpha_y, clamped. Nothing is stored for a term. */

/* The slots of an entry's `work`. Going forward, the first is the gradient to alpha. */
enum { ROW, CENTRE, RADIUS, ALPHA, OFFSET, COST, SIZE };
_Static_assert(SIZE < (int)EL_ENTRY_SLOTS, "an entry's work must fit");

/* An alpha this far from zero outweighs any but the most decided partner. */
#define ALPHA_REACH 2.0

UNROLLED vec end_of(const el_entry *entry, size_t which, size_t pitch, size_t v)
{
    return entry->range.per_lane ? field(true, entry->range.fields, which, pitch, v)
                                 : field(false, entry->range.fields, which, pitch, v);
}

/* Any centre will do, as the radius is rounded up. `work` holds one vector of each slot after
 * another, so that a term reads one stretch of memory. */
UNROLLED void start_entries(const el_entry *entries, size_t count, size_t pitch, bool forward)
{
    for (const el_entry *entry = entries; entry < entries + count; entry++)
        for (size_t v = 0; v < pitch; v++) {
            vec *work = (vec *)entry->work + v * EL_ENTRY_SLOTS;
            vec lo = end_of(entry, EL_POLYGON_LO, pitch, v);
            vec hi = end_of(entry, EL_POLYGON_HI, pitch, v);
            vec centre = vec_fma(lo, vec_splat((real)0.5), hi * vec_splat((real)0.5));
            work[ROW] = work[COST] = work[SIZE] = vec_splat(0);
            work[CENTRE] = centre;
            work[RADIUS] = vec_max(hi - centre, centre - lo);
            work[ALPHA] = ((const vec *)entry->parameters)[EL_ALPHA_BELOW * pitch + v];
            if (forward)
                work[OFFSET] = ((const vec *)entry->value)[v] - centre;
        }
}

UNROLLED vec *work_of(const el_entry *entry, size_t v)
{
    return (vec *)entry->work + v * EL_ENTRY_SLOTS;
}

UNROLLED void add_to_doubles(vec sum, double *constant)
{
    for (int lane = 0; lane < WIDTH; lane++)
        constant[lane] += sum[lane];
}

/* Turns rows over dx into rows over x: b dx <= (b + beta) x - (b + beta) cx + |beta| rx. */
UNROLLED void finish_entries(const el_entry *entries, size_t count, size_t pitch, double spare,
                             double *constant)
{
    for (const el_entry *entry = entries; entry < entries + count; entry++)
        for (size_t v = 0; v < pitch; v++) {
            const vec *work = work_of(entry, v);
            vec beta = ((const vec *)entry->parameters)[EL_BETA * pitch + v], b = work[ROW] + beta;
            vec magnitude = vec_abs(work[CENTRE]) + work[RADIUS];
            vec cost = vec_fma(vec_abs(b) * vec_splat((real)spare), magnitude,
                               vec_abs(beta) * work[RADIUS]);
            add_to_doubles(vec_fma(-b, work[CENTRE], cost), constant + v * WIDTH);
            ((vec *)entry->work)[v] = b; /* behind all that is still to be read */
        }
}

static TARGET void tune_product(size_t lanes, const el_matrices *m, double spare, double *constant)
{
    const size_t pitch = lanes / WIDTH, lefts = m->rows * m->inner, rights = m->inner * m->columns;
    const vec one = vec_splat(1);
    start_entries(m->left, lefts, pitch, false);
    start_entries(m->right, rights, pitch, false);
    for (size_t v = 0; v < pitch; v++)
        for (size_t i = 0; i < m->rows; i++) {
            vec sum = vec_splat(0);
            for (size_t j = 0; j < m->columns; j++) {
                const vec *row = m->results[i * m->columns + j];
                if (!row)
                    continue;
                vec a = row[v], sign = vec_sign(a), size = a * sign;
                vec centres = vec_splat(0), radii = centres;
                for (size_t k = 0; k < m->inner; k++) {
                    vec *x = work_of(&m->left[i * m->inner + k], v);
                    vec *y = work_of(&m->right[k * m->columns + j], v);
                    vec t = vec_clamp(vec_fma(-sign, y[ALPHA], x[ALPHA]), -one, one);
                    x[ROW] = vec_fma(a, vec_fma(t * sign, y[RADIUS], y[CENTRE]), x[ROW]);
                    y[ROW] = vec_fma(a, vec_fma(-t, x[RADIUS], x[CENTRE]), y[ROW]);
                    centres = vec_fma(x[CENTRE], y[CENTRE], centres);
                    radii = vec_fma(x[RADIUS], y[RADIUS], radii);
                }
                sum = vec_fma(a, centres, vec_fma(size, radii, sum));
            }
            add_to_doubles(sum, constant + v * WIDTH);
        }
    finish_entries(m->left, lefts, pitch, spare, constant);
    finish_entries(m->right, rights, pitch, spare, constant);
}

/* An entry's COST is the sum of |a| times the partner's radius: how far its row can tilt. With
 * SIZE, the same of the centre, it gives the scale of the row. */
UNROLLED void step_entries(const el_entry *entries, size_t count, size_t pitch,
                           const el_pace *shared)
{
    const vec reach = vec_splat((real)ALPHA_REACH);
    for (const el_entry *entry = entries; entry < entries + count; entry++)
        for (size_t v = 0; v < pitch; v++) {
            const vec *work = work_of(entry, v);
            vec *own = (vec *)entry->parameters + v;
            stride pace = stride_of(shared, v);
            keep_best(own, pitch, pace);
            vec step = descent(work[ROW], pace, &own[EL_ALPHA_MEAN * pitch],
                               &own[EL_ALPHA_SCALE * pitch]);
            own[EL_ALPHA_BELOW * pitch] =
                vec_clamp(work[ALPHA] - reach * pace.alpha * step, -reach, reach);
            step_beta(own, pitch, work[CENTRE] + work[OFFSET], work[CENTRE] - work[RADIUS],
                      work[CENTRE] + work[RADIUS], work[COST] + work[SIZE], pace);
            own[EL_WEIGHT * pitch] = work[COST];
        }
}

static TARGET void follow_product(size_t lanes, const el_matrices *m, const el_pace *pace)
{
    const size_t pitch = lanes / WIDTH, lefts = m->rows * m->inner, rights = m->inner * m->columns;
    const vec one = vec_splat(1), zero = vec_splat(0);
    start_entries(m->left, lefts, pitch, true);
    start_entries(m->right, rights, pitch, true);
    for (size_t v = 0; v < pitch; v++)
        for (size_t at = 0; at < m->rows * m->columns; at++) {
            vec *row = m->results[at];
            if (!row)
                continue;
            size_t i = at / m->columns, j = at % m->columns;
            vec a = row[v], sign = vec_sign(a), size = a * sign, value = zero;
            for (size_t k = 0; k < m->inner; k++) {
                vec *x = work_of(&m->left[i * m->inner + k], v);
                vec *y = work_of(&m->right[k * m->columns + j], v);
                vec wanted = vec_fma(-sign, y[ALPHA], x[ALPHA]), t = vec_clamp(wanted, -one, one);
                vec tilt = vec_fma(sign * y[RADIUS], x[OFFSET], -x[RADIUS] * y[OFFSET]);
                value =
                    vec_fma(y[CENTRE], x[CENTRE] + x[OFFSET], value) +
                    vec_fma(x[CENTRE], y[OFFSET], vec_fma(sign * x[RADIUS], y[RADIUS], t * tilt));
                /* A clamped t has no gradient outward, and keeps the one that would free it. */
                vec gradient = a * tilt;
                gradient = vec_if_above(zero, gradient * (wanted - t), zero, gradient);
                x[ROW] += gradient;
                y[ROW] = vec_fma(-sign, gradient, y[ROW]);
                x[COST] = vec_fma(size, y[RADIUS], x[COST]);
                x[SIZE] = vec_fma(size, vec_abs(y[CENTRE]), x[SIZE]);
                y[SIZE] = vec_fma(size, vec_abs(x[CENTRE]), y[SIZE]);
                y[COST] = vec_fma(size, x[RADIUS], y[COST]);
            }
            row[v] = value;
        }
    step_entries(m->left, lefts, pitch, pace);
    step_entries(m->right, rights, pitch, pace);
}
