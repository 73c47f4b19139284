/* A product of two nodes as it is stored. Side 0 is the left factors, and side 1 the right. */
#ifndef EL_OPERATORS_PRODUCT_H
#define EL_OPERATORS_PRODUCT_H

#include "graph/operator.h"
#include "graph/rounding.h"

typedef struct {
    size_t batch, rows, inner, columns;
    uint32_t *entries[2]; /* the neuron of each entry */
    size_t counts[2];     /* of entries in one matrix */
    size_t repeats;       /* the most entries of a side that are one neuron */
} el_product;

typedef struct {
    bool relaxed;   /* both factors of some term vary */
    double sizes[]; /* for each result: bounds the sum of its terms' magnitudes */
} el_product_state;

/* The two neurons of each term of one result: left[k] and right[k * columns]. */
typedef struct {
    const uint32_t *left, *right;
} el_factor_lists;

static inline el_factor_lists el_terms_of(const el_product *p, size_t neuron)
{
    size_t row = neuron / p->columns;
    return (el_factor_lists){p->entries[0] + row * p->inner,
                             p->entries[1] + row / p->rows * p->counts[1] + neuron % p->columns};
}

/* The slots of `rows` from `first` on that lie in one matrix of the batch end here. */
static inline size_t el_matrix_end(const el_product *p, const el_patch *rows, size_t first)
{
    size_t size = p->rows * p->columns, limit = (rows->neurons[first] / size + 1) * size;
    while (first < rows->count && rows->neurons[first] < limit)
        first++;
    return first;
}

/* A zeroed patch of the neurons of side k that the rows read, or with `whole` that their matrices
 * do. `slots` is as el_collector gives it. */
el_patch *el_product_sources(el_workspace *space, const el_node *node, size_t k,
                             const el_patch *rows, const bool *live, bool whole,
                             const uint32_t **slots);

/* Whether entry e of side k varies, and meets a partner that does. */
bool el_product_relaxes(const el_site *site, size_t k, size_t e);

/* Bounds how far a runtime is from a result whose terms' magnitudes add up to `size`. */
double el_product_runtime_error(const el_site *site, double size);

/* For one product of two numbers: sets the slopes on each, .lo below and .hi above, and the
 * intercepts. False if it leaves them, because the middle planes serve. */
bool el_lean_planes(el_type type, const el_itv factors[2], el_itv slopes[2], el_itv *intercepts);

extern const el_tuning el_product_tuning;
extern const el_boxwise el_product_boxwise;

#endif
