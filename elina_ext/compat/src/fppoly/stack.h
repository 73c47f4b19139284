/* A DeepPoly element is a stack of layers, each of which stands for a node of the graph.
 * Layers are numbered as predecessors are: layer 0 is the input. */
#ifndef ELC_FPPOLY_STACK_H
#define ELC_FPPOLY_STACK_H

#include "aux/nodes.h"
#include "fppoly.h"

#pragma GCC visibility push(hidden)

/* One bound on a neuron, as the caller gave it: the constant plus terms over the predecessor. */
typedef struct {
    size_t count;
    double constant;
    struct {
        size_t neuron;
        double weight;
    } terms[];
} poly_line;

enum { POLY_BELOW, POLY_ABOVE };

/* What the caller has said about one neuron. */
typedef struct {
    bool has_bounds;
    el_itv bounds;
    poly_line *lines[2]; /* NULL where the neuron keeps its own */
} poly_edit;

typedef struct {
    size_t size;
    size_t predecessor; /* the first one; the input is its own */
    bool is_activation, is_dense, was_read;
    bool has_parameters; /* an input with lines ends in those, and no layer reads them */
    /* A node cannot change, so edits make a new one. That also lets one edit undo another. */
    size_t plain, edited; /* `edited` is ELC_NO_NODE until it is needed */
    poly_edit *edits;     /* one for each neuron, or NULL */
} poly_layer;

typedef struct {
    poly_layer *layers;
    size_t count;
} poly_stack;

static inline poly_stack *poly_state(const elc_element *e)
{
    return e->handle.value;
}

elc_element *poly_enter(elina_manager_t *man, elina_abstract0_t *element, const char *call);

/* The layer that the caller's `layerno` names. NULL if there is none, but not for other errors. */
poly_layer *poly_find(elc_element *e, size_t layerno);
bool poly_has_neuron(elc_element *e, const poly_layer *layer, size_t neuron);

/* The node of a layer, with all edits applied. */
size_t poly_node(elc_element *e, size_t layer);

/* Whether there are `expected` predecessors, all of which exist. */
bool poly_check_predecessors(elc_element *e, const size_t *predecessors, size_t count,
                             size_t expected);
/* The node of a predecessor that a new layer reads, which must have `size` neurons. */
size_t poly_read(elc_element *e, size_t predecessor, size_t size);
/* Both of those, for a layer with one predecessor. */
size_t poly_source(elc_element *e, const size_t *predecessors, size_t count, size_t size);

/* Appends a layer, and returns it. Pointers to other layers are then stale. */
poly_layer *poly_append(elc_element *e, size_t node, const size_t *predecessors);

/* flows.c */
typedef struct {
    const double *weights, *constants;
    const size_t *dims;
} poly_expressions;

typedef struct {
    const size_t *indices, *neighbours;
    size_t count;
    double gamma;
} poly_neighbours;

/* Makes node 0 of a new element the inputs between expressions of two terms, with neighbours tied.
 * False if the engine has no such region, which leaves the box. */
bool poly_tie_flows(elc_element *e, const double *inf, const double *sup, poly_expressions below,
                    poly_expressions above, poly_neighbours neighbours);

/* edits.c */
size_t poly_apply_edits(elc_element *e, size_t layer);
void poly_set_line(elc_element *e, poly_layer *layer, size_t neuron, int side, double constant,
                   const double *weights, const size_t *neurons, size_t count);
poly_edit *poly_copy_edits(const poly_layer *layer);
void poly_free_edits(poly_edit *edits, size_t size);

#pragma GCC visibility pop

#endif
