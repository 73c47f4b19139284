"""Lines, intercepts and ranges against gmpy2, with no tolerance."""

import functools
import os
import re
from pathlib import Path

import numpy as np
import pytest
from gmpy2 import mpfr

from elina_ext import activations
from elina_ext.activations import Function
from tests.activations import cases
from tests.activations.oracles import ORACLES, exact_enough

COUNT = int(os.environ.get("ACTIVATION_CASES", "60"))
"""Intervals for each function and test. Raise it after changing the C code."""


def oracle_of(f):
    return functools.cache(lambda t: ORACLES[f.name](mpfr(t), *f.parameters))


def assert_on_side(f, oracle, side, slopes, intercepts, lower, upper):
    """Checks each line at the ends, and where it comes nearest to the function."""
    assert np.isfinite(slopes).all()
    assert (side * intercepts > -np.inf).all()
    nearest = cases.nearest_approach(f, side, slopes, lower, upper)
    with exact_enough():
        for slope, intercept, *points in np.c_[slopes, intercepts, lower, upper, nearest].tolist():
            for t in points:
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
    assert_on_side(f, oracle, -1, flat, got.lower, lower, upper)
    assert_on_side(f, oracle, 1, flat, got.upper, lower, upper)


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


def test_every_activation_has_an_oracle():
    assert sorted(activations.names()) == sorted(ORACLES)


@pytest.mark.parametrize("lower", [0.0, -1.0])
def test_log_claims_nothing_of_an_interval_that_reaches_zero(lower):
    got = Function("Log").relax(lower, 2.0)
    assert (got.below_intercept, got.lower, got.above_intercept, got.upper) == (-np.inf,) * 2 + (
        np.inf,
    ) * 2


@pytest.mark.parametrize("tie", [-2.5, -0.5, 0.5, 1.5, 2.0**51 + 0.5])
def test_round_allows_either_choice_at_a_tie(tie):
    for lower, upper in (tie, tie), (tie - 1, tie), (tie, tie + 0.5):
        got = Function("Round").relax(lower, upper)
        assert got.lower <= tie - 0.5 and tie + 0.5 <= got.upper
        with exact_enough():
            assert mpfr(float(got.below_slope)) * tie + float(got.below_intercept) <= tie - 0.5
            assert mpfr(float(got.above_slope)) * tie + float(got.above_intercept) >= tie + 0.5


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
