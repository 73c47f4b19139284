"""Keras models: from .keras and .h5 files, and in memory."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np
import tensorflow as tf

from elina_ext.graph import Floats
from eran_driver._tensorflow import summary
from eran_driver.loaders import limits
from eran_driver.loaders.build import Tap
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.tensorflow import flat
from eran_driver.loaders.tensorflow.runtime import gathered
from eran_driver.model import Runtime, Traced

_LAYERS = frozenset(
    """
    Functional Model Sequential InputLayer Identity Dense Conv1D Conv2D DepthwiseConv1D
    DepthwiseConv2D SeparableConv1D SeparableConv2D MaxPooling1D MaxPooling2D AveragePooling1D
    AveragePooling2D GlobalMaxPooling1D GlobalMaxPooling2D GlobalAveragePooling1D
    GlobalAveragePooling2D BatchNormalization Normalization Rescaling Activation ELU LeakyReLU
    PReLU ReLU Softmax Add Subtract Average Maximum Minimum Multiply Concatenate Flatten Reshape
    Permute RepeatVector Cropping1D Cropping2D ZeroPadding1D ZeroPadding2D UpSampling1D UpSampling2D
    Dropout AlphaDropout GaussianDropout GaussianNoise SpatialDropout1D SpatialDropout2D
    ActivityRegularization RandomBrightness RandomContrast RandomFlip RandomRotation
    RandomTranslation RandomZoom
    """.split()  # noqa: SIM905
)
"""The layers that a file may name. Others can hold code, or open further files."""
_VALUES = ("__keras_tensor__", "__tuple__", "__slice__", "__ellipsis__", "__numpy__", "__tensor__")
_SETTINGS = (
    keras.constraints,
    keras.dtype_policies,
    keras.initializers,
    keras.losses,
    keras.metrics,
    keras.optimizers,
    keras.optimizers.schedules,
    keras.regularizers,
)
_OPERATIONS = ("keras.src.ops.numpy", "keras.src.ops.nn", "keras.src.ops.math", "keras.ops")


def read(path: Path, also: frozenset[str] = frozenset()) -> keras.Model:
    """The model in a file that names only known layers, and those in `also`."""
    limits.require(path.stat().st_size, limits.FILE_BYTES, "bytes")
    try:
        config = json.loads(_stored_config(path))
        config.pop("compile_config", None)
        if refused := sorted(set(_foreign(config, also))):
            raise Unsupported(
                f"unsupported layers or objects: {', '.join(refused)}. Code stored in a file is "
                "never run: replace Lambda and custom layers with standard ones"
            )
        return keras.saving.load_model(path.resolve(), compile=False, safe_mode=True)
    except Unsupported:
        raise
    except Exception as error:  # Keras, h5py and zipfile share no narrower class.
        raise Unsupported(f"Keras cannot load it: {summary(error)}") from None


def _stored_config(path: Path) -> str | bytes:
    if zipfile.is_zipfile(path):
        if path.suffix != ".keras":
            raise Unsupported("it is a Keras archive; end its name in .keras")
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            limits.require(size, limits.FILE_BYTES, "bytes, once decompressed,")
            return archive.read("config.json")
    if not h5py.is_hdf5(path):
        raise Unsupported("neither a Keras archive nor an HDF5 file; copy it again")
    if path.suffix not in (".h5", ".hdf5"):
        raise Unsupported("it is an HDF5 file; end its name in .h5")
    with h5py.File(path) as file:
        if "model_config" not in file.attrs:
            raise Unsupported("it holds weights alone; save the whole model with model.save")
        sizes: list[int] = []
        file.visititems(lambda _, entry: sizes.append(getattr(entry, "nbytes", 0)))
        limits.require(sum(sizes), limits.FILE_BYTES, "bytes, once decompressed,")
        config: str | bytes = file.attrs["model_config"]
        return config


def _foreign(config: Any, also: frozenset[str]) -> Iterator[str]:
    """The objects in a stored config that are not known to be harmless."""
    if isinstance(config, dict) and "class_name" in config and not _is_harmless(config, also):
        inner = config.get("config")
        name = inner.get("name") if isinstance(inner, dict) else inner
        yield config["class_name"] + (f" ({name!r})" if isinstance(name, str) else "")
    elif isinstance(config, dict | list):
        for part in config.values() if isinstance(config, dict) else config:
            yield from _foreign(part, also)


def _is_harmless(config: dict[str, Any], also: frozenset[str]) -> bool:
    kind, module, inner = config["class_name"], config.get("module"), config.get("config")
    if kind in _VALUES:
        return not isinstance(inner, str)
    if kind == "function":
        return module in ("builtins", "keras.activations") and inner in dir(keras.activations)
    if not isinstance(inner, dict) or (module or "keras").split(".")[0] != "keras":
        return False
    is_setting = any(isinstance(getattr(home, kind, None), type) for home in _SETTINGS)
    return kind in _LAYERS | also or is_setting or module in _OPERATIONS


def freeze(model: Any) -> flat.Frozen:
    """Traces the model at inference, on a batch of one."""
    spec = _input_of(model)

    def call(x: tf.Tensor) -> Any:
        return tf.nest.flatten(model(x, training=False))

    try:
        traced = tf.function(call, autograph=False).get_concrete_function(spec)
    except Exception as error:  # Whatever the model's own layers raise.
        raise Unsupported(f"Keras cannot trace it: {summary(error)}") from None
    if len(traced.outputs) != 1:
        raise Unsupported(f"it has {len(traced.outputs)} outputs; keep one")
    held = {id(variable.handle): variable for variable in traced.variables}
    values = {
        inner.op.name: np.array(held.get(id(outer), outer))
        for outer, inner in traced.graph.captures
        if id(outer) in held or outer.dtype != tf.resource
    }

    def batches(points: Floats) -> Iterator[tf.Tensor]:
        with np.errstate(over="ignore"):
            typed = points.reshape(-1, *spec.shape).astype(spec.dtype.as_numpy_dtype)
        return map(tf.constant, typed)

    def run(points: Floats) -> Floats:
        return np.array([np.ravel(call(batch)) for batch in batches(points)], np.float64)

    def start(taps: Mapping[flat.Output, Tap]) -> Runtime:
        def watch(x: tf.Tensor) -> Any:
            """A second trace gives its operations the names that the first did."""
            found, graph = call(x), tf.compat.v1.get_default_graph()
            return [*found, *(graph.get_tensor_by_name(f"{name}:{at}") for name, at in taps)]

        watched = tf.function(watch, autograph=False).get_concrete_function(spec)
        return Traced(run, lambda points: gathered([*map(watched, batches(points))], taps))

    output = flat.output_of(traced.outputs[0].name)
    nodes = flat.needed(flat.flatten(traced.graph.as_graph_def()), [output[0]])
    return flat.Frozen(nodes, output, values, start)


def _input_of(model: Any) -> tf.TensorSpec:
    if not hasattr(model, "get_build_config"):
        raise Unsupported(f"its type, {type(model).__name__}, is not Keras's; export a SavedModel")
    if inputs := getattr(model, "inputs", None):
        if len(inputs) != 1:
            raise Unsupported(f"it has {len(inputs)} inputs; join them into one")
        shape, dtype = inputs[0].shape, inputs[0].dtype
    else:
        shape, dtype = (model.get_build_config() or {}).get("input_shape"), model.dtype
    if not shape or not all(isinstance(size, int) for size in shape[1:]):
        raise Unsupported("its input has no fixed shape; begin it with keras.Input(shape)")
    return tf.TensorSpec([1, *shape[1:]], dtype)
