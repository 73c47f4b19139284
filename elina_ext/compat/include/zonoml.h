/* libzonoml: DeepZ on a flat vector of dimensions. The contract in elina_aux.h holds here too.
 *
 * A destructive call changes and returns `element`. Any other returns a changed copy, or NULL on
 * failure. Images are flattened by height, width, channel. */
#ifndef ELINA_ZONOML_H
#define ELINA_ZONOML_H

#include "elina_aux.h"

#ifdef __cplusplus
extern "C" {
#endif

elina_manager_t *zonoml_manager_alloc(void);
elina_abstract0_t *zonotope_from_network_input(elina_manager_t *man, size_t intdim, size_t realdim,
                                               double *inf, double *sup);
/* Each row has `columns` entries: the centre, then a coefficient for each noise symbol. */
elina_abstract0_t *elina_abstract0_from_zonotope(elina_manager_t *man, size_t intdim,
                                                 size_t realdim, size_t columns, double **rows);

/* ---- Layers that read the dimensions from `source` on, and write those from `start` on ------ */

elina_abstract0_t *ffn_matmult_zono(elina_manager_t *man, bool destructive,
                                    elina_abstract0_t *element, elina_dim_t start, double **weights,
                                    double *bias, size_t outputs, size_t source, size_t inputs);
elina_abstract0_t *ffn_matmult_without_bias_zono(elina_manager_t *man, bool destructive,
                                                 elina_abstract0_t *element, elina_dim_t start,
                                                 double **weights, size_t outputs, size_t source,
                                                 size_t inputs);
elina_abstract0_t *conv_matmult_zono(elina_manager_t *man, bool destructive,
                                     elina_abstract0_t *element, elina_dim_t start, double *filters,
                                     double *bias, size_t *input_size, size_t source,
                                     size_t *filter_size, size_t num_filters, size_t *strides,
                                     size_t *output_size, size_t pad_top, size_t pad_left,
                                     bool has_bias);
/* Inserts its outputs at `start`, where the others overwrite. `dimensionality` must be 3. */
elina_abstract0_t *pool_zono(elina_manager_t *man, bool destructive, elina_abstract0_t *element,
                             size_t *pool_size, size_t *input_size, size_t source, size_t *strides,
                             size_t dimensionality, size_t start, size_t pad_top, size_t pad_left,
                             size_t *output_size, bool is_maxpool);
void zono_copy_section(elina_manager_t *man, elina_abstract0_t *element, size_t start,
                       size_t source, size_t size);
/* Adds to the dimensions from `start` on. */
void zono_add(elina_manager_t *man, elina_abstract0_t *element, size_t start, size_t source,
              size_t size);

/* ---- Layers that work in place -------------------------------------------------------------- */

elina_abstract0_t *ffn_add_bias_zono(elina_manager_t *man, bool destructive,
                                     elina_abstract0_t *element, elina_dim_t start, double *bias,
                                     size_t size);
/* bias - x if is_minuend, else x - bias */
elina_abstract0_t *ffn_sub_bias_zono(elina_manager_t *man, bool destructive,
                                     elina_abstract0_t *element, elina_dim_t start, double *bias,
                                     bool is_minuend, size_t size);
elina_abstract0_t *ffn_mul_bias_zono(elina_manager_t *man, bool destructive,
                                     elina_abstract0_t *element, elina_dim_t start, double *factors,
                                     size_t size);
/* Dimension i becomes the old dimension indexes[i], for every dimension. */
elina_abstract0_t *handle_gather_layer(elina_manager_t *man, bool destructive,
                                       elina_abstract0_t *element, size_t *indexes);

/* Noise symbols cost nothing here, so they are made whatever `new_symbols` says. */
elina_abstract0_t *relu_zono_layerwise(elina_manager_t *man, bool destructive,
                                       elina_abstract0_t *element, elina_dim_t start,
                                       elina_dim_t size, bool new_symbols);
elina_abstract0_t *sigmoid_zono_layerwise(elina_manager_t *man, bool destructive,
                                          elina_abstract0_t *element, elina_dim_t start,
                                          elina_dim_t size);
elina_abstract0_t *tanh_zono_layerwise(elina_manager_t *man, bool destructive,
                                       elina_abstract0_t *element, elina_dim_t start,
                                       elina_dim_t size);
elina_abstract0_t *relu_zono(elina_manager_t *man, bool destructive, elina_abstract0_t *element,
                             elina_dim_t x);
elina_abstract0_t *sigmoid_zono(elina_manager_t *man, bool destructive, elina_abstract0_t *element,
                                elina_dim_t x);
elina_abstract0_t *tanh_zono(elina_manager_t *man, bool destructive, elina_abstract0_t *element,
                             elina_dim_t x);
/* The caller vouches that x lies in [inf, sup]. Only the first then applies ReLU. */
elina_abstract0_t *relu_zono_refined(elina_manager_t *man, bool destructive,
                                     elina_abstract0_t *element, elina_dim_t x, double inf,
                                     double sup);
elina_abstract0_t *maxpool_zono_refined(elina_manager_t *man, bool destructive,
                                        elina_abstract0_t *element, elina_dim_t x, double inf,
                                        double sup);

/* Not in ELINA: ELU, and any activation of the engine by name, with one set of parameters for all
 * the dimensions or one for each. */
elina_abstract0_t *elu_zono_layerwise(elina_manager_t *man, bool destructive,
                                      elina_abstract0_t *element, elina_dim_t start,
                                      elina_dim_t size, double alpha);
elina_abstract0_t *activation_zono_layerwise(elina_manager_t *man, bool destructive,
                                             elina_abstract0_t *element, elina_dim_t start,
                                             elina_dim_t size, const char *name,
                                             const double *parameters, size_t num_parameters);

/* ---- Queries -------------------------------------------------------------------------------- */

/* Whether dimension y is proved greater than dimension x. */
bool is_greater(elina_manager_t *man, elina_abstract0_t *element, elina_dim_t y, elina_dim_t x);
double get_interval_width_var_zono(elina_manager_t *man, elina_abstract0_t *element, size_t dim);
/* For a form with n noise symbols: n + 1, the centre, n coefficients, then the n symbols' numbers.
 * The last symbol is this form's own, and covers rounding. Release the array with free(). */
double *get_affine_form_for_dim(elina_manager_t *man, elina_abstract0_t *element, size_t dim);
/* Whether the form has at most one noise symbol, apart from the one for rounding. */
bool affine_form_is_box(elina_manager_t *man, elina_abstract0_t *element, elina_dim_t x);

#ifdef __cplusplus
}
#endif

#endif
