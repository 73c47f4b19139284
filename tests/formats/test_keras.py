"""Keras models in memory, in .keras and .h5 files, and as SavedModel."""

import re
import subprocess
import sys
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from elina_ext import graph
from eran_driver.errors import InputError
from eran_driver.loaders import limits, load
from eran_driver.loaders.check import check
from tests.formats.agreement import assert_agrees
from tests.loaders.test_exactness import altered

CASES = Path(__file__).parents[1] / "data/cases"
SHAPE = (6, 5, 4)


def shaken(model):
    """With weights far from their defaults. Variances stay positive."""
    random = np.random.default_rng(1)
    model.set_weights([w + random.uniform(-0.5, 0.5, w.shape) for w in model.get_weights()])
    return model


def chain(*steps, shape=SHAPE):
    return shaken(keras.Sequential([keras.Input(shape), *steps]))


@pytest.fixture(scope="module")
def residual():
    image = keras.Input(SHAPE)
    x = layers.Normalization(mean=[1, 2, 3, 4], variance=[4, 1, 9, 2])(image)
    x = layers.BatchNormalization()(layers.Conv2D(4, 3, 2, "same", activation="elu")(x))
    x = layers.Add()([x, layers.DepthwiseConv2D(2, padding="same", activation="silu")(x)])
    x = layers.Dropout(0.5)(layers.Flatten()(layers.MaxPooling2D(padding="same")(x)))
    return shaken(keras.Model(image, layers.Dense(3, "softmax")(layers.Dense(5, "gelu")(x))))


@pytest.mark.parametrize(
    ("activation", "name"),
    [
        ("relu", "Relu"),
        ("elu", "Elu"),
        ("selu", "Selu"),
        ("celu", "(Celu|Elu)"),
        ("gelu", "Gelu"),
        (lambda x: keras.activations.gelu(x, approximate=True), "GeluTanh"),
        ("silu", "Silu"),
        ("mish", "Mish"),
        ("softplus", "Softplus"),
        ("sigmoid", "Sigmoid"),
        ("tanh", "Tanh"),
        ("relu6", "Clip"),
        ("hard_tanh", "Clip"),
        ("hard_sigmoid", "Clip"),
        ("hard_silu", "HardSwish"),
        (layers.ELU(0.5), "Elu"),
        (layers.LeakyReLU(0.3), "LeakyRelu"),
        (layers.PReLU(shared_axes=[1]), "LeakyRelu"),
        (layers.ReLU(2.0), "Clip"),
    ],
)
def test_an_activation_becomes_one_node(activation, name):
    source = (
        chain(layers.Activation(activation))
        if not isinstance(activation, layers.Layer)
        else chain(activation)
    )
    model = load(source)
    (found,) = (node.name for node in model.nodes if isinstance(node, graph.Activation))
    assert re.match(name, found)
    assert_agrees(model, source, SHAPE)


@pytest.mark.parametrize(
    "make",
    [
        lambda: [layers.Conv2D(4, 2, groups=2), layers.SeparableConv2D(2, 2, depth_multiplier=2)],
        lambda: [layers.DepthwiseConv2D(2, dilation_rate=(2, 3), padding="same"), layers.Dense(2)],
        lambda: [
            layers.ZeroPadding2D(((1, 0), (0, 2))),
            layers.UpSampling2D((2, 1)),
            layers.Cropping2D(1),
            layers.AveragePooling2D(3, padding="same"),
            layers.GlobalMaxPooling2D(),
        ],
        lambda: [
            layers.Reshape((-1, 4)),
            layers.Conv1D(3, 2, dilation_rate=2, padding="causal", activation="relu"),
            layers.MaxPooling1D(3),
            layers.Permute((2, 1)),
            layers.GlobalAveragePooling1D(),
            layers.Activation("log_softmax"),
        ],
        lambda: [layers.RandomFlip(), layers.ReLU(3.0, 0.1), layers.Softmax(axis=1)],
    ],
)
def test_layers_compute_what_keras_does(make):
    source = chain(*make())
    assert_agrees(load(source), lambda x: source(x, training=False), SHAPE)


def test_operations_and_nested_compiled_models_survive_saving(tmp_path):
    inner = chain(layers.Dense(4, kernel_regularizer="l2", kernel_constraint="max_norm"))
    inner.compile("adam", keras.losses.MeanSquaredError(), metrics=[keras.metrics.Accuracy()])
    x = keras.Input(SHAPE)
    source = keras.Model(x, keras.ops.relu(inner(x) + 2 * x)[:, 1:, ..., 0])
    source.save(tmp_path / "net.keras")
    assert_agrees(load(tmp_path / "net.keras"), source, SHAPE)


def test_rescaling_is_the_models_own_normalisation():
    model = load(chain(layers.Rescaling(4, -1), layers.Conv2D(1, 2)))
    assert (model.own_normalisation.mean, model.own_normalisation.std) == ((0.25,), (0.25,))
    assert (model.layout, model.input_shape) == ("channels_last", SHAPE)


@pytest.mark.parametrize("name", ["net.keras", "net.h5"])
def test_a_saved_file_is_the_model(residual, tmp_path, name):
    residual.save(tmp_path / name)
    assert_agrees(load(tmp_path / name), residual, SHAPE)


def test_a_saved_model_is_the_model(residual, tmp_path):
    residual.export(tmp_path, verbose=False)
    for path in (tmp_path, tmp_path / "saved_model.pb"):
        assert_agrees(load(path), residual, SHAPE)


def test_variables_of_one_name_are_told_apart(tmp_path):
    module = tf.Module()
    module.b, module.a = tf.Variable([2.0, 3.0], name="w"), tf.Variable([10.0, 20.0], name="w")
    signature = [tf.TensorSpec([None, 2])]
    module.f = tf.function(lambda x: x * module.b + module.a, input_signature=signature)
    tf.saved_model.save(module, str(tmp_path / "pure"))
    assert load(tmp_path / "pure").network.evaluate([[1, 1]]).tolist() == [[12, 23]]

    def counting(x):
        module.a.assign_add([1.0, 1.0])
        return x + module.a

    module.f = tf.function(counting, input_signature=signature, autograph=False)
    tf.saved_model.save(module, str(tmp_path / "stateful"))
    with pytest.raises(InputError, match="AssignAddVariableOp"):
        load(tmp_path / "stateful")


def test_a_subclassed_model_loads_once_it_has_been_called():
    class Twice(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(3, "tanh")

        def call(self, x):
            return self.dense(self.dense(x))

    source = Twice()
    with pytest.raises(InputError, match="no fixed shape"):
        load(source)
    source(np.zeros((8, 3), np.float32))
    assert_agrees(load(source), source, (3,))


@pytest.mark.parametrize("name", ["net.keras", "net.h5"])
def test_code_in_a_file_is_refused_by_name_and_never_run(tmp_path, name):
    def marking(x, path):
        open(path, "w").close()
        return x

    mark = tmp_path / "ran"
    code = (
        layers.Lambda(lambda x: x, name="a"),
        layers.Lambda(marking, arguments={"path": str(mark)}),
    )
    chain(keras.Sequential(code), layers.RandomCrop(2, 2)).save(tmp_path / name)
    mark.unlink()
    with pytest.raises(InputError, match=r"Lambda \('a'\), Lambda .*, RandomCrop"):
        load(tmp_path / name)
    assert not mark.exists()


def test_files_that_hold_no_model_are_refused(residual, tmp_path, monkeypatch):
    residual.save_weights(tmp_path / "a.weights.h5")
    (tmp_path / "cut.keras").write_bytes((CASES / "keras_cnn_softmax.keras").read_bytes()[:999])
    for name, message in [("a.weights.h5", "weights alone"), ("cut.keras", "neither a Keras")]:
        with pytest.raises(InputError, match=f"{name}: .*{message}"):
            load(tmp_path / name)
    monkeypatch.setattr(limits, "FILE_BYTES", 999)
    with pytest.raises(InputError, match="past the limit of 999"):
        load(CASES / "keras_cnn_softmax.keras")


def test_compressed_weights_count_at_their_full_size(residual, tmp_path):
    residual.save(tmp_path / "net.h5")
    with h5py.File(tmp_path / "net.h5", "a") as file:
        file.create_dataset("model_weights/more", (2**30,), "f4", compression="gzip")
    with pytest.raises(InputError, match="once decompressed"):
        load(tmp_path / "net.h5")


def test_the_keras_case_is_its_onnx_twin():
    model, twin = (load(CASES / f"keras_cnn_softmax.{kind}") for kind in ("keras", "onnx"))
    assert_agrees(model, lambda x: twin.runtime(x.reshape(1, -1)), model.input_shape)


def test_loading_prints_nothing():
    paths = [CASES / "keras_cnn_softmax.keras", CASES.parent / "samples/ckpt/mnist_relu.meta"]
    code = "import sys; from eran_driver.loaders import load; [*map(load, sys.argv[1:])]"
    done = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""


def test_keras_shows_the_values_behind_a_dead_relu(tmp_path):
    source = chain(layers.Dense(3), layers.Rescaling(1, -1e9), layers.ReLU(), shape=(3,))
    source.export(tmp_path, verbose=False)
    for model in (load(source), load(tmp_path)):
        wrong = altered(model, graph.Dense, lambda node: {"weights": node.weights[:, ::-1]})
        with pytest.raises(InputError, match=r"disagrees with its runtime.* value \d of"):
            check(wrong)


def test_a_shape_and_an_output_may_be_chosen(tmp_path):
    steps = keras.Input((None, 2))
    hidden = layers.GlobalAveragePooling1D(name="pooled")(layers.Dense(3, "relu")(steps))
    ends = {"first": layers.Dense(2)(hidden), "second": layers.Dense(4)(hidden)}
    model = shaken(keras.Model(steps, ends))
    with pytest.raises(InputError, match="2 outputs; choose one with --output_name"):
        load(model, input_shape=(5, 2))
    found = load(model, input_shape=(5, 2), output_name="pooled")
    assert_agrees(found, keras.Model(steps, hidden), (5, 2))
    model.export(tmp_path, verbose=False)
    found = load(tmp_path, input_shape=(5, 2), output_name="second")
    assert_agrees(found, lambda x: model(x)["second"], (5, 2))
