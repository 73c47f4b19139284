"""Reads a network in any supported format as a `Model`, checked against its own runtime."""

import operator
import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from elina_ext.environment import default_environment
from eran_driver.errors import InputError
from eran_driver.loaders.choices import Choices
from eran_driver.loaders.limits import Unsupported
from eran_driver.model import Model

__all__ = ["load"]

_FORMATS = {
    "onnx": (".onnx", ".onnx.gz"),
    "text": (".tf", ".pyt"),
    "nnet": (".nnet",),
    "tensorflow": (".pb", ".meta", ".keras", ".h5", ".hdf5"),
}
_MODULE = "torch.nn.modules.module.Module"


@default_environment()
def load(
    source: object,
    input_size: int | None = None,
    *,
    input_shape: Sequence[int] | None = None,
    output_name: str | Sequence[str] | None = None,
    example: object = None,
) -> Model:
    """Loads a path, an `onnx.ModelProto`, a Keras model, or a PyTorch module with its `example`.

    `input_size` is the size of the data, for the files that do not state their own. A model that
    states another is still returned: the caller knows where the data came from, and says so.
    `output_name` names one value of the graph, or several to be joined.
    """
    if isinstance(source, str | os.PathLike):
        source = Path(source)
        label, kind = str(source), _format_of_path(source)
    else:
        label, kind = "the model", _format_of_object(source)
    reader = import_module(f"{__name__}.{kind}")
    names = (output_name,) if isinstance(output_name, str) else tuple(output_name or ())
    choices = Choices(input_size, _lengths(input_shape), names, example)
    if example is not None and (kind != "pytorch" or input_shape is not None):
        raise InputError("an example input is only for a PyTorch module, in place of input_shape")
    try:
        model: Model = reader.load(source, choices)
        if choices.input_shape is not None and kind in ("text", "nnet"):
            choices.shape((1, *model.input_shape), model.names[0])
        if model.runtime is not None:
            from eran_driver.loaders.check import check

            model = check(model)
    except Unsupported as error:
        raise InputError(f"{label}: {error}") from None
    except OSError as error:
        raise InputError(f"{label}: cannot be read: {error.strerror or error}") from None
    return model


def _lengths(shape: Sequence[int] | None) -> tuple[int, ...] | None:
    if shape is None:
        return None
    try:
        if min(lengths := tuple(map(operator.index, shape))) > 0:
            return lengths
    except (TypeError, ValueError):
        pass
    raise InputError(f"input_shape is {shape!r}; give whole numbers above 0, such as (3, 32, 32)")


def _format_of_path(path: Path) -> str:
    if not os.path.exists(path):
        raise InputError(f"{path}: no such network file; check the path")
    if path.is_dir():
        if (path / "saved_model.pb").exists():
            return "tensorflow"
        raise InputError(f"{path}: a folder without saved_model.pb; name the network's file")
    for kind, endings in _FORMATS.items():
        if path.name.lower().endswith(endings):
            return kind
    known = ", ".join(ending for endings in _FORMATS.values() for ending in endings)
    raise InputError(
        f"{path}: unknown network format; the name must end in one of {known} "
        "(export a PyTorch model with torch.onnx.export)"
    )


def _format_of_object(source: object) -> str:
    if type(source).__name__ == "ModelProto":
        return "onnx"
    packages = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if packages & {"keras", "tf_keras", "tensorflow"}:
        return "tensorflow"
    if any(f"{kind.__module__}.{kind.__name__}" == _MODULE for kind in type(source).__mro__):
        return "pytorch"
    raise InputError(
        f"cannot load a network from a {type(source).__name__}: "
        "give a path, an onnx.ModelProto, a Keras model or a torch.nn.Module "
        "(export a scikit-learn model with skl2onnx.to_onnx)"
    )
