"""Parameters and intervals chosen to be hard."""

import math
import sys

import numpy as np
import pytest

from elina_ext.activations import Function
from tests.activations.oracles import PARAMETERS

TINY, HUGE = math.ulp(0.0), sys.float_info.max

ROUNDING = {"Ceil", "Floor", "Round", "Trunc"}
PERIODIC = {"Cos", "Sin", "Tan"}
STEPS = ROUNDING | {"IsZero", "Sign", "Step"}

ORDINARY = [Function(*item) for item in PARAMETERS.items()] + [
    Function("Celu", (0.25,)),
    Function("Clip", (-math.inf, 0.1)),
    Function("Clip", (-1.5, math.inf)),
    Function("Clip", (2.0, 2.0)),
    Function("Elu", (0.0,)),
    Function("Elu", (0.3,)),
    Function("Elu", (4.5,)),
    Function("HardSigmoid", (-0.7, 0.1)),
    Function("HardSigmoid", (0.0, 1.5)),
    Function("HardSwishScaled", (0.3, -0.2)),
    Function("LeakyRelu", (-0.6,)),
    Function("LeakyRelu", (2.5,)),
    *(Function("Pow", (p,)) for p in (-3, -2, -1.3, 0, 0.3, 1, 1.5, 2, 3, 4)),
    Function("Selu", (0.5, 3.0)),
    Function("Step", (0.5,)),
    Function("Step", (1.0,)),
]
EXTREME = [
    Function("Celu", (1e-300,)),
    Function("Celu", (1e300,)),
    Function("Clip", (-math.inf, math.inf)),
    Function("Elu", (TINY,)),
    Function("Elu", (HUGE,)),
    Function("GeluErfDivided", (1.4141,)),
    Function("GeluErfScaled", (0.70719,)),
    Function("GeluTanhScaled", (0.7978, 0.044715)),
    Function("GeluTanhScaled", (math.sqrt(2 / math.pi), 0.04472)),
    Function("HardSigmoid", (1e-40, -3e38)),
    Function("HardSigmoid", (3e38, 0.1)),
    Function("HardSwishScaled", (1e-40, 3e38)),
    Function("LeakyRelu", (-HUGE,)),
    *(Function("Pow", (p,)) for p in (-1025, -TINY, 1e-9, 1 + 2.0**-52, 511.5, 2.0**53 - 1, HUGE)),
    Function("Selu", (1e-200, 1e300)),
]


def each(functions):
    return pytest.mark.parametrize(
        "f", functions, ids=lambda f: f.name + "".join(f",{p:.5g}" for p in f.parameters)
    )


def corners(f):
    """Where some activation has a kink, a jump, an inflection or a change of method."""
    found = [0.0, 0.5, 1.5, math.sqrt(2), 1.4185040087908283, 1.4905711794854284]
    found += [2.256376396360793, 2.3993572805154675, 3.0, 8.5, 600.0]
    if f.name in ROUNDING:
        found += [1.0, 2.0, 2.5, 2.0**51 + 0.5, 2.0**52 - 2.5, 2.0**52 - 0.5, 2.0**53]
    if f.name in PERIODIC:
        found += [n * math.pi / 2 for n in (1, 2, 3, 4, 29, 58, 204551, 2**28 + 1)] + [2.0**29]
    if f.name in ("Acos", "Asin", "Pow"):
        found += [1.0] * 4
    found += [-t for t in found]
    if f.name == "Clip":
        found += [p for p in f.parameters if math.isfinite(p)] * 8
    if f.name.startswith("Hard") and f.parameters and f.parameters[0]:
        alpha, beta = f.parameters
        found += [-beta / alpha, (1 - beta) / alpha] * 8
    return np.array(found)


def marks(f, lower, upper):
    """[intervals, ...]: the ends and corners, in order; those that recur, only near the ends."""
    ends = lower[:, None], upper[:, None]
    found = [*ends, np.tile(np.unique(corners(f)), (len(lower), 1))]
    if f.name in ROUNDING:
        found += [np.floor(end) + np.arange(-4, 7) / 2 for end in ends]
    if f.name in PERIODIC:
        with np.errstate(over="ignore"):
            found += [(end // (np.pi / 2) + np.arange(-5, 7)) * (np.pi / 2) for end in ends]
    return np.sort(np.clip(np.hstack(found), *ends))


def nudged(points, rng):
    """Each point, or a double beside it."""
    towards = rng.choice([-HUGE, HUGE], len(points))
    return np.where(rng.random(len(points)) < 0.5, points, np.nextafter(points, towards))


def awkward_points(f, rng, count):
    signs = rng.choice([-1.0, 1.0], count)
    kinds = [
        rng.normal(0, 3, count),
        rng.normal(0, 3, count),
        nudged(rng.choice(corners(f), count), rng),
        signs * 10 ** rng.uniform(-18, 3, count),
        signs * 10 ** rng.uniform(-323, 308, count),
        signs * rng.choice([0, TINY, 3 * TINY, sys.float_info.min, 2.0**52, HUGE], count),
    ]
    return np.choose(rng.integers(len(kinds), size=count), kinds)


def awkward_intervals(f, rng, count):
    a, far = awkward_points(f, rng, count), awkward_points(f, rng, count)
    near = a * (1 - 10 ** rng.uniform(-16, 0, count))
    b = np.choose(rng.integers(5, size=count), [far, far, far, near, nudged(a, rng)])
    if f.name in ("Acos", "Asin"):
        a, b = np.clip([a, b], -1, 1)
    elif f.name == "Tan":
        a = np.clip(a, -(2.0**29), 2.0**29)
        b = np.where(f.is_defined(*np.sort([a, b], axis=0)), b, a + rng.normal(size=count))
        b = np.where(f.is_defined(*np.sort([a, b], axis=0)), b, a)
    elif not f.is_defined(-1, 1):
        sign = np.copysign(1, a) if f.is_defined(-2, -1) else 1
        a, b = sign * np.maximum(np.abs([a, b]), 0 if f.is_defined(0, 1) else TINY)
    return np.minimum(a, b), np.maximum(a, b)


def unbounded_intervals(f, rng, count):
    """A third run to each infinity, and a third to both."""
    lower, upper = awkward_intervals(f, rng, count)
    kind = np.arange(count) % 3
    lower, upper = np.where(kind == 0, lower, -np.inf), np.where(kind == 1, upper, np.inf)
    defined = f.is_defined(lower, upper)
    return lower[defined], upper[defined]


def ordinary_intervals(f, rng, count):
    middle, radius = rng.normal(0, 2.5, count), 10 ** rng.uniform(-2, 1.2, count)
    if f.name in ("Acos", "Asin"):
        middle, radius = np.tanh(middle / 4), np.tanh(radius) * 0.99
        radius *= 1 - abs(middle)
    elif f.name == "Tan":
        share, middle = np.modf(middle)
        radius = np.tanh(radius) * 1.5 * (1 - abs(share))
        middle = middle * np.pi + 1.5 * share
    elif not f.is_defined(-1, 1):
        sign = np.sign(middle) if f.is_defined(-2, -1) else 1
        middle = sign * (radius + 10 ** rng.uniform(-2, 1, count))
    return middle - radius, middle + radius


def grid(lower, upper, count):
    """[intervals, count]: evenly spaced points, ends included, without overflow."""
    share = np.linspace(0, 1, count)
    lower, upper = lower[:, None], upper[:, None]
    with np.errstate(over="ignore"):
        return np.clip(lower * (1 - share) + upper * share, lower, upper)


def heights(f, slope, points):
    with np.errstate(all="ignore"):
        return f.estimate(points)[0] - slope[:, None] * points


def halfway(a, b):
    """With as many doubles on each side, for a and b that do not differ in sign."""
    bits = [abs(end).view(np.int64) // 2 for end in (a, b)]
    return np.clip(np.copysign((bits[0] + bits[1]).view(np.float64), a / 2 + b / 2), a, b)


def nearest_approach(f, side, slope, lower, upper):
    """About where side * (f(t) - slope * t) is greatest: by bisection between every two marks."""
    ends, known = (lower[:, None], upper[:, None]), marks(f, lower, upper)
    low, high = known[:, :-1].copy(), known[:, 1:].copy()
    wide = low < high
    a, b, wanted = low[wide], high[wide], np.broadcast_to(slope[:, None], wide.shape)[wide]
    for _ in range(0 if f.name in STEPS else 56):
        middle = halfway(a, b)
        rising = (f.estimate(middle)[1] > wanted) == (side > 0)
        a, b = np.where(rising, middle, a), np.where(rising, b, middle)
    low[wide] = a
    points = np.hstack([low, known, *(np.nextafter(known, end) for end in ends)])
    best = np.argmax(np.nan_to_num(side * heights(f, slope, points)), axis=1)
    return points[np.arange(len(points)), best]
