/* The calls of libzonoml that make or change a zonotope. */
#include "aux/zonotope.h"
#include "zonoml.h"

elina_manager_t *zonoml_manager_alloc(void)
{
    return &elc_zonotope_manager;
}

static elina_abstract0_t *fill(elc_element *e, size_t node)
{
    elc_insert(e, 0, elc_size(e, node));
    elc_scatter(e, 0, node);
    return e ? &e->handle : NULL;
}

elina_abstract0_t *zonotope_from_network_input(elina_manager_t *man, size_t intdim, size_t realdim,
                                               double *inf, double *sup)
{
    elc_element *e = elc_element_new(man, &elc_zonotope_manager, sizeof(elc_zonotope), __func__);
    if (e)
        elc_start_graph(e, intdim + realdim, inf, sup);
    return fill(e, 0);
}

/* The input holds the noise symbols, after a constant 1 that the centres multiply. */
elina_abstract0_t *elina_abstract0_from_zonotope(elina_manager_t *man, size_t intdim,
                                                 size_t realdim, size_t columns, double **rows)
{
    elc_element *e = elc_element_new(man, &elc_zonotope_manager, sizeof(elc_zonotope), __func__);
    elc_count(e, (el_grid){1, 1, columns});
    double *ends = elc_zeros(e, 2 * columns, sizeof *ends);
    for (size_t i = 0; ends && i < 2 * columns; i++)
        ends[i] = i > 0 && i < columns ? -1 : 1;
    if (ends)
        elc_start_graph(e, columns, ends, ends + columns);
    free(ends);
    return fill(e, elc_add_dense(e, 0, intdim + realdim, rows, NULL));
}

elina_abstract0_t *ffn_matmult_zono(elina_manager_t *man, bool destructive,
                                    elina_abstract0_t *element, elina_dim_t start, double **weights,
                                    double *bias, size_t outputs, size_t source, size_t inputs)
{
    elc_element *e = elc_begin_change(man, destructive, element, __func__);
    elc_require(e, bias, "the bias is NULL");
    elc_section(e, start, outputs);
    elc_scatter(e, start, elc_add_dense(e, elc_gather(e, source, inputs), outputs, weights, bias));
    return elc_end_change(element, e);
}

elina_abstract0_t *ffn_matmult_without_bias_zono(elina_manager_t *man, bool destructive,
                                                 elina_abstract0_t *element, elina_dim_t start,
                                                 double **weights, size_t outputs, size_t source,
                                                 size_t inputs)
{
    elc_element *e = elc_begin_change(man, destructive, element, __func__);
    elc_section(e, start, outputs);
    elc_scatter(e, start, elc_add_dense(e, elc_gather(e, source, inputs), outputs, weights, NULL));
    return elc_end_change(element, e);
}

elina_abstract0_t *conv_matmult_zono(elina_manager_t *man, bool destructive,
                                     elina_abstract0_t *element, elina_dim_t start, double *filters,
                                     double *bias, size_t *input_size, size_t source,
                                     size_t *filter_size, size_t num_filters, size_t *strides,
                                     size_t *output_size, size_t pad_top, size_t pad_left,
                                     bool has_bias)
{
    elc_element *e = elc_begin_change(man, destructive, element, __func__);
    elc_require(e, bias || !has_bias, "the bias is NULL");
    el_conv shape =
        elc_read_window(e, input_size, output_size, filter_size, strides, pad_top, pad_left);
    size_t node = elc_gather(e, source, elc_count(e, shape.input));
    elc_scatter(e, start,
                elc_add_conv(e, node, shape, filters, num_filters, has_bias ? bias : NULL));
    return elc_end_change(element, e);
}

elina_abstract0_t *pool_zono(elina_manager_t *man, bool destructive, elina_abstract0_t *element,
                             size_t *pool_size, size_t *input_size, size_t source, size_t *strides,
                             size_t dimensionality, size_t start, size_t pad_top, size_t pad_left,
                             size_t *output_size, bool is_maxpool)
{
    elc_element *e = elc_begin_change(man, destructive, element, __func__);
    elc_require(e, dimensionality == 3, "the dimensionality must be 3");
    el_conv shape =
        elc_read_window(e, input_size, output_size, pool_size, strides, pad_top, pad_left);
    size_t node = elc_gather(e, source, elc_count(e, shape.input));
    if (elc_ok(e))
        node = elc_add_pool(e, node, shape, pool_size[2], is_maxpool);
    elc_insert(e, start, elc_size(e, node));
    elc_scatter(e, start, node);
    return elc_end_change(element, e);
}

void zono_copy_section(elina_manager_t *man, elina_abstract0_t *element, size_t start,
                       size_t source, size_t size)
{
    elc_element *e = elc_enter(man, element, &elc_zonotope_manager, __func__);
    elc_slot *from = elc_read_section(e, source, size), *to = elc_section(e, start, size);
    if (to)
        memmove(to, from, size * sizeof *to);
}

void zono_add(elina_manager_t *man, elina_abstract0_t *element, size_t start, size_t source,
              size_t size)
{
    elc_element *e = elc_enter(man, element, &elc_zonotope_manager, __func__);
    size_t left = elc_gather(e, start, size), right = elc_gather(e, source, size);
    elc_scatter(e, start, elc_add_sum(e, left, right));
}

elina_abstract0_t *ffn_add_bias_zono(elina_manager_t *man, bool destructive,
                                     elina_abstract0_t *element, elina_dim_t start, double *bias,
                                     size_t size)
{
    elc_element *e = elc_begin_change(man, destructive, element, __func__);
    elc_require(e, bias, "the bias is NULL");
    elc_scatter(e, start, elc_add_rescaling(e, elc_gather(e, start, size), NULL, bias));
    return elc_end_change(element, e);
}

elina_abstract0_t *ffn_sub_bias_zono(elina_manager_t *man, bool destructive,
                                     elina_abstract0_t *element, elina_dim_t start, double *bias,
                                     bool is_minuend, size_t size)
{
    elc_element *e = elc_begin_change(man, destructive, element, __func__);
    elc_scatter(e, start, elc_add_difference(e, elc_gather(e, start, size), bias, is_minuend));
    return elc_end_change(element, e);
}

elina_abstract0_t *ffn_mul_bias_zono(elina_manager_t *man, bool destructive,
                                     elina_abstract0_t *element, elina_dim_t start, double *factors,
                                     size_t size)
{
    elc_element *e = elc_begin_change(man, destructive, element, __func__);
    elc_require(e, factors, "the factors are NULL");
    elc_scatter(e, start, elc_add_rescaling(e, elc_gather(e, start, size), factors, NULL));
    return elc_end_change(element, e);
}

elina_abstract0_t *handle_gather_layer(elina_manager_t *man, bool destructive,
                                       elina_abstract0_t *element, size_t *indexes)
{
    elc_element *e = elc_begin_change(man, destructive, element, __func__);
    size_t size = elc_require(e, indexes, "the indexes are NULL") ? elc_table(e)->size : 0;
    elc_slot *old = elc_read_section(e, 0, size), *slots = elc_zeros(e, size, sizeof *slots);
    for (size_t i = 0; i < size && elc_ok(e) && elc_section(e, indexes[i], 1); i++)
        slots[i] = old[indexes[i]];
    if (elc_ok(e))
        memcpy(old, slots, size * sizeof *slots);
    free(slots);
    return elc_end_change(element, e);
}

static elina_abstract0_t *activate(const char *call, elina_manager_t *man, bool destructive,
                                   elina_abstract0_t *element, size_t start, size_t size,
                                   const char *name, const double *parameters, size_t count)
{
    elc_element *e = elc_begin_change(man, destructive, element, call);
    size_t source = elc_gather(e, start, size);
    elc_scatter(e, start,
                elc_add_activation(e, source, EL_RELAX_PARALLEL, name, parameters, count));
    return elc_end_change(element, e);
}

elina_abstract0_t *activation_zono_layerwise(elina_manager_t *man, bool destructive,
                                             elina_abstract0_t *element, elina_dim_t start,
                                             elina_dim_t size, const char *name,
                                             const double *parameters, size_t num_parameters)
{
    return activate(__func__, man, destructive, element, start, size, name, parameters,
                    num_parameters);
}

elina_abstract0_t *relu_zono_layerwise(elina_manager_t *man, bool destructive,
                                       elina_abstract0_t *element, elina_dim_t start,
                                       elina_dim_t size, bool new_symbols)
{
    (void)new_symbols;
    return activate(__func__, man, destructive, element, start, size, "Relu", NULL, 0);
}

elina_abstract0_t *sigmoid_zono_layerwise(elina_manager_t *man, bool destructive,
                                          elina_abstract0_t *element, elina_dim_t start,
                                          elina_dim_t size)
{
    return activate(__func__, man, destructive, element, start, size, "Sigmoid", NULL, 0);
}

elina_abstract0_t *tanh_zono_layerwise(elina_manager_t *man, bool destructive,
                                       elina_abstract0_t *element, elina_dim_t start,
                                       elina_dim_t size)
{
    return activate(__func__, man, destructive, element, start, size, "Tanh", NULL, 0);
}

elina_abstract0_t *elu_zono_layerwise(elina_manager_t *man, bool destructive,
                                      elina_abstract0_t *element, elina_dim_t start,
                                      elina_dim_t size, double alpha)
{
    return activate(__func__, man, destructive, element, start, size, "Elu", &alpha, 1);
}

static elina_abstract0_t *defer(const char *call, elina_manager_t *man, bool destructive,
                                elina_abstract0_t *element, size_t x, elc_step step, double inf,
                                double sup)
{
    elc_element *e = elc_begin_change(man, destructive, element, call);
    el_itv vouched = elc_read_bounds(e, inf, sup);
    elc_slot *slot = elc_read_section(e, x, 1);
    if (slot && elc_require(e, slot->cell.node != ELC_NO_NODE, "dimension %zu has no value yet", x))
        *slot = (elc_slot){slot->cell, step, vouched};
    return elc_end_change(element, e);
}

elina_abstract0_t *relu_zono(elina_manager_t *man, bool destructive, elina_abstract0_t *element,
                             elina_dim_t x)
{
    return defer(__func__, man, destructive, element, x, ELC_RELU, -INFINITY, INFINITY);
}

elina_abstract0_t *sigmoid_zono(elina_manager_t *man, bool destructive, elina_abstract0_t *element,
                                elina_dim_t x)
{
    return defer(__func__, man, destructive, element, x, ELC_SIGMOID, -INFINITY, INFINITY);
}

elina_abstract0_t *tanh_zono(elina_manager_t *man, bool destructive, elina_abstract0_t *element,
                             elina_dim_t x)
{
    return defer(__func__, man, destructive, element, x, ELC_TANH, -INFINITY, INFINITY);
}

elina_abstract0_t *relu_zono_refined(elina_manager_t *man, bool destructive,
                                     elina_abstract0_t *element, elina_dim_t x, double inf,
                                     double sup)
{
    return defer(__func__, man, destructive, element, x, ELC_RELU, inf, sup);
}

elina_abstract0_t *maxpool_zono_refined(elina_manager_t *man, bool destructive,
                                        elina_abstract0_t *element, elina_dim_t x, double inf,
                                        double sup)
{
    return defer(__func__, man, destructive, element, x, ELC_MEET, inf, sup);
}
