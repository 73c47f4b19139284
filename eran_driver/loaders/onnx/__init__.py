"""Reads ONNX models."""

import dataclasses
import math
from pathlib import Path
from typing import Any

from eran_driver.loaders import build, limits
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import proto, runtime
from eran_driver.loaders.onnx.walk import Walk, label_of, needed
from eran_driver.model import Model


def load(source: Any, input_size: int | None = None) -> Model:
    """`source` is a path or a ModelProto."""
    model = proto.read(source) if isinstance(source, Path) else proto.copied(source)
    feed = _input(model.graph)
    shape, notes = _shape(feed, input_size)
    batch = 1
    if len(shape) > 1 and shape[0] > 1 and math.prod(shape[1:]) == input_size:
        batch = shape[0]
        notes.append(f"the model has a fixed batch of {batch}; it is analysed for one sample")
    x = build.start((1, *shape[1:]) if batch > 1 else shape)
    x.draft.names[0] = feed.name

    walk = Walk(model, x, proto.dtype(feed.type.tensor_type.elem_type), batch)
    outputs, names = walk.outputs(feed.name), [part.name for part in model.graph.output]
    if len(outputs) > 1:
        notes.append(
            f"the model's outputs ({', '.join(names)}) are flattened and joined in that order"
        )
    built, taps = _finished(model.graph, outputs, walk.tensors)
    del walk, outputs, x  # Their indices take as much memory as the runtime is about to.
    run, remarks = runtime.start(model, feed, shape, batch, taps)
    return dataclasses.replace(built, runtime=run, notes=(*notes, *remarks))


def _finished(
    graph: Any, outputs: list[build.Tensor], values: dict[str, build.Tensor]
) -> tuple[Model, dict[str, build.Tap]]:
    makers = {name: label_of(node) for node in graph.node for name in node.output}
    labels = [makers.get(part.name, f"the output {part.name!r}") for part in graph.output]
    for label, part in zip(labels, outputs, strict=True):
        if part.tail is not None and len(outputs) > 1:
            raise Unsupported(
                f"{label}: a {part.tail.name} must give the model's only output; export the model "
                "with that output alone, or with its logits alone"
            )
    with limits.concerning(", ".join(labels)):
        joined = outputs[0]
        if len(outputs) > 1:
            joined = build.concat([part.reshape(-1) for part in outputs], 0)
        return build.finish_with_taps(joined, values)


def _input(graph: Any) -> Any:
    """The one input that is not a weight."""
    _, wanted = needed(graph.node, [output.name for output in graph.output])
    weights = {tensor.name for tensor in graph.initializer}
    free = [entry for entry in graph.input if entry.name in wanted - weights]
    if len(free) != 1:
        names = f" ({', '.join(repr(entry.name) for entry in free[:8])})" if free else ""
        raise Unsupported(
            f"its output depends on {len(free)} inputs{names}; "
            "export the model with one input, and with its weights included"
        )
    kind = free[0].type.tensor_type.elem_type
    if kind not in (proto.FLOAT, proto.DOUBLE):
        raise Unsupported(
            f"its input {free[0].name!r} has the type {proto.type_name(kind)}; "
            "export the model with a float32 or float64 input"
        )
    return free[0]


def _shape(feed: Any, size: int | None) -> tuple[tuple[int, ...], list[str]]:
    """The input's shape. An open first axis is the batch; the data's size settles the others."""
    if not feed.type.tensor_type.HasField("shape"):
        raise Unsupported(f"its input {feed.name!r} has no shape; export it with a fixed one")
    axes = feed.type.tensor_type.shape.dim
    if any(axis.HasField("dim_value") and axis.dim_value == 0 for axis in axes[1:]):
        raise Unsupported(f"its input {feed.name!r} is empty")
    shape = [max(axis.dim_value, 0) for axis in axes]
    if shape and not shape[0] and (len(shape) > 1 or size is None):
        shape[0] = 1
    unknown = shape.count(0)
    if not unknown:
        return tuple(shape), []
    stated = "[" + ", ".join(str(length or "?") for length in shape) + "]"
    side = round(((size or 0) / math.prod(filter(None, shape))) ** (1 / unknown))
    shape = [length or side for length in shape]
    if unknown > 2 or math.prod(shape) != size:
        raise Unsupported(
            f"its input {feed.name!r} has the open shape {stated}, which the data does not "
            "settle; export it with a fixed size for every axis but the batch"
        )
    return tuple(shape), [f"the input's open shape {stated} is taken as {shape}, to fit the data"]
