"""Opens a backbone in whichever form it has."""

import re
from collections.abc import Sequence
from pathlib import Path

from eran_driver.bootstrap.backbone import Backbone
from eran_driver.errors import InputError
from eran_driver.plumbing.reading import opened

_NETWORKS = (".onnx", ".keras", ".h5")
_PICKLES = (".pt", ".pth", ".bin", ".ckpt", ".pkl")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def is_hub_name(backbone: str | Path) -> bool:
    """Whether it has the form owner/model. A path of that name, if there is one, comes first."""
    if not isinstance(backbone, str) or not _HUB_NAME.fullmatch(backbone):
        return False
    return not backbone.lower().endswith((*_NETWORKS, *_PICKLES, ".safetensors"))


def open_backbone(
    source: str | Path,
    layer: str | None,
    *,
    side: int | None = None,
    mean: Sequence[float] | float | None = None,
    std: Sequence[float] | float | None = None,
    threads: int | None = None,
) -> Backbone:
    """The network up to `layer`, behind its normalisation.

    Without a `layer`, a file's network is whole, and a pretrained one gives `resnet.FEATURES`.
    A pretrained one is built for images of `side`, or of its own size.
    """
    path = Path(source)
    suffix = path.suffix.lower()
    if path.is_dir() or is_hub_name(source) or (suffix == ".safetensors" and path.exists()):
        from eran_driver.bootstrap import backbone_onnx, pretrained, resnet

        found = pretrained.read_pretrained(source, side)
        norm = found.mean if mean is None else mean, found.std if std is None else std
        own = backbone_onnx.OnnxBackbone(path, layer or resnet.FEATURES, norm, threads, found.model)
        own.resize = found.resize
        return own
    if suffix in _PICKLES:
        raise InputError(f"{path}: is a pickle, which could run any code; export it to ONNX")
    if suffix not in (*_NETWORKS, ".safetensors"):
        raise InputError(
            f"{path}: a backbone is an .onnx, .keras or .h5 file, a pretrained model's folder, or "
            "a name on the Hugging Face hub such as timm/resnet18.a1_in1k"
        )
    given = (0.0 if mean is None else mean, 1.0 if std is None else std)
    normalisation = None if mean is None and std is None else given
    with opened(path):
        if suffix == ".onnx":
            from eran_driver.bootstrap.backbone_onnx import OnnxBackbone

            return OnnxBackbone(path, layer, normalisation, threads)
        from eran_driver.bootstrap.backbone_keras import KerasBackbone

        return KerasBackbone(path, layer, normalisation)
