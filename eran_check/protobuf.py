"""The messages of an ONNX file. The whole onnx package is slow to import, and seldom needed."""

import gzip
import importlib.util
import os
from typing import Any

import numpy as np

from eran_check.errors import Unsupported

FLOAT, INT64, DOUBLE = 1, 7, 11
_RAW = {FLOAT: "<f4", INT64: "<i8", DOUBLE: "<f8"}
_ATTRIBUTES = {1: "f", 2: "i", 3: "s", 4: "t", 7: "ints"}


def load(path: str) -> Any:
    """A `ModelProto`, with the values from its side files."""
    try:
        package: Any = importlib.util.find_spec("onnx")
        schema = os.path.join(os.path.dirname(package.origin), "onnx_ml_pb2.py")
        spec: Any = importlib.util.spec_from_file_location("onnx_ml_pb2", schema)
        spec.loader.exec_module(messages := importlib.util.module_from_spec(spec))
        with (gzip.open if path.lower().endswith(".gz") else open)(path, "rb") as file:
            model = messages.ModelProto.FromString(file.read(1 << 31))
        if any(tensor.external_data for tensor in model.graph.initializer):
            importlib.import_module("onnx").load_external_data_for_model(
                model, os.path.dirname(path)
            )
    except Exception as error:  # protobuf, onnx, zlib and the system each have their own.
        raise Unsupported(f"{path} cannot be read as an ONNX file ({error})") from None
    return model


def array(tensor: Any) -> Any:
    try:
        if tensor.data_location:
            raise ValueError("its side file is not loaded")
        if tensor.raw_data and tensor.data_type in _RAW:
            return np.frombuffer(tensor.raw_data, _RAW[tensor.data_type]).reshape(tensor.dims)
        if tensor.data_type == FLOAT:
            return np.array(tensor.float_data, np.float32).reshape(tensor.dims)
        return importlib.import_module("onnx.numpy_helper").to_array(tensor)
    except (ValueError, TypeError, LookupError) as error:
        raise Unsupported(f"the constant {tensor.name!r} cannot be read ({error})") from None


def attributes(node: Any) -> dict[str, Any]:
    found = {one.name: getattr(one, _ATTRIBUTES[one.type]) for one in node.attribute}
    return found | {one.name: list(one.ints) for one in node.attribute if one.ints}
