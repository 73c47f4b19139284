/* libfppoly: DeepPoly, one layer at a time. The contract in elina_aux.h holds here too.
 *
 * Each handle_* call appends one layer. A `layerno` counts layers from 0. In `predecessors`, 0 is
 * the input and k is layer k - 1. Images are flattened by height, width, channel. */
#ifndef ELINA_FPPOLY_H
#define ELINA_FPPOLY_H

#include "elina_aux.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The input ------------------------------------------------------------------------------ */

elina_manager_t *fppoly_manager_alloc(void);
elina_abstract0_t *fppoly_from_network_input(elina_manager_t *man, size_t intdim, size_t realdim,
                                             double *inf, double *sup);
/* Each input also lies between two expressions of `expr_size` terms over the inputs. A first layer
 * may then read just the leading inputs. With expressions of two terms, those
 * of each spatial pair of inputs differ by at most `spatial_gamma`. */
elina_abstract0_t *fppoly_from_network_input_poly(
    elina_manager_t *man, size_t intdim, size_t realdim, double *inf, double *sup,
    double *lower_weights, double *lower_cst, size_t *lower_dim, double *upper_weights,
    double *upper_cst, size_t *upper_dim, size_t expr_size, size_t *spatial_indices,
    size_t *spatial_neighbors, size_t spatial_size, double spatial_gamma);
/* Drops every layer, and replaces the box by one of the same size. */
void fppoly_set_network_input_box(elina_manager_t *man, elina_abstract0_t *element, size_t intdim,
                                  size_t realdim, double *inf, double *sup);

/* ---- Affine layers and pools ---------------------------------------------------------------- */

/* `weights` holds one pointer for each output. */
void handle_fully_connected_layer(elina_manager_t *man, elina_abstract0_t *element,
                                  double **weights, double *bias, size_t outputs, size_t inputs,
                                  size_t *predecessors, size_t num_predecessors);
/* The same as handle_fully_connected_layer. */
void handle_fully_connected_layer_no_alloc(elina_manager_t *man, elina_abstract0_t *element,
                                           double **weights, double *bias, size_t outputs,
                                           size_t inputs, size_t *predecessors,
                                           size_t num_predecessors);
/* weights[rows][inner] times the predecessor, seen as [inner][columns]. */
void handle_right_multiply_with_matrix(elina_manager_t *man, elina_abstract0_t *element,
                                       double **weights, size_t rows, size_t inner, size_t columns,
                                       size_t *predecessors, size_t num_predecessors);
/* Row i of the predecessor, seen as [rows][columns], times factors[i]. */
void handle_multiply_row_with_bias(elina_manager_t *man, elina_abstract0_t *element,
                                   double *factors, size_t rows, size_t columns,
                                   size_t *predecessors, size_t num_predecessors);
/* scale[i] * x[i] + shift[i] */
void handle_batch_normalization_layer(elina_manager_t *man, elina_abstract0_t *element,
                                      double *scale, double *shift, size_t size,
                                      size_t *predecessors, size_t num_predecessors);
/* cst - x if is_minuend, else x - cst */
void handle_sub_layer(elina_manager_t *man, elina_abstract0_t *element, double *cst,
                      bool is_minuend, size_t size, size_t *predecessors, size_t num_predecessors);
void handle_mul_layer(elina_manager_t *man, elina_abstract0_t *element, double *factors,
                      size_t size, size_t *predecessors, size_t num_predecessors);
/* `filters` is [height][width][input channels][num_filters]; `bias` has one entry a filter. */
void handle_convolutional_layer(elina_manager_t *man, elina_abstract0_t *element, double *filters,
                                double *bias, size_t *input_size, size_t *filter_size,
                                size_t num_filters, size_t *strides, size_t *output_size,
                                size_t pad_top, size_t pad_left, size_t pad_bottom,
                                size_t pad_right, bool has_bias, size_t *predecessors,
                                size_t num_predecessors);
/* A maximum or a mean over the cells of each window that are not padding. Returns the new size. */
size_t handle_pool_layer(elina_manager_t *man, elina_abstract0_t *element, size_t *pool_size,
                         size_t *input_size, size_t *strides, size_t pad_top, size_t pad_left,
                         size_t pad_bottom, size_t pad_right, size_t *output_size,
                         size_t *predecessors, size_t num_predecessors, bool is_maxpool);
void handle_padding_layer(elina_manager_t *man, elina_abstract0_t *element, size_t *input_size,
                          size_t *output_size, size_t pad_top, size_t pad_left, size_t pad_bottom,
                          size_t pad_right, size_t *predecessors, size_t num_predecessors);
/* The sum of two predecessors. */
void handle_residual_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                           size_t *predecessors, size_t num_predecessors);
/* Whole predecessors, end to end; `channels` is not read. */
void handle_concatenation_layer(elina_manager_t *man, elina_abstract0_t *element,
                                size_t *predecessors, size_t num_predecessors, size_t *channels);
void handle_tiling_layer(elina_manager_t *man, elina_abstract0_t *element, size_t *predecessors,
                         size_t num_predecessors, size_t repeat);

/* ---- Activations ---------------------------------------------------------------------------- */

/* Without `heuristic`, the line under an unstable ReLU is always flat. */
void handle_relu_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                       size_t *predecessors, size_t num_predecessors, bool heuristic);
void handle_leakyrelu_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                            size_t *predecessors, size_t num_predecessors, double alpha,
                            bool heuristic);
void handle_sigmoid_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                          size_t *predecessors, size_t num_predecessors, bool heuristic);
void handle_tanh_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                       size_t *predecessors, size_t num_predecessors, bool heuristic);
void handle_round_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                        size_t *predecessors, size_t num_predecessors, bool heuristic);
void handle_clip_layer(elina_manager_t *man, elina_abstract0_t *element, double least,
                       double greatest, size_t size, size_t *predecessors, size_t num_predecessors,
                       bool heuristic);
void handle_sign_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                       size_t *predecessors, size_t num_predecessors);
void handle_parabola_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                           size_t *predecessors, size_t num_predecessors);
void handle_log_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                      size_t *predecessors, size_t num_predecessors);

/* Not in ELINA: ELU with alpha 1, ELU with any alpha, and any activation of the engine by name,
 * with one set of parameters for the layer or one for each neuron. */
void handle_elu_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                      size_t *predecessors, size_t num_predecessors, bool heuristic);
void handle_elu_alpha_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                            size_t *predecessors, size_t num_predecessors, double alpha,
                            bool heuristic);
void handle_activation_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                             size_t *predecessors, size_t num_predecessors, const char *name,
                             const double *parameters, size_t num_parameters, bool heuristic);

/* ---- Queries -------------------------------------------------------------------------------- */

/* For a layer or neuron that does not exist, these return 0 or NULL. */
size_t get_num_neurons_in_layer(elina_manager_t *man, elina_abstract0_t *element, size_t layerno);
elina_interval_t **box_for_layer(elina_manager_t *man, elina_abstract0_t *element, size_t layerno);
elina_interval_t *box_for_neuron(elina_manager_t *man, elina_abstract0_t *element, size_t layerno,
                                 size_t neuron);
/* Whether neuron y of the last layer is proved greater than neuron x. */
bool is_greater(elina_manager_t *man, elina_abstract0_t *element, elina_dim_t y, elina_dim_t x);
/* An upper bound for each expression over a layer's neurons. Release the array with free(). */
double *get_upper_bound_for_linexpr0(elina_manager_t *man, elina_abstract0_t *element,
                                     elina_linexpr0_t **exprs, size_t count, size_t layerno);
double *get_upper_bound_for_linexpr(elina_manager_t *man, elina_abstract0_t *element,
                                    elina_linexpr0_t **exprs, size_t count, size_t layerno);

/* A lower or upper bound for each neuron of a layer, over the input: dense, with scalars. */
elina_linexpr0_t **backsubstituted_expr_for_layer(elina_manager_t *man, elina_abstract0_t *element,
                                                  size_t layerno, bool is_lower);
/* A bound for a neuron of the last layer, over that layer's first predecessor, with intervals:
 * dense after a fully connected layer, and otherwise sparse. */
elina_linexpr0_t *get_lexpr_for_output_neuron(elina_manager_t *man, elina_abstract0_t *element,
                                              size_t neuron);
elina_linexpr0_t *get_uexpr_for_output_neuron(elina_manager_t *man, elina_abstract0_t *element,
                                              size_t neuron);
/* The same over `previous`, which is numbered as a predecessor: dense, with scalars. */
elina_linexpr0_t *get_output_lexpr_defined_over_previous_layers(elina_manager_t *man,
                                                                elina_abstract0_t *element,
                                                                int neuron, int previous);
elina_linexpr0_t *get_output_uexpr_defined_over_previous_layers(elina_manager_t *man,
                                                                elina_abstract0_t *element,
                                                                int neuron, int previous);

/* ---- Facts that the caller vouches for, which layers added later use ------------------------ */

/* Replaces the neuron's bounds, those of an earlier call included. */
void update_bounds_for_neuron(elina_manager_t *man, elina_abstract0_t *element, size_t layerno,
                              size_t neuron, double lb, double ub);
/* Replaces one line of an activation by coeff[0] plus the sum of coeff[t + 1] * x[dim[t]], where x
 * is the layer's predecessor. */
void update_activation_lower_bound_for_neuron(elina_manager_t *man, elina_abstract0_t *element,
                                              size_t layerno, size_t neuron, double *coeff,
                                              size_t *dim, size_t size);
void update_activation_upper_bound_for_neuron(elina_manager_t *man, elina_abstract0_t *element,
                                              size_t layerno, size_t neuron, double *coeff,
                                              size_t *dim, size_t size);
/* Refused once a later layer has read this one. */
void set_activation_neuron_to_zero(elina_manager_t *man, elina_abstract0_t *element, size_t layerno,
                                   size_t neuron);

/* ---- LSTM: not supported, so each call is an error ------------------------------------------ */

void create_lstm_layer(elina_manager_t *man, elina_abstract0_t *element, size_t hidden,
                       size_t *predecessors, size_t num_predecessors);
void handle_lstm_layer(elina_manager_t *man, elina_abstract0_t *element, double **weights,
                       double *bias, size_t inputs, size_t hidden, size_t *predecessors,
                       size_t num_predecessors);
void free_non_lstm_layer_expr(elina_manager_t *man, elina_abstract0_t *element, size_t layerno);

#ifdef __cplusplus
}
#endif

#endif
