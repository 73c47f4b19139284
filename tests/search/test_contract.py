"""The search against brute force, and at its limits."""

import itertools
import threading

import numpy as np
import pytest
from gmpy2 import mpq
from scipy.optimize import linprog

from elina_ext import graph
from elina_ext.clauses import Clauses
from elina_ext.core import Network, Options, Stop
from elina_ext.regions import Region
from elina_ext.search import Search, search
from tests.engine.graphs import BOXES, WEIGHTS, Exact, exact_dot, random_box, random_graph
from tests.search.planted import PATIENCE, Clause, Problem, layered


def least_by_brute_force(problem, rows):
    """The least of max(rows . y), by one linear programme for each pattern of the ReLUs."""
    *hidden, last = problem.nodes[1::2]
    size, least = problem.network.inputs, np.inf
    box = [*zip(problem.lower, problem.upper, strict=True), (None, None)]
    for pattern in itertools.product((0, 1), repeat=sum(len(node.bias) for node in hidden)):
        slopes, cuts, sides, on = np.eye(size), np.zeros(size), [], iter(pattern)
        for node in hidden:
            slopes, cuts = node.weights @ slopes, node.weights @ cuts + node.bias
            active = np.array([next(on) for _ in cuts])
            sides.append(np.c_[slopes, 0 * cuts, cuts] * (1 - 2 * active)[:, None])
            slopes, cuts = slopes * active[:, None], cuts * active
        slopes, cuts = rows @ last.weights @ slopes, rows @ (last.weights @ cuts + last.bias)
        sides = np.concatenate([*sides, np.c_[slopes, -np.ones(len(rows)), cuts]])
        found = linprog(np.eye(size + 1)[-1], sides[:, :-1], -sides[:, -1], bounds=box)
        least = min(least, found.fun if found.success else np.inf)
    return least


@pytest.mark.parametrize("atoms", [1, 3])
@pytest.mark.parametrize("inputs", [2, 4, 9])
@pytest.mark.parametrize("seed", range(5))
def test_complete_mode_agrees_with_brute_force(seed, inputs, atoms):
    problem, rows = Problem(layered(seed, (inputs, 3, 3, atoms))), np.eye(atoms)
    least = least_by_brute_force(problem, rows)
    true, false = (Clause(rows, np.full(atoms, gap - least), 0, None) for gap in (1e-3, -1e-3))
    assert problem.search([true], hunt=True).proved.all()

    refuted = problem.search([false], hunt=True)
    assert not refuted.proved.any() and not refuted.timed_out
    assert (problem.lower <= refuted.point).all() and (refuted.point <= problem.upper).all()
    assert max(problem.exact(refuted.point)[-1]) < least + 1.001e-3


@pytest.mark.parametrize("inputs", [4, 9])
@pytest.mark.parametrize("seed", range(5))
def test_a_branch_solved_as_a_linear_programme_keeps_its_counterexample(seed, inputs):
    problem, rows = Problem(layered(seed, (inputs, 3, 3, 3))), np.eye(3)
    least = least_by_brute_force(problem, rows)
    true, false = (Clause(rows, np.full(3, gap - least), 0, None) for gap in (1e-7, -1e-7))
    assert problem.search([true], precision="float64").proved.all()
    assert not problem.search([false], 0.2, precision="float64").proved.any()


@pytest.mark.parametrize("seed", range(120))
def test_optimised_bounds_hold_on_awkward_graphs(seed):
    rng = np.random.default_rng(seed)
    nodes = random_graph(seed, weights=WEIGHTS[seed % 5], outputs=3, errors=seed % 4 == 0)
    network = Network(nodes)
    lower, upper = random_box(rng, network.inputs, BOXES[seed // 5 % 5])
    rows = np.concatenate([np.eye(3), -np.eye(3)])
    exact = Exact(nodes, rng)
    points = [np.where(rng.random(len(lower)) < 0.5, lower, upper) for _ in range(3)]
    values = [[exact_dot(row, ends[-1]) for row in rows] for ends in map(exact, points)]
    least = [min(column) for column in zip(*values, strict=True)]
    offsets = np.nextafter([-float(max(min(value, 1e300), -1e300)) for value in least], -np.inf)
    precision = ("auto", "float32", "float64")[seed % 3]
    asked = Region.box(lower, upper), Clauses.of_matrix(rows, offsets, range(7))
    attempt = Search(network, *asked, Options(precision=precision))
    assert not attempt.run(None, branch=False, hunt=False).timed_out
    found = attempt.run(Stop(0.03), branch=True, hunt=False)
    for value, offset, margin, proved in zip(
        least, offsets, found.margins, found.proved, strict=True
    ):
        assert margin == -np.inf or mpq(margin) <= value + mpq(offset)
        assert not proved or value + mpq(offset) > 0


@pytest.mark.parametrize("name", ["Relu", "Elu", "Sigmoid", "Tanh", "Gelu"])
def test_optimised_bounds_lie_between_one_pass_and_the_truth(name):
    problem = Problem(layered(0, (12, 10, 10, 10, 4), name), 0.5)
    clauses = [problem.plant(row) for row in np.eye(4)]
    offsets = [clause.offsets[0] for clause in clauses]
    options = Options(precision="float64")
    box = [problem.lower], [problem.upper]
    one_pass = problem.network.bound(*box, [np.eye(4)], [offsets], options).margins[0]
    margins = problem.search(clauses, branch=False, precision="float64").margins
    assert (one_pass - 1e-12 <= margins).all() and (margins <= 0).all()
    assert margins.sum() > 0.9 * one_pass.sum()


@pytest.mark.parametrize("inputs", [2, 10])
@pytest.mark.parametrize(("gain", "radius"), [(1e15, 1.0), (1.5, np.inf)])
def test_a_runtime_that_may_overflow_proves_nothing(inputs, gain, radius):
    """The last Tanh makes the claim true, so only the overflow is in the way."""
    claim = [Clause(np.ones((1, 1)), np.array([2.0]), 0, None)]
    wild = Problem([*layered(0, (inputs, 4, 4, 1), gain=gain), graph.Activation(5, "Tanh")], radius)
    assert wild.search(claim).proved.all()
    outcome = wild.search(claim, float32_runtime=True)
    assert not outcome.proved.any() and not outcome.timed_out


@pytest.mark.parametrize(("shift", "defined"), [(0.9, False), (1.1, True)])
def test_splitting_tells_a_loose_bound_from_a_point_outside_a_domain(shift, defined):
    """The logarithm of shift + relu(x) - relu(x) + x, whose first bounds reach below zero."""
    nodes = [
        graph.Input((1, 1, 1)),
        graph.Dense(source=0, weights=np.ones((3, 1)), bias=np.array([0, 0, 1.0])),
        graph.Activation(1, "Relu"),
        graph.Dense(source=2, weights=np.array([[3.0, -3, 1]]), bias=np.array([shift - 1])),
        graph.Activation(3, "Log"),
    ]
    outcome = Problem(nodes).search([Clause(-np.ones((1, 1)), np.array([2.0]), 0, None)])
    assert outcome.proved.all() == defined and not outcome.timed_out


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("inputs", [8, 30])
def test_a_stop_ends_the_search(inputs, threads):
    problem = Problem(layered(0, (inputs, 30, 30, 30, 1), "Tanh", gain=3))
    clause = problem.plant([1])
    for seconds in (0, 0.05):
        outcome = problem.search([clause], seconds, threads=threads)
        assert outcome.timed_out and not outcome.proved.any()

    options = Options(threads=threads, stop=Stop(PATIENCE))
    threading.Timer(0.05, options.stop.request).start()
    asked = problem.lower, problem.upper, clause.rows, clause.offsets, [0, 1]
    outcome = search(problem.network, *asked, options, branch=True, hunt=False)
    assert outcome.timed_out and not outcome.proved.any()


def test_a_float32_runtime_rounds_its_input_out_of_the_box():
    """The box ends just short of 2**-10, and a runtime rounds that end up to it."""
    nodes = [graph.Input((1, 1, 1)), graph.Activation(0, "Relu")]
    problem, edge = Problem(nodes), 2.0**-10
    problem.lower, problem.upper = np.array([-1.0]), np.array([edge * (1 - 2.0**-26)])
    below = [Clause(-np.ones((1, 1)), np.array([edge]), 0, None)]
    assert problem.search(below, precision="float64").proved.all()
    assert not problem.search(below, 0.05, precision="float64", float32_runtime=True).proved.any()
