"""Surrogate gradients: true values, and slopes over each neuron's own spread."""

import numpy as np
import pytest

from elina_ext import graph
from elina_ext.core import Network, Options
from elina_ext.surrogates import Spreads, surrogate_gradient
from tests.engine.graphs import random_graph
from tests.engine.variants import every_variant

SCALES = np.array([1e-3, 1.0, 1e3])
LEAKS = np.array([0.1, 0.2, 0.3])
SLOPES = {
    "Relu": lambda x, w: np.clip((x + w) / (2 * w), 0, 1),
    "LeakyRelu": lambda x, w: LEAKS + (1 - LEAKS) * np.clip((x + w) / (2 * w), 0, 1),
    "Tanh": lambda x, w: (np.tanh(x + w) - np.tanh(x - w)) / (2 * w),
    "Sign": lambda x, w: 2 / np.pi * w / (w**2 + x**2),
    "Round": lambda x, w: np.ones_like(x),
}


def alone(name, parameters=()):
    return Network([graph.Input((1, 1, 3)), graph.Activation(0, name, parameters)])


@every_variant
@pytest.mark.parametrize("name", SLOPES)
def test_each_point_has_its_own_widths(variant, name):
    network, rng = alone(name, LEAKS if name == "LeakyRelu" else ()), np.random.default_rng(0)
    samples = [rng.normal(size=(70, 3)) * SCALES * size for size in (1, 5)]
    spreads = [Spreads(network, sample, Options(**variant)) for sample in samples]
    points, rows = rng.normal(size=(2, 90, 3)) * SCALES
    softness, which = rng.uniform(0.2, 3, 90), rng.integers(2, size=90)

    outputs, gradients = surrogate_gradient(
        network, points, rows, [spreads[at] for at in which], softness, Options(**variant)
    )

    widths = softness[:, None] * np.std(samples, axis=1)[which]
    assert np.array_equal(outputs, network.evaluate(points, Options(**variant)))
    assert gradients == pytest.approx(rows * SLOPES[name](points, widths), rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_no_softness_gives_the_true_gradient(seed):
    network = Network(random_graph(seed, activations=("Elu", "Tanh", "Relu", "Sign")))
    rng = np.random.default_rng(seed)
    points, rows = rng.normal(size=(9, network.inputs)), rng.normal(size=(9, network.outputs))

    found = surrogate_gradient(network, points, rows, [Spreads(network, points)] * 9, np.zeros(9))

    assert np.array_equal(np.hstack(found), np.hstack(network.gradient(points, rows)))


def test_a_neuron_that_stood_still_borrows_a_width():
    network, point, row = alone("Sign"), [[2.0, 2.0, 2.0]], np.ones((1, 3))
    for sample, width in ([[-3, 5, 7], [3, 5, 7]], 3), ([[4, -5, 6]], 5), ([[0, 0, 0]], 1):
        slopes = surrogate_gradient(network, point, row, [Spreads(network, sample)], [1])[1]
        assert slopes == pytest.approx(row * SLOPES["Sign"](2, width))


def test_a_chord_that_leaves_the_domain_is_the_tangent():
    network = alone("Log")
    spreads = Spreads(network, [[1, 1, 1], [5, 5, 5]])
    slopes = surrogate_gradient(network, [[0.5, 1, 4]], np.ones((1, 3)), [spreads], [1])[1]
    assert slopes[0] == pytest.approx([2, 1, np.log(3) / 4])


def test_spreads_serve_one_network():
    spreads, ones = Spreads(alone("Relu"), np.eye(3)), np.ones((1, 3))
    with pytest.raises(ValueError):
        surrogate_gradient(alone("Relu"), ones, ones, [spreads], [1])
