"""What a certificate is checked against. Every number here stands for its exact value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

from numpy.typing import NDArray

Number = int | float | Fraction
Ends = tuple[Sequence[Number] | NDArray[Any], Sequence[Number] | NDArray[Any]]
"""A lower and an upper end for each input."""


@dataclass(frozen=True)
class Condition:
    """The sum of weights[i] * output i, plus the offset, is at least 0; above 0 if strict."""

    weights: Mapping[int, Number]
    offset: Number = 0
    strict: bool = False


Violation = Sequence[Condition]
"""An input violates the property if its outputs meet all of these."""


@dataclass(frozen=True)
class Ball:
    """The points at which the sum of (|x - centre| / radius) ** norm is at most 1.

    Each input has a centre and a radius, of which only enclosures need be known.
    """

    norm: Literal[1, 2]
    centre: Ends
    radius: Ends


@dataclass(frozen=True)
class Case:
    """The claim that no input of a region meets any of the violations.

    The region is a box that is not empty, cut by the ball if there is one. That box lies within
    `outer` and holds `inner`, whose ends may cross.
    """

    outer: Ends
    inner: Ends
    violations: Sequence[Violation]
    ball: Ball | None = None
