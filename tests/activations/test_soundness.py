"""Lines, intercepts and ranges against gmpy2, with no tolerance."""

import functools
import os
import re
from pathlib import Path

import numpy as np
import pytest
from gmpy2 import const_pi, is_finite, mpfr, tan

from elina_ext import activations
from elina_ext.activations import Function
from tests.activations import cases
from tests.activations.oracles import ORACLES, exact_enough

COUNT = int(os.environ.get("ACTIVATION_CASES", "60"))
"""Intervals for each function and test. Raise it after changing the C code."""
INF, TINY = np.inf, cases.TINY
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
    slopes = rng.choice([-1, 1, 1, TINY, 0.3, 1 - 2.0**-53, 1e-5, -1e-5, 7], len(lower))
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
                step = max(abs(mpfr(t)), TINY) * mpfr(2) ** -70
                for s in (s for s in (t - step, t + step) if points[0] <= s <= points[-1]):
                    rise = oracle(s) - oracle(t)
                    # The oracle's exponents are wide, but have an end.
                    if is_finite(rise):
                        assert float(least[row]) <= rise / (s - t) <= float(most[row]), (row, t)


def test_every_activation_has_an_oracle():
    assert sorted(activations.names()) == sorted(ORACLES)


@pytest.mark.parametrize(
    ("f", "outside", "inside"),
    [
        (Function("Log"), [(0, 2), (-1, 2), (-INF, -1)], [(TINY, INF)]),
        (Function("Sqrt"), [(-TINY, 2), (-INF, INF)], [(0, 0), (-0.0, INF)]),
        (Function("Reciprocal"), [(0, 1), (-1, 0), (-1, 1)], [(TINY, INF), (-INF, -TINY)]),
        (Function("Pow", (-0.5,)), [(0, 1), (-2, -1)], [(TINY, INF)]),
        (Function("Pow", (2.5,)), [(-TINY, 1)], [(0, INF)]),
        (Function("Pow", (-2,)), [(0, 0), (-1, 1)], [(-INF, -TINY), (TINY, INF)]),
        (Function("Within", (-2.5, 1.5)), [(-3, 0), (0, 2), (-INF, 0)], [(-2.5, 1.5)]),
        (Function("Asin"), [(0, 1 + 2.0**-52), (-INF, 0)], [(-1, 1)]),
        (Function("Acos"), [(-1 - 2.0**-52, 0)], [(-1, 1)]),
        (Function("Tan"), [(1, 2), (0, 6.3), (-1, 5), (0, INF)], [(-np.pi / 2, np.pi / 2)]),
    ],
)
def test_nothing_is_claimed_outside_the_domain(f, outside, inside):
    assert f.is_defined(*np.transpose(inside)).all()
    for x in outside:
        assert not f.is_defined(*x)
        assert f.relax(*x) == (0, -INF, 0, INF, -INF, INF)
        assert f.range(*x) == f.intercepts(0.5, *x) == f.slope_range(*x) == (-INF, INF)
        assert f.runtime_error(*x) == INF
        found = f.branching(*x)
        assert x[0] == x[1] or x[0] < found.split < x[1]


def test_tan_is_defined_up_to_the_last_double_before_a_pole():
    f = Function("Tan")
    with exact_enough():
        for n in 1, -3, 29, 204551, 9206271, 2**28 + 1:
            pole = n * const_pi() / 2
            before = float(pole) if float(pole) < pole else np.nextafter(float(pole), -INF)
            after = np.nextafter(before, INF)
            assert not f.is_defined(before, after)
            assert f.range(before - 3, before)[1] == pytest.approx(float(tan(mpfr(before))))
            assert f.range(after, after + 3)[0] == pytest.approx(float(tan(mpfr(after))))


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


@pytest.mark.parametrize("name", ["Gelu", "GeluTanh", "Mish", "Silu"])
def test_the_least_value_is_where_the_record_says(name):
    file = name.replace("Tanh", "_tanh").lower()
    source = Path(__file__).parents[2] / f"elina_ext/src/activations/kinds/{file}.c"
    (found,) = re.findall(r"\{(-[\d.]+), (-[\d.]+)\}, (-[\d.]+)\}", source.read_text())
    with exact_enough():
        (left, right, bottom), f = (mpfr(float(text)) for text in found), ORACLES[name]
        step = mpfr(2) ** -200
        assert f(left - step) > f(left) and f(right) < f(right + step)
        # Between the two, f'' < 1.
        assert bottom <= f(left) - (right - left) ** 2 < bottom + 2e-15
