"""Terms over the declared variables, in exact arithmetic. Faults raise ValueError."""

from fractions import Fraction

from eran_driver.specs.derived import Product, Total
from eran_driver.specs.numbers import ratio
from eran_driver.specs.vnnlib.scope import Scope
from eran_driver.specs.vnnlib.syntax import Expression, shown

MAX_BITS = 10_000

CONSTANT = None
Linear = dict[int | None, Fraction]
"""The weight of each variable; the constant is under CONSTANT."""


def linear(term: Expression, scope: Scope) -> Linear:
    """A product of variables becomes a variable of its own."""
    if isinstance(term, str):
        if term[0].isalpha():
            return {scope.variable(term): Fraction(1)}
        return {CONSTANT: Fraction(*ratio(term))}
    if not isinstance(term, list) or len(term) < 2 or term[0] not in ("+", "-", "*", "/"):
        raise ValueError(f"{shown(term)} is not supported in a term; use +, -, * and /")
    parts = [linear(part, scope) for part in term[1:]]
    if term[0] == "+":
        return combined([(1, part) for part in parts], scope)
    if term[0] == "-":
        first = [(1, parts.pop(0))] if len(parts) > 1 else []
        return combined(first + [(-1, part) for part in parts], scope)

    varying = [place for place, part in enumerate(parts) if part.keys() - {CONSTANT}]
    if term[0] == "/" and varying not in ([], [0]):
        raise ValueError(f"{shown(term)} divides by a variable; multiply both sides by it instead")
    kept, *others = (parts[place] for place in varying or [0])
    for other in others:
        kept = _product(kept, other, scope)
    factor = Fraction(1)
    for place in sorted(set(range(len(parts))).difference(varying or [0])):
        factor = _checked(factor * parts[place].get(CONSTANT, 0), scope)
    if term[0] == "/" and not factor:
        raise ValueError("divides by zero")
    return combined([(1 / factor if term[0] == "/" else factor, kept)], scope)


def _product(left: Linear, right: Linear, scope: Scope) -> Linear:
    weight, variables = Fraction(1), []
    for side in (left, right):
        (variable, own), *others = side.items()
        if others or variable is None:
            terms = tuple((own, variable) for variable, own in side.items())
            variable, own = scope.derive(Total(terms)), Fraction(1)
        weight = _checked(weight * own, scope)
        variables.append(variable)
    return {scope.derive(Product(*sorted(variables))): weight}


def combined(
    parts: list[tuple[Fraction, Linear]] | list[tuple[int, Linear]], scope: Scope
) -> Linear:
    """The sum of factor * term over the parts, with no zero weight."""
    total: Linear = {}
    for factor, part in parts:
        for variable, weight in part.items():
            total[variable] = _checked(total.get(variable, 0) + factor * weight, scope)
    return {variable: weight for variable, weight in total.items() if weight}


def _checked(value: Fraction, scope: Scope) -> Fraction:
    bits = max(value.numerator.bit_length(), value.denominator.bit_length())
    if bits > MAX_BITS:
        raise ValueError(f"a constant grows past the limit of {MAX_BITS:,} bits; simplify it")
    scope.spend(2 + bits // 64)
    return value
