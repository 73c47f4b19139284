"""Layouts, normalisation and the softmax tail."""

from fractions import Fraction

import gmpy2
import numpy as np
import pytest

from eran_driver.errors import InputError
from eran_driver.loaders import load
from eran_driver.tail import Tail
from tests.loaders.graphs import Graph, agrees, bounds_of, outputs_of


def convolved(g, image):
    return g.Conv(image, g.random(2, 3, 3, 3))


def channels_first(g, image):
    return g.Transpose(image, perm=[0, 3, 1, 2])


@pytest.mark.parametrize(
    ("shape", "make", "layout", "planar"),
    [
        ([1, 3, 4, 4], lambda g: convolved(g, "x"), "channels_first", True),
        ([1, 3, 4, 4], lambda g: g.dense(g.Flatten("x"), 48, 2), "channels_first", True),
        ([1, 4, 4, 3], lambda g: g.dense(g.Flatten("x"), 48, 2), "channels_last", False),
        ([1, 3, 3, 3], lambda g: convolved(g, channels_first(g, "x")), "channels_last", False),
        ([1, 48], lambda g: g.dense("x", 48, 2), "flat", True),
        ([1, 48, 1, 1], lambda g: g.Flatten("x"), "flat", True),
        ([1, 16, 3], lambda g: g.Flatten("x"), "channels_last", False),
        (
            [1, 4, 4, 3],
            lambda g: g.Conv(
                g.SpaceToDepth(channels_first(g, "x"), blocksize=2), g.random(2, 12, 1, 1)
            ),
            "channels_last",
            False,
        ),
        ([1, 48], lambda g: convolved(g, g.Reshape("x", [1, 3, 4, 4])), "channels_first", True),
        (
            [48],
            lambda g: convolved(g, channels_first(g, g.Reshape(g.Mul("x", 2.0), [1, 4, 4, 3]))),
            "channels_last",
            False,
        ),
    ],
)
def test_the_layout_is_the_one_that_the_network_reads(shape, make, layout, planar):
    """ERAN permutes the second twice, and transposes a flat input that is reshaped."""
    g = Graph(shape)
    model = agrees(g.model(make(g)))
    assert (model.layout, model.planar) == (layout, planar)


CHANNELS = np.array([0.25, 0.5, 2.0]).reshape(3, 1, 1)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda g: g.Div(g.Sub("x", 0.5), 0.25), ((0.5,), (0.25,))),
        (lambda g: g.Sub(g.Div("x", 0.25), 0.5), ((0.125,), (0.25,))),
        (lambda g: g.Mul(g.Add("x", CHANNELS), 2.0), ((-0.25, -0.5, -2), (0.5, 0.5, 0.5))),
        (lambda g: g.Div(g.Sub("x", 0.0), 1.0), ((0,), (1,))),
        (lambda g: g.Div("x", 4.0), ((0,), (4,))),
        (lambda g: g.Sub("x", 0.5), ((0.5,), (1,))),
        (lambda g: g.Sub("x", 0.0), None),
        (lambda g: g.Div(g.Sub(g.Relu("x"), 0.5), 0.25), None),
        (lambda g: g.Add(g.Mul("x", 2.0), g.Tanh("x")), None),
        (lambda g: g.BatchNormalization("x", *np.ones((4, 3))), None),
    ],
)
def test_a_graph_reports_its_own_normalisation(make, expected):
    """ERAN swaps a Div and a Sub, and crashes on either alone."""
    g = Graph([1, 3, 4, 4])
    own = agrees(g.model(convolved(g, make(g)))).own_normalisation
    assert (own and (own.mean, own.std)) == expected


@pytest.mark.parametrize(
    "make",
    [
        lambda g: g.BatchNormalization("x", *np.abs(g.random(4, 2))),
        lambda g: g.Concat(g.Relu("x"), g.Tanh("x"), axis=1),
        lambda g: g.Conv("x", g.random(2, 1, 2, 2), dilations=[2, 3], group=2),
        lambda g: g.Conv("x", g.random(1, 2, 4, 4), strides=[2, 2], auto_pad="SAME_UPPER"),
        lambda g: g.LeakyRelu("x", alpha=0.3),
        lambda g: g.Mul(g.Relu("x"), 3.0),
        lambda g: g.MaxPool(g.Pad("x", [0, 0, 1, 1] * 2), kernel_shape=[2, 2]),
    ],
)
def test_layers_that_eran_skips_or_misreads(make):
    g = Graph([1, 2, 7, 7])
    agrees(g.model(make(g)))


def test_neurons_are_counted_and_layers_named():
    g = Graph([1, 1, 6, 6])
    pooled = g.MaxPool(g.Relu(g.Conv("x", g.random(2, 1, 3, 3))), kernel_shape=[2, 2])
    model = g.load(g.dense(g.Flatten(pooled), 18, 3))
    assert (model.neurons, model.input_shape, model.convolutional) == (32 + 18, (1, 6, 6), True)
    assert model.names == ("x", "conv0", "relu1", "maxpool2", "gemm4")


@pytest.mark.parametrize(("shape", "axis"), [([1, 3, 4, 4], 1), ([1, 4, 4, 3], 3)])
def test_normalising_is_exact_and_follows_the_channels(shape, axis):
    g = Graph(shape)
    mean, std = [Fraction("0.1"), Fraction("0.7"), 0.3], [Fraction("0.3"), 7.0, Fraction(-1, 9)]
    model = g.load(g.Identity("x")).normalised(mean, std)
    point = np.random.default_rng(0).choice([0.1, 0.7, 0.3, 1e9], 48)
    exact = [
        (Fraction(value) - Fraction(mean[channel])) / Fraction(std[channel])
        for value, channel in zip(point, np.indices(shape)[axis].ravel(), strict=True)
    ]
    lower, upper = bounds_of(model, point, point, precision="float64")
    assert all(Fraction(a) <= x <= Fraction(b) for a, x, b in zip(lower, exact, upper, strict=True))
    assert (upper - lower <= 1e-12 * (1 + np.abs(upper))).all()
    assert np.allclose(model.runtime(point[None])[0], upper, atol=1e-9)


@pytest.mark.parametrize(
    ("mean", "std"), [([0], [0]), ([np.nan], [1]), ([0], [np.inf]), ([0, 0], [1]), ([], [1])]
)
def test_a_bad_normalisation_is_refused(mean, std):
    g = Graph([1, 3, 4, 4])
    with pytest.raises(InputError, match=r"mean|std"):
        g.load(g.Relu("x")).normalised(mean, std)


@pytest.mark.parametrize("opset", [11, 13])
def test_a_tail_keeps_its_groups_through_moves(opset):
    g = Graph([2, 3, 2], opset)
    source = g.model(g.Transpose(g.Log(g.Softmax(g.Tanh("x"), axis=1))))
    tail = agrees(source).tail
    assert (tail.name, tail.groups.shape) == ("LogSoftmax", (2, 6) if opset == 11 else (4, 3))


@pytest.mark.parametrize("name", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1, 30, 1e4])
def test_the_bounds_of_a_tail_are_its_exact_range(name, scale):
    low, high = np.sort(np.random.default_rng(0).normal(size=(2, 5)) * scale, axis=0)
    least, most = Tail(name, np.arange(5)[None]).bounds(low, high)
    with gmpy2.context(precision=1500):
        for i in range(5):
            for own, rivals, bound, side in ((low, high, least, 1), (high, low, most, -1)):
                others = sum(gmpy2.exp(gmpy2.mpfr(z) - own[i]) for z in np.delete(rivals, i))
                exact = 1 / (1 + others) if name == "Softmax" else -gmpy2.log1p(others)
                assert 0 <= side * (exact - bound[i]) <= 1e-12 * (1 + abs(exact))


def test_unbounded_logits_give_the_whole_range():
    least, most = Tail("Softmax", np.arange(2)[None]).bounds([-np.inf, 0], [np.inf, 0])
    assert least.tolist() == [0, 0] and most.tolist() == [1, 1]


def test_several_outputs_are_joined_with_a_note():
    g = Graph([1, 2])
    model = load(g.model(g.Relu("x"), g.Neg("x")))
    assert outputs_of(model, [[1.0, -2.0]]).tolist() == [[1, 0, -1, 2]]
    assert "flattened and joined" in model.notes[0]
