/* A tighter bound on a first layer of hinges, such as ReLUs, that each read few inputs.
 *
 * A chord bounds a hinge over the range of its input. Over the box itself there is a lower roof,
 * which meets the hinge at every corner (Anderson et al., "Strong mixed-integer programming
 * formulations for trained neural networks"). Write the box as lo + width * t, with t in [0, 1].
 * For d >= 0 and any order of the inputs, with partial sums s[i] = s[0] + d[1] + ... + d[i],
 *
 *     max(s[0] + d . t, 0)  <=  max(s[0], 0) + sum of t[i] * clamp(s[i], 0, d[i]).
 *
 * Each step takes the order that is tightest at a point t, which gives a plane above the clause's
 * bound, and moves t uphill. A sum of such planes that is negative on the box proves the clause.
 * As t >= 0, rounding any coefficient up keeps a plane above. */
#include "search/envelope.h"

#include "domains/blocks.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

/* A roof gains little on a hinge that reads more inputs, and sorting them costs more. */
enum { MAX_FAN_IN = 32 };
/* Steps in the first and the last epoch. What 2,000 steps do not prove is left to branching. */
enum { FIRST_EPOCH = 32, LAST_EPOCH = 1024 };
/* The first step, as a share of the box. */
static const double PACE = 0.3;

typedef struct {
    uint32_t input;
    double slope;
} term;

/* A term of the bound: max(intercept + terms . t, 0) if convex, and otherwise min of the same. */
typedef struct {
    bool convex;
    double intercept;
    size_t count;
    term *terms;
} hinge;

/* intercept + slopes . t */
typedef struct {
    double intercept, *slopes;
} plane;

typedef struct {
    el_analysis *analysis;
    size_t node, affine; /* the activation, and its source */
    size_t inputs;       /* the size of the box that this reads */
    const el_itv *box;
    plane base;
    hinge *hinges;
    term *terms;
    size_t hinge_count;
} bound;

/* Bounds factor * (weights . x + z) from above by a plane in t, for z in `offset`. The slopes go to
 * terms[].slope, and the intercept is returned. */
static double scaled(const bound *b, el_itv factor, el_itv offset, size_t count,
                     const term *weights, term *terms)
{
    for (size_t i = 0; i < count; i++) {
        el_itv x = b->box[weights[i].input];
        el_itv step = el_itv_product(weights[i].slope, x.hi - x.lo);
        offset = el_itv_add(offset, el_itv_product(weights[i].slope, x.lo));
        terms[i] = (term){weights[i].input, el_greater(el_itv_scale(step, factor.lo).hi,
                                                       el_itv_scale(step, factor.hi).hi)};
    }
    return el_greater(el_itv_scale(offset, factor.lo).hi, el_itv_scale(offset, factor.hi).hi);
}

/* Adds a times one neuron of the activation to the bound: a line to the base, and for a hinge the
 * difference of its second line from that one. */
static void add_neuron(bound *b, uint32_t neuron, double a, size_t count, const term *weights)
{
    const el_node *node = b->analysis->network->nodes[b->node];
    const el_layer *source = &b->analysis->layers[b->affine];
    el_function f = node->op->function(node, neuron);
    el_itv domain = source->bounds[neuron], offset = source->intercepts[neuron];
    el_line lines[2];
    bool bends = el_hinge(f, domain, lines);
    double error =
        b->analysis->options.float32_runtime ? node->op->runtime_error(node, neuron, domain) : 0;
    for (int k = 0; bends && !(a > 0) && k < 2; k++)
        lines[k].intercept = el_intercepts(f, lines[k].slope, domain).lo;
    if (!bends) {
        el_relaxation relaxed = el_relax(f, 0, domain);
        lines[0] = a > 0 ? relaxed.above : relaxed.below;
    }
    for (int k = 0; k <= bends; k++)
        lines[k].intercept = a > 0 ? lines[k].intercept + error : -(error - lines[k].intercept);

    term first[MAX_FAN_IN];
    double intercept = scaled(b, el_itv_product(a, lines[0].slope), offset, count, weights, first) +
                 a * lines[0].intercept;
    b->base.intercept += intercept;
    for (size_t i = 0; i < count; i++)
        b->base.slopes[first[i].input] += first[i].slope;
    if (!bends)
        return;
    hinge *h = &b->hinges[b->hinge_count];
    *h = (hinge){.convex = a > 0,
                 .count = count,
                 .terms =
                     b->terms + b->hinge_count++ * b->analysis->network->nodes[b->affine]->fan_in};
    h->intercept = scaled(b, el_itv_product(a, lines[1].slope), offset, count, weights, h->terms) +
             a * lines[1].intercept - intercept;
    for (size_t i = 0; i < count; i++)
        h->terms[i].slope -= first[i].slope;
}

/* Adds the neurons of one block. A row through the affine node gives a neuron's weights rounded up,
 * and minus that row gives them rounded down. *exact is cleared unless the two agree. */
static el_status add_block(bound *b, el_workspace *space, size_t count, const uint32_t *neurons,
                           const double *coefficients, bool *exact)
{
    el_site site = el_site_of(b->analysis, b->affine, space, EL_NONE);
    el_workspace_reset(space, 2 * count);
    el_patch *units = el_unit_rows(space, neurons, count, true), *rows = NULL;
    if (units)
        site.node->op->backward(&site, units, &rows, NULL);
    for (size_t lane = 0; rows && lane < count; lane++) {
        term weights[MAX_FAN_IN];
        size_t used = 0;
        for (size_t s = 0; s < rows->count; s++) {
            double weight = el_patch_get(space, rows, s, lane);
            *exact &= weight == -el_patch_get(space, rows, s, count + lane);
            if (weight != 0)
                weights[used++] = (term){rows->neurons[s], weight};
        }
        add_neuron(b, neurons[lane], coefficients[lane], used, weights);
    }
    return rows ? EL_OK : EL_ERROR_MEMORY;
}

/* Adds to `p` a plane above a convex hinge, the lowest at t. An input with a negative slope is
 * read as 1 - t. */
static void add_roof(plane *p, const hinge *h, const double *t)
{
    term sorted[MAX_FAN_IN];
    double heights[MAX_FAN_IN], sum = h->intercept;
    for (size_t i = 0; i < h->count; i++) {
        term next = h->terms[i];
        double height = next.slope < 0 ? 1 - t[next.input] : t[next.input];
        size_t at = i;
        for (; at > 0 && heights[at - 1] < height; at--) {
            heights[at] = heights[at - 1];
            sorted[at] = sorted[at - 1];
        }
        heights[at] = height;
        sorted[at] = next;
        sum += el_lesser(next.slope, 0);
    }
    p->intercept += el_greater(sum, 0);
    for (size_t i = 0; i < h->count; i++) {
        sum += fabs(sorted[i].slope);
        double rise = el_itv_clamp((el_itv){0, fabs(sorted[i].slope)}, sum);
        p->intercept += sorted[i].slope < 0 ? rise : 0;
        p->slopes[sorted[i].input] += sorted[i].slope < 0 ? -rise : rise;
    }
}

/* Sets `p` to a plane above the bound, the lowest at t, and returns about its height there. */
static double touch(const bound *b, const double *t, plane *p)
{
    p->intercept = b->base.intercept;
    memcpy(p->slopes, b->base.slopes, b->inputs * sizeof *p->slopes);
    for (const hinge *h = b->hinges; h < b->hinges + b->hinge_count; h++) {
        if (h->convex) {
            add_roof(p, h, t);
            continue;
        }
        double height = h->intercept;
        for (size_t i = 0; i < h->count; i++)
            height += h->terms[i].slope * t[h->terms[i].input];
        p->intercept += height < 0 ? h->intercept : 0;
        for (size_t i = 0; height < 0 && i < h->count; i++)
            p->slopes[h->terms[i].input] += h->terms[i].slope;
    }
    double height = p->intercept;
    for (size_t i = 0; i < b->inputs; i++)
        height += p->slopes[i] * t[i];
    return height;
}

/* AdaGrad on t, in epochs of doubling length, each with a sum of planes of its own. It ends early
 * at a point where the bound is positive, as no plane can then be negative. */
static bool climb(const bound *b, double *memory)
{
    double *t = memory, *squares = t + b->inputs;
    plane p = {0, squares + b->inputs}, sum = {0, squares + 2 * b->inputs};
    for (size_t i = 0; i < b->inputs; i++)
        t[i] = 0.5;
    for (size_t epoch = FIRST_EPOCH; epoch <= LAST_EPOCH; epoch *= 2) {
        sum.intercept = 0;
        memset(sum.slopes, 0, b->inputs * sizeof *sum.slopes);
        for (size_t step = 0; step < epoch; step++) {
            if (!(touch(b, t, &p) < 0) || el_stop_reached(b->analysis->options.stop))
                return false;
            double greatest = sum.intercept += p.intercept;
            for (size_t i = 0; i < b->inputs; i++) {
                sum.slopes[i] += p.slopes[i];
                greatest += el_greater(0, sum.slopes[i]);
                squares[i] += p.slopes[i] * p.slopes[i];
                t[i] = el_itv_clamp((el_itv){0, 1},
                                    t[i] + PACE * p.slopes[i] / sqrt(squares[i] + 0x1p-900));
            }
            if (greatest < 0)
                return !fetestexcept(FE_OVERFLOW | FE_INVALID);
        }
    }
    return false;
}

/* The first activation that reads an affine map of a box with several terms, but few; or EL_NONE.
 */
static size_t first_layer(const el_network *network)
{
    for (size_t n = 1; n < network->count; n++) {
        const el_node *source = network->nodes[network->nodes[n]->sources[0]];
        if (network->nodes[n]->op->function && source->op && source->box_is_best &&
            !source->rescales && source->fan_in <= MAX_FAN_IN)
            return n;
    }
    return EL_NONE;
}

/* Builds the bound from lane 0 of a walk that stopped at the activation. */
static el_status gather(bound *b, const el_walk *walk, bool *exact)
{
    const el_patch *rows = walk->rows[b->node];
    el_workspace space = {.kernel = walk->space->kernel};
    size_t most = space.kernel->max_lanes / 2;
    el_status status = EL_OK;
    b->base.intercept = walk->constants.upper[0];
    for (size_t first = 0; status == EL_OK && first < rows->count; first += most) {
        size_t count = rows->count - first < most ? rows->count - first : most;
        double coefficients[EL_MAX_LANES];
        for (size_t s = 0; s < count; s++)
            coefficients[s] = el_patch_get(walk->space, rows, first + s, 0);
        status = add_block(b, &space, count, rows->neurons + first, coefficients, exact);
    }
    el_workspace_free(&space);
    return status;
}

el_status el_try_envelope(el_problem *problem, bool *proved)
{
    const el_network *network = problem->network;
    el_walk *walk = &problem->optimisers[0].walk;
    bound b = {.analysis = problem->analysis, .node = first_layer(network)};
    if (b.node == EL_NONE)
        return EL_OK;
    b.affine = network->nodes[b.node]->sources[0];
    const el_node *affine = network->nodes[b.affine];
    const el_layer *box = &problem->analysis->layers[affine->sources[0]];
    el_status status = el_optimiser_start_walk(&problem->optimisers[0]);
    if (status == EL_OK)
        status = el_walk_run(walk, b.node);
    const el_patch *rows = walk->rows[b.node];
    if (status != EL_OK || !rows || !isfinite(walk->constants.upper[0]) || box->unbounded ||
        problem->analysis->layers[b.affine].unbounded)
        return status;
    b.inputs = affine->source_sizes[0];
    b.box = box->bounds;
    b.hinges = calloc(rows->count + 1, sizeof *b.hinges);
    b.terms = calloc(rows->count * affine->fan_in + 1, sizeof *b.terms);
    b.base.slopes = calloc(5 * b.inputs, sizeof(double));
    bool exact = true;
    status = b.hinges && b.terms && b.base.slopes ? gather(&b, walk, &exact) : EL_ERROR_MEMORY;
    *proved = status == EL_OK && exact && b.hinge_count && climb(&b, b.base.slopes + b.inputs);
    free(b.hinges);
    free(b.terms);
    free(b.base.slopes);
    return status;
}
