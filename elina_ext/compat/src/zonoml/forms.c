/* The queries of libzonoml, and the affine forms that back-substitution leaves implicit.
 *
 * A noise symbol is a rescaled neuron: one of the input, or one of a node that holds what is left
 * of a nonlinear node once its slopes are taken away. A form is any combination of those. The
 * engine then bounds the difference between the form and the dimension, so no slope needs to be
 * exact. */
#include "aux/arithmetic.h"
#include "aux/zonotope.h"
#include "graph/network.h"
#include "graph/operator.h"
#include "zonoml.h"

typedef struct {
    size_t origin;       /* the input, or a nonlinear node */
    size_t node;         /* whose neurons are the symbols */
    size_t first_symbol; /* the number of the symbol for its neuron 0 */
} noise_source;

struct elc_noise {
    size_t nodes_seen, symbols, count;
    noise_source sources[];
};

static size_t add_leftover(elc_element *e, size_t node)
{
    size_t source = e->graph->network->nodes[node]->sources[0];
    size_t size = elc_size(e, node), inputs = elc_size(e, source);
    double *row = elc_zeros(e, size, sizeof *row), *slopes = elc_zeros(e, inputs, sizeof *slopes),
           cut;
    elc_terms terms = {0};
    for (size_t i = 0; elc_ok(e) && i < size; row[i++] = 0) {
        row[i] = 1;
        elc_linear(e, node, source, 1, row, slopes, &cut);
        elc_push(e, &terms, i, (elc_cell){node, i}, 1);
        for (size_t j = 0; j < inputs; j++)
            if (slopes[j] != 0)
                elc_push(e, &terms, i, (elc_cell){source, j}, -slopes[j]);
    }
    free(row);
    free(slopes);
    return elc_add_terms(e, elc_grid(e, node), &terms, (el_affine){0});
}

/* Gives symbols to every node up to `last` that has none yet. */
static void number_symbols(elc_element *e, size_t last)
{
    elc_graph *graph = e->graph;
    if (!graph->noise)
        graph->noise = elc_zeros(e, 1, sizeof *graph->noise);
    while (elc_ok(e) && graph->noise->nodes_seen <= last) {
        size_t node = graph->noise->nodes_seen;
        if (node == 0 || !graph->network->nodes[node]->op->affine) {
            noise_source added = {node, node ? add_leftover(e, node) : 0, graph->noise->symbols};
            struct elc_noise *noise =
                realloc(graph->noise, sizeof *noise + (graph->noise->count + 1) * sizeof added);
            if (noise)
                graph->noise = noise;
            if (!elc_require(e, noise, "out of memory"))
                return;
            noise->sources[noise->count++] = added;
            noise->symbols += elc_size(e, node);
        }
        graph->noise->nodes_seen++;
    }
}

typedef struct {
    size_t count;
    double *coefficients, *symbols;
    el_itv rest;      /* the centre, and whatever no symbol accounts for */
    elc_terms unsaid; /* the dimension, less the terms so far */
} form;

static void add_symbols(elc_element *e, elc_cell cell, const double *row, noise_source source,
                        form *f)
{
    size_t size = elc_size(e, source.origin);
    el_itv *ranges = elc_bounds(e, source.node), *values = elc_bounds(e, source.origin);
    double *slopes = elc_zeros(e, size, sizeof *slopes), cut;
    elc_linear(e, cell.node, source.origin, 1, row, slopes, &cut);
    for (size_t i = 0; elc_ok(e) && i < size; i++) {
        double centre = el_itv_middle(ranges[i]), radius = elc_radius(ranges[i], centre);
        /* What is left of a neuron that is affine on its range is mere rounding. */
        double least = source.origin ? 0x1p-36 * (1 + el_itv_magnitude(values[i])) : 0;
        if (slopes[i] == 0 || !isfinite(radius) || radius <= least)
            continue;
        el_itv slope = el_itv_point(slopes[i]);
        elc_push(e, &f->unsaid, 0, (elc_cell){source.node, i}, -slopes[i]);
        f->rest = elc_sum(f->rest, elc_product(slope, el_itv_point(centre)));
        f->coefficients[f->count] =
            elc_settle(elc_product(slope, el_itv_point(radius)), (el_itv){-1, 1}, &f->rest);
        f->symbols[f->count++] = (double)(source.first_symbol + i);
    }
    free(ranges);
    free(values);
    free(slopes);
}

/* Ends a form with a symbol of its own, and lays it out as get_affine_form_for_dim does. */
static double *finish(elc_element *e, form *f)
{
    el_itv *unsaid =
        elc_bounds(e, elc_add_terms(e, (el_grid){1, 1, 1}, &f->unsaid, (el_affine){0}));
    size_t count = f->count + 1;
    double *result = elc_zeros(e, 2 * count + 2, sizeof *result);
    if (result) {
        el_itv rest = elc_sum(f->rest, *unsaid);
        result[0] = (double)(count + 1);
        result[1] = isfinite(rest.lo) && isfinite(rest.hi) ? el_itv_middle(rest) : 0;
        f->coefficients[f->count] = elc_radius(rest, result[1]);
        f->symbols[f->count] = (double)e->graph->noise->symbols++;
        memcpy(result + 2, f->coefficients, count * sizeof *result);
        memcpy(result + 2 + count, f->symbols, count * sizeof *result);
    }
    free(unsaid);
    return result;
}

static double *affine_form(elc_element *e, size_t dim)
{
    elc_slot *slot = elc_read_section(e, dim, 1);
    if (!slot ||
        !elc_require(e, slot->cell.node != ELC_NO_NODE, "dimension %zu has no value yet", dim))
        return NULL;
    elc_cell cell = slot->cell;
    number_symbols(e, cell.node);
    if (!elc_ok(e))
        return NULL;
    const struct elc_noise *noise = e->graph->noise;
    form f = {.coefficients = elc_zeros(e, noise->symbols + 1, sizeof(double)),
              .symbols = elc_zeros(e, noise->symbols + 1, sizeof(double))};
    double *row = elc_zeros(e, elc_size(e, cell.node), sizeof *row);
    if (row)
        row[cell.neuron] = 1;
    elc_push(e, &f.unsaid, 0, cell, 1);
    for (size_t s = 0; s < noise->count && noise->sources[s].origin <= cell.node; s++)
        add_symbols(e, cell, row, noise->sources[s], &f);
    double *result = finish(e, &f);
    free(row);
    free(f.coefficients);
    free(f.symbols);
    return result;
}

double *get_affine_form_for_dim(elina_manager_t *man, elina_abstract0_t *element, size_t dim)
{
    return affine_form(elc_enter(man, element, &elc_zonotope_manager, __func__), dim);
}

bool affine_form_is_box(elina_manager_t *man, elina_abstract0_t *element, elina_dim_t x)
{
    double *result = affine_form(elc_enter(man, element, &elc_zonotope_manager, __func__), x);
    bool is_box = result && result[0] <= 3;
    free(result);
    return is_box;
}

double get_interval_width_var_zono(elina_manager_t *man, elina_abstract0_t *element, size_t dim)
{
    elc_element *e = elc_enter(man, element, &elc_zonotope_manager, __func__);
    el_itv *bounds = elc_section_bounds(e, dim, 1);
    double width = elc_ok(e) ? elc_sum(*bounds, el_itv_neg(*bounds)).hi : INFINITY;
    free(bounds);
    return width;
}

bool is_greater(elina_manager_t *man, elina_abstract0_t *element, elina_dim_t y, elina_dim_t x)
{
    return elc_is_greater(man, element, y, x);
}
