/* The relaxations that the optimiser tunes, and the neurons that they depend on.
 * Rounding: FE_UPWARD. */
#ifndef EL_OPTIMISER_UNITS_H
#define EL_OPTIMISER_UNITS_H

#include "domains/analysis.h"

typedef struct {
    size_t node, index; /* an operator's node, and its number for the reading */
    size_t unstable;    /* the neuron that it reads */
    bool usable;        /* false if its shape overflowed; it then keeps the lines of one pass */
    el_shape shape;     /* on that neuron's bounds */
} el_unit_record;

/* A source neuron that has units. Splits are made on these, whatever reads them. */
typedef struct {
    size_t node;
    uint32_t neuron;
    size_t first, end; /* its units are readers[first] up to readers[end] */
} el_unstable;

typedef struct {
    el_analysis *analysis;
    size_t count;
    el_unit_record *all; /* in the order of the network */
    el_itv *start;       /* for each: the alpha that a new lane starts from */
    uint32_t **of_node;  /* by node and reading: a unit, or EL_NO_UNIT; NULL if it has none */

    size_t unstable_count;
    el_unstable *unstable; /* in the order of the network */
    uint32_t *readers;
    size_t generation; /* changes when the units are chosen anew */
    size_t epoch;      /* changes whenever their shapes may have */
} el_units;

/* Takes every reading that asks for a unit, and whose neuron is bounded. The analysis is complete
 * and not spoiled. Free the units whatever the status. */
el_status el_units_make(el_units *units, el_analysis *analysis);
void el_units_free(el_units *units);

/* Follows new bounds on a node through to the output, and into the shapes. Afterwards the analysis
 * may be empty or spoiled. */
el_status el_units_refresh(el_units *units, size_t node);

/* The place of a neuron in `unstable`, or EL_NONE. */
size_t el_find_unstable(const el_units *units, size_t node, uint32_t neuron);

static inline el_itv *el_unstable_bounds(const el_units *units, size_t unstable)
{
    const el_unstable *u = &units->unstable[unstable];
    return &units->analysis->layers[u->node].bounds[u->neuron];
}

/* A unit's node, for the members of el_tuning that make no patch. */
static inline el_site el_unit_site(const el_units *units, size_t unit)
{
    return el_site_of(units->analysis, units->all[unit].node, NULL, EL_NONE);
}

#endif
