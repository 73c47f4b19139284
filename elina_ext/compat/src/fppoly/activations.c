/* The calls of libfppoly that append an activation. */
#include "fppoly/stack.h"

typedef struct {
    const char *name;
    const double *parameters;
    size_t count;
} named;

static void activate(elc_element *e, size_t size, const size_t *predecessors, size_t count,
                     bool heuristic, named f)
{
    size_t source = poly_source(e, predecessors, count, size);
    size_t node =
        elc_add_activation(e, source, heuristic ? 0 : EL_RELAX_FLAT, f.name, f.parameters, f.count);
    poly_layer *layer = poly_append(e, node, predecessors);
    if (layer)
        layer->is_activation = true;
}

void handle_activation_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                             size_t *predecessors, size_t num_predecessors, const char *name,
                             const double *parameters, size_t num_parameters, bool heuristic)
{
    activate(poly_enter(man, element, __func__), size, predecessors, num_predecessors, heuristic,
             (named){name, parameters, num_parameters});
}

void handle_relu_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                       size_t *predecessors, size_t num_predecessors, bool heuristic)
{
    activate(poly_enter(man, element, __func__), size, predecessors, num_predecessors, heuristic,
             (named){"Relu", NULL, 0});
}

void handle_leakyrelu_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                            size_t *predecessors, size_t num_predecessors, double alpha,
                            bool heuristic)
{
    activate(poly_enter(man, element, __func__), size, predecessors, num_predecessors, heuristic,
             (named){"LeakyRelu", &alpha, 1});
}

void handle_elu_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                      size_t *predecessors, size_t num_predecessors, bool heuristic)
{
    activate(poly_enter(man, element, __func__), size, predecessors, num_predecessors, heuristic,
             (named){"Elu", &(double){1}, 1});
}

void handle_elu_alpha_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                            size_t *predecessors, size_t num_predecessors, double alpha,
                            bool heuristic)
{
    activate(poly_enter(man, element, __func__), size, predecessors, num_predecessors, heuristic,
             (named){"Elu", &alpha, 1});
}

void handle_sigmoid_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                          size_t *predecessors, size_t num_predecessors, bool heuristic)
{
    activate(poly_enter(man, element, __func__), size, predecessors, num_predecessors, heuristic,
             (named){"Sigmoid", NULL, 0});
}

void handle_tanh_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                       size_t *predecessors, size_t num_predecessors, bool heuristic)
{
    activate(poly_enter(man, element, __func__), size, predecessors, num_predecessors, heuristic,
             (named){"Tanh", NULL, 0});
}

void handle_round_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                        size_t *predecessors, size_t num_predecessors, bool heuristic)
{
    activate(poly_enter(man, element, __func__), size, predecessors, num_predecessors, heuristic,
             (named){"Round", NULL, 0});
}

void handle_clip_layer(elina_manager_t *man, elina_abstract0_t *element, double least,
                       double greatest, size_t size, size_t *predecessors, size_t num_predecessors,
                       bool heuristic)
{
    activate(poly_enter(man, element, __func__), size, predecessors, num_predecessors, heuristic,
             (named){"Clip", (double[]){least, greatest}, 2});
}

void handle_sign_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                       size_t *predecessors, size_t num_predecessors)
{
    activate(poly_enter(man, element, __func__), size, predecessors, num_predecessors, true,
             (named){"Sign", NULL, 0});
}

void handle_parabola_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                           size_t *predecessors, size_t num_predecessors)
{
    activate(poly_enter(man, element, __func__), size, predecessors, num_predecessors, true,
             (named){"Square", NULL, 0});
}

void handle_log_layer(elina_manager_t *man, elina_abstract0_t *element, size_t size,
                      size_t *predecessors, size_t num_predecessors)
{
    activate(poly_enter(man, element, __func__), size, predecessors, num_predecessors, true,
             (named){"Log", NULL, 0});
}
