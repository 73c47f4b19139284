"""Lines of numbers as people and spreadsheets save them."""

import contextlib
import csv
import re
from collections.abc import Iterable, Iterator

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted
from eran_driver.specs.numbers import DECIMAL

Line = tuple[int, str]
"""A line's number, from 1, and its text."""

COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")
"""A spreadsheet's error, such as #DIV/0!, is no comment: to skip it would shift the rows."""

_FILLED = re.compile(r'[^\s,;"]')
_QUOTED = re.compile(r'"[^"]*"')
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def filled(lines: Iterable[str]) -> Iterator[Line]:
    """The lines that hold more than spaces and separators."""
    return ((number, line) for number, line in enumerate(lines, 1) if _FILLED.search(line))


def uncommented(text: str) -> list[Line]:
    """The filled lines of a text, less their comments, which start with #."""
    return list(filled(COMMENT.split(line, 1)[0] for line in text.splitlines()))


def separator_of(line: str) -> str | None:
    """What divides the cells of a line. None stands for spaces."""
    bare = _QUOTED.sub('""', line).strip()
    return next((mark for mark in ";\t," if mark in bare), None)


def cells(line: str, separator: str | None) -> list[str]:
    """The cells of a line, without quotes, padding or empty cells at the end."""
    found = line.split(separator)
    if '"' in line:
        spaced = line.rstrip() if separator else " ".join(found)
        # A line that csv cannot read keeps its plain split, whose cells are then refused by name.
        with contextlib.suppress(csv.Error):
            (found,) = csv.reader([spaced], delimiter=separator or " ", skipinitialspace=True)
    found = [cell.strip().strip('"').strip() for cell in found]
    while found and not found[-1]:
        found.pop()
    return found


def is_number(cell: str) -> bool:
    """Whether the cell is meant as a number, be it a valid one or not."""
    digits = cell.lower().lstrip("+-\N{MINUS SIGN}").replace(",", ".").removesuffix("%")
    return bool(DECIMAL.fullmatch(digits)) or digits in ("nan", "inf", "infinity")


def with_point(cell: str, where: str) -> str:
    """The cell with its decimal comma, if any, made a point."""
    if _THOUSANDS.fullmatch(cell):
        raise InputError(
            f"{where}: the comma in {quoted(cell)} may mark decimals or thousands; "
            "write numbers with a decimal point and no grouping"
        )
    return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell
