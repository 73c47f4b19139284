/* A client of ELINA's C interface: `client N` runs N random analyses, in every rounding mode, and
 * frees all that it is given. It checks each against a long double run of the same network. */
#include "elina_abstract0.h"
#include "fconv.h"
#include "fppoly.h"
#include "zonoml.h"

#include <fenv.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

enum { N = 4 };

/* dense, ReLU or ELU, a residual from the input, a 1 by 2 convolution, and a 1 by 2 maximum */
typedef struct {
    double lower[N], upper[N], weights[N][N], *rows[N], bias[N], filter[2];
    bool elu;
    long double output[2];
} problem;

static size_t wide[] = {1, N, 1}, narrower[] = {1, N - 1, 1}, pair[] = {1, 2, 1}, ones[] = {1, 1};

static double draw(void)
{
    return rand() / (RAND_MAX / 2.0) - 1;
}

static void pose(problem *p)
{
    long double x[N], sum[N], filtered[N - 1];
    *p = (problem){.filter = {draw(), draw()}, .elu = rand() % 2};
    for (int i = 0; i < N; i++) {
        p->lower[i] = draw();
        p->upper[i] = p->lower[i] + fabs(draw()) / 4;
        x[i] = rand() % 2 ? p->lower[i] : p->upper[i];
    }
    for (int i = 0; i < N; i++) {
        long double y = p->bias[i] = draw();
        p->rows[i] = p->weights[N - 1 - i];
        for (int j = 0; j < N; j++)
            y += (p->rows[i][j] = draw()) * x[j];
        sum[i] = x[i] + (y > 0 ? y : p->elu ? expm1l(y) : 0);
    }
    for (int i = 0; i < N - 1; i++)
        filtered[i] = p->filter[0] * sum[i] + p->filter[1] * sum[i + 1];
    for (int i = 0; i < 2; i++)
        p->output[i] = fmaxl(filtered[i], filtered[i + 1]);
}

static void check_box(const problem *p, elina_interval_t **box, size_t first)
{
    for (int i = 0; i < 2; i++) {
        double lo = box[first + i]->inf->val.dbl, hi = box[first + i]->sup->val.dbl;
        /* The slack is the oracle's own rounding, far below a double's. */
        CHECK(lo <= p->output[i] + 1e-18L && p->output[i] - 1e-18L <= hi && hi - lo < 4);
    }
    elina_interval_array_free(box, first + 2);
}

static elina_linexpr0_t *difference(void)
{
    elina_linexpr0_t *expr = elina_linexpr0_alloc(ELINA_LINEXPR_SPARSE, 1);
    CHECK(!elina_linexpr0_set_coeff_scalar_double(expr, 1, -1));
    CHECK(!elina_linexpr0_set_coeff_interval_double(expr, 0, 1, 1.001));
    CHECK(elina_linexpr0_size(expr) == 2 && expr->p.linterm[0].dim == 0);
    return expr;
}

static void query_poly(const problem *p, elina_manager_t *man, elina_abstract0_t *e)
{
    elina_linexpr0_t *expr = difference();
    double *bound = get_upper_bound_for_linexpr0(man, e, &expr, 1, 4);
    CHECK(p->output[0] - p->output[1] <= *bound);
    free(bound);
    elina_linexpr0_free(expr);
    elina_linexpr0_free(get_lexpr_for_output_neuron(man, e, 1));
    elina_linexpr0_free(get_output_uexpr_defined_over_previous_layers(man, e, 1, 2));
    elina_linexpr0_array_free(backsubstituted_expr_for_layer(man, e, 1, true), N);
    elina_interval_free(box_for_neuron(man, e, 0, 0));
}

static void run_poly(problem *p, int round)
{
    elina_manager_t *man = fppoly_manager_alloc();
    elina_abstract0_t *e = fppoly_from_network_input(man, 0, N, p->lower, p->upper);
    handle_fully_connected_layer(man, e, p->rows, p->bias, N, N, (size_t[]){0}, 1);
    if (round % 3 == 0)
        update_bounds_for_neuron(man, e, 0, 1, -10, 10);
    (p->elu ? handle_elu_layer : handle_relu_layer)(man, e, N, (size_t[]){1}, 1, true);
    if (round % 5 == 0) {
        update_activation_lower_bound_for_neuron(man, e, 1, 2, (double[]){0, 1}, (size_t[]){2}, 1);
        elina_abstract0_t *copy = elina_abstract0_copy(man, e);
        elina_abstract0_free(man, e);
        e = copy;
    }
    handle_residual_layer(man, e, N, (size_t[]){0, 2}, 2);
    handle_convolutional_layer(man, e, p->filter, NULL, wide, pair, 1, ones, narrower, 0, 0, 0, 0,
                               false, (size_t[]){3}, 1);
    CHECK(handle_pool_layer(man, e, pair, narrower, ones, 0, 0, 0, 0, pair, (size_t[]){4}, 1,
                            true) == 2);
    check_box(p, box_for_layer(man, e, 4), 0);
    CHECK(!is_greater(man, e, 0, 1) || p->output[0] > p->output[1]);
    if (round % 7 == 0)
        query_poly(p, man, e);
    CHECK(!elina_error_take() && !elina_abstract0_error(e));

    if (round % 11 == 0) {
        CHECK(!box_for_layer(man, e, 5) && strstr(elina_error_take(), "the layer does not exist"));
        handle_tiling_layer(man, e, (size_t[]){1}, 1, 2);
        elina_interval_t *interval = box_for_neuron(man, e, 4, 0);
        CHECK(elina_interval_is_top(interval) && elina_abstract0_error(e));
        CHECK(!is_greater(man, e, 0, 1) && !is_greater(man, e, 1, 0) && elina_error_take());
        elina_interval_free(interval);
    }
    elina_manager_free(man);
    elina_abstract0_free(man, e);
}

static void add_dimensions(elina_manager_t *man, elina_abstract0_t *e, elina_dim_t at, size_t count)
{
    elina_dimchange_t *change = elina_dimchange_alloc(0, count);
    elina_dimchange_init(change, 0, count);
    for (size_t i = 0; i < count; i++)
        change->dim[i] = at;
    CHECK(elina_abstract0_add_dimensions(man, true, e, change, false) == e);
    elina_dimchange_free(change);
}

static void run_zono(problem *p, int round)
{
    elina_manager_t *man = zonoml_manager_alloc();
    elina_abstract0_t *old = zonotope_from_network_input(man, 0, N, p->lower, p->upper);
    add_dimensions(man, old, N, N);
    elina_abstract0_t *e = ffn_matmult_zono(man, false, old, N, p->rows, p->bias, N, 0, N);
    elina_abstract0_free(man, old);
    if (p->elu)
        elu_zono_layerwise(man, true, e, N, N, 1);
    for (elina_dim_t i = N; !p->elu && i < 2 * N; i++)
        relu_zono_refined(man, true, e, i, -10, 10);
    zono_add(man, e, N, 0, N);
    conv_matmult_zono(man, true, e, 0, p->filter, NULL, wide, N, pair, 1, ones, narrower, 0, 0,
                      false);
    elina_dimchange_t gone = {(elina_dim_t[]){3, 4, 5, 6, 7}, 0, 5};
    elina_abstract0_remove_dimensions(man, true, e, &gone);
    pool_zono(man, true, e, pair, narrower, 0, ones, 3, 3, 0, 0, pair, true);
    check_box(p, elina_abstract0_to_box(man, e), 3);
    CHECK(!is_greater(man, e, 3, 4) || p->output[0] > p->output[1]);

    if (round % 7 == 0) {
        double *form = get_affine_form_for_dim(man, e, 3), reach = 0;
        for (int i = 2; i <= form[0]; i++)
            reach += fabs(form[i]);
        CHECK(fabsl(p->output[0] - form[1]) <= reach * (1 + 1e-14));
        free(form);
        elina_linexpr0_t *expr = difference();
        elina_abstract0_assign_linexpr_array(man, true, e, &(elina_dim_t){2}, &expr, 1, NULL);
        elina_interval_free(elina_abstract0_bound_dimension(man, e, 2));
        elina_linexpr0_free(expr);
    }
    CHECK(!elina_error_take());
    if (round % 11 == 0) {
        CHECK(!ffn_mul_bias_zono(man, false, e, 4, p->bias, N) && elina_error_take());
        CHECK(!is_greater(man, e, 3, 4) && !is_greater(man, e, 4, 3) && elina_error_take());
    }
    elina_abstract0_free(man, e);
    elina_manager_free(man);
}

static void run_fconv(int round)
{
    double sides[26][4];
    for (int side = 0; side < 26; side++) {
        sides[side][0] = 1.5 + draw();
        for (int i = 3, code = side + (side > 12); i > 0; i--, code /= 3)
            sides[side][i] = 1 - code % 3;
    }
    MatDouble (*const calls[])(MatDouble) = {fkrelu, kpool_with_cdd, ftanh_orthant};
    MatDouble input = new_MatDouble(26, 4, *sides), rows = calls[round % 3](input);
    CHECK(rows.rows > 9);
    for (int r = 0; r < rows.rows; r++)
        CHECK(rows.data[r * rows.cols] >= 0); /* the origin is on each graph */
    free_MatDouble(input);
    free_MatDouble(rows);
    MatInt cover = generate_sparse_cover(7, 3, 1);
    CHECK(cover.rows == 7);
    free_MatInt(cover);
}

static void run(int round)
{
    static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    int mode = modes[rand() % 4];
    problem p;
    fesetround(FE_TONEAREST);
    pose(&p);
    fesetround(mode);
    (round % 2 ? run_zono : run_poly)(&p, round);
    if (round % 1000 < 3)
        run_fconv(round);
    CHECK(fegetround() == mode);
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    int rounds = atoi(arguments[1]), status;
    elina_error_set_quiet(true);
    for (int round = 0; round < rounds; round++)
        run(round);
    if (!fork()) {
        run(0);
        run(1);
        _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
    printf("%d analyses\n", rounds);
    return 0;
}
