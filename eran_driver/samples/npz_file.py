"""NumPy's .npz archives. Nothing is ever unpickled."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import MAX_ARRAY_BYTES, opened

_NAMES = (
    ("x_test", "y_test"),
    ("test_images", "test_labels"),
    ("x", "y"),
    ("images", "labels"),
    ("data", "labels"),
    ("arr_0", "arr_1"),
)


def read_npz(path: str | Path, *, labelled: bool = True) -> tuple[NDArray[Any], NDArray[Any]]:
    """The samples and their labels, which are zeros unless it is to be `labelled`."""
    with opened(path) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if not labelled:
                    members = archive.infolist()
                    values = _array(archive, (members if len(members) == 1 else _pair(archive))[0])
                    return values, np.zeros(len(values))
                values, labels = (_array(archive, member) for member in _pair(archive))
        except (ValueError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{path}: {error}; save numeric arrays with numpy.savez(file, x=samples, y=labels)"
            ) from None
    return values, labels


def _pair(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = {info.filename.removesuffix(".npy").lower(): info for info in archive.infolist()}
    for names in _NAMES:
        if all(name in members for name in names):
            return [members[name] for name in names]
    labels = [name for name in members if name in ("y", "label", "labels", "target", "targets")]
    if len(members) == 2 and len(labels) == 1:
        return [members[name] for name in sorted(members, key=labels.__contains__)]
    raise ValueError(f"cannot tell the samples and the labels among {list(members)[:10]}")


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    if member.file_size > MAX_ARRAY_BYTES:
        raise ValueError(f"{member.filename} is past the limit of {MAX_ARRAY_BYTES:,} bytes")
    with archive.open(member) as file:
        array: NDArray[Any] = np.lib.format.read_array(file, allow_pickle=False)
    if array.dtype.kind not in "biuf" or array.itemsize > 8 or array.ndim == 0 or array.size == 0:
        raise ValueError(f"{member.filename} holds {array.dtype} in the shape {array.shape}")
    return array
