"""Counterexamples planted against the sweep of many boxes. Each proof must have used it."""

import numpy as np
import pytest

from elina_ext import graph
from tests.search.planted import Problem, layered
from tests.search.test_operators import product
from tests.search.test_planted import ENGINES

NARROW = 1e-5
"""A gap this small takes so many halvings that the boxes are handed to a swarm."""


def bowl(name, seed, outputs=1):
    """A smooth bowl with a network on top, so that the least value lies inside the box."""
    nodes = layered(seed, (3, 5, 5, outputs), name, 0.7)
    last = len(nodes) - 1
    nodes += [graph.Activation(0, "Square")]
    nodes += [graph.Dense(source=last + 1, weights=np.full((outputs, 3), 2.0))]
    return Problem([*nodes, graph.Sum(last, last + 2)])


@pytest.mark.parametrize("name", ["Relu", "LeakyRelu", "Clip", "Abs", "Elu", "Tanh", "Gelu", "Sin"])
@pytest.mark.parametrize("seed", range(2))
def test_kinked_and_smooth_functions(name, seed):
    problem = bowl(name, seed)
    engine = ENGINES[(len(name) + 3 * seed) % len(ENGINES)]
    assert problem.check(problem.plant([1], NARROW), **engine).swept > 0


@pytest.mark.parametrize("seed", range(3))
def test_products(seed):
    nodes = bowl("Tanh", seed, 4).nodes
    last = len(nodes) - 1
    nodes += [product(last, last, (1, 1, 2, 1), 2)]
    problem = Problem(nodes)
    assert problem.check(problem.plant([1], NARROW), **ENGINES[seed]).swept > 0


@pytest.mark.parametrize("name", ["Relu", "Sigmoid"])
@pytest.mark.parametrize("float32_runtime", [False, True])
def test_alternatives_and_other_clauses(name, float32_runtime):
    problem = bowl(name, 1, 3)
    other = problem.plant([0, 1, 0], 10 * NARROW).eased()
    broken = problem.plant(np.eye(3), 10 * NARROW)
    assert problem.check(broken, [other], float32_runtime=float32_runtime).swept > 0
