"""Spells a counterexample in decimals that lie inside the region as its file defines it.

The shortest decimal of a float is a little off the float, which matters only at a region's ends.
An interval such as [0.3, 0.3] holds no float at all: any of its points is then a counterexample,
because one is confirmed on the whole of the floats' interval around it.
"""

import decimal
import itertools
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np

from eran_driver.specs.form import Box, Case, Floats, Interval, Polytope, Specification

_ENOUGH_DIGITS = 10_000
"""More than any decimal that the readers let through, or any sum of their products with floats."""


def shortest(value: float | np.float32) -> str:
    """The shortest decimal that reads back as this float, with no exponent."""
    return np.format_float_positional(value, trim="0")


def in_box(point: Floats, box: Box, exact: Callable[[int], Interval]) -> list[str]:
    """`point` comes from `box.snap`, and `exact` gives the true interval of each input."""
    words = list(map(shortest, point))
    crossed = box.inner_lower > box.inner_upper
    for place in np.flatnonzero((point <= box.inner_lower) | (point >= box.inner_upper)).tolist():
        value = float(point[place])
        if crossed[place] or Decimal(words[place]) != Decimal(value):
            words[place] = _inside(exact(place), None if crossed[place] else value)
    return words


def in_polytope(point: Floats, polytope: Polytope) -> list[str]:
    """`point` is a witness's, and its true point is written out in full where a decimal can."""
    from eran_driver.specs.polytopes import Solver

    box, exact = polytope.box, polytope.exact
    words = list(map(shortest, point)) if exact is None else in_box(point, box, exact)
    for place, value in (Solver(polytope).true_point(point) or {}).items():
        digits = _rounded(value, _ENOUGH_DIGITS)
        words[place] = _text(digits) if Fraction(digits) == value else shortest(float(value))
    return words


def in_case(point: Floats, case: Case) -> list[str]:
    if isinstance(case.region, Polytope):
        return in_polytope(point, case.region)
    if isinstance(case.region, Box) and case.exact is not None:
        return in_box(point, case.region, case.exact)
    return list(map(shortest, point))


def in_specification(point: Floats, specification: Specification, index: int) -> list[str]:
    """For a point of that case. Where exact terms read the inputs, floats are written in full."""
    words = in_case(point, case := specification.cases[index])
    if specification.float32 or not specification.derived:
        return words
    region = case.region
    assert isinstance(region, Box | Polytope)
    box, rows = (region, ()) if isinstance(region, Box) else (region.box, region.constraints)
    free = (box.inner_lower <= point) & (point <= box.inner_upper)
    free[[*case.pieces, *(place for row in rows for place in row.terms)]] = False
    return [
        _text(Decimal(x)) if own else word
        for x, own, word in zip(point.tolist(), free, words, strict=True)
    ]


def in_zonotope(noise: Floats, rows: Sequence[Sequence[Fraction]]) -> list[str]:
    """The exact point at this noise. A row is a centre and its coefficients."""
    factors = [Fraction(1), *map(Fraction, noise.tolist())]
    sums = (sum(a * b for a, b in zip(row, factors, strict=False) if a) for row in rows)
    return [_text(_rounded(Fraction(total), _ENOUGH_DIGITS)) for total in sums]


def _inside(interval: Interval, value: float | None) -> str:
    """A short decimal in the interval, which reads back as `value` if that is given."""
    low, high, low_open, high_open = interval
    aim = (low + high) / 2 if value is None else Fraction(value)
    if low == high and Fraction(_rounded(low, _ENOUGH_DIGITS)) != low:
        return shortest(float(low))  # No decimal is a third.
    for digits in itertools.count(1):
        near = _rounded(aim, digits)
        at = Fraction(near)
        inside = (low < at or (low == at and not low_open)) and (
            at < high or (at == high and not high_open)
        )
        if inside and value in (None, float(near)):
            break
    return _text(near)


def _rounded(value: Fraction, digits: int) -> Decimal:
    return decimal.Context(prec=digits).divide(value.numerator, value.denominator)


def _text(value: Decimal) -> str:
    text = format(value, "f")
    return text if "." in text else f"{text}.0"
