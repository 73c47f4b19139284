"""Formulas as exact polynomials, in which the order and grouping of operands no longer show."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from math import inf, isfinite

import numpy as np

from eran_driver.loaders.build import Rounded, Tensor, Value

_STEPS = 200
_TERMS = 8
_VAGUE = 2.0**-21
"""A computed constant that may be this far from its exact value is part of no activation."""


@dataclass(frozen=True, eq=False)
class Formula:
    """An elementwise operator with its operands."""

    operator: str
    operands: tuple["Operand", ...]
    shape: tuple[int, ...]
    label: str
    depth: int
    name: str = ""
    """That of the nodes that are made for it."""


Operand = Value | Formula


class Foreign(Exception):
    """The formula is not a function of the chosen tensor that this algebra can write."""


@dataclass(frozen=True)
class Atom:
    """x itself, or a function of a polynomial."""

    name: str
    argument: "Polynomial | None" = None


Monomial = frozenset[tuple[Atom, int]]


@dataclass(frozen=True)
class Polynomial:
    terms: frozenset[tuple[Monomial, Fraction]]

    def __add__(self, other: "Polynomial") -> "Polynomial":
        if not self.atoms() and not other.atoms() and self.constant == -other.constant:
            return ZERO
        # Other like terms are not merged: that could hide a cancellation that a runtime suffers.
        terms = dict(self.terms) | dict(other.terms)
        if len(terms) < len(self.terms) + len(other.terms) or len(terms) > _TERMS:
            raise Foreign
        return Polynomial(frozenset(terms.items()))

    def __mul__(self, other: "Polynomial | Fraction | int") -> "Polynomial":
        if not isinstance(other, Polynomial):
            return self * number(other)
        found = ZERO
        for left, a in self.terms:
            for right, b in other.terms:
                powers = dict(left)
                for atom, power in right:
                    powers[atom] = powers.get(atom, 0) + power
                if sum(powers.values()) > _TERMS:
                    raise Foreign
                found += Polynomial(frozenset({(frozenset(powers.items()), a * b)}))
        return found

    def share(self, term: "Polynomial") -> Fraction:
        """The coefficient of a single term."""
        ((monomial, _),) = term.terms
        return dict(self.terms).get(monomial, Fraction(0))

    def atoms(self) -> set[Atom]:
        return {atom for monomial, _ in self.terms for atom, _ in monomial}

    @property
    def constant(self) -> Fraction:
        """Its value, which must not depend on x."""
        if self.atoms():
            raise Foreign
        return self.share(ONE)


def number(value: Fraction | float) -> Polynomial:
    return Polynomial(frozenset({(frozenset(), Fraction(value))} if value else ()))


def call(name: str, argument: Polynomial | None) -> Polynomial:
    return Polynomial(frozenset({(frozenset({(Atom(name, argument), 1)}), Fraction(1))}))


ZERO, ONE, X = number(0), number(1), call("x", None)


def scalar(operand: Operand) -> float:
    """The one value that fills a constant."""
    if isinstance(operand, Tensor | Formula):
        raise Foreign
    if isinstance(operand, Rounded) and operand.error > _VAGUE:
        raise Foreign
    values = np.ravel(operand.values if isinstance(operand, Rounded) else operand)
    if not len(values) or (values != values[0]).any():
        raise Foreign
    return float(values[0])


class Expansion:
    """Writes operands in terms of `base`. A `side` of -1, 0 or 1 assumes that sign for it."""

    def __init__(self, base: Tensor, recipes: Mapping[Tensor, Formula], side: int | None) -> None:
        self._base, self._recipes, self._side = base, recipes, side
        self._steps = 0

    def __call__(self, operand: Operand) -> Polynomial:
        self._steps += 1
        if operand is self._base:
            return ZERO if self._side == 0 else X
        if isinstance(operand, Tensor) and operand in self._recipes:
            operand = self._recipes[operand]
        if self._steps > _STEPS:
            raise Foreign
        if isinstance(operand, Formula):
            return self._operator(operand.operator, *operand.operands)
        if not isfinite(value := scalar(operand)):
            raise Foreign
        return number(value)

    def _operator(self, name: str, first: Operand, *rest: Operand) -> Polynomial:
        if name == "Where":
            return self(rest[0] if self(first).constant else rest[1])
        p = self(first)
        match name:
            case "Add":
                return p + self(rest[0])
            case "Sub":
                return p + self(rest[0]) * -1
            case "Mul":
                return p * self(rest[0])
            case "Div":
                return p * _reciprocal(self(rest[0]))
            case "Greater":
                return number(self._sign(p + self(rest[0]) * -1) > 0)
            case "GreaterOrEqual":
                return number(self._sign(p + self(rest[0]) * -1) >= 0)
            case "Not":
                return number(not p.constant)
            case "Identity" | "Narrow":
                return p
            case "Neg":
                return p * -1
            case "Pow" if scalar(rest[0]) in (1, 2, 3):
                return {1: p, 2: p * p, 3: p * p * p}[int(scalar(rest[0]))]
            case "Erf" | "Tanh":
                return _odd(name, p)
            case "Erfc":
                return ONE + _odd("Erf", p) * -1
            case "Exp":
                return _exp(p)
            case "Expm1":
                return _exp(p) + ONE * -1
            case "Sigmoid" | "Softplus":
                return call(name, p)
            case "Log" | "Log1p":
                return call("Softplus", _exponent(p if name == "Log" else ONE + p))
            case "Elu":
                return p if self._sign(p) > 0 else (_exp(p) + ONE * -1) * self(rest[0])
            case "HardSigmoid":
                return call("Unit", p * self(rest[0]) + self(rest[1]))
            case "Clip":
                return self._clip(p, scalar(rest[0]), scalar(rest[1]))
        raise Foreign

    def excess(self, condition: Operand) -> Polynomial:
        """What is positive where a comparison holds, and negative where it fails."""
        if not isinstance(condition, Formula) or not condition.operator.startswith("Greater"):
            raise Foreign
        return self._operator("Sub", *condition.operands)

    def _sign(self, p: Polynomial) -> int:
        slope = p.share(X)
        if self._side is None or p != X * slope:
            raise Foreign
        return self._side * ((slope > 0) - (slope < 0))

    def _clip(self, p: Polynomial, low: float, high: float) -> Polynomial:
        if (low, high) in ((0, inf), (-inf, 0)):
            return p if (self._sign(p) > 0) == (low == 0) else ZERO
        if low != 0 or not 0 < high < inf:
            raise Foreign
        return call("Unit", p * (1 / Fraction(high))) * Fraction(high)


def _exp(p: Polynomial) -> Polynomial:
    return ONE if p == ZERO else call("Exp", p)


def _odd(name: str, p: Polynomial) -> Polynomial:
    return call(name, p * -1) * -1 if p.share(X) < 0 else call(name, p)


def _exponent(p: Polynomial) -> Polynomial:
    """q, where p is 1 + exp(q)."""
    for atom in p.atoms():
        if atom.argument is not None and p == ONE + call("Exp", atom.argument):
            return atom.argument
    raise Foreign


def _reciprocal(p: Polynomial) -> Polynomial:
    if p.atoms() or p == ZERO:
        return call("Sigmoid", _exponent(p) * -1)
    return number(1 / p.constant)
