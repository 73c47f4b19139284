"""Photographs of any size, in files or in arrays, decoded and resized only as they are needed."""

import contextlib
import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from eran_driver.errors import InputError

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp")
INTERPOLATIONS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
"""In the order of Pillow's numbers."""

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP")
"""Pillow would hand some others, such as EPS, to outside programs."""
_LARGEST_SIDE = 4096
"""Of a resized image: far past any backbone's, and short of exhausting memory with one image."""

Source = str | Path | Image.Image | NDArray[Any]


@dataclass(frozen=True)
class Resize:
    """Scales an image until it covers height x width divided by `crop`, and keeps the centre."""

    height: int
    width: int
    channels: int
    crop: float = 1.0
    interpolation: str = "bicubic"
    squash: bool = False
    """Whether the two sides are scaled apart, in place of keeping the image's proportions."""

    def __post_init__(self) -> None:
        sides = all(0 < side <= _LARGEST_SIDE for side in self.shape[:2]) and 0 < self.crop <= 1
        if not (sides and self.channels in (1, 3) and self.interpolation in INTERPOLATIONS):
            raise InputError(
                f"images cannot be resized to {self}; the limits are 1 or 3 channels and "
                f"{_LARGEST_SIDE} pixels a side"
            )

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    def squared(self, side: int) -> "Resize":
        return replace(self, height=side, width=side)

    def __call__(self, image: Image.Image) -> NDArray[np.uint8]:
        image = image.convert("L" if self.channels == 1 else "RGB")
        wanted, size = (self.width, self.height), image.size
        scaled = [math.floor(side / self.crop) for side in wanted]
        if not self.squash:
            tight = int(scaled[1] * size[0] > scaled[0] * size[1])
            scaled = [side * scaled[tight] // size[tight] for side in size]
        starts = [round((whole - kept) / 2) for whole, kept in zip(scaled, wanted, strict=True)]
        # Resampling the kept part alone needs little memory, however thin the image is.
        left, top = (starts[axis] * size[axis] / scaled[axis] for axis in (0, 1))
        right, bottom = ((starts[a] + wanted[a]) * size[a] / scaled[a] for a in (0, 1))
        method = INTERPOLATIONS.index(self.interpolation)
        kept = image.resize(wanted, method, (left, top, right, bottom))
        return np.asarray(kept).reshape(self.shape)


class Photos:
    """Reads like an array of pixels [count, height, width, channels], but holds none of them."""

    def __init__(self, sources: Sequence[Source] | NDArray[Any], resize: Resize) -> None:
        self.sources, self.resize = sources, resize
        self.shape = (len(sources), *resize.shape)

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, which: slice | NDArray[np.integer]) -> NDArray[np.uint8]:
        rows = range(len(self))[which] if isinstance(which, slice) else which
        pixels = np.empty((len(rows), *self.resize.shape), np.uint8)
        for place, row in enumerate(rows):
            with _opened(self.sources[row]) as image:
                pixels[place] = self.resize(_plain(image))
        return pixels

    def some(self, which: slice) -> "Photos":
        return Photos(self.sources[which], self.resize)

    def digest(self, which: slice) -> str:
        """Changes with these images' content or the resizing, and needs no decoding."""
        digest = hashlib.sha256(repr(self.resize).encode())
        for source in self.sources[which]:
            if isinstance(source, str | Path):
                with _named(source):
                    digest.update(hashlib.sha256(Path(source).read_bytes()).digest())
            else:
                with _opened(source) as image:
                    pixels = np.asarray(_plain(image).convert("RGB"))
                digest.update(repr(pixels.shape).encode() + pixels.tobytes())
        return digest.hexdigest()


def survey(sources: Sequence[Source] | NDArray[Any]) -> tuple[list[tuple[int, int]], int]:
    """Each image's height and width, and the channels needed. Only headers are read."""
    sizes, channels = [], 1
    for source in sources:
        with _opened(source) as image:
            sizes.append((image.height, image.width))
            if Image.getmodebase(image.mode) != "L":
                channels = 3
    return sizes, channels


@contextlib.contextmanager
def _named(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        unknown = isinstance(error, UnidentifiedImageError)
        reason = "it is no JPEG or PNG" if unknown else getattr(error, "strerror", None) or error
        raise InputError(
            f"{path}: cannot be read as an image ({reason}); repair or remove it"
        ) from None


@contextlib.contextmanager
def _opened(source: Source) -> Iterator[Image.Image]:
    if isinstance(source, str | Path):
        with _named(source), Image.open(source, formats=_FORMATS) as image:
            yield image
    else:
        yield source if isinstance(source, Image.Image) else _from_array(np.asarray(source))


def _from_array(values: NDArray[Any]) -> Image.Image:
    grey_or_colour = values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)
    if not grey_or_colour or values.size == 0 or values.dtype.kind not in "biuf":
        raise InputError(
            f"an image of {values.dtype} in the shape {values.shape} cannot be resized; give "
            "numbers as [height, width] or [height, width, channels], with at most 4 channels"
        )
    top = 255 if values.dtype.kind in "iu" else 1
    if not 0 <= values.min() <= values.max() <= top:
        raise InputError(
            f"an image to be resized runs from {values.min():g} to {values.max():g}; give whole "
            "numbers from 0 to 255 or floats from 0 to 1, and leave normalising to the backbone"
        )
    pixels = np.rint(values * (255 / top)).astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def _plain(image: Image.Image) -> Image.Image:
    """As a viewer shows it: upright, on white where it is transparent, with 8 bits a channel."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        return Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    if image.mode in ("I", "F"):
        return _from_array(np.asarray(image))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image
