"""Several inputs, integer inputs, and inputs that are cast to an index."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper

import eran_driver
from eran_driver import Settings
from eran_driver.errors import InputError
from eran_driver.loaders import load
from tests.loaders.graphs import Graph, bounds_of, outputs_of, runner

INT64 = TensorProto.INT64
TABLE = np.array([[1.0, 2.0], [3.0, -1.0], [0.5, 0.25], [-7.0, 4.0], [2.0, 2.0]])
COMPLETE = Settings(complete=True, threads=1, timeout=60)


def with_inputs(g, output, **inputs):
    """`inputs` gives the type and shape of each, in the file's order."""
    source = g.model(output)
    del source.graph.input[:]
    source.graph.input.extend(helper.make_tensor_value_info(k, *v) for k, v in inputs.items())
    return source


def test_inputs_are_joined_in_the_order_of_the_file_used_or_not():
    g = Graph([1, 2])
    inputs = {"b": (1, ["N", 1]), "spare": (1, [2]), "a": (1, ["N", 2])}
    model = load(with_inputs(g, g.Sub("a", "b"), **inputs))
    point = np.array([[1.0, 9, 9, 20, 300]])
    assert outputs_of(model, point).tolist() == model.runtime(point).tolist() == [[19, 299]]
    assert "(b, spare, a) are flattened" in model.notes[0]


def test_a_lone_input_that_is_read_is_the_only_one_unless_the_data_has_all():
    g = Graph([1, 2])
    source = with_inputs(g, g.Relu("x"), spare=(1, [3]), x=(1, [1, 2]))
    assert (load(source).inputs, load(source, 5).inputs) == (2, 5)


def test_the_data_settles_the_open_axes_of_several_inputs():
    g = Graph([1, 2])
    inputs = {"a": (1, ["N", "T"]), "c": (1, [1]), "b": (1, ["N", "T"])}
    assert load(with_inputs(g, g.Sum("a", "b", "c"), **inputs), 7).outputs == 3


def embedding():
    g = Graph([1, 2])
    y = g.ReduceSum(g.Mul(g.Gather(TABLE, "tokens"), "x"), [1, 2], keepdims=0)
    with pytest.warns(UserWarning, match="flattened and joined"):
        return eran_driver.load(with_inputs(g, y, tokens=(INT64, [1, 2]), x=(1, [1, 2])))


@pytest.mark.parametrize("arithmetic", ["real", "float32"])
def test_tokens_are_enumerated(arithmetic):
    """The least is -7 - 7, from token 3 twice. Tokens up to 2 give 1, whatever lies between."""
    network, settings = embedding(), Settings(complete=True, arithmetic=arithmetic, threads=1)
    found = network.verify([0, 0, 1, 0], [4, 4, 1, 0], [[([1], 13.9)]], settings)
    assert found.verdict == "unsafe" and found.counterexample.tolist() == [3, 3, 1, 0]
    for upper, least in ((4, -14.01), (2.9, 0.99)):
        found = network.verify([-0.9, 0, 1, 0], [upper, upper, 1, 0], [[([1], -least)]], settings)
        assert found.verdict == "verified"


def test_an_index_that_may_leave_its_table_gives_unknown():
    found = embedding().verify([0, 0, 1, 0], [5, 0, 1, 0], [[([1], 100.0)]], COMPLETE)
    assert found.verdict == "unknown" and "gather0, from -5 to 4" in found.note


def test_integer_arithmetic_is_undefined_where_it_would_wrap():
    g = Graph([1])
    model = load(with_inputs(g, g.Cast(g.Add("x", np.uint8([200])), to=1), x=(2, [1])))
    np.testing.assert_allclose(bounds_of(model, [0], [55]), [[200], [255]], rtol=1e-6)
    assert bounds_of(model, [0], [56])[1] == np.inf


def position(g, place):
    return g.Cast(g.Slice("x", [place], [place + 1]), to=INT64)


def image(g):
    return g.Reshape(g.Slice("x", [2], [18]), [4, 4])


def window(g):
    starts = g.Concat(position(g, 0), position(g, 1), axis=0)
    return g.Slice(image(g), starts, g.Add(starts, 2))


def patch(g):
    """image * mask, where mask[i : i + 2, j : j + 1] = 0, as PyTorch exports that."""
    i, j = position(g, 0), position(g, 1)
    rows = g.Reshape(g.Slice(np.arange(4), i, g.Add(i, 2)), [-1, 1])
    columns = g.Slice(np.arange(4), j, g.Add(j, 1))
    shape = g.Shape(g.Add(rows, columns))
    places = g.Concat(*(g.Unsqueeze(g.Expand(v, shape), [-1]) for v in (rows, columns)), axis=-1)
    return g.Mul(image(g), g.ScatterND(np.ones((4, 4)), places, g.Expand(0.0, shape)))


def row(g):
    return g.Gather(image(g), g.Sub(position(g, 0), position(g, 1)), axis=1)


def best(g):
    place = g.ArgMax(g.Round(image(g)), axis=1, select_last_index=1)
    return g.Where(g.GreaterOrEqual(place, position(g, 0)), image(g), g.Cast(position(g, 1), to=1))


@pytest.mark.parametrize(("make", "most"), [(window, 2), (patch, 3), (row, 3), (best, 3)])
def test_every_position_gives_the_values_of_the_runtime(make, most):
    g = Graph([18])
    source = g.model(make(g))
    model, pixels = load(source), np.float32(g.random(16))
    assert model.index_inputs.tolist() == [0, 1] and model.notes == ()
    places = itertools.product(np.arange(most + 1) + 0.75, repeat=2)
    points = np.array([[*pair, *pixels] for pair in places])
    theirs = runner(source)(points)
    np.testing.assert_allclose(outputs_of(model, points), theirs, atol=1e-12)
    for point, values in zip(points, theirs, strict=True):
        lower, upper = bounds_of(model, point, point)
        assert (lower <= values).all() and (values <= upper).all() and (upper - lower < 1e-4).all()


@pytest.mark.parametrize("start", [-1, 3, 5])
def test_a_window_that_is_not_enumerated_or_is_cut_short_has_no_bounds(start):
    g = Graph([18])
    point = [start] + [0] * 17
    assert np.isinf(bounds_of(g.load(window(g)), point, point)).all()


def test_an_input_that_is_also_read_as_a_real_number_is_no_index():
    g = Graph([3])
    y = g.Add(g.Gather(TABLE, g.Cast("x", to=INT64)), g.Slice("x", [1], [2]))
    assert g.load(y).index_inputs.tolist() == [0, 2]


def test_too_many_positions_are_refused():
    g = Graph([2 + 200 * 200])
    starts = g.Cast(g.Slice("x", [0], [2]), to=INT64)
    y = g.Slice(g.Reshape(g.Slice("x", [2], [10**6]), [200, 200]), starts, g.Add(starts, 2))
    with pytest.raises(InputError, match=r"Slice.*joint values of its indices are past the limit"):
        g.load(y)
