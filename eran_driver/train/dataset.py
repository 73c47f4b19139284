"""Training and test images: a folder of IDX files, or MNIST as Keras downloads it."""

import hashlib
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eran_driver._tensorflow import require_tensorflow
from eran_driver.errors import InputError
from eran_driver.samples.idx import find_idx, read_idx

Bytes = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Dataset:
    train_images: Bytes
    train_labels: Bytes
    test_images: Bytes
    test_labels: Bytes

    @property
    def classes(self) -> int:
        return int(max(self.train_labels.max(), self.test_labels.max())) + 1

    def sha256(self) -> str:
        """Of the values, so that it does not depend on how they were stored."""
        digest = hashlib.sha256()
        for array in vars(self).values():
            digest.update(repr(array.shape).encode() + array.tobytes())
        return digest.hexdigest()


def as_pixels(images: Bytes) -> NDArray[np.float32]:
    return images.astype(np.float32) / np.float32(255)


def read_folder(folder: Path) -> Dataset:
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder; --data takes a folder of four IDX files")
    train_images, train_labels = _read_split(folder, "train")
    test_images, test_labels = _read_split(folder, "test")
    if train_images.shape[1:] != test_images.shape[1:]:
        raise InputError(
            f"{folder}: the training images have shape {train_images.shape[1:]}, "
            f"but the test images {test_images.shape[1:]}"
        )
    return Dataset(train_images, train_labels, test_images, test_labels)


def download_mnist() -> Dataset:
    require_tensorflow("eran train")
    import keras

    try:
        with redirect_stdout(sys.stderr):
            train, test = keras.datasets.mnist.load_data()
    except Exception as error:  # Keras reports a failed download as a bare Exception.
        raise InputError(
            f"Keras could not download MNIST ({error}); give a folder of IDX files with --data"
        ) from error
    return Dataset(*train, *test)


def _read_split(folder: Path, split: str) -> tuple[Bytes, Bytes]:
    images, labels = map(_read_bytes, find_idx(folder, split))
    if images.ndim < 2 or labels.shape != images.shape[:1]:
        raise InputError(
            f"{folder}: the {split} images have shape {images.shape} and their labels "
            f"{labels.shape}; there must be one label for each image"
        )
    return images, labels


def _read_bytes(path: Path) -> Bytes:
    values = read_idx(path)
    if values.dtype.kind not in "iu" or values.min() < 0 or values.max() > 255:
        raise InputError(f"{path}: training takes whole numbers from 0 to 255")
    return values.astype(np.uint8)
