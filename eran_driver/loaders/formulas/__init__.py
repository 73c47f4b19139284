"""Elementwise operators, among which exporters spell out activations such as GELU.

A loader sends these operators through one `Formulas`. What the engine has no node for (Erf, the
product of two tensors) becomes a `Formula`, which waits for the rest of an activation.
"""

import dataclasses
from collections.abc import Iterator
from math import inf
from typing import Any, cast

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.build import Constant, Tensor, rounding
from eran_driver.loaders.build.elementwise import shape_of
from eran_driver.loaders.formulas.algebra import Formula, Operand
from eran_driver.loaders.formulas.drift import outer_gains, spelling
from eran_driver.loaders.formulas.forms import Match, recognise
from eran_driver.loaders.formulas.rectifiers import leaky
from eran_driver.loaders.limits import Unsupported
from eran_driver.tail import Tail

__all__ = ["Formula", "Formulas", "Operand", "Unrecognised", "reason"]

_BUILDERS: dict[str, Any] = {
    "Add": build.add,
    "Sub": build.subtract,
    "Mul": build.multiply,
    "Div": build.divide,
    "Neg": build.negate,
    "Identity": dataclasses.replace,
    # A tail's own allowance covers one more rounding.
    "Narrow": lambda x: dataclasses.replace(x) if x.tail else build.amplified(x),
}
_ACTIVATIONS = ("Tanh", "Sigmoid", "Softplus", "HardSigmoid", "Elu")
_DEPTH = 16
"""No activation is spelt with a longer chain of operators."""


def reason(formula: Formula) -> str:
    """Why the operator cannot be built alone."""
    reasons = {
        "Mul": "both factors depend on the input, and they form no known activation",
        "Div": "the divisor depends on the input, and it forms no known activation",
    }
    return reasons.get(formula.operator, "it is not part of a known activation")


class Unrecognised(Unsupported):
    """Operators that the engine has no node for, and that are part of no known activation."""

    def __init__(self, formulas: list[Formula]) -> None:
        super().__init__(reason(formulas[0]))
        self.formulas = formulas


class Formulas:
    def __init__(self) -> None:
        self._recipes: dict[Tensor, Formula] = {}
        self._built: dict[Formula, Tensor | list[Formula]] = {}

    def apply(self, operator: str, *operands: Operand, label: str = "") -> Tensor | Formula:
        """One operator, of which at least one operand depends on the input.

        The operators are Add, Sub, Mul, Div, Neg, Pow, Exp, Expm1, Log, Log1p, Erf, Erfc, Tanh,
        Sigmoid, Softplus, Elu(x, alpha), HardSigmoid(x, alpha, beta), Clip(x, min, max), Max, Min,
        Greater(a, b), GreaterOrEqual(a, b), Not and Where(condition, a, b). Truth is 1 or 0.
        Identity is a cast that changes no value, and Narrow one from float64 to float32.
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
        formula = Formula(operator, operands, np.broadcast_shapes(*shapes), label, depth)
        built = None if waiting else leaky(formula, self._recipes) or _plain(formula, operands)
        if built is not None:
            self._recipes[built] = formula
            return built
        match = self._match(formula)
        if depth > _DEPTH or (match is not None and match[1].scale == 1):
            return self.resolve(formula)
        return formula

    def resolve(self, value: Tensor | Formula) -> Tensor:
        """The value as a tensor, for a layer to read. Raises `Unrecognised`."""
        if isinstance(value, Tensor):
            return value
        if value not in self._built:
            self._built[value] = self._build(value)
        built = self._built[value]
        if not isinstance(built, Tensor):
            raise Unrecognised(built)
        self._recipes[built] = value
        return built

    def _build(self, formula: Formula) -> Tensor | list[Formula]:
        """The formula's tensor, or the operators in it that are at fault."""
        if found := self._match(formula):
            base, match = found
            spelt = spelling(formula, base, self._recipes, match)
            built = match.built_on(base, spelt, outer_gains(formula, base, self._recipes))
            return built.broadcast_to(formula.shape)
        faults: list[Formula] = []
        parts: list[Operand] = []
        for part in formula.operands:
            try:
                parts.append(self.resolve(part) if isinstance(part, Formula) else part)
            except Unrecognised as error:
                faults += [fault for fault in error.formulas if fault not in faults]
        if faults:
            return faults if _has_node(formula) else [*faults, formula]
        return _plain(formula, parts) or [formula]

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
            if base.tail is None and (match := recognise(formula, base, self._recipes)):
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


def _has_node(formula: Formula) -> bool:
    varying = [isinstance(part, Tensor | Formula) for part in formula.operands]
    if formula.operator in ("Mul", "Div"):
        return not (varying[1] and (varying[0] or formula.operator == "Div"))
    return formula.operator in (*_BUILDERS, *_ACTIVATIONS, "Max", "Min", "Clip")


def _plain(formula: Formula, operands: Any) -> Tensor | None:
    """The operator as nodes of its own, if the engine has them."""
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
    if isinstance(x, Tensor) and x.tail is not None:
        if (operator, x.tail.name) == ("Log", "Softmax"):
            return Tensor(x.draft, x.node, x.index, Tail("LogSoftmax", x.tail.groups))
        if (operator, x.tail.name) == ("Exp", "LogSoftmax"):
            return Tensor(x.draft, x.node, x.index, Tail("Softmax", x.tail.groups))
    return None
