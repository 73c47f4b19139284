"""Stands small integers for the ends of intervals, so that arrays compare them exactly.

The end of rank r has the key 2 r. If it is excluded, the key moves one towards the inside: up for
a lower end, down for an upper one. So the tighter of two lower ends has the greater key, and an
interval is empty exactly if its lower key is above its upper one.
"""

import itertools
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from eran_driver.specs.form import Box, Interval
from eran_driver.specs.numbers import LARGEST, Ratio, enclose_all

Keys = NDArray[np.int32]


class Ranks:
    def __init__(self, values: Iterable[Ratio]) -> None:
        """Rank 0 is minus infinity, and the last is infinity."""
        distinct = list(dict.fromkeys(values))
        below, above = enclose_all(distinct)
        order = np.lexsort((above, below))
        below, above = below[order], above[order]
        ordered = [distinct[at] for at in order.tolist()]
        # Different decimals that lie between the same two floats need exact arithmetic.
        tied = np.zeros(len(ordered) + 1, bool)
        tied[1:-1] = (below[1:] == below[:-1]) & (above[1:] == above[:-1])
        rises = ~tied[:-1]
        for first, last in np.flatnonzero(tied[1:] != tied[:-1]).reshape(-1, 2).tolist():
            run = sorted((Fraction(*value), value) for value in ordered[first : last + 1])
            ordered[first : last + 1] = [value for _, value in run]
            rises[first + 1 : last + 1] = [a[0] < b[0] for a, b in itertools.pairwise(run)]
        self.of = dict(zip(ordered, np.cumsum(rises).tolist(), strict=True))
        self._values = [(-LARGEST, 1), *itertools.compress(ordered, rises.tolist()), (LARGEST, 1)]
        self._below, self._above = (np.r_[-np.inf, ends[rises], np.inf] for ends in (below, above))
        self.unbounded = 0, 2 * (len(self._values) - 1)
        """The keys of the whole line."""

    def box(self, lower: Keys, upper: Keys) -> Box:
        low, high = lower // 2, (upper + 1) // 2
        outer_low, inner_low = self._below[low], self._above[low]
        inner_high, outer_high = self._below[high], self._above[high]
        # An end that is a float and is excluded holds no counterexample.
        np.nextafter(
            inner_low, np.inf, inner_low, where=(lower % 2 == 1) & (outer_low == inner_low)
        )
        np.nextafter(
            inner_high, -np.inf, inner_high, where=(upper % 2 == 1) & (inner_high == outer_high)
        )
        return Box(outer_low, outer_high, inner_low, inner_high)

    def interval(self, lower: int, upper: int) -> Interval:
        """An infinite end is given as the last float."""
        low, high = (Fraction(*self._values[rank]) for rank in (lower // 2, (upper + 1) // 2))
        return Interval(low, high, lower % 2 == 1, upper % 2 == 1)
