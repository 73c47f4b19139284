"""Products, softmax, groups and unbounded neurons: their values, and how tight their bounds are."""

from dataclasses import replace

import numpy as np
import pytest

from elina_ext import graph
from elina_ext.core import Analysis, Network, Options
from tests.engine.graphs import MODERN, Exact, random_graph
from tests.engine.variants import both_domains, every_variant


def line(size):
    return graph.Input((1, 1, size))


def times(left, right, left_entries, right_entries):
    pair = [np.reshape(entries, (-1, 1, 1)) for entries in (left_entries, right_entries)]
    sides = {"left_entries": pair[0], "right_entries": pair[1]}
    return graph.Product(left=left, right=right, grid=(1, 1, pair[0].size), **sides)


def softmax(source, members):
    nodes = [graph.LogSoftmax(source, members), graph.Activation(source + 1, "Exp")]
    return [*nodes, graph.Probabilities(source + 2, members)]


def smooth_graph(seed):
    return random_graph(seed, kinds=MODERN, activations=("Tanh",), grid=(2, 2, 2), outputs=3)


@pytest.mark.parametrize("seed", range(25))
def test_values_and_gradients_are_the_exact_ones(seed):
    nodes, rng = smooth_graph(seed), np.random.default_rng(seed)
    exact, step = Exact(nodes), 2.0**-30
    point, row, way = rng.normal(size=8), rng.normal(size=3), rng.normal(size=8)

    outputs, gradients = Network(nodes).gradient([point], [row])

    ahead, behind = (np.array(exact(point + side * step * way)[-1]) for side in (1, -1))
    assert outputs[0] == pytest.approx(np.array(exact(point)[-1], float), rel=1e-9, abs=1e-12)
    slope = np.array(ahead - behind, float) @ row / (2 * step)
    assert gradients[0] @ way == pytest.approx(slope, rel=1e-4, abs=1e-6)


@both_domains
@pytest.mark.parametrize("seed", range(25))
def test_a_small_box_has_the_linearised_width(seed, parallel):
    network, radius = Network(smooth_graph(seed)), 1e-5
    point = np.random.default_rng(seed).normal(size=8) / 2
    slopes = network.gradient([point] * 3, np.eye(3))[1]
    options = Options(parallel_lines=parallel)

    lower, upper = Analysis(network, point - radius, point + radius, options).bounds()

    assert (upper - lower <= 2.02 * radius * np.abs(slopes).sum(axis=1) + 1e-7).all()


@every_variant
def test_a_product_has_the_range_of_its_corners(variant):
    network = Network([line(2), times(0, 0, [0], [1])])

    lower, upper = Analysis(network, [-1, 2], [3, 5], Options(**variant)).bounds()

    assert (lower[0], upper[0]) == (-5, 15)


@every_variant
@pytest.mark.parametrize("radius", [0.01, 1, 50, 1e4])
def test_probabilities_add_up_to_one(variant, radius):
    network, centre = Network([line(4), *softmax(0, 4)]), np.array([0.5, -1, 2, 0])
    analysis = Analysis(network, centre - radius, centre + radius, Options(**variant))

    lower, upper = analysis.bounds()
    least, negated = analysis.minimise([[1] * 4, [-1] * 4])

    assert lower.min() >= 0 and upper.max() <= 1
    slack = 1e-4 * max(radius, 1)
    assert 1 - slack <= least <= 1 <= -negated <= 1 + slack


@pytest.mark.parametrize("level", [0, 1e3, -1e6])
def test_log_softmax_has_its_exact_range_on_a_box(level):
    lower, upper = level + np.array([0, -3, 1.0]), level + np.array([2, 40, 1.5])
    network = Network([line(3), graph.LogSoftmax(0, 3)])
    own = np.eye(3, dtype=bool)

    least, most = Analysis(network, lower, upper).bounds()

    assert least == pytest.approx(network.evaluate(np.where(own, lower, upper))[own], abs=1e-8)
    assert most == pytest.approx(network.evaluate(np.where(own, upper, lower))[own], abs=1e-8)


def test_limits_hold_in_exact_arithmetic_alone():
    """x times 1 / x is 1, which its relaxations cannot see."""
    nodes = [line(1), graph.Activation(0, "Reciprocal")]
    network = Network([*nodes, replace(times(0, 1, [0], [0]), limits=(1.0, 1.0))])

    assert Analysis(network, [1], [9]).bounds() == (1, 1)
    assert Analysis(network, [1], [9], Options(float32_runtime=True)).bounds()[1] > 1


@every_variant
@pytest.mark.parametrize("runtime", [False, True])
def test_a_variance_stays_inside_the_domain_of_a_root(variant, runtime):
    pattern = {"grid": (1, 1, 1), "starts": np.array([0, 3]), "columns": np.arange(3)}
    numbers = {"weights": np.full(3, 1 / 3), "weight_error": 1e-16, "bias": np.array([1e-12])}
    nodes = [line(3), graph.Activation(0, "Abs"), graph.Sparse(source=1, **pattern, **numbers)]
    network = Network([*nodes, graph.Activation(2, "Sqrt")])
    options = Options(**variant, float32_runtime=runtime)

    lower, upper = Analysis(network, [-1e4] * 3, [1e4] * 3, options).bounds()

    assert lower[0] > -1e-3 and 100 <= upper[0] < 100.01


@every_variant
@pytest.mark.parametrize("groups", [2, 3, 6])
def test_groups_give_what_their_block_diagonal_filter_does(variant, groups):
    rng, each = np.random.default_rng(groups), 6 // groups
    filters, blocks = rng.normal(size=(3, 3, each, 12)), np.zeros((3, 3, 6, 12))
    for out in range(12):
        first = out // (2 * each) * each
        blocks[:, :, first : first + each, out] = filters[..., out]
    shape = {"source": 1, "input_grid": (4, 4, 6), "grid": (2, 2, 12), "strides": (2, 2)}
    centre, rows = rng.normal(size=96), rng.normal(size=(3, 48))

    def answers(**conv):
        nodes = [graph.Input((4, 4, 6)), graph.Activation(0, "Relu"), graph.Conv(**shape, **conv)]
        network, options = Network(nodes), Options(**variant)
        found = network.bound([centre - 0.3], [centre + 0.3], [rows], options=options)
        parts = found.margins, found.lower, *network.gradient([centre], rows[:1], options)
        return np.concatenate(parts, axis=None)

    assert answers(filters=filters, groups=groups) == pytest.approx(
        answers(filters=blocks), abs=1e-3
    )


@every_variant
@both_domains
@pytest.mark.parametrize("huge", [np.inf, 1e308])
def test_an_unbounded_neuron_spoils_only_what_depends_on_it(variant, parallel, huge):
    """The outputs are relu(x0), tanh(4 x0), and x1 - x1 by way of two neurons."""
    first = graph.Dense(source=0, weights=np.array([[4.0, 0], [0, 1], [0, 1]]))
    nodes = [line(2), first, graph.Activation(1, "Relu"), graph.Activation(1, "Tanh")]
    nodes.append(graph.Dense(source=2, weights=np.array([[0.25, 0, 0], [0, 0, 0], [0, 1, -1]])))
    nodes.append(graph.Dense(source=3, weights=np.diag([0, 1.0, 0])[:, [1, 0, 2]]))
    network = Network([*nodes, graph.Sum(4, 5)])
    options = Options(**variant, parallel_lines=parallel)

    lower, upper = Analysis(network, [-huge, 1], [huge, 2], options).bounds()

    assert lower == pytest.approx([0, -1, 0], abs=1e-5)
    assert upper[0] >= huge and upper[1:] == pytest.approx([1, 0], abs=1e-5)


def test_the_cheaper_methods_lie_between_intervals_and_back_substitution():
    rng = np.random.default_rng(0)
    nodes, lower, upper = [line(6)], np.full(6, -0.1), np.full(6, 0.1)
    for last in (False, False, True):
        weights, bias = rng.normal(size=(6, 6)), rng.normal(size=6) / 4
        nodes.append(graph.Dense(source=len(nodes) - 1, weights=weights, bias=bias))
        if not last:
            middle, radius = (
                weights @ (lower + upper) / 2 + bias,
                abs(weights) @ (upper - lower) / 2,
            )
            lower, upper = np.maximum(middle - radius, 0), np.maximum(middle + radius, 0)
            nodes.append(graph.Activation(len(nodes) - 1, "Relu"))
    row, box = rng.normal(size=6), ([[-0.1] * 6], [[0.1] * 6])

    interval, crown_ibp, backward = (
        Network(nodes).bound(*box, [[row]], options=Options(method=method)).margins[0, 0]
        for method in ("interval", "crown_ibp", "backward")
    )

    merged = row @ weights
    assert interval == pytest.approx(
        np.minimum(merged * lower, merged * upper).sum() + row @ bias, abs=1e-4
    )
    assert interval < crown_ibp < backward
