"""Exact decimals, and the floats on either side of them."""

import functools
import math
import re
import sys
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted

MAX_DIGITS = 1200
"""Bounds the length of a number and its exponent. Any float64, written out in full, fits."""

DECIMAL = re.compile(r"([+-]?)(?=\.?\d)(\d*+)(?:\.(\d*+))?(?:[eE]([+-]?\d++))?", re.ASCII)
Ratio = tuple[int, int]
"""A numerator and a positive denominator: a Fraction without the cost of reducing it."""

LARGEST = int(sys.float_info.max)
_REMEMBERED = 2048
"""The box around an image repeats its numbers: 256 levels, 3 channels and 2 ends."""


@functools.lru_cache(_REMEMBERED)
def ratio(text: str) -> Ratio:
    """The value of a decimal. Raises ValueError with the cause, for the caller to place."""
    parts = DECIMAL.fullmatch(text)
    if parts is None:
        raise ValueError(f"{quoted(text)} is not a number; write it like 0.25 or -1e-3")
    if len(text) > MAX_DIGITS:
        raise ValueError(f"{quoted(text)} is past the limit of {MAX_DIGITS} digits; shorten it")
    sign, whole, part, exponent = parts.groups("")
    shift = int(exponent) if exponent else 0
    if abs(shift) > MAX_DIGITS:
        raise ValueError(f"the exponent of {quoted(text)} is past the limit of {MAX_DIGITS}")
    shift -= len(part)
    top, bottom = int(sign + whole + part), 1
    if shift < 0:
        bottom = 10**-shift
    else:
        top *= 10**shift
    if len(whole) + len(part) + shift > 308 and abs(top) > LARGEST * bottom:
        raise ValueError(f"{quoted(text)} is too large for a 64-bit float")
    return top, bottom


def quotient(text: str) -> Fraction:
    """The value of a decimal, or of two that a slash divides. Raises ValueError as `ratio` does."""
    top, slash, bottom = text.partition("/")
    if not (slash and DECIMAL.fullmatch(top.strip()) and DECIMAL.fullmatch(bottom.strip())):
        return Fraction(*ratio(text.strip()))
    value, divisor = Fraction(*ratio(top.strip())), Fraction(*ratio(bottom.strip()))
    if not divisor or abs(value / divisor) > LARGEST:
        raise ValueError(f"{quoted(text)} is too large for a 64-bit float")
    return value / divisor


def exact(text: str, where: str, *, fractions: bool = False) -> Fraction:
    """The value of a decimal or, if allowed, a fraction; `where` opens any message."""
    try:
        return quotient(text) if fractions else Fraction(*ratio(text.strip()))
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None


@functools.lru_cache(_REMEMBERED)
def enclose(top: int, bottom: int) -> tuple[float, float]:
    """The nearest floats below and above top / bottom, for bottom > 0. Equal if it is one."""
    try:
        near = top / bottom
    except OverflowError:
        return (sys.float_info.max, math.inf) if top > 0 else (-math.inf, -sys.float_info.max)
    near_top, near_bottom = near.as_integer_ratio()
    excess = near_top * bottom - top * near_bottom
    if excess > 0:
        return math.nextafter(near, -math.inf), near
    return near, math.nextafter(near, math.inf) if excess else near


def enclose_all(values: Sequence[Ratio]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    below, above = np.array([enclose(*value) for value in values]).reshape(-1, 2).T.copy()
    return below, above


def nearest_single(value: Fraction) -> Fraction | None:
    """The nearest float32, and the even one at a tie. None if that overflows."""
    top, bottom = abs(value.numerator), value.denominator
    exponent = top.bit_length() - bottom.bit_length()
    exponent -= top << max(-exponent, 0) < bottom << max(exponent, 0)
    unit = Fraction(2) ** max(exponent - 23, -149)
    near = round(value / unit) * unit
    return near if abs(near) < 2**128 else None
