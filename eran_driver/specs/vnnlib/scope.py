"""What a file has declared and stated so far. Faults raise ValueError."""

from fractions import Fraction
from typing import NamedTuple

from eran_driver.specs.atoms import Atom
from eran_driver.specs.derived import Choice, Derived, Total
from eran_driver.specs.form import Interval
from eran_driver.specs.numbers import Ratio
from eran_driver.specs.vnnlib.syntax import shown

MAX_WORK = 5_000_000
"""The terms that multiplying out may make, besides one for each character of the file."""
MAX_LITERALS = 5_000_000
"""Each takes under a kilobyte while the file is read."""
MAX_LEVELS = 250
"""Of derived values that read one another. Each level is a few nodes of the graph."""
_WEIGHTS = Fraction(1, 2**1000), 2**1000
"""The float nearest to a number of such a size has all its digits."""


class Bound(NamedTuple):
    """A bound on one input."""

    place: int
    is_lower: bool
    value: Ratio
    strict: bool


class Cut(NamedTuple):
    """The sum of weight * input is at most `bound` or, if strict, below it."""

    terms: tuple[tuple[int, Fraction], ...]
    bound: Fraction
    strict: bool


class Either(NamedTuple):
    """One input lies in one of the pieces, which are in order and apart."""

    place: int
    pieces: tuple[Interval, ...]


Literal = Bound | Cut | Either | Atom
"""What a counterexample's inputs keep to, or an atom that it must fail."""


class Scope:
    def __init__(
        self, characters: int, variables: dict[str, int], inputs: int, outputs: int, float32: bool
    ) -> None:
        """`variables` are numbered as in `specs.derived`."""
        self.variables, self.inputs, self.outputs = variables, inputs, outputs
        self.float32 = float32
        self.literals: list[Literal] = []
        self.derived: dict[Derived, int] = {}
        """Each distinct one with its column, in the order of those."""
        self._numbers: dict[Literal, int] = {}
        self._levels: dict[int, int] = {}
        self._work, self._most_work = 0, MAX_WORK + characters

    @property
    def columns(self) -> int:
        return self.outputs + len(self.derived)

    def variable(self, name: str) -> int:
        if name not in self.variables:
            raise ValueError(f"{shown(name)} is not declared; check its name and its index")
        return self.variables[name]

    def number(self, literal: Literal) -> int:
        number = self._numbers.setdefault(literal, len(self.literals))
        if number >= MAX_LITERALS:
            raise ValueError(
                f"it is past the limit of {MAX_LITERALS:,} different comparisons; "
                "split it into several files"
            )
        if number == len(self.literals):
            self.literals.append(literal)
        return number

    def derive(self, value: Derived) -> int:
        """Its column."""
        totals = [value] if isinstance(value, Total) else []
        if isinstance(value, Choice):
            totals = [one.total for some in value.alternatives for one in some]
        for weight in (abs(weight) for total in totals for weight, _ in total.terms):
            if weight and not _WEIGHTS[0] < weight < _WEIGHTS[1]:
                raise ValueError("a number in this condition is too large or too small; rescale it")
        self.spend(len(value.reads))
        level = 1 + max((self._levels.get(variable, 0) for variable in value.reads), default=0)
        if level > MAX_LEVELS:
            raise ValueError(f"a term is past the limit of {MAX_LEVELS} operations in a row")
        column = self.derived.setdefault(value, self.columns)
        self._levels[column] = level
        return column

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > self._most_work:
            raise ValueError(
                f"multiplied out, the assertions are past the limit of {self._most_work:,} terms; "
                "split them into several files"
            )
