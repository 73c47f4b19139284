"""The product in 16-bit integers, against exact arithmetic."""

import numpy as np
import pytest

from elina_ext import graph
from elina_ext.core import Network, Options, available_kernels
from tests.engine.graphs import Exact, exact_dot
from tests.engine.variants import both_domains
from tests.search.planted import layered

every_kernel = pytest.mark.parametrize("kernel", available_kernels())


def normal(rng, *shape):
    return rng.normal(size=shape)


def equal(rng, *shape):
    """Every integer is at its limit, and so is their sum."""
    return np.ones(shape)


def lost(rng, *shape):
    """All but the first of each row round to zero, and err the same way."""
    values = np.full(shape, 0.49 / 8192)
    values[:, 0] = 1
    return values


def scattered(rng, *shape):
    return rng.normal(size=shape) * 10.0 ** rng.integers(-12, 3, size=shape)


def two_layers(first, second):
    nodes = [graph.Input((1, 1, first.shape[1])), graph.Dense(source=0, weights=first)]
    return [*nodes, graph.Dense(source=1, weights=second)]


def assert_corners_hold(nodes, lower, upper, options, outputs):
    """The network is linear, so its ends are reached at corners."""
    found = Network(nodes).bound([lower], [upper], options=options)
    for output in outputs:
        rising = nodes[2].weights[output] @ nodes[1].weights > 0
        for corner in (np.where(rising, upper, lower), np.where(rising, lower, upper)):
            value = Exact(nodes)(corner)[-1][output]
            assert float(found.lower[0, output]) <= value <= float(found.upper[0, output])


@every_kernel
@both_domains
@pytest.mark.parametrize("rows", [normal, equal, lost, scattered])
@pytest.mark.parametrize("weights", [normal, equal, lost, scattered])
def test_the_worst_corner_is_held(weights, rows, parallel, kernel):
    rng = np.random.default_rng(0)
    count = {normal: 61, equal: 3, lost: 17, scattered: 40}[rows]
    first, second = weights(rng, 31, 131), rows(rng, count, 31)
    if rows is lost:  # Signs that differ keep intervals from giving the answer.
        first[0] *= np.resize([1, -1], 131)
    centre, radius = rng.normal(size=131), rng.random(131)
    options = Options(coarse=True, parallel_lines=parallel, kernel=kernel, precision="float32")
    assert_corners_hold(
        two_layers(first, second), centre - radius, centre + radius, options, (0, count - 1)
    )


@every_kernel
@pytest.mark.parametrize("scale", [1e-42, 1e-20, 1e8, 1e20])
@pytest.mark.parametrize("where", range(3))
def test_extreme_magnitudes(where, scale, kernel):
    rng = np.random.default_rng(1)
    parts = [rng.normal(size=shape) for shape in ((5, 128), (2, 5), 128)]
    parts[where] *= scale
    box = parts[2] - np.abs(parts[2]) / 8, parts[2] + np.abs(parts[2]) / 8
    options = Options(coarse=True, kernel=kernel, precision="float32")
    assert_corners_hold(two_layers(*parts[:2]), *box, options, (0, 1))


@every_kernel
@both_domains
@pytest.mark.parametrize("name", ["Relu", "Elu"])
def test_it_holds_and_loses_little_through_activations(name, parallel, kernel):
    nodes, rng = layered(2, (200, 40, 40, 3), name), np.random.default_rng(2)
    centre = rng.random(200)
    box = [centre - 0.01], [centre + 0.01]
    coarse, fine = (
        Network(nodes).bound(
            *box, [[[1, -1, 0]]], options=Options(coarse=on, parallel_lines=parallel, kernel=kernel)
        )
        for on in (True, False)
    )
    outputs = Exact(nodes)(centre + 0.01 * rng.choice([-1, 1], 200))[-1]
    assert float(coarse.margins[0, 0]) <= exact_dot([1, -1, 0], outputs)
    growth = (coarse.upper - coarse.lower) / (fine.upper - fine.lower)
    assert ((growth > 0.999) & (growth < 1.02)).all()
    assert kernel != "avx2" or (growth > 1).all()
