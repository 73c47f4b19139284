"""The analysed function is the one that the file means: its types, its opset and its windows."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import eran_driver
from eran_driver.errors import InputError
from eran_driver.loaders import load
from eran_driver.loaders.onnx import opsets
from tests.engine.test_process import ENVIRONMENTS, environment, on_x86_linux
from tests.loaders.graphs import Graph, agrees, bounds_of, kinds, outputs_of, runner

FLOAT, DOUBLE, INT64 = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64

TWENTY_ONES = {
    "Clip": lambda g: g.Clip([99], 1, 21),
    "Clip below": lambda g: g.Clip([-4], 21),
    "cropping Pad": lambda g: g.Pad([5, 21], [-1, 0]),
    "Pad's fill": lambda g: g.Pad([5], [-1, 1], 21),
    "Gemm": lambda g: g.Gemm([[2, 1]], [[3, 4]], [1], transB=1, alpha=2.0),
    "PRelu": lambda g: g.PRelu([-7], [-3]),
    "ReduceMean": lambda g: g.ReduceMean([20, 23]),
    "ReduceL2": lambda g: g.ReduceL2([15, 15]),
    "Pow": lambda g: g.Add(g.Pow([20], 0.5), 17),
    "Where": lambda g: g.Where([True], [21], [0]),
    "Cast": lambda g: g.Cast(g.Clip([21.7], 0.0, 50.0), to=INT64),
    "Cast of a Sum": lambda g: g.Cast(g.Sum([10.0], [6.0], [5.0]), to=INT64),
}


@pytest.mark.parametrize("name", TWENTY_ONES)
def test_an_integer_stays_one_through_folding(name):
    g = Graph([1, 1])
    model = g.load(g.Relu(g.Sub("x", g.Cast(g.Div(TWENTY_ONES[name](g), 2), to=FLOAT))))
    assert outputs_of(model, [[11.0]]) == 1


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda g: g.MaxPool(np.ones((1, 1, 2), np.int8), kernel_shape=[2]), "MaxPool.*int8"),
        (lambda g: g.Elu(np.ones(1, np.float16)), "Elu.*float16"),
        (lambda g: g.Gemm([[3]], [[7]], alpha=0.5), "Gemm.*integers by a fraction"),
        (lambda g: g.Div([1], [0]), "Div.*integer by zero"),
        (lambda g: g.Cast([1e30], to=INT64), "Cast.*cannot hold"),
        (lambda g: g.Floor(g.Exp(g.Log([3.0]))), "Floor.*at a step"),
        (lambda g: g.Cast(g.Exp(g.Log([3.0])), to=INT64), "Cast.*at a step"),
        (lambda g: g.Equal(g.Tanh([0.5]), np.tanh([0.5])), "Equal.*at a step"),
    ],
)
def test_a_constant_that_its_types_do_not_settle_is_refused(make, cause):
    g = Graph([1, 1])
    with pytest.raises(InputError, match=cause):
        g.load(g.Add("x", g.Cast(make(g), to=FLOAT)))


@pytest.mark.parametrize(
    "four",
    [lambda g: g.Sqrt([16.0]), lambda g: g.Pow([16.0], 0.5), lambda g: g.ReduceSum([1.0, 3.0])],
)
def test_a_size_may_be_computed_exactly_in_floats(four):
    g = Graph([1, 8])
    rows = g.Reshape("x", g.Concat([-1], g.Cast(four(g), to=INT64), axis=0))
    assert g.load(g.ReduceSum(rows, [1])).outputs == 2


def test_cast_like_follows_the_type_of_a_value_that_was_cast():
    g = Graph([1, 1])
    wide = g.Cast("x", to=DOUBLE)
    model = g.load(g.Cast(g.Mul(wide, g.CastLike(2**24 + 1, wide)), to=FLOAT))
    assert bounds_of(model, [1.0], [1.0], precision="float64") == (2**24 + 1, 2**24 + 1)


@pytest.mark.parametrize(
    "make",
    [
        lambda g, k: g.Max("x", k),
        lambda g, k: g.Clip("x", k, 5.0),
        lambda g, k: g.Neg(g.PRelu("x", k)),
    ],
)
def test_a_computed_parameter_covers_its_exact_value(make):
    g = Graph([1, 1])
    model = g.load(make(g, g.Div(1.0, 3.0)))
    (lower,), (upper,) = bounds_of(model, [-1.0], [-1.0], precision="float64")
    assert lower < 1 / 3 < upper < lower + 1e-7


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("operator", ["Conv", "MaxPool", "AveragePool"])
@pytest.mark.parametrize("over", range(5))
def test_same_padding_is_refused_just_where_onnxruntime_shifts_the_windows(mode, operator, over):
    """The last window leaves `over` pixels."""
    g = Graph([1, 1, 3, 8 + over])
    window = {"kernel_shape": [1, 2], "strides": [1, 6], "auto_pad": mode}
    filters = [np.ones((1, 1, 1, 2))] if operator == "Conv" else []
    source = g.model(g.Relu(g.Sub(getattr(g, operator)("x", *filters, **window), 0.1)))
    first_pixel = np.eye(1, 3 * (8 + over))
    runs = operator != "MaxPool" or not over  # onnxruntime fails on the other max pools.
    if runs and runner(source)(first_pixel)[0, 0] > 0:
        assert agrees(source).outputs == 6
    else:
        with pytest.raises(InputError, match=f"{operator} .*the standard place its windows"):
            load(source)


@pytest.mark.parametrize(
    "make",
    [
        lambda g: g.Squeeze("x", np.zeros(0, int)),
        lambda g: g.Slice("x", [2], [2**63 - 1], [1], [-1]),
    ],
)
def test_other_forms_on_which_runtimes_disagree_are_refused(make):
    g = Graph([1, 4])
    with pytest.raises(InputError, match="onnxruntime and the standard differ"):
        g.load(make(g))


def test_opset_6_gives_prelus_slopes_to_the_channels():
    g = Graph([1, 3, 3], opset=6)
    with pytest.raises(InputError, match=r"PRelu .*slopes of shape \[3\] belong to the channels"):
        g.load(g.PRelu("x", [1.0, 2.0, 3.0]))
    for shape, slopes in [([1, 3], [1.0, 2, 3]), ([1, 3, 1], [[1.0], [2], [3]])]:
        g = Graph(shape, opset=6)
        assert outputs_of(g.load(g.PRelu("x", slopes)), -np.ones((1, 3))).tolist() == [[-1, -2, -3]]


@pytest.mark.parametrize(("opset", "gamma"), [(5, 1.0507), (6, 1.05070102)])
def test_selu_has_the_defaults_of_its_opset(opset, gamma):
    g = Graph([1], opset=opset)
    assert g.load(g.Selu("x")).nodes[1].parameters[1] == np.float32(gamma)


@pytest.mark.parametrize(("opset", "top"), [(10, float(np.finfo(np.float32).max)), (11, 1e300)])
def test_an_old_clip_ends_at_the_greatest_float32(opset, top):
    g = Graph([1], opset=opset, dtype=np.float64)
    assert outputs_of(g.load(g.Clip("x")), [[1e300]]) == top


def test_an_old_model_still_loads():
    g = Graph([1, 2, 4, 4], opset=6)
    scale, shift, mean, spread = g.random(4, 2)
    y = g.Conv("x", g.random(2, 2, 3, 3), pads=[1] * 4)
    y = g.BatchNormalization(y, scale, shift, mean, 1 + spread**2, is_test=1)
    y = g.Flatten(g.AveragePool(g.PRelu(y, [0.1]), kernel_shape=[2, 2]))
    model = g.load(g.Softmax(g.Gemm(y, g.random(18, 3), g.random(1, 3))))
    assert kinds(model) == ["Sparse", "Conv", "Sparse", "Sparse", "LeakyRelu", "Sparse", "Dense"]


def test_an_opset_that_is_not_yet_defined_is_refused_by_node():
    g = Graph([1, 2], opset=onnx.defs.onnx_opset_version() + 100)
    with pytest.raises(InputError, match=r"Relu 'relu0': .*does not define opset"):
        g.load(g.Relu("x"))


def test_in_a_newer_opset_only_changed_operators_are_refused(monkeypatch):
    monkeypatch.setattr(opsets, "NEWEST", 20)
    g = Graph([1, 2], opset=22)
    assert kinds(g.load(g.Relu("x"))) == ["Relu"]
    with pytest.raises(InputError, match="Elu 'elu1': its definition in opset 22"):
        g.load(g.Elu("x"))


def test_two_opsets_at_once_are_refused():
    g = Graph([1, 2, 2], opset=11)
    source = g.model(g.Softmax("x"))
    source.opset_import.append(helper.make_opsetid("ai.onnx", 13))
    with pytest.raises(InputError, match=r"opsets \[11, 13\] at once"):
        load(source)


FLOAT64 = {
    "BatchNormalization": lambda g, x: g.BatchNormalization(x, *(1 + g.random(4, 2) ** 2)),
    "Softmax": lambda g, x: g.Softmax(x),
    "LogSoftmax": lambda g, x: g.LogSoftmax(x, axis=2),
    "MaxPool": lambda g, x: g.MaxPool(x, kernel_shape=[2], strides=[2], auto_pad="SAME_LOWER"),
    "AveragePool": lambda g, x: g.AveragePool(x, kernel_shape=[3], strides=[2], ceil_mode=1),
    "GlobalMaxPool": lambda g, x: g.GlobalMaxPool(x),
    "Pad": lambda g, x: g.Pad(x, [0, 0, -1, 0, 0, 2]),
}


@pytest.mark.parametrize("name", FLOAT64)
def test_a_float64_model_that_onnxruntime_cannot_run_is_its_float32_twin(name):
    def source(kind):
        g = Graph([1, 2, 7], opset=11, dtype=kind)
        return g.model(FLOAT64[name](g, g.Conv("x", g.random(2, 2, 1))))

    points, model = np.random.default_rng(0).normal(size=(3, 14)), load(source(np.float64))
    wanted = outputs_of(agrees(source(np.float32)), points)
    assert "node by node" in model.notes[0]
    np.testing.assert_allclose(outputs_of(model, points), wanted, atol=1e-5)
    np.testing.assert_allclose(model.runtime(points), wanted, atol=1e-5)


@on_x86_linux
@pytest.mark.filterwarnings("ignore:.*its rounding has no bound")
@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_the_callers_floating_point_modes_change_no_weight_and_no_region(name):
    tiny = np.float32([2.0**-140])
    g = Graph([1, 1])
    weight = g.model(g.Mul(g.MatMul("x", tiny[None]), 2.0**120))
    slope = g.model(g.Mul(g.LeakyRelu(g.Neg("x"), alpha=float(tiny[0])), -(2.0**120)))
    folded = g.model(g.Mul(g.Mul("x", g.Mul(2.0**-70, 2.0**-70)), 2.0**120))
    plain = g.model(g.Mul("x", 2.0**120))
    questions = [(weight, [1.0]), (slope, [1.0]), (folded, [1.0]), (plain, tiny)]
    with environment(ENVIRONMENTS[name]):
        found = [eran_driver.load(source).layer_bounds(x, x)[-1] for source, x in questions]
    for bounds in found:
        assert 0 < bounds.lower <= 2.0**-20 <= bounds.upper
