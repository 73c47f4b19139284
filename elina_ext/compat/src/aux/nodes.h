/* The nodes that ELINA's calls stand for. Each elc_add_* returns the node that holds its result. */
#ifndef ELC_AUX_NODES_H
#define ELC_AUX_NODES_H

#include "aux/element.h"

/* One neuron of the graph. */
typedef struct {
    size_t node, neuron;
} elc_cell;

typedef struct {
    size_t row;
    elc_cell cell;
    double weight;
} elc_term;

/* The terms of an affine map, in ascending order of row. Starts as all zeros. */
typedef struct {
    elc_term *items;
    size_t count, capacity;
} elc_terms;

void elc_push(elc_element *e, elc_terms *terms, size_t row, elc_cell cell, double weight);

/* The last node, if the engine's status for adding it is EL_OK. */
size_t elc_added(elc_element *e, el_status status);

/* ---- Reading -------------------------------------------------------------------------------- */

size_t elc_size(const elc_element *e, size_t node);
el_grid elc_grid(const elc_element *e, size_t node);

/* The neurons in a grid. Spoils the element if there are none, or more than a node can hold. */
size_t elc_count(elc_element *e, el_grid grid);
/* The same check on three sizes from the caller. */
el_grid elc_read_grid(elc_element *e, const size_t *sizes);

/* The bounds of every neuron in a node. The caller frees them. */
el_itv *elc_bounds(elc_element *e, size_t node);

/* el_analysis_minimise and el_analysis_linear, which only this library can see. */
bool elc_minimise(elc_element *e, size_t node, size_t count, const double *rows, double *least);
bool elc_linear(elc_element *e, size_t node, size_t target, size_t count, const double *rows,
                double *slopes, double *cuts);

/* Whether the first neuron is proved greater than the second. */
bool elc_exceeds(elc_element *e, elc_cell greater, elc_cell lesser);

/* ---- Affine nodes --------------------------------------------------------------------------- */

/* The terms may read any nodes. Frees them. */
size_t elc_add_terms(elc_element *e, el_grid grid, elc_terms *terms, el_affine affine);
size_t elc_add_dense(elc_element *e, size_t source, size_t size, double **rows, const double *bias);
size_t elc_add_sum(elc_element *e, size_t left, size_t right);
/* scale[i] * x[i] + shift[i]. A NULL scale is 1, and a NULL shift is 0. */
size_t elc_add_rescaling(elc_element *e, size_t source, const double *scale, const double *shift);
/* cst - x if is_minuend, else x - cst */
size_t elc_add_difference(elc_element *e, size_t source, const double *cst, bool is_minuend);

/* ---- Windows -------------------------------------------------------------------------------- */

/* Checks the arguments that convolutions and pools share. */
el_conv elc_read_window(elc_element *e, const size_t *input, const size_t *output,
                        const size_t *window, const size_t *strides, size_t top, size_t left);
/* `bias` has one entry for each output channel, or is NULL. */
size_t elc_add_conv(elc_element *e, size_t source, el_conv shape, const double *filters,
                    size_t filter_count, const double *bias);
size_t elc_add_pool(elc_element *e, size_t source, el_conv shape, size_t depth, bool is_max);

/* ---- Other nodes ---------------------------------------------------------------------------- */

size_t elc_add_activation(elc_element *e, size_t source, unsigned relaxation, const char *name,
                          const double *parameters, size_t count);

/* A node that stands for any value between two others of its size. */
size_t elc_add_between(elc_element *e, size_t below, size_t above);

/* Checks bounds that a caller vouches for. Ends crossed by a solver's tolerance are swapped. */
el_itv elc_read_bounds(elc_element *e, double lower, double upper);
/* Meets the bounds of a node, which the running call has added, with one range for each neuron. */
void elc_restrict(elc_element *e, size_t node, const el_itv *ranges);

#endif
