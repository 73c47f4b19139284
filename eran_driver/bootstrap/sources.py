"""The forms that `--data` takes, each read as samples and labels."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.bootstrap import folders
from eran_driver.bootstrap.archives import read_archive
from eran_driver.errors import InputError
from eran_driver.plumbing.reading import opened
from eran_driver.samples.columns import names_pixels
from eran_driver.samples.idx import find_idx, read_idx
from eran_driver.samples.reading import read_samples
from eran_driver.samples.samples import class_numbers

_CIFAR_FILES = {"train": "data_batch_*.bin", "test": "test_batch.bin"}
_CIFAR_RECORD = 1 + 3 * 32 * 32
_SMALLEST_SIDE = 16
"""Of an image written as a row. Shorter rows are as likely a table, and do well as one."""


@dataclass(frozen=True)
class Labelled:
    source: Path
    values: NDArray[Any]
    """Samples, or the paths of photographs."""
    labels: NDArray[Any]
    """Class numbers or names."""
    whole: bool = False
    """The data has no split of its own, and this is all of it."""
    columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.labels) != len(self.values):
            raise InputError(
                f"{self.source}: has {len(self.values)} images and {len(self.labels)} labels"
            )


def read_source(path: Path, split: str, ignored: Path | None = None) -> Labelled:
    """The "train" or "test" split, or all if there is none. The folder `ignored` is no class."""
    if not path.is_dir():
        if path.suffix.lower() != ".npz":
            return _table(path, whole=True)
        values, labels, both = read_archive(path, split)
        return Labelled(path, _unrolled(values), _labels(labels, len(values), path), not both)
    if (archive := path / f"{split}.npz").is_file():
        values, labels, _ = read_archive(archive, split)
        return Labelled(archive, values, _labels(labels, len(values), archive))
    if batches := sorted(path.glob(_CIFAR_FILES[split])):
        records = np.concatenate([_cifar_records(batch) for batch in batches])
        images = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        return Labelled(path, images, records[:, 0].astype(np.int64))
    if (path / "data_batch_1").exists():
        raise InputError(
            f"{path}: is CIFAR-10's Python version, whose pickles could run any code; "
            "use the binary version (cifar-10-batches-bin)"
        )
    if any(file.is_file() for file in path.glob("*idx*")):
        file, beside = find_idx(path, split)
        images = read_idx(file)
        return Labelled(file, images, _labels(read_idx(beside), len(images), file))
    train, test = (folders.split_folder(path, name) for name in ("train", "test"))
    if train is None and (table := path / f"{split}.csv").is_file():
        return _table(table, whole=False)
    if any((path / f"train.{suffix}").is_file() for suffix in ("npz", "csv")) and train is None:
        raise InputError(f"{path}: has no {split} file; add it, or name the one file to be split")
    home = test if train and test and split == "test" else train or path
    return Labelled(home, *folders.read_classes(home, ignored), whole=not (train and test))


def _table(path: Path, *, whole: bool) -> Labelled:
    samples = read_samples(path, scale="raw")
    values = samples.values.reshape(len(samples), *samples.shape)
    values = _unrolled(values) if names_pixels(samples.features) else values
    names = samples.class_names
    labels = samples.labels if names is None else np.array(names)[samples.labels]
    values = values.astype(np.float64, copy=False) if values.ndim == 2 else values
    return Labelled(path, values, labels, whole, samples.features)


def _unrolled(values: NDArray[Any]) -> NDArray[Any]:
    """Rows of pixels as the square images that they are, with ERAN's order of channels."""
    if values.ndim == 2 and values.dtype == np.uint8 and values.max() > 1:
        for channels in (1, 3):
            side = math.isqrt(values.shape[1] // channels)
            if side >= _SMALLEST_SIDE and side * side * channels == values.shape[1]:
                return values.reshape(-1, side, side, channels)
    return values


def _labels(given: NDArray[Any], count: int, source: Path) -> NDArray[Any]:
    if given.dtype.kind == "U":
        return given.ravel()
    one_hot = given.ndim == 2 and len(given) == count and given.shape[1] > 1
    if one_hot and np.isin(given, (0, 1)).all() and (given.sum(axis=1) == 1).all():
        return np.asarray(given.argmax(axis=1))
    if given.dtype.kind == "i":
        return given.ravel().astype(np.int64)
    return class_numbers(given.ravel(), str(source))


def _cifar_records(path: Path) -> NDArray[np.uint8]:
    with opened(path) as file:
        data = np.frombuffer(file.read(), np.uint8)
    if len(data) == 0 or len(data) % _CIFAR_RECORD:
        raise InputError(f"{path}: is not whole records of {_CIFAR_RECORD} bytes; copy it again")
    return data.reshape(-1, _CIFAR_RECORD)
