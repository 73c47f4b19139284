"""Forward mode, and intervals of twofold precision, against exact evaluation."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from gmpy2 import mpq

from elina_ext import graph
from elina_ext.clauses import Clauses
from elina_ext.core import Network, Options, Stop, available_kernels
from elina_ext.regions import Region
from tests.engine.graphs import (
    BOXES,
    MODERN,
    PIECEWISE_LINEAR,
    WEIGHTS,
    Exact,
    exact_dot,
    random_box,
    random_graph,
)

TWOFOLD = Options(method="twofold")
every_kernel = pytest.mark.parametrize("kernel", available_kernels())


def holds(found, outputs):
    ends = zip(found.lower[0].tolist(), outputs, found.upper[0].tolist(), strict=True)
    return all(low <= value <= high for low, value, high in ends)


def chain(rng, inputs, width, depth, activation="Relu"):
    nodes = [graph.Input((1, 1, inputs))]
    for size in [inputs] + [width] * (depth - 1):
        weights = rng.normal(size=(width, size)) * np.sqrt(2 / size)
        nodes.append(graph.Dense(source=len(nodes) - 1, weights=weights, bias=rng.random(width)))
        nodes += [graph.Activation(len(nodes) - 1, activation)] if activation else []
    return nodes


def with_rounding_alone(nodes):
    """The last node less itself by another road, so that a bound has only rounding to cover."""
    size, last = graph.sizes(nodes)[-1], len(nodes) - 1
    third = graph.Dense(source=last, weights=np.eye(size) / 3)
    back = graph.Dense(source=last + 1, weights=np.eye(size) * -3)
    return [*nodes, third, back, graph.Sum(last, last + 2)]


@pytest.mark.parametrize("width", BOXES)
@pytest.mark.parametrize("weights", WEIGHTS)
def test_bounds_hold_on_random_graphs(weights, width):
    finite = []
    for number in range(16):
        seed = [7, WEIGHTS.index(weights), BOXES.index(width), number]
        mixes = {}, {"activations": PIECEWISE_LINEAR}, {"activations": ()}
        mix = (
            mixes[number % 3] if number < 14 else {"kinds": MODERN, "grid": (2, 2, 1), "layers": 2}
        )
        nodes = random_graph(seed, weights=weights, errors=number % 4 == 3, outputs=3, **mix)
        nodes = with_rounding_alone(nodes) if number % 2 else nodes
        rng = np.random.default_rng(seed)
        network, exact = Network(nodes), Exact(nodes, rng)
        lower, upper = random_box(rng, network.inputs, width)
        row = rng.normal(size=3)
        slopes = network.gradient([lower], [row])[1][0]
        points = [exact(np.where(side * slopes > 0, lower, upper))[-1] for side in (1, -1)]
        forward = (Options(method="forward", kernel=name) for name in available_kernels())
        for options in (TWOFOLD, *forward):
            found = network.bound([lower], [upper], [[row]], options=options)
            finite.append(np.isfinite(found.margins))
            assert all(holds(found, outputs) for outputs in points), (seed, options)
            assert all(float(found.margins[0, 0]) <= exact_dot(row, at) for at in points), seed

    assert np.mean(finite) > (0.99 if weights == "plain" else 0.3)


@every_kernel
@pytest.mark.parametrize("seed", range(8))
def test_forward_mode_pays_for_rounding_its_generators(kernel, seed):
    # The centre is exactly zero, and the true range is only the residue of 1/3.
    rng = np.random.default_rng(seed)
    nodes = with_rounding_alone(
        [graph.Input((1, 1, 2)), graph.Dense(source=0, weights=rng.normal(size=(3, 2)))]
    )
    nodes.append(graph.Activation(len(nodes) - 1, "Relu"))
    options = Options(method="forward", kernel=kernel, precision="float64")

    found = Network(nodes).bound([[-1, -1]], [[1, 1]], options=options)

    assert all(holds(found, Exact(nodes)(corner)[-1]) for corner in product((-1, 1), repeat=2))
    assert found.upper.max() < 1e-13


@pytest.mark.parametrize("activation", ["Relu", "Tanh"])
def test_forward_mode_is_as_tight_as_parallel_lines(activation):
    network = Network(chain(np.random.default_rng(0), 3, 40, 8, activation))
    box = np.full((1, 3), 0.49), np.full((1, 3), 0.51)
    ways = Options(method="forward"), Options(parallel_lines=True), Options(method="crown_ibp")

    forward, parallel, boxed = (network.bound(*box, options=way) for way in ways)

    assert (forward.upper - forward.lower).sum() < 1.05 * (parallel.upper - parallel.lower).sum()
    assert (forward.upper - forward.lower).sum() < 0.1 * (boxed.upper - boxed.lower).sum()


def test_a_pass_that_starts_from_forward_mode_is_the_same_on_any_threads_and_no_looser():
    rng = np.random.default_rng(1)
    network = Network([*chain(rng, 40, 640, 5), graph.Dense(source=10, weights=np.eye(4, 640))])
    box = np.full((1, 40), 0.499), np.full((1, 40), 0.501)
    ways = Options(), Options(threads=3), Options(replayable=True)

    one, three, plain = (network.bound(*box, options=way) for way in ways)

    outputs = network.evaluate(rng.choice([0.499, 0.501], (64, 40)))
    assert np.array_equal(one.lower, three.lower)
    assert not np.array_equal(one.lower, plain.lower)
    assert (one.upper - one.lower).sum() < 1.01 * (plain.upper - plain.lower).sum()
    assert ((one.lower <= outputs) & (outputs <= one.upper)).all()


def test_twofold_intervals_survive_a_depth_that_doubles_do_not():
    rng = np.random.default_rng(2)
    nodes, point = chain(rng, 24, 24, 36), rng.random(24)
    outputs = Exact(nodes)(point)[-1]

    fine, coarse = (
        Network(nodes).bound([point], [point], options=Options(method=method))
        for method in ("twofold", "interval")
    )

    assert holds(fine, outputs)
    assert (fine.upper - fine.lower).max() < 1e-9 * (coarse.upper - coarse.lower).max()


@pytest.mark.parametrize("kind", ["dense", "conv", "sparse", "max", "sum"])
def test_twofold_intervals_hold_to_their_last_digit(kind):
    # Taking away the nearest double leaves only the tail, where a double can show any error.
    for seed in range(20):
        nodes = random_graph(seed, kinds=(kind, "dense"), activations=PIECEWISE_LINEAR, layers=3)
        point = np.random.default_rng(seed).normal(size=graph.sizes(nodes)[0])
        outputs = Exact(nodes)(point)[-1]
        heads = np.array([float(value) for value in outputs])
        nodes.append(graph.Dense(source=len(nodes) - 1, weights=np.eye(len(heads)), bias=-heads))

        found = Network(nodes).bound([point], [point], options=TWOFOLD)

        assert holds(found, [value - mpq(head) for value, head in zip(outputs, heads, strict=True)])
        assert (found.upper - found.lower).max() < 1e-25


def test_the_tails_of_a_point_and_of_a_scale_count():
    def split(number):
        return np.array([float(number)]), np.array([float(number - mpq(float(number)))])

    (weight, weight_tail), (bias, bias_tail) = split(mpq(7, 3)), split(mpq(-1, 3))
    scale = graph.Sparse(
        source=0,
        grid=(1, 1, 1),
        starts=np.arange(2),
        columns=np.arange(1),
        weights=weight,
        weight_error=2.0**-52,
        bias=bias,
        bias_error=np.array([2.0**-52]),
    )
    seventh, nothing = Region.point(*split(mpq(1, 7)), [2.0**-108]), np.empty((1, 0, 1))

    plain, tailed = (
        Network([graph.Input((1, 1, 1)), node]).bound_regions(
            [seventh], Clauses.of_matrix(nothing, None), TWOFOLD
        )
        for node in (scale, replace(scale, weight_tails=weight_tail, bias_tails=bias_tail))
    )

    assert plain.lower < -1e-16 and plain.upper > 1e-16
    assert -1e-29 < tailed.lower <= 0 <= tailed.upper < 1e-29


@pytest.mark.parametrize("options", [TWOFOLD, Options(method="forward")], ids=lambda o: o.method)
@pytest.mark.parametrize(("name", "at"), [("Sqrt", -1.0), ("Log", 0.0), ("Reciprocal", 0.0)])
def test_nothing_is_claimed_past_an_undefined_node(options, name, at):
    nodes = [graph.Input((1, 1, 1)), graph.Activation(0, name), graph.Activation(1, "Tanh")]

    found = Network(nodes).bound([[at]], [[at]], [[[0.0]]], [[1.0]], options)

    assert found.margins == -np.inf and found.upper == np.inf


def test_a_hurried_pass_ends_with_looser_bounds():
    network = Network(chain(np.random.default_rng(3), 8, 20, 4))
    box = np.zeros((1, 8)), np.full((1, 8), 0.1)
    ways = Options(hurry=Stop(0)), Options(method="interval"), Options(hurry=Stop())

    hurried, boxed, calm = (network.bound(*box, options=way) for way in ways)

    assert np.array_equal(hurried.upper, boxed.upper)
    assert calm.upper.sum() < hurried.upper.sum() < np.inf


@every_kernel
def test_a_pass_that_starts_from_forward_mode_holds_at_its_worst_corner(kernel):
    # Whole weights and inputs on a binary grid: Python's integers evaluate the network exactly.
    rng, nodes = np.random.default_rng(4), [graph.Input((1, 1, 40))]
    matrices = [rng.integers(-9, 10, shape) for shape in [(640, 40), *[(640, 640)] * 4, (1, 640)]]
    for matrix in matrices:
        nodes.append(graph.Dense(source=len(nodes) - 1, weights=matrix / 128))
        nodes.append(graph.Activation(len(nodes) - 1, "LeakyRelu", (0.5,)))
    network, centre = Network(nodes[:-1]), rng.integers(2**20, size=40)
    corner = centre - np.sign(network.gradient([centre / 2**20], [[1.0]])[1][0]).astype(int) * 256
    values = corner.astype(object)
    for matrix in matrices:
        sums = matrix.astype(object) @ values
        values = np.maximum(2 * sums, sums)
    planted = mpq(2 * sums[0], 2**20 * 256 ** len(matrices))
    asked = [(centre - 256) / 2**20], [(centre + 256) / 2**20], [[[1.0]]]

    screened, plain = (
        float(network.bound(*asked, options=Options(kernel=kernel, replayable=on)).margins[0, 0])
        for on in (False, True)
    )

    assert screened != plain
    assert 0 <= planted - screened < 1e-3
