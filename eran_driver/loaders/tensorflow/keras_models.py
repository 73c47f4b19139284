"""Turns a Keras model into a flat graph."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from elina_ext.graph import Floats
from eran_driver._tensorflow import summary
from eran_driver.loaders.build import Tap
from eran_driver.loaders.choices import Choices, require_value
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.tensorflow import flat
from eran_driver.loaders.tensorflow.runtime import gathered
from eran_driver.model import Runtime, Traced


def freeze(model: Any, choices: Choices) -> flat.Frozen:
    """Traces the model at inference, on a batch of one."""
    spec = _input_of(model, choices)
    if (name := choices.output()) is not None:
        model = _up_to(model, name)

    def call(x: tf.Tensor) -> Any:
        return tf.nest.flatten(model(x, training=False))

    try:
        traced = tf.function(call, autograph=False).get_concrete_function(spec)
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


def _up_to(model: Any, name: str) -> Any:
    """The model that ends with the layer of this name."""
    import keras

    require_value(name, [layer.name for layer in model.layers])
    try:
        return keras.Model(model.inputs[0], model.get_layer(name).output)
    except (AttributeError, ValueError, TypeError) as error:
        raise Unsupported(f"Keras cannot end it at {name!r}: {summary(error)}") from None


def _input_of(model: Any, choices: Choices) -> tf.TensorSpec:
    if not hasattr(model, "get_build_config"):
        raise Unsupported(f"its type, {type(model).__name__}, is not Keras's; export a SavedModel")
    if inputs := getattr(model, "inputs", None):
        if len(inputs) != 1:
            raise Unsupported(f"it has {len(inputs)} inputs; join them into one")
        shape, dtype = inputs[0].shape, inputs[0].dtype
    else:
        shape, dtype = (model.get_build_config() or {}).get("input_shape"), model.dtype
    if choices.input_shape is not None:
        shape = choices.shape([1, *(size or 0 for size in shape[1:])] if shape else None, "input")
    if not shape or not all(isinstance(size, int) for size in shape[1:]):
        raise Unsupported("its input has no fixed shape; give one with --input_shape")
    return tf.TensorSpec([1, *shape[1:]], dtype)
