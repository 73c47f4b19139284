"""The float32 allowances against onnxruntime, for operators and for exporters' subgraphs."""

import math

import numpy as np
import onnx
import onnxruntime
import pytest

from elina_ext.activations import Function
from tests.activations import cases
from tests.activations.oracles import ORACLES, PARAMETERS, single

CONSTANTS = {
    "zero": 0,
    "half": 0.5,
    "one": 1,
    "three": 3,
    "six": 6,
    "sixth": 1 / 6,
    "fifth": 0.2,
    "leak": 0.01,
    "root": math.sqrt(2),
    "rroot": math.sqrt(0.5),
    "a": math.sqrt(2 / math.pi),
    "b": 0.044715,
}
OPERATORS = ["Acos", "Asin", "Asinh", "Atan", "Cos", "Cosh", "Erf", "Exp", "Reciprocal", "Sin"]
OPERATORS += ["Sinh", "Softsign", "Sqrt", "Tan"]
FORMS = [
    ("Relu", (), "y = Relu(x)"),
    ("Clip", None, "y = Clip(x, zero, six)"),
    ("Clip", None, "t = Max(x, zero) y = Min(t, six)"),
    ("Sign", (), "y = Sign(x)"),
    ("Round", (), "y = Round(x)"),
    ("Abs", (), "y = Abs(x)"),
    ("Within", None, "y = Identity(x)"),
    *((name, (), f"y = {name}(x)") for name in OPERATORS),
    ("Reciprocal", (), "y = Div(one, x)"),
    ("Pow", (-0.5,), "r = Sqrt(x) y = Reciprocal(r)"),
    ("Pow", (-0.5,), "p = Neg(half) y = Pow(x, p)"),
    ("Pow", (-3.0,), "p = Neg(three) y = Pow(x, p)"),
    ("Pow", (3.0,), "y = Pow(x, three)"),
    ("Pow", single(0.2), "y = Pow(x, fifth)"),
    ("Pow", single(0.2), "l = Log(x) t = Mul(l, fifth) y = Exp(t)"),
    ("Softsign", (), "m = Abs(x) s = Add(one, m) y = Div(x, s)"),
    ("LogSigmoid", (), "s = Sigmoid(x) y = Log(s)"),
    ("Floor", (), "y = Floor(x)"),
    ("Ceil", (), "y = Ceil(x)"),
    ("Trunc", (), "m = Abs(x) w = Floor(m) s = Sign(x) y = Mul(s, w)"),
    ("Step", (0.0,), "c = Greater(x, zero) y = Cast<to=1>(c)"),
    ("Step", (1.0,), "c = GreaterOrEqual(x, zero) y = Where(c, one, zero)"),
    ("IsZero", (), "c = Equal(x, zero) y = Cast<to=1>(c)"),
    ("Square", (), "y = Mul(x, x)"),
    ("Log", (), "y = Log(x)"),
    ("LeakyRelu", None, "y = LeakyRelu<alpha=0.01>(x)"),
    ("LeakyRelu", None, "y = PRelu(x, leak)"),
    ("LeakyRelu", None, "t = Mul(x, leak) y = Max(x, t)"),
    ("Elu", None, "y = Elu(x)"),
    ("Elu", single(3.7), "y = Elu<alpha=3.7>(x)"),
    ("Selu", None, "y = Selu(x)"),
    ("Celu", None, "y = Celu<alpha=1.3>(x)"),
    ("Sigmoid", (), "y = Sigmoid(x)"),
    ("Sigmoid", (), "n = Neg(x) e = Exp(n) s = Add(one, e) y = Div(one, s)"),
    ("Silu", (), "n = Neg(x) e = Exp(n) s = Add(one, e) y = Div(x, s)"),
    ("Softplus", (), "e = Exp(x) s = Add(one, e) y = Log(s)"),
    ("Mish", (), "e = Exp(x) s = Add(one, e) l = Log(s) t = Tanh(l) y = Mul(x, t)"),
    ("Elu", None, "c = Greater(x, zero) e = Exp(x) d = Sub(e, one) y = Where(c, x, d)"),
    ("Elu", None, "r = Relu(x) n = Min(x, zero) e = Exp(n) d = Sub(e, one) y = Add(r, d)"),
    ("Tanh", (), "y = Tanh(x)"),
    ("Softplus", (), "y = Softplus(x)"),
    ("Mish", (), "y = Mish(x)"),
    ("Mish", (), "s = Softplus(x) t = Tanh(s) y = Mul(x, t)"),
    ("Silu", (), "s = Sigmoid(x) y = Mul(x, s)"),
    ("Gelu", (), "y = Gelu(x)"),
    ("GeluTanh", (), 'y = Gelu<approximate="tanh">(x)'),
    (
        "GeluErfDivided",
        None,
        "t = Div(x, root) e = Erf(t) h = Add(e, one) p = Mul(x, h) y = Mul(p, half)",
    ),
    (
        "GeluErfScaled",
        None,
        "t = Mul(x, rroot) e = Erf(t) h = Add(e, one) p = Mul(x, half) y = Mul(p, h)",
    ),
    (
        "GeluTanhScaled",
        None,
        "c = Pow(x, three) t = Mul(c, b) s = Add(x, t) w = Mul(s, a) g = Tanh(w) h = Add(g, one) "
        "p = Mul(x, half) y = Mul(p, h)",
    ),
    ("HardSigmoid", None, "y = HardSigmoid(x)"),
    ("HardSigmoid", single(7.3, -90.1), "y = HardSigmoid<alpha=7.3, beta=-90.1>(x)"),
    ("HardSigmoid", None, "t = Mul(x, fifth) s = Add(t, half) y = Clip(s, zero, one)"),
    ("HardSigmoid", (1 / 6, 0.5), "s = Add(x, three) c = Clip(s, zero, six) y = Div(c, six)"),
    ("HardSwish", (), "y = HardSwish(x)"),
    ("HardSwish", (), "s = Add(x, three) c = Clip(s, zero, six) p = Mul(x, c) y = Div(p, six)"),
    ("HardSwishScaled", None, "h = HardSigmoid<alpha=0.16666667>(x) y = Mul(x, h)"),
]


def session(body, level):
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 20]> form (float[N] x) => (float[N] y) {{ {body} }}'
    )
    used = {name for node in model.graph.node for name in node.input}
    for name in used & CONSTANTS.keys():
        value = np.array(CONSTANTS[name], np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.intra_op_num_threads = level, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def sweep():
    """Float32 numbers of every exponent, and densely where activations bend."""
    everywhere = np.arange(0, 0x7F800000, 100_003, dtype=np.uint32).view(np.float32)
    return np.r_[everywhere, -everywhere, np.linspace(-20, 20, 100_001)].astype(np.float32)


def share_of_allowance(f, body, x):
    """The greatest error of the runtime, with and without its fusions, over the allowance."""
    exact, allowed = f.estimate(x)[0], f.evaluation_error(x, x)
    # The engine excludes overflow of the result by itself.
    covered = np.isfinite(allowed) & (abs(exact) < 1e38)
    levels = onnxruntime.GraphOptimizationLevel
    shares = []
    for level in levels.ORT_DISABLE_ALL, levels.ORT_ENABLE_ALL:
        got = session(body, level).run(None, {"x": x})[0]
        error = abs(got[covered] - exact[covered])
        shares.append(np.max(error / np.maximum(allowed[covered], 1e-200)))
    return np.max(shares)


@pytest.mark.parametrize(("name", "parameters", "body"), FORMS)
def test_the_runtime_keeps_within_the_allowance_and_uses_some(name, parameters, body):
    f = Function(name, parameters or PARAMETERS[name])
    share = share_of_allowance(f, body, sweep())
    assert share <= 1
    assert share > 0.02 or f.evaluation_error(-20, 20) == 0


def test_every_activation_has_a_form():
    assert {name for name, _, _ in FORMS} == set(ORACLES)


@pytest.mark.parametrize("name", PARAMETERS)
def test_the_allowance_of_an_interval_covers_its_points(name):
    f = Function(name, PARAMETERS[name])
    lower, inner, upper = np.sort(np.random.default_rng(0).normal(0, 5, (3, 500)), axis=0)
    near = cases.ordinary_intervals(f, np.random.default_rng(1), 500)
    lower, inner, upper = np.c_[[lower, inner, upper], [near[0], np.mean(near, axis=0), near[1]]]
    assert (f.runtime_error(lower, upper) >= f.runtime_error(inner, inner)).all()


@cases.each(cases.ORDINARY)
@pytest.mark.parametrize("t", [2.0**-149, 1e-40, 2.0**-126 - 2.0**-149])
def test_the_allowance_covers_a_subnormal_that_is_read_as_zero(f, t):
    for x in t, -t:
        lower, upper = np.sort([[x, x], [x, np.sign(x)], [x, 0]]).T
        with np.errstate(invalid="ignore"):
            moved = np.nan_to_num(abs(f.estimate(x)[0] - f.estimate(0.0)[0]), nan=np.inf)
        assert (f.runtime_error(lower, upper) + 2.0**-126 >= moved).all()
        flushed = f.with_flushed(lower, upper)
        assert (flushed[0] == np.minimum(lower, 0)).all()
        assert (flushed[1] == np.maximum(upper, 0)).all()


@cases.each([f for f in cases.ORDINARY if f.name in cases.STEPS])
def test_a_step_is_exact_without_subnormals(f):
    lower, upper = [2.0**-126, -9, 0], [9, -(2.0**-126), 0]
    assert not f.runtime_error(lower, upper).any()
    np.testing.assert_array_equal(f.with_flushed(lower, upper), [lower, upper])
