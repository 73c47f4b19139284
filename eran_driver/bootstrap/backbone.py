"""A user's frozen network, cut at a layer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eran_driver.bootstrap.images import Images
from eran_driver.bootstrap.solver import Floats
from eran_driver.errors import InputError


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

    @abstractmethod
    def _run(self, inputs: Floats) -> Floats:
        """The output at the cut, with channels last."""

    @abstractmethod
    def write(self, path: Path, image: tuple[int, ...], heads: Heads | None = None) -> None:
        """Saves the network up to the cut, for images of shape `image`, with `heads` after it."""

    def arrange(self, images: Images) -> Images:
        """The images as the network's input tensor."""
        for laid in (images, images.transpose(0, 3, 1, 2), images.reshape(len(images), -1)):
            for form in (laid, laid.reshape(len(laid), *(n for n in laid.shape[1:] if n != 1))):
                pairs = zip(self.input_shape, form.shape[1:], strict=False)
                if form.ndim == len(self.input_shape) + 1 and all(a in (None, b) for a, b in pairs):
                    return form
        raise InputError(
            f"the backbone takes inputs of shape {self.input_shape}, which images of shape "
            f"{images.shape[1:]} do not fit; resize them"
        )

    def run(self, images: Floats) -> Floats:
        """[images, height, width, channels]; a plain vector is one position."""
        output = np.asarray(self._run(np.ascontiguousarray(self.arrange(images))), np.float32)
        if not np.isfinite(output).all():
            raise InputError("the backbone's output holds NaN or infinity; check its weights")
        return output if output.ndim == 4 else output.reshape(len(images), 1, 1, -1)


def no_such_layer(path: Path, layer: str, names: list[str]) -> InputError:
    shown = ", ".join(names[-40:])
    return InputError(f"{path}: has no layer {layer!r}; its last layers are {shown}")
