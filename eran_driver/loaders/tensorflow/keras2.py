"""Rebuilds a model that Keras 2 saved from Keras 3's layers, with Keras 2's meaning.

Keras 3's own reader gives some settings another meaning, and fails on others.
"""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np

from eran_driver._tensorflow import summary
from eran_driver.loaders.limits import Unsupported

Version = tuple[int, int]

_MODELS = ("Sequential", "Functional", "Model")
_RECURRENT = (keras.layers.RNN, keras.layers.Bidirectional)
_ACTIVATIONS: dict[str, Version] = dict.fromkeys(
    """
    elu exponential hard_sigmoid leaky_relu linear log_softmax relu relu6 selu sigmoid silu softmax
    softplus softsign swish tanh
    """.split(),  # noqa: SIM905
    (2, 0),
) | {"gelu": (2, 4), "mish": (2, 13)}
"""The release since which each name is built in. Any other function was the user's own."""
_TRAINING_ONLY = ("_initializer", "_regularizer", "_constraint")
_IDLE = frozenset(
    """
    batch_input_shape trainable fused implementation noise_shape rng_type robust_masking
    softmax_robust_masking query_shape key_shape value_shape input_length
    """.split()  # noqa: SIM905
)
"""Settings that change no value at inference."""
_GONE = {"groups": 1, "time_major": False}
"""Some layers have lost these settings, and now always behave so."""
_LEAST_EPSILON = 1.001e-5
"""From Keras 2.2 to 2.11, a batch normalisation of an image's channels used no smaller one."""


@keras.saving.register_keras_serializable("Keras2")  # type: ignore[untyped-decorator]
def old_hard_sigmoid(x: Any) -> Any:
    """Keras 3's has the slope 1/6. Under that name, some releases would save this as theirs."""
    return keras.ops.clip(x * 0.2 + 0.5, 0.0, 1.0)


@dataclass(frozen=True, eq=False)
class Part:
    """A layer or a model, with what its file says of it."""

    layer: Any
    kind: str
    name: str
    trainable: bool
    parts: list["Part"] = field(default_factory=list)
    """A model's layers, in the file's order."""


def rebuild(entry: dict[str, Any], version: Version) -> Part:
    """The model of a stored config, without its weights."""
    whole = _Builder(version).part(decoded(entry), outermost=True)
    if not whole.layer.built:
        raise Unsupported("its input has no fixed shape; begin it with keras.Input(shape)")
    if (2, 2) <= version <= (2, 11):
        _raise_epsilons(whole)
    return whole


def _raise_epsilons(part: Part) -> None:
    layer = part.layer
    if part.kind == "BatchNormalization" and layer.input_spec.ndim == 4 and layer.axis % 2:
        layer.epsilon = max(layer.epsilon, _LEAST_EPSILON)
    for inner in part.parts:
        _raise_epsilons(inner)


def decoded(value: Any) -> Any:
    """Without the wrappers that JSON needs for tuples and arrays."""
    if isinstance(value, list):
        return [decoded(part) for part in value]
    if not isinstance(value, dict):
        return value
    if value.get("class_name") == "__tuple__":
        return tuple(decoded(value.get("items", value.get("config"))))
    if value.get("class_name") in ("__numpy__", "__tensor__"):
        return np.array(value["config"]["value"], value["config"]["dtype"]).tolist()
    if value.get("type") == "ndarray":
        return value["value"]
    return {key: decoded(part) for key, part in value.items()}


class _Builder:
    def __init__(self, version: Version) -> None:
        self._version = version
        self._shared: dict[int, Part] = {}
        self._dtype: str | None = None
        """Early releases state it for the first layer alone."""

    def part(self, entry: dict[str, Any], *, outermost: bool = False) -> Part:
        identity = entry.get("shared_object_id")
        if identity in self._shared:
            return self._shared[identity]
        kind, config = entry["class_name"], entry["config"]
        config = {"layers": config} if isinstance(config, list) else config
        name, parts = entry.get("name") or config.get("name", kind), []
        if kind in _MODELS:
            parts = [self.part(inner) for inner in config["layers"]]
            if kind == "Sequential":
                layer = _sequential(config, parts, _input_of(entry, config) if outermost else None)
            else:
                layer = _functional(config, parts)
        else:
            try:
                layer = self._layer(kind, config)
            except (TypeError, ValueError) as error:
                raise Unsupported(f"{kind} {name!r}: {summary(error)}") from None
        found = Part(layer, kind, name, config.get("trainable", True), parts)
        if identity is not None:
            self._shared[identity] = found
        return found

    def _layer(self, kind: str, config: dict[str, Any]) -> Any:
        dtype = config.get("dtype") or self._dtype
        dtype = dtype["config"]["name"] if isinstance(dtype, dict) else dtype
        self._dtype = self._dtype or dtype
        if kind == "InputLayer":
            shape = config["batch_input_shape"]
            return keras.Input(batch_shape=shape, dtype=dtype, name=_name(config))
        _require_unchanged(kind, config, self._version)
        maker = getattr(keras.layers, kind)
        known = inspect.signature(maker.__init__).parameters
        settings = {
            key: self._setting(key, value)
            for key, value in config.items()
            if not (key in _IDLE or key.endswith(_TRAINING_ONLY))
            and (key in known or (key, value) not in _GONE.items())
        }
        settings |= {"name": _name(config), "dtype": dtype}
        if "data_format" in known:  # Left open, it would be that of this user's keras.json.
            settings.setdefault("data_format", "channels_last")
        if kind == "GRU":
            settings.setdefault("reset_after", False)
        if kind == "LeakyReLU":
            settings["negative_slope"] = settings.pop("alpha")
        if kind == "BatchNormalization" and not isinstance(settings["axis"], int):
            if len(settings["axis"]) != 1:
                raise Unsupported("it normalises along several axes")
            settings["axis"] = settings["axis"][0]
        return maker(**settings)

    def _setting(self, key: str, value: Any) -> Any:
        if key == "cells":
            return [self.part(cell).layer for cell in value]
        if isinstance(value, dict) and key != "dtype" and value.get("class_name") != "function":
            return self.part(value).layer if "class_name" in value else value
        if not key.endswith("activation") or value is None:
            return value
        value = value.removesuffix("_v2") if isinstance(value, str) else value  # From tf.nn.
        if not isinstance(value, str) or self._version < _ACTIVATIONS.get(value, (3, 0)):
            name = value if isinstance(value, str) else value["config"]
            raise Unsupported(
                f"its activation {name!r} is not built into the Keras that saved it, and the file "
                "holds only its name; export the model as a SavedModel"
            )
        return old_hard_sigmoid if value == "hard_sigmoid" else value


def _require_unchanged(kind: str, config: dict[str, Any], version: Version) -> None:
    """Refuses a layer that Keras 3 may compute otherwise, or whose weights it may reorder."""
    cause = None
    if kind == "Masking" or config.get("mask_zero"):
        cause = "Keras 2 and Keras 3 pass its mask to different layers"
    elif config.get("interpolation") == "bilinear" and version < (2, 4):
        cause = "that release placed its samples as its version of TensorFlow did"
    elif config.get("layer", {}).get("class_name") in _MODELS:
        cause = "it wraps a whole model"
    if cause:
        raise Unsupported(f"{cause}; export the model as a SavedModel")


def _name(config: dict[str, Any]) -> str | None:
    """Keras 3 forbids a slash."""
    return str(config["name"]).replace("/", "_") if "name" in config else None


def _input_of(entry: dict[str, Any], config: dict[str, Any]) -> Any:
    """The input of a Sequential, wherever the file states its shape, or None."""
    first = config["layers"][0]
    inner = first["config"] if isinstance(first["config"], dict) else {"layers": first["config"]}
    shape = inner.get("batch_input_shape") or config.get("build_input_shape")
    if shape := shape or entry.get("build_config", {}).get("input_shape"):
        dtype = inner.get("dtype")
        return keras.Input(batch_shape=shape, dtype=dtype if isinstance(dtype, str) else None)
    return _input_of(first, inner) if first["class_name"] in _MODELS else None


def _sequential(config: dict[str, Any], parts: list[Part], start: Any) -> Any:
    """Within another model it has no `start`, and is built for the tensor that it is given."""
    layers = [part.layer for part in parts if part.kind != "InputLayer"]
    return keras.Sequential(layers if start is None else [start, *layers], name=_name(config))


def _functional(config: dict[str, Any], parts: list[Part]) -> Any:
    """A tensor is named [layer, call, result]."""
    layers = {part.name: part.layer for part in parts}
    waiting = [
        (part.name, number, call)
        for part, entry in zip(parts, config["layers"], strict=True)
        for number, call in enumerate(entry["inbound_nodes"])
    ]
    # A model within a model may count its own making as its first call.
    firsts: dict[str, int] = {}
    for name, number, *_rest in _references([config["output_layers"], [w[2] for w in waiting]]):
        firsts[name] = min(firsts.get(name, number), number)
    results = {(part.name, 0): [part.layer] for part in parts if part.kind == "InputLayer"}

    def tensors(value: Any) -> Any:
        if _is_reference(value):
            return results[value[0], value[1] - firsts.get(value[0], 0)][value[2]]
        if isinstance(value, dict):
            return {key: tensors(part) for key, part in value.items()}
        if isinstance(value, list) and any(_references(value)):
            return tensors(value[0]) if len(value) == 1 else [tensors(part) for part in value]
        return value

    while waiting:
        later = []
        for name, number, call in waiting:
            if any((at[0], at[1] - firsts[at[0]]) not in results for at in _references(call)):
                later.append((name, number, call))
                continue
            options = tensors((*next(_references(call)), {})[3])
            if options.pop("training", None):
                raise Unsupported(f"the layer {name!r} is called with training=True; remove that")
            given = tensors(call)
            if isinstance(given, list) and isinstance(layers[name], _RECURRENT):
                given, *options["initial_state"] = given  # Keras 2 counts these among the inputs.
            results[name, number] = keras.tree.flatten(layers[name](given, **options))
        if len(later) == len(waiting):
            raise Unsupported(f"the layer {later[0][0]!r} reads a result that nothing makes")
        waiting = later
    ends = tensors(config["input_layers"]), tensors(config["output_layers"])
    return keras.Model(*ends, name=_name(config))


def _is_reference(value: Any) -> bool:
    return isinstance(value, list) and [type(part) for part in value[:3]] == [str, int, int]


def _references(value: Any) -> Iterator[list[Any]]:
    if _is_reference(value):
        yield value
    if isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _references(part)
