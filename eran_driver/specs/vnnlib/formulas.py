"""Assertions, multiplied out into alternatives. Faults raise ValueError."""

import itertools
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from eran_driver.specs.atoms import Atom, atom
from eran_driver.specs.numbers import enclose, ratio
from eran_driver.specs.vnnlib.scope import Bound, Scope
from eran_driver.specs.vnnlib.syntax import Conjunction, Expression, Numbers, numbers, shown
from eran_driver.specs.vnnlib.terms import CONSTANT, combined, linear

MAX_ALTERNATIVES = 2_000_000

# Whether the left side is the greater, and whether strictly.
_ORDERS = {">=": (True, False), ">": (True, True), "<=": (False, False), "<": (False, True)}


_NO_CHOICE: list[Numbers] = [numbers()]


class Formula(NamedTuple):
    """All of `common` and all of one of the `alternatives`. They hold the numbers of literals."""

    common: Numbers
    alternatives: list[Numbers] = _NO_CHOICE


_TRUE, _FALSE = Formula(numbers()), Formula(numbers(), [])


def formula(expression: Expression, scope: Scope, holds: bool = True) -> Formula:
    """The condition that the expression holds or, if not `holds`, that it fails."""
    if isinstance(expression, Conjunction):
        assert holds, "the scanner finds these only where nothing negates them"
        return Formula(expression.literals)
    if expression in ("true", "false"):
        return _TRUE if (expression == "true") == holds else _FALSE
    if isinstance(expression, str) or not expression or not isinstance(expression[0], str):
        raise ValueError(f"expected a condition such as (<= X_0 0.5), found {shown(expression)}")
    head, parts = expression[0], expression[1:]
    if head in _ORDERS and len(parts) == 2:
        return _comparison(head, parts[0], parts[1], scope, holds)

    every, some = (all_of, any_of) if holds else (any_of, all_of)
    if head in ("and", "or") and parts:
        join = every if head == "and" else some
        return join([formula(part, scope, holds) for part in parts], scope)
    if head == "not" and len(parts) == 1:
        return formula(parts[0], scope, not holds)
    if head == "=>" and len(parts) > 1:
        premises = [formula(part, scope, not holds) for part in parts[:-1]]
        return some([*premises, formula(parts[-1], scope, holds)], scope)
    if (head in _ORDERS or head == "=") and len(parts) > 1:
        orders = ("<=", ">=") if head == "=" else (head,)
        links = itertools.product(orders, itertools.pairwise(parts))
        return every([_comparison(order, *pair, scope, holds) for order, pair in links], scope)
    raise ValueError(
        f"{shown(expression)} with {len(parts)} operands is not supported; "
        "a condition is made of and, or, not, =>, and the comparisons <= < >= > ="
    )


def joined(parts: Iterable[Numbers]) -> Numbers:
    return numbers(b"".join(parts))


def all_of(parts: list[Formula], scope: Scope) -> Formula:
    common = joined(part.common for part in parts)
    scope.spend(len(common))
    choices = [part.alternatives for part in parts if part.alternatives is not _NO_CHOICE]
    if not all(choices):
        return _FALSE
    if not choices:
        return Formula(common)
    count = 1
    for choice in choices:
        count = _within_limit(count * len(choice))
    lengths = (1 + sum(map(len, choice)) / len(choice) for choice in choices)
    scope.spend(math.ceil(count * sum(lengths)))
    if len(choices) == 1:
        return Formula(common, choices[0])
    return Formula(common, list(map(joined, itertools.product(*choices))))


def any_of(parts: list[Formula], scope: Scope) -> Formula:
    if len(parts) == 1:
        return parts[0]
    _within_limit(sum(len(part.alternatives) for part in parts))
    for common, alternatives in parts:
        scope.spend(sum(1 + len(common) + len(one) for one in alternatives))
    return Formula(
        numbers(), [common + one if one else common for common, some in parts for one in some]
    )


def _within_limit(count: int) -> int:
    if count > MAX_ALTERNATIVES:
        raise ValueError(
            f"multiplied out, the assertions are past the limit of {MAX_ALTERNATIVES:,} "
            "alternatives; split them into several files"
        )
    return count


def plain_literal(expression: Expression, scope: Scope, holds: bool = True) -> int | None:
    """The quick way for a variable beside a number, which is nearly all of any file."""
    if type(expression) is not list or len(expression) != 3:
        return None
    order, left, right = expression
    if not (type(order) is str and type(left) is str and type(right) is str):
        return None
    if order not in _ORDERS or right[0] not in "-.0123456789":
        return None
    greater, strict = _ORDERS[order]
    if not holds:
        greater, strict = not greater, not strict
    if left in scope.inputs:
        return scope.number(Bound(scope.inputs[left], greater, ratio(right), strict))
    if left not in scope.outputs:
        return None
    (top, bottom), sign = ratio(right), -1 if greater else 1
    terms = ((scope.outputs[left], float(sign)),)
    return scope.number(Atom(terms, enclose(-sign * top, bottom), not strict))


def _comparison(
    order: str, left: Expression, right: Expression, scope: Scope, holds: bool
) -> Formula:
    if (literal := plain_literal([order, left, right], scope, holds)) is not None:
        return Formula(numbers([literal]))
    greater, strict = _ORDERS[order]
    if not holds:
        greater, strict = not greater, not strict

    # The comparison says that `excess` is below zero, or at most zero.
    sign = -1 if greater else 1
    excess = combined([(sign, linear(left, scope)), (-sign, linear(right, scope))], scope)
    constant = excess.pop(CONSTANT, Fraction(0))
    if not excess:
        return _TRUE if constant < 0 or (constant == 0 and not strict) else _FALSE
    if all(name in scope.outputs for name in excess):
        weights = {scope.outputs[name]: weight for name, weight in excess.items()}
        return Formula(numbers([scope.number(atom(weights, constant, not strict))]))
    if len(excess) > 1:
        names = " and ".join(sorted(excess)[:: len(excess) - 1])
        if any(name in scope.outputs for name in excess):
            raise ValueError(
                f"a condition that mixes inputs and outputs ({names}) is not supported"
            )
        raise ValueError(
            f"a condition on several inputs ({names}) is not supported; the region must be a box, "
            "or a union of boxes"
        )
    ((name, weight),) = excess.items()
    end = (-constant / weight).as_integer_ratio()
    return Formula(numbers([scope.number(Bound(scope.inputs[name], weight < 0, end, strict))]))
