#include "aux/zonotope.h"

static void *copy_table(const void *state)
{
    const elc_zonotope *table = state;
    elc_zonotope *copy = elc_duplicate(table, 1, sizeof *table);
    if (copy && (copy->slots = elc_duplicate(table->slots, table->size, sizeof *table->slots)))
        return copy;
    free(copy);
    return NULL;
}

static void release_table(void *state)
{
    free(((elc_zonotope *)state)->slots);
    free(state);
}

static bool dimension_is_greater(elina_abstract0_t *element, size_t y, size_t x)
{
    elc_element *e = (elc_element *)element;
    elc_slot *greater = elc_read_section(e, y, 1), *lesser = elc_read_section(e, x, 1);
    return lesser && greater->cell.node != ELC_NO_NODE && lesser->cell.node != ELC_NO_NODE &&
           elc_exceeds(e, greater->cell, lesser->cell);
}

elina_manager_t elc_zonotope_manager = {"zonoml", EL_RELAX_PARALLEL, copy_table, release_table,
                                        dimension_is_greater};

elc_element *elc_begin_change(elina_manager_t *man, bool destructive, elina_abstract0_t *handle,
                              const char *call)
{
    elc_element *e = elc_enter(man, handle, &elc_zonotope_manager, call);
    if (destructive)
        return e;
    elc_element *copy = elc_ok(e) ? (elc_element *)elina_abstract0_copy(man, handle) : NULL;
    if (copy)
        copy->call = call;
    return copy;
}

elina_abstract0_t *elc_end_change(elina_abstract0_t *handle, elc_element *changed)
{
    if (!changed)
        return NULL;
    if (&changed->handle == handle || elc_ok(changed))
        return &changed->handle;
    elina_abstract0_spoil(handle, changed->error);
    elina_abstract0_free(handle->man, &changed->handle);
    return NULL;
}

elc_slot *elc_section(elc_element *e, size_t start, size_t size)
{
    if (!elc_ok(e))
        return NULL;
    size_t all = elc_table(e)->size;
    return elc_require(e, start <= all && size <= all - start,
                       "%zu dimensions from %zu on do not lie within the element's %zu", size,
                       start, all)
               ? elc_table(e)->slots + start
               : NULL;
}

/* Carries out one kind of step wherever it waits. The cells are copied first, since what the caller
 * vouches for need not hold in other elements that share them. */
static void carry_out(elc_element *e, elc_step step)
{
    static const char *const names[ELC_STEP_COUNT] = {
        [ELC_RELU] = "Relu", [ELC_SIGMOID] = "Sigmoid", [ELC_TANH] = "Tanh"};
    elc_zonotope *table = elc_table(e);
    el_itv *vouched = elc_zeros(e, table->size, sizeof *vouched);
    elc_terms terms = {0};
    size_t count = 0;
    for (size_t i = 0; vouched && i < table->size; i++)
        if (table->slots[i].waiting == step) {
            vouched[count] = table->slots[i].vouched;
            elc_push(e, &terms, count++, table->slots[i].cell, 1);
        }
    size_t node = elc_add_terms(e, (el_grid){1, 1, count}, &terms, (el_affine){0});
    elc_restrict(e, node, vouched);
    if (names[step])
        node = elc_add_activation(e, node, EL_RELAX_PARALLEL, names[step], NULL, 0);
    for (size_t i = 0, neuron = 0; i < table->size; i++)
        if (table->slots[i].waiting == step)
            table->slots[i] = (elc_slot){.cell = {node, neuron++}};
    free(vouched);
}

elc_slot *elc_read_section(elc_element *e, size_t start, size_t size)
{
    elc_slot *slots = elc_section(e, start, size);
    for (size_t i = 0; elc_ok(e) && i < size; i++)
        if (slots[i].waiting != ELC_DONE)
            carry_out(e, slots[i].waiting);
    return elc_ok(e) ? slots : NULL;
}

el_itv *elc_section_bounds(elc_element *e, size_t start, size_t size)
{
    elc_slot *slots = elc_read_section(e, start, size);
    el_itv *bounds = elc_zeros(e, size, sizeof *bounds), *of_node = NULL;
    for (size_t i = 0, node = ELC_NO_NODE; bounds && i < size; i++) {
        elc_cell cell = slots[i].cell;
        if (cell.node != node) {
            free(of_node);
            node = cell.node;
            of_node = node == ELC_NO_NODE ? NULL : elc_bounds(e, node);
        }
        bounds[i] = of_node ? of_node[cell.neuron] : ELC_EVERYTHING;
    }
    free(of_node);
    return bounds;
}

size_t elc_gather(elc_element *e, size_t start, size_t size)
{
    elc_count(e, (el_grid){1, 1, size});
    elc_slot *slots = elc_read_section(e, start, size);
    if (!slots)
        return ELC_NO_NODE;
    bool whole = elc_size(e, slots->cell.node) == size;
    for (size_t i = 0; i < size; i++)
        whole &= slots[i].cell.node == slots->cell.node && slots[i].cell.neuron == i;
    if (whole)
        return slots->cell.node;
    elc_terms terms = {0};
    for (size_t i = 0; i < size; i++)
        if (elc_require(e, slots[i].cell.node != ELC_NO_NODE, "dimension %zu has no value yet",
                        start + i))
            elc_push(e, &terms, i, slots[i].cell, 1);
    return elc_add_terms(e, (el_grid){1, 1, size}, &terms, (el_affine){0});
}

void elc_scatter(elc_element *e, size_t start, size_t node)
{
    size_t size = elc_size(e, node);
    elc_slot *slots = elc_section(e, start, size);
    for (size_t i = 0; slots && i < size; i++)
        slots[i] = (elc_slot){.cell = {node, i}};
}

void elc_insert(elc_element *e, size_t start, size_t size)
{
    elc_section(e, start, 0);
    if (!elc_count(e, (el_grid){1, 1, size}))
        return;
    elc_zonotope *table = elc_table(e);
    elc_slot *slots = realloc(table->slots, (table->size + size) * sizeof *slots);
    if (!elc_require(e, slots, "out of memory"))
        return;
    memmove(slots + start + size, slots + start, (table->size - start) * sizeof *slots);
    for (size_t i = 0; i < size; i++)
        slots[start + i] = (elc_slot){.cell = {ELC_NO_NODE, 0}};
    *table = (elc_zonotope){slots, table->size + size};
}
