/* The calls of libfppoly that read bounds and expressions. */
#include "aux/arithmetic.h"
#include "fppoly/stack.h"

enum { ROWS_AT_ONCE = 256 };

size_t get_num_neurons_in_layer(elina_manager_t *man, elina_abstract0_t *element, size_t layerno)
{
    poly_layer *layer = poly_find(poly_enter(man, element, __func__), layerno);
    return layer ? layer->size : 0;
}

/* A neuron whose bounds the caller has replaced reads back with those. */
static el_itv *layer_bounds(elc_element *e, size_t layerno)
{
    const poly_layer *layer = &poly_state(e)->layers[layerno + 1];
    el_itv *bounds = elc_bounds(e, poly_node(e, layerno + 1));
    for (size_t i = 0; bounds && layer->edits && i < layer->size; i++)
        if (layer->edits[i].has_bounds)
            bounds[i] = layer->edits[i].bounds;
    return bounds;
}

elina_interval_t **box_for_layer(elina_manager_t *man, elina_abstract0_t *element, size_t layerno)
{
    elc_element *e = poly_enter(man, element, __func__);
    poly_layer *layer = poly_find(e, layerno);
    if (!layer)
        return NULL;
    el_itv *bounds = layer_bounds(e, layerno);
    elina_interval_t **box = elc_box_new(bounds, layer->size);
    free(bounds);
    return box;
}

elina_interval_t *box_for_neuron(elina_manager_t *man, elina_abstract0_t *element, size_t layerno,
                                 size_t neuron)
{
    elc_element *e = poly_enter(man, element, __func__);
    if (!poly_has_neuron(e, poly_find(e, layerno), neuron))
        return NULL;
    el_itv *bounds = layer_bounds(e, layerno);
    elina_interval_t *interval = elc_interval_new(bounds ? bounds[neuron] : ELC_EVERYTHING);
    free(bounds);
    return interval;
}

bool is_greater(elina_manager_t *man, elina_abstract0_t *element, elina_dim_t y, elina_dim_t x)
{
    return elc_is_greater(man, element, y, x);
}

/* Adds minus an expression to a row of zeros, and returns the range of what is left of that. */
static el_itv negated_row(elc_element *e, const elina_linexpr0_t *expr, const poly_layer *layer,
                          const el_itv *bounds, double *row)
{
    el_itv rest = ELC_EVERYTHING, coefficient;
    elc_require(e, expr && elc_coeff_read(&expr->cst, &rest), ELC_UNREADABLE);
    rest = el_itv_neg(rest);
    for (size_t t = 0, dim; elc_ok(e) && t < expr->size; t++) {
        const elina_coeff_t *coeff = elc_linexpr_term(expr, t, &dim);
        if (dim == ELINA_DIM_MAX || !poly_has_neuron(e, layer, dim) ||
            !elc_require(e, elc_coeff_read(coeff, &coefficient), ELC_UNREADABLE))
            continue;
        coefficient = el_itv_neg(coefficient);
        if (!elc_same(row[dim], 0))
            coefficient = elc_sum(coefficient, el_itv_point(row[dim]));
        row[dim] = elc_same(coefficient.lo, coefficient.hi)
                       ? coefficient.lo
                       : elc_settle(coefficient, bounds[dim], &rest);
    }
    return rest;
}

static double *upper_bounds(elc_element *e, elina_linexpr0_t **exprs, size_t count, size_t layerno)
{
    poly_layer *layer = poly_find(e, layerno);
    double *result = layer ? elc_allocate(count, sizeof *result) : NULL;
    if (!result)
        return NULL;
    elc_require(e, exprs || !count, "the expressions are NULL");
    size_t node = poly_node(e, layerno + 1), size = layer->size;
    el_itv *bounds = elc_bounds(e, node), rests[ROWS_AT_ONCE];
    for (size_t first = 0; elc_ok(e) && first < count; first += ROWS_AT_ONCE) {
        size_t taken = count - first < ROWS_AT_ONCE ? count - first : ROWS_AT_ONCE;
        double *rows = elc_zeros(e, taken * size, sizeof *rows), *least = result + first;
        for (size_t r = 0; rows && r < taken; r++)
            rests[r] = negated_row(e, exprs[first + r], layer, bounds, rows + r * size);
        elc_minimise(e, node, taken, rows, least);
        for (size_t r = 0; elc_ok(e) && r < taken; r++)
            least[r] = -elc_sum((el_itv){least[r], INFINITY}, rests[r]).lo;
        free(rows);
    }
    for (size_t r = 0; !elc_ok(e) && r < count; r++)
        result[r] = INFINITY;
    free(bounds);
    return result;
}

double *get_upper_bound_for_linexpr0(elina_manager_t *man, elina_abstract0_t *element,
                                     elina_linexpr0_t **exprs, size_t count, size_t layerno)
{
    return upper_bounds(poly_enter(man, element, __func__), exprs, count, layerno);
}

double *get_upper_bound_for_linexpr(elina_manager_t *man, elina_abstract0_t *element,
                                    elina_linexpr0_t **exprs, size_t count, size_t layerno)
{
    return upper_bounds(poly_enter(man, element, __func__), exprs, count, layerno);
}

/* Which bounds to find, and the form in which ELINA returns them. */
typedef struct {
    size_t layer, target;
    bool is_lower, is_dense, has_intervals;
} request;

static void set_coeff(request q, elina_coeff_t *coeff, double value)
{
    value = q.is_lower ? value : -value;
    if (q.has_intervals)
        elina_coeff_set_interval_double(coeff, value, value);
    else
        elina_coeff_set_scalar_double(coeff, value);
}

/* `slopes` and `cut` are a lower bound on the neuron or, for an upper one, on minus the neuron. */
static elina_linexpr0_t *to_expression(request q, const double *slopes, size_t size, double cut)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += q.is_dense || !elc_same(fabs(slopes[i]), 0);
    elina_linexpr0_t *expr =
        elina_linexpr0_alloc(q.is_dense ? ELINA_LINEXPR_DENSE : ELINA_LINEXPR_SPARSE, count);
    if (!expr)
        return NULL;
    set_coeff(q, &expr->cst, cut);
    for (size_t i = 0, t = 0; i < size; i++)
        if (q.is_dense) {
            set_coeff(q, &expr->p.coeff[i], slopes[i]);
        } else if (!elc_same(fabs(slopes[i]), 0)) {
            expr->p.linterm[t].dim = (elina_dim_t)i;
            set_coeff(q, &expr->p.linterm[t++].coeff, slopes[i]);
        }
    return expr;
}

/* Fills exprs[r] with the bound on neuron first + r. */
static void express(elc_element *e, request q, size_t first, size_t count, elina_linexpr0_t **exprs)
{
    size_t node = poly_node(e, q.layer), target = poly_node(e, q.target);
    /* The target was edited after the layer read it. */
    if (target > node)
        target = poly_state(e)->layers[q.target].plain;
    size_t size = elc_size(e, node), inputs = elc_size(e, target);
    double *rows = elc_zeros(e, count * size, sizeof *rows), cuts[ROWS_AT_ONCE];
    double *slopes = elc_zeros(e, count * inputs, sizeof *slopes);
    for (size_t r = 0; slopes && r < count; r++)
        rows[r * size + first + r] = q.is_lower ? 1 : -1;
    elc_linear(e, node, target, count, rows, slopes, cuts);
    for (size_t r = 0; elc_ok(e) && r < count; r++) {
        exprs[r] = to_expression(q, slopes + r * inputs, inputs, cuts[r]);
        elc_require(e, exprs[r], "out of memory");
    }
    free(rows);
    free(slopes);
}

elina_linexpr0_t **backsubstituted_expr_for_layer(elina_manager_t *man, elina_abstract0_t *element,
                                                  size_t layerno, bool is_lower)
{
    elc_element *e = poly_enter(man, element, __func__);
    poly_layer *layer = poly_find(e, layerno);
    size_t size = layer ? layer->size : 0;
    elina_linexpr0_t **exprs = elc_zeros(e, size, sizeof *exprs);
    request q = {.layer = layerno + 1, .is_lower = is_lower, .is_dense = true};
    for (size_t first = 0; elc_ok(e) && first < size; first += ROWS_AT_ONCE)
        express(e, q, first, size - first < ROWS_AT_ONCE ? size - first : ROWS_AT_ONCE,
                exprs + first);
    if (elc_ok(e))
        return exprs;
    elina_linexpr0_array_free(exprs, size);
    return NULL;
}

/* Over the layer `previous`, or over the last layer's predecessor if that is NULL. */
static elina_linexpr0_t *express_output(elc_element *e, size_t neuron, const int *previous,
                                        bool is_lower)
{
    if (!elc_ok(e) || !elc_require(e, poly_state(e)->count > 1, "the element has no layers"))
        return NULL;
    size_t last = poly_state(e)->count - 1;
    const poly_layer *layer = &poly_state(e)->layers[last];
    request q = {last, layer->predecessor, is_lower, layer->is_dense, true};
    if (previous) {
        q = (request){last, (size_t)*previous, is_lower, true, false};
        elc_require(e, q.target < last, "previous layer %d is not between 0 and %zu", *previous,
                    last - 1);
    }
    elina_linexpr0_t *expr = NULL;
    if (poly_has_neuron(e, layer, neuron) && elc_ok(e))
        express(e, q, neuron, 1, &expr);
    return expr;
}

elina_linexpr0_t *get_lexpr_for_output_neuron(elina_manager_t *man, elina_abstract0_t *element,
                                              size_t neuron)
{
    return express_output(poly_enter(man, element, __func__), neuron, NULL, true);
}

elina_linexpr0_t *get_uexpr_for_output_neuron(elina_manager_t *man, elina_abstract0_t *element,
                                              size_t neuron)
{
    return express_output(poly_enter(man, element, __func__), neuron, NULL, false);
}

elina_linexpr0_t *get_output_lexpr_defined_over_previous_layers(elina_manager_t *man,
                                                                elina_abstract0_t *element,
                                                                int neuron, int previous)
{
    return express_output(poly_enter(man, element, __func__), (size_t)neuron, &previous, true);
}

elina_linexpr0_t *get_output_uexpr_defined_over_previous_layers(elina_manager_t *man,
                                                                elina_abstract0_t *element,
                                                                int neuron, int previous)
{
    return express_output(poly_enter(man, element, __func__), (size_t)neuron, &previous, false);
}
