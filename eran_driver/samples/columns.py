"""What the first lines of a table say: where its samples start, and what each column holds."""

import re
import warnings
from dataclasses import dataclass

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted
from eran_driver.specs.table import COMMENT, Line, cells, is_number

BOOLEANS = {"true": "1", "false": "0"}
_LABEL_NAMES = ("label", "labels", "class", "target", "digit")
_LAST_LABEL_NAMES = ("y", "outcome")
"""These name the label only in the last column: elsewhere they are as likely a feature."""
_ALSO_CLASSES = ("target", "digit", "y")
"""Names of a column that may as well be a sample's text label."""
_INDEX = re.compile(r"|id|index|level_0|unnamed: 0(\.\d+)*")
_PIXEL = re.compile(r"(pixels?|pix|px|p|[rgb]|red|green|blue|img|image)?[ _.-]?\d[\d _.x-]*[rgb]?")
_TRIED_LINES = 3
_LONGEST_COUNTING_SAMPLE = 8
"""A longer row of 0, 1, 2 and so on is pandas' header, and no coincidence."""


@dataclass(frozen=True)
class Columns:
    start: int
    """How many of the first lines are titles and headers."""
    separator: str | None
    width: int
    header: tuple[str, ...]
    """A name for each column, or none."""
    label: int | None
    text_labels: bool
    indices: int
    """So many leading columns only name the row."""
    booleans: tuple[int, ...]

    @property
    def ignored(self) -> list[int]:
        """The columns that are not a sample's values."""
        return [*range(self.indices), *([] if self.label is None else [self.label])]

    @property
    def label_name(self) -> str | None:
        """For the summary, unless the label's place is the usual one."""
        if self.label is None or not (self.header or self.label):
            return None
        return self.name(self.label)

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the others, if there is a header."""
        ignored = self.ignored
        return tuple(name for place, name in enumerate(self.header) if place not in ignored)

    def name(self, place: int) -> str:
        """For a message."""
        named = f" ({quoted(self.header[place])})" if self.header else ""
        return f"column {place + 1}{named}"


def names_pixels(features: tuple[str, ...]) -> bool:
    """Whether all the names are like `pixel7`, `3x14` or plain numbers."""
    return all(_PIXEL.fullmatch(name.lower()) for name in features)


def columns_of(head: list[Line], path: str, unlabelled: int | None = None) -> Columns:
    """`unlabelled` is the size of a sample, if the table need not have labels."""
    separator = _separator([line for _, line in head if not COMMENT.match(line)])
    start = _first_sample(head, separator, path)
    rows = [cells(line, separator) for _, line in head[start:] if not COMMENT.match(line)]
    above = [cells(line.lstrip("# "), separator) for _, line in reversed(head[:start])]
    width, where = len(rows[0]), f"{path}, line {head[start][0]}"
    header = _header(above, rows, where)
    names = [name.lower() for name in header]
    body = list(zip(*(row for row in rows if len(row) == width), strict=True))
    booleans = [at for at, column in enumerate(body) if _holds_booleans(column)]
    texts = [at for at, column in enumerate(body) if at not in booleans and _holds_text(column)]

    indices = next((at for at, name in enumerate(names) if not _INDEX.fullmatch(name)), len(names))
    named = _named_label(names)
    # An index with a name of its own shows by its text, where the label is another column.
    labelled = named is not None or len(texts) > 1
    if not indices and 0 in texts and named != 0 and labelled and len({*body[0]}) == len(body[0]):
        indices = 1
    if named is None and unlabelled is not None and indices < width <= indices + unlabelled:
        label = None
    elif width - indices < 2:
        raise InputError(
            f"{where}: expected a label and then the sample's values, separated by commas"
        )
    elif named is None and header and width - indices - 1 == unlabelled and not texts:
        raise InputError(
            f"{where}: has one column more than the network's {unlabelled} inputs; drop the one "
            "that the network predicts, or name it `target`"
        )
    else:
        label = _likely_label(body, indices, texts, bool(header)) if named is None else named
    booleans = [at for at in booleans if at >= indices and at != label]
    as_text = label is not None and _holds_text(body[label])
    found = Columns(start, separator, width, header, label, as_text, indices, tuple(booleans))
    for at in texts:
        if at not in found.ignored:
            raise InputError(
                f"{where}, {found.name(at)}: {quoted(body[at][0])} is not a number; encode the "
                "column as the network takes it or, if it holds the labels, name it `label`"
            )
    return found


def _separator(lines: list[str]) -> str | None:
    """The one that makes the most numbers of the last lines. A text may hold any of the others."""
    last = lines[-_TRIED_LINES:]
    marks = [mark for mark in ";\t," if any(mark in line.strip() for line in last)]

    def numbers(mark: str) -> float:
        found = [cell for line in last for cell in cells(line, mark)]
        return sum(map(is_number, found)) / max(len(found), 1)

    return max(marks, key=numbers) if len(marks) > 1 else next(iter(marks), None)


def _holds_booleans(column: tuple[str, ...]) -> bool:
    return all(cell.lower() in BOOLEANS for cell in column)


def _holds_text(column: tuple[str, ...]) -> bool:
    """One word among numbers is damage, and makes no column of text."""
    return any(column) and not any(map(is_number, column))


def _holds_classes(column: tuple[str, ...]) -> bool:
    whole = all(re.fullmatch(r"\+?\d+([.,]0*)?|-1([.,]0*)?", cell) for cell in column)
    return whole or _holds_booleans(column)


def _named_label(names: list[str]) -> int | None:
    for name in _LABEL_NAMES:
        if name in names:
            return names.index(name)
    if names and names[-1] in _LAST_LABEL_NAMES and "x" not in names:
        return len(names) - 1
    return None


def _likely_label(body: list[tuple[str, ...]], first: int, texts: list[int], headed: bool) -> int:
    """The first column, as in ERAN, unless only the last can be it."""
    last = len(body) - 1
    if first in texts:
        return first
    if last in texts or (headed and _holds_classes(body[last]) and not _holds_classes(body[first])):
        return last
    return first


def _header(above: list[list[str]], rows: list[list[str]], where: str) -> tuple[str, ...]:
    """Of the lines above the samples, the nearest first, the one that names the columns."""
    width, firsts = len(rows[0]), {row[0] for row in rows if row and "." not in row[0]}
    for row in above:
        if any(name.lower() in _LABEL_NAMES for name in row) and len(row) > 1:
            if len(row) == width:
                return tuple(row)
            if (
                len(row) == width - 1
                and row[0].lower() not in _LABEL_NAMES
                and len(firsts) == len(rows)
            ):
                return ("", *row)  # R leaves out the index's name.
            if row[0].lower() not in _LABEL_NAMES:
                raise InputError(
                    f"{where}: has {width} values where the header has {len(row)}; "
                    "complete or remove the line"
                )
    return tuple(next((row for row in above if len(row) == width), ()))


def _first_sample(head: list[Line], separator: str | None, path: str) -> int:
    """How many lines are titles and headers. A damaged sample is never taken for one."""
    lines = [(at, line) for at, (_, line) in enumerate(head) if not COMMENT.match(line)]
    rows = [(at, row) for at, line in lines if (row := cells(line, separator))]
    decimals = any("." in line for _, line in lines)
    for at, row in rows:
        numbers = [cell for cell in row if is_number(cell)]
        words = {cell.lower() for cell in row if cell and not is_number(cell)}
        names = {word for word in words if word in (*_LABEL_NAMES, "y") or _INDEX.fullmatch(word)}
        if names.difference(_ALSO_CLASSES):
            continue
        like_the_last = list(map(is_number, row)) == list(map(is_number, rows[-1][1]))
        # pandas numbers the columns that have no name.
        if len(numbers) > 1 and numbers == list(map(str, range(len(numbers)))):
            unlikely = len(numbers) > (2 if decimals else _LONGEST_COUNTING_SAMPLE)
            if unlikely or not row[0] or names - {"y"}:
                continue
            if len(numbers) > 2 and at == 0 and len(rows) > 1:
                warnings.warn(
                    f"{path}, line {head[at][0]}: is taken for a sample; if it is pandas' header, "
                    "name the label's column `label`",
                    stacklevel=1,
                )
        under_header = any(
            len(other) == len(row) == len(rows[-1][1]) for was, other in rows if was < at
        )
        if numbers and (like_the_last or (under_header and not names)):
            return at
        if not names and (2 * len(numbers) > len(row) or is_number(row[0])):
            return at
    raise InputError(
        f"{path}: found no samples in its first lines; "
        "each line must hold a label and then the sample's values, separated by commas"
    )
