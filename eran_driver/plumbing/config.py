"""Reads a TOML config strictly: every value is checked, and no key goes unread."""

import difflib
import math
import tomllib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted, read_text

MAX_CONFIG_BYTES = 1 << 20
LONGEST_SECONDS = 1e6
REQUIRED: Any = object()
T = TypeVar("T")
Check = Callable[[Any], T]
"""Returns the value, or raises ValueError with what was expected."""


def such_that(wanted: str, accepts: Callable[[Any], bool]) -> Check[Any]:
    def check(value: Any) -> Any:
        if not accepts(value):
            raise ValueError(wanted)
        return value

    return check


def number(wanted: str, accepts: Callable[[float], bool]) -> Check[float]:
    check = such_that(wanted, lambda v: type(v) in (int, float) and abs(v) < 1e300 and accepts(v))
    return lambda value: float(check(value))


text: Check[str] = such_that("a text", lambda v: isinstance(v, str) and v != "" and "\0" not in v)
flag: Check[bool] = such_that("true or false", lambda v: isinstance(v, bool))
whole: Check[int] = such_that("a whole number, 0 or more", lambda v: type(v) is int and v >= 0)
count: Check[int] = such_that("a whole number, 1 or more", lambda v: type(v) is int and v >= 1)
finite = number("a number", math.isfinite)
radius = number("a finite number, 0 or more", lambda v: v >= 0)
positive = number("a finite number above 0", lambda v: v > 0)
seconds = number(
    f"seconds, above 0 and up to {LONGEST_SECONDS:.0f}", lambda v: 0 < v <= LONGEST_SECONDS
)
share = number("a number from 0 to 1", lambda v: 0 <= v <= 1)
_mapping: Check[dict[str, Any]] = such_that("a table", lambda v: isinstance(v, dict))


def between(least: int, most: int) -> Check[int]:
    wanted = f"a whole number from {least} to {most}"
    return such_that(wanted, lambda v: type(v) is int and least <= v <= most)


def one_of(choices: Collection[str]) -> Check[str]:
    return such_that(f"one of {', '.join(choices)}", lambda v: isinstance(v, str) and v in choices)


def many(check: Check[T]) -> Check[list[T]]:
    """A list with at least one item. A lone item stands for its list."""

    def each(value: Any) -> list[T]:
        if value == []:
            raise ValueError("at least one value")
        return [check(item) for item in (value if isinstance(value, list) else [value])]

    return each


class MissingLocation(InputError):
    """A path starts with $NAME, and nobody said where that is."""


class Table:
    """One table of a config. Call `finish` on the outermost, once all has been read."""

    def __init__(
        self, values: Mapping[str, Any], file: Path, locations: dict[str, Path], place: str = ""
    ) -> None:
        self.file, self.locations = file, locations
        self._values, self._place = values, place
        self._asked: set[str] = set()
        self._inner: list[Table] = []

    def error(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.file}: {self._place}{key} {problem}")

    def keys(self) -> list[str]:
        return list(self._values)

    def holds_table(self, key: str) -> bool:
        return isinstance(self._values.get(key), dict)

    def get(self, key: str, check: Check[T], default: Any = REQUIRED) -> T:
        self._asked.add(key)
        if key not in self._values:
            if default is not REQUIRED:
                return default  # type: ignore[no-any-return]
            close = difflib.get_close_matches(key, self._values.keys() - self._asked, 1)
            raise self.error(key, f"is missing; {f'is {close[0]} meant' if close else 'add it'}")
        try:
            return check(self._values[key])
        except ValueError as wanted:
            given = quoted(str(self._values[key]))
            raise self.error(key, f"takes {wanted}, not {given}") from None

    def given(self, **checks: Check[Any]) -> dict[str, Any]:
        """Those of the keys that the table has."""
        values = {key: self.get(key, check, None) for key, check in checks.items()}
        return {key: value for key, value in values.items() if value is not None}

    def table(self, key: str) -> "Table":
        if key in self._values and not self.holds_table(key):
            raise self.error(key, f"must be a table, not {quoted(str(self._values[key]))}")
        return self._enter(self.get(key, _mapping, {}), f"{key}.")

    def tables(self, key: str, shorthand: str) -> list["Table"]:
        """A list of tables, in which a bare text stands for {shorthand = text}."""
        items = self.get(key, many(lambda v: _mapping({shorthand: v} if isinstance(v, str) else v)))
        return [self._enter(item, f"{key}[{n}].") for n, item in enumerate(items, 1)]

    def _enter(self, values: Mapping[str, Any], place: str) -> "Table":
        self._inner.append(Table(values, self.file, self.locations, self._place + place))
        return self._inner[-1]

    def locate(self, written: str) -> Path:
        """A path from the config's folder or, if it starts with $NAME, from that location."""
        if not written.startswith("$"):
            return self.file.parent.absolute() / written
        name, _, rest = written[1:].partition("/")
        if name not in self.locations:
            raise MissingLocation(
                f"{self.file}: {written} needs a location; add --location {name}=PATH"
            )
        return self.locations[name] / rest

    def finish(self) -> None:
        for key in self._values:
            if key not in self._asked:
                known = ", ".join(sorted(self._asked))
                table = f"[{self._place[:-1]}]" if self._place else "the top level"
                cure = f"use {known}, or remove the unknown key {key!r} in {table}"
                raise self.error(key, f"is not a key here; {cure}")
        for inner in self._inner:
            inner.finish()


def read_config(
    file: Path, locations: Mapping[str, Path] | None = None, *, version: int = 1
) -> Table:
    """The outermost table of a config whose version is at most `version`.

    With `locations`, even none, the config may have a table of its own, which they override.
    """
    try:
        config = Table(tomllib.loads(read_text(file, MAX_CONFIG_BYTES)), file, {})
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"the syntax is not TOML in {file}: {error}") from None
    found = config.get("version", count, None)
    if found is None:
        raise InputError(f"{file}: has no version; start it with the line version = {version}")
    if found > version:
        cure = f"upgrade to one that reads version {found}"
        raise config.error("version", f"is {found}, and this release reads {version}; {cure}")
    if locations is not None:
        defaults = config.table("locations")
        for name in defaults.keys():  # noqa: SIM118
            config.locations[name] = config.locate(defaults.get(name, text))
        config.locations.update(locations)
    return config
