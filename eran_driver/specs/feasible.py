"""Finds a point that meets linear constraints, or shows that there is none, in exact arithmetic.

This is the simplex method of Dutertre and de Moura (2006), which starts from any point and moves
only what it must. So a point that misses by a rounding error ends about that far away.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

End = Fraction | float
"""A float only where it is infinite."""
Point = dict[int, Fraction]

_MOST_STEPS = 200_000
"""About a second of arithmetic on fractions."""
_FIRST_GAP = Fraction(1, 2**80)
"""How far inside an open end to stay. It is squared until it is no obstacle."""


def plus(one: End, other: End) -> End:
    """Python would turn the finite one into a float, which may overflow."""
    return one if isinstance(one, float) else other if isinstance(other, float) else one + other


def times(factor: Fraction, end: End) -> End:
    """For a factor that is not negative."""
    return end if isinstance(end, float) else factor * end


class Range(NamedTuple):
    low: End = -math.inf
    high: End = math.inf
    low_open: bool = False
    high_open: bool = False

    @property
    def is_empty(self) -> bool:
        return self.low > self.high or (self.low == self.high and (self.low_open or self.high_open))

    def meet(self, other: "Range") -> "Range":
        low, low_open = max((self.low, self.low_open), (other.low, other.low_open))
        high, closed = min((self.high, not self.high_open), (other.high, not other.high_open))
        return Range(low, high, low_open, not closed)

    def narrowed(self, low: Fraction, high: Fraction) -> "Range":
        """Closed, with each end moved in so far, but not past the middle."""
        half = times(Fraction(1, 2), plus(self.high, -self.low))
        return Range(plus(self.low, min(low, half)), plus(self.high, -min(high, half)))


class Row(NamedTuple):
    """Keeps the sum of weights[i] * x[i] in a range."""

    weights: Mapping[int, int]
    range: Range


class Undecided(Exception):
    """The work ran past its limit."""


def feasible(rows: Sequence[Row], ranges: Mapping[int, Range], start: Point) -> Point | None:
    """A point near `start` that meets the rows and each input's range; None if none does."""
    # The sum of row k is the variable ~k.
    true = {**ranges, **{~k: row.range for k, row in enumerate(rows)}}
    if any(one.is_empty for one in true.values()):
        return None
    table, gap = _Table(rows, start), _FIRST_GAP
    while True:
        closed = {v: r.narrowed(gap * r.low_open, gap * r.high_open) for v, r in true.items()}
        if (conflict := table.repair(closed)) is None:
            return {place: table.values[place] for place in ranges}
        # The conflict's sum is zero everywhere, and was negative on the closed ranges.
        if sum(w * (true[v].high if w > 0 else true[v].low) for v, w in conflict.items()) <= 0:
            return None
        gap *= gap


class _Table:
    def __init__(self, rows: Sequence[Row], start: Point) -> None:
        self._basic = {
            ~k: {place: Fraction(weight) for place, weight in row.weights.items()}
            for k, row in enumerate(rows)
        }
        """Each of these variables as a sum of the others."""
        self.values, self._steps = dict(start), 0
        for name, terms in self._basic.items():
            self.values[name] = sum((w * start[v] for v, w in terms.items()), Fraction(0))

    def repair(self, ranges: Mapping[int, Range]) -> Point | None:
        """None once every value is in its range. Otherwise the weights of a conflict."""
        values = self.values
        for name, (low, high, _, _) in ranges.items():
            if name not in self._basic and not low <= values[name] <= high:
                self._move(name, Fraction(low if values[name] < low else high) - values[name])
        while broken := [
            v for v in self._basic if not ranges[v].low <= values[v] <= ranges[v].high
        ]:
            name = max(broken)
            end = ranges[name].low if values[name] < ranges[name].low else ranges[name].high
            need, terms = Fraction(end) - values[name], self._basic[name]
            ends = {v: ranges[v].high if w * need > 0 else ranges[v].low for v, w in terms.items()}
            rooms = {v: plus(end, -values[v]) for v, end in ends.items()}
            gains = {v: times(abs(w), max(rooms[v], -rooms[v])) for v, w in terms.items()}
            if not any(gains.values()):
                sign = 1 if need > 0 else -1
                return {name: Fraction(-sign), **{v: sign * w for v, w in terms.items()}}
            # An input with a small weight tends to stay a float. Bland's rule is the fallback.
            ample = [v for v in terms if v >= 0 and gains[v] >= abs(need)]
            if ample and self._steps < _MOST_STEPS // 10:
                mover = min(ample, key=lambda v: (abs(terms[v]), -gains[v]))
            else:
                mover = max(v for v in terms if gains[v])
            self._move(mover, need / terms[mover])
            self._exchange(name, mover)
        return None

    def _move(self, name: int, by: Fraction) -> None:
        self.values[name] += by
        for other, terms in self._basic.items():
            if name in terms:
                self.values[other] += terms[name] * by

    def _exchange(self, leaving: int, entering: int) -> None:
        old = self._basic.pop(leaving)
        pivot = old.pop(entering)
        new = {leaving: 1 / pivot, **{v: -w / pivot for v, w in old.items()}}
        cost = len(new) * (1 + pivot.denominator.bit_length() // 256) ** 2
        for terms in self._basic.values():
            if factor := terms.pop(entering, 0):
                self._steps += cost
                if self._steps > _MOST_STEPS:
                    raise Undecided
                for v, w in new.items():
                    terms[v] = terms.get(v, 0) + factor * w
                    if not terms[v]:
                        del terms[v]
        self._basic[entering] = new
        self._steps += cost
        if self._steps > _MOST_STEPS:
            raise Undecided
