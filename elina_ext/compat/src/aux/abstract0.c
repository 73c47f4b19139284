/* The elina_abstract0_* calls on zonotopes. */
#include "aux/arithmetic.h"
#include "aux/zonotope.h"

elina_dimension_t elina_abstract0_dimension(elina_manager_t *man, elina_abstract0_t *element)
{
    elc_element *e = elc_enter(man, element, &elc_zonotope_manager, __func__);
    return (elina_dimension_t){0, e ? elc_table(e)->size : 0};
}

elina_interval_t **elina_abstract0_to_box(elina_manager_t *man, elina_abstract0_t *element)
{
    elc_element *e = elc_enter(man, element, &elc_zonotope_manager, __func__);
    if (!e)
        return NULL;
    el_itv *bounds = elc_section_bounds(e, 0, elc_table(e)->size);
    elina_interval_t **box = elc_box_new(elc_ok(e) ? bounds : NULL, elc_table(e)->size);
    free(bounds);
    return box;
}

static elina_interval_t *take_interval(elc_element *e, el_itv *bounds)
{
    elina_interval_t *interval = elc_interval_new(bounds && elc_ok(e) ? *bounds : ELC_EVERYTHING);
    free(bounds);
    return interval;
}

elina_interval_t *elina_abstract0_bound_dimension(elina_manager_t *man, elina_abstract0_t *element,
                                                  elina_dim_t dim)
{
    elc_element *e = elc_enter(man, element, &elc_zonotope_manager, __func__);
    return take_interval(e, elc_section_bounds(e, dim, 1));
}

/* Pushes the terms of an expression as one row, and returns the range of what is left of it. */
static el_itv push_expression(elc_element *e, elc_terms *terms, size_t row,
                              const elina_linexpr0_t *expr)
{
    el_itv rest = ELC_EVERYTHING, coefficient;
    elc_require(e, expr && elc_coeff_read(&expr->cst, &rest), ELC_UNREADABLE);
    for (size_t t = 0, dim; elc_ok(e) && t < expr->size; t++) {
        const elina_coeff_t *coeff = elc_linexpr_term(expr, t, &dim);
        if (dim == ELINA_DIM_MAX)
            continue;
        elc_slot *slot = elc_read_section(e, dim, 1);
        if (!elc_require(e, elc_coeff_read(coeff, &coefficient), ELC_UNREADABLE))
            break;
        if (slot->cell.node == ELC_NO_NODE) {
            rest = elc_sum(rest, elc_product(coefficient, ELC_EVERYTHING));
        } else if (elc_same(coefficient.lo, coefficient.hi)) {
            elc_push(e, terms, row, slot->cell, coefficient.lo);
        } else {
            el_itv *range = elc_section_bounds(e, dim, 1);
            if (range)
                elc_push(e, terms, row, slot->cell, elc_settle(coefficient, *range, &rest));
            free(range);
        }
    }
    return rest;
}

/* A cell for each expression, without a node where it is unbounded. The caller frees them. */
static elc_cell *evaluate(elc_element *e, elina_linexpr0_t **exprs, size_t count)
{
    elc_count(e, (el_grid){1, 1, count});
    elc_cell *cells = elc_zeros(e, count, sizeof *cells);
    double *bias = elc_zeros(e, count, sizeof *bias), *error = elc_zeros(e, count, sizeof *error);
    elc_terms terms = {0};
    for (size_t i = 0; elc_ok(e) && i < count; i++) {
        el_itv rest = push_expression(e, &terms, i, exprs[i]);
        bool bounded = isfinite(rest.lo) && isfinite(rest.hi);
        bias[i] = bounded ? el_itv_middle(rest) : 0;
        error[i] = elc_radius(rest, bias[i]);
        cells[i] = (elc_cell){isfinite(error[i]) ? 0 : ELC_NO_NODE, i};
        if (cells[i].node == ELC_NO_NODE)
            error[i] = 0;
    }
    size_t node = elc_add_terms(e, (el_grid){1, 1, count}, &terms,
                                (el_affine){.bias = bias, .bias_error = error});
    for (size_t i = 0; cells && i < count; i++)
        if (cells[i].node != ELC_NO_NODE)
            cells[i].node = node;
    free(bias);
    free(error);
    return cells;
}

elina_interval_t *elina_abstract0_bound_linexpr(elina_manager_t *man, elina_abstract0_t *element,
                                                elina_linexpr0_t *expr)
{
    elc_element *e = elc_enter(man, element, &elc_zonotope_manager, __func__);
    elc_cell *cell = evaluate(e, &expr, 1);
    el_itv *bounds = cell && cell->node != ELC_NO_NODE ? elc_bounds(e, cell->node) : NULL;
    free(cell);
    return take_interval(e, bounds);
}

elina_abstract0_t *elina_abstract0_assign_linexpr_array(elina_manager_t *man, bool destructive,
                                                        elina_abstract0_t *element,
                                                        elina_dim_t *dims, elina_linexpr0_t **exprs,
                                                        size_t size, elina_abstract0_t *dest)
{
    elc_element *e = elc_begin_change(man, destructive, element, __func__);
    elc_require(e, !dest, "dest must be NULL");
    elc_require(e, !size || (dims && exprs), "the dimensions or the expressions are NULL");
    elc_cell *cells = size ? evaluate(e, exprs, size) : NULL;
    for (size_t i = 0; elc_ok(e) && i < size; i++) {
        elc_slot *slot = elc_section(e, dims[i], 1);
        if (slot)
            *slot = (elc_slot){.cell = cells[i]};
    }
    free(cells);
    return elc_end_change(element, e);
}

/* The number of entries in a change, if each is in range and at least `gap` above the last. */
static size_t read_change(elc_element *e, const elina_dimchange_t *change, size_t gap)
{
    if (!elc_require(e, change && change->dim, "the change of dimensions is NULL"))
        return 0;
    size_t count = change->intdim + change->realdim;
    for (size_t i = 0; elc_ok(e) && i < count; i++) {
        elc_section(e, change->dim[i], gap);
        elc_require(e, !i || change->dim[i] >= change->dim[i - 1] + gap,
                    "the dimensions are not in ascending order");
    }
    return elc_ok(e) ? count : 0;
}

elina_abstract0_t *elina_abstract0_add_dimensions(elina_manager_t *man, bool destructive,
                                                  elina_abstract0_t *element,
                                                  elina_dimchange_t *change, bool project)
{
    elc_element *e = elc_begin_change(man, destructive, element, __func__);
    size_t count = read_change(e, change, 0);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && change->dim[end] == change->dim[first])
            end++;
        size_t start = change->dim[first] + first;
        elc_insert(e, start, end - first);
        if (project)
            elc_scatter(
                e, start,
                elc_add_terms(e, (el_grid){1, 1, end - first}, &(elc_terms){0}, (el_affine){0}));
    }
    return elc_end_change(element, e);
}

elina_abstract0_t *elina_abstract0_remove_dimensions(elina_manager_t *man, bool destructive,
                                                     elina_abstract0_t *element,
                                                     elina_dimchange_t *change)
{
    elc_element *e = elc_begin_change(man, destructive, element, __func__);
    size_t count = read_change(e, change, 1);
    if (count) {
        elc_zonotope *table = elc_table(e);
        for (size_t i = 0, removed = 0; i < table->size; i++)
            if (removed < count && change->dim[removed] == i)
                removed++;
            else
                table->slots[i - removed] = table->slots[i];
        table->size -= count;
    }
    return elc_end_change(element, e);
}
