"""A folder's training and test images: IDX files, CIFAR-10's binary batches, or .npz archives."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.bootstrap.images import Images, as_images, scaled
from eran_driver.bootstrap.solver import Labels
from eran_driver.errors import InputError
from eran_driver.plumbing.reading import opened
from eran_driver.samples.idx import find_idx, read_idx
from eran_driver.samples.npz_file import read_npz
from eran_driver.samples.samples import class_numbers

_CIFAR_FILES = {"train": "data_batch_*.bin", "test": "test_batch.bin"}
_CIFAR_RECORD = 1 + 3 * 32 * 32


@dataclass(frozen=True)
class Split:
    images: Images
    labels: Labels
    rows: Labels
    """Where each image lies in its file."""


def read_split(
    folder: Path, split: str, classes: list[int] | None = None, count: int | None = None
) -> Split:
    """The first `count` images, of `classes` alone, in the folder's "train" or "test" split."""
    source, values, numbers = _read(folder, split)
    if numbers.size != len(values):
        raise InputError(f"{source}: has {len(values)} images and {numbers.size} labels")
    labels = class_numbers(numbers.ravel(), str(source))
    rows = np.arange(len(labels)) if classes is None else np.flatnonzero(np.isin(labels, classes))
    if count is not None and count > len(rows):
        raise InputError(
            f"{source}: has {len(rows)} such images, and data.{split} asks for {count}; "
            "lower it, or leave it out to take all"
        )
    rows = rows[:count]
    absent = np.setdiff1d(labels if classes is None else classes, labels[rows])
    if len(absent) > 0 and (split == "train" or len(rows) == 0):
        raise InputError(
            f"{source}: class {absent[0]} is absent from the {len(rows)} images taken; "
            "take more images, or list the classes to use in data.classes"
        )
    images = as_images(values, f"{source}: the images")
    return Split(images if len(rows) == len(images) else images[rows], labels[rows], rows)


def _read(folder: Path, split: str) -> tuple[Path, NDArray[Any], NDArray[Any]]:
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder; name the one that holds the data's files")
    if (archive := folder / f"{split}.npz").is_file():
        return archive, *read_npz(archive)
    if batches := sorted(folder.glob(_CIFAR_FILES[split])):
        records = np.concatenate([_cifar_records(path) for path in batches])
        return folder, records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]
    if (folder / "data_batch_1").exists():
        raise InputError(
            f"{folder}: is CIFAR-10's Python version, whose pickles could run any code; "
            "use the binary version (cifar-10-batches-bin)"
        )
    if not any(folder.glob("*idx*")):
        raise InputError(
            f"{folder}: has no {split} images; put there the four IDX files, "
            "CIFAR-10's .bin batches, or train.npz and test.npz"
        )
    images, labels = find_idx(folder, split)
    return images, read_idx(images), read_idx(labels)


def _cifar_records(path: Path) -> NDArray[np.uint8]:
    with opened(path) as file:
        data = np.frombuffer(file.read(), np.uint8)
    if len(data) == 0 or len(data) % _CIFAR_RECORD:
        raise InputError(f"{path}: is not whole records of {_CIFAR_RECORD} bytes; copy it again")
    return data.reshape(-1, _CIFAR_RECORD)


def blurred(images: Images, deviation: float) -> Images:
    """A Gaussian blur, whose weights are renormalised at the edges."""
    values = scaled(images).transpose(0, 3, 1, 2)
    blurs = []
    for side in images.shape[1:3]:
        weights = np.exp(-0.5 * ((np.arange(side)[:, None] - np.arange(side)) / deviation) ** 2)
        weights[weights < 1e-9] = 0
        blurs.append((weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))
    smooth = (blurs[0] @ values @ blurs[1].T).clip(values.min(), values.max())
    return np.asarray(smooth.transpose(0, 2, 3, 1))
