"""What training leaves: NAME.onnx, and NAME.json, which records how it was made and how it does."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from eran_driver.plumbing.writing import drafted, write_bytes
from eran_driver.train.config import ONNX_OPERATORS, Recipe
from eran_driver.train.dataset import Dataset, as_pixels

VERSION = 1
_OPSET = 20  # The first with Gelu.

Record = dict[str, Any]


def to_onnx(recipe: Recipe, shape: tuple[int, ...], weights: list[NDArray[np.float32]]) -> bytes:
    """A model from images of `shape`, with pixels in [0, 1], to logits."""
    constants = {"mean": np.array(recipe.mean, np.float32), "std": np.array(recipe.std, np.float32)}
    steps: list[tuple[str, ...]] = [("Sub", "mean"), ("Div", "std"), ("Flatten",)]
    for layer, (kernel, bias) in enumerate(zip(weights[::2], weights[1::2], strict=True)):
        constants |= {f"kernel{layer}": kernel, f"bias{layer}": bias}
        steps += [("Gemm", f"kernel{layer}", f"bias{layer}"), (ONNX_OPERATORS[recipe.activation],)]
    steps.pop()
    names = ["pixels", *(f"step{i}" for i in range(1, len(steps))), "logits"]
    graph = helper.make_graph(
        [
            helper.make_node(operator, [names[i], *operands], [names[i + 1]])
            for i, (operator, *operands) in enumerate(steps)
        ],
        "classifier",
        [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, ["batch", *shape])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", len(weights[-1])])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", _OPSET)])
    return bytes(model.SerializeToString())


def save(folder: Path, name: str, model: bytes, recipe: Recipe, data: Dataset) -> Record:
    """Neither file replaces its predecessor until both are whole, and the record goes last."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    (logits,) = session.run(None, {"pixels": as_pixels(data.test_images)})
    correct = logits.argmax(axis=1) == data.test_labels
    record = {
        "test_accuracy": float(correct.mean()),
        "first_100_accuracy": float(correct[:100].mean()),
    }
    record = {"version": VERSION} | record | _origin(model, recipe, data)
    with drafted(folder / f"{name}.json") as draft:
        draft.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        write_bytes(folder / f"{name}.onnx", model)
    return record


def finished(folder: Path, name: str, recipe: Recipe, data: Dataset) -> Record | None:
    """The record of an intact model that was trained by this recipe on this data, if any."""
    try:
        record = json.loads((folder / f"{name}.json").read_bytes())
        origin = _origin((folder / f"{name}.onnx").read_bytes(), recipe, data)
    except (FileNotFoundError, ValueError):
        return None
    intact = isinstance(record, dict) and {"test_accuracy", "first_100_accuracy"} <= record.keys()
    return record if intact and record | origin | {"version": VERSION} == record else None


def _origin(model: bytes, recipe: Recipe, data: Dataset) -> Record:
    return {
        "recipe": asdict(recipe) | {"hidden": list(recipe.hidden)},
        "data_sha256": data.sha256(),
        "model_sha256": hashlib.sha256(model).hexdigest(),
    }
