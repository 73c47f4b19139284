/* y_i = x_i - s, where s = log(sum of exp(x_j)) over a run.
 *
 * Expanded into exp, sum and log it would overflow unless shifted, and the right shift depends on
 * the query. As s is convex, a tangent lies below it. Above it lies the tangent of log, composed
 * with the chords of exp. */
#include "graph/network.h"
#include "numbers/elementary.h"
#include "operators/rank_one.h"

#include <stdlib.h>

/* An expansion's exponentials span at most e^this, which float32 slopes can still follow. */
static const double EXPANDED_SPREAD = 25;

static el_status evaluate(el_workspace *space, const el_node *node, const el_patch *const in[],
                          el_patch *out)
{
    for (size_t first = 0; first < node->size; first += node->fan_in)
        for (size_t lane = 0, end = first + node->fan_in; lane < space->lanes; lane++) {
            double top = -INFINITY, sum = 0;
            for (size_t i = first; i < end; i++)
                top = el_greater(el_patch_get(space, in[0], i, lane), top);
            for (size_t i = first; i < end; i++)
                sum += exp(el_patch_get(space, in[0], i, lane) - top);
            sum = log(sum);
            for (size_t i = first; i < end; i++)
                el_patch_set(space, out, i, lane, el_patch_get(space, in[0], i, lane) - top - sum);
        }
    return EL_OK;
}

static void gradient(el_workspace *space, const el_node *node, const el_patch *const in[],
                     const el_patch *rows, el_patch *out[])
{
    if (!(out[0] = el_patch_whole(space, node->size)))
        return;
    evaluate(space, node, in, out[0]);
    for (size_t first = 0, ahead = 0, cursor = 0; first < node->size; first += node->fan_in) {
        _Alignas(64) char total[EL_SLOT_BYTES] = {0};
        for (size_t i = first; i < first + node->fan_in; i++)
            space->kernel->add(space->lanes, el_patch_next(space, rows, &ahead, (uint32_t)i), total,
                               total);
        for (size_t i = first; i < first + node->fan_in; i++) {
            const void *a = el_patch_next(space, rows, &cursor, (uint32_t)i);
            for (size_t lane = 0; lane < space->lanes; lane++)
                el_patch_set(space, out[0], i, lane,
                             el_load(space->kernel->type, a, lane) -
                                 el_load(space->kernel->type, total, lane) *
                                     exp(el_patch_get(space, out[0], i, lane)));
        }
    }
}

static void depends(const el_site *site, size_t k, bool *wanted)
{
    (void)k;
    memset(wanted, true, site->node->size);
}

/* One run of the source. `powers` encloses exp(x - top); the other two arrays are for work. */
typedef struct {
    size_t count;
    const el_itv *x;
    el_itv *powers, *middles, *later;
    double top;
    el_itv greatest;
} run;

static el_itv power(double x, double top)
{
    el_itv exponent = el_itv_sub(el_itv_point(x), el_itv_point(top));
    el_itv found = el_enclose_exp(exponent.hi);
    /* exp(t - d) >= exp(t) (1 - d) */
    double lost =
        exponent.lo < exponent.hi ? found.lo * el_lesser(exponent.hi - exponent.lo, 1) : 0;
    return (el_itv){el_greater(-(lost - found.lo), 0), found.hi};
}

/* Encloses the greatest of a run. */
static el_itv greatest_of(size_t count, const el_itv *x)
{
    el_itv greatest = x[0];
    for (size_t j = 1; j < count; j++)
        greatest = (el_itv){el_greater(x[j].lo, greatest.lo), el_greater(x[j].hi, greatest.hi)};
    return greatest;
}

/* A runtime subtracts the greatest, takes exponentials, adds them up, and divides or takes a
 * logarithm. Seen as a change of the y of one member x, that is at most this. Other members far
 * below the greatest, as under a mask, have too small a share to matter. */
static double runtime_error(const el_site *site, el_itv greatest, el_itv x)
{
    double largest = el_greater(el_itv_magnitude(greatest), el_itv_magnitude(x));
    return site->runtime ? 0x1p-20 * (largest + (double)site->node->fan_in + 16) : 0;
}

static double end_of(el_itv x, bool upper)
{
    return upper ? x.hi : x.lo;
}

/* Bounds log(sum of exp(x_k) for k != j), with each x_k at one end, from that side. Each sum is
 * shifted by its own greatest term, so that it cannot underflow. */
static void bound_others(const run *r, bool upper, double *found)
{
    size_t first = 0;
    double second = -INFINITY;
    for (size_t j = 1; j < r->count; j++) {
        double x = end_of(r->x[j], upper), top = end_of(r->x[first], upper);
        second = el_greater(el_lesser(x, top), second);
        first = x > top ? j : first;
    }
    double top = end_of(r->x[first], upper);
    el_itv later = {0, 0}, earlier = {0, 0}, without_first = {0, 0};
    for (size_t j = r->count; j-- > 0;) {
        r->later[j] = later;
        later = el_itv_add(later, r->middles[j] = power(end_of(r->x[j], upper), top));
        if (j != first)
            without_first = el_itv_add(without_first, power(end_of(r->x[j], upper), second));
    }
    for (size_t j = 0; j < r->count; earlier = el_itv_add(earlier, r->middles[j++])) {
        el_itv sum = j == first ? without_first : el_itv_add(earlier, r->later[j]);
        el_itv shift = el_itv_point(j == first ? second : top);
        found[j] = end_of(el_itv_add(shift, el_enclose_log(end_of(sum, upper))), upper);
    }
}

/* log(1 + exp(z)) */
static el_itv softplus(double z)
{
    el_itv rest = el_enclose_exp(-fabs(z));
    return el_itv_add(
        el_itv_point(el_greater(z, 0)),
        (el_itv){el_enclose_log1p(rest.lo).lo, el_enclose_log1p(el_lesser(rest.hi, 1)).hi});
}

/* y_j = -softplus(log(sum of the others' exp) - x_j), which rises with x_j and falls with the rest.
 */
static void enclose_range(const el_site *site, const run *r, size_t first)
{
    double *least = (double *)r->powers, *most = least + r->count;
    if (r->count == 1) {
        el_narrow(site, first, site->layer->intercepts[first]);
        return;
    }
    bound_others(r, false, least);
    bound_others(r, true, most);
    for (size_t j = 0; j < r->count; j++) {
        el_itv y = {-softplus(most[j] - r->x[j].lo).hi, -softplus(-(r->x[j].hi - least[j])).lo};
        el_narrow(site, first + j, el_itv_widen(y, runtime_error(site, r->greatest, r->x[j])));
    }
}

/* The intercept with which the slopes .lo lie below s. They stray from its tangent at the middle
 * by little, and that is paid for. With `choose`, it first sets them to the tangent's. */
static double plane_below(el_type type, const run *r, el_itv *slopes, bool choose)
{
    double top = -INFINITY;
    el_itv sum = {0, 0};
    for (size_t j = 0; j < r->count; j++)
        top = el_greater(el_itv_middle(r->x[j]), top);
    for (size_t j = 0; j < r->count; j++)
        sum = el_itv_add(sum, r->middles[j] = power(el_itv_middle(r->x[j]), top));
    double negated = -top - el_enclose_log(sum.lo).lo;
    for (size_t j = 0; j < r->count; j++) {
        el_itv tangent = el_itv_div_positive(r->middles[j], sum);
        double middle = el_itv_middle(r->x[j]), *k = &slopes[j].lo;
        if (choose) {
            *k = tangent.hi;
            el_narrow_slope(type, k, 0, 0);
        }
        double stray = el_greater(tangent.hi - *k, *k - tangent.lo);
        negated += *k * middle + stray * el_greater(r->x[j].hi - middle, middle - r->x[j].lo);
    }
    return -negated;
}

/* Sets the slopes .hi, and returns their intercept. For any g > 0, log S <= g S - 1 - log g, and
 * each g exp(x_j - top) - k_j x_j is greatest at an end. */
static double plane_of_chords(el_type type, const run *r, el_itv *slopes)
{
    double sum = 0;
    for (size_t j = 0; j < r->count; j++)
        sum += el_itv_middle(r->powers[j]);
    double g = 1 / sum, intercept = r->top - 1 - el_enclose_log(g).lo;
    for (size_t j = 0; j < r->count; j++) {
        el_itv x = r->x[j];
        double low = g * power(x.lo, r->top).hi, high = g * r->powers[j].hi, *k = &slopes[j].hi;
        *k = x.hi - x.lo > 0x1p-20 ? (high - low) / (x.hi - x.lo) : high;
        el_narrow_slope(type, k, 0, 0);
        intercept += el_greater(low + -*k * x.lo, high + -*k * x.hi);
    }
    return intercept;
}

/* Over wide ranges it is better to follow one member p: s - x_p = -y_p. */
static double plane_above(const el_site *site, const run *r, size_t first, el_itv *slopes)
{
    double intercept = plane_of_chords(site->type, r, slopes), height = intercept;
    const el_itv *y = site->layer->bounds + first;
    size_t p = 0;
    for (size_t j = 0; j < r->count; j++) {
        height += slopes[j].hi * el_itv_middle(r->x[j]);
        p = y[j].lo > y[p].lo ? j : p;
    }
    if (height <= el_itv_middle(r->x[p]) - y[p].lo)
        return intercept;
    for (size_t j = 0; j < r->count; j++)
        slopes[j].hi = j == p;
    return runtime_error(site, r->greatest, r->x[p]) - y[p].lo;
}

static void enclose_run(const el_site *site, size_t index, el_itv *memory)
{
    el_rank_one state = el_rank_one_of(site);
    size_t count = site->node->fan_in, first = index * count;
    const el_itv *x = site->sources[0]->bounds + first;
    el_itv greatest = greatest_of(count, x);
    run r = {count, x, memory, memory + count, memory + 2 * count, greatest.hi, greatest};
    el_itv *slopes = state.slopes + first, *planes = &state.intercepts[index];
    double magnitude = INFINITY;
    bool bounded = true, parallel = site->layer->relaxation & EL_RELAX_PARALLEL;
    for (size_t j = 0; j < count; j++) {
        bounded &= el_itv_is_bounded(r.x[j]);
        double error = runtime_error(site, greatest, x[j]);
        slopes[j] = (el_itv){0, 0};
        state.shares[first + j] = 1;
        site->layer->intercepts[first + j] = (el_itv){-error, error};
        el_narrow(site, first + j, (el_itv){-INFINITY, error});
    }
    *planes = (el_itv){-INFINITY, INFINITY};
    if (bounded) {
        enclose_range(site, &r, first);
        for (size_t j = 0; j < count; j++)
            r.powers[j] = (el_itv){power(r.x[j].lo, r.top).lo, power(r.x[j].hi, r.top).hi};
        magnitude =
            el_itv_magnitude((el_itv){greatest.lo, r.top + el_enclose_log((double)count).hi});
        planes->hi = plane_above(site, &r, first, slopes);
        for (size_t j = 0; parallel && j < count; j++)
            slopes[j].lo = slopes[j].hi;
        planes->lo = plane_below(site->type, &r, slopes, !parallel);
        *planes = el_itv_meet(*planes, (el_itv){-INFINITY, INFINITY}); /* NaN says nothing */
    }
    el_rank_one_charge(site, index, magnitude);
}

static el_status enclose(const el_site *site)
{
    size_t count = site->node->fan_in;
    el_itv *memory =
        el_workspace_scratch(site->space, EL_SCRATCH_NUMBERS, 3 * count * sizeof *memory);
    for (size_t index = 0; memory && index < site->node->size / count; index++)
        enclose_run(site, index, memory);
    site->layer->one_sided = !(site->layer->relaxation & EL_RELAX_PARALLEL);
    return memory ? EL_OK : EL_ERROR_MEMORY;
}

/* The gap grows with the square of each member's width, weighted by its share. */
static void blame(const el_site *site, size_t neuron, double coefficient,
                  void (*charge)(void *, el_reading, double), void *context)
{
    el_itv x = site->sources[0]->bounds[neuron];
    double share = el_rank_one_of(site).slopes[neuron].hi, radius = (x.hi - x.lo) / 2;
    charge(context, (el_reading){0, (uint32_t)neuron},
           fabs(coefficient) * share * el_lesser(radius * radius / 2, radius));
}

/* The shift of each neuron, and its error. False if the bounds are too wide for exponentials. */
static bool find_shifts(const el_site *site, double *shifts, double *errors)
{
    size_t count = site->node->fan_in;
    for (size_t first = 0; first < site->node->size; first += count) {
        const el_itv *x = site->sources[0]->bounds + first;
        el_itv greatest = greatest_of(count, x);
        if (!(greatest.hi - greatest.lo < EXPANDED_SPREAD))
            return false;
        for (size_t j = first; j < first + count; j++) {
            shifts[j] = -el_itv_middle(greatest);
            errors[j] = runtime_error(site, greatest, x[j - first]);
        }
    }
    return true;
}

/* d - log(sum of exp(d)), for d = x less a constant for each run. */
static el_status add_expansion(const el_node *node, el_network *network, size_t source,
                               size_t *indices, double *numbers)
{
    size_t size = node->size, runs = size / node->fan_in, d = network->count;
    size_t *counting = indices, *strides = counting + size + 1, *owners = strides + size + 1;
    double *shifts = numbers, *errors = shifts + size, *plus = errors + size, *minus = plus + size;
    for (size_t i = 0; i <= size; i++) {
        counting[i] = i;
        strides[i] = i * node->fan_in;
        owners[i] = i / node->fan_in;
    }
    for (size_t i = 0; i < size; i++)
        minus[i] = -(plus[i] = 1);
    el_status status = el_network_add_sparse(network, source, node->grid, counting, counting, plus,
                                             (el_affine){.bias = shifts});
    if (status == EL_OK)
        status = el_network_add_activation(network, d, "Exp", NULL, 0);
    if (status == EL_OK)
        status = el_network_add_sparse(network, d + 1, (el_grid){1, 1, runs}, strides, counting,
                                       plus, (el_affine){0});
    if (status == EL_OK)
        status = el_network_add_activation(network, d + 2, "Log", NULL, 0);
    if (status == EL_OK)
        status = el_network_add_sparse(network, d + 3, node->grid, counting, owners, minus,
                                       (el_affine){.bias_error = errors});
    return status == EL_OK ? el_network_add_sum(network, d, d + 4) : status;
}

static el_status expand(const el_site *site, el_network *network, size_t source)
{
    size_t size = site->node->size;
    size_t *indices = malloc(3 * (size + 1) * sizeof *indices);
    double *numbers = malloc(4 * size * sizeof *numbers);
    el_status status = indices && numbers ? EL_OK : EL_ERROR_MEMORY;
    if (status == EL_OK && find_shifts(site, numbers, numbers + size))
        status = add_expansion(site->node, network, source, indices, numbers);
    free(indices);
    free(numbers);
    return status;
}

static const el_operator el_op_log_softmax = {
    .name = "LogSoftmax", .evaluate = evaluate, .gradient = gradient, .depends = depends,
    .enclose = enclose, .backward = el_rank_one_backward, .forward = el_rank_one_forward,
    .follow = el_rank_one_follow, .blame = blame, .expand = expand,
};

el_status el_network_add_log_softmax(el_network *network, size_t source, size_t members)
{
    return el_rank_one_add(network, &el_op_log_softmax, source, members);
}
