"""Reads labelled samples from any of the formats of `--data`."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import MAX_ARRAY_BYTES
from eran_driver.samples.columns import names_pixels
from eran_driver.samples.csv_file import Table, open_table
from eran_driver.samples.idx import labels_beside, read_idx
from eran_driver.samples.samples import Samples, Scale, Survey, class_numbers

_BLOCK_VALUES = 1 << 20
_SMALLEST_IMAGE = 64
"""Values in a sample: scikit-learn's digits are 8 by 8."""
_FOREIGN = (".npy", ".xlsx", ".xls", ".pkl", ".pt", ".h5", ".mat", ".png", ".jpg", ".parquet")


def read_samples(
    path: str | Path,
    *,
    first: int = 0,
    count: int | None = None,
    scale: Scale = "auto",
    images: bool = True,
    unlabelled: int | None = None,
) -> Samples:
    """`count` rows from row `first`, or as many as there are. The name gives the format.

    Unless the caller knows that they are `images`, whole numbers are taken for pixels only where
    the file itself shows that they are. `unlabelled` is the size of a sample where no label is
    needed: then the file may lack them, or hold any numbers in their place, and each is read as 0.
    """
    if first < 0 or (count is not None and count < 0):
        raise InputError("--from_test and --num_tests cannot be negative")
    rows = slice(first, sys.maxsize if count is None else first + count)
    name = Path(path).name.lower().removesuffix(".gz")
    if name.endswith(_FOREIGN):
        raise InputError(f"{path}: samples are read from CSV, IDX or .npz; save them as one")
    if name.endswith(".npz"):
        from eran_driver.samples.npz_file import read_npz  # zipfile is slow to import

        arrays = read_npz(path, labelled=unlabelled is None)
        return _from_arrays(*arrays, str(path), rows, scale, images)
    if re.search(r"(ubyte|[-_.]idx\d?(-\w+)?)$", name):
        arrays = read_idx(path), read_idx(labels_beside(path))
        return _from_arrays(*arrays, str(path), rows, scale, images=True)
    with open_table(path, unlabelled) as table:
        return _from_table(table, str(path), rows, scale, images)


def _doubt(size: int, features: tuple[str, ...] = ()) -> str | None:
    """Why samples of this size, with these names, may be no images."""
    if size < _SMALLEST_IMAGE:
        return f"a sample has only {size} of them"
    return None if names_pixels(features) else "its header does not name pixels"


def _from_arrays(
    values: NDArray[Any], labels: NDArray[Any], source: str, rows: slice, scale: Scale, images: bool
) -> Samples:
    if len(values) != len(labels):
        raise InputError(
            f"{source}: has {len(values)} samples but {len(labels)} labels; "
            "the first axis of both must count the samples"
        )
    labels = labels.reshape(len(labels), -1)
    if labels.shape[1] > 1:
        if not (np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()):
            raise InputError(f"{source}: its labels must be class numbers, or one-hot rows")
        labels = labels.argmax(axis=1)
    classes = class_numbers(labels.ravel(), source)
    shape, values = values.shape[1:] or (1,), values.reshape(len(values), -1)
    survey = Survey(source)
    for block in _split(values):
        survey.add(block)
    _check_start(survey, rows)
    pixels, clipped = survey.decide(scale, None if images else _doubt(values.shape[1]))
    return Samples(values, classes, shape, pixels, clipped, source=source, total=len(values))[rows]


def _split(values: NDArray[Any]) -> Iterator[NDArray[Any]]:
    step = max(1, _BLOCK_VALUES // values.shape[1])
    return (values[start : start + step] for start in range(0, len(values), step))


def _from_table(table: Table, source: str, rows: slice, scale: Scale, images: bool) -> Samples:
    survey, columns = Survey(source), table.columns
    blocks, written, size = [], [], 0
    for labels, values in table.blocks():
        wanted = slice(max(rows.start - survey.rows, 0), max(rows.stop - survey.rows, 0))
        written.append(labels)
        survey.add(values)
        narrow = survey.whole and survey.least >= 0 and survey.most <= 255
        blocks.append(values[wanted].astype(np.uint8 if narrow else np.float64))
        size += blocks[-1].nbytes
        if size > MAX_ARRAY_BYTES:
            raise InputError(
                f"{source}: is past the limit of {MAX_ARRAY_BYTES:,} bytes of samples; "
                "choose part of it with --from_test and --num_tests"
            )
    classes, names = _classes(np.concatenate(written), table.names, source)
    _check_start(survey, rows)
    values = np.concatenate(blocks)
    doubt = None if images else _doubt(values.shape[1], columns.features)
    return Samples(
        values,
        classes[rows],
        values.shape[1:],
        *survey.decide(scale, doubt),
        decimal=values.dtype != np.uint8,
        first=rows.start,
        source=source,
        total=survey.rows,
        features=columns.features,
        label_column=columns.label_name,
        class_names=names,
    )


def _classes(
    labels: NDArray[Any], codes: dict[str, int], source: str
) -> tuple[NDArray[np.int64], tuple[str, ...] | None]:
    """Class numbers or, with the sorted names of all the file's labels, places among those."""
    if codes:
        names = tuple(sorted(codes))
        return np.argsort([codes[name] for name in names])[labels.astype(np.intp)], names
    if labels.min() == -1 and np.isin(labels, (-1, 1)).all():
        return (labels > 0).astype(np.int64), ("-1", "1")
    return class_numbers(labels, source), None


def _check_start(survey: Survey, rows: slice) -> None:
    if rows.start >= survey.rows:
        raise InputError(
            f"{survey.source}: has {survey.rows} samples, counted from 0, "
            f"so --from_test {rows.start} is past its end"
        )
