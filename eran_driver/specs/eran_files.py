"""The files of ERAN's specification flags."""

import re
import warnings
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted, read_text
from eran_driver.specs.boxes import Combinations, parse_input_box
from eran_driver.specs.constraints import parse_constraints
from eran_driver.specs.form import Property, Zonotope
from eran_driver.specs.lists import Listed, Rows, read_list
from eran_driver.specs.numbers import enclose, exact
from eran_driver.specs.table import uncommented


def read_input_box(path: str | Path) -> Combinations:
    return parse_input_box(read_text(path), str(path))


def read_constraints(path: str | Path, outputs: int | None = None) -> Property:
    return parse_constraints(read_text(path), str(path), outputs)


def read_zonotope(path: str | Path) -> Zonotope:
    """D and N, then D rows of a centre and N - 1 coefficients."""
    words: list[str] = []
    values: dict[str, Fraction] = {}
    known: dict[str, tuple[float, float]] = {}
    for number, line in uncommented(read_text(path)):
        for word in re.findall(r'[^\s,;"]+', line):
            words.append(word)
            if word not in known:
                value = values[word] = exact(word, f"{path}, line {number}")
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
    width = table.shape[1]
    rows = [[values[word] for word in words[at : at + width]] for at in range(2, len(words), width)]
    return Zonotope(table[:, 0, 0].copy(), table[:, 1:, 0].copy(), slack, rows)


def read_epsfile(path: str | Path, rows: Rows | None = None) -> list[Fraction]:
    """A radius for each row of the data file."""
    return _radii(read_list(path, "radius"), rows)


def read_feature_radii(path: str | Path, count: int, names: Sequence[str] = ()) -> list[Fraction]:
    """A radius for each of a sample's `count` values, which the data may give `names`."""
    listed = read_list(path, "radius", named=True).in_order_of(names)
    return _radii(listed, Rows(count, count, "values in a sample"))


def _radii(listed: Listed, rows: Rows | None) -> list[Fraction]:
    cells, radii = listed.fitted(rows), []
    for where, cell in cells:
        radii.append(exact(cell, where, fractions=True))
        if radii[-1] < 0:
            raise InputError(f"{where}: the radius {quoted(cell)} is negative")
    # pandas writes a radius of zero as 0.0, so the count may fit only because one is missing.
    if listed.may_be_headed and len(cells) == len(listed.cells) > 1:
        warnings.warn(
            f"{cells[0][0]}: its 0 is taken for the first radius, and not for pandas' header; "
            "write 0.0 if that is right",
            stacklevel=1,
        )
    return radii


def read_targets(path: str | Path, rows: Rows | None = None) -> list[int]:
    """A rival class for each row of the data file."""
    targets = []
    for where, cell in read_list(path, "class").fitted(rows):
        value = exact(cell, where)
        if not 0 <= value < 2**31 or value.denominator != 1:
            raise InputError(f"{where}: {quoted(cell)} is no class; write a whole number from 0")
        targets.append(int(value))
    return targets
