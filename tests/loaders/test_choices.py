"""--input_shape and --output_name."""

import numpy as np
import pytest

from eran_driver.errors import InputError
from eran_driver.loaders import load
from tests.loaders.graphs import Graph, outputs_of, runner

POINTS = np.float32(np.random.default_rng(0).normal(size=(5, 3))).astype(float)


@pytest.fixture
def layers():
    g = Graph([1, 3])
    hidden = g.Relu(g.dense("x", 3, 4))
    logits = g.dense(hidden, 4, 2)
    return g, hidden, logits, g.Softmax(logits)


@pytest.mark.parametrize("places", [[1], [2], [2, 1]])
def test_named_values_are_the_outputs(layers, places):
    g, names = layers[0], [layers[place] for place in places]
    model = load(g.model(layers[3]), output_name=names)
    wanted = runner(g.model(*names))(POINTS)
    np.testing.assert_allclose(outputs_of(model, POINTS), wanted, atol=1e-5)


def test_naming_an_output_leaves_out_what_cannot_be_read(layers):
    g, _, logits, _ = layers
    source = g.model(logits, g.NonZero(logits))
    with pytest.raises(InputError, match="NonZero"):
        load(source)
    assert load(source, output_name=logits).outputs == 2


def test_a_misspelt_name_draws_the_right_one(layers):
    g, hidden, _, end = layers
    with pytest.raises(InputError, match=f"no value named 'Relu1_0'; it has '{hidden}'"):
        load(g.model(end), output_name="Relu1_0")


@pytest.mark.parametrize("stated", [["n", 2, "h", "w"], [1, "c", "h", "w"], None])
def test_a_given_shape_settles_what_the_data_cannot(stated):
    g = Graph(stated)
    source = g.model(g.MaxPool("x", kernel_shape=[2, 2]))
    model = load(source, input_shape=(2, 3, 5))
    assert (model.input_shape, model.outputs, model.notes) == ((2, 3, 5), 16, ())
    if stated:
        assert load(source, input_shape=(1, 2, 3, 5)).input_shape == (2, 3, 5)


@pytest.mark.parametrize("shape", [(3, 3, 5), (2, 15), (1, 1, 2, 3, 5)])
def test_a_shape_that_contradicts_the_file_is_refused(shape):
    g = Graph(["n", 2, "h", "w"])
    with pytest.raises(InputError, match=r"\[\?, 2, \?, \?\], which --input_shape"):
        load(g.model(g.Relu("x")), input_shape=shape)


def test_an_input_of_unknown_rank_is_a_row_of_the_data():
    g = Graph(None)
    source = g.model(g.MatMul("x", g.random(3, 2)))
    assert load(source, 3).notes == (
        "the input's unknown shape is taken as [1, 3], to fit the data",
    )
    with pytest.raises(InputError, match="--input_shape"):
        load(source)
