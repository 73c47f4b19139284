/* A C program that uses every call of the engine on random graphs, for the sanitizers to watch.
 * Usage: client [ROUNDS]. It prints the first check that fails, and exits 1. */
#include "client.h"

#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OUTPUTS = 3, ROWS = 4, QUERIES = 3, MOST_HELD = 4096 };

static unsigned round_number;
static uint64_t state;
static void *held[MOST_HELD];
static el_region *regions[MOST_HELD];
static size_t held_count, region_count;

void fail(const char *file, int line, const char *claim)
{
    fprintf(stderr, "round %u, %s:%d: %s\n", round_number, file, line, claim);
    exit(1);
}

size_t below(size_t end)
{
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (size_t)(state >> 33) % end;
}

void *hold(size_t bytes)
{
    CHECK(held_count < MOST_HELD);
    void *memory = held[held_count++] = malloc(bytes ? bytes : 1);
    CHECK(memory);
    return memory;
}

double *numbers(size_t count, double scale)
{
    double *values = hold(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = ((double)below(2001) - 1000) / 1000 * scale;
    return values;
}

size_t volume(el_grid grid)
{
    return grid.height * grid.width * grid.channels;
}

static size_t last_node(const el_network *network)
{
    return el_network_node_count(network) - 1;
}

static el_affine random_affine(size_t size)
{
    double *error = numbers(size, 1e-9);
    for (size_t i = 0; i < size; i++)
        error[i] = fabs(error[i]);
    el_affine affine = {.bias = numbers(size, 0.3), .bias_error = error, .weight_error = 1e-9};
    return below(3) ? affine : (el_affine){0};
}

static el_grid add_dense(el_network *network, size_t size, double scale)
{
    size_t source = last_node(network), inputs = el_network_node_size(network, source);
    double *weights = numbers(size * inputs, 2 * scale / sqrt((double)inputs));
    OK(el_network_add_dense(network, source, size, weights, random_affine(size)));
    return (el_grid){1, 1, size};
}

/* The output's size is unrelated to the input's, so windows may lie wholly in the padding. */
static el_grid add_conv(el_network *network, el_grid grid, double scale)
{
    el_conv c = {.input = grid, .groups = below(3) || grid.channels > 4 ? 1 : grid.channels};
    size_t *small[] = {&c.kernel_height, &c.kernel_width, &c.stride_y,       &c.stride_x,
                       &c.dilation_y,    &c.dilation_x,   &c.output.channels};
    for (size_t i = 0; i < COUNT(small); i++)
        *small[i] = 1 + below(3);
    c.pad_top = below(3);
    c.pad_left = below(3);
    c.output.height = 1 + below(grid.height + 1);
    c.output.width = 1 + below(grid.width + 1);
    c.output.channels *= c.groups;
    size_t count = c.kernel_height * c.kernel_width * grid.channels / c.groups * c.output.channels;
    double *filters = numbers(count, scale);
    OK(el_network_add_conv(network, last_node(network), c, filters,
                           random_affine(volume(c.output))));
    return c.output;
}

static void add_pattern(el_network *network, el_grid grid, bool max, double scale)
{
    size_t size = volume(grid), *starts = hold((size + 1) * sizeof *starts);
    bool rescales = !max && below(2);
    starts[0] = 0;
    for (size_t i = 0; i < size; i++)
        starts[i + 1] = starts[i] + (rescales ? 1 : max + below(4));
    size_t *columns = hold(starts[size] * sizeof *columns), source = last_node(network);
    for (size_t t = 0; t < starts[size]; t++)
        columns[t] = rescales ? t : below(size);
    double *weights = numbers(starts[size], scale);
    OK(max ? el_network_add_max(network, source, grid, starts, columns)
           : el_network_add_sparse(network, source, grid, starts, columns, weights,
                                   random_affine(size)));
    if (!max)
        OK(el_network_set_tails(network, numbers(starts[size], 1e-20 * scale), NULL));
}

static void add_activation(el_network *network)
{
    static const char *const names[] = {"Relu", "Relu", "Relu", "Tanh", "Silu", "Elu", "LeakyRelu"};
    size_t choice = below(COUNT(names)), source = last_node(network);
    size_t count = choice < 5 ? 0 : below(2) ? 1 : el_network_node_size(network, source);
    double *alphas = numbers(count, 2);
    for (size_t i = 0; i < count; i++)
        alphas[i] = fabs(alphas[i]);
    OK(el_network_add_activation(network, source, names[choice], alphas, count));
    if (!below(4))
        OK(el_network_set_spelling(network, -1e3, 1e3, 1e-6, 1e-6));
}

static el_grid add_product(el_network *network)
{
    size_t left = last_node(network), right = below(left + 1);
    el_factors f = {1 + below(3), 1 + below(3), 1 + below(3), 1 + below(3), NULL, NULL};
    size_t lefts = f.batch * f.rows * f.inner, rights = f.batch * f.inner * f.columns;
    size_t *entries = hold((lefts + rights) * sizeof *entries);
    for (size_t e = 0; e < lefts + rights; e++)
        entries[e] = below(el_network_node_size(network, e < lefts ? left : right));
    f.left = entries;
    f.right = entries + lefts;
    el_grid grid = {f.batch, f.rows, f.columns};
    OK(el_network_add_product(network, left, right, grid, f));
    return grid;
}

static void add_softmax(el_network *network, size_t members)
{
    OK(el_network_add_log_softmax(network, last_node(network), members));
    OK(el_network_add_activation(network, last_node(network), "Exp", NULL, 0));
    OK(el_network_set_limits(network, 0, 1));
    OK(el_network_add_probabilities(network, last_node(network), members));
}

static el_grid add_layer(el_network *network, el_grid grid, double scale)
{
    size_t before = last_node(network), kind = below(8);
    if (kind == 7)
        return add_product(network);
    if (kind == 6)
        add_softmax(network, grid.channels);
    else if (kind == 0)
        grid = add_dense(network, 1 + below(40), scale);
    else if (kind <= 2)
        grid = add_conv(network, grid, scale);
    else
        add_pattern(network, grid, kind == 3, scale);
    if (below(4))
        add_activation(network);
    if (kind >= 3 && below(2))
        OK(el_network_add_sum(network, last_node(network), below(4) ? before : last_node(network)));
    return grid;
}

void hold_region(el_region *region)
{
    regions[region_count++] = region;
}

static box random_box(el_grid grid, double radius)
{
    size_t size = volume(grid);
    box made = {numbers(size, 1), NULL, NULL};
    double *lower = numbers(size, radius), *upper = numbers(size, radius);
    for (size_t i = 0; i < size; i++) {
        lower[i] = made.point[i] - fabs(lower[i]);
        upper[i] = made.point[i] + fabs(upper[i]);
    }
    size_t symbols = 1 + below(12);
    OK(below(4) ? el_region_new_box(size, lower, upper, NULL, &made.region)
                : el_region_new_zonotope(size, symbols, made.point,
                                         numbers(size * symbols, radius / 2), numbers(size, 0),
                                         &made.region));
    hold_region(made.region);
    return made;
}

static void question_region(box in)
{
    const el_region *whole = in.region;
    size_t size = el_region_dimension(whole), inputs = el_region_inputs(whole);
    double *lower = numbers(size, 0), *upper = numbers(size, 0), *point = numbers(size, 3);
    double *placed = numbers(inputs, 0), *least = numbers(inputs, 0), *most = numbers(inputs, 0);
    OK(el_region_coordinates(whole, lower, upper));
    OK(el_region_maximise(whole, 1, numbers(size, 1)));
    OK(el_region_project(whole, 1, point));
    point = in.inside ? in.inside : point;
    OK(el_region_place(whole, 1, point, placed));
    OK(el_region_chain(whole, 1, point, numbers(inputs, 1), numbers(size, 0)));
    OK(el_region_new_part(whole, point, upper, &regions[region_count]));
    OK(el_region_enclose(regions[region_count++], least, most));
    for (size_t i = 0; i < inputs; i++)
        CHECK(least[i] <= placed[i] + 1e-9 && placed[i] <= most[i] + 1e-9);
}

/* Dense strict rows for `count` queries, in the clauses {0}, {1, 2} and {3}. */
static el_property random_property(size_t count, double **offsets)
{
    static const size_t starts[] = {0, 1, 3, 4}, members[] = {0, 1, 2, 3};
    static const bool strict[ROWS] = {true, true, true, true};
    size_t terms = count * ROWS * OUTPUTS, *columns = hold(terms * sizeof *columns);
    for (size_t t = 0; t < terms; t++)
        columns[t] = t % OUTPUTS;
    *offsets = numbers(count * ROWS, 1);
    return (el_property){ROWS,   OUTPUTS, columns, numbers(terms, 1), *offsets,
                         strict, 3,       starts,  members};
}

static double dot(size_t size, const double *a, const double *b)
{
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += a[i] * b[i];
    return sum;
}

/* el_evaluate is inexact, and may overflow. The tests in Python are the exact ones. */
static bool at_most(double a, double b)
{
    return !(a > b + 1e-6 * (1 + fabs(b)));
}

static double *evaluate(const el_network *network, size_t count, const double *points)
{
    double *outputs = numbers(count * el_network_node_size(network, last_node(network)), 0);
    OK(el_evaluate(network, &(el_options){0}, count, points, outputs, NULL, NULL));
    return outputs;
}

static void question_last_node(const el_network *network, el_analysis *analysis, box in, bool tame)
{
    size_t node = last_node(network), size = el_network_node_size(network, node);
    size_t count = below(8) ? below(4) : 70, target = below(node + 1), neuron = below(size);
    double *values = evaluate(network, 1, in.point), *rows = numbers(count * size, 1);
    double *lower = numbers(size, 0), *upper = numbers(size, 0), *least = numbers(count, 0);
    double *slopes = numbers(count * el_network_node_size(network, target), 0);
    OK(el_analysis_bounds(analysis, node, lower, upper));
    for (size_t i = 0; i < size; i++) {
        CHECK(lower[i] <= upper[i]);
        CHECK(!tame || (at_most(lower[i], values[i]) && at_most(values[i], upper[i])));
    }
    OK(el_analysis_minimise(analysis, node, count, rows, least));
    for (size_t r = 0; r < count; r++)
        CHECK(least[r] < INFINITY &&
              (!tame || at_most(least[r], dot(size, rows + r * size, values))));
    OK(el_analysis_linear(analysis, node, target, count, rows, slopes, least));
    OK(el_analysis_restrict(analysis, node, neuron, lower[neuron], upper[neuron]));
    CHECK(el_analysis_restrict(analysis, node, size, 0, 1) == EL_ERROR_ARGUMENT);
    CHECK(el_analysis_bounds(analysis, node + 1, lower, upper) == EL_ERROR_ARGUMENT);
}

/* One query puts the threads on its rows, and several put them on the queries. */
static void bound_on_threads(const el_network *network, el_options options, size_t count)
{
    size_t size = count * ROWS;
    const el_region **each = hold(count * sizeof *each);
    for (size_t q = 0; q < count; q++)
        each[q] = random_box((el_grid){1, 1, el_network_node_size(network, 0)}, 0.05).region;
    double *found[2], *offsets;
    el_queries queries = {count, each, random_property(count, &offsets)};
    for (size_t i = 0; i < 2; i++) {
        double *all = found[i] = memset(numbers(3 * size, 0), 0, 3 * size * sizeof(double));
        options.threads = 1 + 3 * i;
        OK(el_bound(network, &options, &queries,
                    &(el_answers){all, all + size, all + 2 * size, numbers(count, 0),
                                  hold(count * sizeof(size_t)), NULL}));
    }
    CHECK(memcmp(found[0], found[1], 3 * size * sizeof(double)) == 0);
}

static void differentiate(const el_network *network, const el_options *options, size_t count)
{
    size_t size = count * el_network_node_size(network, 0);
    OK(el_evaluate(network, options, count, numbers(size, 1), numbers(count * OUTPUTS, 0),
                   numbers(count * OUTPUTS, 1), numbers(size, 0)));
    el_spreads *spreads;
    const el_spreads **each = hold(count * sizeof *each);
    OK(el_spreads_new(network, options, count, numbers(size, 1), &spreads));
    for (size_t p = 0; p < count; p++)
        each[p] = spreads;
    OK(el_surrogate_gradient(network, options, count, numbers(size, 1), each, numbers(count, 1),
                             numbers(count * OUTPUTS, 0), numbers(count * OUTPUTS, 1),
                             numbers(size, 0)));
    el_spreads_free(spreads);
    size_t nodes = el_network_node_count(network);
    double **known = hold(nodes * sizeof *known);
    for (size_t n = 0; n < nodes; n++)
        known[n] = n && below(2) ? NULL : numbers(count * el_network_node_size(network, n), 1);
    OK(el_replay(network, options, count, known, numbers(count * OUTPUTS, 0)));
}

/* Each row is `gap` above zero at the point, so a clause with a negative gap is false. The search
 * first runs without branches, and is then stopped and resumed. */
static size_t search(const el_network *network, el_options options, box in, double gap,
                     unsigned flags)
{
    double *offsets, *values = evaluate(network, 1, in.point);
    el_property property = random_property(1, &offsets);
    size_t clauses = property.clause_count, size = el_region_dimension(in.region);
    bool exact = true;
    for (size_t r = 0; r < ROWS; r++) {
        double value = dot(OUTPUTS, property.weights + r * OUTPUTS, values);
        exact &= fabs(value) < 1e6;
        offsets[r] = exact ? gap - value : 0;
    }
    double *lower = numbers(size, 0), *upper = numbers(size, 0);
    OK(el_region_coordinates(in.region, lower, upper));
    el_outcome outcome = {.proved = hold(clauses), .margins = numbers(ROWS, 0),
                          .clause_margins = numbers(clauses, 0), .point = numbers(size, 0)};
    el_search *attempt;
    OK(el_search_new(network, &options, in.region, &property, &attempt));
    for (int run = 0; run < 4; run++) {
        el_stop *stop;
        OK(el_stop_new(0.02, &stop));
        el_status status = el_search_run(attempt, run ? flags : 0, stop, &outcome);
        el_stop_free(stop);
        CHECK(status == EL_OK || status == EL_STOPPED);
        for (size_t c = 0; exact && gap < 0 && c < clauses; c++)
            CHECK(!outcome.proved[c] && at_most(outcome.clause_margins[c], gap));
        for (size_t r = 0; r < ROWS; r++)
            CHECK(outcome.margins[r] < INFINITY);
        for (size_t i = 0; outcome.found && i < size; i++)
            CHECK(lower[i] <= outcome.point[i] && outcome.point[i] <= upper[i]);
    }
    el_search_free(attempt);
    return outcome.branches;
}

/* Two copies of one layer differ by nothing, which only a great many small boxes can show. */
static void sweep_boxes(const char *name)
{
    el_network *network;
    el_region *region;
    el_search *attempt;
    double *weights = numbers(3, 1), opposite[] = {-weights[0], -weights[1], -weights[2]};
    OK(el_network_new((el_grid){1, 1, 2}, &network));
    OK(el_network_add_dense(network, 0, 3, numbers(6, 1), (el_affine){0}));
    for (size_t copy = 0; copy < 2; copy++) {
        OK(el_network_add_activation(network, 1, name, NULL, 0));
        OK(el_network_add_dense(network, 2 + 2 * copy, 1, copy ? opposite : weights,
                                (el_affine){0}));
    }
    OK(el_network_add_sum(network, 3, 5));
    OK(el_region_new_box(2, (double[]){-1, -1}, (double[]){1, 1}, NULL, &region));
    el_property property = {1, 1, (size_t[]){0}, (double[]){1}, (double[]){1e-4},
                            (bool[]){true}, 1, (size_t[]){0, 1}, (size_t[]){0}};
    el_outcome outcome = {.proved = hold(1), .margins = numbers(1, 0),
                          .clause_margins = numbers(1, 0), .point = numbers(2, 0)};
    OK(el_search_new(network, &(el_options){.threads = 2}, region, &property, &attempt));
    OK(el_search_run(attempt, EL_SEARCH_BRANCH | EL_SEARCH_HUNT, NULL, &outcome));
    CHECK(outcome.proved[0] && outcome.swept > 0);
    el_search_free(attempt);
    el_region_free(region);
    el_network_free(network);
}

static void refuse_and_stop(el_network *network, el_options options, box in)
{
    size_t count = el_network_node_count(network), inputs = el_network_node_size(network, 0);
    double *weights = numbers(inputs, 1), lower[OUTPUTS], upper[OUTPUTS];
    weights[below(inputs)] = NAN;
    CHECK(el_network_add_dense(network, 0, 1, weights, (el_affine){0}) == EL_ERROR_NOT_FINITE);
    CHECK(el_network_add_conv(network, 0, (el_conv){0}, weights, (el_affine){0}) ==
          EL_ERROR_ARGUMENT);
    CHECK(el_network_add_max(network, 0, (el_grid){1, 1, 1}, (size_t[]){0, 1}, &inputs) ==
          EL_ERROR_ARGUMENT);
    CHECK(el_network_add_activation(network, 0, "Elu", (double[]){NAN}, 1) == EL_ERROR_ARGUMENT);
    CHECK(el_network_add_sum(network, 0, count) == EL_ERROR_ARGUMENT);
    CHECK(el_network_node_count(network) == count);
    el_region *region;
    CHECK(el_region_new_box(inputs, weights, weights, NULL, &region) == EL_ERROR_ARGUMENT);

    el_stop *stop;
    OK(el_stop_new(INFINITY, &stop));
    CHECK(!el_stop_reached(stop));
    el_stop_request(stop);
    options.stop = stop;
    el_queries queries = {.count = 1, .regions = (const el_region *[]){in.region}};
    CHECK(el_bound(network, &options, &queries, &(el_answers){.lower = lower, .upper = upper}) ==
          EL_STOPPED);
    CHECK(strlen(el_status_text(EL_STOPPED)) > 0);
    el_stop_free(stop);
}

/* A graph that grows under its analysis. Returns the branches of its searches. */
static size_t random_round(el_options options, box (*random_region)(el_grid, double))
{
    static const double scales[] = {1, 1, 1, 1, 1, 1e-30, 1e25, 1e160}, radii[] = {0, 0.02, 0.3, 1};
    double scale = scales[below(COUNT(scales))];
    el_grid grid = {1, 1, 1 + below(4)};
    if (below(2)) {
        grid.height += below(6);
        grid.width += below(6);
    }
    box in = random_region(grid, radii[below(COUNT(radii))]);
    el_network *network;
    el_analysis *analysis;
    OK(el_network_new(grid, &network));
    OK(el_analysis_new(network, &options, in.region, &analysis));
    question_region(in);
    for (size_t layers = 1 + below(4); layers > 0; layers--) {
        grid = add_layer(network, grid, scale);
        question_last_node(network, analysis, in, scale <= 1);
        OK(el_analysis_set_relaxation(analysis,
                                      below(3) ? options.relaxation : (unsigned)below(8)));
    }
    el_analysis_free(analysis);
    add_dense(network, OUTPUTS, scale);
    if (!below(4))
        add_activation(network);

    bound_on_threads(network, options, 1 + below(QUERIES));
    differentiate(network, &options, 1 + below(70));
    double gap = scale <= 1 && below(3) == 0 ? -0.01 : 0.1;
    size_t branches =
        search(network, options, in, gap, EL_SEARCH_BRANCH | (below(2) ? EL_SEARCH_HUNT : 0));
    refuse_and_stop(network, options, in);
    el_network_free(network);
    return branches;
}

/* Wide enough that threads share out the rows of one query. */
static void wide_round(el_options options)
{
    el_network *network;
    OK(el_network_new((el_grid){1, 1, 600}, &network));
    for (int layer = 0; layer < 2; layer++) {
        add_dense(network, 130, 1);
        OK(el_network_add_activation(network, last_node(network), "Tanh", NULL, 0));
    }
    add_dense(network, OUTPUTS, 1);
    bound_on_threads(network, options, 1);
    differentiate(network, &options, 70);
    el_network_free(network);
}

/* A property that takes many branches: on the inputs if they are few, and otherwise on neurons. */
static size_t hard_round(el_options options, size_t inputs)
{
    el_network *network;
    OK(el_network_new((el_grid){1, 1, inputs}, &network));
    for (int layer = 0; layer < 3; layer++) {
        add_dense(network, 12, 1.5);
        OK(el_network_add_activation(network, last_node(network), "Relu", NULL, 0));
    }
    add_dense(network, OUTPUTS, 1);
    box in = random_box((el_grid){1, 1, inputs}, 1);
    size_t branches = search(network, options, in, 0.5, EL_SEARCH_BRANCH);
    el_network_free(network);
    return branches;
}

int main(int argc, char **argv)
{
    static const int modes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
    size_t kernels = 0, branches = 0;
    while (el_kernel_name(kernels))
        kernels++;
    for (unsigned rounds = argc > 1 ? (unsigned)atoi(argv[1]) : 60; round_number < rounds;
         round_number++) {
        state = round_number;
        int mode = modes[below(COUNT(modes))];
        el_options options = {.kernel = el_kernel_name(round_number % kernels),
                              .precision = (el_precision)(round_number / kernels % 3)};
        options.relaxation = (unsigned)below(8);
        options.method = below(4) ? EL_METHOD_BACKWARD : (el_method)below(3);
        options.float32_runtime = !below(4);
        options.threads = below(4);
        fesetround(mode);
        branches += random_round(options, random_box);
        branches += random_round(options, below(3) ? random_images : random_shape);
        options.threads = 3;
        if (round_number < kernels)
            wide_round(options);
        if (round_number < 6 * kernels)
            branches += hard_round(options, round_number / kernels % 2 ? 40 : 3);
        if (round_number < 2)
            sweep_boxes(round_number ? "Tanh" : "Relu");
        CHECK(fegetround() == mode);
        while (region_count)
            el_region_free(regions[--region_count]);
        while (held_count)
            free(held[--held_count]);
    }
    printf("%u rounds on %zu kernels, %zu branches\n", round_number, kernels, branches);
    return 0;
}
