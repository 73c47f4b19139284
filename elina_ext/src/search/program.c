/* Each row comes from two walks, for its neuron and for minus that, which hand over their
 * coefficient on every open neuron that they meet. The first walk gives the weights, and the second
 * differs from minus those by so little that the offset can take the difference. */
#include "search/program.h"

#include "domains/blocks.h"
#include "domains/walk.h"
#include "graph/rounding.h"

#include <stdlib.h>

static bool has_open_relaxation(const el_site *site)
{
    bool open = false;
    for (size_t k = 0; site->node->op->depends && !open && k < site->node->source_count; k++) {
        bool *wanted = calloc(site->node->source_sizes[k], 1);
        if (wanted)
            site->node->op->depends(site, k, wanted);
        open = !wanted || memchr(wanted, true, site->node->source_sizes[k]);
        free(wanted);
    }
    return open;
}

size_t el_count_open_neurons(el_analysis *analysis)
{
    size_t count = 0;
    if (analysis->spoiled != EL_NONE || analysis->layers[0].unbounded ||
        !el_region_is_box(analysis->region))
        return SIZE_MAX;
    for (size_t n = 1; n < analysis->network->count; n++) {
        el_site site = el_site_of(analysis, n, NULL, EL_NONE);
        const el_boxwise *boxwise = site.node->op->boxwise;
        if (site.layer->unbounded || (!boxwise && has_open_relaxation(&site)))
            return SIZE_MAX;
        for (size_t i = 0; boxwise && i < site.node->size; i++)
            count += boxwise->readings(&site, i, NULL) > 0;
    }
    return count;
}

/* Lists the open neurons, and returns how many readings they have. With `read` it lists those too,
 * as rows. */
static size_t list_open(el_program *p, el_analysis *analysis, el_reading *found, el_row *read)
{
    size_t count = p->open_count = 0;
    for (size_t n = 1; n < analysis->network->count; n++) {
        el_site site = el_site_of(analysis, n, NULL, EL_NONE);
        const el_boxwise *boxwise = site.node->op->boxwise;
        for (uint32_t i = 0; boxwise && i < site.node->size; i++) {
            size_t arity = boxwise->readings(&site, i, NULL);
            if (arity && read) {
                boxwise->readings(&site, i, found);
                p->open[p->open_count] =
                    (el_open_neuron){n, i, count, count + arity, site.layer->bounds[i],
                                     site.runtime ? boxwise->runtime_error(&site, i) : 0};
                for (size_t k = 0; k < arity; k++)
                    read[count + k] = (el_row){.node = site.node->sources[found[k].source],
                                               .neuron = found[k].neuron, .first = count + k};
            }
            p->open_count += arity > 0;
            count += arity;
        }
    }
    return count;
}

static int compare(const void *left, const void *right)
{
    const el_row *a = left, *b = right;
    return a->node != b->node ? (a->node > b->node) - (a->node < b->node)
                              : (a->neuron > b->neuron) - (a->neuron < b->neuron);
}

/* One row for each neuron that is read, in the order of the network, and then one for each v. */
static el_status list_rows(el_program *p, el_analysis *analysis, size_t v_count, const uint32_t *v)
{
    size_t count = list_open(p, analysis, NULL, NULL);
    el_reading *found = malloc((count + 1) * sizeof *found);
    p->open = malloc((p->open_count + 1) * sizeof *p->open);
    p->rows = malloc((count + v_count) * sizeof *p->rows);
    p->arguments = malloc((count + 1) * sizeof *p->arguments);
    bool ready = found && p->open && p->rows && p->arguments;
    if (ready) {
        list_open(p, analysis, found, p->rows);
        qsort(p->rows, count, sizeof *p->rows, compare);
        for (size_t at = 0; at < count; at++) {
            el_row row = p->rows[at];
            if (!at || compare(&row, &p->rows[p->row_count - 1]))
                p->rows[p->row_count++] = row;
            p->arguments[row.first] = (uint32_t)p->row_count - 1;
        }
        for (size_t k = 0; k < v_count; k++)
            p->rows[p->row_count++] = (el_row){.node = el_last_node(p->network), .neuron = v[k]};
    }
    free(found);
    return ready ? EL_OK : EL_ERROR_MEMORY;
}

typedef struct {
    el_program *program;
    const el_workspace *space;
    double *taken; /* [variable][EL_BOXES]: the coefficients of one block of walks */
    el_itv *box;   /* for each variable */
    size_t cursor; /* the open neurons before this one lie in earlier nodes */
} reduction;

/* The walk's `visit`. It meets the nodes in descending order. */
static void take_open(void *context, size_t node, el_patch *rows)
{
    reduction *r = context;
    const el_program *p = r->program;
    for (; r->cursor && p->open[r->cursor - 1].node >= node; r->cursor--) {
        const el_open_neuron *open = &p->open[r->cursor - 1];
        size_t slot = open->node == node ? el_patch_find(rows, open->neuron) : rows->count;
        if (slot == rows->count)
            continue;
        memcpy(r->taken + (p->inputs + r->cursor - 1) * EL_BOXES, el_slot(r->space, rows, slot),
               el_slot_bytes(r->space));
        memset(el_slot(r->space, rows, slot), 0, el_slot_bytes(r->space));
    }
}

/* Takes the coefficients on the coordinates that vary, and moves the others into the constants. */
static void take_coordinates(reduction *r, el_walk *walk, el_patch *rows)
{
    for (size_t i = 0; i < r->program->inputs; i++) {
        size_t slot = el_patch_find(rows, r->program->coordinates[i]);
        if (slot == rows->count)
            continue;
        memcpy(r->taken + i * EL_BOXES, el_slot(r->space, rows, slot), el_slot_bytes(r->space));
        memset(el_slot(r->space, rows, slot), 0, el_slot_bytes(r->space));
    }
    el_concretise(r->space, rows, rows->neurons, walk->analysis->region->coordinates,
                  &walk->constants);
}

/* Appends a row from the lanes of its neuron and of minus that. */
static void append_row(reduction *r, size_t index, const el_walk *walk, size_t lane, size_t negated)
{
    el_program *p = r->program;
    el_row *row = &p->rows[index];
    size_t at = p->starts[index], variables = p->inputs + p->open_count;
    double below = walk->constants.upper[negated], size = 0;
    for (size_t j = 0; j < variables; j++) {
        double weight = r->taken[j * EL_BOXES + lane], other = r->taken[j * EL_BOXES + negated];
        double magnitude = el_itv_magnitude(r->box[j]);
        below += el_greater(weight + other, -weight - other) * magnitude;
        size += fabs(weight) * magnitude;
        p->columns[at] = (uint32_t)j;
        p->weights[at] = weight;
        at += weight != 0;
    }
    p->starts[index + 1] = (uint32_t)at;
    row->bounds = walk->analysis->layers[row->node].bounds[row->neuron];
    size_t terms = p->open_count ? p->open[p->open_count - 1].end : 0;
    double charge = el_growth(terms + 2, el_unit(EL_DOUBLE)) * size +
                    2 * el_unit(EL_DOUBLE) * el_itv_magnitude(row->bounds);
    row->offset = el_itv_widen((el_itv){-below, walk->constants.upper[lane]}, charge);
}

/* The rows from `first` on that lie in one node and fit one block. Returns how many in *count. */
static el_status reduce_block(reduction *r, el_analysis *analysis, size_t first, size_t *count)
{
    el_program *p = r->program;
    uint32_t neurons[EL_BOXES / 2];
    size_t node = p->rows[first].node;
    for (*count = 0; *count < EL_BOXES / 2 && first + *count < p->row_count &&
                     p->rows[first + *count].node == node;
         ++*count)
        neurons[*count] = p->rows[first + *count].neuron;
    el_walk walk;
    el_patch *rows = NULL;
    el_walk_begin(&walk, analysis, 0, node, 2 * *count);
    walk.visit = take_open;
    walk.context = r;
    r->space = walk.space;
    r->cursor = p->open_count;
    memset(r->taken, 0, (p->inputs + p->open_count) * EL_SLOT_BYTES);
    el_status status = el_walk_add(&walk, node, el_unit_rows(walk.space, neurons, *count, true));
    if (status == EL_OK)
        status = el_walk_to_coordinates(&walk, &rows);
    if (status == EL_OK)
        take_coordinates(r, &walk, rows);
    for (size_t k = 0; status == EL_OK && k < *count; k++)
        append_row(r, first + k, &walk, k, *count + k);
    return status;
}

static void mark_row(const el_program *p, size_t row, bool *marks, double *work)
{
    *work += p->starts[row + 1] - p->starts[row] + 1;
    for (size_t t = p->starts[row]; t < p->starts[row + 1]; t++)
        marks[p->columns[t]] = true;
}

static void list_ancestors(el_program *p, bool *marks)
{
    for (size_t row = 0, count = 0; row < p->row_count; p->rows[row++].end = count) {
        p->rows[row].first = count;
        memset(marks, 0, p->inputs + p->open_count);
        mark_row(p, row, marks, &p->work);
        for (size_t j = p->open_count; j-- > 0;) {
            if (!marks[p->inputs + j])
                continue;
            p->ancestors[count++] = (uint32_t)j;
            for (size_t k = p->open[j].first; k < p->open[j].end; k++)
                mark_row(p, p->arguments[k], marks, &p->work);
        }
    }
}

/* An underflow in a coefficient meets a variable, and one in a row's multiplier meets that row. */
static bool measure(el_program *p, const el_itv *box)
{
    double peak = 1, terms = p->open_count ? (double)p->open[p->open_count - 1].end + 1 : 1;
    bool finite = el_all_finite(p->weights, p->starts[p->row_count]);
    for (size_t j = 0; j < p->inputs + p->open_count; j++)
        peak = el_greater(el_itv_magnitude(box[j]), peak);
    for (size_t j = 0; j < p->open_count; j++)
        finite &= p->open[j].error < INFINITY;
    for (const el_row *row = p->rows; row < p->rows + p->row_count; row++) {
        peak = el_greater(el_itv_magnitude(row->bounds), peak);
        finite &= isfinite(row->offset.lo) && isfinite(row->offset.hi);
    }
    p->underflow = 4 * terms * (double)(p->inputs + p->open_count + 1) * el_tiny(EL_DOUBLE) * peak;
    return finite;
}

el_status el_program_make(el_program *p, el_analysis *analysis, size_t inputs,
                          const uint32_t *coordinates, size_t v_count, const uint32_t *v,
                          bool *finite)
{
    *p = (el_program){.network = analysis->network, .inputs = inputs, .coordinates = coordinates};
    el_status status = list_rows(p, analysis, v_count, v);
    size_t variables = inputs + p->open_count, most = p->row_count * variables + 1;
    reduction r = {.program = p, .taken = malloc(variables * EL_SLOT_BYTES),
                   .box = malloc(variables * sizeof *r.box)};
    p->starts = calloc(p->row_count + 1, sizeof *p->starts);
    p->columns = malloc(most * sizeof *p->columns);
    p->weights = malloc(most * sizeof *p->weights);
    p->ancestors = malloc(most * sizeof *p->ancestors);
    if (!r.taken || !r.box || !p->starts || !p->columns || !p->weights || !p->ancestors)
        status = EL_ERROR_MEMORY;
    for (size_t j = 0; status == EL_OK && j < variables; j++)
        r.box[j] = j < inputs ? analysis->region->coordinates[coordinates[j]]
                              : p->open[j - inputs].bounds;
    for (size_t first = 0, count; status == EL_OK && first < p->row_count; first += count)
        status = reduce_block(&r, analysis, first, &count);
    *finite = status == EL_OK && measure(p, r.box);
    if (*finite)
        list_ancestors(p, (bool *)r.taken);
    free(r.taken);
    free(r.box);
    return status;
}

void el_program_free(el_program *p)
{
    void *parts[] = {p->open,   p->rows,    p->arguments, p->ancestors,
                     p->starts, p->columns, p->weights};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        free(parts[i]);
}
