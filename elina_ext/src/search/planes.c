/* The dual simplex method maximises t, where plane k is t + slack k and slacks are >= 0. It runs in
 * plain arithmetic and only proposes weights; greatest_sum checks them. */
#include "search/planes.h"

#include <math.h>
#include <stdlib.h>

static const double TOLERANCE = 1e-11;

/* A coordinate (index < size), or the slack of plane index - size. */
typedef struct {
    size_t index;
    el_itv range;
    double value;
} variable;

/* entries[r][c] is how fast basic[r] moves with free[c]. Row 0 is t, which stays basic. Each free
 * variable rests at the end of its range that raises t. */
typedef struct {
    size_t rows, columns;
    double *entries;
    variable *basic, *free;
} tableau;

static double height(el_planes planes, size_t k, const variable *x)
{
    double sum = planes.cuts[k];
    for (size_t i = 0; i < planes.size; i++)
        sum += planes.slopes[k * planes.size + i] * x[i].value;
    return sum;
}

/* Starts at the top of the first finite plane. Infinite ones are left out. */
static void start(tableau *t, el_planes planes, const el_itv *box)
{
    size_t size = planes.size;
    for (size_t k = 0; k < planes.count; k++) {
        if (!isfinite(planes.cuts[k]))
            continue;
        const double *slopes = planes.slopes + k * size;
        double *row = t->entries + t->rows * t->columns;
        bool first = t->rows == 0;
        for (size_t i = 0; i < size; i++) {
            row[i] = first ? slopes[i] : slopes[i] - t->entries[i];
            if (first)
                t->free[i] = (variable){i, box[i], slopes[i] > 0 ? box[i].hi : box[i].lo};
        }
        row[size] = first ? -1 : 1;
        variable slack = {size + k, {0, INFINITY}, 0};
        if (first)
            t->free[size] = slack;
        slack.value = height(planes, k, t->free) - (first ? 0 : t->basic[0].value);
        t->basic[t->rows++] = slack;
    }
}

/* The row whose variable is furthest outside its range, or 0. */
static size_t leaving(const tableau *t)
{
    size_t worst = 0;
    double most = 0;
    for (size_t r = 1; r < t->rows; r++) {
        variable v = t->basic[r];
        double outside = fmax(v.range.lo - v.value, v.value - v.range.hi);
        worst = outside > most ? r : worst;
        most = fmax(most, outside);
    }
    return worst;
}

/* The column that moves a row's variable the way of `needed` at the least cost in t, or none. */
static size_t entering(const tableau *t, const double *row, double needed)
{
    size_t best = t->columns;
    double least = INFINITY, largest = 0;
    for (size_t c = 0; c < t->columns; c++)
        largest = fmax(largest, fabs(row[c]));
    for (size_t c = 0; c < t->columns; c++) {
        variable v = t->free[c];
        bool can_move = (row[c] > 0) == (needed > 0) ? v.value < v.range.hi : v.value > v.range.lo;
        if (can_move && fabs(row[c]) > TOLERANCE * largest &&
            fabs(t->entries[c] / row[c]) < least) {
            least = fabs(t->entries[c] / row[c]);
            best = c;
        }
    }
    return best;
}

/* Brings the variable of row r back to its range, and frees it. False if nothing can. */
static bool exchange(tableau *t, size_t r)
{
    double *row = t->entries + r * t->columns;
    variable out = t->basic[r];
    double end = el_itv_clamp(out.range, out.value);
    size_t c = entering(t, row, end - out.value);
    if (c == t->columns)
        return false;
    double pivot = row[c], step = (end - out.value) / pivot;
    for (size_t j = 0; j < t->columns; j++)
        row[j] = (j == c ? 1 : -row[j]) / pivot;
    for (size_t other = 0; other < t->rows; other++) {
        double *entries = t->entries + other * t->columns, rate = entries[c];
        if (other == r || rate == 0)
            continue;
        t->basic[other].value += rate * step;
        entries[c] = 0;
        for (size_t j = 0; j < t->columns; j++)
            entries[j] += rate * row[j];
    }
    t->basic[r] = t->free[c];
    t->basic[r].value += step;
    t->free[c] = (variable){out.index, out.range, end};
    return true;
}

/* Bounds the sum of the planes with positive weights from above, on the box. The sum is linear in
 * each input, and each rounding errs upward. NaN says nothing. */
static double greatest_sum(el_planes planes, const double *weights, const el_itv *box)
{
    double total = 0;
    for (size_t k = 0; k < planes.count; k++)
        total += weights[k] > 0 ? weights[k] * planes.cuts[k] : 0;
    for (size_t i = 0; i < planes.size; i++) {
        double at_lo = 0, at_hi = 0;
        for (size_t k = 0; k < planes.count; k++)
            if (weights[k] > 0) {
                at_lo += weights[k] * (planes.slopes[k * planes.size + i] * box[i].lo);
                at_hi += weights[k] * (planes.slopes[k * planes.size + i] * box[i].hi);
            }
        total += isunordered(at_lo, at_hi) ? NAN : fmax(at_lo, at_hi);
    }
    return total;
}

static bool solve(tableau *t, el_planes planes, const el_itv *box, double *weights, double *point)
{
    start(t, planes, box);
    if (!t->rows)
        return false;
    for (size_t left = 4 * (t->rows + t->columns), r; left && (r = leaving(t)) && exchange(t, r);)
        left--;
    for (size_t c = 0; c < t->columns; c++)
        if (t->free[c].index < planes.size)
            point[t->free[c].index] = t->free[c].value;
        else
            weights[t->free[c].index - planes.size] = fmin(-t->entries[c], 1);
    for (size_t r = 1; r < t->rows; r++)
        if (t->basic[r].index < planes.size)
            point[t->basic[r].index] = t->basic[r].value;
    return greatest_sum(planes, weights, box) < 0;
}

bool el_planes_exclude(el_planes planes, const el_itv *box, double *point)
{
    if (!el_planes_fit(planes.count, planes.size))
        return false;
    size_t columns = planes.size + 1;
    double *weights = calloc(planes.count * (columns + 1), sizeof *weights);
    variable *variables = malloc((planes.count + columns) * sizeof *variables);
    bool excluded =
        weights && variables &&
        solve(&(tableau){0, columns, weights + planes.count, variables + columns, variables},
              planes, box, weights, point);
    free(weights);
    free(variables);
    return excluded;
}
