"""Turns exact conditions, as the readers find them, into the matrices of the form."""

import math
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from eran_driver.specs.form import Property, listed
from eran_driver.specs.numbers import enclose

MAX_ENTRIES = 1 << 25
"""Bounds the matrices of one property: 256 MB of floats."""


class Atom(NamedTuple):
    """The sum of weight * y[index] over the terms, plus the offset, is > 0 (strict) or >= 0."""

    terms: tuple[tuple[int, float], ...]
    offset: tuple[float, float]
    """Rounded down and up."""
    strict: bool


def atom(weights: Mapping[int, Fraction], offset: Fraction, strict: bool) -> Atom:
    """Scales the condition, if it must, so that its weights are floats. Else raises ValueError."""
    if not all(map(_is_float, weights.values())):
        first = abs(next(weight for weight in weights.values() if weight))
        scale = 1
        for weight in weights.values():
            scale = math.lcm(scale, (weight / first).denominator)
            if scale.bit_length() > 1000:
                break
        # The weights become coprime integers, shifted back to about their first size.
        factor = scale / first / Fraction(2) ** (_magnitude(scale / first))
        weights = {index: weight * factor for index, weight in weights.items()}
        offset *= factor
        if not all(map(_is_float, weights.values())):
            raise ValueError(
                "no scaling makes the coefficients of this condition exact 64-bit floats; "
                "write them with at most 15 digits, counted from the largest one's first"
            )
    ends = enclose(offset.numerator, offset.denominator)
    if not all(map(math.isfinite, ends)):
        raise ValueError("the constant of this condition is too large for a 64-bit float")
    terms = sorted((index, float(weight)) for index, weight in weights.items() if weight)
    return Atom(tuple(terms), ends, strict)


def beyond(one: int, other: int, sign: int, strict: bool = True) -> Atom:
    """y[one] is above y[other] or, if the sign is -1, below it."""
    terms = sorted(((one, float(sign)), (other, float(-sign)))) if one != other else []
    return Atom(tuple(terms), (0.0, 0.0), strict)


def _is_float(value: Fraction) -> bool:
    below, over = enclose(value.numerator, value.denominator)
    return below == over


def _magnitude(value: Fraction) -> int:
    return value.numerator.bit_length() - value.denominator.bit_length()


def check_size(atoms: Collection[Atom], members: int) -> None:
    """`members` counts an atom once for each clause that offers it."""
    width = max((len(one.terms) for one in atoms), default=0)
    if len(atoms) * width + members > MAX_ENTRIES:
        raise ValueError(
            f"its {len(atoms):,} conditions are past the limit of "
            f"{MAX_ENTRIES:,} matrix entries; split the property into several files"
        )


def to_property(clauses: Sequence[Sequence[Atom]], outputs: int) -> Property:
    """Each distinct atom gets one row. Raises ValueError past the limit on size."""
    places: dict[Atom, int] = {}
    members = [
        sorted({places.setdefault(one, len(places)) for one in clause}) for clause in clauses
    ]
    check_size(places, sum(map(len, members)))
    width = max((len(one.terms) for one in places), default=0)
    padded = [(*one.terms, *[(0, 0.0)] * (width - len(one.terms))) for one in places]
    terms = np.array(padded, np.float64).reshape(len(places), width, 2)
    down, up = np.array([one.offset for one in places]).reshape(-1, 2).T.copy()
    strict = np.array([one.strict for one in places], dtype=bool)
    columns, weights = terms[..., 0].astype(np.intp), terms[..., 1].copy()
    return Property(outputs, columns, weights, down, up, strict, *listed(members))
