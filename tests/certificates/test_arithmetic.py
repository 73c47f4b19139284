"""The checker's bounds and its reading of ONNX, against oracles that share no code with it."""

import itertools
from fractions import Fraction

import gmpy2
import numpy as np
import pytest

from eran_check import fixed, point, reader, vnnlib
from eran_check.ball import Cut
from eran_check.bounds import Bounds, Rows, Tuned
from eran_check.errors import Refused, Unsupported
from eran_check.functions import broken_line
from eran_check.graph import Function, Unary
from eran_check.query import Ball, Case, Condition
from tests.certificates.support import KINDS, below, network
from tests.driver.support import vnnlib_file
from tests.loaders.graphs import Graph, runner

UNIT, ONE = 2**fixed.POINT, 2**fixed.ROW_BITS
DEFINITIONS = {
    Function("Relu"): lambda x: max(x, 0),
    Function("LeakyRelu", (0.2,)): lambda x: max(x, x * 0.2),
    Function("Elu", (1.5,)): lambda x: x if x > 0 else 1.5 * (gmpy2.exp(x) - 1),
    Function("Selu", (2.0, 1.25)): lambda x: 1.25 * (x if x > 0 else 2 * (gmpy2.exp(x) - 1)),
    Function("Sigmoid"): lambda x: (1 + gmpy2.tanh(x / 2)) / 2,
    Function("Tanh"): lambda x: gmpy2.sinh(x) / gmpy2.cosh(x),
    Function("Gelu"): lambda x: x * (1 + gmpy2.erf(x / gmpy2.sqrt(2))) / 2,
    Function("GeluTanh"): lambda x: (
        x / 2 * (1 + gmpy2.tanh(gmpy2.sqrt(2 / gmpy2.const_pi()) * (x + x**3 * 44715 / 10**6)))
    ),
}


@pytest.mark.parametrize("function", DEFINITIONS, ids=lambda function: function.name)
def test_an_intercept_is_above_the_curve_and_close_to_it(function):
    """Points test the broken line's error between its knots and in its tails."""
    random, line = np.random.default_rng(0), broken_line(function)
    centres = random.normal(size=160) * random.choice([0.01, 1, 3, 20, 1000], 160)
    widths = random.uniform(0, 3, 160) * (np.arange(160) < 16)
    lower, upper = fixed.down(centres - widths), fixed.down(centres + widths)
    a, b = random.integers(-ONE, ONE, (2, 160))
    found = line.most(a, b // 2, (lower, upper))
    with gmpy2.context(precision=200):
        for own, slope, low, high, most in np.c_[a, b // 2, lower, upper, found].tolist():
            steps = np.linspace(low, high, 100 if high > low else 1).astype(int).tolist()
            places = [gmpy2.mpfr(x) / UNIT for x in (*steps, min(max(0, low), high))]
            greatest = max(own * DEFINITIONS[function](x) - slope * x for x in places) / ONE
            assert greatest <= gmpy2.mpfr(most) / UNIT <= greatest + (2e-3 if high > low else 1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_a_linear_bound_holds_in_exact_arithmetic(seed):
    """The weights have mixed sizes, and cancel."""
    g = Graph([1, 3], seed=seed, dtype=np.float64)
    first, second = (g.random(3, 3) * 10.0 ** g.rng.integers(-6, 3, (3, 3)) for _ in range(2))
    model = g.model(g.Sub(g.MatMul(g.Div(g.MatMul("x", first), 3.0), second), "x"))
    lower = g.random(3) * 10
    upper, nodes = lower + 10.0 ** g.rng.integers(-12, 1, 3), reader.read(model).nodes
    bounds = Bounds(nodes, (fixed.down(lower)[None], fixed.up(upper)[None]))
    bounds.analyse()
    row = g.random(3)
    (most,) = bounds.most({nodes[-1]: [Rows(row[None])]}, np.zeros(1, int)).tolist()

    exact = np.frompyfunc(Fraction, 1, 1)
    corners = exact(np.array(list(itertools.product(*zip(lower, upper, strict=True)))))
    greatest = max((corners @ exact(first) / 3 @ exact(second) - corners) @ exact(row))
    size = (np.abs(lower) + 1) @ (np.abs(first) @ np.abs(second) + 1) @ np.ones(3)
    assert greatest <= Fraction(most, UNIT) <= greatest + 1e-4 * size


@pytest.mark.parametrize("norm", [1, 2])
def test_a_ball_bounds_a_row_by_its_dual_norm(norm):
    random = np.random.default_rng(norm)
    rows, centre = random.integers(-ONE, ONE, (20, 7)), random.normal(size=7)
    radius = random.uniform(0.1, 1, 7)
    box = fixed.down(centre - radius)[None], fixed.up(centre + radius)[None]
    cut = Cut(Ball(norm, (centre, centre), (radius, radius)))
    found = cut.most(rows, np.full(20, -fixed.ROW_BITS), box, 0).tolist()
    exact = np.frompyfunc(Fraction, 1, 1)
    for row, most in zip(exact(rows / ONE), found, strict=True):
        reach, terms = Fraction(most, UNIT) - row @ exact(centre), abs(row * exact(radius))
        square = max(terms) ** 2 if norm == 1 else sum(terms**2)
        assert reach > 0 and square <= reach**2 <= square * 1.001


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "softmax"])
def test_it_reads_the_function_that_onnxruntime_runs(kind):
    model, random = network(kind), np.random.default_rng(1)
    read = reader.read(model)
    centre = np.float32(random.uniform(-1, 1, read.nodes[0].size)).astype(float)
    points = np.float32(centre + 0.2 * random.choice([-1, 1], (30, len(centre)))).astype(float)
    outputs = runner(model)([centre, *points])
    boxes = np.stack([centre, points.min(axis=0)]), np.stack([centre, points.max(axis=0)])
    bounds = Bounds(read.nodes, (fixed.down(boxes[0]), fixed.up(boxes[1])))
    bounds.analyse()
    bounds.tighten(read.nodes[-1], np.ones((2, 3), bool), (-1, 1))
    lower, upper = (end[:, read.outputs] / UNIT for end in bounds.boxes[read.nodes[-1]])
    np.testing.assert_allclose([lower[0], upper[0]], outputs[[0, 0]], atol=1e-4)
    assert (lower[1] <= outputs).all() and (outputs <= upper[1]).all()

    point.confirm(read, below(centre, centre, outputs[0, 0] - 1e-4), centre)
    with pytest.raises(Refused, match="not shown to violate"):
        point.confirm(read, below(centre, centre, outputs[0, 0] + 1e-4), centre)


@pytest.mark.parametrize("kind", KINDS)
def test_no_hint_brings_a_bound_below_the_exact_value(kind):
    """The box is a point, so that only the charges for rounding keep the bound above."""
    read, random, lanes = reader.read(network(kind)), np.random.default_rng(2), 64
    x = np.round(random.uniform(-2, 2, read.nodes[0].size) * UNIT) / UNIT
    exact = {read.nodes[0]: (np.array([gmpy2.mpq(one) for one in x]), np.zeros(len(x), object))}
    for node in read.nodes[1:]:
        exact[node] = point._step(node, exact)
    bounds = Bounds(read.nodes, (fixed.down(x)[None], fixed.up(x)[None]))
    bounds.analyse(random.normal(size=(read.neurons, 2)))
    for node, (middle, radius) in exact.items():
        lower, upper = (end[0].astype(object) for end in bounds.boxes[node])
        assert (lower <= (middle + radius) * UNIT).all()
        assert ((middle - radius) * UNIT <= upper).all()

    sizes = 10.0 ** random.integers(-3, 4, (lanes, 1))
    rows, hints = random.normal(size=(lanes, 3)) * sizes, {}
    for node in (one for one in read.nodes if isinstance(one, Unary)):
        multipliers = random.normal(size=(lanes, 2)) * sizes
        hints[node] = Tuned(bounds.boxes[node.source], np.arange(2), multipliers)
    middle, radius = exact[read.nodes[-1]]
    weights = np.frompyfunc(gmpy2.mpq, 1, 1)(rows)
    for tuned in ({}, hints):
        most = bounds.most({read.nodes[-1]: [Rows(rows)]}, np.zeros(lanes, int), tuned)
        assert ((weights @ middle - abs(weights) @ radius) * UNIT <= most.astype(object)).all()


def test_a_counterexample_is_judged_exactly_and_within_its_region():
    g = Graph([1, 2])
    read = reader.read(g.model(g.MatMul("x", np.ones((2, 1)))))
    box = [0, 0], [Fraction(1, 10)] * 2

    def confirm(level, place, strict=False, ball=None):
        case = Case(box, box, [[Condition({0: 1}, -level, strict)]], ball)
        point.confirm(read, case, np.array(place))

    confirm(0.125, [0.0625, 0.0625])
    ball = Ball(1, ([0, 0], [0, 0]), box[1:] * 2)
    for wrong in [
        (0.125, [0.0625] * 2, True),
        (0.2, [0.1, 0.1]),
        (0.125, [0.0625] * 2, False, ball),
    ]:
        with pytest.raises(Refused):
            confirm(*wrong)


def test_vnnlib_is_read_in_exact_decimals(folder):
    either = "(or (and (<= X_0 0.5) (> Y_0 (* 2 Y_1))) (<= (- Y_0 1e-1) 0))"
    cut, whole = vnnlib.read(vnnlib_file(["0.1"], ["0.7"], 2, either))
    assert cut.outer == ([Fraction(1, 10)], [Fraction(1, 2)])
    assert cut.violations == [[Condition({0: 1, 1: -2}, 0, strict=True)]]
    assert whole.outer == ([Fraction(1, 10)], [Fraction(7, 10)])
    assert whole.violations == [[Condition({0: -1}, Fraction(1, 10))]]


@pytest.mark.parametrize("command", ["check-sat", "exit"])
def test_an_assertion_that_a_solver_would_not_read_is_refused(folder, command):
    with pytest.raises(Unsupported, match="follows check-sat or exit"):
        vnnlib.read(vnnlib_file([0], [1], 1, f"(>= Y_0 0)) ({command}) (assert (<= X_0 -1)"))


def test_constants_that_share_a_name_are_refused():
    g = Graph([1, 1])
    model = g.model(g.Add(g.Add("x", 1.0), 2.0))
    model.graph.initializer[1].name = model.graph.node[1].input[1] = "w0"
    with pytest.raises(Unsupported, match="one name"):
        reader.read(model)


def test_the_ends_of_a_box_are_rounded_outward_whatever_their_type():
    assert fixed.up(np.array([255], np.uint8)).tolist() == [255 * UNIT]
    for third in ([Fraction(1, 3)], [1 / 3], np.array([1 / 3])):
        assert (fixed.down(third)[0], fixed.up(third)[0]) == (UNIT // 3, UNIT // 3 + 1)
    with pytest.raises(Refused, match="largest number"):
        fixed.up(np.array([1 << 30]))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda g: g.Softplus("x"), "Softplus"),
        (lambda g: g.Mul("x", "x"), "must be constant"),
        (lambda g: g.Relu("x", novel=1), "Relu"),
        (lambda g: g.Relu(g.Softmax(g.Flatten("x"))), "Softmax"),
        (lambda g: g.MaxPool("x", kernel_shape=[2, 2], ceil_mode=1), "ceil_mode"),
        (lambda g: g.Pad("x", [0] * 7 + [1], mode="edge"), "zeros"),
        (lambda g: g.Add("x", np.nan), "not finite"),
        (lambda g: g.BatchNormalization("x", *np.ones((4, 1)), outputs=5)[0], "training"),
        (lambda g: g.Squeeze("x", np.zeros(0, int)), "empty list"),
        (lambda g: g.Conv("x", np.ones((1, 1, 1, 1)), g.Constant(value=1.0)), "Constant"),
    ],
)
def test_what_it_does_not_know_it_refuses(make, words):
    g = Graph([1, 1, 3, 3])
    with pytest.raises(Unsupported, match=words):
        reader.read(g.model(make(g)))
