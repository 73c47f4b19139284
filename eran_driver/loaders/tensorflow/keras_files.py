"""Opens .keras and .h5 files, once they are known to hold no code and to fit the limits."""

import contextlib
import functools
import io
import json
import re
import threading
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import h5py
import keras

from eran_driver._tensorflow import summary
from eran_driver.loaders import limits
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.tensorflow import keras2
from eran_driver.loaders.tensorflow.keras2_weights import Entries, fill_from_archive, fill_from_h5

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
    RandomTranslation RandomZoom SpatialDropout3D Conv3D Conv1DTranspose Conv2DTranspose
    Conv3DTranspose MaxPooling3D AveragePooling3D GlobalMaxPooling3D GlobalAveragePooling3D
    Cropping3D ZeroPadding3D UpSampling3D Resizing CenterCrop Dot EinsumDense Embedding
    LayerNormalization GroupNormalization RMSNormalization UnitNormalization Attention
    AdditiveAttention MultiHeadAttention GroupedQueryAttention GroupQueryAttention RNN SimpleRNN GRU
    LSTM SimpleRNNCell GRUCell LSTMCell StackedRNNCells ConvLSTM1D ConvLSTM2D ConvLSTM3D
    Bidirectional TimeDistributed Masking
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
_SPARE_WEIGHTS = 2**20
"""What the layers may declare beyond the stored weights, before Keras itself names the misfit."""
_WATCHING = threading.Lock()


@dataclass(frozen=True)
class _Contents:
    config: Any
    version: keras2.Version
    entries: Entries


def read(path: Path, also: frozenset[str] = frozenset()) -> keras.Model:
    """The model in a file that names only known layers, and those in `also`."""
    limits.require(path.stat().st_size, limits.FILE_BYTES, "bytes")
    advice = ""
    try:
        with contextlib.ExitStack() as stack:
            archive = zipfile.is_zipfile(path)
            stored = (_open_archive if archive else _open_h5)(path, stack)
            if stored.version > _version(keras.__version__):
                saver = ".".join(map(str, stored.version))
                advice = f" (Keras {saver} saved it, and {keras.__version__} is installed: upgrade)"
            stored.config.pop("compile_config", None)
            if refused := sorted(set(_foreign(stored.config, also))):
                raise Unsupported(
                    f"unsupported layers or objects: {', '.join(refused)}. Code stored in a file "
                    "is never run: replace them with standard layers, or export a SavedModel"
                )
            with _bounded(sum(getattr(entry, "size", 0) or 0 for entry in stored.entries.values())):
                if stored.version >= (3, 0):
                    model = keras.saving.load_model(path.resolve(), compile=False, safe_mode=True)
                else:
                    whole = keras2.rebuild(stored.config, stored.version)
                    (fill_from_archive if archive else fill_from_h5)(whole, stored.entries)
                    model = whole.layer
        _refresh(model)
        return model
    except Unsupported:
        raise
    except Exception as error:  # Keras, h5py and zipfile share no narrower class.
        raise Unsupported(f"Keras cannot load it{advice}: {summary(error)}") from None


def _open_archive(path: Path, stack: contextlib.ExitStack) -> _Contents:
    if path.suffix != ".keras":
        raise Unsupported("it is a Keras archive; end its name in .keras")
    with zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        limits.require(size, limits.FILE_BYTES, "bytes, once decompressed,")
        if "model.weights.h5" not in archive.namelist():
            raise Unsupported("it holds no model.weights.h5; save it again with model.save")
        weights = stack.enter_context(h5py.File(io.BytesIO(archive.read("model.weights.h5"))))
        version = _version(json.loads(archive.read("metadata.json")).get("keras_version"))
        return _Contents(json.loads(archive.read("config.json")), version, _entries(weights))


def _open_h5(path: Path, stack: contextlib.ExitStack) -> _Contents:
    if not h5py.is_hdf5(path):
        raise Unsupported("neither a Keras archive nor an HDF5 file; copy it again")
    if path.suffix not in (".h5", ".hdf5"):
        raise Unsupported("it is an HDF5 file; end its name in .h5")
    file = stack.enter_context(h5py.File(path))
    if "model_config" not in file.attrs:
        raise Unsupported("it holds weights alone; save the whole model with model.save")
    version, backend = _version(file.attrs.get("keras_version")), _text(file.attrs.get("backend"))
    if version < (3, 0) and backend == "theano":
        raise Unsupported("it was saved on Theano, whose convolutions differ from TensorFlow's")
    config = json.loads(file.attrs["model_config"])
    for name in _dropped_axes(keras2.decoded(config)) if version >= (3, 0) else ():
        raise Unsupported(
            f"Keras 3 forgets the axes of the layer {name!r} when it reads an .h5 file; "
            "save the model as .keras"
        )
    return _Contents(config, version, _entries(file))


def _dropped_axes(config: Any) -> Iterator[str]:
    """The layers whose `axis` is not one number. Keras would put its default, the last axis."""
    if isinstance(config, dict) and "axis" in config and "name" in config:
        axis = config["axis"]
        kept = isinstance(axis, int) or (isinstance(axis, list) and len(axis) == 1)
        if not kept and axis not in ([], (), (-1,)):
            yield config["name"]
    if isinstance(config, dict | list):
        for part in config.values() if isinstance(config, dict) else config:
            yield from _dropped_axes(part)


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _version(stated: Any) -> keras2.Version:
    found = re.match(r"(\d+)\.(\d+)", _text(stated))
    if found is None or int(found[1]) < 2:
        origin = f"comes from Keras {found[0]}" if found else "does not say which Keras saved it"
        raise Unsupported(f"it {origin}; files of Keras 2.0 and later are read, so save it again")
    version = int(found[1]), int(found[2])
    # TensorFlow's own copy of Keras ran ahead of the release that it names.
    return max(version, (2, 2)) if _text(stated).endswith("-tf") else version


def _entries(file: h5py.File) -> dict[str, Any]:
    """The groups and datasets. No link to another file is followed."""
    entries: dict[str, Any] = {}
    file.visititems(entries.__setitem__)
    arrays = {name: entry for name, entry in entries.items() if isinstance(entry, h5py.Dataset)}
    size = sum(array.nbytes for array in arrays.values())
    limits.require(size, limits.FILE_BYTES, "bytes, once decompressed,")
    for name, array in arrays.items():
        if array.external or array.is_virtual:
            raise Unsupported(f"the weight {name!r} lies in another file; save the model whole")
    return entries


@contextlib.contextmanager
def _bounded(stored: int) -> Iterator[None]:
    """Stops any layer that is about to take more memory than the limits, or the file, allow."""
    declared, faults = 0, list[Unsupported]()

    def refuse(layer: Any, why: str) -> None:
        faults.append(Unsupported(f"{type(layer).__name__} {layer.name!r}: {why}"))
        raise faults[0]

    def before_weight(layer: Any, *given: Any, **named: Any) -> None:
        nonlocal declared
        shape = named.get("shape", next((one for one in given if not isinstance(one, str)), ()))
        declared += prod(shape or ())
        if declared > limits.WEIGHTS:
            refuse(layer, f"{declared:,} weights are past the limit of {limits.WEIGHTS:,}")
        if declared > stored + _SPARE_WEIGHTS:
            refuse(layer, f"the layers up to it need {declared:,} weights; the file has {stored:,}")

    def before_statistics(layer: Any, input_shape: Any) -> None:
        """It spreads a given mean over its input's axes, and not as a weight."""
        size = prod(length or 1 for length in input_shape[1:])
        if size > limits.LAYER_NEURONS:
            refuse(layer, f"{size:,} neurons are past the limit of {limits.LAYER_NEURONS:,}")

    with (
        _WATCHING,
        _preceded(keras.layers.Layer, "add_weight", before_weight),
        _preceded(keras.layers.Normalization, "build", before_statistics),
    ):
        try:
            yield
        except Exception:
            if not faults:
                raise
        if faults:  # Keras rewords some errors, and passes over others.
            raise faults[0]


@contextlib.contextmanager
def _preceded(owner: type, name: str, test: Callable[..., None]) -> Iterator[None]:
    """Runs `test` before each call of a method by this thread. Keras offers no such hook."""
    method, thread = getattr(owner, name), threading.get_ident()

    @functools.wraps(method)
    def tested(*given: Any, **named: Any) -> Any:
        if threading.get_ident() == thread:
            test(*given, **named)
        return method(*given, **named)

    setattr(owner, name, tested)
    try:
        yield
    finally:
        setattr(owner, name, method)


def _refresh(layer: Any) -> None:
    """A Normalization computes with a copy of its weights, made when it was built."""
    if isinstance(layer, keras.layers.Normalization):
        layer.finalize_state()
    for inner in getattr(layer, "layers", ()):
        _refresh(inner)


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
        built_in = module == "keras.activations" and inner in dir(keras.activations)
        return built_in or inner == keras.saving.get_registered_name(keras2.old_hard_sigmoid)
    if (module or "keras").split(".")[0] not in ("keras", "tf_keras"):
        return False
    if not isinstance(inner, dict):
        return kind == "Sequential" and isinstance(inner, list)  # As early releases wrote it.
    is_setting = any(isinstance(getattr(home, kind, None), type) for home in _SETTINGS)
    return kind in _LAYERS | also or is_setting or kind == "Policy" or module in _OPERATIONS
