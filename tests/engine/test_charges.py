"""Each charge for rounding, on a graph in which nothing else leaves room to hide its absence.

`Analysis.linear` gives the rows that the kernels computed and the constant that pays for them.
Whether it pays enough is decided exactly, at the worst point of the box.
"""

from itertools import product

import numpy as np
import pytest
from gmpy2 import mpq

from elina_ext import graph
from elina_ext.core import Analysis, Network, Options
from tests.engine.graphs import Exact, exact_dot
from tests.engine.variants import both_domains, every_variant


def single(values):
    return np.asarray(values, np.float32).astype(np.float64)


def line(size):
    return graph.Input((1, 1, size))


def affine(kind, weights, source=0, **more):
    """The same matrix as a node of any kind."""
    weights = np.asarray(weights, np.float64)
    rows, columns = weights.shape
    grid = (1, 1, rows)
    if kind == "dense":
        return graph.Dense(source=source, weights=weights, **more)
    if kind == "conv":
        filters = weights.T.reshape(columns, 1, 1, rows)
        shape = {"input_grid": (columns, 1, 1), "grid": grid}
        return graph.Conv(source=source, filters=filters, **shape, **more)
    starts, indices = np.arange(rows + 1) * columns, np.tile(np.arange(columns), rows)
    pattern = {"grid": grid, "starts": starts, "columns": indices}
    return graph.Sparse(source=source, weights=weights.ravel(), **pattern, **more)


def copies_by_max(count):
    """`count` windows, each of which is the one input."""
    pattern = {"starts": np.arange(count + 1), "columns": np.zeros(count, np.intp)}
    return graph.Max(source=0, grid=(1, 1, count), **pattern)


every_kind = pytest.mark.parametrize("kind", ["dense", "conv", "sparse"])


def check_lines(nodes, lower, upper, rows, variant, exact=None):
    """The linear bounds hold at every corner, and are finite."""
    slopes, cuts = Analysis(Network(nodes), lower, upper, Options(**variant)).linear(rows)

    assert np.isfinite(cuts).all()
    for corner in product(*zip(lower, upper, strict=True)):
        output = (exact or Exact(nodes))(corner)[-1]
        for row, slope, cut in zip(rows, slopes, cuts, strict=True):
            assert exact_dot(slope, corner) + mpq(cut) <= exact_dot(row, output)


def representable(variant, values):
    return single(values) if variant["precision"] == "float32" else np.asarray(values)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@every_variant
@every_kind
def test_the_rounding_of_a_product(variant, kind, rng):
    weights = representable(variant, rng.normal(size=(3, 2)))
    rows = representable(variant, rng.normal(size=(20, 3)))

    check_lines([line(2), affine(kind, weights)], [-1.0, -3.0], [0.0, 1.0], rows, variant)


@every_variant
@every_kind
def test_the_rounding_of_a_long_sum_grows_with_its_length(variant, kind):
    """Each small term pushes the sum up by a whole unit."""
    weights = [[1.0]] + [[2.0**-70]] * 299

    check_lines([line(1), affine(kind, weights)], [-1.0], [0.0], -np.ones((1, 300)), variant)


@every_variant
def test_the_rounding_of_a_long_sum_over_the_taps_of_a_filter(variant):
    filters = np.full((9, 9, 1, 1), 2.0**-70)
    filters[0, 0] = 1
    shape = {"input_grid": (1, 1, 1), "grid": (9, 9, 1), "pads": (8, 8)}
    nodes = [line(1), graph.Conv(source=0, filters=filters, **shape)]

    check_lines(nodes, [-1.0], [0.0], -np.ones((1, 81)), variant)


@every_variant
@every_kind
def test_a_copy_is_free_only_while_nothing_is_added_up(variant, kind):
    rows = [[-1.0, -(2.0**-70)]]

    check_lines([line(1), affine(kind, [[1.0], [1.0]])], [-1.0], [0.0], rows, variant)


@every_variant
@both_domains
def test_one_row_that_serves_both_bounds_pays_on_positive_inputs_too(variant, parallel):
    """The coefficient is 1 + 2^-70 - 1, rounded up to a whole unit."""
    first = affine("dense", [[1.0], [2.0**-70], [1.0]])
    nodes = [line(1), first, affine("dense", [[1.0, 1.0, -1.0]], source=1)]
    options = Options(**variant, parallel_lines=parallel)

    lower, upper = Analysis(Network(nodes), [1.0], [2.0], options).bounds()

    assert -1e-5 < lower[0] <= 2.0**-70 and 2.0**-69 <= upper[0] < 1e-5


@every_variant
@every_kind
@pytest.mark.parametrize("weight", [1 / 3, -1 / 3, 1e-30, 1e-300, 3e38])
def test_weights_that_float32_cannot_hold(variant, kind, weight):
    box = [0.0], [2.0**-10]

    check_lines([line(1), affine(kind, [[weight]])], *box, [[1.0], [-1.0]], variant)


@every_variant
@every_kind
def test_every_weight_that_is_dropped_counts(variant, kind):
    nodes = [line(3), affine(kind, [[1e-30] * 3])]

    check_lines(nodes, [0.0] * 3, [1e3] * 3, [[1.0], [-1.0]], variant)


@every_variant
@every_kind
@pytest.mark.parametrize("weight", [3.0, 1 / 3, 1e-30])
@pytest.mark.parametrize(("weight_error", "bias_error"), [(0.5, 0), (0, 2.0**-20), (1e-9, 1e-9)])
def test_stated_errors_are_honoured(variant, kind, weight, weight_error, bias_error):
    errors = {"weight_error": weight_error, "bias_error": np.array([bias_error], np.float64)}
    nodes = [line(1), affine(kind, [[weight]], **errors)]
    most = mpq(weight) * (1 + mpq(weight_error)) * 2 + mpq(bias_error)
    least = mpq(weight) * (1 - mpq(weight_error)) - mpq(bias_error)

    lower, upper = Analysis(Network(nodes), [1.0], [2.0], Options(**variant)).bounds()

    assert float(lower[0]) <= least and most <= float(upper[0])
    for seed in range(8):
        exact = Exact(nodes, np.random.default_rng(seed))
        check_lines(nodes, [1.0], [2.0], [[1.0], [-1.0]], variant, exact)


@every_variant
@pytest.mark.parametrize("kind", ["dense", "conv", "sparse", "activation", "max"])
def test_coefficients_that_underflow(variant, kind):
    """The least subnormal times about a third is rounded up to zero or to itself."""
    subnormal = float(np.finfo(variant["precision"]).smallest_subnormal)
    rows, box = [[subnormal], [-subnormal]], ([-(2.0**60)], [0.0])
    if kind == "activation":
        nodes = [line(1), graph.Activation(0, "LeakyRelu", (0.375,))]
    elif kind == "max":
        pattern = {"starts": np.array([0, 2]), "columns": np.array([0, 1])}
        nodes = [line(2), graph.Max(source=0, grid=(1, 1, 1), **pattern)]
        box = [-3 * 2.0**60, 0.0], [2.0**60, 0.0]
    else:
        nodes = [line(1), affine(kind, [[0.375]])]

    check_lines(nodes, *box, rows, variant)


@every_variant
@pytest.mark.parametrize("slope", [0.375, 1 / 3, 0.7, 2.0**-45, 2.0**-210])
def test_the_rounding_of_a_slope_and_of_its_product(variant, slope, rng):
    rows = representable(variant, rng.normal(size=(40, 1)))
    nodes = [line(1), graph.Activation(0, "LeakyRelu", (slope,))]

    check_lines(nodes, [-1.0], [0.0], rows, variant)


@every_variant
def test_many_windows_that_add_into_one_coefficient(variant):
    rows = [[-1.0] + [-(2.0**-70)] * 99, [1.0] + [-(2.0**-70)] * 99]

    check_lines([line(1), copies_by_max(100)], [-1.0], [0.0], rows, variant)


@every_variant
@both_domains
@pytest.mark.parametrize("scale", [1.0, 1e-9])
def test_the_lines_of_a_maximum(variant, parallel, scale, rng):
    pattern = {"starts": np.array([0, 3]), "columns": np.arange(3)}
    nodes = [line(3), graph.Max(source=0, grid=(1, 1, 1), **pattern)]
    for _ in range(15):
        ends = 1 + scale * np.sort(rng.normal(size=(2, 3)), axis=0)
        check_lines(nodes, *ends, [[1.0], [-1.0]], variant | {"parallel_lines": parallel})


@every_variant
def test_the_rounding_where_branches_meet(variant):
    """The coefficient is 1 + 2^-60, and the charges for the small branch are as small as it."""
    nodes = [line(1), graph.Activation(0, "LeakyRelu", (2.0**-30,))]
    nodes += [graph.Activation(1, "LeakyRelu", (2.0**-30,)), graph.Sum(0, 2)]

    check_lines(nodes, [-1.0], [0.0], [[1.0], [-1.0]], variant)


@every_variant
def test_the_callers_row_is_narrowed_at_a_price(variant, rng):
    check_lines([line(2)], [-1.0, -5.0], [2.0, 3.0], rng.normal(size=(10, 2)), variant)


@every_variant
def test_biases_and_boxes_are_narrowed_outward(variant, rng):
    for _ in range(20):
        point, bias, offset = rng.normal(size=(3, 1))
        nodes = [line(1), affine("sparse", [[1.0]], bias=bias), graph.Sum(1, 1)]
        value = 2 * (mpq(point[0]) + mpq(bias[0]))

        found = Network(nodes).bound(
            [point], [point + 2.0**-10], [[[1.0]]], [offset * 1e3], Options(**variant)
        )

        assert float(found.lower[0, 0]) <= value
        assert float(found.margins[0, 0]) <= value + mpq(offset[0] * 1e3)


@every_variant
@every_kind
def test_a_negative_overflow_that_rounds_to_a_finite_number_is_noticed(variant, kind):
    """The coefficient is -big^2, and would come out as minus the greatest float."""
    big = 2.0**100 if variant["precision"] == "float32" else 2.0**600
    network = Network([line(1), affine(kind, [[big]])])
    analysis = Analysis(network, [-1 / big], [-0.5 / big], Options(**variant))

    least = analysis.minimise([[big]])

    assert least[0] == -big
    assert analysis.linear([[big]])[1][0] == -np.inf
    assert np.isfinite(analysis.linear([[1.0]])[1][0])
