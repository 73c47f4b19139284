"""A pass that tightens only what the rows depend on, against exact evaluation."""

import numpy as np
import pytest

from elina_ext import graph
from elina_ext.core import Network, Options
from tests.activations.oracles import USUAL
from tests.engine.graphs import BOXES, MODERN, WEIGHTS, Exact, exact_dot, random_box, random_graph
from tests.engine.variants import every_variant

SIDE, CHANNELS = 12, 2


def detector(rng, activation="Relu"):
    """Each output reads a few pixels, through a convolution, a maximum, a branch and a scale."""
    grid, size = (SIDE, SIDE, CHANNELS), SIDE * SIDE * CHANNELS

    def conv(source):
        filters, bias = rng.normal(size=(2, 2, CHANNELS, CHANNELS)) / 2, rng.normal(size=size) / 4
        return graph.Conv(source=source, filters=filters, bias=bias, input_grid=grid, grid=grid)

    each = {"grid": grid, "starts": np.arange(size + 1), "columns": np.arange(size)}
    return [
        graph.Input(grid),
        conv(0),
        graph.Max(source=1, grid=grid, starts=2 * each["starts"], columns=np.arange(2 * size) // 2),
        conv(2),
        graph.Activation(3, activation, USUAL[activation]),
        conv(4),
        graph.Sum(5, 1),
        graph.Sparse(source=6, weights=rng.normal(size=size), **each),
        graph.Activation(7, activation, USUAL[activation]),
        conv(8),
    ]


def one_pixel(rng, pixel):
    row = np.zeros((SIDE * SIDE, CHANNELS))
    row[pixel] = rng.normal(size=CHANNELS)
    return row.ravel()


def worst_corner(network, row, lower, upper):
    slopes = network.gradient([lower / 2 + upper / 2], [row])[1][0]
    return np.where(slopes > 0, lower, upper)


def holds(found, query, outputs):
    ends = zip(found.lower[query].tolist(), outputs, found.upper[query].tolist(), strict=True)
    return all(low <= value <= high for low, value, high in ends)


@every_variant
@pytest.mark.parametrize("activation", ["Relu", "Elu"])
@pytest.mark.parametrize("radius", [1e-5, 0.2])
def test_a_focused_pass_holds_everywhere_and_loses_nothing_on_its_rows(variant, activation, radius):
    rng = np.random.default_rng(0)
    nodes, centre = detector(rng, activation), rng.normal(size=SIDE * SIDE * CHANNELS)
    network, exact = Network(nodes), Exact(nodes)
    box = centre - radius, centre + radius
    # The queries of one batch have cones that do not meet.
    rows = np.array([[one_pixel(rng, pixel)] for pixel in (0, 6 * SIDE + 6, SIDE * SIDE - 1)])
    ends = [[end] * len(rows) for end in box]

    focused, whole = (
        network.bound(*ends, rows, options=Options(**variant, focused=on)) for on in (True, False)
    )

    for query, (row,) in enumerate(rows):
        outputs = exact(worst_corner(network, row, *box))[-1]
        planted = exact_dot(row, outputs)
        assert holds(focused, query, outputs)
        assert float(focused.margins[query, 0]) <= planted
        assert radius > 0.1 or planted - focused.margins[query, 0] < 1e-4
    assert np.allclose(focused.margins, whole.margins, rtol=0, atol=1e-5)
    assert radius < 0.1 or (focused.upper - focused.lower).sum() > (whole.upper - whole.lower).sum()


@pytest.mark.parametrize("width", BOXES)
@pytest.mark.parametrize("weights", WEIGHTS)
def test_a_focused_pass_holds_on_random_graphs(weights, width):
    local = {"kinds": ("conv", "sparse", "scale", "max", "sum"), "grid": (5, 5, 2), "layers": 4}
    for number in range(8):
        seed = [11, WEIGHTS.index(weights), BOXES.index(width), number]
        mix = local if number < 7 else {"kinds": MODERN, "grid": (2, 2, 1), "layers": 2}
        nodes, rng = random_graph(seed, weights=weights, **mix), np.random.default_rng(seed)
        network = Network(nodes)
        lower, upper = random_box(rng, network.inputs, width)
        row = (np.arange(network.outputs) == rng.integers(network.outputs)) * rng.normal()
        outputs = Exact(nodes)(worst_corner(network, row, lower, upper))[-1]
        for more in ({}, {"parallel_lines": True}, {"method": "forward"}):
            options = Options(focused=True, **more)
            found = network.bound([lower], [upper], [[row]], options=options)
            assert holds(found, 0, outputs), (seed, options)
            assert float(found.margins[0, 0]) <= exact_dot(row, outputs), (seed, options)
