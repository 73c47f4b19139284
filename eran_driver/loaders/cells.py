"""What a float32 runtime may give for one operator, on narrow intervals of its operands.

The arithmetic here is float64, whose own rounding is 2**-29 of what it measures. `SAFETY`, on the
final result, covers that. Call with numpy's warnings off: an infinite error stands for no bound.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from elina_ext.graph import Floats

UNIT, TINY, HUGE = 2.0**-24, 2.0**-126, 2.0**127
"""Of float32: the relative error of a rounding, the least normal number, and half the range."""
SAFETY = 1.01
erf = np.vectorize(math.erf, otypes=[np.float64])


@dataclass(frozen=True)
class Cells:
    """The exact and the computed value lie in [low, high], and within `error` of one another."""

    low: Floats
    high: Floats
    error: Floats

    @property
    def size(self) -> Floats:
        return np.maximum(-self.low, self.high)

    @property
    def nearest(self) -> Floats:
        """The least magnitude."""
        return np.asarray(np.maximum(np.maximum(self.low, -self.high), 0))

    def __neg__(self) -> "Cells":
        return Cells(-self.high, -self.low, self.error)

    def __add__(self, other: "Cells") -> "Cells":
        return rounded(self.low + other.low, self.high + other.high, self.error + other.error)

    def __sub__(self, other: "Cells") -> "Cells":
        return self + -other

    def __mul__(self, other: "Cells") -> "Cells":
        ends = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        error = self.size * other.error + other.size * self.error
        return rounded(reduce(np.minimum, ends), reduce(np.maximum, ends), error)

    def __truediv__(self, other: "Cells") -> "Cells":
        return self * reciprocal(other)


def around(values: Any, error: Any = 0.0) -> Cells:
    return Cells(*map(np.asarray, (values - error, values + error, error + np.zeros_like(values))))


def rounded(low: Floats, high: Floats, error: Floats, own: Floats | float = 0.0) -> Cells:
    """A result, off by `error` from its operands, by `own`, and by one more rounding."""
    size = np.maximum(-low, high)
    own = own + UNIT * size + TINY
    error = np.where((size < HUGE) & (error + own < np.inf), error + own, np.inf)
    return Cells(low - own, high + own, error)


def clipped(x: Cells, low: float, high: float) -> Cells:
    passes = ((x.high > low) & (x.low < high)) | ~(x.error < np.inf)
    return Cells(x.low.clip(low, high), x.high.clip(low, high), np.where(passes, x.error, 0))


def reciprocal(x: Cells) -> Cells:
    return rounded(1 / x.high, 1 / x.low, x.error / x.nearest / x.nearest)


def power(base: Cells, exponent: Cells) -> Cells:
    """A runtime may take exp(exponent * log(base)), which magnifies the rounding of the log."""
    ends = [a**b for a in (base.low, base.high) for b in (exponent.low, exponent.high)]
    low, high = np.min(ends, axis=0), np.max(ends, axis=0)
    # Between its corners it is monotone, but for a turn or a pole at a base of zero.
    across = (base.low < 0) & (base.high > 0)
    low = np.where(across, np.minimum(low, 0), low)
    size = np.maximum(-low, high)
    error = np.where(across & (exponent.low <= 0), np.inf, high - low)
    return rounded(low, high, error, 8 * UNIT * size * (1 + np.abs(np.log(size + TINY))))


def _rising(x: Cells, f: Callable[[Floats], Floats], slope: Floats, own: Floats | float) -> Cells:
    """A function that never falls, with its greatest slope and its allowance in units."""
    return rounded(f(x.low), f(x.high), slope * x.error, own * UNIT)


def function(name: str, x: Cells) -> Cells | None:
    """A function of one operand, with the allowance in docs/float32.md. None if it has none."""
    match name:
        case "Reciprocal":
            found = reciprocal(x)
            return rounded(found.low, found.high, found.error, 2 * UNIT * found.size)
        case "Sqrt":
            low, high = np.sqrt(x.low), np.sqrt(x.high)
            return rounded(low, high, high - low, 4 * UNIT * high)
        case "Exp":
            return _exp(x)
        case "Expm1":
            return _exp(x) - around(1.0)
        case "Log":
            return _log(x)
        case "Log1p":
            return _log(x + around(1.0))
        case "Erf":
            return _erf(x)
        case "Erfc":
            return around(1.0) - _erf(x)
        case "Tanh":
            return _rising(x, np.tanh, np.cosh(x.nearest) ** -2, 16)
        case "Sigmoid":
            slope = np.cosh(x.nearest / 2) ** -2 / 4
            return _rising(x, lambda t: 1 / (1 + np.exp(-t)), slope, 8)
        case "Softplus":
            own = np.where(x.high <= 88, 8 * (1 + np.maximum(x.high, 0)), np.inf)
            return _rising(x, lambda t: np.logaddexp(t, 0), np.exp(np.minimum(x.high, 0)), own)
    return None


def _exp(x: Cells) -> Cells:
    return _rising(x, np.exp, np.exp(x.high), 4 * np.exp(x.high))


def _log(x: Cells) -> Cells:
    size = np.abs(np.log([x.low, x.high])).max(axis=0)
    return _rising(x, np.log, 1 / x.nearest, 8 * (1 + size))


def _erf(x: Cells) -> Cells:
    return _rising(x, erf, 1.13 * np.exp(-(x.nearest**2)), 16)
