"""Exact arithmetic on arrays of integers. Each function says which way it rounds.

A *value* is an int64 that counts units of 2**-POINT, and is below LIMIT in size. A float64 only
ever holds an integer of at most 53 bits times a power of two, so sums and products of floats are
exact here, in any order. Where floats are used inexactly, they make a choice that need not be good.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_check.errors import Refused

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Box = tuple[Ints, Ints]
"""Lower and upper values."""

POINT = 34
LIMIT = 1 << 58
"""So that four times a value, and the sum of a few such, fit an int64."""
ROW_BITS = 22
"""The coefficients of a row are integers up to 2**ROW_BITS, times one power of two."""
WEIGHT_BITS = 53 - ROW_BITS
"""The sizes of the integers in a row or a column of weights add up to at most 2**WEIGHT_BITS."""
_LEAST_EXPONENT = -400
"""No row is scaled further, so that its product with weights cannot underflow."""


def checked(values: NDArray[Any]) -> Ints:
    if not np.abs(values).max(initial=0) < LIMIT:
        raise Refused(f"a bound passes {LIMIT >> POINT}, the largest number that the checker holds")
    return values.astype(np.int64, copy=False)


def down(numbers: Any, sign: int = 1) -> Ints:
    """Exact numbers times a sign, rounded down to values."""
    if isinstance(numbers, np.ndarray) and numbers.dtype in (np.float32, np.float64):
        return checked(np.floor(numbers.astype(np.float64).clip(-LIMIT, LIMIT) * (sign << POINT)))
    # numpy's own integers would wrap around.
    ratios = ((int(x), 1) if isinstance(x, np.integer) else x.as_integer_ratio() for x in numbers)
    return checked(np.array([(sign * top << POINT) // bottom for top, bottom in ratios], object))


def up(numbers: Any) -> Ints:
    return -down(numbers, -1)


def magnitude(box: Box) -> Ints:
    return np.maximum(np.abs(box[0]), np.abs(box[1]))


def bits(sizes: Any) -> Ints:
    """An exponent with sizes < 2**exponent."""
    return np.asarray(np.frexp(np.asarray(sizes, dtype=np.float64))[1], dtype=np.int64)


def scale_up(numbers: Ints, exponents: Any) -> Ints:
    """numbers * 2**exponents, rounded up to values."""
    left = np.maximum(exponents, 0)
    rounded = -(-numbers >> np.minimum(left - exponents, 63))
    if left.any():
        checked(np.ldexp(rounded, left))
    return checked(rounded << left)


def times_down(values: Ints, factors: Ints, shift: int) -> Ints:
    """values * factors / 2**shift, rounded down. Needs |factors| <= 2**(shift + 2) <= 2**32."""
    high, low = values >> shift, values & (1 << shift) - 1
    return np.asarray(high * factors + (low * factors >> shift))


def product_up(values: Ints, weights: Floats, exponent: int) -> Ints:
    """values @ weights * 2**exponent, rounded up. The values go through limb by limb."""
    sizes, signs = np.abs(values), np.sign(values)
    total = np.zeros((len(values), weights.shape[1]), np.int64)
    for shift in range(0, int(sizes.max()).bit_length(), ROW_BITS):
        limb = (signs * (sizes >> shift & (1 << ROW_BITS) - 1)).astype(np.float64)
        total += scale_up((limb @ weights).astype(np.int64), exponent + shift)
    return checked(total)


def row_exponents(largest: Floats) -> Ints:
    """For rows whose coefficients are at most `largest` in size."""
    if not largest.max() < 2.0**100:
        raise Refused("a coefficient is too large")
    return np.maximum(bits(largest) - ROW_BITS, _LEAST_EXPONENT)


def dot_up(rows: Ints, exponents: Ints, values: Ints, owners: Ints, first: int) -> Ints:
    """Each row times the line of values that owns it, rounded up. No coefficient is negative.

    rows[lanes, width] * 2**exponents[lanes] start at neuron `first` of values[boxes, neurons].
    """
    values, owners = values[owners.min() : owners.max() + 1], owners - owners.min()
    if not values.any():
        return np.zeros(len(rows), np.int64)
    room = 62 - ROW_BITS - values.shape[1].bit_length()
    shifts = np.maximum(bits(np.abs(values).max(axis=1)) - room, 0)
    coarse = -(-values[:, first : first + rows.shape[1]] >> shifts[:, None])
    total = np.einsum("...i,...i", rows, owned(coarse, owners))
    return scale_up(total, exponents + shifts[owners])


def most(rows: Ints, exponents: Ints, box: Box, owners: Ints, first: int) -> Ints:
    """The greatest of each row times x, rounded up, for x in the box that owns the row."""
    rising = np.maximum(rows, 0)
    total = dot_up(rising, exponents, box[1], owners, first)
    return total + dot_up(rising - rows, exponents, -box[0], owners, first)


def owned(table: NDArray[Any], owners: Ints) -> NDArray[Any]:
    """The line of the table for each lane, or its one line for all."""
    return table if len(table) == 1 else table.take(owners, axis=0)
