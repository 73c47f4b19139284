"""Values that a specification computes from a network's inputs and outputs.

A variable is a column, counted from 0, or the input p, which is written ~p. The outputs are the
first columns, and each derived value is one more, which reads only what comes before it.
"""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Total:
    """The sum of weight * variable, from the left. The variable None is 1."""

    terms: tuple[tuple[Fraction, int | None], ...]

    @property
    def reads(self) -> list[int]:
        return [variable for _, variable in self.terms if variable is not None]


@dataclass(frozen=True)
class Product:
    left: int
    right: int

    @property
    def reads(self) -> list[int]:
        return [self.left, self.right]


@dataclass(frozen=True)
class Condition:
    """A value is above zero or, unless `strict`, zero. It lies in [total - doubt, total]."""

    total: Total
    strict: bool
    doubt: Fraction = Fraction(0)


@dataclass(frozen=True)
class Choice:
    """All the conditions of some alternative hold.

    In a proof its value is the greatest, over the alternatives, of their least total. So where the
    choice holds, the value is not negative, and positive if the choice is `strict`.
    """

    alternatives: tuple[tuple[Condition, ...], ...]

    @property
    def reads(self) -> list[int]:
        return [at for some in self.alternatives for one in some for at in one.total.reads]

    @property
    def strict(self) -> bool:
        return all(one.strict for some in self.alternatives for one in some)


Derived = Total | Product | Choice
