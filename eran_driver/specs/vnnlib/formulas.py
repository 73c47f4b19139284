"""Assertions, multiplied out into alternatives. Faults raise ValueError."""

import contextlib
import itertools
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from eran_driver.specs.atoms import Atom, atom
from eran_driver.specs.derived import Total
from eran_driver.specs.numbers import LARGEST, enclose, ratio
from eran_driver.specs.vnnlib import choices, single
from eran_driver.specs.vnnlib.scope import Bound, Cut, Scope
from eran_driver.specs.vnnlib.syntax import Conjunction, Expression, Numbers, numbers, shown
from eran_driver.specs.vnnlib.terms import CONSTANT, combined, linear

MAX_ALTERNATIVES = 2_000_000
_EXPANDED = 256
"""Disjunctions are multiplied out up to this many alternatives, which are the easier to decide."""
_LONG = 16
"""Past that, the two longest still are if one is longer than this, as boxes and rivals are."""

# Whether the left side is the greater, and whether strictly.
_ORDERS = {">=": (True, False), ">": (True, True), "<=": (False, False), "<": (False, True)}
EQUALS = ("=", "==")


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
    if head == "!=" and len(parts) == 2:
        return formula(["=", *parts], scope, not holds)
    if (head in _ORDERS or head in EQUALS) and len(parts) > 1:
        orders = ("<=", ">=") if head in EQUALS else (head,)
        links = itertools.product(orders, itertools.pairwise(parts))
        return every([_comparison(order, *pair, scope, holds) for order, pair in links], scope)
    raise ValueError(
        f"{shown(expression)} with {len(parts)} operands is not supported; "
        "a condition is made of and, or, not, =>, and the comparisons <= < >= > == !="
    )


def joined(parts: Iterable[Numbers]) -> Numbers:
    return numbers(b"".join(parts))


def all_of(parts: list[Formula], scope: Scope) -> Formula:
    common = joined(part.common for part in parts)
    scope.spend(len(common))
    kept = [part.alternatives for part in parts if part.alternatives is not _NO_CHOICE]
    if not all(kept):
        return _FALSE
    if len(kept) > 1 and _count(kept) > _EXPANDED:
        ranked = sorted(kept, key=len, reverse=True)
        longest = 0 if len(ranked[0]) <= _LONG else 1 + (_count(ranked[:2]) <= MAX_ALTERNATIVES)
        kept = ranked[:longest]
        common += joined(choices.folded(one, scope) for one in ranked[longest:])
    if not kept:
        return Formula(common)
    lengths = (1 + sum(map(len, choice)) / len(choice) for choice in kept)
    scope.spend(math.ceil(_count(kept) * sum(lengths)))
    if len(kept) == 1:
        return Formula(common, kept[0])
    return Formula(common, list(map(joined, itertools.product(*kept))))


def _count(disjunctions: list[list[Numbers]]) -> int:
    """The alternatives of their product, or some number past the limit."""
    count = 1
    for one in disjunctions:
        count = min(count * len(one), MAX_ALTERNATIVES + 1)
    return count


def any_of(parts: list[Formula], scope: Scope) -> Formula:
    if len(parts) == 1:
        return parts[0]
    if sum(len(part.alternatives) for part in parts) > MAX_ALTERNATIVES:
        raise ValueError(
            f"multiplied out, the assertions are past the limit of {MAX_ALTERNATIVES:,} "
            "alternatives; split them into several files"
        )
    for common, alternatives in parts:
        scope.spend(sum(1 + len(common) + len(one) for one in alternatives))
    return Formula(
        numbers(), [common + one if one else common for common, some in parts for one in some]
    )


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
    if (variable := scope.variables.get(left)) is None:
        return None
    value = single.constant(right) if scope.float32 else ratio(right)
    if variable < 0:
        return _bound(Bound(~variable, greater, value, strict), scope)
    (top, bottom), sign = value, -1 if greater else 1
    return scope.number(Atom(((variable, float(sign)),), enclose(-sign * top, bottom), not strict))


def _bound(bound: Bound, scope: Scope) -> int:
    if scope.float32 and bound.strict:
        bound = single.closed(bound)
    elif abs(bound.value[0]) >= LARGEST and abs(bound.value[0]) >= LARGEST * bound.value[1]:
        raise ValueError("the bound of this condition is too large for a 64-bit float")
    return scope.number(bound)


def _comparison(
    order: str, left: Expression, right: Expression, scope: Scope, holds: bool
) -> Formula:
    if (literal := plain_literal([order, left, right], scope, holds)) is not None:
        return Formula(numbers([literal]))
    greater, strict = _ORDERS[order]
    if not holds:
        greater, strict = not greater, not strict
    if greater:
        left, right = right, left
    if scope.float32 and (bound := single.solved(left, right, strict, scope)) is not None:
        return Formula(numbers([scope.number(bound)]))

    # The comparison says that `excess` is below zero, or at most zero.
    read = single.term if scope.float32 else linear
    excess = combined([(1, read(left, scope)), (-1, read(right, scope))], scope)
    constant = excess.get(CONSTANT, Fraction(0))
    weights = {variable: weight for variable, weight in excess.items() if variable is not None}
    if not weights:
        return _TRUE if constant < 0 or (constant == 0 and not strict) else _FALSE
    if max(weights) >= 0:
        literal = scope.number(_atom(weights, constant, not strict, scope))
    elif len(weights) > 1:
        terms = tuple(sorted((~variable, weight) for variable, weight in weights.items()))
        literal = scope.number(Cut(terms, -constant, strict))
    else:
        ((variable, weight),) = weights.items()
        end = (-constant / weight).as_integer_ratio()
        literal = _bound(Bound(~variable, weight < 0, end, strict), scope)
    return Formula(numbers([literal]))


def _atom(weights: dict[int, Fraction], offset: Fraction, strict: bool, scope: Scope) -> Atom:
    """What no row over the columns can say exactly gets a column of its own."""
    if min(weights) >= 0:
        with contextlib.suppress(ValueError):
            return atom(weights, offset, strict)
    terms = tuple((weight, variable) for variable, weight in sorted(weights.items()))
    return atom({scope.derive(Total(terms)): Fraction(1)}, offset, strict)
