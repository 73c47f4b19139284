/* The calls of libfppoly that append a layer. */
#include "fppoly/stack.h"

static void add_dense(elc_element *e, double **weights, const double *bias, size_t outputs,
                      size_t inputs, const size_t *predecessors, size_t count)
{
    elc_require(e, bias, "the bias is NULL");
    size_t source = poly_source(e, predecessors, count, inputs);
    poly_layer *layer =
        poly_append(e, elc_add_dense(e, source, outputs, weights, bias), predecessors);
    if (layer)
        layer->is_dense = true;
}

void handle_fully_connected_layer(elina_manager_t *man, elina_abstract0_t *element,
                                  double **weights, double *bias, size_t outputs, size_t inputs,
                                  size_t *predecessors, size_t num_predecessors)
{
    add_dense(poly_enter(man, element, __func__), weights, bias, outputs, inputs, predecessors,
              num_predecessors);
}

void handle_fully_connected_layer_no_alloc(elina_manager_t *man, elina_abstract0_t *element,
                                           double **weights, double *bias, size_t outputs,
                                           size_t inputs, size_t *predecessors,
                                           size_t num_predecessors)
{
    add_dense(poly_enter(man, element, __func__), weights, bias, outputs, inputs, predecessors,
              num_predecessors);
}

void handle_right_multiply_with_matrix(elina_manager_t *man, elina_abstract0_t *element,
                                       double **weights, size_t rows, size_t inner, size_t columns,
                                       size_t *predecessors, size_t num_predecessors)
{
    elc_element *e = poly_enter(man, element, __func__);
    el_grid grid = {1, rows, columns};
    size_t size = elc_count(e, grid), inputs = elc_count(e, (el_grid){1, inner, columns});
    size_t source = poly_source(e, predecessors, num_predecessors, inputs);
    elc_terms terms = {0};
    for (size_t i = 0; i < size && elc_require(e, weights && weights[i / columns], "a row is NULL");
         i++)
        for (size_t k = 0; k < inner; k++)
            elc_push(e, &terms, i, (elc_cell){source, k * columns + i % columns},
                     weights[i / columns][k]);
    poly_append(e, elc_add_terms(e, grid, &terms, (el_affine){0}), predecessors);
}

void handle_multiply_row_with_bias(elina_manager_t *man, elina_abstract0_t *element,
                                   double *factors, size_t rows, size_t columns,
                                   size_t *predecessors, size_t num_predecessors)
{
    elc_element *e = poly_enter(man, element, __func__);
    el_grid grid = {1, rows, columns};
    size_t size = elc_count(e, grid), source = poly_source(e, predecessors, num_predecessors, size);
    elc_require(e, factors, "the factors are NULL");
    elc_terms terms = {0};
    for (size_t i = 0; elc_ok(e) && i < size; i++)
        elc_push(e, &terms, i, (elc_cell){source, i}, factors[i / columns]);
    poly_append(e, elc_add_terms(e, grid, &terms, (el_affine){0}), predecessors);
}

void handle_batch_normalization_layer(elina_manager_t *man, elina_abstract0_t *element,
                                      double *scale, double *shift, size_t size,
                                      size_t *predecessors, size_t num_predecessors)
{
    elc_element *e = poly_enter(man, element, __func__);
    elc_require(e, scale && shift, "the weights or the bias are NULL");
    size_t source = poly_source(e, predecessors, num_predecessors, size);
    poly_layer *layer = poly_append(e, elc_add_rescaling(e, source, scale, shift), predecessors);
    if (layer)
        layer->is_activation = true; /* as in ELINA, its lines may be replaced */
}

void handle_sub_layer(elina_manager_t *man, elina_abstract0_t *element, double *cst,
                      bool is_minuend, size_t size, size_t *predecessors, size_t num_predecessors)
{
    elc_element *e = poly_enter(man, element, __func__);
    size_t source = poly_source(e, predecessors, num_predecessors, size);
    poly_append(e, elc_add_difference(e, source, cst, is_minuend), predecessors);
}

void handle_mul_layer(elina_manager_t *man, elina_abstract0_t *element, double *factors,
                      size_t size, size_t *predecessors, size_t num_predecessors)
{
    elc_element *e = poly_enter(man, element, __func__);
    elc_require(e, factors, "the factors are NULL");
    size_t source = poly_source(e, predecessors, num_predecessors, size);
    poly_append(e, elc_add_rescaling(e, source, factors, NULL), predecessors);
}

/* In the next three, the output's shape already says what the bottom and right pads do. */

void handle_convolutional_layer(elina_manager_t *man, elina_abstract0_t *element, double *filters,
                                double *bias, size_t *input_size, size_t *filter_size,
                                size_t num_filters, size_t *strides, size_t *output_size,
                                size_t pad_top, size_t pad_left, size_t pad_bottom,
                                size_t pad_right, bool has_bias, size_t *predecessors,
                                size_t num_predecessors)
{
    (void)pad_bottom, (void)pad_right;
    elc_element *e = poly_enter(man, element, __func__);
    elc_require(e, bias || !has_bias, "the bias is NULL");
    el_conv shape =
        elc_read_window(e, input_size, output_size, filter_size, strides, pad_top, pad_left);
    size_t source = poly_source(e, predecessors, num_predecessors, elc_count(e, shape.input));
    poly_append(e, elc_add_conv(e, source, shape, filters, num_filters, has_bias ? bias : NULL),
                predecessors);
}

size_t handle_pool_layer(elina_manager_t *man, elina_abstract0_t *element, size_t *pool_size,
                         size_t *input_size, size_t *strides, size_t pad_top, size_t pad_left,
                         size_t pad_bottom, size_t pad_right, size_t *output_size,
                         size_t *predecessors, size_t num_predecessors, bool is_maxpool)
{
    (void)pad_bottom, (void)pad_right;
    elc_element *e = poly_enter(man, element, __func__);
    el_conv shape =
        elc_read_window(e, input_size, output_size, pool_size, strides, pad_top, pad_left);
    size_t source = poly_source(e, predecessors, num_predecessors, elc_count(e, shape.input));
    if (!elc_ok(e))
        return 0;
    size_t node = elc_add_pool(e, source, shape, pool_size[2], is_maxpool);
    poly_append(e, node, predecessors);
    return elc_size(e, node);
}

void handle_padding_layer(elina_manager_t *man, elina_abstract0_t *element, size_t *input_size,
                          size_t *output_size, size_t pad_top, size_t pad_left, size_t pad_bottom,
                          size_t pad_right, size_t *predecessors, size_t num_predecessors)
{
    (void)pad_bottom, (void)pad_right;
    elc_element *e = poly_enter(man, element, __func__);
    const size_t ones[] = {1, 1};
    el_conv c = elc_read_window(e, input_size, output_size, ones, ones, pad_top, pad_left);
    size_t source = poly_source(e, predecessors, num_predecessors, elc_count(e, c.input));
    size_t channels = c.input.channels;
    elc_require(e, channels == c.output.channels, "padding keeps the number of channels");
    elc_terms terms = {0};
    for (size_t i = 0, size = elc_count(e, c.output); i < size; i++) {
        /* These wrap round within the top and left pads. */
        size_t y = i / channels / c.output.width - pad_top,
               x = i / channels % c.output.width - pad_left;
        if (y < c.input.height && x < c.input.width)
            elc_push(e, &terms, i,
                     (elc_cell){source, (y * c.input.width + x) * channels + i % channels}, 1);
    }
    poly_append(e, elc_add_terms(e, c.output, &terms, (el_affine){0}), predecessors);
}

void handle_residual_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                           size_t *predecessors, size_t num_predecessors)
{
    elc_element *e = poly_enter(man, element, __func__);
    if (!poly_check_predecessors(e, predecessors, num_predecessors, 2))
        return;
    size_t left = poly_read(e, predecessors[0], size), right = poly_read(e, predecessors[1], size);
    poly_append(e, elc_add_sum(e, left, right), predecessors);
}

/* Joins the predecessors end to end, `repeat` times over. */
static void add_joined(elc_element *e, const size_t *predecessors, size_t count, size_t repeat)
{
    size_t once = 0, row = 0;
    for (size_t p = 0; elc_ok(e) && p < count; p++)
        once += poly_state(e)->layers[predecessors[p]].size;
    size_t size = elc_count(e, (el_grid){1, repeat, once});
    elc_terms terms = {0};
    for (size_t p = 0; elc_ok(e) && row < size; p = (p + 1) % count) {
        size_t inputs = poly_state(e)->layers[predecessors[p]].size;
        size_t source = poly_read(e, predecessors[p], inputs);
        for (size_t i = 0; i < inputs; i++)
            elc_push(e, &terms, row++, (elc_cell){source, i}, 1);
    }
    poly_append(e, elc_add_terms(e, (el_grid){1, 1, size}, &terms, (el_affine){0}), predecessors);
}

void handle_concatenation_layer(elina_manager_t *man, elina_abstract0_t *element,
                                size_t *predecessors, size_t num_predecessors, size_t *channels)
{
    (void)channels;
    elc_element *e = poly_enter(man, element, __func__);
    poly_check_predecessors(e, predecessors, num_predecessors, num_predecessors);
    add_joined(e, predecessors, num_predecessors, 1);
}

void handle_tiling_layer(elina_manager_t *man, elina_abstract0_t *element, size_t *predecessors,
                         size_t num_predecessors, size_t repeat)
{
    elc_element *e = poly_enter(man, element, __func__);
    poly_check_predecessors(e, predecessors, num_predecessors, 1);
    add_joined(e, predecessors, 1, repeat);
}

static void refuse_lstm(elina_manager_t *man, elina_abstract0_t *element, const char *call)
{
    elc_require(poly_enter(man, element, call), false, "LSTM layers are not supported");
}

void create_lstm_layer(elina_manager_t *man, elina_abstract0_t *element, size_t hidden,
                       size_t *predecessors, size_t num_predecessors)
{
    (void)hidden, (void)predecessors, (void)num_predecessors;
    refuse_lstm(man, element, __func__);
}

void handle_lstm_layer(elina_manager_t *man, elina_abstract0_t *element, double **weights,
                       double *bias, size_t inputs, size_t hidden, size_t *predecessors,
                       size_t num_predecessors)
{
    (void)weights, (void)bias, (void)inputs, (void)hidden, (void)predecessors,
        (void)num_predecessors;
    refuse_lstm(man, element, __func__);
}

void free_non_lstm_layer_expr(elina_manager_t *man, elina_abstract0_t *element, size_t layerno)
{
    (void)layerno;
    refuse_lstm(man, element, __func__);
}
