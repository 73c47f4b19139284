"""Reads a `torch.nn.Module` through its ONNX export, and holds the result against the module."""

import contextlib
import copy
import dataclasses
import importlib.util
import io
import logging
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from elina_ext.graph import Floats
from eran_driver.loaders import onnx
from eran_driver.loaders.check import check
from eran_driver.loaders.choices import Choices
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import proto
from eran_driver.model import Model

_TRACED_OPSET = 17
"""The first with LayerNormalization, and known to every PyTorch 2."""
_LONGEST_COMPLAINT = 400


def load(source: Any, choices: Choices) -> Model:
    module = _frozen(source)
    example = _example(module, choices)
    with _quiet():
        exported = _exported(module, example)
    model = onnx.load(exported, dataclasses.replace(choices, input_shape=None))
    if choices.outputs or not any(map(torch.is_floating_point, _tensors(module(example.clone())))):
        return model  # Only the export shows hidden values, or the scores behind a label.

    def run(points: Floats) -> Floats:
        rows = torch.tensor(points).to(example.dtype).reshape(-1, *example.shape)
        with torch.no_grad():
            return np.array([_joined(module(row)).numpy() for row in rows], np.float64)

    return dataclasses.replace(check(model), runtime=run)


def _frozen(source: Any) -> Any:
    """A copy for inference on the CPU, which later training does not change."""
    try:
        return copy.deepcopy(source).cpu().eval()
    except Exception as error:  # Whatever the module's own attributes raise.
        raise Unsupported(f"it cannot be copied: {_brief(error)}") from None


def _example(module: Any, choices: Choices) -> Any:
    """A batch of one input, in the type of the module's weights."""
    kinds = (part.dtype for part in module.state_dict().values() if torch.is_tensor(part))
    kind = next((kind for kind in kinds if kind.is_floating_point), torch.float32)
    if choices.example is not None:
        try:
            given = torch.as_tensor(choices.example).detach().cpu()
        except (TypeError, ValueError, RuntimeError):
            raise Unsupported("its example must be one tensor or array") from None
        given = given[:1] if given.ndim > 1 else given
        return (given.to(kind) if given.is_floating_point() else given).clone()
    if choices.input_shape is None:
        raise Unsupported("a module needs an example batch: load(module, torch.zeros(1, 784))")
    return torch.zeros(1, *choices.input_shape, dtype=kind)


def _exported(module: Any, example: Any) -> Any:
    """Neither exporter may fold weights together, which would round them."""
    try:
        if importlib.util.find_spec("onnxscript") and not isinstance(
            module, torch.jit.ScriptModule
        ):
            program = torch.export.export(module, (example.clone(),))
            made: Any = torch.onnx.export(program, dynamo=True, optimize=False, verbose=False)
            return made.model_proto
        return _traced(module, example)
    except torch.jit.TracerWarning as warning:
        raise Unsupported(
            "its code may take another path on other inputs, which a trace would miss; if it only "
            f"tests shapes, pip install onnxscript. PyTorch says: {_brief(warning)}"
        ) from None
    except Exception as error:  # Whatever the module's own code raises.
        raise Unsupported(
            f"PyTorch cannot export it for an input of shape {list(example.shape)}: {_brief(error)}"
        ) from None


def _traced(module: Any, example: Any) -> Any:
    file: Any = io.BytesIO()
    # PyTorch's own layers turn only shapes into Python numbers.
    warnings.filterwarnings("error", category=torch.jit.TracerWarning, module=r"(?!torch\.)")
    torch.onnx.export(
        module,
        (example.clone(),),
        file,
        dynamo=False,
        do_constant_folding=False,
        opset_version=_TRACED_OPSET,
    )
    return proto.messages().ModelProto.FromString(file.getvalue())


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporters' advice is for callers who chose them."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _tensors(result: Any) -> list[Any]:
    """A module's outputs, in the exporters' order."""
    if torch.is_tensor(result):
        return [result]
    parts = result.values() if isinstance(result, dict) else result
    return [tensor for part in parts or () for tensor in _tensors(part)]


def _joined(result: Any) -> Any:
    """Without a label, as the export is read."""
    return torch.cat([part.ravel() for part in _tensors(result) if part.is_floating_point()])


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:_LONGEST_COMPLAINT]
