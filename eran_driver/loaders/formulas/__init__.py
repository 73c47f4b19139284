"""Elementwise operators, among which exporters spell out activations such as GELU.

A loader sends these operators through one `Formulas`. What may be only a part of an activation
(Erf, the product of two tensors) becomes a `Formula`, which waits until a layer reads it.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from math import inf
from typing import Any, cast

import numpy as np

from eran_driver.loaders import build, limits
from eran_driver.loaders.build import Constant, Rounded, Tensor, rounding
from eran_driver.loaders.build.elementwise import shape_of
from eran_driver.loaders.build.tensor import Draft
from eran_driver.loaders.formulas.algebra import Formula, Operand
from eran_driver.loaders.formulas.composites import History, are_moments, composite
from eran_driver.loaders.formulas.drift import outer_gains, spelling
from eran_driver.loaders.formulas.forms import Match, recognise
from eran_driver.loaders.formulas.rectifiers import leaky

__all__ = ["Formula", "Formulas", "Operand"]

_BUILDERS: dict[str, Any] = {
    "Add": build.add,
    "Sub": build.subtract,
    "Mul": build.multiply,
    "Div": build.divide,
    "Neg": build.negate,
    "Abs": lambda x: build.activation(x, "LeakyRelu", -1.0),
    "Identity": dataclasses.replace,
    # A tail's own allowance covers one more rounding.
    "Narrow": lambda x: dataclasses.replace(x) if x.tail else build.amplified(x),
}
_ALONE: dict[str, Any] = {
    "Mul": build.multiply,
    "Div": build.divide,
    "Pow": build.power,
    "Exp": lambda x: build.activation(x, "Exp"),
    "Expm1": lambda x: build.add(build.activation(x, "Exp"), -1.0),
    "Log": lambda x: build.activation(x, "Log"),
    "Log1p": lambda x: build.activation(build.add(x, 1.0), "Log"),
    "Erf": lambda x: build.activation(x, "Erf"),
    "Erfc": lambda x: build.subtract(1.0, build.activation(x, "Erf")),
    "Greater": build.greater,
    "GreaterOrEqual": lambda a, b: build.greater(a, b, or_equal=True),
    "Not": lambda x: build.subtract(1.0, x),
    "Where": build.where,
}
"""The operators that wait, as they are built if no activation comes of them."""
_ACTIVATIONS = ("Sqrt", "Tanh", "Sigmoid", "Softplus", "HardSigmoid", "Elu")
_MASKED = -(2.0**100)
"""Exporters mask a score with minus infinity, or with the least float32."""
_SCORES = 2.0**90
"""Within this, a masked score stays far below the others."""
_DEPTH = 16
"""No activation is spelt with a longer chain of operators."""


class Formulas:
    def __init__(self) -> None:
        self._recipes: dict[Tensor, Formula] = {}
        self._built: dict[Formula, Tensor] = {}
        self._history = History()

    def apply(self, operator: str, *operands: Operand, label: str = "") -> Tensor | Formula:
        """One operator, of which at least one operand depends on the input.

        The operators are Add, Sub, Mul, Div, Neg, Pow, Exp, Expm1, Log, Log1p, Erf, Erfc, Tanh,
        Sigmoid, Softplus, Sqrt, Abs, Elu(x, alpha), HardSigmoid(x, alpha, beta), Clip(x, min, max),
        Max, Min, Greater(a, b), GreaterOrEqual(a, b), Not and Where(condition, a, b). Truth is 1 or
        0. Identity is a cast that changes no value, and Narrow one from float64 to float32.
        """
        if operator in ("Max", "Min"):
            x, other = sorted(operands, key=lambda part: not isinstance(part, Tensor | Formula))
            if not isinstance(other, Tensor | Formula):
                ends = (other, inf) if operator == "Max" else (-inf, other)
                return self.apply("Clip", x, *ends, label=label)
        if operator == "Clip":
            operands = self._one_clip(*operands)
        waiting = [part for part in operands if isinstance(part, Formula)]
        shapes = [part.shape if isinstance(part, Formula) else shape_of(part) for part in operands]
        depth = 1 + max((part.depth for part in waiting), default=0)
        name = _draft(operands).name
        formula = Formula(operator, operands, np.broadcast_shapes(*shapes), label, depth, name)
        if _unmasked(formula):
            return formula
        built = None if waiting else leaky(formula, self._recipes) or _plain(formula, operands)
        if built is not None:
            self._recipes[built] = formula
            self._history.record(built, operator, *operands)
            return built
        match = self._match(formula)
        if depth > _DEPTH or (match is not None and match[1].scale == 1):
            return self.resolve(formula)
        return formula

    def resolve(self, value: Tensor | Formula) -> Tensor:
        """The value as a tensor, for a layer to read."""
        if isinstance(value, Tensor):
            return value
        if value not in self._built:
            draft = _draft(value.operands)
            name, draft.name = draft.name, value.name
            try:
                self._built[value] = self._build(value)
            finally:
                draft.name = name
            self._recipes[self._built[value]] = value
        return self._built[value]

    def reduce(self, kind: str, x: Tensor, axes: Sequence[int], keep: bool) -> Tensor:
        """A Sum or a Mean, which may be part of a normalisation."""
        found = (build.reduce_sum if kind == "Sum" else build.reduce_mean)(x, axes, keep)
        axes = tuple(sorted(axis % x.ndim for axis in axes))
        kept = found.reshape(*(1 if axis in axes else n for axis, n in enumerate(x.shape)))
        self._history.record(kept, kind, x, axes)
        return found

    def are_moments(self, x: Tensor, axes: tuple[int, ...], mean: Tensor, variance: Tensor) -> bool:
        """Whether these vectors were computed as the mean and variance of x over the axes."""
        return are_moments(self._history, x, axes, mean, variance)

    def softmax(self, x: Tensor | Formula, axis: int, *, log: bool = False) -> Tensor:
        """Its operand may have been masked."""
        masked = _unmasked(x) if isinstance(x, Formula) and not log else None
        if masked is None or not np.broadcast_to(masked[2], x.shape).any(axis).all():
            return build.softmax(self.resolve(x), axis, log=log)
        scores, offsets, kept = masked
        logits = self.resolve(scores).broadcast_to(x.shape)
        logits = build.add(logits, offsets) if np.any(offsets) else logits
        if any(_has_finite_mask(part) for part in cast(Formula, x).operands):
            logits = build.activation(logits, "Within", -_SCORES, _SCORES)
        return build.masked_softmax(logits, kept, axis)

    def _build(self, formula: Formula) -> Tensor:
        if found := self._match(formula):
            base, match = found
            spelt = spelling(formula, base, self._recipes, match)
            built = match.built_on(base, spelt, outer_gains(formula, base, self._recipes))
            return built.broadcast_to(formula.shape)
        parts = tuple(self.resolve(p) if isinstance(p, Formula) else p for p in formula.operands)
        with limits.concerning(formula.label):
            built = (
                composite(dataclasses.replace(formula, operands=parts), self._history)
                or _plain(formula, parts)
                or _ALONE[formula.operator](*parts)
            )
        self._history.record(built, formula.operator, *parts)
        return built

    def _one_clip(self, x: Operand, *ends: Any) -> tuple[Operand, ...]:
        """A clip of a clip is one clip, with no rounding between them."""
        low, high = rounding.selected(np.minimum, *ends), ends[1]
        inner = self._recipes.get(x) if isinstance(x, Tensor) else x
        if isinstance(inner, Formula) and inner.operator == "Clip":
            x, *first = inner.operands
            return x, *(rounding.selected(np.clip, cast(Constant, end), low, high) for end in first)
        return x, low, high

    def _match(self, formula: Formula) -> tuple[Tensor, Match] | None:
        for base in self._ancestors(formula):
            if match := recognise(formula, base, self._recipes):
                return base, match
        return None

    def _ancestors(self, formula: Formula) -> Iterator[Tensor]:
        """The tensors of which the formula might be a function, nearest first."""
        queue = [formula]
        seen: set[Tensor | Formula] = set()
        for step in queue:
            for part in step.operands:
                if isinstance(part, Tensor | Formula) and part not in seen:
                    seen.add(part)
                    if isinstance(part, Tensor):
                        yield part
                    recipe = self._recipes.get(part) if isinstance(part, Tensor) else part
                    if recipe is not None and len(queue) < 2 * _DEPTH:
                        queue.append(recipe)


def _draft(operands: Sequence[Operand]) -> Draft:
    part = next(part for part in operands if isinstance(part, Tensor | Formula))
    return part.draft if isinstance(part, Tensor) else _draft(part.operands)


def _unmasked(formula: Formula) -> tuple[Tensor | Formula, Any, Any] | None:
    """Scores, offsets and where they count, if the formula masks them elsewhere."""
    varying = [part for part in formula.operands if isinstance(part, Tensor | Formula)]
    fixed = [part for part in formula.operands if not isinstance(part, Tensor | Formula | Rounded)]
    if len(varying) != 1 or len(fixed) != len(formula.operands) - 1:
        return None
    if formula.operator == "Add" and (hidden := np.less(fixed[0], _MASKED)).any():
        return varying[0], np.where(hidden, 0.0, fixed[0]), ~hidden
    if formula.operator == "Where" and formula.operands[0] is fixed[0]:
        kept = np.not_equal(fixed[0], 0) == (formula.operands[1] is varying[0])
        return (varying[0], 0.0, kept) if np.all(np.less(fixed[1], _MASKED)) else None
    return None


def _has_finite_mask(part: Operand) -> bool:
    if isinstance(part, Tensor | Formula | Rounded):
        return False
    return bool((np.less(part, _MASKED) & np.isfinite(part)).any())


def _has_node(formula: Formula) -> bool:
    varying = [isinstance(part, Tensor | Formula) for part in formula.operands]
    if formula.operator in ("Mul", "Div"):
        return not (varying[1] and (varying[0] or formula.operator == "Div"))
    return formula.operator in (*_BUILDERS, *_ACTIVATIONS, "Max", "Min", "Clip")


def _plain(formula: Formula, operands: Any) -> Tensor | None:
    """The operator as nodes of its own, unless it may be only a part of an activation."""
    operator, (x, *rest) = formula.operator, operands
    if operator in _BUILDERS and _has_node(formula):
        built: Tensor = _BUILDERS[operator](*operands)
        return built
    if operator in ("Max", "Min"):
        return (build.maximum if operator == "Max" else build.minimum)(*operands)
    if operator in _ACTIVATIONS:
        return build.activation(x, operator, *rest)
    if operator == "Clip":
        return build.clip(x.broadcast_to(formula.shape), *rest)
    tail = x.tail if isinstance(x, Tensor) else None
    if tail and (operator, tail.name) in (("Log", "Softmax"), ("Exp", "LogSoftmax")):
        other: Any = "LogSoftmax" if operator == "Log" else "Softmax"
        converted = dataclasses.replace(tail, name=other, converted=True)
        return None if tail.converted else Tensor(x.draft, x.node, x.index, converted)
    return None
