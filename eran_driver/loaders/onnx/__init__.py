"""Reads ONNX models."""

import dataclasses
from pathlib import Path
from typing import Any

from eran_driver.loaders import build, limits
from eran_driver.loaders.choices import Choices
from eran_driver.loaders.feeds import integer_places, real_type, start
from eran_driver.loaders.onnx import proto, runtime
from eran_driver.loaders.onnx.inputs import feeds_of
from eran_driver.loaders.onnx.outputs import settle
from eran_driver.loaders.onnx.walk import Walk, label_of
from eran_driver.model import Model


def load(source: Any, choices: Choices) -> Model:
    """`source` is a path or a ModelProto."""
    model = proto.read(source) if isinstance(source, Path) else proto.copied(source)
    classifier = settle(model.graph, choices.outputs)
    feeds, batch, notes = feeds_of(model.graph, choices)
    x, tensors = start(feeds, batch)
    parts = {feed.name: (part, feed.dtype) for feed, part in zip(feeds, tensors, strict=True)}
    walk = Walk(model, x, real_type(feeds), batch)
    outputs, names = walk.outputs(parts), [part.name for part in model.graph.output]
    if len(outputs) > 1:
        notes.append(
            f"the model's outputs ({', '.join(names)}) are flattened and joined in that order"
        )
    classifier.check(outputs[0].shape)
    built, taps = _finished(model.graph, outputs, walk.tensors)
    del walk, outputs, x, parts, tensors  # Their indices take as much memory as the runtime will.
    indexed = any(getattr(node, "name", None) == "Within" for node in built.nodes)
    run, remarks = runtime.start(model, feeds, batch, taps, indexed=indexed)
    notes += [*classifier.notes, *remarks]
    return dataclasses.replace(
        built,
        runtime=run,
        notes=tuple(notes),
        classes=classifier.classes,
        integer_inputs=integer_places(feeds),
    )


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
