"""IDX files, the format of MNIST and Fashion-MNIST."""

import math
import re
import struct
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import MAX_ARRAY_BYTES, opened

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_SPLITS = {"train": "train", "test": "t10k|test"}


def read_idx(path: str | Path, limit: int | None = None) -> NDArray[Any]:
    """The array in an IDX file, which may end in .gz; with `limit`, only its first rows."""
    with opened(path) as file:
        kind, shape = _header(file, path)
        if limit is not None:
            shape = (min(shape[0], limit), *shape[1:])
        size = math.prod(shape) * kind.itemsize
        if size > MAX_ARRAY_BYTES:
            raise InputError(
                f"{path}: its {size:,} bytes are past the limit of {MAX_ARRAY_BYTES:,}; split it"
            )
        data = file.read(size)
    if len(data) < size:
        raise InputError(f"{path}: ends after {len(data):,} of {size:,} bytes; copy it again")
    return np.frombuffer(data, kind).reshape(shape).astype(kind.newbyteorder("="))


def _header(file: IO[bytes], path: str | Path) -> tuple[np.dtype[Any], tuple[int, ...]]:
    magic = file.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _TYPES or not 0 < magic[3] <= 8:
        raise InputError(f"{path}: is not an IDX file; if it is compressed, end its name in .gz")
    sizes = file.read(4 * magic[3])
    if len(sizes) < 4 * magic[3]:
        raise InputError(f"{path}: ends inside its header; copy it again")
    shape = struct.unpack(f">{magic[3]}I", sizes)
    if 0 in shape:
        raise InputError(f"{path}: holds no values (its shape is {shape})")
    return np.dtype(_TYPES[magic[2]]), shape


def labels_beside(images: str | Path) -> Path:
    """The labels of an images file: `labels` for `images` in its name, and `idx1` for `idx3`."""
    images = Path(images)
    name = re.sub(r"idx\d", "idx1", images.name.replace("images", "labels")).removesuffix(".gz")
    if "images" not in images.name:
        raise InputError(
            f"{images}: name the IDX file of the images, such as t10k-images-idx3-ubyte, "
            "with its labels beside it as t10k-labels-idx1-ubyte"
        )
    for labels in (images.with_name(name), images.with_name(f"{name}.gz")):
        if labels.is_file():
            return labels
    raise InputError(f"{images}: its labels are missing; put {name} or {name}.gz beside it")


def find_idx(folder: str | Path, split: str) -> tuple[Path, Path]:
    """The files of the images and the labels of a folder's `train` or `test` split."""
    pattern = re.compile(rf"(.*[-_])?({_SPLITS[split]})[-_]images[-_.]idx\d[-_.]ubyte(\.gz)?")
    found = sorted(path for path in Path(folder).glob("*") if pattern.fullmatch(path.name))
    if len({path.name.removesuffix(".gz") for path in found}) != 1:
        example = f"{_SPLITS[split].split('|')[0]}-images-idx3-ubyte"
        raise InputError(
            f"{folder}: expected one file named like {example} or {example}.gz, found {len(found)}"
        )
    return found[0], labels_beside(found[0])
