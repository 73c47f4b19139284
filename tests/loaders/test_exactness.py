"""Bounds hold for the file's numbers in exact arithmetic, and a wrong import is caught."""

import dataclasses
from fractions import Fraction
from pathlib import Path

import gmpy2
import numpy as np
import pytest

from elina_ext import graph
from eran_driver.errors import InputError
from eran_driver.loaders import load
from eran_driver.loaders.build import Rounded, rounding
from eran_driver.loaders.check import check
from tests.loaders.graphs import Graph, bounds_of

ROOT = Path(__file__).resolve().parents[2]


def single(value):
    return gmpy2.mpfr(float(np.float32(value)))


def covers(constant, exact):
    stored = Fraction(float(constant.values))
    return abs(exact - stored) <= Fraction(constant.error) * abs(stored)


@pytest.mark.parametrize("seed", range(20))
def test_rounded_arithmetic_covers_the_exact_result(seed):
    rng = np.random.default_rng(seed)
    kind = [np.float32, np.float64][seed % 2]
    a, b = (Rounded(np.array(float(kind(rng.normal()))), rng.choice([0, 1e-3])) for _ in "ab")
    for x in (Fraction(float(a.values)) * (1 + side * Fraction(a.error)) for side in (1, -1)):
        assert covers(rounding.reciprocal(a), 1 / x)
        root = rounding.square_root(a.moved(np.abs))
        low, high = (Fraction(float(root.values)) * (1 + s * Fraction(root.error)) for s in (-1, 1))
        assert low**2 <= abs(x) <= high**2
        for y in (Fraction(float(b.values)) * (1 + side * Fraction(b.error)) for side in (1, -1)):
            assert covers(rounding.product(a, b), x * y) and covers(rounding.total(a, b), x + y)
    assert rounding.product(a, b).error <= 1.001 * (a.error + b.error) + 2.0**-51


@pytest.mark.parametrize(
    "make",
    [
        lambda g: g.Div("x", 3.0),
        lambda g: g.ReduceMean("x"),
        lambda g: g.AveragePool("x", kernel_shape=[3]),
    ],
)
def test_a_third_is_charged(make):
    g = Graph([1, 1, 3])
    node = g.load(make(g)).nodes[1]
    assert covers(Rounded(node.weights[0], node.weight_error), Fraction(1, 3))


def test_batch_normalisation_and_a_scaled_gemm_are_charged():
    g = Graph([1, 1], dtype=np.float64)
    scaled = g.Gemm("x", [[0.1]], alpha=0.3)
    model = g.load(g.BatchNormalization(scaled, [0.7], [0.0], [0.0], [0.2]))
    with gmpy2.context(precision=300):
        exact = [single(0.3) * 0.1, 0.7 / gmpy2.sqrt(single(1e-5) + 0.2)]
    for node, weight in zip(model.nodes[1::2], exact, strict=True):
        stored = Rounded(node.weights.flat[0], node.weight_error)
        assert covers(stored, Fraction(*map(int, weight.as_integer_ratio())))
        assert node.weight_error < 1e-14


@pytest.mark.parametrize(
    ("make", "exact"),
    [
        (lambda g: g.Div(1.0, 3.0), lambda: gmpy2.mpfr(1) / 3),
        (lambda g: g.Sub(g.Add(0.1, 100.0), 100.0), lambda: single(0.1)),
        (lambda g: g.Reshape(g.Exp(g.Sqrt(2.0)), [1]), lambda: gmpy2.exp(gmpy2.sqrt(2))),
        (
            lambda g: g.MatMul([0.1, 0.2], [0.3, 3.0]),
            lambda: single(0.1) * single(0.3) + single(0.2) * 3,
        ),
        (lambda g: g.ReduceL2([1.0, 2.0]), lambda: gmpy2.sqrt(5)),
        (lambda g: g.Cast(2**24 + 1, to=1), lambda: gmpy2.mpfr(2**24 + 1)),
    ],
)
def test_a_folded_constant_covers_its_exact_value_and_the_runtime(make, exact):
    g = Graph([1])
    model = g.load(g.Mul("x", make(g)))
    (lower,), (upper,) = bounds_of(model, [1.0], [1.0], precision="float64")
    with gmpy2.context(precision=300):
        assert lower <= exact() <= upper
    assert lower <= model.runtime(np.ones((1, 1)))[0, 0] <= upper < lower * 1.001


def test_a_constant_that_rounding_destroys_is_refused():
    g = Graph([1])
    with pytest.raises(InputError, match="lost in the rounding"):
        g.load(g.Add("x", g.Sub(g.Add(1.0, 2.0**25), 2.0**25)))


def test_shapes_computed_in_floats_follow_the_runtime():
    g = Graph([1, 6])
    columns = g.Cast(g.Floor(g.Div(g.Cast(g.Gather(g.Shape("x"), [1]), to=1), 3.0)), to=7)
    pieces = g.Reshape("x", g.Concat(g.Div([-7], [4]), columns, axis=0))
    assert g.load(g.ReduceSum(pieces, [1])).outputs == 3


def altered(model, kind, change):
    """The model with its first node of a kind misread."""
    nodes = list(model.nodes)
    place = next(place for place, node in enumerate(nodes) if isinstance(node, kind))
    nodes[place] = dataclasses.replace(nodes[place], **change(nodes[place]))
    return dataclasses.replace(model, nodes=tuple(nodes))


MISREADINGS = [
    (graph.Activation, lambda node: {"name": "Elu", "parameters": (0.9,)}),
    (graph.Dense, lambda node: {"weights": node.weights[:, ::-1]}),
    (graph.Dense, lambda node: {"bias": None}),
    (graph.Conv, lambda node: {"filters": node.filters.swapaxes(0, 1)}),
    (graph.Conv, lambda node: {"pads": (node.pads[0] + 1, node.pads[1])}),
]


def assert_misreadings_are_caught(path):
    model = load(path)
    for kind, change in MISREADINGS:
        if any(
            isinstance(node, kind) and getattr(node, "bias", 0) is not None for node in model.nodes
        ):
            with pytest.raises(InputError, match="disagrees with its runtime"):
                check(altered(model, kind, change))


@pytest.mark.parametrize(
    "name",
    [
        "configs/nets/mnist_5x100_elu_pgd",
        "configs/nets/mnist_conv_elu",
        "tests/data/cases/keras_cnn_softmax",
    ],
)
def test_a_wrong_import_is_caught(name):
    assert_misreadings_are_caught(ROOT / f"{name}.onnx")


@pytest.mark.parametrize("name", ["cifar10_resnet/resnet_4b", "eran/mnist_relu_9_200"])
def test_a_wrong_import_of_a_deep_network_is_caught(shared, name):
    assert_misreadings_are_caught(shared / f"vnncomp2021/{name}.onnx")


def test_a_badly_conditioned_network_is_still_read():
    g = Graph([1, 4])
    model = g.load(g.Relu(g.Sub(g.Add("x", 2.0**24), 2.0**24)))
    point = np.full((1, 4), 0.5)
    assert (model.runtime(point) == 0).all() and (model.network.evaluate(point) == 0.5).all()


@pytest.mark.parametrize("last", ["Identity", "Tanh"])
def test_a_network_that_overflows_its_runtime_is_still_read(last):
    g = Graph([1, 4])
    y = g.Div(g.Div(g.Mul(g.Mul("x", 2.0**100), 2.0**100), 2.0**100), 2.0**100)
    assert g.load(getattr(g, last)(y)).network.evaluate(np.full((1, 4), 0.5))[0, 0] <= 0.5
