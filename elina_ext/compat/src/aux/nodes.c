#include "aux/nodes.h"

#include "activations/activation.h"
#include "graph/network.h"

size_t elc_added(elc_element *e, el_status status)
{
    return elc_check(e, status) ? el_network_node_count(e->graph->network) - 1 : ELC_NO_NODE;
}

size_t elc_size(const elc_element *e, size_t node)
{
    return elc_ok(e) ? el_network_node_size(e->graph->network, node) : 0;
}

el_grid elc_grid(const elc_element *e, size_t node)
{
    return elc_size(e, node) ? e->graph->network->nodes[node]->grid : (el_grid){0, 0, 0};
}

size_t elc_count(elc_element *e, el_grid grid)
{
    size_t count = el_grid_size(grid);
    return elc_require(e, count, "the size %zu x %zu x %zu is not between 1 and %zu", grid.height,
                       grid.width, grid.channels, EL_MAX_NEURONS)
               ? count
               : 0;
}

el_grid elc_read_grid(elc_element *e, const size_t *sizes)
{
    el_grid grid = {0, 0, 0};
    if (elc_require(e, sizes, "a shape is NULL"))
        grid = (el_grid){sizes[0], sizes[1], sizes[2]};
    elc_count(e, grid);
    return grid;
}

el_itv *elc_bounds(elc_element *e, size_t node)
{
    size_t size = elc_size(e, node);
    double *ends = elc_zeros(e, 2 * size, sizeof *ends);
    el_itv *bounds = NULL;
    if (ends && elc_check(e, el_analysis_bounds(e->graph->analysis, node, ends, ends + size)))
        bounds = elc_zeros(e, size, sizeof *bounds);
    for (size_t i = 0; bounds && i < size; i++)
        bounds[i] = (el_itv){ends[i], ends[size + i]};
    free(ends);
    return bounds;
}

bool elc_minimise(elc_element *e, size_t node, size_t count, const double *rows, double *least)
{
    return elc_ok(e) &&
           elc_check(e, el_analysis_minimise(e->graph->analysis, node, count, rows, least));
}

bool elc_linear(elc_element *e, size_t node, size_t target, size_t count, const double *rows,
                double *slopes, double *cuts)
{
    return elc_ok(e) && elc_check(e, el_analysis_linear(e->graph->analysis, node, target, count,
                                                        rows, slopes, cuts));
}

bool elc_exceeds(elc_element *e, elc_cell greater, elc_cell lesser)
{
    if (greater.node != lesser.node) {
        elc_terms terms = {0};
        elc_push(e, &terms, 0, greater, 1);
        elc_push(e, &terms, 0, lesser, -1);
        el_itv *gap = elc_bounds(e, elc_add_terms(e, (el_grid){1, 1, 1}, &terms, (el_affine){0}));
        bool proved = gap && gap->lo > 0;
        free(gap);
        return proved;
    }
    el_itv *bounds = elc_bounds(e, greater.node);
    double *row = elc_zeros(e, elc_size(e, greater.node), sizeof *row), least = 0;
    bool proved = row && bounds[greater.neuron].lo > bounds[lesser.neuron].hi;
    if (row && !proved && greater.neuron != lesser.neuron) {
        row[greater.neuron] = 1;
        row[lesser.neuron] = -1;
        proved = elc_minimise(e, greater.node, 1, row, &least) && least > 0;
    }
    free(bounds);
    free(row);
    return proved;
}

void elc_push(elc_element *e, elc_terms *terms, size_t row, elc_cell cell, double weight)
{
    if (elc_ok(e) && terms->count == terms->capacity) {
        size_t capacity = 2 * terms->capacity + 16;
        elc_term *items = realloc(terms->items, capacity * sizeof *items);
        if (elc_require(e, items, "out of memory"))
            *terms = (elc_terms){items, terms->count, capacity};
    }
    if (elc_ok(e))
        terms->items[terms->count++] = (elc_term){row, cell, weight};
}

/* The least node from `first` on that a term reads. */
static size_t next_source(const elc_terms *terms, size_t first)
{
    size_t next = ELC_NO_NODE;
    for (size_t t = 0; t < terms->count; t++)
        if (terms->items[t].cell.node >= first && terms->items[t].cell.node < next)
            next = terms->items[t].cell.node;
    return next;
}

/* The part of a map that reads one node. */
static size_t add_part(elc_element *e, el_grid grid, const elc_terms *terms, size_t source,
                       el_affine affine)
{
    size_t size = elc_count(e, grid), node = ELC_NO_NODE;
    size_t *starts = elc_zeros(e, size + 1, sizeof *starts);
    size_t *columns = elc_zeros(e, terms->count, sizeof *columns);
    double *weights = elc_zeros(e, terms->count, sizeof *weights);
    if (weights) {
        for (size_t row = 0, t = 0, kept = 0; row < size; starts[++row] = kept)
            for (; t < terms->count && terms->items[t].row == row; t++)
                if (terms->items[t].cell.node == source) {
                    columns[kept] = terms->items[t].cell.neuron;
                    weights[kept++] = terms->items[t].weight;
                }
        node = elc_added(e, el_network_add_sparse(e->graph->network, source, grid, starts, columns,
                                                  weights, affine));
    }
    free(starts);
    free(columns);
    free(weights);
    return node;
}

size_t elc_add_terms(elc_element *e, el_grid grid, elc_terms *terms, el_affine affine)
{
    size_t source = terms->count ? next_source(terms, 0) : 0;
    size_t node = add_part(e, grid, terms, source, affine);
    affine.bias = affine.bias_error = NULL;
    while (elc_ok(e) && (source = next_source(terms, source + 1)) != ELC_NO_NODE)
        node = elc_add_sum(e, node, add_part(e, grid, terms, source, affine));
    free(terms->items);
    *terms = (elc_terms){0};
    return node;
}

size_t elc_add_dense(elc_element *e, size_t source, size_t size, double **rows, const double *bias)
{
    size_t inputs = elc_size(e, source), node = ELC_NO_NODE;
    elc_count(e, (el_grid){1, 1, size});
    if (!elc_require(e, rows, "the weights are NULL"))
        return ELC_NO_NODE;
    bool adjacent = true;
    for (size_t i = 0; i < size; i++) {
        if (!rows[i]) {
            elc_require(e, false, "row %zu of the weights is NULL", i);
            return ELC_NO_NODE;
        }
        adjacent &= !i || rows[i] == rows[i - 1] + inputs;
    }
    double *joined = adjacent ? NULL : elc_zeros(e, size * inputs, sizeof *joined);
    for (size_t i = 0; joined && i < size; i++)
        memcpy(joined + i * inputs, rows[i], inputs * sizeof *joined);
    if (elc_ok(e))
        node = elc_added(e, el_network_add_dense(e->graph->network, source, size,
                                                 adjacent ? rows[0] : joined,
                                                 (el_affine){.bias = bias}));
    free(joined);
    return node;
}

size_t elc_add_sum(elc_element *e, size_t left, size_t right)
{
    return elc_ok(e) ? elc_added(e, el_network_add_sum(e->graph->network, left, right))
                     : ELC_NO_NODE;
}

size_t elc_add_rescaling(elc_element *e, size_t source, const double *scale, const double *shift)
{
    elc_terms terms = {0};
    for (size_t i = 0, size = elc_size(e, source); i < size; i++)
        elc_push(e, &terms, i, (elc_cell){source, i}, scale ? scale[i] : 1);
    return elc_add_terms(e, elc_grid(e, source), &terms, (el_affine){.bias = shift});
}

size_t elc_add_difference(elc_element *e, size_t source, const double *cst, bool is_minuend)
{
    size_t size = elc_size(e, source);
    elc_require(e, cst, "the constants are NULL");
    double *made = elc_zeros(e, size, sizeof *made);
    for (size_t i = 0; made && i < size; i++)
        made[i] = is_minuend ? -1 : -cst[i];
    size_t node = elc_add_rescaling(e, source, is_minuend ? made : NULL, is_minuend ? cst : made);
    free(made);
    return node;
}

size_t elc_add_activation(elc_element *e, size_t source, unsigned relaxation, const char *name,
                          const double *parameters, size_t count)
{
    if (!elc_require(e, name && el_activation_find(name), "there is no activation named '%s'",
                     name ? name : "") ||
        !elc_check(e, el_analysis_set_relaxation(e->graph->analysis, relaxation)))
        return ELC_NO_NODE;
    el_status status =
        el_network_add_activation(e->graph->network, source, name, parameters, count);
    elc_require(e, status != EL_ERROR_ARGUMENT,
                "%s takes %zu parameters, for the layer or for each neuron, and got %zu; "
                "or one is out of range",
                name, el_activation_parameter_count(el_activation_find(name)), count);
    return elc_added(e, status);
}

el_itv elc_read_bounds(elc_element *e, double lower, double upper)
{
    if (!elc_require(e, lower < INFINITY && upper > -INFINITY, "[%g, %g] is not a range", lower,
                     upper))
        return ELC_EVERYTHING;
    return lower <= upper ? (el_itv){lower, upper} : (el_itv){upper, lower};
}

/* A range that misses the proved one is left out: either is right for an empty region. */
void elc_restrict(elc_element *e, size_t node, const el_itv *ranges)
{
    el_itv *proved = elc_bounds(e, node);
    for (size_t i = 0; i < elc_size(e, node); i++) {
        el_itv both = el_itv_meet(proved[i], ranges[i]);
        if (both.lo <= both.hi && (both.lo > proved[i].lo || both.hi < proved[i].hi))
            elc_check(
                e, el_analysis_restrict(e->graph->analysis, node, i, ranges[i].lo, ranges[i].hi));
    }
    free(proved);
}
