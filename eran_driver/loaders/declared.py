"""Loads an ONNX model as a VNN-LIB 2.0 query declares it, and refuses one that does not fit."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from eran_driver import loaders
from eran_driver.errors import InputError
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import proto
from eran_driver.loaders.onnx.runtime import values_at
from eran_driver.model import Model
from eran_driver.specs.vnnlib.header import Declaration, Variable


def load_as_declared(path: str, network: Declaration) -> Model:
    """Its outputs follow its hidden values."""
    try:
        source = proto.read(Path(path))
        feeds = _fit_inputs(source.graph, network)
        _fit_results(source, network, feeds)
    except Unsupported as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
    try:
        model = loaders.load(source, sum(one.size for one in network.inputs))
    except InputError as error:
        raise InputError(f"{path}{str(error).removeprefix('the model')}") from None
    notes = tuple(note for note in model.notes if "joined" not in note)  # The query names them.
    return dataclasses.replace(model, notes=notes)


def _count(role: str, declared: Sequence[Variable], entries: Sequence[Any], name: str) -> None:
    if len(declared) != len(entries):
        raise Unsupported(f"it has {len(entries)} {role}(s), but {name} declares {len(declared)}")


def _fit_inputs(graph: Any, network: Declaration) -> list[Any]:
    """Gives open axes their sizes. An input that is declared loses its initializer."""
    feeds = list(graph.input)
    if len(feeds) != len(network.inputs):  # Older exporters list every weight as an input.
        weights = {tensor.name for tensor in graph.initializer}
        feeds = [entry for entry in feeds if entry.name not in weights]
    _count("input", network.inputs, feeds, network.name)
    for place in reversed(range(len(graph.initializer))):
        if any(graph.initializer[place].name == feed.name for feed in feeds):
            del graph.initializer[place]
    for feed, variable in zip(feeds, network.inputs, strict=True):
        tensor = feed.type.tensor_type
        _check_type(variable, tensor.elem_type)
        shape = _shape(variable, _stated(feed))
        del tensor.shape.dim[:]
        tensor.shape.SetInParent()
        for size in shape:
            tensor.shape.dim.add(dim_value=size)
    return feeds


def _fit_results(source: Any, network: Declaration, feeds: list[Any]) -> None:
    graph = source.graph
    _count("output", network.outputs, graph.output, network.name)
    if len(network.results) == 1:
        _check_type(network.outputs[0], graph.output[0].type.tensor_type.elem_type)
        if (stated := _stated(graph.output[0])) is not None and all(stated[1:]):
            _shape(network.outputs[0], stated)
        return
    made = {name for node in graph.node for name in node.output}
    for one in network.hidden:
        if one.value not in made:
            raise Unsupported(f"no node has the output {one.value!r}, which {one.name} names")
    names = [str(one.value) for one in network.hidden] + [one.name for one in graph.output]
    del graph.output[:]
    for place, name in enumerate(names):
        if name in names[:place]:
            graph.node.add(op_type="Identity", input=[name], output=[f"{name}/again/{place}"])
        graph.output.add(name=f"{name}/again/{place}" if name in names[:place] else name)
    # Where one result ends and the next begins must not rest on what the file states.
    for variable, value in zip(network.results, _at_zero(source, feeds), strict=True):
        _check_type(variable, proto.FLOAT if value.dtype == np.float32 else 0)
        _shape(variable, list(value.shape))


def _at_zero(source: Any, feeds: list[Any]) -> list[Any]:
    given = {
        feed.name: np.zeros(_stated(feed) or (), proto.dtype(feed.type.tensor_type.elem_type))
        for feed in feeds
    }
    return [np.asarray(value) for value in values_at(source, given)]


def _check_type(variable: Variable, kind: int) -> None:
    if variable.kind != "real" and kind != proto.FLOAT:
        raise Unsupported(
            f"{variable.name} is declared float32, but has another element type here; "
            "declare the query's variables as real"
        )


def _stated(entry: Any) -> list[int] | None:
    """With 0 for an open axis."""
    tensor = entry.type.tensor_type
    return (
        [max(axis.dim_value, 0) for axis in tensor.shape.dim] if tensor.HasField("shape") else None
    )


def _shape(variable: Variable, stated: list[int] | None) -> Sequence[int]:
    """The model's shape for a variable, which may leave out axes of size 1, or be flat."""
    declared = variable.shape
    if stated is None or (
        len(stated) == len(declared)
        and all(size in (0, own) for size, own in zip(stated, declared, strict=True))
    ):
        return declared
    shape = [size or 1 for size in stated]
    long, own = ([size for size in one if size > 1] for one in (shape, declared))
    if math.prod(shape) == variable.size and (long == own or min(len(long), len(own)) == 1):
        return shape
    shown = ", ".join(str(size or "?") for size in stated)
    raise Unsupported(f"{variable.name} is declared as {list(declared)}, but is [{shown}] here")
