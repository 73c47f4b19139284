"""Step functions: their jumps, the parts between, and their stand-ins."""

import itertools

import numpy as np
import pytest
from gmpy2 import mpfr

from tests.activations import cases
from tests.activations.oracles import ORACLES, exact_enough

STEPS = [f for f in cases.ORDINARY if f.name in cases.STEPS]
HAIR = mpfr(2) ** -1100
"""Less than the gap between any two doubles."""


def value(f, t, side=0):
    with exact_enough():
        return ORACLES[f.name](mpfr(t) + side * HAIR, *f.parameters)


def short_intervals():
    """All between some points at and beside jumps, near zero and near the last fractions."""
    near = np.array([-2.5, -1.5, -1, -0.5, -0.3, 0, 0.5, 1, 1.5, 2])
    for base in near, 2.0**52 - np.array([5, 4.5, 4, 3.5, 3]):
        points = np.unique([base, np.nextafter(base, np.inf), np.nextafter(base, -np.inf)])
        yield from itertools.combinations_with_replacement(points.tolist(), 2)


def halves(lower, upper):
    return [t / 2 for t in range(int(2 * lower) - 1, int(2 * upper) + 2) if lower <= t / 2 <= upper]


def sides(t, lower, upper):
    return [-1] * (t > lower) + [1] * (t < upper)


def test_step_functions_are_known():
    assert {f.name for f in cases.ORDINARY if f.steps(0, 1)} == cases.STEPS


@cases.each(STEPS)
def test_estimates_are_exact(f):
    points = cases.awkward_points(f, np.random.default_rng(0), 1000)
    exact = [value(f, t) for t in points.tolist()]
    assert f.estimate(points)[0].tolist() == exact
    assert [end.tolist() for end in f.range(points, points)] == [exact, exact]


@cases.each(STEPS)
def test_the_jump_is_the_most_central(f):
    intervals = list(short_intervals())
    for (lower, upper), found in zip(
        intervals, f.steps(*np.transpose(intervals)).jump, strict=True
    ):
        jumps = [
            t
            for t in halves(lower, upper)
            if any(value(f, t, side) != value(f, t) for side in sides(t, lower, upper))
        ]
        assert found in jumps if jumps else np.isnan(found)
        middle = lower / 2 + upper / 2
        slack = 2 * np.spacing(max(abs(lower), abs(upper)))
        assert all(abs(found - middle) <= abs(t - middle) + slack for t in jumps)


@cases.each(STEPS)
def test_only_a_constant_function_has_no_jump(f):
    rng = np.random.default_rng(1)
    both = [kind(f, rng, 500) for kind in (cases.awkward_intervals, cases.unbounded_intervals)]
    lower, upper = np.hstack(both)
    jump, (least, most) = f.steps(lower, upper).jump, f.range(lower, upper)
    assert (np.isnan(jump) == (least == most)).all()
    assert not ((jump < lower) | (jump > upper) | np.isinf(jump)).any()


@cases.each(STEPS)
@pytest.mark.parametrize(("open_lo", "open_hi"), [(True, False), (False, True), (True, True)])
def test_an_open_end_loses_its_value_and_no_other(f, open_lo, open_hi):
    intervals = list(short_intervals())
    _, *parts = f.steps(*np.transpose(intervals), open_lo=open_lo, open_hi=open_hi)
    for (lower, upper), *part in zip(intervals, *parts, strict=True):
        if lower == upper:
            assert part[0] > part[1]
            continue
        left_out = [lower] * open_lo + [upper] * open_hi
        taken = [
            value(f, t, side)
            for t in (lower, upper, *halves(lower, upper))
            for side in sides(t, lower, upper) + [0] * (t not in left_out)
        ]
        assert f.range(*part) == (min(taken), max(taken))
        assert np.isnan(f.steps(*part).jump) == (len(set(taken)) == 1)


@cases.each(STEPS)
def test_a_jump_has_an_infinite_slope_its_own_way(f):
    assert f.slope_range(0.1, 0.4) == (0, 0)
    if f.name == "IsZero":
        found = np.transpose(f.slope_range([-1, -1, 0], [0, 1, 1])).tolist()
        assert found == [[0, np.inf], [-np.inf, np.inf], [-np.inf, 0]]
    else:
        assert f.slope_range(-1.2, 1.2) == (0, np.inf)


@cases.each(STEPS)
@pytest.mark.parametrize("scale", [0.01, 2.0])
def test_the_stand_in_rises_as_the_function_does(f, scale):
    side = scale * np.geomspace(1e-4, 1e4, 2000)
    for x in side, -side:
        slopes = f.estimate(x, scale)[1]
        if f.name in cases.ROUNDING:
            assert (slopes == 1).all()
        else:
            centre = {"IsZero": 1, "Sign": 0, "Step": 0.5}[f.name]
            rise = np.trapezoid(slopes, x)
            assert rise == pytest.approx(float(value(f, x[-1]) - centre), abs=1e-3)
