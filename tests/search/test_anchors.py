"""Anchored planes, which need many inputs: they are sound, and much tighter than chords."""

import itertools

import numpy as np
import pytest
from gmpy2 import mpq

from elina_ext import graph
from tests.activations.oracles import USUAL
from tests.search.planted import Clause, Problem, layered
from tests.search.test_planted import ENGINES

INPUTS = 24
BENDING = ["Relu", "LeakyRelu", "Clip", "Elu", "Sigmoid", "Tanh", "Gelu", "Silu", "Softplus"]


def highest(problem):
    """A clause that the best point of a gradient search breaks by one rounding error."""
    rng, width = np.random.default_rng(0), problem.upper - problem.lower
    points = problem.lower + width * rng.random((64, len(width)))
    for step in np.geomspace(1, 1e-4, 80):
        values, slopes = problem.network.gradient(points, np.ones((64, 1)))
        best = points[values.argmax()]
        points = (points + step * width * np.sign(slopes)).clip(problem.lower, problem.upper)
    top = problem.exact(best)[-1][0]
    offset = np.nextafter(float(top), -np.inf)
    assert mpq(offset) <= top
    return Clause(-np.ones((1, 1)), np.array([offset]), 0, best)


def margins(problem, clause, **options):
    """With anchors and without, and no branches."""
    return [
        problem.start([clause], **options).run(None, branch=False, without=out).margins[0]
        for out in ([], ["anchors"])
    ]


@pytest.mark.parametrize("name", BENDING)
@pytest.mark.parametrize("depth", [1, 3])
def test_they_tighten_and_never_pass_the_truth(name, depth):
    gained = 0
    for seed in range(3):
        problem = Problem(layered(seed, (INPUTS, *[12] * depth, 1), name), 0.1 + 0.3 / depth)
        engine = ENGINES[(BENDING.index(name) + 3 * seed + depth) % len(ENGINES)]
        anchored, plain = margins(problem, highest(problem), **engine, float32_runtime=seed == 2)
        assert -np.inf < anchored <= 0
        gained += (anchored - plain) / (1e-9 - plain) / 3
    # Round an S-shaped function, one line is already close for most anchors.
    assert gained > (0.01 if name in ("Clip", "Sigmoid", "Tanh") else 0.2)


@pytest.mark.parametrize("engine", ENGINES[::2], ids=str)
@pytest.mark.parametrize("name", ["Relu", "Elu", "Softplus"])
@pytest.mark.parametrize("shift", [0, 1000])
@pytest.mark.parametrize("sparse", [False, True])
def test_where_they_are_exact_only_rounding_is_left(sparse, shift, name, engine):
    """A strong linear term holds the optimum at a known corner, at which every chord is loose."""
    rng = np.random.default_rng(shift)
    weights = rng.normal(size=(7, INPUTS)) * (rng.random((7, INPUTS)) < (0.2 if sparse else 1))
    pull = rng.choice([-1, 1], INPUTS) * (np.abs(weights).sum(axis=0) + 1) * 2
    centre = rng.normal(size=INPUTS) * shift
    nodes = [graph.Input((1, 1, INPUTS))]
    nodes += [graph.Dense(source=0, weights=weights, bias=-weights @ centre)]
    nodes += [
        graph.Activation(1, name, USUAL[name]),
        graph.Dense(source=2, weights=np.ones((1, 7))),
    ]
    problem = Problem([*nodes, graph.Dense(source=0, weights=pull[None]), graph.Sum(3, 4)])
    problem.lower, problem.upper = centre - rng.random(INPUTS), centre + rng.random(INPUTS)
    problem.upper[:3] = problem.lower[:3]
    top = problem.exact(np.where(pull > 0, problem.upper, problem.lower))[-1][0]
    clause = Clause(-np.ones((1, 1)), np.array([float(top)]), 0, None)

    anchored, plain = margins(problem, clause, **engine)

    assert mpq(anchored) <= mpq(float(top)) - top
    assert shift or anchored > 0.1 * plain


@pytest.mark.parametrize(("name", "seed"), list(itertools.product(BENDING[::2], range(2))))
def test_a_planted_counterexample_survives_branching(name, seed):
    problem = Problem(layered(seed, (INPUTS * 3, 6, 6, 1), name), 0.15)
    broken = highest(problem)
    broken.gap = -0.3 * margins(problem, broken)[0] + 1e-4
    problem.check(broken, **ENGINES[(len(name) + 5 * seed) % len(ENGINES)])
