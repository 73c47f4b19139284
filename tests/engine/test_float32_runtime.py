"""With `float32_runtime`, bounds hold for what float32 arithmetic really computes."""

from functools import reduce

import numpy as np
import pytest

from elina_ext import graph
from elina_ext.core import Analysis, Network, Options
from tests.engine.variants import every_variant

TINY = float(np.finfo(np.float32).tiny)


def bounds(variant, size, nodes, lower, upper=None):
    network = Network([graph.Input((1, 1, size)), *nodes])
    options = Options(**variant, float32_runtime=True)
    analysis = Analysis(network, lower, lower if upper is None else upper, options)
    (lo,), (hi,) = analysis.bounds()
    least, negated = analysis.minimise([[1.0], [-1.0]])
    return max(lo, least), min(hi, -negated)


def dense(*weights, **more):
    return graph.Dense(source=0, weights=np.array([weights], np.float64), **more)


@every_variant
@pytest.mark.parametrize("small", [2.0**-24, 2.0**-24 * 1.01], ids=["lost", "doubled"])
def test_a_sum_in_its_worst_order(variant, small):
    terms = np.float32([1] + [small] * 200)
    results = [float(reduce(np.add, order)) for order in (terms, terms[::-1])]

    lo, hi = bounds(variant, len(terms), [dense(*terms)], np.ones(len(terms)))

    assert lo <= min(results) and max(results) <= hi
    assert hi - lo < 1e-4


@every_variant
def test_a_bias_that_swallows_the_sum(variant):
    lo, hi = bounds(variant, 1, [dense(1.0, bias=np.array([2.0**30]))], [1.0])

    assert lo <= float(np.float32(2**30) + np.float32(1)) <= hi


@every_variant
def test_a_shift_that_starts_the_sum_before_it(variant):
    """A runtime that folds the shift into the layer loses every term against it."""
    pattern = {"grid": (1, 1, 1), "starts": np.array([0, 1]), "columns": np.array([0])}
    shift = graph.Sparse(source=1, weights=np.ones(1), bias=np.ones(1), **pattern)
    terms = np.float32([2.0**-24] * 200)

    lo, hi = bounds(variant, 200, [dense(*terms), shift], np.ones(200))

    assert lo <= float(reduce(np.add, terms, np.float32(1))) <= hi


@every_variant
def test_a_sum_of_branches(variant):
    nodes = [dense(2.0**-30), graph.Sum(0, 1)]

    lo, hi = bounds(variant, 1, nodes, [1.0])

    assert lo <= float(np.float32(1) + np.float32(2.0**-30)) <= hi


@every_variant
@pytest.mark.parametrize("point", [0.1, 0.7, -0.1, -0.7])
def test_the_input_is_rounded_to_float32(variant, point):
    lo, hi = bounds(variant, 1, [], [point])

    assert lo <= float(np.float32(point)) <= hi and lo <= point <= hi


@every_variant
def test_an_activation_is_rounded(variant):
    lo, hi = bounds(variant, 1, [graph.Activation(0, "Tanh")], [0.5])

    assert lo <= float(np.tanh(np.float32(0.5))) <= hi


@every_variant
@pytest.mark.parametrize(
    ("node", "point"),
    [
        (dense(2.0**-70), 2.0**-70),
        (dense(TINY / 2), 2.0**100),
        (dense(2.0**100), TINY / 2),
        (graph.Sum(0, 0), TINY / 4),
        (graph.Activation(0, "Relu"), TINY / 2),
        (
            graph.Max(source=0, grid=(1, 1, 1), starts=np.array([0, 1]), columns=np.array([0])),
            TINY / 2,
        ),
    ],
    ids=["product", "weight", "input", "sum", "activation", "max"],
)
def test_subnormals_may_be_flushed_to_zero(variant, node, point):
    lo, hi = bounds(variant, 1, [node], [point])

    assert -np.inf < lo <= 0 < hi


@every_variant
@pytest.mark.parametrize("copies", [0, 1])
@pytest.mark.parametrize("ends", [(0.5, 0.5), (-0.5, -0.5), (0.25, 3), (-3, -0.25)])
def test_a_subnormal_input_may_be_flushed_by_what_looks_like_a_copy(variant, copies, ends):
    """Such as a product with 1, or a Clip with no ends, which leaves no node at all."""
    pattern = {"grid": (1, 1, 1), "starts": np.array([0, 1]), "columns": np.array([0])}
    nodes = [graph.Sparse(source=0, weights=np.ones(1), **pattern)] * copies

    lo, hi = bounds(variant, 1, nodes, *([end * TINY] for end in ends))

    assert lo <= 0 <= hi


@every_variant
@pytest.mark.parametrize(
    ("nodes", "point"),
    [
        ([dense(2.0**64, 2.0**64, -(2.0**64), -(2.0**64))], [2.0**63] * 4),
        ([graph.Sum(0, 0), graph.Sum(1, 1)], [2.0**126]),
    ],
    ids=["partial sum", "value"],
)
def test_a_possible_overflow_leaves_no_bound(variant, nodes, point):
    assert bounds(variant, len(point), nodes, point) == (-np.inf, np.inf)


def scale(source, weight, **more):
    pattern = {"grid": (1, 1, 1), "starts": np.array([0, 1]), "columns": np.array([0])}
    return graph.Sparse(source=source, weights=np.array([weight]), **pattern, **more)


@every_variant
@pytest.mark.parametrize(
    ("drift", "stray"),
    [
        (graph.Drift(relative=0.25), 1.0),
        (graph.Drift(absolute=0.5), 2.0),
        (graph.Drift(bias=np.array([3.0])), 3.0),
    ],
    ids=["relative", "absolute", "bias"],
)
def test_a_drift_is_charged_for_the_runtime_alone(variant, drift, stray):
    nodes = [scale(0, 1.0, drift=drift)]
    exact = Network([graph.Input((1, 1, 1)), *nodes]).bound([[4.0]], [[4.0]])

    lo, hi = bounds(variant, 1, nodes, [4.0])

    assert lo <= 4 - stray and 4 + stray <= hi and hi - lo < 2.001 * stray
    assert exact.lower == exact.upper == 4


@every_variant
@pytest.mark.parametrize(
    ("nodes", "point"),
    [
        ([dense(2.0**-60, drift=graph.Drift(gain=2.0**70))], [2.0**60]),
        ([dense(2.0**70), scale(1, 2.0**70)], [2.0**-100]),
        ([dense(2.0**30, -(2.0**30)), scale(1, 2.0**70)], [2.0**30] * 2),
        ([scale(0, 2.0**-70), graph.Dense(source=1, weights=np.array([[2.0**70]]))], [2.0**70]),
        ([dense(1.0, drift=graph.Drift(relative=np.inf))], [0.0]),
        ([dense(1.0, drift=graph.Drift(absolute=np.inf))], [0.0]),
        ([dense(1.0, drift=graph.Drift(bias=np.array([np.inf])))], [0.0]),
    ],
    ids=["factor", "folded weight", "folded sum", "late scale", "relative", "absolute", "bias"],
)
def test_an_overflow_in_another_order_leaves_no_bound(variant, nodes, point):
    assert bounds(variant, len(point), nodes, point) == (-np.inf, np.inf)


@every_variant
@pytest.mark.parametrize(
    ("nodes", "point"),
    [
        ([dense(2.0**-80), scale(1, 2.0**-80)], 2.0**100),
        ([dense(1.0, drift=graph.Drift(gain=2.0**100))], 2.0**-60),
        ([scale(0, 2.0**100), graph.Dense(source=1, weights=np.array([[2.0**-80]]))], 2.0**-80),
    ],
    ids=["folded weight", "factor", "late scale"],
)
def test_an_underflow_in_another_order_is_covered(variant, nodes, point):
    lo, hi = bounds(variant, 1, nodes, [point])

    assert -np.inf < lo <= 0 < hi
