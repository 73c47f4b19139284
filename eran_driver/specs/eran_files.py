"""The files of ERAN's specification flags."""

import re
import warnings
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted, read_text
from eran_driver.specs.boxes import parse_input_box
from eran_driver.specs.constraints import parse_constraints
from eran_driver.specs.form import Box, Property, Zonotope
from eran_driver.specs.numbers import enclose, exact
from eran_driver.specs.table import cells, is_number, separator_of, uncommented, with_point


def read_input_box(path: str | Path) -> Sequence[Box]:
    return parse_input_box(read_text(path), str(path))


def read_constraints(path: str | Path, outputs: int | None = None) -> Property:
    return parse_constraints(read_text(path), str(path), outputs)


def read_zonotope(path: str | Path) -> Zonotope:
    """D and N, then D rows of a centre and N - 1 coefficients."""
    words: list[str] = []
    known: dict[str, tuple[float, float]] = {}
    for number, line in uncommented(read_text(path)):
        for word in re.findall(r'[^\s,;"]+', line):
            words.append(word)
            if word not in known:
                value = exact(word, f"{path}, line {number}")
                below, above = enclose(value.numerator, value.denominator)
                known[word] = float(value), above - below
    sizes = [known[word][0] for word in words[:2]]
    if len(sizes) < 2 or any(size < 1 or size % 1 for size in sizes):
        raise InputError(f"{path}: must start with two counts, of its rows and of its columns")
    if len(words) - 2 != sizes[0] * sizes[1]:
        raise InputError(
            f"{path}: announces {sizes[0]:g} rows of {sizes[1]:g} numbers, but {len(words) - 2} "
            "numbers follow; correct the counts, and write decimals with a point"
        )
    table = np.array([known[word] for word in words[2:]]).reshape(int(sizes[0]), -1, 2)
    # Each number errs by at most half its gap. The other half covers the rounding of this sum.
    slack = table[:, :, 1].sum(axis=1)
    return Zonotope(table[:, 0, 0].copy(), table[:, 1:, 0].copy(), slack)


def read_epsfile(path: str | Path) -> list[Fraction]:
    """A radius for each row of the data file."""
    radii = []
    for where, cell in _listed(path, "radius"):
        radii.append(exact(cell, where))
        if radii[-1] < 0:
            raise InputError(f"{where}: the radius {quoted(cell)} is negative")
    return radii


def read_targets(path: str | Path) -> list[int]:
    """A rival class for each row of the data file."""
    targets = []
    for where, cell in _listed(path, "class"):
        value = exact(cell, where)
        if not 0 <= value < 2**31 or value.denominator != 1:
            raise InputError(f"{where}: {quoted(cell)} is no class; write a whole number from 0")
        targets.append(int(value))
    return targets


def _listed(path: str | Path, what: str) -> list[tuple[str, str]]:
    """The place and text of each value, from one row or one column, below any header."""
    rows: list[list[tuple[str, str]]] = []
    for number, line in uncommented(read_text(path)):
        where = f"{path}, line {number}"
        row = cells(line, None if re.fullmatch(r'\s*"[^"]*"\s*', line) else separator_of(line))
        if rows or not _is_heading(row):
            rows.append([(where, with_point(cell, where)) for cell in row])
    if not rows:
        raise InputError(f"{path}: holds no number; write one {what} a line, or one row of them")
    if all(len(row) == 1 for row in rows):
        return [row[0] for row in rows]

    padded = any(re.fullmatch(r"0\d+", cell) for _, cell in rows[-1])
    if padded or (len(rows) > 1 and any(len(row) <= 2 for row in rows)):
        raise InputError(
            f"{rows[-1][0][0]}: its commas may mark decimals or divide columns; "
            f"write one {what} a line, or one row of them, with decimal points"
        )
    if len(rows) > 1:
        warnings.warn(f"{path}: has several rows; as in ERAN, only the last counts", stacklevel=3)
    return rows[-1]


def _is_heading(row: list[str]) -> bool:
    """A row of words. A damaged number is none: to skip it would shift all the rest."""
    return bool(row) and not any(map(is_number, row)) and all(map(_is_word, row[:1]))


def _is_word(cell: str) -> bool:
    return bool(re.match(r"[^\W\d]{2}|[^\W\d]\w*$", cell)) and cell.lower() not in ("na", "null")
