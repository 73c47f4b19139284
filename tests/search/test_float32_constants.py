"""`--arithmetic float32` covers the constants that a runtime computes, and its order of scaling."""

import numpy as np
import pytest
from onnx import TensorProto

import eran_driver
from eran_driver import Settings
from eran_driver.loaders import load
from tests.loaders.graphs import Graph, bounds_of, kinds
from tests.search.test_float32 import METHODS, at_every_level, verdicts

FLOAT, DOUBLE, HALF = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16
CANCELLING = np.array([2.0**12, *[1 / 3] * 30, -(2.0**12)])
CONSTANTS = {
    **{f"gate {t}": lambda g, t=t: g.Sigmoid([float(t)]) for t in (-6, -8, -10, -12, -16)},
    "dot product": lambda g: g.MatMul(np.ones((1, 32)), CANCELLING),
    "sum": lambda g: g.ReduceSum(CANCELLING),
    "sum of four": lambda g: g.Sum([4096.0], [1 / 3], [-4096.0], [1 / 3]),
    "tanh near 1": lambda g: g.Sub(1.0, g.Tanh([4.0])),
    "erf near 1": lambda g: g.Sub(1.0, g.Erf([2.5])),
    "through float16": lambda g: g.Cast(g.Cast([0.1], to=HALF), to=FLOAT),
}
USES = {
    "factor": lambda g, k: g.Mul("x", k),
    "divisor": lambda g, k: g.Div("x", k),
    "bias": lambda g, k: g.Add(g.MatMul("x", [[0.0]]), k),
    "scaled weight": lambda g, k: g.Gemm("x", g.Reshape(k, [1, 1]), alpha=0.3),
    "variance": lambda g, k: g.BatchNormalization("x", [1.0], [0.0], [0.0], k, epsilon=1e-3),
    "floor": lambda g, k: g.Max("x", k),
    "slope": lambda g, k: g.PRelu("x", k),
    "joined": lambda g, k: g.Concat("x", g.Reshape(k, [1, 1]), axis=1),
    "fill": lambda g, k: g.Pad("x", [0, 1, 0, 0], g.Reshape(k, np.zeros(0, int))),
    "activated": lambda g, k: g.Add(g.Mul("x", 0.0), g.Elu(k)),
}


@pytest.mark.parametrize("constant", CONSTANTS)
def test_bounds_contain_what_the_runtime_folds(constant):
    for name, use in USES.items():
        if (constant, name) == ("gate -16", "divisor"):  # A runtime may make that gate zero.
            continue
        g = Graph([1, 1])
        source = g.model(use(g, CONSTANTS[constant](g)))
        runs = at_every_level(source, [[-1.0]])
        lower, upper = bounds_of(load(source), [-1.0], [-1.0], float32_runtime=True)
        assert (lower <= runs).all() and (runs <= upper).all(), name
        assert (upper - lower).max() < 0.5 * np.abs(runs).max() + 2e-6, name


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_a_claim_between_a_gate_and_the_runtimes_is_not_verified(method):
    g = Graph([1, 1])
    source = g.model(g.Mul("x", g.Sigmoid([-9.0])))
    theirs, exact = at_every_level(source, [[1.0]])[0, 0, 0], 1 / (1 + np.exp(9.0))
    sign = np.sign(theirs - exact)
    claim = [[([-sign], sign * (theirs + exact) / 2)]]
    real, float32 = verdicts(source, [1], [1], claim, **method)
    assert real == "verified" != float32
    assert verdicts(source, [0], [1], [[([-1], 1.01 * exact)]], **method) == ["verified"] * 2


def test_one_closed_gate_does_not_blur_the_open_ones():
    g = Graph([1, 2])
    model = g.load(g.Mul("x", g.Sigmoid([-14.0, 3.0])))
    lower, upper = bounds_of(model, [1, 1], [1, 1], float32_runtime=True)
    assert (upper - lower < 6e-6).all()


def test_a_step_that_only_a_runtime_may_miss_leaves_no_guarantee():
    g = Graph([1, 1])
    source = g.model(g.Mul("x", g.Sign([1e-40])))
    assert verdicts(source, [1], [2], [[([1], -0.5)]]) == ["verified", "unknown"]


def test_an_end_that_onnxruntimes_fusion_changes_leaves_no_guarantee():
    g = Graph([1, 1])
    source = g.model(g.Clip("x", -1.0, g.Relu(-0.5)))
    assert verdicts(source, [1], [2], [[([1], 0.25)]]) == ["verified", "unknown"]
    layers = eran_driver.load(source).layer_bounds([1], [2], Settings(arithmetic="float32"))
    assert all(layer.lower == -np.inf for layer in layers[1:])


def batch_norm(g, x, scale=1.0, mean=0.0, variance=1.0, epsilon=0.0):
    return g.BatchNormalization(x, [scale], [0.0], [mean], [variance], epsilon=epsilon)


def summed(g, weight):
    return g.Conv("x", np.full((1, 1, 8, 8), weight))


# Each has the size of input at which the runtime leaves float32's range, and one where it does not.
OUT_OF_RANGE = {
    "ReduceMean": (lambda g: g.ReduceMean("x"), 1e37, 1e30),
    "GlobalAveragePool": (lambda g: g.GlobalAveragePool("x"), 1e37, 1e30),
    "AveragePool": (lambda g: g.AveragePool("x", kernel_shape=[8, 8]), 1e37, 1e30),
    "Gemm's alpha": (
        lambda g: g.Gemm(g.Flatten("x"), np.full((64, 1), 1e25), alpha=1e-25),
        1e15,
        1,
    ),
    "BatchNorm's mean": (lambda g: batch_norm(g, "x", scale=1e10, mean=1e30), 1e30, None),
    "a scale before": (lambda g: g.MatMul(g.Mul("x", 1e-20), np.full((8, 1), 1e20)), 1e20, 1),
    "a folded scale": (lambda g: g.Mul(summed(g, 1e20), 1e20), 1e-20, None),
    "a folded BatchNorm": (lambda g: batch_norm(g, summed(g, 1e20), scale=1e20), 1e-20, None),
    "a weight underflows": (lambda g: g.Mul(summed(g, 1e-25), 1e-25), 1e30, 1),
    "Gemm underflows": (
        lambda g: g.Gemm(g.Flatten("x"), np.full((64, 1), 1e-25), alpha=1e25),
        1e-25,
        1,
    ),
    "BatchNorm underflows": (lambda g: batch_norm(g, "x", scale=1e-30, variance=1e36), 1e30, 1),
    "an activation's scale": (
        lambda g: g.MatMul(
            g.Mul(g.Mul(g.Mul("x", 2.0**70), g.Sigmoid("x")), 2.0**-70), np.full((8, 1), 2.0**50)
        ),
        1e3,
        None,
    ),
}


@pytest.mark.filterwarnings("ignore:.*its rounding has no bound")
@pytest.mark.parametrize("name", OUT_OF_RANGE)
def test_an_overflow_or_underflow_before_a_scale_is_covered(name):
    make, size, safe = OUT_OF_RANGE[name]
    g = Graph([1, 1, 8, 8])
    source = g.model(make(g))
    model, x = load(source), np.full(64, float(np.float32(size)))
    runs = at_every_level(source, [x])
    lower, upper = bounds_of(model, x, x, precision="float64")
    assert not np.allclose(runs, (lower + upper) / 2, rtol=0.01, atol=0)
    lower, upper = bounds_of(model, x, x, float32_runtime=True)
    assert (((lower <= runs) & (runs <= upper)) | (upper - lower == np.inf)).all()
    if safe is not None:
        assert np.isfinite(bounds_of(model, x * 0, x * 0 + safe, float32_runtime=True)).all()


def test_a_subnormal_variance_leaves_no_guarantee():
    g = Graph([1, 1])
    source = g.model(batch_norm(g, "x", scale=1e-20, variance=1e-40))
    assert verdicts(source, [1], [2], [[([-1], 3.0)]]) == ["verified", "unknown"]


def test_a_subnormal_slope_may_be_flushed():
    g = Graph([1, 1])
    model = g.load(g.PRelu("x", [1e-39]))
    lower, upper = bounds_of(model, [-1e30], [-1e30], float32_runtime=True)
    assert -1e-7 < lower < -1e-9 and 0 <= upper < 1e-7


@pytest.mark.parametrize("method", METHODS, ids=str)
@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("choose", ["Min", "Pad"])
def test_a_cast_to_float32_rounds(method, kind, choose):
    g = Graph([1, 1], dtype=kind)
    tenth = g.Div(g.Cast(1, to=DOUBLE), g.Cast(10, to=DOUBLE)) if kind == np.float32 else 0.1
    x = g.Cast("x", to=DOUBLE)
    chosen = g.Min(x, tenth) if choose == "Min" else g.Pad(x, [0, -1, 0, 1], tenth)
    source = g.model(g.Cast(g.Cast(chosen, to=FLOAT), to=DOUBLE if kind == np.float64 else FLOAT))
    network = eran_driver.load(source)
    assert network._model.runtime(np.ones((1, 1))) > 0.100000001
    for bound, float32 in ((0.100000001, False), (0.1000002, True)):
        claim = [0], [1], [[([-1], bound)]]
        real, executed = verdicts(source, *claim, **method)
        assert real == "verified" and (executed == "verified") == float32


def test_an_activation_is_still_recognised_across_casts():
    g = Graph([1, 4])
    gate = g.Cast(g.Sigmoid(g.Cast("x", to=DOUBLE)), to=FLOAT)
    assert kinds(g.load(g.Mul("x", gate))) == ["Silu"]


def test_a_large_constant_is_folded_as_its_pieces_are():
    def weights(columns):
        g = Graph([1, 120])
        matrix = g.Mul(g.random(120, 100)[:, columns], g.Sigmoid(g.random(120, 1)))
        return g.load(g.MatMul("x", matrix)).nodes[1]

    whole, halves = weights(slice(100)), [weights(slice(50)), weights(slice(50, 100))]
    assert np.array_equal(whole.weights, np.vstack([half.weights for half in halves]))
    assert whole.weight_error == max(half.weight_error for half in halves)
    assert whole.drift.relative in [half.drift.relative for half in halves]
