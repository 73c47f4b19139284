"""tf2onnx writes Keras 2's layer normalisation as a batch normalisation by computed statistics."""

import numpy as np
import pytest

from eran_driver.errors import InputError
from tests.loaders.graphs import Graph, agrees, bounds_of

AXES = [0, 2, 3]


def normalised(g, count=4.0, other="x"):
    mean = g.ReduceMean(other, AXES)
    variance = g.Div(g.ReduceSumSquare(g.Sub("x", mean), AXES, keepdims=0), count)
    return g.BatchNormalization("x", [1.0, -1, 1], g.random(3), g.Squeeze(mean, AXES), variance)


def test_it_is_read_with_the_range_of_a_normalised_value():
    g = Graph([1, 3, 4, 1])
    lower, upper = bounds_of(agrees(g.model(normalised(g))), np.full(12, -1e3), np.full(12, 1e3))
    assert (upper - lower).max() < 2 * 3**0.5 + 1e-3


@pytest.mark.parametrize(
    "make", [lambda g: normalised(g, count=3.0), lambda g: normalised(g, other=g.Relu("x"))]
)
def test_other_statistics_that_depend_on_the_input_are_refused(make):
    g = Graph([1, 3, 4, 1])
    with pytest.raises(InputError, match="neither constant nor those of its input"):
        g.load(make(g))
