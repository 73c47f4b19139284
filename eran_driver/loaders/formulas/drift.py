"""How far a float32 runtime may stray on an activation's operators, as the file writes them.

The activation's own allowance cannot tell: `(x * 1e30) * sigmoid(x) / 1e30` is SiLU, but overflows
at 4e8. So the inputs are cut into narrow cells, and each operator passes on, for each cell, an
interval and a bound on the error so far. The arithmetic is float64, whose own rounding is 2**-29
of what it measures here; `_SAFETY` covers that.
"""

import functools
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from elina_ext.graph import Floats, Spelling
from eran_driver.loaders.build import Rounded, Tensor
from eran_driver.loaders.formulas.algebra import Foreign, Formula, Operand, scalar
from eran_driver.loaders.formulas.forms import Match, near

_UNIT, _TINY, _HUGE = 2.0**-24, 2.0**-126, 2.0**127
_SAFETY = 1.01
_WORST = 2.0**-12
"""The reach ends where the error exceeds this share of the input."""
_MOST_FOLDS = 2
"""The constant operators in a row that the spare roundings of the layer before can take."""
_IDEALS = (
    0.5,
    1,
    2**0.5,
    0.5**0.5,
    (2 / math.pi) ** 0.5,
    0.044715,
    0.044715 * (2 / math.pi) ** 0.5,
)
"""A runtime that fuses a GELU puts these in the place of constants that are near them."""
_OCTAVES = np.concatenate(
    [np.arange(-126, -10), np.arange(-10, 10, 1 / 32), np.arange(10, 127.1, 1 / 4)]
)
_EDGES = np.concatenate([[0.0], np.exp2(_OCTAVES)])
_LOW = np.concatenate([-_EDGES[:0:-1], _EDGES[:-1]])
_HIGH = np.concatenate([-_EDGES[-2::-1], _EDGES[1:]])
_erf = np.vectorize(math.erf)


@dataclass(frozen=True)
class _Cells:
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

    def __neg__(self) -> "_Cells":
        return _Cells(-self.high, -self.low, self.error)

    def __add__(self, other: "_Cells") -> "_Cells":
        return _rounded(self.low + other.low, self.high + other.high, self.error + other.error)

    def __mul__(self, other: "_Cells") -> "_Cells":
        ends = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        error = self.size * other.error + other.size * self.error
        return _rounded(np.min(ends, axis=0), np.max(ends, axis=0), error)


_UNKNOWN = _Cells(_LOW - np.inf, _LOW + np.inf, _LOW + np.inf)


def spelling(
    formula: Formula, base: Tensor, recipes: Mapping[Tensor, Formula], match: Match
) -> Spelling:
    """In the units of the activation that the formula matched."""
    # The slack of a cut Softplus covers both branches, a little way round its threshold.
    leeway = 5e-4 if match.name == "Softplus" and match.slack else 0.0
    walk = _Walk(base, recipes, leeway)
    with np.errstate(all="ignore"):
        error = walk(formula).error * (_SAFETY / abs(float(match.scale)))
        low, high = np.sort(np.array([_LOW, _HIGH]) * float(match.stretch), axis=0)
        nearest = np.maximum(np.maximum(low, -high), 0)
        lost = ~(error <= _WORST * np.maximum(nearest, 1))
    lower = high[lost & (high <= 0)].max(initial=low.min())
    upper = low[lost & (low >= 0)].min(initial=high.max())
    if lower == 0 or upper == 0 or max(walk.folds.values()) > _MOST_FOLDS:
        return Spelling(0, 0, math.inf, 0)
    inside = (lower <= low) & (high <= upper)
    absolute = error[inside & (nearest < 1)].max()
    relative = (error / np.maximum(nearest, 1))[inside & (nearest >= 1)].max(initial=0)
    return Spelling(*map(float, (lower / _SAFETY, upper / _SAFETY, absolute, relative)))


def _rounded(low: Floats, high: Floats, error: Floats, own: Floats | float = 0.0) -> _Cells:
    """A result, off by `error` from its operands, by `own`, and by one more rounding."""
    size = np.maximum(-low, high)
    own = own + _UNIT * size + _TINY
    error = np.where((size < _HUGE) & (error + own < np.inf), error + own, np.inf)
    return _Cells(low - own, high + own, error)


def _constant(operand: Operand) -> _Cells:
    value = scalar(operand)
    exact = not isinstance(operand, Rounded) and np.float32(value) == value
    error = 0.0 if exact else 4 * _UNIT * abs(value)
    error += sum(abs(abs(value) - ideal) for ideal in _IDEALS if near(abs(value), ideal))
    error += abs(value) if abs(value) < _TINY else 0 if abs(value) < _HUGE else math.inf
    return _Cells(*(np.full(_LOW.shape, part) for part in (value - error, value + error, error)))


def _rising(x: _Cells, f: Callable[[Floats], Floats], slope: Floats, own: Floats | float) -> _Cells:
    """A function that never falls, with its greatest slope and its allowance in units."""
    return _rounded(f(x.low), f(x.high), slope * x.error, own * _UNIT)


def _clipped(x: _Cells, low: float, high: float) -> _Cells:
    passes = ((x.high > low) & (x.low < high)) | ~(x.error < np.inf)
    return _Cells(x.low.clip(low, high), x.high.clip(low, high), np.where(passes, x.error, 0))


def _reciprocal(x: _Cells) -> _Cells:
    return _rounded(1 / x.high, 1 / x.low, x.error / x.nearest / x.nearest)


def _function(name: str, x: _Cells) -> _Cells:
    """The allowances are those of docs/activations.md; Exp is taken to be within 4 units."""
    match name:
        case "Exp":
            return _rising(x, np.exp, np.exp(x.high), 4 * np.exp(x.high))
        case "Expm1":
            return _function("Exp", x) + _constant(np.array(-1.0))
        case "Log":
            size = np.abs(np.log([x.low, x.high])).max(axis=0)
            return _rising(x, np.log, 1 / x.nearest, 8 * (1 + size))
        case "Log1p":
            return _function("Log", x + _constant(np.array(1.0)))
        case "Erf":
            return _rising(x, _erf, 1.13 * np.exp(-(x.nearest**2)), 16)
        case "Erfc":
            return -_function("Erf", x) + _constant(np.array(1.0))
        case "Tanh":
            return _rising(x, np.tanh, np.cosh(x.nearest) ** -2, 16)
        case "Sigmoid":
            slope = np.cosh(x.nearest / 2) ** -2 / 4
            return _rising(x, lambda t: 1 / (1 + np.exp(-t)), slope, 8)
        case "Softplus":
            own = np.where(x.high <= 88, 8 * (1 + np.maximum(x.high, 0)), np.inf)
            return _rising(x, lambda t: np.logaddexp(t, 0), np.exp(np.minimum(x.high, 0)), own)
    raise Foreign


class _Walk:
    """Follows the operators that `algebra.Expansion` accepts."""

    def __init__(self, base: Tensor, recipes: Mapping[Tensor, Formula], leeway: float) -> None:
        self._recipes, self._leeway = recipes, leeway
        flushed = np.where(np.maximum(-_LOW, _HIGH) <= _TINY, _TINY, 0.0)
        self._known: dict[Tensor | Formula, _Cells] = {base: _Cells(_LOW, _HIGH, flushed)}
        self.folds: dict[Tensor | Formula, int] = {base: 0}
        """For the values that a runtime could fold into the layer before: in how many steps."""

    def __call__(self, operand: Operand) -> _Cells:
        if not isinstance(operand, Tensor | Formula):
            return _constant(operand)
        if operand not in self._known:
            formula = self._recipes.get(operand) if isinstance(operand, Tensor) else operand
            try:
                self._known[operand] = _UNKNOWN if formula is None else self._operator(formula)
            except Foreign:  # Only in a branch that exact arithmetic never takes.
                self._known[operand] = _UNKNOWN
            if formula is not None and formula.operator in ("Add", "Sub", "Mul", "Div", "Neg"):
                parts = [part for part in formula.operands if isinstance(part, Tensor | Formula)]
                if len(parts) == 1 and parts[0] in self.folds:
                    self.folds[operand] = self.folds[parts[0]] + (formula.operator != "Neg")
        return self._known[operand]

    def _operator(self, formula: Formula) -> _Cells:
        name, (first, *rest) = formula.operator, formula.operands
        x = self(first)
        match name:
            case "Add":
                return x + self(rest[0])
            case "Sub":
                return x + -self(rest[0])
            case "Mul":
                return x * self(rest[0])
            case "Div":
                return x * _reciprocal(self(rest[0]))
            case "Neg":
                return -x
            case "Pow" if scalar(rest[0]) in (1, 2, 3):
                power = functools.reduce(operator.mul, [x] * int(scalar(rest[0])))
                return _rounded(power.low, power.high, power.error, 4 * _UNIT * power.size)
            case "Clip":
                return _clipped(x, scalar(rest[0]), scalar(rest[1]))
            case "HardSigmoid":
                return _clipped(x * self(rest[0]) + self(rest[1]), 0, 1)
            case "Elu":
                below = _function("Expm1", _clipped(x, -np.inf, 0)) * self(rest[0])
                return _clipped(x, 0, np.inf) + below
            case "Greater" | "GreaterOrEqual":
                return _truth(x + -self(rest[0]), self._leeway)
            case "Not":
                return _Cells(1 - x.high, 1 - x.low, x.error)
            case "Where":
                return _chosen(x, self(rest[0]), self(rest[1]))
        return _function(name, x)


def _truth(excess: _Cells, leeway: float) -> _Cells:
    """Whether `excess` is positive. Where that is in doubt, a runtime may decide either way."""
    low, high = np.where(excess.low > 0, 1.0, 0), np.where(excess.high >= 0, 1.0, 0)
    doubt = np.where(excess.error < leeway, 0, high - low)
    return _Cells(low, high, np.where(excess.error < np.inf, doubt, np.inf))


def _chosen(condition: _Cells, a: _Cells, b: _Cells) -> _Cells:
    """The branch that is not taken may overflow unharmed."""
    low, high = np.minimum(a.low, b.low), np.maximum(a.high, b.high)
    either = low, high, np.maximum(a.error, b.error) + condition.error * (high - low)
    sure = condition.error == 0
    cases = [sure & (condition.low == 1), sure & (condition.high == 0)]
    parts = zip((a.low, a.high, a.error), (b.low, b.high, b.error), either, strict=True)
    return _Cells(*(np.select(cases, [yes, no], other) for yes, no, other in parts))
