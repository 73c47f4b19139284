"""Files with one number for each sample or feature. A value in the wrong place is the danger."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted, read_text
from eran_driver.specs.table import COMMENT, cells, is_number, separator_of, with_point

_FRACTION = re.compile(r"[\d.]+/[\d.]+")

Cell = tuple[str, str]
"""Its place, for a message, and its text."""
Row = tuple[str, list[str]]


@dataclass(frozen=True)
class Rows:
    """The data that a list must fit: it has `total` rows, and the run needs the first `needed`."""

    total: int
    needed: int
    noun: str = "samples"


@dataclass(frozen=True)
class Listed:
    path: str
    cells: list[Cell]
    names: Sequence[str] = ()
    """What the file calls each value, if anything."""
    may_be_headed: bool = False
    """It is a column that starts with 0, which is also pandas' name for a column."""
    gap: str | None = None
    """Where a blank line stands among the values: so a spreadsheet saves an empty cell."""

    def fitted(self, rows: Rows | None) -> list[Cell]:
        """The values from row 0 on. The count must settle whatever the file leaves in doubt."""
        count = len(self.cells)
        if rows is None or count == rows.total:
            return self.cells
        if self.may_be_headed and count == rows.total + 1:
            warnings.warn(f"{self.cells[0][0]}: its 0 is taken for pandas' header", stacklevel=1)
            return self.cells[1:]
        counts = f"has {count} values, but the data has {rows.total} {rows.noun}"
        if self.gap:
            raise InputError(f"{self.gap}: is blank, and the file {counts}; fill or remove it")
        if not rows.needed <= count < rows.total:
            some = f", or for the first {rows.needed}" * (rows.needed < rows.total)
            raise InputError(f"{self.path}: {counts}; give one for each{some}")
        if self.may_be_headed and count > rows.needed:
            raise InputError(
                f"{self.path}: {counts}, so its first 0 may be a value or pandas' header; "
                "start the file with a word, such as `value`"
            )
        return self.cells

    def in_order_of(self, names: Sequence[str]) -> "Listed":
        """Where both sides have names, they decide which value is whose."""
        if not (names and self.names) or list(self.names) == list(names):
            return self
        places = {name: place for place, name in enumerate(self.names)}
        for name in names:
            if name not in places or len(places) < len(self.names):
                raise InputError(
                    f"{self.path}: needs one value named {quoted(name)}, as in the data; "
                    "correct its names, or leave them out"
                )
        return replace(self, cells=[self.cells[places[name]] for name in names])


def read_list(path: str | Path, what: str, *, named: bool = False) -> Listed:
    """One row or one column, below any header. With `named`, a name may precede each value."""
    header, rows, gap = _rows(str(path))
    if not rows:
        raise InputError(f"{path}: holds no number; write one {what} a line, or one row of them")
    indexed = len(header) > 1 and not header[0]
    names: Sequence[str] = header[indexed:] if len(rows) == 1 else ()
    if named and all(len(row) == 2 and not is_number(row[0]) for _, row in rows):
        indexed, names = True, [row[0] for _, row in rows]
    if indexed:
        rows = [(where, row[1:] or [""]) for where, row in rows]
    found = [[(where, with_point(cell, where)) for cell in row] for where, row in rows]

    if all(len(row) == 1 for row in found):
        headed = not (header or indexed) and rows[0][1] == ["0"]
        listed = Listed(str(path), [row[0] for row in found], (), headed, gap)
    else:
        listed = Listed(str(path), _last_row(found, bool(header), str(path), what))
    for where, cell in listed.cells:
        if not cell:
            raise InputError(f"{where}: an empty cell is not a number; fill it")
    has_names = len(names) == len(listed.cells) > 1 and not all(map(is_number, names))
    return replace(listed, names=names) if has_names else listed


def _rows(path: str) -> tuple[list[str], list[Row], str | None]:
    """The header, the rows below it, and the place of a blank line before the last of them."""
    header: list[str] = []
    rows: list[Row] = []
    blank = gap = None
    for number, whole in enumerate(read_text(path).splitlines(), 1):
        line, where = COMMENT.split(whole, 1)[0], f"{path}, line {number}"
        line = re.sub(r"(?<=\d) ?/ ?(?=\d)", "/", line)
        separator = "\t" if line.startswith("\t") and not rows else separator_of(line)
        row = [""] if line.strip() == '""' else cells(line, separator)
        if not row:
            blank = blank or (where if line == whole else None)
        elif not rows and _is_heading(row):
            header, blank = row, None
        else:
            rows.append((where, row))
            gap = blank
    return header, rows, gap


def _last_row(rows: list[list[Cell]], headed: bool, path: str, what: str) -> list[Cell]:
    if len(rows) == 2 and [cell for _, cell in rows[0]] == list(map(str, range(len(rows[1])))):
        rows = rows[1:] if len(rows[1]) > 2 or "." in rows[1][0][1] else rows  # pandas' header
    padded = any(re.fullmatch(r"0\d+", cell) for _, cell in rows[-1])
    if padded or (len(rows) > 1 and (headed or any(len(row) <= 2 for row in rows))):
        raise InputError(
            f"{rows[-1][0][0]}: its commas may mark decimals or divide columns; "
            f"write one {what} a line, or one row of them, with decimal points"
        )
    if len(rows) > 1:
        warnings.warn(f"{path}: has several rows; as in ERAN, only the last counts", stacklevel=1)
    return rows[-1]


def _is_heading(row: list[str]) -> bool:
    """Words, or what pandas puts above an index. A damaged number is none."""
    if len(row) > 1 and not row[0]:
        counts = row[1:] == list(map(str, range(len(row) - 1)))
        return counts or not any(map(is_number, row))
    return not any(map(is_number, row)) and _is_word(row[0]) and not _FRACTION.fullmatch(row[-1])


def _is_word(cell: str) -> bool:
    word = re.match(r"[^\W\d]{2}|[^\W\d]\w*$", cell)
    return bool(word) and cell.lower() not in ("na", "null", "none")
