"""What branch and bound asks of an activation."""

import numpy as np
import pytest

from elina_ext.activations import Function
from tests.activations import cases
from tests.activations.oracles import PARAMETERS, USUAL

PIECEWISE = {"Abs", "Clip", "HardSigmoid", "IsZero", "LeakyRelu", "Relu", "Sign", "Step", "Within"}
SMOOTH = ["Atan", "Cos", "Elu", "Erf", "Exp", "Gelu", "Log", "Pow", "Reciprocal", "Sigmoid"]
SMOOTH += ["Silu", "Sin", "Softplus", "Softsign", "Sqrt", "Tan", "Tanh"]


@cases.each(cases.ORDINARY + cases.EXTREME)
def test_split_points_are_strictly_inside(f):
    rng = np.random.default_rng(0)
    lower, upper = np.hstack(
        [cases.awkward_intervals(f, rng, 1000), cases.unbounded_intervals(f, rng, 200)]
    )
    got = f.branching(lower, upper)
    assert (got.affine | ((lower < got.split) & (got.split < upper))).all()


@pytest.mark.parametrize("name", PARAMETERS)
def test_piecewise_affine_functions_are_known(name):
    assert Function(name, PARAMETERS[name]).branching(1, 2).piecewise_affine == (name in PIECEWISE)


@cases.each([f for f in cases.ORDINARY if f.name in PIECEWISE])
def test_splitting_a_piecewise_affine_function_soon_ends(f):
    waiting, splits = [(-7.3, 9.1)], 0
    while waiting:
        lower, upper = waiting.pop()
        got = f.branching(lower, upper)
        if not got.affine:
            waiting += [(lower, float(got.split)), (float(got.split), upper)]
            splits += 1
            assert splits <= 3
        elif upper - lower > cases.TINY:
            lines = f.relax(lower, upper)
            assert lines.below_slope == lines.above_slope
            assert lines.above_intercept - lines.below_intercept < 1e-14


@pytest.mark.parametrize(
    ("f", "x", "kink"),
    [
        (Function("Relu"), (-1, 9), 0),
        (Function("Elu", (2.0,)), (-9, 1), 0),
        (Function("Clip", (0, 6)), (-1, 20), 6),
        (Function("HardSwish"), (-9, 4), -3),
    ],
)
def test_the_most_central_kink_is_split_first(f, x, kink):
    assert f.branching(*x).split == kink


@pytest.mark.parametrize("name", SMOOTH)
def test_a_smooth_function_is_split_near_the_best_point(name):
    f = Function(name, PARAMETERS[name])
    lower, upper = cases.ordinary_intervals(f, np.random.default_rng(1), 200)
    bending = (lower < (0 if name in USUAL and name != "Log" else np.inf)) & (upper > -4)
    if name in cases.PERIODIC:
        bending &= upper - lower < 4 * np.pi
    lower, upper = lower[bending], upper[bending]

    def area(a, b):
        got = f.relax(a, b)
        gap = (
            (got.above_slope - got.below_slope) * (a + b) / 2
            + got.above_intercept
            - got.below_intercept
        )
        return gap * (b - a)

    splits = np.c_[f.branching(lower, upper).split, cases.grid(lower, upper, 41)]
    areas = area(lower[:, None], splits) + area(splits, upper[:, None])
    assert (areas[:, 0] <= areas.min(axis=1) + 0.1 * area(lower, upper)).all()


@pytest.mark.parametrize(
    ("f", "at", "lines"),
    [
        (Function("Relu"), [0], [[0, 0], [1, 0]]),
        (Function("Abs"), [0], [[-1, 0], [1, 0]]),
        (Function("LeakyRelu", (0.1,)), [0], [[0.1, 0], [1, 0]]),
        (Function("Clip", (-1, 6)), [-1, 6], [[0, -1], [1, 0], [0, 6]]),
        (Function("Clip", (-np.inf, 6)), [6], [[1, 0], [0, 6]]),
        (Function("Clip", (-np.inf, np.inf)), [], [[1, 0]]),
        (Function("Clip", (2, 2)), [], [[0, 2]]),
    ],
)
def test_kinks(f, at, lines):
    assert [part.tolist() for part in f.kinks()] == [at, lines]


def test_only_exact_lines_have_kinks():
    exact = {name for name, values in PARAMETERS.items() if Function(name, values).kinks()}
    assert exact == {"Abs", "Clip", "LeakyRelu", "Relu"}


@pytest.mark.parametrize("name", ["Sin", "Cos"])
def test_many_periods_are_split_near_the_middle(name):
    assert abs(Function(name).branching(100, 300).split - 200) < 3.2


@pytest.mark.parametrize(("name", "best"), [("Reciprocal", 1), ("Log", 72), ("Sqrt", 250)])
def test_the_split_follows_the_scale_of_a_wide_interval(name, best):
    assert best / 3 < Function(name).branching(1e-3, 1e3).split < best * 3
