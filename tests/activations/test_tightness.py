"""The whole line contains everything, so the lines must also be good."""

import numpy as np
import pytest
from gmpy2 import mpfr

from elina_ext.activations import Function
from tests.activations import cases
from tests.activations.oracles import ORACLES, exact_enough

COUNT, INF = 100, np.inf
CENTRED = {"Abs", "Acos", "Asin", "Cosh", "Exp", "LeakyRelu", "Log", "Pow", "Reciprocal", "Relu"}
CENTRED |= {"Sinh", "Sqrt", "Square", *cases.PERIODIC}
# These are charged the distance between their constants and the true ones.
CHARGED = {"GeluErfDivided", "GeluErfScaled", "GeluTanhScaled"}


def extreme_height(f, side, slope, lower, upper):
    nearest = cases.nearest_approach(f, side, slope, lower, upper)
    return cases.heights(f, slope, nearest[:, None])[:, 0]


def graph_points(f, lower, upper):
    corners = cases.marks(f, lower, upper)
    beside = [np.nextafter(corners, end[:, None]) for end in (lower, upper)]
    near = [np.clip(corners + step, lower[:, None], upper[:, None]) for step in (-1e-9, 1e-9)]
    points = np.hstack([cases.grid(lower, upper, 200), corners, *beside, *near])
    return points, f.estimate(points)[0]


@cases.each(cases.ORDINARY)
def test_intercepts_and_range_touch_the_function(f):
    rng = np.random.default_rng(3)
    lower, upper = cases.ordinary_intervals(f, rng, COUNT)
    slopes, got = rng.uniform(-0.2, 1.2, COUNT), f.relax(lower, upper)
    (least, most), (bottom, top) = f.intercepts(slopes, lower, upper), f.range(lower, upper)
    for side, slope, intercept in [
        (-1, slopes, least),
        (1, slopes, most),
        (-1, got.below_slope, got.below_intercept),
        (1, got.above_slope, got.above_intercept),
        (-1, 0 * slopes, got.lower),
        (1, 0 * slopes, got.upper),
        (-1, 0 * slopes, bottom),
        (1, 0 * slopes, top),
    ]:
        slack = side * (intercept - extreme_height(f, side, slope, lower, upper))
        rounding = 1e-13 * (abs(intercept) + abs(slope) * np.maximum(-lower, upper))
        assert (slack - rounding).max() < (1e-7 if f.name in CHARGED else 2e-9)


@cases.each(cases.ORDINARY)
def test_lines_support_the_hull_at_their_focus(f):
    """No sound line is inside a chord of the graph, so the outermost chord is the best."""
    lower, upper = cases.ordinary_intervals(f, np.random.default_rng(4), COUNT // 2)
    got, graph = f.relax(lower, upper), graph_points(f, lower, upper)
    for side, slope, intercept in (-1, *got[:2]), (1, *got[2:4]):
        focus = lower + (upper - lower) * (0.5 if f.name in CENTRED else 0.5 + side / 8)
        if f.name == "Exp" and side < 0:
            focus = np.minimum(focus, lower + 1)
        for line, t, x, y in zip(slope * focus + intercept, focus, *graph, strict=True):
            a, ya, b, yb = x[x < t, None], y[x < t, None], x[x > t], y[x > t]
            chords = side * (ya + (yb - ya) * (t - a) / (b - a))
            assert side * line - chords.max() <= 0.02 * np.ptp(chords) + 1e-7


@cases.each(cases.ORDINARY)
def test_parallel_lines_are_nearly_the_narrowest_band(f):
    lower, upper = cases.ordinary_intervals(f, np.random.default_rng(5), COUNT)
    got = f.relax(lower, upper, parallel_lines=True)
    slopes = got.below_slope[:, None] + np.linspace(-0.3, 0.3, 121)
    least, most = f.intercepts(slopes, lower[:, None], upper[:, None])
    assert (
        got.above_intercept - got.below_intercept <= 1.02 * (most - least).min(axis=1) + 1e-12
    ).all()


@pytest.mark.parametrize(
    ("f", "x", "flags", "expected"),
    [
        (Function("Relu"), (-1, 3), {}, (1, 0, 0.75, 0.75, 0, 3)),
        (Function("Relu"), (-2, 2), {}, (1, 0, 0.5, 1, 0, 2)),
        (Function("Relu"), (-3, 1), {}, (0, 0, 0.25, 0.75, 0, 1)),
        (Function("Relu"), (-1, 3), {"flat_relu": True}, (0, 0, 0.75, 0.75, 0, 3)),
        (Function("Relu"), (-1, 3), {"parallel_lines": True}, (0.75, 0, 0.75, 0.75, 0, 3)),
        (Function("Relu"), (0, 0.1), {"flat_relu": True}, (1, 0, 1, 0, 0, 0.1)),
        (Function("Relu"), (-0.1, 0), {}, (0, 0, 0, 0, 0, 0)),
        (Function("Elu", (2,)), (0, 0.1), {"min_slope": True}, (1, 0, 1, 0, 0, 0.1)),
        (Function("Clip", (0, 6)), (6, 7), {}, (0, 6, 0, 6, 6, 6)),
        (Function("HardSwish"), (3, 7), {}, (1, 0, 1, 0, 3, 7)),
        (Function("HardSigmoid", (0.2, 0.5)), (3, 7), {}, (0, 1, 0, 1, 1, 1)),
        (Function("Sign"), (0, 0), {}, (0, 0, 0, 0, 0, 0)),
        (Function("Round"), (1.6, 2.4), {}, (0, 2, 0, 2, 2, 2)),
        (Function("Round"), (0.2, 7.7), {}, (1, -0.5, 1, 0.5, 0, 8)),
    ],
)
def test_exact_lines(f, x, flags, expected):
    assert f.relax(*x, **flags) == expected


@pytest.mark.parametrize("alpha", [0.3, 1.0, 2.5])
def test_elu_has_the_lines_of_the_manual(alpha):
    f = Function("Elu", (alpha,))
    lower, upper = cases.ordinary_intervals(f, np.random.default_rng(6), COUNT)
    (left, left_slope), (right, right_slope) = f.estimate(lower), f.estimate(upper)
    chord, least = (right - left) / (upper - lower), np.minimum(left_slope, right_slope)

    def assert_lines(got, below, t, above):
        intercepts = f.estimate(t)[0] - below * t, right - above * upper
        np.testing.assert_allclose(
            got[:4], (below, intercepts[0], above, intercepts[1]), atol=1e-11
        )

    steep = np.where(upper <= 0, chord, least)
    assert_lines(f.relax(lower, upper, min_slope=True), least, lower, steep)
    assert_lines(f.relax(lower, upper, min_slope=True, parallel_lines=True), least, lower, least)
    if alpha <= 1:
        focus = lower + (upper - lower) * 3 / 8
        assert_lines(f.relax(lower, upper), f.estimate(focus)[1], focus, chord)


@pytest.mark.parametrize(
    ("f", "least", "most"),
    [
        (Function("Sigmoid"), 0, 1),
        (Function("Tanh"), -1, 1),
        (Function("HardSigmoid", (0.2, 0.5)), 0, 1),
        (Function("Elu", (0.3,)), -0.3, np.inf),
        (Function("Softplus"), 0, np.inf),
        (Function("Square"), 0, np.inf),
        (Function("Gelu"), -0.16998, np.inf),
        (Function("Silu"), -0.27847, np.inf),
    ],
)
def test_range_stays_within_that_of_the_function(f, least, most):
    got = f.relax(*cases.awkward_intervals(f, np.random.default_rng(7), 5000))
    assert least <= got.lower.min() and got.upper.max() <= most


@cases.each([f for f in cases.ORDINARY if f.name not in cases.STEPS])
def test_the_slope_range_is_reached(f):
    lower, upper = cases.ordinary_intervals(f, np.random.default_rng(9), COUNT)
    slopes = f.estimate(graph_points(f, lower, upper)[0])[1]
    found = slopes.min(axis=1), slopes.max(axis=1)
    np.testing.assert_allclose(f.slope_range(lower, upper), found, rtol=1e-12, atol=3e-7)


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (Function("Relu"), (-1, INF), (1, 0, 1, 1, 0, INF)),
        (Function("Relu"), (-INF, 2), (0, 0, 0, 2, 0, 2)),
        (Function("Relu"), (-INF, INF), (0, 0, 0, INF, 0, INF)),
        (Function("Relu"), (-INF, 0), (0, 0, 0, 0, 0, 0)),
        (Function("Relu"), (3, INF), (1, 0, 1, 0, 3, INF)),
        (Function("Abs"), (-INF, 2), (-1, 0, -1, 4, 0, INF)),
        (Function("Clip", (0, 6)), (-INF, INF), (0, 0, 0, 6, 0, 6)),
        (Function("Elu", (0.5,)), (-INF, 3), (0, -0.5, 0, 3, -0.5, 3)),
        (Function("Sigmoid"), (-INF, INF), (0, 0, 0, 1, 0, 1)),
        (Function("Tanh"), (0, INF), (0, 0, 0, 1, 0, 1)),
        (Function("Softplus"), (0, INF), (1, 0, 1, np.log(2), np.log(2), INF)),
        (Function("Gelu"), (0, INF), (1, -0.1699712074799, 1, 0, 0, INF)),
        (Function("Square"), (1, INF), (4, -4, 0, INF, 1, INF)),
        (Function("Log"), (1, INF), (0, 0, 0.5, np.log(2) - 1, 0, INF)),
        (Function("Exp"), (-INF, 0), (0, 0, 0, 1, 0, 1)),
        (Function("Exp"), (-1, INF), (1, 1, 0, INF, np.exp(-1), INF)),
        (Function("Sqrt"), (0, INF), (0, 0, 0.5, 0.5, 0, INF)),
        (Function("Reciprocal"), (2, INF), (0, 0, 0, 0.5, 0, 0.5)),
        (Function("Reciprocal"), (-INF, -2), (0, -0.5, 0, 0, -0.5, 0)),
        (Function("Pow", (-0.5,)), (4, INF), (0, 0, 0, 0.5, 0, 0.5)),
        (Function("Pow", (3,)), (-INF, INF), (0, -INF, 0, INF, -INF, INF)),
        (Function("Atan"), (-INF, INF), (0, -np.pi / 2, 0, np.pi / 2, -np.pi / 2, np.pi / 2)),
        (Function("LogSigmoid"), (-INF, 0), (1, -np.log(2), 1, 0, -INF, -np.log(2))),
        (Function("Sin"), (-INF, 0), (0, -1, 0, 1, -1, 1)),
        (Function("Sign"), (-INF, INF), (0, -1, 0, 1, -1, 1)),
        (Function("Floor"), (2.5, INF), (1, -1, 1, 0, 2, INF)),
    ],
)
def test_lines_on_unbounded_intervals(f, x, expected):
    np.testing.assert_allclose(f.relax(*x), expected, rtol=1e-9, atol=1e-14)
    np.testing.assert_allclose(f.range(*x), expected[4:], rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("upper", [1e20, 1e300, INF])
@pytest.mark.parametrize(("name", "slope"), [("Sigmoid", 0.1), ("Log", 1e-3), ("Gelu", 1.05)])
def test_a_far_end_does_not_loosen_a_tangent(name, slope, upper):
    f = Function(name)
    assert f.intercepts(slope, 0.5, upper)[1] == pytest.approx(f.intercepts(slope, 0.5, 1e4)[1])


@cases.each(cases.ORDINARY)
def test_estimates_pass_nan_on_and_do_not_depend_on_their_place(f):
    points = np.r_[cases.awkward_points(f, np.random.default_rng(10), 34), np.nan, INF, -INF]
    together = np.array(f.estimate(points))
    assert np.isnan(together[:, -3]).all()
    np.testing.assert_array_equal(together.T, [f.estimate(t) for t in points])
    np.testing.assert_array_equal(together[0], f.estimate(points, 0.5)[0])
    if f.name not in cases.STEPS:
        many = np.tile(points, 20)
        np.testing.assert_array_equal(f.estimate(many, 0.5), f.estimate(many))


@cases.each(cases.ORDINARY)
def test_estimates_agree_with_the_oracle(f):
    points = cases.ordinary_intervals(f, np.random.default_rng(8), 20)[0].tolist()
    with exact_enough():
        step = mpfr(2) ** -100
        pairs = [[ORACLES[f.name](t + h, *f.parameters) for h in (mpfr(0), step)] for t in points]
        true = [(float(at), float((after - at) / step)) for at, after in pairs]
    np.testing.assert_allclose(np.transpose(f.estimate(points)), true, rtol=1e-13, atol=1e-14)


@pytest.mark.parametrize("name", ["Sin", "Cos"])
@pytest.mark.parametrize("middle", [0, 1e3, -3e8])
def test_a_wave_far_out_and_over_many_periods(name, middle):
    f, rng = Function(name), np.random.default_rng(11)
    lower = middle + rng.uniform(-7, 7, COUNT)
    upper, slopes = lower + 10 ** rng.uniform(-2, 3, COUNT), rng.uniform(-1.1, 1.1, COUNT)
    for side, found in zip((-1, 1), f.intercepts(slopes, lower, upper), strict=True):
        slack = side * (found - extreme_height(f, side, slopes, lower, upper))
        assert slack.max() < 2e-9 + 1e-14 * abs(middle)
    wide = f.relax(lower, lower + 40)
    np.testing.assert_allclose([wide.below_slope, wide.above_slope], 0, atol=2e-3)


@cases.each([f for f in cases.ORDINARY if f.name not in cases.STEPS | CHARGED])
def test_the_gap_shrinks_with_the_square_of_a_narrow_width(f):
    lower, upper = cases.ordinary_intervals(f, np.random.default_rng(12), COUNT)
    middle = (lower + upper) / 2
    value, slope = f.estimate(middle)
    for radius in 1e-6, 1e-12, 0:
        got = f.relax(middle - radius, middle + radius)
        gap = (
            (got.above_slope - got.below_slope) * middle + got.above_intercept - got.below_intercept
        )
        assert (gap <= (1e3 * radius**2 + 1e-13) * (1 + abs(value) + abs(slope * middle))).all()
