"""Reads ONNX models."""

import dataclasses
import math
from pathlib import Path
from typing import Any

from eran_driver.loaders import build, limits
from eran_driver.loaders.choices import Choices
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import proto, runtime
from eran_driver.loaders.onnx.outputs import settle
from eran_driver.loaders.onnx.walk import Walk, label_of, needed
from eran_driver.model import Model


def load(source: Any, choices: Choices) -> Model:
    """`source` is a path or a ModelProto."""
    model = proto.read(source) if isinstance(source, Path) else proto.copied(source)
    classifier = settle(model.graph, choices.outputs)
    feed = _input(model.graph)
    shape, notes = choices.fitted(_stated_shape(feed), feed.name)
    batch = 1
    if len(shape) > 1 and shape[0] > 1 and math.prod(shape[1:]) == choices.input_size:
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
    classifier.check(outputs[0].shape)
    built, taps = _finished(model.graph, outputs, walk.tensors)
    del walk, outputs, x  # Their indices take as much memory as the runtime is about to.
    run, remarks = runtime.start(model, feed, shape, batch, taps)
    notes += [*classifier.notes, *remarks]
    return dataclasses.replace(built, runtime=run, notes=tuple(notes), classes=classifier.classes)


def _finished(
    graph: Any, outputs: list[build.Tensor], values: dict[str, build.Tensor]
) -> tuple[Model, dict[str, build.Tap]]:
    makers = {name: label_of(node) for node in graph.node for name in node.output}
    labels = [makers.get(part.name, f"the output {part.name!r}") for part in graph.output]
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


def _stated_shape(feed: Any) -> list[int] | None:
    """With 0 for each open axis."""
    if not feed.type.tensor_type.HasField("shape"):
        return None
    axes = feed.type.tensor_type.shape.dim
    if any(axis.HasField("dim_value") and axis.dim_value == 0 for axis in axes[1:]):
        raise Unsupported(f"its input {feed.name!r} is empty")
    return [max(axis.dim_value, 0) for axis in axes]
