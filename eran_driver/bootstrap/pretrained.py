"""Pretrained ResNets as timm and Transformers publish them: on the Hugging Face hub, or a folder.

Only JSON and safetensors are read, so no code of the model's author runs.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray

from eran_driver.bootstrap import resnet
from eran_driver.bootstrap.photos import INTERPOLATIONS, Resize
from eran_driver.errors import InputError
from eran_driver.plumbing.reading import read_text

_TIMM_NAMES = r"resnet(18|26|34|50|101|152|200)|wide_resnet(50|101)_2|resnext(50|101)_\d+x\d+d"
"""Those that the tensors' shapes describe in full. Others change a stride or an activation."""
_TRANSFORMERS_USUAL = {
    "hidden_act": "relu",
    "downsample_in_first_stage": False,
    "downsample_in_bottleneck": False,
}
_TRANSFORMERS_PARTS = {
    r"^resnet\.": "",
    r"^embedder\.embedder\.convolution": "conv1",
    r"^embedder\.embedder\.normalization": "bn1",
    r"^encoder\.stages\.(\d+)\.layers": lambda found: f"layer{int(found[1]) + 1}",
    r"layer\.(\d+)\.convolution": lambda found: f"conv{int(found[1]) + 1}",
    r"layer\.(\d+)\.normalization": lambda found: f"bn{int(found[1]) + 1}",
    r"shortcut\.convolution": "downsample.0",
    r"shortcut\.normalization": "downsample.1",
    r"^classifier\.1": "fc",
}
_SQUASHED_FROM = 384
"""From this size on, the processor of Transformers' ResNets squashes an image and does not crop."""
_CURE = "export the model to ONNX, and give that file with its mean and std"


@dataclass(frozen=True)
class Pretrained:
    model: onnx.ModelProto
    """Without the normalisation."""
    resize: Resize
    mean: list[float]
    std: list[float]


def read_pretrained(source: str | Path, side: int | None = None) -> Pretrained:
    """The model in a folder, or of a name on the hub, for images of its own size or of `side`."""
    find = _finder(source)
    try:
        config = json.loads(read_text(find("config.json")))
        if "pretrained_cfg" in config:
            resize, mean, std = _timm(config)
        else:
            _check_transformers(config)
            processor = json.loads(read_text(find("preprocessor_config.json")))
            resize, mean, std = _transformers(processor, config.get("num_channels", 3))
        resize = resize if side is None else resize.squared(side)
        weights = Path(source) if Path(source).is_file() else find("model.safetensors")
        tensors = {_timm_name(name): tensor for name, tensor in _tensors(weights).items()}
        model = resnet.build(tensors, (resize.channels, resize.height, resize.width))
    except InputError as error:
        raise InputError(f"the backbone {source}: {error}") from None
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise InputError(
            f"the backbone {source}: is not as timm or Transformers saves a ResNet ({error!r})"
        ) from None
    return Pretrained(model, resize, mean, std)


def _finder(source: str | Path) -> Callable[[str], Path]:
    """What gives the path of one of the model's files."""
    if (path := Path(source)).exists():
        return (path if path.is_dir() else path.parent).joinpath

    def download(file: str) -> Path:
        hub = _extra("huggingface_hub")
        try:
            return Path(hub.hf_hub_download(str(source), file))
        except Exception as error:  # The client passes on those of its HTTP library too.
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                f"is no path here, and the Hugging Face hub gave no {file} for it ({reason}); "
                "check the name and the connection"
            ) from None

    return download


def _extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'needs {error.name}. Install it from the project\'s folder with: pip install ".[hub]"'
        ) from None


def _tensors(path: Path) -> dict[str, NDArray[Any]]:
    reader = _extra("safetensors.numpy")
    try:
        return dict(reader.load_file(path))
    except Exception as error:  # The library's own error derives from no narrower one.
        raise InputError(f"{path.name} cannot be read ({error}); copy it again") from None


def _timm(config: dict[str, Any]) -> tuple[Resize, list[float], list[float]]:
    name, inputs = config["architecture"], config["pretrained_cfg"]
    if not re.fullmatch(_TIMM_NAMES, name):
        raise InputError(f"is a {name}, and only plain ResNets and ResNeXts are built; {_CURE}")
    if changed := config.get("model_args"):
        raise InputError(f"its model_args change {', '.join(changed)}; {_CURE}")
    _expect(config, {"global_pool": "avg"})
    if (mode := inputs.get("crop_mode", "center")) not in ("center", "squash"):
        raise InputError(f"its crop_mode is {mode}; {_CURE}")
    channels, height, width = inputs["input_size"]
    crop, method = inputs.get("crop_pct", 0.875), inputs["interpolation"]
    resize = Resize(height, width, channels, crop, method, squash=mode == "squash")
    return resize, inputs["mean"], inputs["std"]


def _check_transformers(config: dict[str, Any]) -> None:
    if (kind := config["model_type"]) != "resnet":
        raise InputError(f"is a {kind}, and only plain ResNets and ResNeXts are built; {_CURE}")
    _expect(config, _TRANSFORMERS_USUAL)


def _transformers(inputs: dict[str, Any], channels: int) -> tuple[Resize, list[float], list[float]]:
    steps = {"do_resize": True, "do_rescale": True, "do_normalize": True, "rescale_factor": 1 / 255}
    _expect(inputs, steps)
    side = inputs["size"] if isinstance(inputs["size"], int) else inputs["size"]["shortest_edge"]
    squash = side >= _SQUASHED_FROM
    crop = 1.0 if squash else inputs.get("crop_pct") or 0.875
    resize = Resize(side, side, channels, crop, INTERPOLATIONS[inputs["resample"]], squash)
    return resize, inputs["image_mean"], inputs["image_std"]


def _expect(config: dict[str, Any], usual: dict[str, Any]) -> None:
    for key, value in usual.items():
        if config.get(key, value) != value:
            raise InputError(f"its {key} is {config[key]!r}, not {value!r}; {_CURE}")


def _timm_name(name: str) -> str:
    for pattern, replacement in _TRANSFORMERS_PARTS.items():
        name = re.sub(pattern, replacement, name)  # type: ignore[call-overload]
    return name
