"""Inputs that lie in one of several intervals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from eran_driver.specs.form import Box, Case, Interval, Polytope
from eran_driver.specs.numbers import LARGEST, enclose

LINE = Interval(Fraction(-LARGEST), Fraction(LARGEST))
"""Stands for the whole line. No bound reaches its ends."""


def meet(one: Interval, other: Interval) -> Interval:
    low, low_open = max((one.low, one.low_open), (other.low, other.low_open))
    high, closed = min((one.high, not one.high_open), (other.high, not other.high_open))
    return Interval(low, high, low_open, not closed)


def is_empty(one: Interval) -> bool:
    return one.low > one.high or (one.low == one.high and (one.low_open or one.high_open))


def hull(pieces: Sequence[Interval]) -> Interval:
    low, low_open = min((one.low, one.low_open) for one in pieces)
    high, closed = max((one.high, not one.high_open) for one in pieces)
    return Interval(low, high, low_open, not closed)


def apart(intervals: Sequence[Interval]) -> list[Interval]:
    """The same set as pieces in ascending order, with a gap between each two."""
    found: list[Interval] = []
    for one in sorted(intervals, key=lambda one: (one.low, one.low_open)):
        if is_empty(one):
            continue
        if found and (one.low, one.low_open and found[-1].high_open) <= (found[-1].high, False):
            found[-1] = hull([found[-1], one])
        else:
            found.append(one)
    return found


def are_whole(pieces: Sequence[Interval]) -> bool:
    """Whether they are all the whole numbers between their ends, each a float32."""
    first = pieces[0].low
    wanted = [Interval(first + at, first + at) for at in range(len(pieces))]
    return first.denominator == 1 and abs(first) + len(pieces) < 2**24 and list(pieces) == wanted


def narrowed(case: Case, pieces: Mapping[int, Sequence[Interval]]) -> Case:
    """The case with these pieces, which lie in its box, and with the box round them."""
    region, wider = case.region, case.exact
    assert isinstance(region, Box | Polytope) and wider is not None
    box = region if isinstance(region, Box) else region.box
    ends = np.array([box.lower, box.upper, box.inner_lower, box.inner_upper])
    sides = {place: hull(own) for place, own in pieces.items()}
    for place, side in sides.items():
        lower, inner_lower = _floats(side.low, side.low_open)
        upper, inner_upper = _floats(-side.high, side.high_open)
        ends[:, place] = lower, -upper + 0.0, inner_lower, -inner_upper + 0.0

    def exact(place: int) -> Interval:
        return sides[place] if place in sides else wider(place)

    box = Box(*ends)
    region = box if isinstance(region, Box) else replace(region, box=box, exact=exact)
    left = {place: own for place, own in pieces.items() if len(own) > 1}
    return Case(region, case.property, exact, left)


def _floats(low: Fraction, is_open: bool) -> tuple[float, float]:
    """The outer and the inner float of a lower end."""
    if low == LINE.low:
        return -math.inf, -math.inf
    outer, inner = enclose(*low.as_integer_ratio())
    return outer, math.nextafter(inner, math.inf) if is_open and outer == inner else inner
