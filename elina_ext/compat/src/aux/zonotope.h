/* A zonotope is a table from its dimensions to neurons of the graph. Back-substitution through
 * parallel lines gives the bounds that DeepZ's noise symbols would. */
#ifndef ELC_AUX_ZONOTOPE_H
#define ELC_AUX_ZONOTOPE_H

#include "aux/nodes.h"

/* Callers apply activations one dimension at a time. Those wait here until a dimension is read, so
 * that a whole layer of them becomes one node. */
typedef enum { ELC_DONE, ELC_MEET, ELC_RELU, ELC_SIGMOID, ELC_TANH, ELC_STEP_COUNT } elc_step;

typedef struct {
    elc_cell cell; /* its node is ELC_NO_NODE while the dimension is unbounded */
    elc_step waiting;
    el_itv vouched; /* bounds on the cell, for the waiting step */
} elc_slot;

typedef struct {
    elc_slot *slots;
    size_t size;
} elc_zonotope;

extern elina_manager_t elc_zonotope_manager;

static inline elc_zonotope *elc_table(const elc_element *e)
{
    return e->handle.value;
}

/* Begin and end an exported call that returns an element. */
elc_element *elc_begin_change(elina_manager_t *man, bool destructive, elina_abstract0_t *handle,
                              const char *call);
elina_abstract0_t *elc_end_change(elina_abstract0_t *handle, elc_element *changed);

/* The slots of a run of dimensions, or NULL if the zonotope lacks any of them. */
elc_slot *elc_section(elc_element *e, size_t start, size_t size);
/* The same, after carrying out any step that waits in them. */
elc_slot *elc_read_section(elc_element *e, size_t start, size_t size);

/* The bounds of a run of dimensions. The caller frees them. */
el_itv *elc_section_bounds(elc_element *e, size_t start, size_t size);

/* A node that holds a run of dimensions, none of which may be unbounded. */
size_t elc_gather(elc_element *e, size_t start, size_t size);
/* Makes the dimensions from `start` on stand for the neurons of a node. */
void elc_scatter(elc_element *e, size_t start, size_t node);
/* Inserts unbounded dimensions before `start`. */
void elc_insert(elc_element *e, size_t start, size_t size);

#endif
