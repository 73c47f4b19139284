"""How a model reads what it is given: arrays in either layout, tables, and files of any size."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from eran_driver.bootstrap import scikit
from eran_driver.bootstrap.backbone import Backbone
from eran_driver.bootstrap.images import Images, as_images, has_channels_first
from eran_driver.bootstrap.photos import Photos, Resize, Source, survey
from eran_driver.bootstrap.settings import Settings
from eran_driver.errors import InputError

_RAW_SIDE = 64
"""Larger photographs are shrunk to this: patch features cost memory with the square of the side."""
_BACKBONE_SIDE = 224
"""The same, before a backbone that takes any size. It is ImageNet's usual side."""


@dataclass(frozen=True)
class Intake:
    """Settled by the training data, so that all later data is read alike."""

    shape: tuple[int, ...]
    """The height, width and channels that the features are made from."""
    table: bool = False
    """Whole numbers are no pixels, and stay as they are."""
    channels_first: bool = False
    resize: Resize | None = None
    columns: tuple[str, ...] | None = None
    """The names that a DataFrame had."""

    @classmethod
    def of(cls, given: Any, settings: Settings, backbone: Backbone | None) -> "Intake":
        sources, own = loose(given), None if backbone is None else backbone.resize
        if sources is not None or own is not None or settings.image_size is not None:
            each = _each(given) if sources is None else sources
            resize = own or _resize_for(each, settings.image_size, backbone)
            return cls(resize.shape, resize=resize)
        values = scikit.dense(given)
        rows = values.ndim == 2 or values.shape[1:3] == (1, 1)
        if rows and backbone is None and settings._resolved((1, 1), False).scaling == "columns":
            shape = as_images(values, "the training samples", table=True).shape[1:]
            return cls(shape, table=True, columns=scikit.column_names(given))
        shape = as_images(values, "the training images").shape[1:]
        # A linear head reads no layout, and a backbone may take the channels first itself.
        as_given = settings.kernel == "linear" if backbone is None else backbone.fits(shape)
        if has_channels_first(values.shape) and not as_given:
            return cls((*shape[1:], shape[0]), channels_first=True)
        return cls(shape, columns=scikit.column_names(given))

    def __call__(self, given: Any, what: str = "the images") -> Images | Photos:
        sources = loose(given)
        if sources is not None or self.resize is not None:
            resize = self.resize or Resize(*self.shape[:3])  # type: ignore[arg-type]
            return Photos(_each(given) if sources is None else sources, resize)
        values, names = scikit.dense(given), scikit.column_names(given)
        if self.columns and names and names != self.columns:
            raise InputError(scikit.other_columns(names, self.columns))
        if self.channels_first and values.shape[1:] != self.shape and values.ndim == 4:
            values = values.transpose(0, 2, 3, 1)
        images = as_images(values, what, table=self.table)
        if images.shape[1:] == self.shape:
            return images
        if values.ndim == 2 and self.shape[:2] == (1, 1):
            raise InputError(
                f"X has {values.shape[1]} features, but CCNN is expecting {self.shape[2]} "
                "features as input"
            )
        raise InputError(
            f"these images have height, width and channels {images.shape[1:]}, but the training "
            f"images have {self.shape}"
        )


def plain_intake(given: Any, model: Settings) -> Intake:
    """How to read images that go to no backbone, in a run whose own CCNN is `model`."""
    side = model.image_size if model.backbone is None else None
    return Intake.of(given, Settings(image_size=side), None)


def loose(given: Any) -> list[Source] | None:
    """The images, if they are files, Pillow's images, or arrays of several sizes."""
    column = getattr(given, "ndim", None) == 1 and given.dtype.kind in "OU"
    if not (column or isinstance(given, list | tuple)) or len(given) == 0:
        return None
    items = list(given)
    if all(isinstance(item, str | Path | Image.Image) for item in items):
        return items
    arrays = all(isinstance(item, np.ndarray) and item.ndim >= 2 for item in items)
    return items if arrays and (column or len({item.shape for item in items}) > 1) else None


def _each(given: Any) -> Images:
    """An array of images to be resized, with the channels last."""
    values = scikit.dense(given)
    images = as_images(values)
    if images.shape[1:3] == (1, 1):
        raise InputError(
            f"samples in the shape {values.shape} are no images, and cannot be resized; "
            "give [count, height, width] or [count, height, width, channels]"
        )
    return images.transpose(0, 2, 3, 1) if has_channels_first(values.shape) else images


def _resize_for(sources: Any, side: int | None, backbone: Backbone | None) -> Resize:
    height, width, channels = (None,) * 3 if backbone is None else backbone.image_shape
    if side is not None:
        height, width = side, side
    if not (height and width and channels):
        sizes, found = survey(sources)
        channels = channels or found
        if not (height and width):
            most = _RAW_SIDE if backbone is None else _BACKBONE_SIDE
            height, width = sizes[0]
            if len(set(sizes)) > 1 or max(height, width) > most:
                height = width = min(most, int(np.median([min(size) for size in sizes])))
    return Resize(height, width, channels)
