"""How far a float32 runtime may stray on an activation's operators, as the file writes them.

The activation's own allowance cannot tell: `(x * 1e30) * sigmoid(x) / 1e30` is SiLU, but overflows
at 4e8. So the inputs are cut into narrow cells, and each operator passes on, for each cell, an
interval and a bound on the error so far.
"""

import functools
import math
import operator
from collections.abc import Mapping

import numpy as np

from elina_ext.graph import Spelling
from eran_driver.loaders import cells
from eran_driver.loaders.build import Rounded, Tensor
from eran_driver.loaders.build.nonlinear import NO_BOUND
from eran_driver.loaders.cells import HUGE, SAFETY, TINY, UNIT, Cells
from eran_driver.loaders.formulas.algebra import Foreign, Formula, Operand, scalar
from eran_driver.loaders.formulas.forms import Match, near

_WORST = 2.0**-12
"""The reach ends where the error exceeds this share of the input."""
_MOST_FOLDS = 2
"""The constant operators in a row that the spare roundings of the layer before can take."""
_EXACT = ("Neg", "Identity")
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
_UNKNOWN = Cells(_LOW - np.inf, _LOW + np.inf, _LOW + np.inf)


def spelling(
    formula: Formula, base: Tensor, recipes: Mapping[Tensor, Formula], match: Match
) -> Spelling:
    """In the units of the activation that the formula matched."""
    # The slack of a cut Softplus covers both branches, a little way round its threshold.
    leeway = 5e-4 if match.name == "Softplus" and match.slack else 0.0
    walk = _Walk(base, recipes, leeway)
    with np.errstate(all="ignore"):
        error = walk(formula).error * (SAFETY / abs(float(match.scale)))
        low, high = np.sort(np.array([_LOW, _HIGH]) * float(match.stretch), axis=0)
        nearest = np.maximum(np.maximum(low, -high), 0)
        lost = ~(error <= _WORST * np.maximum(nearest, 1))
    lower = high[lost & (high <= 0)].max(initial=low.min())
    upper = low[lost & (low >= 0)].min(initial=high.max())
    if lower == 0 or upper == 0 or max(walk.folds.values()) > _MOST_FOLDS:
        return NO_BOUND
    inside = (lower <= low) & (high <= upper)
    absolute = error[inside & (nearest < 1)].max()
    relative = (error / np.maximum(nearest, 1))[inside & (nearest >= 1)].max(initial=0)
    return Spelling(*map(float, (lower / SAFETY, upper / SAFETY, absolute, relative)))


def outer_gains(
    formula: Formula, base: Tensor, recipes: Mapping[Tensor, Formula]
) -> tuple[float, float]:
    """How far the scales that a formula begins and ends with may move a value, up or down.

    A runtime may take them into the layers round it. Those at the beginning count only as long as
    nothing else reads the value that they scale.
    """
    readers: dict[Operand, list[Tensor | Formula]] = {}
    steps: dict[Tensor | Formula, Formula] = {}
    waiting: list[Tensor | Formula] = [formula]
    for value in waiting:
        step = recipes.get(value) if isinstance(value, Tensor) else value
        if step is not None and value is not base and value not in steps:
            steps[value] = step
            for part in _varying(step):
                readers.setdefault(part, []).append(value)
                waiting.append(part)
    first, last = 1.0, 1.0
    value = base
    while len(readers.get(value, ())) == 1 and (gain := _gain(steps[readers[value][0]])):
        first, value = first * gain, readers[value][0]
    value = formula
    while value in steps and (gain := _gain(steps[value])):
        last, value = last * gain, _varying(steps[value])[0]
    return first, last


def _varying(step: Formula) -> list[Tensor | Formula]:
    return [part for part in step.operands if isinstance(part, Tensor | Formula)]


def _gain(step: Formula) -> float:
    """For a linear step with a constant, its factor or the inverse, whichever is greater; or 0."""
    fixed = [part for part in step.operands if not isinstance(part, Tensor | Formula)]
    if step.operator in ("Neg", "Identity", "Narrow") or (
        step.operator in ("Add", "Sub") and fixed
    ):
        return 1.0
    if not fixed or step.operator not in ("Mul", "Div"):
        return 0.0
    if step.operator == "Div" and fixed[0] is step.operands[0]:
        return 0.0
    sizes = np.abs(fixed[0].values if isinstance(fixed[0], Rounded) else fixed[0], dtype=np.float64)
    return max(float(sizes.max()), 1 / max(float(sizes.min()), TINY))


def _constant(operand: Operand) -> Cells:
    value = scalar(operand)
    error = 0.0 if np.float32(value) == value else 4 * UNIT * abs(value)
    error += _stray(operand)
    error += sum(abs(abs(value) - ideal) for ideal in _IDEALS if near(abs(value), ideal))
    error += abs(value) if abs(value) < TINY else 0 if abs(value) < HUGE else math.inf
    return cells.around(np.full(_LOW.shape, value), error)


def _stray(operand: Operand) -> float:
    """How far a runtime's value of a computed constant may be from ours."""
    if not isinstance(operand, Rounded):
        return 0.0
    return float((operand.distances() + (0 if operand.drift is None else operand.drift)).max())


def _function(name: str, x: Cells) -> Cells:
    found = cells.function(name, x)
    if found is None:
        raise Foreign
    return found


class _Walk:
    """Follows the operators that `algebra.Expansion` accepts."""

    def __init__(self, base: Tensor, recipes: Mapping[Tensor, Formula], leeway: float) -> None:
        self._recipes, self._leeway = recipes, leeway
        flushed = np.where(np.maximum(-_LOW, _HIGH) <= TINY, TINY, 0.0)
        self._known: dict[Tensor | Formula, Cells] = {base: Cells(_LOW, _HIGH, flushed)}
        self.folds: dict[Tensor | Formula, int] = {base: 0}
        """For the values that a runtime could fold into the layer before: in how many steps."""

    def __call__(self, operand: Operand) -> Cells:
        if not isinstance(operand, Tensor | Formula):
            return _constant(operand)
        if operand not in self._known:
            formula = self._recipes.get(operand) if isinstance(operand, Tensor) else operand
            try:
                self._known[operand] = _UNKNOWN if formula is None else self._operator(formula)
            except Foreign:  # Only in a branch that exact arithmetic never takes.
                self._known[operand] = _UNKNOWN
            if formula is not None and formula.operator in (*_EXACT, "Add", "Sub", "Mul", "Div"):
                parts = _varying(formula)
                if len(parts) == 1 and parts[0] in self.folds:
                    self.folds[operand] = self.folds[parts[0]] + (formula.operator not in _EXACT)
        return self._known[operand]

    def _operator(self, formula: Formula) -> Cells:
        name, (first, *rest) = formula.operator, formula.operands
        x = self(first)
        match name:
            case "Add":
                return x + self(rest[0])
            case "Sub":
                return x - self(rest[0])
            case "Mul":
                return x * self(rest[0])
            case "Div":
                return x / self(rest[0])
            case "Neg":
                return -x
            case "Pow" if scalar(rest[0]) in (1, 2, 3):
                power = functools.reduce(operator.mul, [x] * int(scalar(rest[0])))
                return cells.rounded(power.low, power.high, power.error, 4 * UNIT * power.size)
            case "Clip":
                found = cells.clipped(x, scalar(rest[0]), scalar(rest[1]))
                stray = max(map(_stray, rest))
                return Cells(found.low - stray, found.high + stray, found.error + stray)
            case "Identity":
                return x
            case "Narrow":
                return cells.rounded(x.low, x.high, x.error)
            case "HardSigmoid":
                return cells.clipped(x * self(rest[0]) + self(rest[1]), 0, 1)
            case "Elu":
                below = _function("Expm1", cells.clipped(x, -np.inf, 0)) * self(rest[0])
                return cells.clipped(x, 0, np.inf) + below
            case "Greater" | "GreaterOrEqual":
                return _truth(x - self(rest[0]), self._leeway)
            case "Not":
                return Cells(1 - x.high, 1 - x.low, x.error)
            case "Where":
                return _chosen(x, self(rest[0]), self(rest[1]))
        return _function(name, x)


def _truth(excess: Cells, leeway: float) -> Cells:
    """Whether `excess` is positive. Where that is in doubt, a runtime may decide either way."""
    low, high = np.where(excess.low > 0, 1.0, 0), np.where(excess.high >= 0, 1.0, 0)
    doubt = np.where(excess.error < leeway, 0, high - low)
    return Cells(low, high, np.where(excess.error < np.inf, doubt, np.inf))


def _chosen(condition: Cells, a: Cells, b: Cells) -> Cells:
    """The branch that is not taken may overflow unharmed."""
    low, high = np.minimum(a.low, b.low), np.maximum(a.high, b.high)
    either = low, high, np.maximum(a.error, b.error) + condition.error * (high - low)
    sure = condition.error == 0
    cases = [sure & (condition.low == 1), sure & (condition.high == 0)]
    parts = zip((a.low, a.high, a.error), (b.low, b.high, b.error), either, strict=True)
    return Cells(*(np.select(cases, [yes, no], other) for yes, no, other in parts))
