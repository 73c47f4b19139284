"""The functions that are no usual activations, between two dense layers."""

import numpy as np
import pytest

from elina_ext import graph
from elina_ext.activations import Function
from tests.activations import cases
from tests.activations.oracles import OTHERS, PARAMETERS
from tests.engine.test_containment import check_graph
from tests.search.planted import Problem


def around(name, inputs):
    """On the unit box, each neuron stays where the function is defined."""
    rng, f = np.random.default_rng(list(name.encode())), Function(name, PARAMETERS[name])
    middle, radius = (0, 4 if name in cases.PERIODIC else 2.5)
    if not f.is_defined(-radius, radius):
        middle, radius = (0, 0.95) if f.is_defined(-1, 1) else (2, 1.8)
    weights = rng.normal(size=(4, inputs))
    weights *= 0.9 * radius / abs(weights).sum(axis=1, keepdims=True)
    return [
        graph.Input((1, 1, inputs)),
        graph.Dense(source=0, weights=weights, bias=middle + rng.uniform(-0.1, 0.1, 4) * radius),
        graph.Activation(1, name, f.parameters),
        graph.Dense(source=2, weights=rng.normal(size=(1, 4))),
    ]


@pytest.mark.parametrize("inputs", [3, 10])
@pytest.mark.parametrize("name", sorted(OTHERS.keys() - cases.STEPS))
def test_a_planted_counterexample_prevents_a_proof(name, inputs):
    problem = Problem(around(name, inputs))
    assert problem.check(problem.plant([1], 0.03)).proved.all()


@pytest.mark.parametrize("name", sorted(OTHERS.keys() & cases.STEPS))
def test_bounds_hold_through_a_step(name):
    assert check_graph(around(name, 3), np.random.default_rng(0), "wide") == 1
