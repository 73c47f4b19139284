"""ERAN's CSV: a label and then a sample's values on each line. Read a block at a time."""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import ENCODING, MAX_TEXT_BYTES, opened, quoted
from eran_driver.specs.numbers import DECIMAL
from eran_driver.specs.table import (
    COMMENT,
    Line,
    cells,
    filled,
    is_number,
    separator_of,
    with_point,
)

_BLOCK_CHARACTERS = 1 << 20
_MAX_TITLE_LINES = 20
_LABEL_NAMES = ("label", "labels", "class", "target", "digit", "y")
_INDEX_NAMES = ("", "id", "index", "unnamed: 0")


def csv_blocks(path: str | Path) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """The labels and values of successive rows: uint8 where all are written as such."""
    with opened(path) as file:
        lines = filled(_lines(io.TextIOWrapper(file, ENCODING), path))
        head = list(itertools.islice(lines, _MAX_TITLE_LINES))
        start = _first_sample(head, path)
        separator = separator_of(head[start][1])
        width = len(cells(head[start][1], separator))
        header = cells(head[start - 1][1].lstrip("# ").lower(), separator) if start else []
        label, ignored = _columns(header if len(header) == width else [])
        if width - len(ignored) < 1:
            raise InputError(
                f"{path}, line {head[start][0]}: expected a label and then the sample's values, "
                "separated by commas"
            )
        for block in _blocks(itertools.chain(head[start:], lines)):
            table = _parse(block, separator, width, path)
            yield table[:, label], np.delete(table, ignored, axis=1)


def _lines(text: IO[str], path: str | Path) -> Iterator[str]:
    while line := text.readline(MAX_TEXT_BYTES):
        if len(line) == MAX_TEXT_BYTES:
            raise InputError(f"{path}: a line is past the limit of {MAX_TEXT_BYTES >> 20} MiB")
        yield line


def _first_sample(head: list[Line], path: str | Path) -> int:
    """How many lines are titles and headers. A damaged sample is never taken for one."""
    for place, (_, line) in enumerate(head):
        row = cells(line, separator_of(line))
        if COMMENT.match(line) or not row:
            continue
        if row[0].lower() in _LABEL_NAMES + _INDEX_NAMES and (row[0] or _counts(row[1:])):
            continue
        if _counts(row) and (len(row) > 256 or any("." in later for _, later in head)):
            continue
        numbers = sum(map(is_number, row))
        if 2 * numbers > len(row) or (numbers and is_number(row[0])):
            return place
    raise InputError(
        f"{path}: found no samples in its first lines; "
        "each line must hold a label and then the sample's values, separated by commas"
    )


def _counts(row: list[str]) -> bool:
    """Whether the cells are 0, 1, 2 and so on, as pandas names columns."""
    return len(row) > 2 and all(cell == str(place) for place, cell in enumerate(row))


def _columns(header: list[str]) -> tuple[int, list[int]]:
    """The label's column, and all those that are not the sample's values."""
    label = next((header.index(name) for name in _LABEL_NAMES[:-1] if name in header), None)
    if header and header[0] in _INDEX_NAMES:
        return label or 1, [0, label or 1]
    return label or 0, [label or 0]


def _blocks(lines: Iterator[Line]) -> Iterator[list[Line]]:
    block, size = [], 0
    for line in lines:
        if not COMMENT.match(line[1]):
            block.append(line)
            size += len(line[1])
        if size >= _BLOCK_CHARACTERS:
            yield block
            block, size = [], 0
    if block:
        yield block


def _parse(block: list[Line], separator: str | None, width: int, path: str | Path) -> NDArray[Any]:
    texts = [line for _, line in block]
    # Asked for uint8, numpy 1 would wrap large integers and truncate fractions.
    whole = not any(mark in line for line in texts for mark in ".eEnN")
    try:
        kind = np.int64 if whole else np.float64
        table = np.loadtxt(texts, kind, comments=None, delimiter=separator, ndmin=2)
    except (ValueError, OverflowError):
        table = np.empty((0, 0))
    if table.shape != (len(block), width):
        table = np.array(
            [_row(text, separator, width, f"{path}, line {number}") for number, text in block]
        )
    if table.dtype == np.int64 and table.min() >= 0 and table.max() <= 255:
        return table.astype(np.uint8)
    return table.astype(np.float64, copy=False)


def _row(text: str, separator: str | None, width: int, where: str) -> NDArray[np.float64]:
    """The slow way, which takes quotes and decimal commas, and names what is wrong."""
    row = cells(text, separator)
    if len(row) != width:
        raise InputError(
            f"{where}: has {len(row)} values where the first sample has {width}; "
            "complete or remove the line"
        )
    row = [with_point(cell, where) if "," in cell else cell for cell in row]
    for column, cell in enumerate(row, 1):
        if not DECIMAL.fullmatch(cell):
            raise InputError(f"{where}, column {column}: {quoted(cell)} is not a number")
    return np.array(row, dtype=np.float64)
