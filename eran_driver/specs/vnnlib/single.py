"""Terms in float32, where each constant and operation rounds. Faults raise ValueError."""

import bisect
import functools
import operator
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from eran_driver.specs.derived import Product, Total
from eran_driver.specs.numbers import Ratio, nearest_single, ratio
from eran_driver.specs.vnnlib.scope import Bound, Scope
from eran_driver.specs.vnnlib.syntax import Expression, shown
from eran_driver.specs.vnnlib.terms import CONSTANT, Linear

_Operand = tuple[Fraction, int | None]
"""The float32 nearest to weight * variable. With no variable, it is the weight."""
_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_LAST = 0x7F7FFFFF
"""The bits of the greatest float32."""


@functools.lru_cache(2048)
def constant(text: str) -> Ratio:
    return _rounded(Fraction(*ratio(text))).as_integer_ratio()


def closed(bound: Bound) -> Bound:
    """A strict bound at a float32, as one that includes the next."""
    near = np.float32(bound.value[0] / bound.value[1])
    with np.errstate(over="ignore"):
        after = float(np.nextafter(near, np.float32(np.inf if bound.is_lower else -np.inf)))
    if np.isinf(after):
        return bound
    return bound._replace(value=after.as_integer_ratio(), strict=False)


def term(expression: Expression, scope: Scope) -> Linear:
    """A constant, or plus or minus one variable."""
    weight, variable = _stored(_operand(expression, scope), scope)
    return {variable: weight}


def _rounded(value: Fraction) -> Fraction:
    if (near := nearest_single(value)) is None:
        raise ValueError("a constant is too large for float32")
    return near


def _stored(operand: _Operand, scope: Scope) -> _Operand:
    """The same with no rounding left to do."""
    if operand[1] is CONSTANT or abs(operand[0]) == 1:
        return operand
    return Fraction(1), scope.derive(Total((operand,)))


def _operand(expression: Expression, scope: Scope) -> _Operand:
    if isinstance(expression, str):
        if expression[0].isalpha():
            return Fraction(1), scope.variable(expression)
        return Fraction(*constant(expression)), CONSTANT
    if not isinstance(expression, list) or len(expression) < 2 or expression[0] not in [*"+-*"]:
        raise ValueError(f"{shown(expression)} is not supported in a float32 term; use +, - and *")
    scope.spend(len(expression))
    parts = [_operand(part, scope) for part in expression[1:]]
    if expression[0] == "*":
        return functools.reduce(lambda left, right: _product(left, right, scope), parts)
    if expression[0] == "+":
        return _sum(parts, scope)
    # The standard takes the sum of all but the first operand away from the first.
    weight, variable = _sum(parts[1:] or parts, scope)
    return _sum([parts[0], (-weight, variable)], scope) if parts[1:] else (-weight, variable)


def _sum(parts: list[_Operand], scope: Scope) -> _Operand:
    if len(parts) == 1:
        return parts[0]
    if all(variable is CONSTANT for _, variable in parts):
        weights = (weight for weight, _ in parts)
        return functools.reduce(lambda left, right: _rounded(left + right), weights), CONSTANT
    return Fraction(1), scope.derive(Total(tuple(parts)))


def _product(left: _Operand, right: _Operand, scope: Scope) -> _Operand:
    (one, first), (other, second) = _stored(left, scope), _stored(right, scope)
    if first is not None and second is not None:
        return one * other, scope.derive(Product(*sorted((first, second))))
    return _rounded(one * other), second if first is None else first


def solved(left: Expression, right: Expression, strict: bool, scope: Scope) -> Bound | None:
    """The bound that says left < right (or <=), if they name one input, once, in steps of two.

    Each rounded step is monotone, so the values that satisfy it are a run, found by bisection.
    """
    words = [*_leaves(left), *_leaves(right)]
    names = [word for word in words if word is not None and word[0].isalpha()]
    if None in words or len(names) != 1 or (variable := scope.variable(names[0])) >= 0:
        return None

    def sides(rank: int) -> tuple[np.float32, np.float32]:
        return _value(left, _at(rank)), _value(right, _at(rank))

    def holds(rank: int) -> bool:
        return bool((operator.lt if strict else operator.le)(*sides(rank)))

    with np.errstate(all="ignore"):
        rises = holds(_LAST)
        # With finite constants, which is so if all is finite at 0, a NaN shows at an end.
        tame = np.isfinite(sides(0)).all() and not np.isnan([sides(-_LAST), sides(_LAST)]).any()
        if holds(-_LAST) == rises or not tame:
            return None
        ranks = range(-_LAST, _LAST + 1)
        first = ranks[bisect.bisect(ranks, False, key=lambda rank: holds(rank) == rises)]
    return Bound(~variable, rises, float(_at(first - (not rises))).as_integer_ratio(), False)


def _leaves(expression: Expression) -> Iterator[str | None]:
    """With None for whatever is no step on one or two operands."""
    if isinstance(expression, str):
        yield expression
    elif isinstance(expression, list) and len(expression) in (2, 3) and expression[0] in [*"+-*"]:
        for part in expression[1:]:
            yield from _leaves(part)
    else:
        yield None


def _at(rank: int) -> np.float32:
    return np.float32(np.copysign(np.int32(abs(rank)).view(np.float32), np.float32(rank)))


def _value(expression: Expression, x: np.float32) -> np.float32:
    if isinstance(expression, str):
        return x if expression[0].isalpha() else np.float32(operator.truediv(*constant(expression)))
    assert isinstance(expression, list)
    first, *second = (_value(part, x) for part in expression[1:])
    if not second:
        return -first if expression[0] == "-" else first
    return np.float32(_OPERATIONS[str(expression[0])](first, *second))
