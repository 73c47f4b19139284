"""Activations that exporters spell out, in every order and grouping."""

import itertools
import math

import numpy as np
import pytest

from tests.loaders.graphs import Graph, agrees, bounds_of, kinds

ROOT_TWO, TANH_SCALE, CUBIC = math.sqrt(2), math.sqrt(2 / math.pi), 0.044715


def around(formula, opset=20):
    """A dense layer, the formula, and another dense layer."""
    g = Graph([1, 3], opset)
    return g.model(g.dense(formula(g, g.Gemm("x", 2 * g.random(3, 4), g.random(4))), 4, 2))


def middle(formula):
    return kinds(agrees(around(formula), radius=0.5))[1:-1]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("left_first", [True, False])
@pytest.mark.parametrize("name", ["GeluErfDivided", "GeluErfScaled", "GeluTanhScaled"])
def test_gelu_is_found_in_any_order(order, left_first, name):
    def gelu(g, x):
        def either(operator, a, b):
            return operator(a, b) if left_first else operator(b, a)

        if name == "GeluTanhScaled":
            cube = g.Pow(x, 3.0) if left_first else g.Mul(x, g.Mul(x, x))
            inner = either(g.Add, x, either(g.Mul, cube, CUBIC))
            gate = g.Tanh(either(g.Mul, inner, TANH_SCALE))
        elif name == "GeluErfDivided":
            gate = g.Erf(g.Div(x, ROOT_TWO))
        else:
            gate = g.Erf(either(g.Mul, x, 1 / ROOT_TWO))
        a, b, c = ([x, 0.5, either(g.Add, gate, 1.0)][place] for place in order)
        return either(g.Mul, g.Mul(a, b), c)

    assert middle(gelu) == [name]


def erf_gelu(g, x, root=ROOT_TWO, one=1.0):
    return g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, root)), one)), 0.5)


def tanh_gelu(g, x, linear=TANH_SCALE, cubic=TANH_SCALE * CUBIC):
    inner = g.Mul(x, g.Add(linear, g.Mul(g.Mul(x, x), cubic)))
    return g.Div(g.Add(x, g.Mul(x, g.Tanh(inner))), 2.0)


def cut_softplus(g, x, threshold=20.0):
    scaled = g.Mul(x, 2.0)
    return g.Where(g.Greater(scaled, threshold), x, g.Div(g.Softplus(scaled), 2.0))


def keras_elu(g, x):
    elu = g.Elu(x)
    return g.Where(g.Greater(x, 0.0), elu, g.Mul(elu, 1.5))


def masked_elu(g, x):
    elu, positive = g.Elu(x), g.Greater(x, 0.0)
    below = g.Mul(g.Cast(g.Not(positive), to=1), g.Mul(elu, 0.7))
    return g.Add(g.Mul(g.Cast(positive, to=1), elu), below)


def spelt_celu(g, x):
    return g.Add(g.Max(x, 0.0), g.Mul(g.Sub(g.Exp(g.Div(g.Min(x, 0.0), 0.7)), 1.0), 0.7))


def relu6(g, x):
    return g.Clip(g.Add(x, 3.0), 0.0, 6.0)


SPELLINGS = [
    ("Silu", lambda g, x: g.Mul(g.Sigmoid(x), x)),
    ("Silu", lambda g, x: g.Div(x, g.Add(1.0, g.Exp(g.Neg(x))))),
    ("Sparse Silu Sparse", lambda g, x: g.Mul(x, g.Sigmoid(g.Mul(x, 1.702)))),
    ("Sparse Sigmoid", lambda g, x: g.Reciprocal(g.Add(g.Exp(x), 1.0))),
    ("Mish", lambda g, x: g.Mul(x, g.Tanh(g.Softplus(x)))),
    ("Mish", lambda g, x: g.Mul(g.Tanh(g.Log(g.Add(g.Exp(x), 1.0))), x)),
    ("Softplus", lambda g, x: g.Log(g.Add(1.0, g.Exp(x)))),
    ("Sparse Softplus Sparse Sparse", cut_softplus),
    ("HardSwishScaled", lambda g, x: g.Mul(g.HardSigmoid(x, alpha=1 / 6), x)),
    ("HardSwish", lambda g, x: g.Div(g.Mul(x, relu6(g, x)), 6.0)),
    ("HardSwish", lambda g, x: g.Mul(x, g.Div(g.Min(6.0, g.Relu(g.Add(3.0, x))), 6.0))),
    ("HardSwish Sparse", lambda g, x: g.Mul(g.Mul(relu6(g, x), 1 / 6), x)),
    ("Clip", lambda g, x: g.Max(-1.0, g.Min(x, 0.5))),
    ("Clip", lambda g, x: g.Min(g.Max(x, [-1.0, 0.0, 0.3, 2.0]), 0.5)),
    ("Relu", lambda g, x: g.Max(x, 0.0)),
    ("LeakyRelu", lambda g, x: g.Where(g.Less(x, 0.0), g.Mul(x, 0.1), x)),
    ("LeakyRelu", lambda g, x: g.Add(g.Mul(g.random(4), g.Relu(g.Neg(x))), g.Relu(x))),
    ("LeakyRelu", lambda g, x: g.Sub(g.Relu(x), g.Mul(g.Relu(g.Mul(x, -1.0)), 0.2))),
    ("LeakyRelu", lambda g, x: g.Max(g.Mul(x, 0.2), x)),
    ("Sparse Sparse Sparse Sum Max", lambda g, x: g.Max(g.Mul(x, 1.2), x)),
    ("Relu Sparse Relu Sparse Sum", lambda g, x: g.Add(g.Relu(x), g.Neg(g.Relu(g.Mul(x, -2.0))))),
    ("Elu", keras_elu),
    ("Elu", masked_elu),
    ("Celu", spelt_celu),
    ("GeluTanhScaled Sparse", tanh_gelu),
    ("GeluErfDivided", lambda g, x: erf_gelu(g, g.Identity(x), g.Sqrt(2.0))),
    ("GeluErfDivided GeluErfDivided", lambda g, x: erf_gelu(g, erf_gelu(g, x))),
    ("Sparse GeluErfDivided", lambda g, x: erf_gelu(g, g.Add(g.Mul(x, 2.0), 1.0))),
    ("GeluErfDivided Sum", lambda g, x: g.Add(x, erf_gelu(g, x))),
    ("Sigmoid Silu Sum", lambda g, x: g.Add(s := g.Sigmoid(x), g.Mul(s, x))),
]


@pytest.mark.parametrize(("expected", "formula"), SPELLINGS)
def test_a_spelt_out_activation_becomes_the_right_nodes(expected, formula):
    assert middle(formula) == expected.split()


def test_the_erfc_that_tf2onnx_leaves_is_a_gelu():
    g = Graph([1, 4], opset=13)
    model = g.load(g.Mul(g.Mul("x", 0.5), g.Erfc(g.Mul(g.Neg("x"), 1 / ROOT_TWO))))
    assert (kinds(model), model.notes) == (["GeluErfScaled"], ())


def test_the_constants_are_those_of_the_file():
    model = agrees(around(lambda g, x: erf_gelu(g, x, 1.4142)))
    assert model.nodes[2].parameters == (float(np.float32(1.4142)),)


def test_the_threshold_of_a_softplus_is_charged():
    g = Graph([1])
    model = g.load(cut_softplus(g, "x", threshold=10.0))
    lower, upper = bounds_of(model, [5.25], [5.25], precision="float64")
    assert 5.2499 < lower[0] <= 5.25 <= upper[0] < 5.2501


NEAR_MISSES = [
    lambda g, x: erf_gelu(g, x, root=1.41),
    lambda g, x: erf_gelu(g, x, root=-ROOT_TWO),
    lambda g, x: erf_gelu(g, x, one=1.001),
    lambda g, x: erf_gelu(g, x, root=[ROOT_TWO, ROOT_TWO, ROOT_TWO, 2.0]),
    lambda g, x: tanh_gelu(g, x, cubic=0.036),
    lambda g, x: g.Mul(x, g.Sigmoid(g.Add(x, 0.001))),
    lambda g, x: g.Mul(x, g.Sigmoid(g.Slice(x, [-1], [-9], [1], [-1]))),
    lambda g, x: g.Mul(g.Relu(x), g.Sigmoid(x)),
    lambda g, x: g.Mul(x, g.Tanh(x)),
    lambda g, x: g.Where(g.Greater(x, 0.1), x, g.Mul(x, 0.1)),
    lambda g, x: g.Where(g.Greater(x, 0.0), x, g.Where(g.Less(x, 0.0), g.Mul(x, 0.1), 5.0)),
    lambda g, x: cut_softplus(g, x, threshold=1.0),
    lambda g, x: g.Log(g.Add(2.0, g.Exp(x))),
]


@pytest.mark.parametrize("formula", NEAR_MISSES)
def test_a_near_miss_is_analysed_as_it_is_written(formula):
    assert {"Product", "Log"} & set(middle(formula))


def test_a_cancellation_is_not_simplified_away():
    g = Graph([1])
    model = g.load(g.Mul("x", g.Sigmoid(g.Sub(g.Add("x", 2.0**24), 2.0**24))))
    lower, upper = bounds_of(model, [0.75], [0.75], float32_runtime=True)
    assert lower[0] <= 0.375 and upper[0] >= 0.5094  # on a runtime, and exactly
