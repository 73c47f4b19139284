"""The inputs of an ONNX graph."""

from math import prod
from typing import Any

import numpy as np

from eran_driver.loaders.choices import Choices
from eran_driver.loaders.feeds import Feed, fitted_feeds
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import proto
from eran_driver.loaders.onnx.walk import needed


def feeds_of(graph: Any, choices: Choices) -> tuple[list[Feed], int, list[str]]:
    """The inputs, the fixed batch of which one sample is analysed (or 1), and notes."""
    entries = _entries(graph, choices.input_size)
    kinds = [_type(entry) for entry in entries]
    stated = [_stated_shape(entry) for entry in entries]
    names = [entry.name for entry in entries]
    return fitted_feeds(names, kinds, stated, choices, fixed_batch=True)


def _entries(graph: Any, size: int | None) -> list[Any]:
    """Where only one input is read, the others count only if the data has room for them."""
    _, wanted = needed(graph.node, [output.name for output in graph.output])
    weights = {tensor.name for tensor in graph.initializer}
    free = [entry for entry in graph.input if entry.name not in weights]
    used = [entry for entry in free if entry.name in wanted]
    if not used:
        raise Unsupported("its output depends on 0 inputs; export the model with an input")
    if len({entry.name for entry in free}) < len(free):
        raise Unsupported("two of its inputs have one name")
    axes = (entry.type.tensor_type.shape.dim for entry in free)
    total = sum(prod(max(axis.dim_value, 1) for axis in each) for each in axes)
    return free if len(used) > 1 or total == size else used


def _type(entry: Any) -> np.dtype[Any]:
    name = proto.type_name(kind := entry.type.tensor_type.elem_type)
    if name.removeprefix("u") not in ("float", "double", "bool", "int8", "int16", "int32", "int64"):
        raise Unsupported(
            f"its input {entry.name!r} has the type {name}; "
            "export the model with a float32, float64 or integer input"
        )
    return proto.dtype(kind)


def _stated_shape(entry: Any) -> list[int] | None:
    """With 0 for each open axis."""
    if not entry.type.tensor_type.HasField("shape"):
        return None
    axes = entry.type.tensor_type.shape.dim
    if any(axis.HasField("dim_value") and axis.dim_value == 0 for axis in axes[1:]):
        raise Unsupported(f"its input {entry.name!r} is empty")
    return [max(axis.dim_value, 0) for axis in axes]
