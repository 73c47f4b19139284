"""Leaky ReLUs that are spelt with supported operators. As one node, their bounds are tighter."""

import itertools
from collections.abc import Iterator, Mapping
from math import inf
from typing import Any

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.build import Rounded, Tensor
from eran_driver.loaders.formulas.algebra import Formula, Operand

Recipes = Mapping[Tensor, Formula]


def leaky(formula: Formula, recipes: Recipes) -> Tensor | None:
    """Keras's PReLU, relu(x) - a * relu(-x), or max(x, a * x). `a` may differ between neurons."""
    for x, slopes in _readings(formula, recipes):
        if isinstance(x, Tensor):
            return build.leaky_relu(x.broadcast_to(formula.shape), slopes)
    return None


def _readings(formula: Formula, recipes: Recipes) -> Iterator[tuple[Operand | None, Any]]:
    if formula.operator not in ("Add", "Sub", "Max"):
        return
    orders = [formula.operands] if formula.operator == "Sub" else _orders(formula)
    for first, second in orders:
        for scaled, factor in _multiples(second, recipes):
            if formula.operator == "Max":
                if scaled is first and np.all(factor <= 1):
                    yield first, factor
                continue
            x = _rectified(first, recipes)
            for inner, sign in _multiples(_rectified(scaled, recipes), recipes):
                if inner is x and np.all(sign == -1):
                    yield x, factor if formula.operator == "Sub" else -factor


def _orders(formula: Formula) -> list[tuple[Operand, ...]]:
    return list(itertools.permutations(formula.operands))


def _multiples(value: Operand | None, recipes: Recipes) -> Iterator[tuple[Tensor, Any]]:
    """(x, c) where the value is c * x, for an exact constant c."""
    recipe = recipes.get(value) if isinstance(value, Tensor) else None
    if recipe is None or recipe.operator not in ("Neg", "Mul"):
        return
    for x, *rest in _orders(recipe):
        factor = rest[0] if rest else -1.0
        if isinstance(x, Tensor) and not isinstance(factor, Tensor | Formula | Rounded):
            yield x, np.asarray(factor)


def _rectified(value: Operand, recipes: Recipes) -> Operand | None:
    """x, where the value is relu(x)."""
    recipe = recipes.get(value) if isinstance(value, Tensor) else None
    if recipe is None or recipe.operator != "Clip":
        return None
    x, low, high = recipe.operands
    return x if np.all(low == 0) and np.all(high == inf) else None
