"""Frozen graphs and checkpoints."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.saved_model import builder_impl

from elina_ext import graph
from elina_ext.core import Options
from eran_driver.errors import InputError
from eran_driver.loaders import load
from tests.formats.agreement import assert_agrees

v1, raw = tf.compat.v1, tf.raw_ops
SAMPLES = Path(__file__).parents[1] / "data/samples"
SHAPE = (7, 6, 4)


def weights(*shape):
    return np.random.default_rng(shape).normal(0, 0.5, shape).astype(np.float32)


def batch_norm(x, **how):
    scale, shift, mean, variance = weights(4, 4)
    return v1.nn.fused_batch_norm(x, scale, shift, mean, variance**2, **how)[0]


@pytest.fixture
def frozen(tmp_path):
    def frozen(function, shape=(None, *SHAPE), dtype=tf.float32):
        with tf.Graph().as_default() as made:
            tf.identity(function(v1.placeholder(dtype, shape, "x")), "y")
        (tmp_path / "net.pb").write_bytes(made.as_graph_def().SerializeToString())
        return load(tmp_path / "net.pb")

    return frozen


OPERATIONS = {
    "conv same": lambda x: tf.nn.conv2d(x, weights(4, 3, 4, 2), (2, 2), "SAME"),
    "conv explicit": lambda x: tf.nn.conv2d(
        x, weights(2, 3, 4, 2), (1, 2), [[0, 0], [1, 0], [0, 2], [0, 0]]
    ),
    "conv dilated": lambda x: tf.nn.conv2d(x, weights(2, 2, 4, 2), 1, "SAME", dilations=(3, 2)),
    "depthwise": lambda x: tf.nn.depthwise_conv2d(x, weights(3, 2, 4, 2), [1, 2, 2, 1], "SAME"),
    "diagonals": lambda x: tf.linalg.diag(x[:, 0] @ tf.eye(4), padding_value=2.0),
    "max pool": lambda x: tf.nn.max_pool2d(x, (3, 2), (2, 1), "SAME"),
    "average pool": lambda x: tf.nn.avg_pool2d(x, (2, 3), (2, 2), "SAME"),
    "batch norm": lambda x: batch_norm(x, is_training=False, epsilon=0.01),
    "planar bias": lambda x: tf.nn.bias_add(x, weights(7), "NCHW"),
    "matmul": lambda x: tf.matmul(weights(8, 3), tf.reshape(x, [21, 8]), True, True),
    "batch matmul": lambda x: tf.matmul(x, weights(7, 6, 2), adjoint_a=True),
    "arithmetic": lambda x: tf.add_n([2 - x / weights(4), -x * weights(6, 1), raw.Add(x=x, y=1.0)]),
    "constants": lambda x: x * tf.math.rsqrt(tf.square(weights(4)) + tf.fill([4], 2.0)),
    "extremes": lambda x: tf.minimum(tf.maximum(x, x[..., ::-1]), weights(4)),
    "clip": lambda x: raw.ClipByValue(t=x, clip_value_min=-1.0, clip_value_max=2.0),
    "sign and abs": lambda x: tf.sign(x) + tf.abs(x),
    "leaky relu": lambda x: tf.nn.leaky_relu(x, 0.3),
    "select": lambda x: v1.where(x < 0, 0.25 * x, x),
    "gelu by erf": lambda x: x * (0.5 * (1 + tf.math.erf(x / tf.sqrt(2.0)))),
    "reductions": lambda x: (
        tf.reduce_mean(x, [1, 2]) + tf.reduce_max(tf.reduce_sum(x, 1), -2) - tf.reduce_min(x)
    ),
    "pads": lambda x: tf.pad(
        tf.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], constant_values=3.0), [[0, 1]] * 4, "SYMMETRIC"
    ),
    "reflection": lambda x: tf.pad(x, [[0, 0], [2, 1], [0, 1], [0, 0]], "REFLECT"),
    "slices": lambda x: tf.slice(x[0, None, 5:1:-2, ..., 1:], [0, 1, 2, 0], [1, -1, 3, 2]),
    "splits": lambda x: tf.concat(tf.split(x, [1, -1, 2], 2)[::-1] + tf.split(x, 3, -2)[1:], 2),
    "stacks": lambda x: tf.stack(tf.unstack(tf.gather(x, [3, 0, 3], axis=2), axis=-1)[1:], 1),
    "moves": lambda x: tf.tile(tf.reverse(tf.transpose(x, [0, 3, 1, 2]), [2]), [1, 2, 1, 1]),
    "broadcast": lambda x: tf.broadcast_to(tf.squeeze(x[:, :1], 1), [2, 6, 4]),
    "dynamic shape": lambda x: tf.reshape(x, [tf.shape(x)[0], tf.reduce_prod(tf.shape(x)[1:])]),
    "blocks": lambda x: tf.batch_to_space(
        tf.space_to_batch(x, [2, 3], [[1, 0], [2, 1]]), [3, 2], [[0, 1], [1, 0]]
    ),
    "identities": lambda x: tf.identity_n([x, tf.debugging.check_numerics(-x, "")])[1],
    "casts": lambda x: tf.cast(tf.nn.relu(tf.cast(x, tf.float64)), tf.float32),
    "call": lambda x: tf.function(lambda a, b: (a + b, tf.split(a - b, 2, 3)[1]))(x, 2 * x)[1],
    "softmax": lambda x: tf.nn.softmax(x, 1),
    "transposed conv": lambda x: tf.nn.conv2d_transpose(
        x, weights(4, 3, 2, 4), [1, 13, 18, 2], (2, 3), "SAME"
    ),
    "transposed conv with gaps": lambda x: tf.nn.conv2d_transpose(
        x, weights(2, 2, 2, 4), [1, 21, 12, 2], 3, [[0, 0], [0, 0], [2, 3], [0, 0]]
    ),
    "volumes": lambda x: tf.nn.avg_pool3d(
        tf.nn.max_pool3d(
            tf.nn.conv3d(x[..., None], weights(2, 3, 2, 1, 2), [1, 2, 1, 1, 1], "SAME"),
            2,
            1,
            "VALID",
        ),
        2,
        2,
        "SAME",
    ),
    **{
        f"{resize.__name__} {how}": lambda x, resize=resize, how=how: resize(x, [10, 4], **how)
        for resize in (v1.image.resize_bilinear, v1.image.resize_nearest_neighbor)
        for how in ({}, {"align_corners": True}, {"half_pixel_centers": True})
    },
    "running sums": lambda x: tf.cumsum(tf.cumsum(x, 1), -1, exclusive=True, reverse=True) / 9,
    "bands": lambda x: tf.linalg.band_part(x, 1, -1) + tf.linalg.band_part(x, 2, 0),
    "positions": lambda x: tf.tensor_scatter_nd_max(
        tf.tensor_scatter_nd_update(x, [[0, 2]], tf.gather_nd(x, [[0, 4]])), [[0, 1]], x[:, 6]
    ),
    "depth": lambda x: tf.nn.space_to_depth(tf.nn.depth_to_space(x, 2)[:, 1:13], 3),
    "products": lambda x: tf.einsum("nabc,nadc->nbd", x, tf.math.squared_difference(x, 1.0)) / 99,
    "functions": lambda x: tf.sin(x) * tf.cos(x) + tf.atan(x) / tf.nn.softsign(tf.exp(x / 9)),
    "steps": lambda x: tf.round(x) + tf.floor(x) + tf.math.ceil(x) + x // 2,
    "logic": lambda x: tf.where(tf.reduce_any((x > 1) & ~(x >= 3), -1, True), x, tf.ones_like(x)),
    "rows": lambda x: v1.where(tf.not_equal(tf.range(-3, 4) // 2, -1), x[0], -x[0]),
    "loop": tf.function(
        lambda x: tf.scan(lambda a, b: tf.tanh(a * b + 1), x[0], reverse=True), autograph=False
    ),
    "branch in a loop": tf.function(
        lambda x: tf.while_loop(
            lambda turn, _: turn < 3,
            lambda turn, y: (turn + 1, tf.cond(turn > 0, lambda: y + x, lambda: tf.nn.relu(y))),
            [0, x],
        )[1],
        autograph=False,
    ),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_computes_what_tensorflow_does(frozen, name):
    function = OPERATIONS[name]
    assert_agrees(frozen(function), lambda x: function(tf.constant(x)), SHAPE)


@pytest.mark.parametrize("name", ["mnist_relu.pb", "mnist_relu_addv2.pb", "ckpt/mnist_relu.meta"])
def test_the_samples_are_the_text_network(name):
    model, text = load(SAMPLES / name), load(SAMPLES / "mnist_relu.tf")
    assert (model.neurons, model.notes) == (16, ())
    assert_agrees(model, lambda x: text.network.evaluate(x, Options(precision="float64")), (784,))


def test_a_dilated_convolution_is_one_layer(frozen):
    def function(x):
        return tf.nn.atrous_conv2d(x, weights(3, 2, 4, 2), 2, "SAME")

    model = frozen(function)
    assert [node.dilations for node in model.nodes if isinstance(node, graph.Conv)] == [(2, 2)]
    assert_agrees(model, function, SHAPE)


def test_every_unsupported_node_is_listed_at_once(frozen):
    def function(x):
        parts = [tf.math.lgamma(tf.math.digamma(x, "a"), "b"), tf.cast(x, tf.half, "d")]
        parts += [
            batch_norm(x, is_training=True, name="e"),
            tf.gather(x, [0], batch_dims=1, axis=1),
        ]
        return tf.add_n([tf.reduce_sum(tf.cast(part, tf.float32)) for part in parts])

    with pytest.raises(InputError, match=r"net\.pb: 5 node") as raised:
        frozen(function)
    for part in ["Digamma 'a'", "Lgamma 'b'", "Cast 'd'", "training mode", "'batch_dims'"]:
        assert part in str(raised.value)


def test_an_operation_with_effects_is_refused_and_never_run(frozen, tmp_path):
    def function(x):
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "ran"), "")]):
            return tf.py_function(abs, [x + 1], tf.float32)

    with pytest.raises(InputError, match=r"(?s)WriteFile.*EagerPyFunc"):
        frozen(function)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("function", "shape", "dtype", "message"),
    [
        (tf.abs, [None, None], tf.float32, "open shape"),
        (tf.abs, None, tf.float32, "unknown shape"),
        (tf.abs, [1, 2], tf.float16, "float32, float64 or an integer"),
        (tf.abs, [1, 10**9], tf.float32, "past the limit"),
        (
            lambda x: x + tf.constant(1.0, shape=[10**5, 10**5]),
            [1, 1],
            tf.float32,
            "past the limit",
        ),
        (lambda x: x + v1.placeholder(tf.float32, []), [1], tf.float32, "no shaped inputs"),
        (lambda x: x + v1.get_variable("w", [1]), [1], tf.float32, "not frozen: .*'w'"),
        (lambda x: tf.shape(x), [None, 2], tf.float32, "does not depend on its input"),
    ],
)
def test_a_graph_that_is_no_network_is_refused(frozen, function, shape, dtype, message):
    with pytest.raises(InputError, match=message):
        frozen(function, shape, dtype)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda x: tf.while_loop(lambda y: tf.reduce_sum(y) < 9, lambda y: [2 * y], [x])[0],
            "rounds",
        ),
        (lambda x: tf.cond(tf.reduce_sum(x) < 9, lambda: x, lambda: -x), "its condition depends"),
        (lambda x: tf.map_fn(tf.math.lgamma, x[0]), "1 node.*\n  Lgamma"),
    ],
)
def test_control_that_cannot_be_unrolled_is_refused(frozen, function, message):
    with pytest.raises(InputError, match=message):
        frozen(tf.function(function, autograph=False))


def test_placeholders_are_joined_in_the_files_order(frozen):
    model = frozen(lambda x: v1.placeholder(tf.float32, [None, 2], "a") - x, [None, 1])
    assert model.network.evaluate([[1, 20, 300]]).tolist() == [[19, 299]]
    assert "(x, a)" in model.notes[0]


def test_the_choice_among_outputs_is_reported(frozen):
    model = frozen(lambda x: (tf.tanh(x), tf.nn.relu(x))[1])
    assert model.notes == ("the graph has 2 outputs; the last, 'y', is analysed",)


@pytest.mark.parametrize("resource", [False, True])
def test_a_checkpoint_gives_the_newest_weights_under_their_saved_names(tmp_path, resource):
    with tf.Graph().as_default(), v1.Session() as session:
        a, b = (v1.get_variable(name, [2], use_resource=resource) for name in "ab")
        tf.nn.relu(v1.placeholder(tf.float32, [None, 2]) * a + b)
        saver = v1.train.Saver({"b": a, "a": b})
        for step in (1, 2):
            a.load([step, 3], session)
            b.load([10, 20], session)
            saver.save(session, str(tmp_path / "trained/net"), step)
    moved = (tmp_path / "trained").rename(tmp_path / "moved")
    model = load(moved / "net-1.meta")
    assert model.network.evaluate([[1, 1]]).tolist() == [[12, 23]]
    assert "net-2" in model.notes[0]
    (moved / "checkpoint").unlink()
    assert load(moved / "net-1.meta").network.evaluate([[1, 1]]).tolist() == [[11, 23]]


@pytest.mark.parametrize(
    ("name", "keep", "message"),
    [
        ("mnist_relu.meta", 999, "not a binary MetaGraphDef"),
        ("mnist_relu.meta", 0, "computes nothing"),
        ("mnist_relu.index", None, "weights are missing"),
        ("mnist_relu.index", 99, "cannot be read"),
        ("mnist_relu.data-00000-of-00001", 99, "cannot be read"),
    ],
)
def test_a_damaged_checkpoint_is_refused(tmp_path, name, keep, message):
    folder = shutil.copytree(SAMPLES / "ckpt", tmp_path / "ckpt")
    contents = (folder / name).read_bytes()
    (folder / name).unlink()
    if keep is not None:
        (folder / name).write_bytes(contents[:keep])
    with pytest.raises(InputError, match=message):
        load(folder / "mnist_relu.meta")


def test_a_missing_tensorflow_gets_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(InputError, match=r'mnist_relu.pb: .* pip install "\.\[tensorflow\]"'):
        load(SAMPLES / "mnist_relu.pb")
    assert load(SAMPLES / "mnist_relu.tf").outputs == 10


def saved_model(folder, start, resource, *, key=None):
    """y = x * w, where the checkpoint has w = 2 and `start(w, other)` is run after loading."""
    with tf.Graph().as_default(), v1.Session() as session:
        w, other = (v1.get_variable(name, [1], use_resource=resource) for name in ("w", "other"))
        x = v1.placeholder(tf.float32, [None, 1])
        served = {"serving_default": v1.saved_model.predict_signature_def({"x": x}, {"y": x * w})}
        w.load([2], session)
        other.load([3], session)
        step = tf.group(start(w, other))
        if key:
            v1.add_to_collection(key, step)
        # The first writes the step as a signature, and the second leaves it in a collection.
        builder = (v1.saved_model.Builder if key else builder_impl._SavedModelBuilder)(str(folder))
        more = {} if key else {"init_op": step}
        builder.add_meta_graph_and_variables(session, ["serve"], served, **more)
        builder.save()
    return folder


@pytest.mark.parametrize("key", [None, "saved_model_main_op", "legacy_init_op"])
@pytest.mark.parametrize("resource", [False, True])
def test_an_init_op_that_changes_a_weight_is_refused(tmp_path, resource, key):
    changing = saved_model(tmp_path / "a", lambda w, _: w.assign_add([5.0]), resource, key=key)
    with tf.Graph().as_default(), v1.Session() as session:
        v1.saved_model.load(session, ["serve"], str(changing))
        assert session.run(v1.global_variables()[0]) == 7
    with pytest.raises(InputError, match=r"AssignAdd.*init op.*the variable 'w'"):
        load(changing)

    def harmless(w, other):
        return other.assign([5.0]), v1.tables_initializer(), v1.is_variable_initialized(w)

    model = load(saved_model(tmp_path / "b", harmless, resource, key=key))
    assert model.network.evaluate([[1.0]]) == 2


def test_a_restore_op_that_goes_on_to_change_a_weight_is_refused(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        w = v1.get_variable("w", [1])
        saver = v1.train.Saver()
        with tf.control_dependencies([session.graph.get_operation_by_name("save/restore_all")]):
            saver.saver_def.restore_op_name = tf.group(w.assign_add([5.0], read_value=False)).name
        tf.nn.relu(v1.placeholder(tf.float32, [None, 1]) * w)
        w.load([2], session)
        saver.save(session, str(tmp_path / "net"))
    with pytest.raises(InputError, match=r"AssignAdd.*restoring it.*the variable 'w'"):
        load(tmp_path / "net.meta")


@pytest.mark.parametrize(
    "integer",
    [
        lambda: tf.add_n([tf.constant([n]) for n in (10, 6, 5)]),
        lambda: raw.ClipByValue(t=[99], clip_value_min=1, clip_value_max=21),
        lambda: tf.nn.relu6(tf.constant([99])) + 15,
        lambda: tf.pad([21, 3], [[1, 0]], "SYMMETRIC")[:1],
        lambda: tf.reduce_mean([[20], [23]], 0),
    ],
    ids=["AddN", "ClipByValue", "Relu6", "MirrorPad", "Mean"],
)
def test_an_integer_stays_one_through_folding(frozen, integer):
    model = frozen(lambda x: x - tf.cast(raw.Div(x=integer(), y=2), tf.float32), [1, 1])
    assert model.network.evaluate([[11.0]]) == 1


def test_a_shape_and_an_output_may_be_chosen(frozen, tmp_path):
    def function(x):
        return tf.nn.top_k(tf.nn.relu(x @ weights(3, 2), name="hidden")).values

    with pytest.raises(InputError, match="--input_shape"):
        frozen(function, None)
    path = tmp_path / "net.pb"
    for name, size, shape in (("hidden", 3, None), ("hidden:0", None, [3])):
        model = load(path, size, input_shape=shape, output_name=name)
        assert_agrees(model, lambda x: np.maximum(x @ weights(3, 2), 0), (3,))
    with pytest.raises(InputError, match="no value named 'hiden'; it has 'hidden'"):
        load(path, 3, output_name="hiden")
