"""Bounds are as tight as the textbook's, and plain evaluation agrees with numpy."""

import numpy as np
import pytest

from elina_ext import graph
from elina_ext.core import Analysis, Network, Options
from tests.engine import plain
from tests.engine.graphs import random_box, random_graph, random_node
from tests.engine.variants import VARIANTS, both_domains, every_variant

# Interval arithmetic is taken as exact on a first layer, which it is not if a row repeats a column.
KINDS = ("dense", "conv", "conv", "scale", "sum")
SLACK = {"float32": 5e-4, "float64": 1e-9}


@both_domains
@pytest.mark.parametrize("activations", [(), ("Relu",), ("Elu",)], ids=["linear", "relu", "elu"])
@pytest.mark.parametrize("seed", range(16))
def test_bounds_are_at_least_as_tight_as_the_textbooks(seed, activations, parallel):
    """At every node, given the same bounds on the nodes before it: a line over a narrower interval
    is not better at every point, so two analyses that once differ cannot be compared."""
    nodes = random_graph(seed, kinds=KINDS, activations=activations, outputs=3)
    network, rng = Network(nodes), np.random.default_rng(seed)
    box = random_box(rng, network.inputs, "wide" if seed % 2 else "narrow")
    rows = rng.normal(size=(4, 3))

    for variant in VARIANTS:
        analysis = Analysis(network, *box, Options(**variant, parallel_lines=parallel))
        known = [analysis.bounds(n) for n in range(len(nodes))]
        textbook = plain.DeepPoly(nodes, *box, known, parallel)

        slack = SLACK[variant["precision"]] * (1 + np.abs(np.hstack(known)).max())
        assert min(analysis.minimise(rows) - textbook.minimise(rows, len(nodes) - 1)) > -slack
        for n, (lower, upper) in enumerate(known):
            lo, hi = textbook.bounds(n)
            assert min(lower - lo) > -slack and max(upper - hi) < slack


@pytest.mark.parametrize("seed", range(20))
def test_a_point_is_enclosed_to_nearly_double_precision(seed):
    network = Network(random_graph(seed))
    point = np.random.default_rng(seed).normal(size=(1, network.inputs))

    found = network.bound(point, point)

    assert (found.upper - found.lower <= 1e-10 * (1 + np.abs(found.upper))).all()


def test_a_maximum_with_a_sure_winner_is_that_neuron():
    pattern = {"starts": np.array([0, 2, 3]), "columns": np.array([0, 1, 1])}
    network = Network([graph.Input((1, 1, 2)), graph.Max(source=0, grid=(1, 1, 2), **pattern)])

    least = Analysis(network, [0, 1], [1, 9]).minimise([[1, -1], [-1, 1]])

    assert least == pytest.approx([0, 0], abs=1e-12)


def cancelling(scale):
    """(scale + 1) x - scale x, by way of two neurons."""
    first = graph.Dense(source=0, weights=np.array([[scale + 1], [scale]]))
    second = graph.Dense(source=1, weights=np.array([[1.0, -1.0]]))
    return Network([graph.Input((1, 1, 1)), first, second])


@pytest.mark.parametrize(("scale", "gap"), [(1 / 3, 1e-10), (1e7 / 3, 1e-3)])
def test_a_margin_that_float32_loses_is_found_in_float64(scale, gap):
    query = [[1.0]], [[2.0]], [[[1.0]]], [[gap - 1]]

    assert cancelling(scale).bound(*query, Options(precision="float32")).margins[0, 0] < 0
    assert cancelling(scale).bound(*query).margins[0, 0] > 0


@pytest.mark.parametrize("scale", [1e3 / 3, 1e6 / 3, 1e7 / 3])
def test_margins_do_not_depend_on_whether_the_outputs_are_asked_for(scale):
    query = [[1.0]], [[2.0]], [[[1.0]]], [[100.0]]

    without, with_them = (cancelling(scale).bound(*query, outputs=o) for o in (False, True))

    assert without.margins == with_them.margins
    assert with_them.upper - with_them.lower < 1.05


@pytest.mark.parametrize("seed", range(30))
def test_outputs_and_gradients_agree_with_numpy(seed):
    nodes = random_graph(seed, activations=("Elu", "Tanh", "Relu"))
    network, rng = Network(nodes), np.random.default_rng(seed)
    points, rows = rng.normal(size=(70, network.inputs)), rng.normal(size=(70, network.outputs))
    expected = {p: plain.output_and_jacobian(nodes, points[p]) for p in (0, 37, 69)}

    for variant in VARIANTS:
        outputs, gradients = network.gradient(points, rows, Options(**variant))

        close = dict.fromkeys(("abs", "rel"), SLACK[variant["precision"]])
        assert np.array_equal(outputs, network.evaluate(points, Options(**variant)))
        for p, (output, jacobian) in expected.items():
            assert outputs[p] == pytest.approx(output, **close)
            assert gradients[p] == pytest.approx(rows[p] @ jacobian, **close)


def image_network(rng, groups, channels, strides):
    shape = {"input_grid": (9, 11, 6), "grid": (7, 6, channels), "pads": (1, 2)}
    filters = rng.normal(size=(3, 4, 6 // groups, channels))
    first = graph.Conv(source=0, filters=filters, groups=groups, strides=strides, **shape)
    shape = {"input_grid": first.grid, "grid": (7, 6, 70), "pads": (1, 1), "dilations": (1, 2)}
    filters, bias = rng.normal(size=(2, 2, channels, 70)), rng.normal(size=7 * 6 * 70)
    second = graph.Conv(source=2, filters=filters, bias=bias, **shape)
    return [graph.Input(first.input_grid), first, graph.Activation(1, "Elu", (1.0,)), second]


@every_variant
@pytest.mark.parametrize(("groups", "channels"), [(1, 5), (1, 300), (2, 34), (6, 6), (6, 12)])
def test_a_point_has_the_same_values_alone_as_among_many(variant, groups, channels):
    rng = np.random.default_rng(channels)
    nodes = image_network(rng, groups, channels, (1, 1) if channels % 3 else (2, 3))
    for kind in ("sum", "max", "scale", "product", "dense"):
        grids = [getattr(node, "grid", (1, 1, 1)) for node in nodes]
        grids[-1] = (1, 1, graph.sizes(nodes)[-1])
        nodes.append(random_node(rng, kind, grids, "plain") if kind != "sum" else graph.Sum(3, 3))
    network = Network(nodes)
    points, rows = rng.normal(size=(17, network.inputs)), rng.normal(size=(17, network.outputs))

    among = network.gradient(points, rows, Options(**variant))
    alone = network.gradient(points[:1], rows[:1], Options(**variant))

    assert np.array_equal(alone[0][0], among[0][0]) and np.array_equal(alone[1][0], among[1][0])
    assert np.abs(alone[1]).max() > 0
