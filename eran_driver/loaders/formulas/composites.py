"""Functions that exporters spell with several operators, and that are bounded better as one.

A runtime may run these as one too, with other errors than the operators have.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.build import Constant, Rounded, Tensor, rounding
from eran_driver.loaders.build.products import same
from eran_driver.loaders.formulas.algebra import Formula, Operand

Parts = tuple[Any, ...]
_MODERATE = 2.0**28
"""Squared, and times any x whose square is finite in float32, it is far below an overflow."""


@dataclass
class History:
    """How the tensors were made. Unlike a recipe, this survives a broadcast."""

    _steps: dict[int, tuple[Tensor, str, Parts]] = field(default_factory=dict)

    def record(self, result: Tensor, operator: str, *operands: Any) -> None:
        if result.tail is None:
            self._steps.setdefault(result.node, (result, operator, operands))

    def parts(self, value: Any, operator: str) -> Parts:
        """The operands, if that operator made the value; else nothing."""
        if not isinstance(value, Tensor) or value.node not in self._steps:
            return ()
        result, made_by, operands = self._steps[value.node]
        return operands if made_by == operator and self.same(result, value) else ()

    def same(self, a: Any, b: Any) -> bool:
        """Whether b is a, or a broadcast of it."""
        if not isinstance(a, Tensor) or not isinstance(b, Tensor):
            return a is b
        fits = all(m in (1, n) for m, n in zip(a.shape[::-1], b.shape[::-1], strict=False))
        return fits and a.ndim <= b.ndim and same(a, b)


def composite(formula: Formula, history: History) -> Tensor | None:
    """The formula as one function, if it is one of those known here."""
    if formula.operator == "Log":
        for x in history.parts(formula.operands[0], "Sigmoid"):
            return build.activation(x, "LogSigmoid") if isinstance(x, Tensor) else None
    found = None
    if formula.operator == "Div":
        found = _softsign(history, *formula.operands) or _over(history, *formula.operands)
    if formula.operator == "Mul":
        for x, factor in _both_ways(formula.operands):
            if found := _times(history, x, factor) or _standardised(history, x, factor):
                break
    if formula.operator == "Add":
        for term, offset in _both_ways(formula.operands):
            if found := _rescaled_and_offset(history, term, offset):
                break
    return found and found.broadcast_to(formula.shape)


def _both_ways(parts: Parts) -> list[Parts]:
    return [parts, parts[::-1]] if parts else []


def _is(value: Any, number: float) -> bool:
    return not isinstance(value, Tensor | Formula | Rounded) and bool(np.all(value == number))


def _softsign(history: History, x: Operand, divisor: Operand) -> Tensor | None:
    for size, one in _both_ways(history.parts(divisor, "Add")):
        inner = history.parts(size, "Abs")
        if isinstance(x, Tensor) and inner and history.same(x, inner[0]) and _is(one, 1):
            return build.activation(x, "Softsign")
    return None


def _times(history: History, x: Operand, factor: Operand) -> Tensor | None:
    if (quotient := history.parts(factor, "Div")) and _is(quotient[0], 1):
        return _over(history, x, quotient[1])
    if (power := history.parts(factor, "Pow")) and _is(power[1], -0.5):
        return _over_root(history, x, power[0])
    return None


def _over(history: History, x: Operand, divisor: Operand) -> Tensor | None:
    floor = 0.0
    if clipped := _floored(history, divisor):
        divisor, floor = clipped
        if np.float32(floor) != floor:  # Its square would be rounded.
            return None
    if root := history.parts(divisor, "Sqrt"):
        return _over_root(history, x, root[0], floor * floor)
    if (power := history.parts(divisor, "Pow")) and _is(power[1], 0.5):
        return _over_root(history, x, power[0], floor * floor)
    return None


def _floored(history: History, value: Operand) -> tuple[Operand, float] | None:
    """x and c, where the value is max(x, c) for one stored c > 0."""
    inner, low, high = history.parts(value, "Clip") or (None, None, None)
    if inner is None or not _is(high, np.inf) or isinstance(low, Rounded) or np.size(low) != 1:
        return None
    return (inner, float(np.ravel(low)[0])) if np.ravel(low)[0] > 0 else None


def _over_root(history: History, x: Operand, square: Operand, floor: float = 0.0) -> Tensor | None:
    """x / sqrt(max(square, floor))"""
    if not isinstance(x, Tensor):
        return None
    if not floor and (clipped := _floored(history, square)):
        square, floor = clipped
    epsilon: Constant = 0.0
    for term, constant in _both_ways(history.parts(square, "Add")):
        if _is_epsilon(constant):
            square, epsilon = term, constant
    for kind in ("Mean", "Sum"):
        squares, axes = history.parts(square, kind) or (None, None)
        base = _squared(history, squares)
        if base is None or squares.shape != x.shape:
            continue
        centred = _centred(history, x, axes)
        if kind == "Mean" and not floor and centred is not None:
            again = _centred(history, base, axes)
            if again is not None and history.same(centred, again):
                return build.normalise(centred, axes, epsilon)
        if not history.same(x, base):
            continue
        if kind == "Sum":
            return build.unit_length(x, axes, floor, epsilon)
        if not floor:
            return build.normalise(x, axes, epsilon, centre=False)
    return None


def _is_epsilon(value: Any) -> bool:
    if isinstance(value, Tensor | Formula):
        return False
    values = value.values if isinstance(value, Rounded) else np.asarray(value)
    return values.size == 1 and bool(0 <= values.flat[0] < np.inf)


def _squared(history: History, value: Any) -> Tensor | None:
    if (power := history.parts(value, "Pow")) and _is(power[1], 2):
        return power[0] if isinstance(power[0], Tensor) else None
    factors = history.parts(value, "Mul")
    if factors and isinstance(factors[0], Tensor) and history.same(*factors):
        return factors[0]
    return None


def _centred(history: History, value: Tensor, axes: tuple[int, ...]) -> Tensor | None:
    """x, where the value is x less its mean over these axes."""
    x, mean = history.parts(value, "Sub") or (None, None)
    whole, over = history.parts(mean, "Mean") or (None, None)
    if isinstance(x, Tensor) and over == axes and x.shape == value.shape == whole.shape:
        return x if history.same(x, whole) else None
    return None


@dataclass(frozen=True)
class _Deviation:
    """The factor scale / sqrt(variance of x + epsilon), as TensorFlow and Keras spell it."""

    x: Tensor
    axes: tuple[int, ...]
    epsilon: Constant
    scale: Constant | None

    def is_moderate(self) -> bool:
        """Whether x times the factor stays finite in float32, wherever the variance does."""
        scale = rounding.rounded(1.0 if self.scale is None else self.scale)
        epsilon = rounding.rounded(self.epsilon)
        if scale.drift is not None or epsilon.drift is not None:
            return False
        return bool(np.abs(scale.values).max() <= _MODERATE and epsilon.values >= _MODERATE**-2)

    def applied(self) -> Tensor:
        found = build.normalise(self.x, self.axes, self.epsilon)
        return found if self.scale is None else build.multiply(found, self.scale)


def _standardised(history: History, centred: Operand, factor: Operand) -> Tensor | None:
    """(x - mean) * factor"""
    found = _deviation(history, factor)
    if found is None or not isinstance(centred, Tensor):
        return None
    x = _centred(history, centred, found.axes)
    return found.applied() if x is not None and _is_same(history, x, found.x) else None


def _rescaled_and_offset(history: History, term: Operand, offset: Operand) -> Tensor | None:
    """x * factor + (shift - mean * factor)"""
    for x, factor in _both_ways(history.parts(term, "Mul")):
        found = _deviation(history, factor)
        if found is None or not found.is_moderate() or not _is_same(history, x, found.x):
            continue
        shifts = [(None, offset), *_both_ways(history.parts(offset, "Add"))]
        choices = [(shift, part, True) for shift, part in shifts]
        if difference := history.parts(offset, "Sub"):
            choices.append((difference[0], difference[1], False))
        for shift, part, negated in choices:
            if not isinstance(shift, Tensor) and _is_mean_times(history, part, factor, negated):
                return found.applied() if shift is None else build.add(found.applied(), shift)
    return None


def _is_mean_times(history: History, value: Any, factor: Tensor, negated: bool) -> bool:
    """Whether it is the factor times the mean that belongs to it, or else minus that."""
    if negated and (inner := history.parts(value, "Neg")):
        value, negated = inner[0], False
    found = _deviation(history, factor)
    for mean, other in _both_ways(history.parts(value, "Mul")):
        (plain,) = (history.parts(mean, "Neg") or (None,)) if negated else (mean,)
        x, axes = history.parts(plain, "Mean") or (None, None)
        if found and axes == found.axes and _is_same(history, x, found.x):
            return _is_same(history, other, factor)
    return False


def _deviation(history: History, factor: Any) -> _Deviation | None:
    scale = None
    for inner, constant in _both_ways(history.parts(factor, "Mul")):
        if not isinstance(constant, Tensor):
            factor, scale = inner, constant
    one, divisor = history.parts(factor, "Div") or (None, None)
    (square,) = history.parts(divisor, "Sqrt") or (None,)
    for variance, epsilon in _both_ways(history.parts(square, "Add")):
        if _is(one, 1) and _is_epsilon(epsilon) and (found := _variance(history, variance)):
            return _Deviation(*found, epsilon, scale)
    return None


def _variance(history: History, value: Any) -> tuple[Tensor, tuple[int, ...]] | None:
    """x and the axes, for mean(d * d) where d = x - mean(x), or mean(y * y) - mean(y) ** 2.

    There y is x or d. The value may have been kept from falling below 0.
    """
    inner, low, high = history.parts(value, "Clip") or (None, None, None)
    if inner is not None and _is(low, 0) and _is(high, np.inf):
        value = inner
    value, excess = history.parts(value, "Sub") or (value, None)
    squares, axes = history.parts(value, "Mean") or (None, None)
    y = _squared(history, squares)
    if y is None or y.shape != squares.shape:
        return None
    x = _centred(history, y, axes)
    if excess is None:
        return None if x is None else (x, axes)
    whole, over = history.parts(_squared(history, excess), "Mean") or (None, None)
    return (x or y, axes) if over == axes and _is_same(history, whole, y) else None


def are_moments(
    history: History, x: Tensor, axes: tuple[int, ...], mean: Tensor, variance: Tensor
) -> bool:
    """The variance is spelt as the sum of the squares of x - mean, divided by their number."""
    kept = [1 if axis in axes else length for axis, length in enumerate(x.shape)]
    total, count = history.parts(variance, "Div") or (None, None)
    if not isinstance(total, Tensor) or not _is(count, x.size // mean.size):
        return False
    whole, over = history.parts(mean.reshape(*kept), "Mean") or (None, None)
    squares, summed = history.parts(total.reshape(*kept), "Sum") or (None, None)
    base = _squared(history, squares)
    if base is None or not over == summed == axes or squares.shape != x.shape:
        return False
    return _is_same(history, whole, x) and _is_same(history, _centred(history, base, axes), x)


def _is_same(history: History, a: Any, b: Tensor) -> bool:
    return isinstance(a, Tensor) and a.shape == b.shape and history.same(a, b)
