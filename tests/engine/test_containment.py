"""Whole random graphs against exact evaluation, with no tolerance."""

from functools import cache

import numpy as np
import pytest
from gmpy2 import mpq

from elina_ext.core import Analysis, Network, Options
from tests.activations.oracles import USUAL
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
from tests.engine.variants import VARIANTS

SETTINGS = [
    *(Options(**v, parallel_lines=parallel) for v in VARIANTS for parallel in (False, True)),
    Options(min_slope=True, flat_relu=True),
    Options(float32_runtime=True),
    Options(method="interval"),
    Options(method="crown_ibp"),
]


def check_graph(nodes, rng, width):
    """Returns the share of the margins that were finite."""
    network, exact = Network(nodes), Exact(nodes, rng)
    lower, upper = random_box(rng, network.inputs, width)
    rows, offsets = rng.normal(size=(2, network.outputs)), rng.normal(size=2)
    target = int(rng.integers(len(nodes)))

    @cache
    def at_corner(*high):
        return exact(np.where(high, upper, lower))

    others = [exact(np.clip((lower + upper) / 2, lower, upper))]
    others.append(at_corner(*rng.random(network.inputs) < 0.5))
    finite = []
    for options in SETTINGS:
        analysis = Analysis(network, lower, upper, options)
        slopes, cuts = analysis.linear(rows)
        inner_slopes, inner_cuts = analysis.linear(rows, target=target)
        found = network.bound([lower], [upper], [rows], [offsets], options)
        bounds = [analysis.bounds(node) for node in range(len(nodes))]
        least = analysis.minimise(rows)
        finite.append(np.isfinite(found.margins))

        for values in (*others, at_corner(*slopes[0] < 0)):
            for (lo, hi), node in zip(
                [*bounds, (found.lower[0], found.upper[0])], [*values, values[-1]], strict=True
            ):
                ends = zip(lo.tolist(), node, hi.tolist(), strict=True)
                assert all(a <= x <= b for a, x, b in ends), options
            for r, row in enumerate(rows):
                value = exact_dot(row, values[-1])
                assert float(least[r]) <= value, options
                assert float(found.margins[0, r]) <= value + mpq(offsets[r]), options
                assert float(cuts[r]) <= value - exact_dot(slopes[r], values[0]), options
                rest = value - exact_dot(inner_slopes[r], values[target])
                assert float(inner_cuts[r]) <= rest, options
    return np.mean(finite)


@pytest.mark.parametrize("width", BOXES)
@pytest.mark.parametrize("weights", WEIGHTS)
def test_bounds_hold_on_random_graphs(weights, width):
    finite = []
    for number in range(12):
        seed = [WEIGHTS.index(weights), BOXES.index(width), number]
        mix = [{}, {"activations": PIECEWISE_LINEAR}, {"activations": ()}][number % 3]
        nodes = random_graph(seed, weights=weights, errors=number % 4 == 3, **mix)
        finite.append(check_graph(nodes, np.random.default_rng([1, *seed]), width))

    assert np.mean(finite) > (0.99 if weights == "plain" else 0.3)


@pytest.mark.parametrize("width", BOXES)
@pytest.mark.parametrize("weights", WEIGHTS)
def test_bounds_hold_through_products_and_softmax(weights, width):
    finite = []
    for number in range(6):
        seed = [WEIGHTS.index(weights), BOXES.index(width), number]
        mix = {"kinds": MODERN, "activations": ("Relu", "Tanh") if number % 2 else ()}
        nodes = random_graph(seed, weights=weights, grid=(2, 2, 2), layers=3, **mix)
        finite.append(check_graph(nodes, np.random.default_rng([1, *seed]), width))

    assert np.mean(finite) > (0.99 if weights == "plain" else 0.3)


@pytest.mark.parametrize("name", sorted(USUAL.keys() - {"Log"}))
def test_bounds_hold_through_each_activation(name):
    seed = list(name.encode())
    nodes = random_graph(seed, activations=(name,), grid=(2, 2, 1), layers=3, outputs=2)

    assert check_graph(nodes, np.random.default_rng(seed), "wide") == 1


@pytest.mark.parametrize(
    "shape",
    [{"grid": (1, 1, 700), "kinds": ("dense",)}, {"grid": (3, 3, 70), "kinds": ("conv",)}],
    ids=["dense", "conv"],
)
def test_bounds_hold_where_the_kernels_cut_a_sum_into_parts(shape):
    nodes = random_graph(3, layers=2, activations=("Relu",), outputs=150, **shape)

    assert check_graph(nodes, np.random.default_rng(0), "tiny") == 1
