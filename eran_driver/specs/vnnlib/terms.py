"""Linear terms over the declared variables, in exact arithmetic. Faults raise ValueError."""

from fractions import Fraction

from eran_driver.specs.numbers import ratio
from eran_driver.specs.vnnlib.scope import Scope
from eran_driver.specs.vnnlib.syntax import Expression, shown

MAX_BITS = 10_000

CONSTANT = ""
Linear = dict[str, Fraction]
"""The weight of each variable, by name; the constant is under CONSTANT."""


def linear(term: Expression, scope: Scope) -> Linear:
    if isinstance(term, str):
        if term in scope.inputs or term in scope.outputs:
            return {term: Fraction(1)}
        if term[0].isalpha():
            raise ValueError(f"{shown(term)} is not declared; use (declare-const X_0 Real) first")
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
    if len(varying) > 1 or (term[0] == "/" and varying not in ([], [0])):
        raise ValueError(f"{shown(term)} is not linear; multiply or divide by constants only")
    kept = parts.pop(varying[0] if varying else 0)
    factor = Fraction(1)
    for part in parts:
        factor = _checked(factor * part.get(CONSTANT, 0), scope)
    if term[0] == "/" and not factor:
        raise ValueError("divides by zero")
    return combined([(1 / factor if term[0] == "/" else factor, kept)], scope)


def combined(
    parts: list[tuple[Fraction, Linear]] | list[tuple[int, Linear]], scope: Scope
) -> Linear:
    """The sum of factor * term over the parts, with no zero weight."""
    total: Linear = {}
    for factor, part in parts:
        for name, weight in part.items():
            total[name] = _checked(total.get(name, 0) + factor * weight, scope)
    return {name: weight for name, weight in total.items() if weight}


def _checked(value: Fraction, scope: Scope) -> Fraction:
    bits = max(value.numerator.bit_length(), value.denominator.bit_length())
    if bits > MAX_BITS:
        raise ValueError(f"a constant grows past the limit of {MAX_BITS:,} bits; simplify it")
    scope.spend(2 + bits // 64)
    return value
