"""`Network.replay` computes each node from another run's values."""

import numpy as np
import pytest

from elina_ext import graph
from elina_ext.core import Network, Options
from tests.engine.variants import every_variant

WEIGHTS = np.array([[1.0, -2.0], [3.0, 1.0]])
NODES = [
    graph.Input((1, 1, 2)),
    graph.Dense(source=0, weights=WEIGHTS),
    graph.Activation(1, "Relu"),
    graph.Sum(1, 2),
    graph.Dense(source=3, weights=WEIGHTS),
]


@every_variant
@pytest.mark.parametrize("count", [1, 150])
def test_later_nodes_read_the_known_values(variant, count):
    x, first, third = np.random.default_rng(0).integers(-9, 9, (3, count, 2)).astype(np.float64)
    given = first.copy()

    found, outputs = Network(NODES).replay({0: x, 1: given, 3: third}, Options(**variant))

    assert np.array_equal(found[1], x @ WEIGHTS.T)
    assert np.array_equal(found[3], first + np.maximum(first, 0))
    assert np.array_equal(outputs, third @ WEIGHTS.T)
    assert np.array_equal(given, first)
