/* Bounds and lines that the caller vouches for, and the nodes that put them into effect. */
#include "fppoly/stack.h"

static size_t line_bytes(size_t count)
{
    return sizeof(poly_line) + count * sizeof((poly_line *)0)->terms[0];
}

void poly_free_edits(poly_edit *edits, size_t size)
{
    for (size_t i = 0; edits && i < size; i++) {
        free(edits[i].lines[POLY_BELOW]);
        free(edits[i].lines[POLY_ABOVE]);
    }
    free(edits);
}

poly_edit *poly_copy_edits(const poly_layer *layer)
{
    poly_edit *copy = elc_duplicate(layer->edits, layer->size, sizeof *copy);
    bool whole = copy;
    for (size_t i = 0; copy && i < 2 * layer->size; i++) {
        poly_line **line = &copy[i / 2].lines[i % 2];
        if (*line && !(*line = elc_duplicate(*line, 1, line_bytes((*line)->count))))
            whole = false;
    }
    if (whole)
        return copy;
    poly_free_edits(copy, layer->size);
    return NULL;
}

static poly_edit *edit(elc_element *e, poly_layer *layer, size_t neuron)
{
    if (!poly_has_neuron(e, layer, neuron))
        return NULL;
    if (!layer->edits)
        layer->edits = elc_zeros(e, layer->size, sizeof *layer->edits);
    layer->edited = ELC_NO_NODE;
    return elc_ok(e) ? &layer->edits[neuron] : NULL;
}

void poly_set_line(elc_element *e, poly_layer *layer, size_t neuron, int side, double constant,
                   const double *weights, const size_t *neurons, size_t count)
{
    poly_edit *change = edit(e, layer, neuron);
    elc_require(e, isfinite(constant), "a constant is not finite");
    elc_require(e, count < ELINA_DIM_MAX, "a line has too many terms");
    poly_line *line = elc_zeros(e, 1, line_bytes(count));
    if (!line)
        return;
    for (; line->count < count; line->count++) {
        size_t t = line->count;
        poly_has_neuron(e, &poly_state(e)->layers[layer->predecessor], neurons[t]);
        elc_require(e, isfinite(weights[t]), "a coefficient is not finite");
        line->terms[t].neuron = neurons[t];
        line->terms[t].weight = weights[t];
    }
    line->constant = constant;
    free(change->lines[side]);
    change->lines[side] = line;
}

/* A node with one side's line for each neuron: the caller's, or else the neuron itself. */
static size_t add_side(elc_element *e, const poly_layer *layer, size_t source, int side)
{
    double *constants = elc_zeros(e, layer->size, sizeof *constants);
    elc_terms terms = {0};
    for (size_t i = 0; constants && i < layer->size; i++) {
        const poly_line *line = layer->edits[i].lines[side];
        if (line)
            constants[i] = line->constant;
        else
            elc_push(e, &terms, i, (elc_cell){layer->plain, i}, 1);
        for (size_t t = 0; line && t < line->count; t++)
            elc_push(e, &terms, i, (elc_cell){source, line->terms[t].neuron},
                     line->terms[t].weight);
    }
    size_t node =
        elc_add_terms(e, elc_grid(e, layer->plain), &terms, (el_affine){.bias = constants});
    free(constants);
    return node;
}

size_t poly_apply_edits(elc_element *e, size_t index)
{
    const poly_layer *layer = &poly_state(e)->layers[index];
    el_itv *ranges = elc_bounds(e, layer->plain);
    bool has_lines = false;
    for (size_t i = 0; ranges && i < layer->size; i++) {
        const poly_edit *change = &layer->edits[i];
        has_lines |= change->lines[POLY_BELOW] || change->lines[POLY_ABOVE];
        if (change->has_bounds)
            ranges[i] = change->bounds;
    }
    size_t node;
    if (has_lines) {
        size_t source = index ? poly_node(e, layer->predecessor) : 0;
        size_t below = add_side(e, layer, source, POLY_BELOW);
        node = elc_add_between(e, below, add_side(e, layer, source, POLY_ABOVE));
    } else {
        node = elc_add_rescaling(e, layer->plain, NULL, NULL);
    }
    elc_restrict(e, node, ranges);
    free(ranges);
    return node;
}

static void set_bounds(elc_element *e, poly_layer *layer, size_t neuron, el_itv bounds)
{
    poly_edit *change = edit(e, layer, neuron);
    if (change) {
        change->has_bounds = true;
        change->bounds = bounds;
    }
}

void update_bounds_for_neuron(elina_manager_t *man, elina_abstract0_t *element, size_t layerno,
                              size_t neuron, double lb, double ub)
{
    elc_element *e = poly_enter(man, element, __func__);
    poly_layer *layer = poly_find(e, layerno);
    set_bounds(e, layer, neuron, elc_read_bounds(e, lb, ub));
}

static poly_layer *find_activation(elc_element *e, size_t layerno)
{
    poly_layer *layer = poly_find(e, layerno);
    return layer && elc_require(e, layer->is_activation, "layer %zu is not an activation", layerno)
               ? layer
               : NULL;
}

static void update_line(elc_element *e, size_t layerno, size_t neuron, int side,
                        const double *coeff, const size_t *dim, size_t size)
{
    poly_layer *layer = find_activation(e, layerno);
    if (elc_require(e, coeff && (dim || !size), "the coefficients or their dimensions are NULL"))
        poly_set_line(e, layer, neuron, side, coeff[0], coeff + 1, dim, size);
}

void update_activation_lower_bound_for_neuron(elina_manager_t *man, elina_abstract0_t *element,
                                              size_t layerno, size_t neuron, double *coeff,
                                              size_t *dim, size_t size)
{
    update_line(poly_enter(man, element, __func__), layerno, neuron, POLY_BELOW, coeff, dim, size);
}

void update_activation_upper_bound_for_neuron(elina_manager_t *man, elina_abstract0_t *element,
                                              size_t layerno, size_t neuron, double *coeff,
                                              size_t *dim, size_t size)
{
    update_line(poly_enter(man, element, __func__), layerno, neuron, POLY_ABOVE, coeff, dim, size);
}

void set_activation_neuron_to_zero(elina_manager_t *man, elina_abstract0_t *element, size_t layerno,
                                   size_t neuron)
{
    elc_element *e = poly_enter(man, element, __func__);
    poly_layer *layer = find_activation(e, layerno);
    if (!layer ||
        !elc_require(e, !layer->was_read, "a later layer has already read layer %zu", layerno))
        return;
    poly_set_line(e, layer, neuron, POLY_BELOW, 0, NULL, NULL, 0);
    poly_set_line(e, layer, neuron, POLY_ABOVE, 0, NULL, NULL, 0);
    set_bounds(e, layer, neuron, (el_itv){0, 0});
}
