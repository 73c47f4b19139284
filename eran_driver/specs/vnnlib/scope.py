"""What a file has declared and stated so far. Faults raise ValueError."""

import re
from typing import NamedTuple

from eran_driver.specs.atoms import Atom
from eran_driver.specs.numbers import Ratio
from eran_driver.specs.vnnlib.syntax import Expression, shown

MAX_WORK = 5_000_000
"""The terms that multiplying out may make, besides one for each character of the file."""
MAX_LITERALS = 5_000_000
"""Each takes under a kilobyte while the file is read."""

_NAME = re.compile(r"([XY])_(0|[1-9][0-9]{0,8})")


class Bound(NamedTuple):
    """A bound on one input."""

    place: int
    is_lower: bool
    value: Ratio
    strict: bool


Literal = Bound | Atom
"""A bound that a counterexample keeps to, or an atom that it must fail."""


class Scope:
    def __init__(self, characters: int) -> None:
        self.inputs: dict[str, int] = {}
        self.outputs: dict[str, int] = {}
        self.literals: dict[Literal, int] = {}
        """Each distinct one with its number, in the order of those."""
        self._work, self._most_work = 0, MAX_WORK + characters

    def declare(self, name: Expression, sort: Expression) -> None:
        parts = _NAME.fullmatch(name) if isinstance(name, str) else None
        if parts is None:
            raise ValueError(f"cannot declare {shown(name)}; variables are X_0, X_1, ..., Y_0, ...")
        if sort != "Real":
            raise ValueError(f"the sort {shown(sort)} is not supported; declare {name} as Real")
        (self.inputs if parts[1] == "X" else self.outputs)[parts[0]] = int(parts[2])

    def number(self, literal: Literal) -> int:
        number = self.literals.setdefault(literal, len(self.literals))
        if number >= MAX_LITERALS:
            raise ValueError(
                f"it is past the limit of {MAX_LITERALS:,} different comparisons; "
                "split it into several files"
            )
        return number

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > self._most_work:
            raise ValueError(
                f"multiplied out, the assertions are past the limit of {self._most_work:,} terms; "
                "split them into several files"
            )
