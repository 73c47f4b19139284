"""Lines, intercepts and ranges against gmpy2, with no tolerance."""

import functools
import os
import re
from pathlib import Path

import numpy as np
import pytest
from gmpy2 import is_finite, mpfr

from elina_ext import activations
from elina_ext.activations import Function
from tests.activations import cases
from tests.activations.oracles import ORACLES, exact_enough

COUNT = int(os.environ.get("ACTIVATION_CASES", "60"))
"""Intervals for each function and test. Raise it after changing the C code."""
FAR = mpfr(2) ** 1100
"""Stands for an infinite end. A slope that is off by the least double shows there."""


def oracle_of(f):
    return functools.cache(lambda t: ORACLES[f.name](mpfr(t), *f.parameters))


def assert_on_side(f, oracle, side, slopes, intercepts, lower, upper):
    """Checks each line at the ends, and where it comes nearest to the function."""
    assert np.isfinite(slopes).all()
    assert (side * intercepts > -np.inf).all()
    nearest = cases.nearest_approach(f, side, slopes, *np.nan_to_num([lower, upper]))
    with exact_enough():
        beyond = {-np.inf: -FAR, np.inf: FAR}
        for slope, intercept, *points in np.c_[slopes, intercepts, lower, upper, nearest].tolist():
            for t in (beyond.get(t, t) for t in points if np.isfinite(intercept)):
                room = side * (mpfr(slope) * t + intercept - oracle(t))
                assert room >= 0, (side, slope, intercept, points, t)


def flag_sets(f):
    own = {"Relu": "flat_relu", "Elu": "min_slope", "Selu": "min_slope", "Celu": "min_slope"}
    sets = [{}, {"parallel_lines": True}]
    return sets + [flags | {own[f.name]: True} for flags in sets if f.name in own]


@cases.each(cases.ORDINARY + cases.EXTREME)
def test_lines_and_range_contain_the_function(f):
    lower, upper = cases.awkward_intervals(f, np.random.default_rng(1), COUNT)
    oracle, flat = oracle_of(f), np.zeros(COUNT)
    for flags in flag_sets(f):
        got = f.relax(lower, upper, **flags)
        assert_on_side(f, oracle, -1, got.below_slope, got.below_intercept, lower, upper)
        assert_on_side(f, oracle, 1, got.above_slope, got.above_intercept, lower, upper)
        if "parallel_lines" in flags:
            assert (got.below_slope == got.above_slope).all()
    least, most = f.range(lower, upper)
    assert_on_side(f, oracle, -1, flat, np.maximum(least, got.lower), lower, upper)
    assert_on_side(f, oracle, 1, flat, np.minimum(most, got.upper), lower, upper)


@cases.each(cases.ORDINARY + cases.EXTREME)
def test_intercepts_hold_for_any_slope(f):
    rng = np.random.default_rng(2)
    lower, upper = cases.awkward_intervals(f, rng, COUNT)
    inner = np.clip(rng.normal(0, 2, COUNT), lower, upper)
    tangent = np.nan_to_num(f.estimate(inner)[1])
    kinds = [tangent, rng.uniform(-0.2, 1.2, COUNT), cases.awkward_points(f, rng, COUNT)]
    slopes = np.choose(rng.integers(3, size=COUNT), kinds)

    least, most = f.intercepts(slopes, lower, upper)

    oracle = oracle_of(f)
    assert_on_side(f, oracle, -1, slopes, least, lower, upper)
    assert_on_side(f, oracle, 1, slopes, most, lower, upper)


@cases.each(cases.ORDINARY + cases.EXTREME)
def test_bounds_hold_on_unbounded_intervals(f):
    rng = np.random.default_rng(3)
    lower, upper = cases.unbounded_intervals(f, rng, COUNT // 2)
    oracle, flat = oracle_of(f), np.zeros(len(lower))
    slopes = rng.choice([-1, 1, 1, cases.TINY, 0.3, 1 - 2.0**-53, 1e-5, -1e-5, 7], len(lower))
    claims = [(slopes, slopes, *f.intercepts(slopes, lower, upper))]
    claims.append((flat, flat, *f.range(lower, upper)))
    for parallel in False, True:
        got = f.relax(lower, upper, parallel_lines=parallel)
        claims.append((got.below_slope, got.above_slope, got.below_intercept, got.above_intercept))
    claims.append((flat, flat, got.lower, got.upper))
    for below, above, least, most in claims:
        assert_on_side(f, oracle, -1, below, least, lower, upper)
        assert_on_side(f, oracle, 1, above, most, lower, upper)
    assert (f.runtime_error(lower, upper) >= 0).all()


@cases.each(cases.ORDINARY)
def test_many_slopes_on_one_interval(f):
    rng = np.random.default_rng(4)
    for lower, upper in zip(*cases.ordinary_intervals(f, rng, 2), strict=True):
        slopes = np.r_[0, f.estimate(np.linspace(lower, upper, 4))[1], rng.normal(size=2)]
        found = f.intercepts_many(slopes, lower, upper)
        ends = np.full(len(slopes), lower), np.full(len(slopes), upper)
        for side, intercepts in zip((-1, 1), found, strict=True):
            assert_on_side(f, oracle_of(f), side, slopes, intercepts, *ends)
        np.testing.assert_allclose(found, f.intercepts(slopes, *ends), atol=2e-9)


@cases.each(cases.ORDINARY + cases.EXTREME)
def test_the_slope_range_holds_every_difference_quotient(f):
    rng = np.random.default_rng(5)
    both = [
        kind(f, rng, COUNT // 2) for kind in (cases.awkward_intervals, cases.unbounded_intervals)
    ]
    lower, upper = np.hstack(both)
    least, most = f.slope_range(lower, upper)
    assert (least <= most).all() and (least < np.inf).all() and (most > -np.inf).all()
    marks, oracle = cases.marks(f, *np.nan_to_num([lower, upper])), oracle_of(f)
    steepness = np.nan_to_num(f.estimate(marks)[1])
    with exact_enough():
        for row, points in enumerate(marks.tolist()):
            chosen = {0, -1, steepness[row].argmin(), steepness[row].argmax()}
            for t in {points[at] for at in chosen} | ({0.0} & {*points}):
                step = max(abs(mpfr(t)), cases.TINY) * mpfr(2) ** -70
                for s in (s for s in (t - step, t + step) if points[0] <= s <= points[-1]):
                    rise = oracle(s) - oracle(t)
                    # The oracle's exponents are wide, but have an end.
                    if is_finite(rise):
                        assert float(least[row]) <= rise / (s - t) <= float(most[row]), (row, t)


def test_every_activation_has_an_oracle():
    assert sorted(activations.names()) == sorted(ORACLES)


@pytest.mark.parametrize("lower", [0.0, -1.0])
def test_log_claims_nothing_of_an_interval_that_reaches_zero(lower):
    got = Function("Log").relax(lower, 2.0)
    assert (got.below_intercept, got.lower, got.above_intercept, got.upper) == (-np.inf,) * 2 + (
        np.inf,
    ) * 2


@cases.each(
    [
        Function("Swish"),
        Function("Relu", (1.0,)),
        Function("Elu"),
        Function("Elu", (-1.0,)),
        Function("Elu", (np.inf,)),
        Function("Celu", (0.0,)),
        Function("Selu", (1.0, -1.0)),
        Function("Selu", (1e200, 1e200)),
        Function("LeakyRelu", (np.nan,)),
        Function("Step", (2.0,)),
        Function("Clip", (1.0, 0.0)),
        Function("Clip", (np.inf, np.inf)),
        Function("Clip", (np.nan, 1.0)),
        Function("HardSigmoid", (1e-300, 0.5)),
        Function("HardSwishScaled", (-0.2, 0.5)),
        Function("GeluErfScaled", (0.71,)),
        Function("GeluErfDivided", (1.41,)),
        Function("GeluTanhScaled", (0.7978846, 0.045)),
    ]
)
def test_parameters_that_the_proofs_do_not_cover_are_refused(f):
    with pytest.raises(ValueError):
        f.relax(-1.0, 1.0)


@pytest.mark.parametrize(
    ("name", "file"), [("GeluTanh", "gelu_tanh.c"), ("Mish", "mish.c"), ("Silu", "silu.c")]
)
def test_inflections_are_within_the_sliver(name, file):
    """An error here moves an intercept by its cube, which no test of containment would see."""
    source = Path(__file__).parents[2] / "elina_ext/src/activations/kinds" / file
    points = [float.fromhex(text) for text in re.findall(r"-?0x[\w.]+p\+\d", source.read_text())]
    assert points
    with exact_enough():
        f, step = ORACLES[name], mpfr(2) ** -200
        for point in points:
            ends = [point + side * mpfr(2) ** -52 for side in (-1, 1)]
            before, after = (f(t - step) - 2 * f(t) + f(t + step) for t in ends)
            assert before * after < 0
