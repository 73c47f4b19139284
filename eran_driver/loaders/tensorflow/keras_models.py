"""Turns a Keras model into a flat graph."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from eran_driver._tensorflow import summary
from eran_driver.loaders.choices import Choices, require_value
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.tensorflow import flat


def freeze(model: Any, choices: Choices) -> flat.Frozen:
    """Traces the model at inference, on a batch of one."""
    specs = _inputs_of(model, choices)
    if (name := choices.output()) is not None:
        model = _up_to(model, name)

    def call(*parts: tf.Tensor) -> Any:
        return tf.nest.flatten(model(_arranged(model, parts), training=False))

    try:
        traced = tf.function(call, autograph=False).get_concrete_function(*specs)
    except Exception as error:  # Whatever the model's own layers raise.
        raise Unsupported(f"Keras cannot trace it: {summary(error)}") from None
    if len(traced.outputs) != 1:
        raise Unsupported(f"it has {len(traced.outputs)} outputs; choose one with --output_name")
    held = {id(variable.handle): variable for variable in traced.variables}
    values = {
        inner.op.name: np.array(held.get(id(outer), outer))
        for outer, inner in traced.graph.captures
        if id(outer) in held or outer.dtype != tf.resource
    }

    names = [port.op.name for port in traced.inputs[: len(specs)]]

    def start(results: Sequence[flat.Output]) -> flat.Runner:
        def watch(*parts: tf.Tensor) -> Any:
            """A second trace gives its operations the names that the first did."""
            found, graph = call(*parts), tf.compat.v1.get_default_graph()
            return [*found, *(graph.get_tensor_by_name(f"{name}:{at}") for name, at in results)]

        watched = tf.function(watch, autograph=False).get_concrete_function(*specs)

        def run(given: Mapping[str, Any]) -> Any:
            unread = (tf.zeros(spec.shape, spec.dtype) for spec in specs)
            return watched(*map(tf.constant, map(given.get, names, unread)))

        return run

    output, nodes = (
        flat.output_of(traced.outputs[0].name),
        flat.flatten(traced.graph.as_graph_def()),
    )
    inputs = [nodes[name] for name in names]
    return flat.Frozen(flat.needed(nodes, [output[0]]), output, values, inputs, start)


def _arranged(model: Any, parts: Sequence[Any]) -> Any:
    """The inputs in the list or dictionary that the model was built with."""
    nest = getattr(model, "input", None) if getattr(model, "inputs", None) else None
    if len(parts) == 1 and not isinstance(nest, dict):
        return parts[0]
    places = {id(port): part for port, part in zip(model.inputs, parts, strict=True)}
    return tf.nest.map_structure(lambda port: places[id(port)], nest)


def _up_to(model: Any, name: str) -> Any:
    """The model that ends with the layer of this name."""
    import keras

    require_value(name, [layer.name for layer in model.layers])
    try:
        return keras.Model(_arranged(model, model.inputs), model.get_layer(name).output)
    except (AttributeError, ValueError, TypeError) as error:
        raise Unsupported(f"Keras cannot end it at {name!r}: {summary(error)}") from None


def _inputs_of(model: Any, choices: Choices) -> list[tf.TensorSpec]:
    if not hasattr(model, "get_build_config"):
        raise Unsupported(f"its type, {type(model).__name__}, is not Keras's; export a SavedModel")
    if inputs := getattr(model, "inputs", None):
        ports = [(port.name, port.shape, port.dtype) for port in inputs]
    else:
        ports = [("input", (model.get_build_config() or {}).get("input_shape"), model.dtype)]
    specs = []
    for name, shape, dtype in ports:
        if choices.input_shape is not None and (len(ports) == 1 or None in shape[1:]):
            shape = choices.shape([1, *(size or 0 for size in shape[1:])] if shape else None, name)
        if not shape or not all(isinstance(size, int) for size in shape[1:]):
            raise Unsupported(f"its input {name!r} has no fixed shape; give one with --input_shape")
        plain = re.fullmatch(r"[A-Za-z][\w.-]*", name, re.ASCII)  # Else TensorFlow rejects it.
        specs.append(tf.TensorSpec([1, *shape[1:]], dtype, name if plain else "input"))
    return specs
