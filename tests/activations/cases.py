"""Parameters and intervals chosen to be hard."""

import math
import sys

import numpy as np
import pytest

from elina_ext.activations import Function
from tests.activations.oracles import USUAL

TINY, HUGE = math.ulp(0.0), sys.float_info.max

ORDINARY = [Function(*item) for item in USUAL.items()] + [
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
    Function("Selu", (0.5, 3.0)),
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
    found += [-t for t in found]
    if f.name == "Clip":
        found += [p for p in f.parameters if math.isfinite(p)] * 8
    if f.name.startswith("Hard") and f.parameters and f.parameters[0]:
        alpha, beta = f.parameters
        found += [-beta / alpha, (1 - beta) / alpha] * 8
    return np.array(found)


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
    if f.name == "Log":
        a, b = (np.maximum(abs(end), TINY) for end in (a, b))
    return np.minimum(a, b), np.maximum(a, b)


def ordinary_intervals(f, rng, count):
    middle, radius = rng.normal(0, 2.5, count), 10 ** rng.uniform(-2, 1.2, count)
    if f.name == "Log":
        middle = radius + 10 ** rng.uniform(-2, 1, count)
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


def nearest_approach(f, side, slope, lower, upper):
    """About where side * (f(t) - slope * t) is greatest: by bisection between every two corners."""
    ends = lower[:, None], upper[:, None]
    marks = np.hstack([ends[0], np.clip(np.unique(corners(f)), *ends), ends[1]])
    low, high = marks[:, :-1].copy(), marks[:, 1:].copy()
    wide = low < high
    a, b, wanted = low[wide], high[wide], np.broadcast_to(slope[:, None], wide.shape)[wide]
    for _ in range(40):
        middle = np.clip(a / 2 + b / 2, a, b)
        rising = (f.estimate(middle)[1] > wanted) == (side > 0)
        a, b = np.where(rising, middle, a), np.where(rising, b, middle)
    low[wide] = a
    points = np.hstack([low, marks, *(np.nextafter(marks, end) for end in ends)])
    best = np.argmax(np.nan_to_num(side * heights(f, slope, points)), axis=1)
    return points[np.arange(len(points)), best]
