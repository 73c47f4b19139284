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
from eran_driver.samples.csv_file import csv_blocks
from eran_driver.samples.idx import labels_beside, read_idx
from eran_driver.samples.samples import Samples, Scale, Survey, class_numbers

_BLOCK_VALUES = 1 << 20
_FOREIGN = (".npy", ".xlsx", ".xls", ".pkl", ".pt", ".h5", ".mat", ".png", ".jpg", ".parquet")


def read_samples(
    path: str | Path, *, first: int = 0, count: int | None = None, scale: Scale = "auto"
) -> Samples:
    """`count` rows from row `first`, or as many as there are. The name gives the format."""
    if first < 0 or (count is not None and count < 0):
        raise InputError("--from_test and --num_tests cannot be negative")
    rows = slice(first, sys.maxsize if count is None else first + count)
    name = Path(path).name.lower().removesuffix(".gz")
    if name.endswith(_FOREIGN):
        raise InputError(f"{path}: samples are read from CSV, IDX or .npz; save them as one")
    if name.endswith(".npz"):
        from eran_driver.samples.npz_file import read_npz  # zipfile is slow to import

        return _from_arrays(*read_npz(path), str(path), rows, scale)
    if re.search(r"(ubyte|[-_.]idx\d?(-\w+)?)$", name):
        return _from_arrays(read_idx(path), read_idx(labels_beside(path)), str(path), rows, scale)
    return _from_csv(path, rows, scale)


def _from_arrays(
    values: NDArray[Any], labels: NDArray[Any], source: str, rows: slice, scale: Scale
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
    pixels, clipped = survey.decide(scale)
    return Samples(values, classes, shape, pixels, clipped, source=source)[rows]


def _split(values: NDArray[Any]) -> Iterator[NDArray[Any]]:
    step = max(1, _BLOCK_VALUES // values.shape[1])
    return (values[start : start + step] for start in range(0, len(values), step))


def _from_csv(path: str | Path, rows: slice, scale: Scale) -> Samples:
    survey = Survey(str(path))
    blocks, classes, size = [], [], 0
    for labels, values in csv_blocks(path):
        wanted = slice(max(rows.start - survey.rows, 0), max(rows.stop - survey.rows, 0))
        classes.append(class_numbers(labels, survey.source, survey.rows)[wanted])
        survey.add(values)
        narrow = survey.whole and survey.least >= 0 and survey.most <= 255
        blocks.append(values[wanted].astype(np.uint8 if narrow else np.float64))
        size += blocks[-1].nbytes
        if size > MAX_ARRAY_BYTES:
            raise InputError(
                f"{path}: is past the limit of {MAX_ARRAY_BYTES:,} bytes of samples; "
                "choose part of it with --from_test and --num_tests"
            )
    _check_start(survey, rows)
    pixels, clipped = survey.decide(scale)
    values = np.concatenate(blocks)
    return Samples(
        values,
        np.concatenate(classes),
        values.shape[1:],
        pixels,
        clipped,
        decimal=values.dtype != np.uint8,
        first=rows.start,
        source=survey.source,
    )


def _check_start(survey: Survey, rows: slice) -> None:
    if rows.start >= survey.rows:
        raise InputError(
            f"{survey.source}: has {survey.rows} samples, counted from 0, "
            f"so --from_test {rows.start} is past its end"
        )
