"""A user's frozen network, cut at a layer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eran_driver.bootstrap.images import Images
from eran_driver.bootstrap.photos import Resize
from eran_driver.bootstrap.solver import Floats
from eran_driver.errors import InputError

Normalisation = tuple[Sequence[float] | float, Sequence[float] | float]
"""The mean and the deviation: one for all channels, or one for each."""


@dataclass(frozen=True)
class Heads:
    """weights @ ((output - mean) * scale) + bias, for the backbone's output with channels last."""

    mean: Floats
    """[positions, channels]"""
    scale: Floats
    weights: Floats
    """[outputs, positions, channels]"""
    bias: Floats


class Backbone(ABC):
    suffix: str
    """Of the file that `write` makes."""
    input_shape: tuple[int | None, ...]
    """Without the batch axis; None where any size will do."""
    resize: Resize | None = None
    """How a pretrained network's authors prepare an image for it."""

    @abstractmethod
    def digest(self) -> str:
        """Changes with the function that it computes."""

    @abstractmethod
    def _run(self, inputs: Floats) -> Floats:
        """The output at the cut, with channels last."""

    @abstractmethod
    def write(self, path: Path, image: tuple[int, ...], heads: Heads | None = None) -> None:
        """Saves the network up to the cut, for images of shape `image`, with `heads` after it."""

    @property
    def takes_channels_first(self) -> bool:
        shape = self.input_shape
        return len(shape) == 3 and shape[0] in (1, 3) and shape[2] not in (1, 3)

    @property
    def image_shape(self) -> tuple[int | None, ...]:
        """The height, width and channels that it takes; None where that is open or unclear."""
        shape = self.input_shape
        if self.takes_channels_first:
            return (*shape[1:], shape[0])
        return {2: (*shape, 1), 3: shape}.get(len(shape), (None,) * 3)

    def _per_channel(self, name: str, given: Sequence[float] | float) -> Floats:
        """A mean or a deviation, shaped for the input tensor."""
        values = np.ravel(given).astype(np.float32)
        if len(values) not in (1, self.image_shape[2]):
            raise InputError(
                f"{name} has {len(values)} values, but the backbone takes inputs of shape "
                f"{self.input_shape}; give one value, or one for each channel"
            )
        return values[:, None, None] if self.takes_channels_first else values

    def fits(self, image: tuple[int, ...]) -> bool:
        return self._arranged(np.empty((1, *image), np.uint8)) is not None

    def arrange(self, images: Images) -> Images:
        """The images as the network's input tensor."""
        if (form := self._arranged(images)) is None:
            raise InputError(
                f"the backbone takes inputs of shape {self.input_shape}, which images of shape "
                f"{images.shape[1:]} do not fit; set image_size to have them resized"
            )
        return form

    def _arranged(self, images: Images) -> Images | None:
        for laid in (images, images.transpose(0, 3, 1, 2), images.reshape(len(images), -1)):
            for form in (laid, laid.reshape(len(laid), *(n for n in laid.shape[1:] if n != 1))):
                pairs = zip(self.input_shape, form.shape[1:], strict=False)
                if form.ndim == len(self.input_shape) + 1 and all(a in (None, b) for a, b in pairs):
                    return form
        return None

    def run(self, images: Floats) -> Floats:
        """[images, height, width, channels]; a plain vector is one position."""
        output = np.asarray(self._run(np.ascontiguousarray(self.arrange(images))), np.float32)
        if not np.isfinite(output).all():
            raise InputError("the backbone's output holds NaN or infinity; check its weights")
        return output if output.ndim == 4 else output.reshape(len(images), 1, 1, -1)


def no_such_layer(path: Path, layer: str, names: list[str]) -> InputError:
    shown = ", ".join(names[-40:])
    return InputError(f"{path}: has no layer {layer!r}; its last layers are {shown}")
