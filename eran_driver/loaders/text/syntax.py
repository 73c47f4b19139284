"""The lines of a text network: arrays of decimals, and words with settings. Time is linear."""

import json
import re
from collections.abc import Collection
from decimal import Decimal

import numpy as np

from eran_driver.loaders import limits
from eran_driver.loaders.build import NEAREST, Rounded
from eran_driver.loaders.limits import Unsupported
from eran_driver.plumbing.reading import quoted

HEADER_CHARACTERS = 2**20
"""In a line that is not an array."""

_FOREIGN = re.compile(r"[^-+.0-9eE,\[\]\s]")
_INNERMOST = re.compile(r"\[([^\[\]]*+)\]")
_WORD = re.compile(r"(\w++)(?!\s*+=)[\s,]*+")
_SETTING = re.compile(r"(\w++)\s*+=\s*+(?:\[([^\]]*+)\]|\(([^)]*+)\)|([^\s,]++))[\s,]*+")
_TINY = np.finfo(np.float64).tiny

Settings = dict[str, list[str]]


def array(line: str, rank: int) -> Rounded:
    """A nested list of decimals."""
    if foreign := _FOREIGN.search(line):
        found = quoted(line[foreign.start() : foreign.start() + 41])
        raise Unsupported(f"expected a list of finite decimal numbers, but found {found}")
    limits.require(line.count(",") + 1, limits.WEIGHTS, "weights")
    limits.require(line.count("["), limits.LAYER_NEURONS, "lists in one array")
    pieces = _INNERMOST.split(line)
    rows = pieces[1::2]
    try:
        outline = "".join("true".join(pieces[::2]).split()).replace("e,]", "e]")
        outer = np.array(json.loads(outline.replace("],]", "]]").replace("],]", "]]")), bool)
    except (ValueError, TypeError, RecursionError):
        outer = np.empty(0, bool)
    if not rows or outer.size != len(rows):
        raise Unsupported("expected one rectangular array in brackets, whole on one line")
    if outer.ndim + 1 != rank:
        raise Unsupported(f"expected an array with {rank} axes, but it has {outer.ndim + 1}")
    width = len(_items(rows[0]))
    parsed, exact = [], True
    for place, row in enumerate(rows, 1):
        items = _items(row)
        if len(items) != width:
            raise Unsupported(f"row {place} has {len(items)} numbers, but row 1 has {width}")
        numbers = decimals(items, try_exact=exact)
        parsed.append(numbers.values)
        exact = not numbers.error
    return Rounded(np.reshape(parsed, (*outer.shape, width)), 0.0 if exact else NEAREST)


def decimals(items: list[str], *, try_exact: bool = True) -> Rounded:
    """The nearest floats. Those too small for a relative error to cover are refused."""
    try:
        values = np.fromiter(map(float, items), np.float64, len(items))
    except ValueError:
        wrong = next(item for item in items if not _is_number(item))
        raise Unsupported(f"{quoted(wrong.strip())} is not a number") from None
    abnormal = (np.abs(values) < _TINY) | ~np.isfinite(values)
    for item in dict.fromkeys(items[place] for place in np.flatnonzero(abnormal).tolist()):
        if item.lower().partition("e")[0].strip().strip("+-0."):
            raise Unsupported(f"{quoted(item.strip())} is outside the range of float64")
    exact = try_exact and all(not float(item) or Decimal(item) == float(item) for item in {*items})
    return Rounded(values, 0.0 if exact else NEAREST)


def _is_number(item: str) -> bool:
    try:
        float(item)
    except ValueError:
        return False
    return True


def _items(row: str) -> list[str]:
    return row.rstrip().removesuffix(",").split(",")


def header(line: str) -> tuple[str, Settings]:
    """A line's first word in lower case, if it has one, and the `key=value` settings after it."""
    word = _WORD.match(line)
    position = word.end() if word else 0
    limits.require(len(line) if word else 0, HEADER_CHARACTERS, "characters in a header")
    settings: Settings = {}
    while position < len(line):
        found = _SETTING.match(line, position)
        if not found:
            raise Unsupported(f"cannot read {quoted(line)}: expected a keyword or key=value")
        limits.require(found.end(), HEADER_CHARACTERS, "characters in a header")
        key, position = found[1].lower(), found.end()
        if key in settings:
            raise Unsupported(f"{quoted(key)} is given twice")
        settings[key] = [item.strip() for item in _items(found[2] or found[3] or found[4] or "")]
    return word[1].lower() if word else "", settings


def expect(settings: Settings, needed: Collection[str], allowed: Collection[str] = ()) -> None:
    for key in settings:
        if key not in needed and key not in allowed:
            known = ", ".join([*needed, *allowed]) or "none"
            raise Unsupported(f"unknown setting {quoted(key)}; this line takes {known}")
    for key in needed:
        if key not in settings:
            raise Unsupported(f"the setting {key} is missing")


def integers(settings: Settings, key: str, count: int, least: int = 1) -> tuple[int, ...]:
    items = settings[key]
    if len(items) != count or not all(
        re.fullmatch(r"[0-9]{1,9}", item) and int(item) >= least for item in items
    ):
        found = quoted(", ".join(items))
        raise Unsupported(f"{key} must be {count} whole number(s), {least} or more, not {found}")
    return tuple(map(int, items))
