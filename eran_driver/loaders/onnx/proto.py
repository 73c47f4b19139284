"""ONNX's protobuf messages, and the tensors in them."""

import functools
import importlib.util
import sys
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from eran_driver.loaders import limits
from eran_driver.loaders.limits import Unsupported

FLOAT, FLOAT16, DOUBLE, BFLOAT16 = 1, 10, 11, 16
_TYPES = {
    FLOAT: ("<f4", "float_data"),
    2: ("u1", "int32_data"),
    3: ("i1", "int32_data"),
    4: ("<u2", "int32_data"),
    5: ("<i2", "int32_data"),
    6: ("<i4", "int32_data"),
    7: ("<i8", "int64_data"),
    9: ("?", "int32_data"),
    FLOAT16: ("<f2", "int32_data"),
    DOUBLE: ("<f8", "double_data"),
    12: ("<u4", "uint64_data"),
    13: ("<u8", "uint64_data"),
}
"""For each element type: numpy's name, and the field that holds it when it is not raw."""
_ATTRIBUTE_FIELDS = {1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 6: "floats", 7: "ints", 8: "strings"}


@functools.cache
def messages() -> Any:
    """The onnx package's generated module, without the package: importing that takes a second."""
    name = "onnx.onnx_ml_pb2"
    if name in sys.modules:
        return sys.modules[name]
    package = importlib.util.find_spec("onnx")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'onnx'", name="onnx")
    path = Path(package.origin).with_name("onnx_ml_pb2.py")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def read(path: Path) -> Any:
    """The model in a file, with the contents of its side files inside it."""
    data = limits.read_bytes(path)
    if data.startswith(b"version https://git-lfs"):
        raise Unsupported("it is a Git LFS pointer; fetch the model with `git lfs pull`")
    return _parsed(data, path.parent)


def copied(model: Any) -> Any:
    limits.require(model.ByteSize(), limits.FILE_BYTES, "bytes")
    return _parsed(model.SerializeToString(), None)


def _parsed(data: bytes, folder: Path | None) -> Any:
    model = messages().ModelProto()
    try:
        model.ParseFromString(data)
        whole = len(model.graph.output) and len(model.opset_import)
    except DecodeError:
        whole = False
    if not whole:
        raise Unsupported("it is truncated, or not an ONNX model; copy or export it again")
    if len(model.graph.sparse_initializer):
        raise Unsupported("it has sparse initializers; export it with dense weights")
    room = limits.FILE_BYTES
    for owner in (model.graph, *model.functions):
        for tensor in _tensors(owner):
            if tensor.data_location == tensor.EXTERNAL:
                with limits.concerning(f"the weight {tensor.name!r}"):
                    room -= _embed(tensor, folder, room)
    return model


def _tensors(owner: Any) -> Iterator[Any]:
    yield from getattr(owner, "initializer", ())
    for node in owner.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield attribute.t
            if attribute.HasField("g"):
                yield from _tensors(attribute.g)


def _embed(tensor: Any, folder: Path | None, room: int) -> int:
    """Moves a tensor's bytes from its side file into it, and returns their number."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    where = f"the side file {location!r} of the weight {tensor.name!r}"
    if folder is None:
        raise Unsupported(f"{where} was not loaded; give the model's path, or load its weights")
    size = _count(tensor) * dtype(tensor.data_type).itemsize
    if size > room:
        raise Unsupported(f"its side files are past the limit of {limits.FILE_BYTES:,} bytes")
    try:
        path, offset = (folder / location).resolve(), int(entries.get("offset", 0))
        length = int(entries.get("length", size))
    except (ValueError, TypeError, RuntimeError):
        raise Unsupported(f"{where} has a malformed name, offset or length") from None
    if not path.is_relative_to(folder.resolve()):
        raise Unsupported(f"{where} lies outside the model's folder; copy it beside the model")
    if not path.is_file():
        raise Unsupported(f"{where} is missing; keep it beside the model")
    if length != size or not 0 <= offset <= path.stat().st_size - size:
        raise Unsupported(f"{where} is truncated, or another model's; copy it again")
    with path.open("rb") as stream:
        stream.seek(offset)
        tensor.raw_data = stream.read(size)
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")
    return size


def type_name(kind: int) -> str:
    names = {number: name for name, number in messages().TensorProto.DataType.items()}
    return str(names.get(kind, kind)).lower()


def dtype(kind: int) -> np.dtype[Any]:
    if kind not in _TYPES:
        raise Unsupported(f"the type {type_name(kind)} is not supported")
    return np.dtype(_TYPES[kind][0])


def _count(tensor: Any) -> int:
    if min(tensor.dims, default=0) < 0:
        raise Unsupported(f"the weight {tensor.name!r} has a negative size")
    count: int = prod(tensor.dims)
    limits.require(count, limits.WEIGHTS, f"values in the weight {tensor.name!r}")
    return count


def array(tensor: Any) -> NDArray[Any]:
    kind, count = dtype(tensor.data_type), _count(tensor)
    stored = getattr(tensor, _TYPES[tensor.data_type][1])
    raw = tensor.raw_data
    if (len(raw) / kind.itemsize if raw else len(stored)) != count:
        raise Unsupported(
            f"the data of the weight {tensor.name!r} does not fill {list(tensor.dims)}"
        )
    if raw:
        values = np.frombuffer(raw, kind)
    elif tensor.data_type == FLOAT16:
        values = np.array(stored[:]).astype("<u2").view(kind)
    else:
        values = np.array(stored[:], kind)
    return values.reshape(tuple(tensor.dims))


def attribute(message: Any) -> Any:
    """A number, a text, a list of numbers, an array or a graph."""
    field = _ATTRIBUTE_FIELDS.get(message.type)
    if field is None:
        raise Unsupported(f"its attribute {message.name!r} has an unsupported type")
    value = getattr(message, field)
    if field == "s":
        return value.decode(errors="replace")
    return array(value) if field == "t" else list(value) if field.endswith("s") else value
