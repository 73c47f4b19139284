"""The activations: their definitions in MPFR, and a broken line of integers close to each."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import gmpy2
import numpy as np

from eran_check.fixed import POINT, ROW_BITS, Box, Ints, magnitude, times_down
from eran_check.graph import Function

PRECISION = 96
DOWN = gmpy2.context(precision=PRECISION, round=gmpy2.RoundDown)
UP = gmpy2.context(precision=PRECISION, round=gmpy2.RoundUp)
_STEP_BITS, _SLOPE_BITS, _FINE_BITS = 10, 30, 80
_KNOT_BITS = _STEP_BITS + _SLOPE_BITS

# Each definition gives a number below f(x) for the contexts (DOWN, UP), and above for (UP, DOWN).


def _leaky(x: Any, out: Any, back: Any, alpha: float = 0.0) -> Any:
    return x if x >= 0 else out.mul(alpha, x)


def _selu(x: Any, out: Any, back: Any, alpha: float, gamma: float = 1.0) -> Any:
    return out.mul(gamma, x if x >= 0 else out.mul(alpha, out.expm1(x)))


def _sigmoid(x: Any, out: Any, back: Any) -> Any:
    return out.div(1, back.add(1, back.exp(back.minus(x))))


def _tanh(x: Any, out: Any, back: Any) -> Any:
    return out.tanh(x)


def _gelu(x: Any, out: Any, back: Any) -> Any:
    """max(x, 0) - |x| erfc(|x| / sqrt 2) / 2"""
    size = out.abs(x)
    tail = back.div(back.erfc(out.mul(size, out.rec_sqrt(2))), 2)
    return out.sub(max(x, 0), back.mul(size, tail))


def _gelu_tanh(x: Any, out: Any, back: Any) -> Any:
    """max(x, 0) - |x| / (1 + exp(sqrt(8 / pi) |x| (1 + 0.044715 x**2)))"""
    size = out.abs(x)
    inner = out.mul(size, out.add(1, out.div(out.mul(44715, out.square(x)), 10**6)))
    growth = out.exp(out.mul(out.sqrt(out.div(8, back.const_pi())), inner))
    return out.sub(max(x, 0), back.div(size, out.add(1, growth)))


@dataclass(frozen=True)
class _Kind:
    define: Callable[..., Any]
    span: tuple[int, int]
    """Beyond it, f stays within curvature * 2**-26 of the line that leaves the span's end."""
    tails: Callable[..., tuple[float, float]]
    """The slopes of those two lines."""
    curvature: Callable[..., float]
    """Bounds |f''| in the span."""


KINDS = {
    "Relu": _Kind(_leaky, (0, 0), lambda: (0, 1), lambda: 0),
    "LeakyRelu": _Kind(_leaky, (0, 0), lambda alpha: (alpha, 1), lambda alpha: 0),
    "Elu": _Kind(_selu, (-19, 0), lambda alpha: (0, 1), lambda alpha: alpha),
    "Selu": _Kind(_selu, (-19, 0), lambda alpha, gamma: (0, gamma), lambda a, gamma: a * gamma),
    "Sigmoid": _Kind(_sigmoid, (-21, 21), lambda: (0, 0), lambda: 0.1),
    "Tanh": _Kind(_tanh, (-10, 10), lambda: (0, 0), lambda: 0.8),
    "Gelu": _Kind(_gelu, (-7, 7), lambda: (0, 1), lambda: 0.8),
    "GeluTanh": _Kind(_gelu_tanh, (-7, 7), lambda: (0, 1), lambda: 0.8),
}


def enclose(function: Function, x: Any) -> tuple[Any, Any]:
    """Numbers below and above f(x), for an mpfr of at most PRECISION bits."""
    define, parameters = KINDS[function.name].define, function.parameters
    return define(x, DOWN, UP, *parameters), define(x, UP, DOWN, *parameters)


@functools.cache
def broken_line(function: Function) -> "BrokenLine":
    return BrokenLine(function)


class BrokenLine:
    """A continuous function p of straight segments, with evenly spaced knots, that is close to f.

    Segment i ends at knot i. The first and the last segment are unbounded.
    """

    def __init__(self, function: Function) -> None:
        kind, parameters = KINDS[function.name], function.parameters
        steps = range(kind.span[0] << _STEP_BITS, (kind.span[1] << _STEP_BITS) + 1)
        ends = [enclose(function, DOWN.div(step, 1 << _STEP_BITS)) for step in steps]
        below = np.array([int(DOWN.mul_2exp(end, _FINE_BITS)) - 1 for end, _ in ends], object)
        above = np.array([int(UP.mul_2exp(end, _FINE_BITS)) + 1 for _, end in ends], object)

        # The slopes are a choice. The heights follow exactly, and their errors are then measured.
        finer = _FINE_BITS - _KNOT_BITS
        rises = (np.diff(below + above) + (1 << finer) >> finer + 1).astype(np.int64)
        left, right = (round(slope * 2**_SLOPE_BITS) for slope in kind.tails(*parameters))
        self._slopes = np.concatenate([[left], rises, [right]])
        heights = np.cumsum(np.append(int(below[0] + 1 >> finer), rises))
        fine = heights.astype(object) << finer
        at_knots = (max((above - fine).max(), (fine - below).max()) >> _FINE_BITS - POINT) + 1
        # A chord of length h is within curvature * h**2 / 8 of f, and that covers the tails too.
        between = int(kind.curvature(*parameters) * 2 ** (POINT - 2 * _STEP_BITS - 3)) + 1
        self._exact = function.name == "Relu"
        self._error = at_knots + between + 2  # `value` rounds twice.

        self._heights = heights >> _KNOT_BITS - POINT
        self._knots = np.array(steps) << POINT - _STEP_BITS
        # The runs of segments along which the slope only rises or only falls. Neighbours overlap.
        changes = np.sign(np.diff(self._slopes))
        moving = np.flatnonzero(changes)
        turns = moving[1:][np.diff(changes[moving]) != 0]
        self._runs = list(pairwise([0, *turns.tolist(), len(changes)]))

    def _segment(self, x: Ints) -> Ints:
        steps: Ints = x - self._knots[0] >> POINT - _STEP_BITS
        return (steps + 1).clip(0, len(self._knots))

    def slope(self, x: Ints) -> Any:
        return self._slopes[self._segment(x)] / 2**_SLOPE_BITS

    def value(self, x: Ints) -> Ints:
        """p(x), less two units at most."""
        if self._exact:
            return np.maximum(x, 0)
        segment = self._segment(x)
        knot = np.maximum(segment - 1, 0)
        rise = times_down(x - self._knots[knot], self._slopes[segment], _SLOPE_BITS)
        return np.asarray(self._heights[knot] + rise)

    def bends(self, box: Box) -> Any:
        """Where tighter bounds may give better lines."""
        right = (box[0] >= 0) & (self._knots[-1] == 0)
        return ~(right | (box[1] <= 0) & (self._knots[0] == 0))

    def most(self, a: Ints, b: Ints, box: Box) -> Ints:
        """The greatest (a f(x) - b x) / 2**ROW_BITS for x in the box, rounded up.

        Needs |a| <= 2**ROW_BITS and |b| <= STEEPEST * 2**ROW_BITS. With p for f, the greatest is at
        an end or at a knot where the slope passes b / a, and a run has just one such place.
        """
        places = list(box)
        if len(self._knots) == 1:
            places.append(np.clip(self._knots[0], *box))
        else:
            ratio = (b << _SLOPE_BITS) // np.where(a == 0, 1, a)
            for first, last in self._runs:
                run = self._slopes[first : last + 1]
                rising = run[0] <= run[-1]
                passed = np.searchsorted(run if rising else run[::-1], ratio, side="right")
                knot = first - 1 + (passed if rising else len(run) - passed)
                places.append(self._knots.take(knot, mode="clip").clip(*box))
        heights = (
            -times_down(self.value(x), -a, ROW_BITS) - times_down(x, b, ROW_BITS) for x in places
        )
        greatest = functools.reduce(np.maximum, heights)
        if self._exact:
            return greatest
        error = self._error + (magnitude(box) >> _SLOPE_BITS) + 1  # The tails' slopes are rounded.
        return greatest - times_down(error, -np.abs(a), ROW_BITS)
