"""Recurrent, attention, normalisation and resampling layers, and several inputs, from Keras."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from eran_driver.errors import InputError
from eran_driver.loaders import load
from tests.formats.agreement import assert_agrees
from tests.formats.test_keras import shaken
from tests.loaders.graphs import bounds_of, outputs_of

STEPS, IMAGE = (3, 4), (4, 5, 2)


def built(function, shape=STEPS):
    x = keras.Input(shape)
    return shaken(keras.Model(x, function(x)))


def recurrent(x):
    x = layers.Bidirectional(layers.LSTM(2, return_sequences=True))(x)
    start = layers.SimpleRNN(2, go_backwards=True)(x)
    return layers.GRU(2)(layers.TimeDistributed(layers.Dense(2))(x), initial_state=start)


def transformer(x):
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 2)(x, x))
    gated = layers.Multiply()([x, layers.Dense(4, "sigmoid")(x)])
    return layers.Dot(2, normalize=True)([layers.RMSNormalization()(x), gated])


def generator(x):
    x = layers.GroupNormalization(2)(layers.Conv2DTranspose(4, 3, 2, "same")(x))
    x = layers.UpSampling2D((1, 2), interpolation="bilinear")(layers.Resizing(3, 4, "nearest")(x))
    x = layers.Conv3DTranspose(1, 2, 2)(layers.Reshape((3, 2, 4, 4))(x))
    return layers.MaxPooling3D(2)(layers.Conv3D(2, 2)(x))


@pytest.mark.parametrize(
    ("function", "shape"), [(recurrent, STEPS), (transformer, STEPS), (generator, IMAGE)]
)
def test_a_file_and_a_saved_model_compute_what_keras_does(tmp_path, function, shape):
    source = built(function, shape)
    source.save(tmp_path / "net.keras")
    source.export(tmp_path / "folder")
    run = tf.function(source, autograph=False)
    for name in ("net.keras", "folder"):
        assert_agrees(load(tmp_path / name), run, shape)


def test_a_causal_mask_hides_later_steps():
    source = built(lambda x: layers.MultiHeadAttention(1, 2)(x, x, use_causal_mask=True))
    point, reach = np.linspace(-1, 1, 12), np.repeat([0, 0, 0.5], 4)
    lower, upper = bounds_of(load(source), point - reach, point + reach)
    theirs = np.ravel(source(point.reshape(1, *STEPS)))
    assert (lower < theirs + 1e-5).all() and (theirs - 1e-5 < upper).all()
    assert (upper - lower)[:8].max() < 1e-3 < (upper - lower)[8:].min()


SCALE, SHIFT = np.float32([1, -2, 0.5, 1]), np.float32([0, 1, -1, 2])


def average(x):
    return tf.reduce_mean(x, -1, keepdims=True)


def moments_by_squares(x):
    factor = tf.math.rsqrt(average(tf.square(x)) - tf.square(mean := average(x)) + 0.5) * SCALE
    return x * factor + (-mean * factor + SHIFT)


def fused(x):
    rows, ones = tf.reshape(tf.transpose(x, [0, 2, 1]), [1, 4, 1, 3]), tf.ones(3)
    found, *_ = tf.compat.v1.nn.fused_batch_norm(rows, ones, 0 * np.ones(3, np.float32))
    return tf.transpose(found[:, :, 0], [0, 2, 1]) * SCALE + SHIFT


NORMS = {
    "keras": lambda x: NORM(x) * SCALE + SHIFT,
    "tensorflow": lambda x: tf.nn.batch_normalization(
        x, *tf.nn.moments(x, -1, keepdims=True), SHIFT, SCALE, 1e-3
    ),
    "squares": moments_by_squares,
    "fused": fused,
}
NORM = layers.LayerNormalization()
NORM.build((None, *STEPS))


def wrapped(function):
    class Wrapper(layers.Layer):
        def call(self, x):
            return function(x)

        def compute_output_shape(self, shape):
            return shape

    return keras.Sequential([keras.Input(STEPS), Wrapper()])


@pytest.mark.parametrize("name", NORMS)
def test_each_spelling_of_a_layer_norm_keeps_its_range_and_its_float32_guarantee(name):
    source = wrapped(NORMS[name])
    model = load(source)
    assert_agrees(model, source, STEPS)
    lower, upper = bounds_of(model, np.full(12, -1e3), np.full(12, 1e3))
    assert (upper - lower <= 3.47 * np.tile(np.abs(SCALE), 3)).all()
    for offset in (10, 1e3, 1e5):  # Here the spellings lose digits in different ways.
        point = np.float32(offset + np.random.default_rng(0).normal(size=12))
        lower, upper = bounds_of(model, point, point, float32_runtime=True)
        theirs = np.ravel(source(point.reshape(1, *STEPS)))
        assert (((lower <= theirs) & (theirs <= upper)) | (upper - lower == np.inf)).all()
        assert offset > 10 or (upper - lower).max() < 0.5


@pytest.mark.parametrize("change", ["sign", "mean", "axis", "factor"])
def test_what_only_resembles_a_layer_norm_keeps_its_own_meaning(change):
    def function(x):
        mean, variance = tf.nn.moments(x, -1, keepdims=True)
        factor = tf.math.rsqrt(variance + 0.5) * SCALE
        mean = {"mean": average(x * 2), "axis": tf.reduce_mean(x, 1, True)}.get(change, mean)
        offset = mean * (factor * 2 if change == "factor" else factor)
        return x * factor + (SHIFT + offset if change == "sign" else SHIFT - offset)

    assert_agrees(load(wrapped(function)), function, STEPS)


@pytest.mark.parametrize("name", ["net.keras", "folder"])
def test_several_inputs_of_which_one_holds_indices(tmp_path, name):
    inputs = {
        "x_9": keras.Input((2,), name="x_9"),
        "x_10": keras.Input((1,), 1, "int32", name="x_10"),
    }
    looked_up = layers.Flatten()(layers.Embedding(5, 2)(inputs["x_10"]))
    given = inputs if name == "folder" else [*inputs.values()]
    source = shaken(keras.Model(given, layers.Subtract()([inputs["x_9"], looked_up])))
    (source.export if name == "folder" else source.save)(tmp_path / name)
    model = load(tmp_path / name)
    assert model.integer_inputs.tolist() == [2]
    (table,) = source.get_weights()
    np.testing.assert_allclose(outputs_of(model, [[0.5, 7, 3]])[0], [0.5, 7] - table[3])


def test_a_dictionary_of_inputs_follows_the_models_own_order():
    inputs = {name: keras.Input((1,), name=name) for name in "ba"}
    model = load(keras.Model(inputs, inputs["a"] - 2 * inputs["b"]))
    assert "(a, b)" in model.notes[0] and outputs_of(model, [[1, 10]]).tolist() == [[-19]]


@pytest.mark.parametrize(
    ("layer", "name", "cause"),
    [
        (lambda: layers.UnitNormalization([1, 2]), "net.h5", "forgets the axes"),
        (lambda: layers.SimpleRNN(2, stateful=True), "net.keras", "AssignVariableOp"),
    ],
)
def test_a_layer_that_its_file_does_not_settle_is_refused(tmp_path, layer, name, cause):
    keras.Sequential([keras.Input(STEPS, batch_size=1), layer()]).save(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        load(tmp_path / name)
