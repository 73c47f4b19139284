"""Arrays of images as users hand them over, and whether a job on them fits in memory."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eran_driver.errors import InputError

Images = NDArray[Any]
"""[count, height, width, channels]: uint8 pixels, or floats that are taken as they are."""

_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


def as_images(given: ArrayLike, what: str = "the images", *, table: bool = False) -> Images:
    """Checks the values. A grey image gains an axis, and a vector becomes a 1x1 image.

    Whole numbers are pixels, except in a `table`.
    """
    images = np.asarray(given)
    if images.dtype.kind not in "biuf" or not 2 <= images.ndim <= 4 or images.size == 0:
        raise InputError(
            f"{what} hold {images.dtype} in the shape {images.shape}; give numbers as "
            "[count, height, width], [count, height, width, channels] or [count, values]"
        )
    if table and images.dtype.kind != "f":
        images = images.astype(np.float64)
    if images.dtype.kind in "iu":
        if images.min() < 0 or images.max() > 255:
            raise InputError(
                f"{what} are integers from {images.min()} to {images.max()}, but pixels lie in "
                "0 to 255; give other values as floats"
            )
        images = images.astype(np.uint8, copy=False)
    else:
        rows = images.reshape(len(images), -1)
        usable = np.maximum(rows.max(axis=1), abs(rows.min(axis=1))) < np.float64(1e15)
        if not usable.all():
            raise InputError(
                f"{what} hold NaN, infinity or a value past 1e15, first in sample "
                f"{usable.argmin()} ({np.count_nonzero(~usable)} in all); repair or remove those"
            )
    if images.ndim == 2:
        return images[:, None, None]
    return images[..., None] if images.ndim == 3 else images


def has_channels_first(shape: tuple[int, ...]) -> bool:
    """Whether an array's second axis can only be the channels of its images."""
    return len(shape) == 4 and shape[1] in (1, 3, 4) and min(shape[2:]) > 4


def scaled(images: Images) -> NDArray[np.float32]:
    """The values that a model sees."""
    values = images.astype(np.float32)
    return values / np.float32(255) if images.dtype == np.uint8 else values


def memory_limit() -> int:
    """The bytes of memory that this machine, or its container, has."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = _CGROUP_LIMIT.read_text().strip() if _CGROUP_LIMIT.is_file() else ""
    return min(physical, int(limit)) if limit.isdigit() else physical


def require_memory(needed: int, cure: str) -> None:
    if needed > (limit := memory_limit()):
        raise InputError(
            f"this job needs about {needed / 2**30:,.1f} GiB of memory, and the machine has "
            f"{limit / 2**30:,.1f} GiB; {cure}"
        )
