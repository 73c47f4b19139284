"""Opens a backbone in whichever format it has."""

from pathlib import Path

from eran_driver.bootstrap.backbone import Backbone
from eran_driver.errors import InputError
from eran_driver.plumbing.reading import opened


def open_backbone(path: str | Path, layer: str | None) -> Backbone:
    """The network in an ONNX or Keras file up to `layer`, or whole."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (".onnx", ".keras", ".h5"):
        raise InputError(f"{path}: a backbone is an .onnx, .keras or .h5 file")
    with opened(path):
        if suffix == ".onnx":
            from eran_driver.bootstrap.backbone_onnx import OnnxBackbone

            return OnnxBackbone(path, layer)
        from eran_driver.bootstrap.backbone_keras import KerasBackbone

        return KerasBackbone(path, layer)
