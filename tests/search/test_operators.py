"""The search through max, products, softmax and steps, and when it is stopped and resumed."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from elina_ext import graph
from elina_ext.core import Stop
from tests.search.planted import PATIENCE, Clause, Problem, layered
from tests.search.test_planted import ENGINES, INPUTS


def between(seed, inputs, width, middle, outputs):
    """A dense layer, some nodes that start at position 2, and a dense layer of one output."""
    rng = np.random.default_rng(seed)
    first = graph.Dense(
        source=0,
        weights=rng.normal(size=(width, inputs)) / np.sqrt(inputs),
        bias=rng.normal(size=width) / 4,
    )
    last = graph.Dense(source=1 + len(middle), weights=rng.normal(size=(1, outputs)))
    return [graph.Input((1, 1, inputs)), first, *middle, last]


def product(left, right, shape, right_from):
    batch, rows, inner, columns = shape
    return graph.Product(
        left=left,
        right=right,
        left_entries=np.arange(batch * rows * inner).reshape(batch, rows, inner),
        right_entries=right_from
        + np.arange(batch * inner * columns).reshape(batch, inner, columns),
        grid=(batch, rows, columns),
    )


def softmax(source, members):
    nodes = [graph.LogSoftmax(source, members), graph.Activation(source + 1, "Exp")]
    return [*nodes, graph.Probabilities(source + 2, members)]


MIDDLES = {
    "product": (4, [product(1, 1, (2, 1, 1, 1), 2)], 2),
    "gate": (4, [graph.Activation(1, "Sigmoid"), product(2, 1, (2, 1, 1, 1), 2)], 2),
    "matmul": (6, [product(1, 1, (1, 2, 2, 1), 4)], 2),
    "log_softmax": (3, [graph.LogSoftmax(1, 3)], 3),
    "softmax": (3, softmax(1, 3), 3),
    "attention": (
        4,
        [product(1, 1, (1, 1, 1, 2), 1), *softmax(2, 2), product(5, 1, (1, 1, 2, 1), 2)],
        1,
    ),
}
WIDE = 70
"""With this many inputs the box is not split at all."""


@pytest.mark.parametrize("inputs", [3, WIDE])
@pytest.mark.parametrize("kind", MIDDLES)
@pytest.mark.parametrize("seed", range(2))
def test_a_planted_counterexample_survives(kind, inputs, seed):
    nodes = between(seed, 3, *MIDDLES[kind])
    narrow = Problem(nodes)
    clause, copies = narrow.plant([1], 0.02), inputs // 3 + (inputs == WIDE) * 9
    # Each input is shared out among a power of two of copies, which changes no value.
    weights = np.repeat(nodes[1].weights / copies, copies, axis=1)
    wide = Problem(
        [graph.Input((1, 1, 3 * copies)), replace(nodes[1], weights=weights), *nodes[2:]]
    )
    engine = ENGINES[(list(MIDDLES).index(kind) + 3 * seed) % len(ENGINES)]

    wide.check(replace(clause, point=np.repeat(clause.point, copies)), **engine)


def least_of_pools(problem, windows):
    """By one linear programme for each choice of winners."""
    _, first, _, last = problem.nodes
    box, least = list(zip(problem.lower, problem.upper, strict=True)), np.inf
    for winners in itertools.product(*windows):
        pairs = [(t, w) for window, w in zip(windows, winners, strict=True) for t in window]
        losers, beaten_by = (list(side) for side in zip(*pairs, strict=True))
        sides = first.weights[losers] - first.weights[beaten_by]
        room = first.bias[beaten_by] - first.bias[losers]
        found = linprog(last.weights[0] @ first.weights[list(winners)], sides, room, bounds=box)
        if found.success:
            least = min(least, found.fun + last.weights[0] @ first.bias[list(winners)])
    return least


@pytest.mark.parametrize("inputs", [4, WIDE])
@pytest.mark.parametrize("seed", range(6))
def test_max_pooling_agrees_with_brute_force(seed, inputs):
    rng = np.random.default_rng(seed)
    windows = [rng.choice(7, size, replace=False) for size in (2, 3, 5)]
    pattern = {"starts": np.array([0, 2, 5, 10]), "columns": np.concatenate(windows)}
    problem = Problem(between(seed, inputs, 7, [graph.Max(source=1, grid=(1, 1, 3), **pattern)], 3))
    least = least_of_pools(problem, windows)
    true, false = (Clause(np.ones((1, 1)), [gap - least], 0, None) for gap in (1e-4, -1e-4))

    assert problem.search([true], hunt=True).proved.all()
    refuted = problem.search([false], hunt=True)
    assert not refuted.proved.any() and problem.exact(refuted.point)[-1][0] <= least + 1.001e-4


@pytest.mark.parametrize("name", ["Sign", "Floor", "Ceil", "Round"])
def test_a_jump_is_split_into_its_sides(name):
    """Two copies of one step differ by nothing, which only a split at each jump can show."""
    same = graph.Dense(source=0, weights=np.full((1, WIDE), 2 / WIDE))
    nodes = [graph.Input((1, 1, WIDE)), same, graph.Activation(1, name), graph.Activation(1, name)]
    nodes += [graph.Dense(source=3, weights=-np.ones((1, 1))), graph.Sum(2, 4)]

    assert Problem(nodes).search([Clause(np.ones((1, 1)), [0.25], 0, None)]).proved.all()


def test_the_value_at_a_jump_is_not_lost():
    """Sign squared is 1 but at zero."""
    nodes = [graph.Input((1, 1, WIDE)), graph.Dense(source=0, weights=np.ones((1, WIDE)))]
    problem = Problem([*nodes, graph.Activation(1, "Sign"), graph.Activation(2, "Square")])

    problem.check(Clause(np.ones((1, 1)), np.array([-0.5]), 1, np.zeros(WIDE)))


@pytest.mark.parametrize("inputs", INPUTS.values())
def test_a_search_that_is_stopped_goes_on_where_it_was(inputs):
    problem = Problem(layered(2, (inputs, 6, 6, 6, 1), "Relu"))
    clause = problem.plant([1], 0.003).eased()
    attempt = problem.start([clause])
    seen, seconds = [attempt.run(None, branch=False)], 1e-7

    while not seen[-1].proved.all():
        assert seconds < PATIENCE
        seen.append(attempt.run(Stop(seconds), branch=True))
        seconds *= 1.2

    branches, margins = zip(*((run.branches, run.clause_margins[0]) for run in seen), strict=True)
    assert len(seen) > 2 and branches[-1] > 0
    assert list(branches) == sorted(branches) and list(margins) == sorted(margins)
    assert margins[0] < 0 <= margins[-1] <= clause.gap
