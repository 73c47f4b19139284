"""Tables with a sample on each line, as ERAN and pandas save them. Read a block at a time."""

import contextlib
import io
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import ENCODING, MAX_TEXT_BYTES, opened, quoted
from eran_driver.samples.columns import BOOLEANS, columns_of
from eran_driver.specs.numbers import DECIMAL
from eran_driver.specs.table import COMMENT, Line, cells, filled, with_point

_BLOCK_CHARACTERS = 1 << 20
_HEAD_LINES = 40
"""Titles and the header end within these, and the rest of them show what the columns hold."""
_WIDE_LINE, _HEAD_WIDE_LINES = 1000, 6
"""A few lines of so many characters show as much, and keep an image file quick to open."""


class Table:
    def __init__(self, lines: Iterator[Line], path: str, unlabelled: int | None) -> None:
        head = _head(lines)
        self.columns = columns = columns_of(head, path, unlabelled)
        self.names: dict[str, int] = {}
        """The text labels met so far, each with the number that stands for it in a block."""
        self._path, self._lines = path, itertools.chain(head[columns.start :], lines)
        self._converters: dict[Any, Callable[[str], int]] = {
            **dict.fromkeys(range(columns.indices), lambda _: 0),
            **dict.fromkeys(columns.booleans, _boolean),
        }
        self._label = columns.label if unlabelled is None else None
        if self._label is not None and columns.text_labels:
            self._converters[self._label] = self._number_of
        elif unlabelled is not None:
            self._converters |= dict.fromkeys(columns.ignored, lambda _: 0)

    def blocks(self) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        """The labels and values of successive rows: uint8 where all are written as such."""
        for block in _blocks(self._lines):
            table = self._parse(block)
            labels = np.zeros(len(table)) if self._label is None else table[:, self._label].copy()
            yield labels, np.delete(table, self.columns.ignored, 1)

    def _number_of(self, cell: str) -> int:
        name = cell.strip().strip('"').strip()
        if not name or (name[0] == "#" and not COMMENT.match(name)):
            raise ValueError("is no label")
        return self.names.setdefault(name, len(self.names))

    def _parse(self, block: list[Line]) -> NDArray[Any]:
        texts = [line for _, line in block]
        # Asked for uint8, numpy 1 would wrap large integers and truncate fractions.
        whole = not any(mark in line for line in texts for mark in ".eEnN")
        known = dict(self.names)
        try:
            table: NDArray[Any] = np.loadtxt(
                texts,
                np.int64 if whole else np.float64,
                comments=None,
                delimiter=self.columns.separator,
                converters=self._converters,
                ndmin=2,
                encoding=None,
                quotechar='"',
            )
        except (ValueError, OverflowError):
            table = np.empty((0, 0))
        if table.shape != (len(block), self.columns.width):
            self.names = known
            table = np.array([self._row(*line) for line in block])
        if table.dtype == np.int64 and table.min() >= 0 and table.max() <= 255:
            return table.astype(np.uint8)
        return table.astype(np.float64, copy=False)

    def _row(self, number: int, text: str) -> NDArray[np.float64]:
        """The slow way, which takes padding and decimal commas, and names what is wrong."""
        columns, where = self.columns, f"{self._path}, line {number}"
        row = cells(text, columns.separator)
        if len(row) != columns.width:
            raise InputError(
                f"{where}: has {len(row)} values where the first sample has {columns.width}; "
                "complete or remove the line"
            )
        for place, cell in enumerate(row):
            try:
                if place in self._converters:
                    row[place] = str(self._converters[place](cell))
                elif "," in cell:
                    row[place] = with_point(cell, where)
                if not DECIMAL.fullmatch(row[place]):
                    raise ValueError("is not a number")
            except InputError:
                raise
            except ValueError as fault:
                problem = f"{quoted(cell)} {fault}" if cell else "is empty; fill or remove the line"
                raise InputError(f"{where}, {columns.name(place)}: {problem}") from None
        return np.array(row, dtype=np.float64)


@contextlib.contextmanager
def open_table(path: str | Path, unlabelled: int | None = None) -> Iterator[Table]:
    with opened(path) as file:
        yield Table(filled(_lines(io.TextIOWrapper(file, ENCODING), path)), str(path), unlabelled)


def _head(lines: Iterator[Line]) -> list[Line]:
    head, wide = [], 0
    for line in lines:
        head.append(line)
        wide += len(line[1]) > _WIDE_LINE
        if len(head) == _HEAD_LINES or wide == _HEAD_WIDE_LINES:
            break
    return head


def _boolean(cell: str) -> int:
    if (digit := BOOLEANS.get(cell.strip().lower())) is None:
        raise ValueError("is neither True nor False")
    return int(digit)


def _lines(text: IO[str], path: str | Path) -> Iterator[str]:
    while line := text.readline(MAX_TEXT_BYTES):
        if len(line) == MAX_TEXT_BYTES:
            raise InputError(f"{path}: a line is past the limit of {MAX_TEXT_BYTES >> 20} MiB")
        yield line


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
