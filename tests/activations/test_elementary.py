"""The elementary functions, and the softmax bounds built on them, against gmpy2."""

import itertools

import gmpy2
import numpy as np
import pytest
from gmpy2 import mpfr

from elina_ext import activations
from tests.activations.cases import HUGE, TINY, nudged
from tests.activations.oracles import logistic


def density(x):
    return gmpy2.exp(-x * x / 2) / gmpy2.sqrt(2 * gmpy2.const_pi())


# The domain, the function, its slope, and the proved relative error in units of 2^-52.
FUNCTIONS = {
    "atan": (-np.inf, np.inf, gmpy2.atan, None, 10),
    "erf": (
        -np.inf,
        np.inf,
        gmpy2.erf,
        lambda x: 2 * gmpy2.exp(-x * x) / gmpy2.sqrt(gmpy2.const_pi()),
        None,
    ),
    "sine": (-np.inf, np.inf, gmpy2.sin, gmpy2.cos, 16),
    "exp": (-np.inf, np.inf, gmpy2.exp, None, 2),
    "expm1": (-np.inf, 0, gmpy2.expm1, gmpy2.exp, 8),
    "log": (TINY, np.inf, gmpy2.log, None, 10),
    "log1p": (0, 1, gmpy2.log1p, None, 13),
    "logistic": (-np.inf, np.inf, logistic, lambda x: logistic(x) * logistic(-x), 10),
    "tanh": (-np.inf, np.inf, gmpy2.tanh, lambda x: gmpy2.sech(x) ** 2, 12),
    "normal": (-np.inf, 0, lambda x: gmpy2.erfc(-x / gmpy2.sqrt(2)) / 2, density, 12),
}


def points_in(low, high):
    """Every table entry and the joins between them, the ends of each method, and all scales."""
    rng = np.random.default_rng(0)
    sizes = np.concatenate(
        [
            np.arange(260) * np.log(2) / 128,
            np.arange(280) / 32,
            32 / np.arange(1, 32),
            np.r_[1:60, 204551, 2**28 + 1, rng.integers(2**29, size=60)] * (np.pi / 4),
            np.array([29, 204551, 9206271, 2**28 + 1]) * (np.pi / 2),
            [TINY, 2.0**-1022, 0.4142, 0.7071, 1.4142, 40, 350, 650, 700, 709.78, 745.2, HUGE] * 4,
            rng.uniform(0, 10, 300),
            rng.uniform(0, 810, 200),
            10 ** rng.uniform(-323, 308, 200),
            10 ** rng.uniform(-17, 0, 100),
            1 + rng.normal(size=100) * 10 ** rng.uniform(-16, -1, 100),
        ]
    )
    points = nudged(np.r_[sizes, -sizes], rng)
    return points[(low <= points) & (points <= high)].tolist()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_enclosures_contain_the_function_and_its_slope(name):
    low, high, value, slope, _ = FUNCTIONS[name]
    points = points_in(low, high)
    with gmpy2.context(precision=200):
        for x, ends in zip(points, activations.enclose(name, points).T.tolist(), strict=True):
            assert ends[0] <= value(mpfr(x)) <= ends[1], x
            assert slope is None or ends[2] <= slope(mpfr(x)) <= ends[3], x


def test_erf_is_narrow():
    lower, upper, *_ = activations.enclose("erf", points_in(-np.inf, np.inf))
    assert (upper - lower).max() < 1e-14


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"erf"}))
def test_enclosures_are_narrow_and_centred_as_proved(name):
    low, high, value, _, proved = FUNCTIONS[name]
    reach = {"normal": 8.5, "sine": 2.0**29}.get(name, 650)
    points = [x for x in points_in(max(low, -reach), min(high, reach)) if abs(x) > 1e-200]
    with gmpy2.context(precision=200):
        for x, (lo, hi, *_) in zip(
            points, activations.enclose(name, points).T.tolist(), strict=True
        ):
            true = value(mpfr(x))
            reach = max(true - lo, hi - true)
            assert reach <= (16 + 1 + proved) * 2.0**-52 * abs(true), x


@pytest.mark.parametrize(
    ("name", "x", "ends"),
    [
        ("exp", -np.inf, (0, TINY)),
        ("exp", np.inf, (HUGE, np.inf)),
        ("exp", 0, (1, 1)),
        ("sine", 2.0**30, (-1, 1)),
        ("sine", np.inf, (-1, 1)),
        ("log", 1, (0, 0)),
        ("log", 0, (-np.inf, np.inf)),
        ("log", np.inf, (HUGE, np.inf)),
    ],
)
def test_special_arguments(name, x, ends):
    assert tuple(activations.enclose(name, x)[:2]) == ends


@pytest.mark.parametrize(("name", "x"), [("exp", np.nan), ("expm1", 1.0), ("cos", 0.0)])
def test_an_argument_outside_the_domain_is_refused(name, x):
    with pytest.raises(ValueError):
        activations.enclose(name, x)


@pytest.mark.parametrize("scale", [1e-3, 1, 30, 1e4])
def test_softmax_bounds_are_the_range_over_a_box_of_logits(scale):
    rng = np.random.default_rng(0)
    # On a coarse grid, so that the differences are exact.
    low, high = np.sort(np.round(rng.normal(0, scale, (2, 4)) * 2**20), axis=0) / 2**20
    differences = low[None, :] - high[:, None], high[None, :] - low[:, None]

    logs = activations.log_softmax_bounds(*differences)
    shares = activations.softmax_bounds(*differences)

    with gmpy2.context(precision=200):
        corners = [list(map(mpfr, z)) for z in itertools.product(*zip(low, high, strict=True))]
        for i in range(4):
            true = [1 / sum(gmpy2.exp(t - z[i]) for t in z) for z in corners]
            for (lower, upper), values in (shares, true), (logs, list(map(gmpy2.log, true))):
                least, most = min(values), max(values)
                assert 0 <= least - float(lower[i]) <= 1e-13 * (1 + abs(least))
                assert 0 <= float(upper[i]) - most <= 1e-13 * (1 + abs(most))


def test_softmax_bounds_without_information_are_zero_and_one():
    unknown = np.full((2, 3, 3), np.inf)
    lower, upper = activations.softmax_bounds(-unknown, unknown)
    assert lower.tolist() == [[0] * 3] * 2 and upper.tolist() == [[1] * 3] * 2
