/* Branch and bound over the box, for networks with few inputs.
 *
 * A branch is a box. It starts from its parent's bounds on every neuron, so stable neurons cost
 * nothing. The linear bounds on v then cut away the part in which no open clause can be broken,
 * and the rest is halved. */
#include "domains/blocks.h"
#include "search/influence.h"
#include "search/planes.h"
#include "search/queue.h"
#include "search/search.h"
#include "support/parallel.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH = 4, CLIP_ROUNDS = 3 };

typedef struct {
    el_branch head;
    double *lower, *upper;
    el_itv *known; /* bounds on the neurons of each node in turn */
    bool *open;    /* for each clause */
} branch;

/* One thread's memory. */
typedef struct {
    el_analysis *analyses[EL_TYPE_COUNT];
    size_t *rows;          /* the v of the open clauses */
    double *slopes, *cuts; /* v[rows[k]] <= slopes[k] . x + cuts[k] */
    double *noise;
    double *scores;              /* for each input: what halving it should gain */
    el_itv *clipped, *kept;      /* boxes: of one clause, and round those of all */
    double *points;              /* two for each branch of a batch */
    double *guess, *worst_guess; /* where a clause, and the worst clause, seems most broken */
} desk;

typedef struct {
    el_search_state *search;
    size_t limit, inputs, neurons;
    desk *desks;
} task;

static branch *branch_new(const task *t)
{
    size_t bytes = sizeof(branch) + 2 * t->inputs * sizeof(double) + t->neurons * sizeof(el_itv) +
                   t->search->property->clause_count;
    branch *b = malloc(bytes);
    if (b) {
        *b = (branch){.head = {.bytes = bytes}, .lower = (double *)(b + 1)};
        b->upper = b->lower + t->inputs;
        b->known = (el_itv *)(b->upper + t->inputs);
        b->open = (bool *)(b->known + t->neurons);
    }
    return b;
}

static branch *branch_copy(const task *t, const branch *from)
{
    branch *b = branch_new(t);
    if (b)
        memcpy(b + 1, from + 1, from->head.bytes - sizeof *from);
    return b;
}

/* Analyses a branch, and stores the bounds in it. */
static el_status analyse(const task *t, desk *at, branch *b, el_type type)
{
    const el_network *network = t->search->network;
    el_options options = t->search->options;
    options.threads = 1;
    el_status status =
        at->analyses[type] ? EL_OK : el_analysis_make(network, &options, type, &at->analyses[type]);
    if (status != EL_OK)
        return status;
    el_analysis *analysis = at->analyses[type];
    el_analysis_start(analysis, b->lower, b->upper);
    el_itv *known = b->known;
    for (size_t n = 1; status == EL_OK && n < network->count; known += network->nodes[n++]->size)
        status = el_analysis_step(analysis, known);
    known = b->known;
    for (size_t n = 1; status == EL_OK && n < network->count && n < analysis->overflowed; n++) {
        memcpy(known, analysis->layers[n].bounds, network->nodes[n]->size * sizeof *known);
        known += network->nodes[n]->size;
    }
    return status;
}

/* Linear bounds on the rows first to first + count - 1, which fit one block. */
static el_status bound_rows(const task *t, desk *at, el_analysis *analysis, size_t first,
                            size_t count)
{
    el_walker *walker = &analysis->walkers[0];
    size_t last = el_search_last(t->search);
    uint32_t neurons[EL_MAX_LANES];
    for (size_t k = 0; k < count; k++)
        neurons[k] = (uint32_t)at->rows[first + k];
    el_walk_begin(walker, last, count);
    walker->measure = true;
    el_status status =
        el_walk_add(walker, last, el_unit_rows(&walker->space, neurons, count, false));
    if (status == EL_OK)
        status = el_walk(walker, 0);
    const el_patch *rows = walker->rows[0];
    for (size_t k = 0; status == EL_OK && k < count; k++) {
        double *slopes = at->slopes + (first + k) * t->inputs;
        at->cuts[first + k] = walker->constant[k];
        at->noise[first + k] = walker->noise[k];
        memset(slopes, 0, t->inputs * sizeof *slopes);
        for (size_t s = 0; walker->constant[k] < INFINITY && s < rows->count; s++)
            slopes[rows->neurons[s]] = el_patch_get(&walker->space, rows, s, k);
    }
    return status;
}

/* Bounds slopes . x + cut from above, on a box. */
static double greatest(size_t size, const double *slopes, double cut, const el_itv *box)
{
    for (size_t i = 0; i < size; i++)
        cut += slopes[i] * (slopes[i] > 0 ? box[i].hi : box[i].lo);
    return cut;
}

/* Shrinks at->clipped, keeping every point at which the rows first to end are all >= 0. Returns
 * false if there is none. At such a point no input can cost a row more than the row's slack. */
static bool clip(const task *t, desk *at, size_t first, size_t end)
{
    el_itv *box = at->clipped;
    for (int round = 0; round < (end - first > 1 ? CLIP_ROUNDS : 1); round++)
        for (size_t k = first; k < end; k++) {
            const double *slopes = at->slopes + k * t->inputs;
            double slack = greatest(t->inputs, slopes, at->cuts[k], box);
            if (slack < 0)
                return false;
            for (size_t i = 0; slack < INFINITY && i < t->inputs; i++) {
                if (slopes[i] > 0)
                    box[i].lo = fmax(box[i].lo, -(slack / slopes[i] - box[i].hi));
                else if (slopes[i] < 0)
                    box[i].hi = fmin(box[i].hi, box[i].lo + slack / -slopes[i]);
            }
        }
    return true;
}

/* What is left of a branch after one analysis. */
typedef struct {
    bool open;
    size_t row;   /* the most hopeful row of the worst open clause, as a place in the desk's rows */
    double bound; /* on that row */
} leftover;

/* Closes the clauses that the linear bounds prove, and shrinks the box to what the others need. */
static leftover close_clauses(const task *t, desk *at, branch *b, const el_analysis *analysis)
{
    const el_itv *box = analysis->layers[0].bounds;
    const el_itv *v = analysis->layers[el_search_last(t->search)].bounds;
    leftover left = {.bound = -INFINITY};
    for (size_t c = 0, first = 0; c < t->search->property->clause_count; c++) {
        if (!b->open[c])
            continue;
        el_clause clause = el_search_clause(t->search, c);
        size_t end = first + clause.end - clause.first, row = first;
        double least = INFINITY;
        for (size_t k = first; k < end; k++) {
            double bound = greatest(t->inputs, at->slopes + k * t->inputs, at->cuts[k], box);
            bound = fmin(bound, v[at->rows[k]].hi);
            row = bound < least ? k : row;
            least = fmin(least, bound);
        }
        for (size_t i = 0; i < t->inputs; i++) {
            at->clipped[i] = (el_itv){b->lower[i], b->upper[i]};
            at->guess[i] = at->slopes[row * t->inputs + i] > 0 ? b->upper[i] : b->lower[i];
        }
        el_planes planes = {end - first, t->inputs, at->slopes + first * t->inputs,
                            at->cuts + first};
        b->open[c] = !(least < 0) && clip(t, at, first, end) &&
                     !(planes.count > 1 && el_planes_exclude(planes, at->clipped, at->guess));
        first = end;
        for (size_t i = 0; b->open[c] && i < t->inputs; i++)
            at->kept[i] = !left.open ? at->clipped[i]
                                     : (el_itv){fmin(at->kept[i].lo, at->clipped[i].lo),
                                                fmax(at->kept[i].hi, at->clipped[i].hi)};
        if (b->open[c] && least >= left.bound) {
            left = (leftover){true, row, least};
            memcpy(at->worst_guess, at->guess, t->inputs * sizeof *at->guess);
        }
    }
    for (size_t i = 0; left.open && i < t->inputs; i++) {
        b->lower[i] = at->kept[i].lo;
        b->upper[i] = at->kept[i].hi;
    }
    return left;
}

static el_status bound_branch(const task *t, desk *at, branch *b, el_type type, leftover *left)
{
    *left = (leftover){true, EL_NONE, INFINITY};
    el_status status = analyse(t, at, b, type);
    if (status != EL_OK || at->analyses[type]->overflowed != EL_NONE)
        return status;
    el_analysis *analysis = at->analyses[type];
    size_t count = 0, most = analysis->kernel->max_lanes;
    for (size_t c = 0; c < t->search->property->clause_count; c++) {
        el_clause clause = el_search_clause(t->search, c);
        for (size_t r = clause.first; b->open[c] && r < clause.end; r++)
            at->rows[count++] = r;
    }
    for (size_t first = 0; status == EL_OK && first < count; first += most)
        status = bound_rows(t, at, analysis, first, count - first < most ? count - first : most);
    if (status == EL_OK)
        *left = close_clauses(t, at, b, analysis);
    return status;
}

static double middle(const branch *b, size_t input)
{
    return b->lower[input] / 2 + b->upper[input] / 2;
}

/* The input with the best score among those that can be halved, or EL_NONE. */
static size_t choose_input(const task *t, const desk *at, const branch *b)
{
    size_t best = EL_NONE;
    for (size_t i = 0; i < t->inputs; i++)
        if (b->lower[i] < middle(b, i) && middle(b, i) < b->upper[i] &&
            (best == EL_NONE || at->scores[i] > at->scores[best]))
            best = i;
    return best;
}

/* Bounds a branch. If it stays open, *input is where to halve it, and `points` gets two guesses
 * at a counterexample. */
static el_status examine(const task *t, desk *at, branch *b, bool *open, size_t *input,
                         double *points)
{
    el_precision precision = t->search->options.precision;
    el_type type = el_first_type(precision, t->inputs, b->lower, b->upper);
    leftover left;
    el_status status = bound_branch(t, at, b, type, &left);
    if (status == EL_OK && left.open && type == EL_SINGLE && precision == EL_AUTO &&
        (at->analyses[type]->strained || left.bound < at->noise[left.row])) {
        type = EL_DOUBLE;
        status = bound_branch(t, at, b, type, &left);
    }
    *open = left.open;
    *input = EL_NONE;
    if (status != EL_OK || !left.open || left.row == EL_NONE)
        return status;
    const double *slopes = at->slopes + left.row * t->inputs;
    for (size_t i = 0; i < t->inputs; i++) {
        points[i] = middle(b, i);
        points[t->inputs + i] = at->worst_guess[i];
        at->scores[i] = (fabs(slopes[i]) + 0x1p-100) * (b->upper[i] - b->lower[i]);
    }
    status = el_add_influence(at->analyses[type], (uint32_t)at->rows[left.row], b->lower, b->upper,
                              at->scores);
    *input = choose_input(t, at, b);
    return status;
}

static el_status expand(void *context, el_queue *queue, el_branch **branches, size_t count,
                        size_t worker)
{
    const task *t = context;
    desk *at = &t->desks[worker];
    branch *left[BATCH];
    size_t inputs[BATCH], left_count = 0;
    bool stuck = false;
    for (size_t k = 0; k < count; k++) {
        bool open;
        left[left_count] = (branch *)branches[k];
        el_status status = examine(t, at, left[left_count], &open, &inputs[left_count],
                                   at->points + 2 * left_count * t->inputs);
        if (status != EL_OK)
            return status;
        stuck |= open && inputs[left_count] == EL_NONE;
        left_count += open;
    }
    double nearness[2 * BATCH];
    el_status status = el_search_try(t->search, 2 * left_count, at->points, nearness);
    if (stuck || t->search->found || t->search->branches > t->limit) {
        el_queue_give_up(queue);
        return status;
    }
    t->search->branches += 2 * left_count;
    for (size_t k = 0; status == EL_OK && k < 2 * left_count; k++) {
        const branch *whole = left[k / 2];
        branch *half = branch_copy(t, whole);
        if (half) {
            (k % 2 ? half->lower : half->upper)[inputs[k / 2]] = middle(whole, inputs[k / 2]);
            half->head.urgency = fmax(nearness[k / 2 * 2], nearness[k / 2 * 2 + 1]);
        }
        status = el_queue_add(queue, (el_branch *)half);
    }
    return status;
}

static branch *root(const task *t)
{
    const el_search_state *search = t->search;
    branch *b = branch_new(t);
    if (!b)
        return NULL;
    for (size_t i = 0; i < t->inputs; i++) {
        el_itv range = el_input_range(&search->options, search->lower[i], search->upper[i]);
        b->lower[i] = range.lo;
        b->upper[i] = range.hi;
    }
    for (size_t i = 0; i < t->neurons; i++)
        b->known[i] = (el_itv){-INFINITY, INFINITY};
    for (size_t c = 0; c < search->property->clause_count; c++)
        b->open[c] = !search->outcome->proved[c];
    return b;
}

static bool furnish(desk *at, size_t inputs, size_t rows)
{
    *at = (desk){.rows = calloc(rows, sizeof(size_t)),
                 .slopes = calloc(rows * inputs, sizeof(double)),
                 .cuts = calloc(rows, sizeof(double)),
                 .noise = calloc(rows, sizeof(double)),
                 .scores = calloc(inputs, sizeof(double)),
                 .clipped = calloc(inputs, sizeof(el_itv)),
                 .kept = calloc(inputs, sizeof(el_itv)),
                 .points = calloc(2 * BATCH * inputs, sizeof(double)),
                 .guess = calloc(inputs, sizeof(double)),
                 .worst_guess = calloc(inputs, sizeof(double))};
    return at->rows && at->slopes && at->cuts && at->noise && at->scores && at->clipped &&
           at->kept && at->points && at->guess && at->worst_guess;
}

static void clear(desk *at)
{
    for (int type = 0; type < EL_TYPE_COUNT; type++)
        el_analysis_free(at->analyses[type]);
    void *parts[] = {at->rows,    at->slopes, at->cuts,   at->noise, at->scores,
                     at->clipped, at->kept,   at->points, at->guess, at->worst_guess};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        free(parts[i]);
}

el_status el_split_inputs(el_search_state *search, size_t limit)
{
    const el_network *network = search->network;
    size_t threads = el_thread_count(&search->options);
    task t = {search, limit, network->nodes[0]->size, 0, calloc(threads, sizeof(desk))};
    for (size_t n = 1; n < network->count; n++)
        t.neurons += network->nodes[n]->size;
    bool ready = t.desks, closed = false;
    for (size_t i = 0; ready && i < threads; i++)
        ready = furnish(&t.desks[i], t.inputs, network->nodes[el_search_last(search)]->size);
    el_status status =
        ready ? el_queue_run((el_branch *)root(&t), threads, BATCH, expand, &t, &closed)
              : EL_ERROR_MEMORY;
    for (size_t c = 0; closed && c < search->property->clause_count; c++)
        search->outcome->proved[c] = true;
    for (size_t i = 0; t.desks && i < threads; i++)
        clear(&t.desks[i]);
    free(t.desks);
    return status;
}
