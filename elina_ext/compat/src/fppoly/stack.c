#include "fppoly/stack.h"

static void drop_layers(poly_stack *stack, size_t kept)
{
    for (; stack->count > kept; stack->count--)
        poly_free_edits(stack->layers[stack->count - 1].edits,
                        stack->layers[stack->count - 1].size);
}

static void release_stack(void *state)
{
    drop_layers(state, 0);
    free(((poly_stack *)state)->layers);
    free(state);
}

static void *copy_stack(const void *state)
{
    const poly_stack *stack = state;
    poly_stack *copy = elc_allocate(1, sizeof *copy);
    if (!copy)
        return NULL;
    copy->layers = elc_duplicate(stack->layers, stack->count, sizeof *stack->layers);
    for (; copy->layers && copy->count < stack->count; copy->count++) {
        poly_layer *layer = &copy->layers[copy->count];
        if (layer->edits && !(layer->edits = poly_copy_edits(layer)))
            break;
    }
    if (copy->count == stack->count)
        return copy;
    release_stack(copy);
    return NULL;
}

static bool output_is_greater(elina_abstract0_t *element, size_t y, size_t x)
{
    elc_element *e = (elc_element *)element;
    size_t last = poly_state(e)->count - 1, node = poly_node(e, last);
    poly_has_neuron(e, &poly_state(e)->layers[last], y > x ? y : x);
    return elc_ok(e) && elc_exceeds(e, (elc_cell){node, y}, (elc_cell){node, x});
}

static elina_manager_t manager = {"fppoly", 0, copy_stack, release_stack, output_is_greater};

elina_manager_t *fppoly_manager_alloc(void)
{
    return &manager;
}

elc_element *poly_enter(elina_manager_t *man, elina_abstract0_t *element, const char *call)
{
    return elc_enter(man, element, &manager, call);
}

poly_layer *poly_find(elc_element *e, size_t layerno)
{
    size_t count = e && poly_state(e)->count ? poly_state(e)->count - 1 : 0;
    elc_require(e, layerno < count,
                "the layer does not exist: %zu was asked for, and there are %zu", layerno, count);
    return layerno < count ? &poly_state(e)->layers[layerno + 1] : NULL;
}

bool poly_has_neuron(elc_element *e, const poly_layer *layer, size_t neuron)
{
    if (layer)
        elc_require(e, neuron < layer->size, "there is no neuron %zu in a layer of %zu", neuron,
                    layer->size);
    return layer && neuron < layer->size;
}

size_t poly_node(elc_element *e, size_t layer)
{
    if (!elc_ok(e))
        return ELC_NO_NODE;
    poly_layer *it = &poly_state(e)->layers[layer];
    if (it->edited == ELC_NO_NODE)
        it->edited = it->edits ? poly_apply_edits(e, layer) : it->plain;
    return it->edited;
}

bool poly_check_predecessors(elc_element *e, const size_t *predecessors, size_t count,
                             size_t expected)
{
    elc_require(e, predecessors && count, "the layer has no predecessors");
    elc_require(e, count == expected, "the layer takes %zu predecessors, not %zu", expected, count);
    for (size_t i = 0; elc_ok(e) && i < count; i++)
        elc_require(e, predecessors[i] < poly_state(e)->count,
                    "predecessor %zu does not exist: the last is %zu", predecessors[i],
                    poly_state(e)->count - 1);
    return elc_ok(e);
}

size_t poly_read(elc_element *e, size_t predecessor, size_t size)
{
    size_t node = poly_node(e, predecessor);
    if (!elc_ok(e))
        return ELC_NO_NODE;
    poly_layer *layer = &poly_state(e)->layers[predecessor];
    layer->was_read = true;
    if (size == layer->size)
        return node;
    elc_require(e, layer->has_parameters && size < layer->size,
                "the layer reads %zu neurons, but its predecessor has %zu", size, layer->size);
    elc_terms terms = {0};
    for (size_t i = 0; elc_ok(e) && i < size; i++)
        elc_push(e, &terms, i, (elc_cell){node, i}, 1);
    return elc_add_terms(e, (el_grid){1, 1, size}, &terms, (el_affine){0});
}

size_t poly_source(elc_element *e, const size_t *predecessors, size_t count, size_t size)
{
    return poly_check_predecessors(e, predecessors, count, 1) ? poly_read(e, *predecessors, size)
                                                              : ELC_NO_NODE;
}

poly_layer *poly_append(elc_element *e, size_t node, const size_t *predecessors)
{
    if (!elc_ok(e))
        return NULL;
    poly_stack *stack = poly_state(e);
    poly_layer *layers = realloc(stack->layers, (stack->count + 1) * sizeof *layers);
    if (!elc_require(e, layers, "out of memory"))
        return NULL;
    stack->layers = layers;
    layers[stack->count] = (poly_layer){
        .size = elc_size(e, node), .predecessor = *predecessors, .plain = node, .edited = node};
    return &layers[stack->count++];
}

static elc_element *start(const char *call, elina_manager_t *man, size_t size, const double *inf,
                          const double *sup)
{
    elc_element *e = elc_element_new(man, &manager, sizeof(poly_stack), call);
    if (e && elc_start_graph(e, size, inf, sup))
        poly_append(e, 0, &(size_t){0});
    return e;
}

elina_abstract0_t *fppoly_from_network_input(elina_manager_t *man, size_t intdim, size_t realdim,
                                             double *inf, double *sup)
{
    return (elina_abstract0_t *)start(__func__, man, intdim + realdim, inf, sup);
}

elina_abstract0_t *
fppoly_from_network_input_poly(elina_manager_t *man, size_t intdim, size_t realdim, double *inf,
                               double *sup, double *lower_weights, double *lower_cst,
                               size_t *lower_dim, double *upper_weights, double *upper_cst,
                               size_t *upper_dim, size_t expr_size, size_t *spatial_indices,
                               size_t *spatial_neighbors, size_t spatial_size, double spatial_gamma)
{
    elc_element *e = start(__func__, man, intdim + realdim, inf, sup);
    elc_require(e,
                lower_weights && lower_cst && lower_dim && upper_weights && upper_cst && upper_dim,
                "an array of the expressions is NULL");
    if (!elc_require(e, !spatial_size || (spatial_indices && spatial_neighbors),
                     "an array of the spatial constraints is NULL"))
        return (elina_abstract0_t *)e;
    poly_state(e)->layers->has_parameters = true;
    /* Leaving the spatial constraints out only makes the region larger. */
    if (spatial_size && expr_size == 2 &&
        poly_tie_flows(e, inf, sup, (poly_expressions){lower_weights, lower_cst, lower_dim},
                       (poly_expressions){upper_weights, upper_cst, upper_dim},
                       (poly_neighbours){spatial_indices, spatial_neighbors, spatial_size,
                                         spatial_gamma}))
        return (elina_abstract0_t *)e;
    for (size_t i = 0, at = 0; elc_ok(e) && i < intdim + realdim; i++, at += expr_size) {
        poly_layer *input = poly_state(e)->layers;
        poly_set_line(e, input, i, POLY_BELOW, lower_cst[i], lower_weights + at, lower_dim + at,
                      expr_size);
        poly_set_line(e, input, i, POLY_ABOVE, upper_cst[i], upper_weights + at, upper_dim + at,
                      expr_size);
    }
    return (elina_abstract0_t *)e;
}

void fppoly_set_network_input_box(elina_manager_t *man, elina_abstract0_t *element, size_t intdim,
                                  size_t realdim, double *inf, double *sup)
{
    elc_element *e = poly_enter(man, element, __func__);
    if (!elc_ok(e))
        return;
    poly_layer *input = poly_state(e)->layers;
    if (elc_require(e, intdim + realdim == input->size, "the box has %zu inputs, not %zu",
                    intdim + realdim, input->size))
        elc_start_graph(e, input->size, inf, sup);
    drop_layers(poly_state(e), 1);
    input->edited = ELC_NO_NODE;
}
