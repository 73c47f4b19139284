"""NumPy archives as training data comes: with names for labels, or with both splits in one."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import MAX_ARRAY_BYTES, opened
from eran_driver.samples.npz_file import _array, _pair

_SPLIT_NAMES = (("x_{}", "y_{}"), ("{}_images", "{}_labels"), ("{}_x", "{}_y"))


def read_archive(path: Path, split: str) -> tuple[NDArray[Any], NDArray[Any], bool]:
    """The samples and labels of `split` if the archive has both splits, and whether it has."""
    with opened(path) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                train, test = (_split(archive, name) for name in ("train", "test"))
                values, labels = (test if split == "test" else train) or train or _pair(archive)
                return _array(archive, values), _labels(archive, labels), bool(train and test)
        except (ValueError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{path}: {error}; save arrays of numbers, or of str for the labels, with "
                "numpy.savez(file, x=samples, y=labels)"
            ) from None


def _split(archive: zipfile.ZipFile, split: str) -> list[zipfile.ZipInfo]:
    members = {info.filename.removesuffix(".npy").lower(): info for info in archive.infolist()}
    pairs = ([name.format(split) for name in names] for names in _SPLIT_NAMES)
    return next(([members[x], members[y]] for x, y in pairs if x in members and y in members), [])


def _labels(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    if member.file_size <= MAX_ARRAY_BYTES:
        with archive.open(member) as file:
            labels: NDArray[Any] = np.lib.format.read_array(file, allow_pickle=False)
        if labels.dtype.kind in "SU":
            return np.char.decode(labels) if labels.dtype.kind == "S" else labels
    return _array(archive, member)
