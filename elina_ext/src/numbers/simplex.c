#include "numbers/simplex.h"

/* A rate below this share of the largest is taken for rounding noise, and is no pivot. So is
 * this share of a constraint's excess, if a flip would leave no more. */
#define LEAST_PIVOT 1e-10

el_simplex el_simplex_start(size_t size, const double *w, const el_itv *box, size_t rows,
                            double *numbers, size_t *indices)
{
    el_simplex s = {.size = size, .capacity = rows, .box = box, .x = numbers,
                    .costs = numbers + size, .directions = numbers + 2 * size,
                    .rates = numbers + 3 * size, .table = numbers + 4 * size, .owners = indices,
                    .basics = indices + size, .blocked = SIZE_MAX};
    for (size_t i = 0; i < size; i++) {
        s.x[i] = w[i] >= 0 ? box[i].lo : box[i].hi;
        s.costs[i] = fabs(w[i]);
        s.directions[i] = box[i].lo == box[i].hi ? 0 : w[i] >= 0 ? 1 : -1;
        s.owners[i] = i;
    }
    return s;
}

/* The column that meets the incoming constraint at the least cost, or `size`. Of equals it takes
 * the steepest, which is the most stable. */
static size_t cheapest_column(const el_simplex *s, double least_rate)
{
    double cost = INFINITY, rate = 1;
    size_t best = s->size;
    for (size_t c = 0; c < s->size; c++) {
        /* Only a new best is a branch, as the signs of the rates cannot be guessed. */
        double ours = el_select(s->rates[c] > least_rate, s->costs[c] * rate, NAN);
        double theirs = cost * s->rates[c];
        if (ours <= theirs && (ours < theirs || s->rates[c] > rate)) {
            best = c;
            cost = s->costs[c];
            rate = s->rates[c];
        }
    }
    return best;
}

/* Sends the variable of column c to the other end of its range. The column's cost turns negative,
 * and the coming pivot, which is dearer, makes that up. */
static void flip(el_simplex *s, size_t c, double width)
{
    size_t i = s->owners[c];
    s->x[i] = s->directions[c] > 0 ? s->box[i].hi : s->box[i].lo;
    s->directions[c] = -s->directions[c];
    s->costs[c] = -s->costs[c];
    s->rates[c] = -s->rates[c];
    for (size_t b = 0; b < s->basic_count; b++) {
        double *entry = &s->table[b * s->size + c];
        s->x[s->basics[b]] += width * *entry;
        *entry = -*entry;
    }
}

/* The long-step ratio test: flips each cheapest variable whose whole range gains less than `excess`
 * and takes that off, until a column can gain the rest. Returns it, or `size`. */
static size_t entering_column(el_simplex *s, double *excess)
{
    double largest = 0;
    for (size_t c = 0; c < s->size; c++)
        largest = el_greater(fabs(s->rates[c]), largest);
    size_t c = cheapest_column(s, LEAST_PIVOT * largest);
    while (c < s->size && s->owners[c] < s->size) {
        double width = s->box[s->owners[c]].hi - s->box[s->owners[c]].lo;
        double gain = width * s->rates[c];
        if (!(gain < (1 - LEAST_PIVOT) * *excess))
            break;
        *excess -= gain;
        flip(s, c, width);
        c = cheapest_column(s, LEAST_PIVOT * largest);
    }
    return c;
}

/* Moves along column c until the incoming constraint has gained `excess`, and makes that column the
 * way off the constraint. */
static void pivot(el_simplex *s, size_t c, double excess)
{
    size_t size = s->size;
    const double *restrict rates = s->rates;
    if (s->owners[c] < size) {
        double *row = memset(s->table + s->basic_count * size, 0, size * sizeof *row);
        row[c] = s->directions[c];
        s->basics[s->basic_count++] = s->owners[c];
    }
    double inverse = 1 / rates[c], ratio = s->costs[c] * inverse;
    for (size_t j = 0; j < size; j++)
        s->costs[j] = el_greater(s->costs[j] - ratio * rates[j], 0);
    s->costs[c] = ratio;
    for (size_t b = 0; b < s->basic_count; b++) {
        double *restrict row = s->table + b * size, along = row[c] * inverse;
        s->x[s->basics[b]] += excess * along;
        for (size_t j = 0; j < size; j++)
            row[j] -= along * rates[j];
        row[c] = along;
    }
}

bool el_simplex_add(el_simplex *s, size_t row, const double *normal, double excess)
{
    size_t size = s->size;
    double *restrict rates = s->rates;
    for (size_t c = 0; c < size; c++)
        rates[c] = s->directions[c] == 0 ? 0 : s->directions[c] * normal[s->owners[c]];
    for (size_t b = 0; b < s->basic_count; b++) {
        double weight = normal[s->basics[b]];
        for (size_t c = 0; c < size; c++)
            rates[c] += weight * s->table[b * size + c];
    }
    size_t c = entering_column(s, &excess);
    if (c == size || (s->owners[c] < size && s->basic_count == s->capacity)) {
        s->blocked = size + row;
        return false;
    }
    pivot(s, c, excess);
    s->owners[c] = size + row;
    s->directions[c] = 0;
    return true;
}

/* Brings basic variable b back to the end of its range that it has passed, and leaves it there. */
static bool return_to_box(el_simplex *s, size_t b)
{
    size_t size = s->size, i = s->basics[b];
    double end = el_itv_clamp(s->box[i], s->x[i]), direction = end > s->x[i] ? 1 : -1;
    double *row = s->table + b * size;
    for (size_t c = 0; c < size; c++)
        s->rates[c] = direction * row[c];
    double excess = fabs(end - s->x[i]);
    size_t c = entering_column(s, &excess);
    if (c == size) {
        s->blocked = i;
        return false;
    }
    s->basic_count--;
    s->basics[b] = s->basics[s->basic_count];
    memmove(row, s->table + s->basic_count * size, size * sizeof *row);
    pivot(s, c, excess);
    s->x[i] = end;
    s->owners[c] = i;
    s->directions[c] = direction;
    return true;
}

typedef struct {
    size_t index; /* SIZE_MAX if nothing is broken */
    double excess;
} breach;

static breach furthest_outside(const el_simplex *s, double tolerance)
{
    breach worst = {SIZE_MAX, tolerance};
    for (size_t b = 0; b < s->basic_count; b++) {
        size_t i = s->basics[b];
        double excess = el_greater(s->box[i].lo - s->x[i], s->x[i] - s->box[i].hi);
        if (excess > worst.excess)
            worst = (breach){b, excess};
    }
    return worst;
}

/* Four sums, so that they run side by side. */
EL_INLINE double dot(size_t size, const double *a, const double *b)
{
    double sums[4] = {0};
    size_t i = 0;
    for (; i + 4 <= size; i += 4)
        for (size_t k = 0; k < 4; k++)
            sums[k] += a[i + k] * b[i + k];
    for (; i < size; i++)
        sums[i % 2] += a[i] * b[i];
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

EL_INLINE breach most_broken_of(size_t size, const double *x, el_simplex_rows rows,
                                double tolerance)
{
    breach worst = {SIZE_MAX, tolerance};
    for (size_t r = 0; r < rows.count; r++) {
        double height = dot(size, rows.normals + r * rows.stride, x);
        double excess = -(rows.offsets[r * rows.offset_stride] + height);
        if (excess > worst.excess)
            worst = (breach){r, excess};
    }
    return worst;
}

/* Most of the time of a small programme goes here, so the sizes of neuron groups are unrolled. */
EL_VECTORISED static breach most_broken(const el_simplex *s, el_simplex_rows rows, double tolerance)
{
    switch (s->size) {
    case 2: return most_broken_of(2, s->x, rows, tolerance);
    case 3: return most_broken_of(3, s->x, rows, tolerance);
    case 4: return most_broken_of(4, s->x, rows, tolerance);
    case 6: return most_broken_of(6, s->x, rows, tolerance);
    case 8: return most_broken_of(8, s->x, rows, tolerance);
    default: return most_broken_of(s->size, s->x, rows, tolerance);
    }
}

static bool is_active(const el_simplex *s, size_t row)
{
    for (size_t c = 0; c < s->size; c++)
        if (s->owners[c] == s->size + row)
            return true;
    return false;
}

el_simplex_state el_simplex_solve(el_simplex *s, el_simplex_rows rows, double tolerance,
                                  size_t most_pivots)
{
    for (size_t pivots = 0; s->blocked == SIZE_MAX; pivots++) {
        /* The worst breach goes first. But to search many rows costs more than a pivot, so they
         * wait until the box is met. */
        breach outside = furthest_outside(s, tolerance), row = {SIZE_MAX, 0};
        if (outside.index == SIZE_MAX || rows.count <= s->size)
            row = most_broken(s, rows, outside.excess);
        /* An active row is broken by rounding alone, and then so are the others. */
        bool rows_met = row.index == SIZE_MAX || is_active(s, row.index);
        if (rows_met && outside.index == SIZE_MAX)
            return EL_SIMPLEX_OPTIMAL;
        if (pivots == most_pivots)
            return EL_SIMPLEX_UNFINISHED;
        if (rows_met)
            return_to_box(s, outside.index);
        else
            el_simplex_add(s, row.index, rows.normals + row.index * rows.stride, row.excess);
    }
    return EL_SIMPLEX_INFEASIBLE;
}

size_t el_simplex_multipliers(const el_simplex *s, double reach, size_t *rows, double *multipliers)
{
    size_t count = 0;
    bool ray = s->blocked != SIZE_MAX && reach > 0;
    for (size_t c = 0; c < s->size; c++) {
        double multiplier = s->costs[c] - (ray ? reach * s->rates[c] : 0);
        if (s->owners[c] >= s->size && multiplier > 0) {
            rows[count] = s->owners[c] - s->size;
            multipliers[count++] = multiplier;
        }
    }
    if (ray && s->blocked >= s->size) {
        rows[count] = s->blocked - s->size;
        multipliers[count++] = reach;
    }
    return count;
}
