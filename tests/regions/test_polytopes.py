"""Exact constraints among inputs, through the driver."""

from fractions import Fraction

import numpy as np
import pytest

import eran_driver
from eran_driver import Settings
from eran_driver.specs import witness
from eran_driver.specs.form import Box, Case, Inequality, Polytope, Property
from eran_driver.specs.polytopes import is_empty
from eran_driver.verify.regions import verify_case
from tests.driver.support import chain, dense
from tests.regions.oracles import exact, vertices

COMPLETE = Settings(complete=True, timeout=10, threads=1)


def at_most(weights, bound, strict=False):
    return Inequality(dict(enumerate(map(Fraction, weights))), Fraction(bound), strict)


def equal(weights, bound):
    return [at_most(weights, bound), at_most([-Fraction(w) for w in weights], -Fraction(bound))]


def below(steps, polytope, level):
    """The result of the claim that the one output stays below the level."""
    model = eran_driver.load(chain([len(polytope.box.lower)], *steps))._model
    wanted = Property.of_matrix(np.array([[-1.0]]), np.array([float(level)]), [[0]])
    return verify_case(model, Case(polytope, wanted), COMPLETE)


@pytest.mark.parametrize("seed", range(12))
def test_the_verdict_turns_at_the_best_vertex(seed):
    """The constraints are in tenths, which no float is. The oracle has ten times each."""
    rng = np.random.default_rng(seed)
    matrix, ends = rng.integers(-9, 10, (3, 3)), rng.integers(1, 9, 3)
    rows = [[Fraction(int(w), 10) for w in row] for row in matrix]
    constraints = [at_most(r, Fraction(int(e), 10)) for r, e in zip(rows, ends, strict=True)]
    ranges = np.c_[np.full(3, -np.inf), ends]
    if seed % 2:
        constraints[:1], ranges[0] = equal(rows[0], 0), 0
    box, weights = Box.exact([-1] * 3, [1] * 3), rng.integers(1, 9, 3)
    best = max(exact(weights) @ one for one in vertices(box.lower, box.upper, matrix, ranges))
    polytope, steps = Polytope(box, constraints), [dense([weights])]

    failure = below(steps, polytope, best - 1e-3)

    assert below(steps, polytope, best + 1e-4).verdict == "verified"
    assert failure.verdict == "unsafe"
    model = eran_driver.load(chain([3], *steps))._model
    planted = Property.of_matrix(np.array([[-1.0]]), np.nextafter([float(best)], -np.inf), [[0]])
    brief = Settings(complete=True, timeout=0.1, threads=1)
    assert verify_case(model, Case(polytope, planted), brief).verdict != "verified"
    point = [Fraction(word) for word in witness.in_polytope(failure.counterexample, polytope)]
    excess = [sum(w * point[i] for i, w in one.terms.items()) - one.bound for one in constraints]
    assert max(excess) <= (1e-15 if seed % 2 else 0)


@pytest.mark.parametrize(("whole", "verdict"), [(True, "verified"), (False, "unsafe")])
def test_one_hot_inputs_are_no_simplex(whole, verdict):
    """The sum of min(x, 1 - x) is 0 at the corners, and 1 between them."""
    steps = dense(np.eye(4) * 2, [-1] * 4), ("Abs",), dense([[-0.5] * 4], [2])
    polytope = Polytope(Box.exact([0] * 4, [1] * 4), equal([1] * 4, 1), None, np.full(4, whole))
    assert below(steps, polytope, 0.5).verdict == verdict


def test_inputs_with_no_bound_are_bounded_by_their_constraints_or_not_at_all():
    far = np.full(2, np.inf)
    wedge = Polytope(Box(-far, far, -far, far), [at_most([1, -1], 0), at_most([0, 1], "1/3")])
    steps = dense([[1, 0]]), ("Relu",)

    assert below(steps, wedge, 0.334).verdict == "verified"
    assert below(steps, wedge, 0.333).verdict == "unsafe"
    assert below([dense([[-1, 0]])], wedge, 1e4).verdict == "unsafe"


def test_emptiness_is_exact():
    box, third = Box.exact([0, 0], [1, 1]), Fraction(1, 3)
    line = [*equal([1, 0], third), *equal([0, 1], third)]

    assert not is_empty(Polytope(box, [*line, at_most([1, 1], 2 * third)]))
    assert is_empty(Polytope(box, [*line, at_most([1, 1], 2 * third, strict=True)]))
    assert is_empty(Polytope(box, [*line, at_most([1, 1], 2 * third - Fraction(1, 10**40))]))
