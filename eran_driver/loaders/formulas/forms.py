"""The activations that a formula may turn out to be. A match is exact, constants included."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from elina_ext.graph import Spelling
from eran_driver.loaders import build
from eran_driver.loaders.build import Tensor
from eran_driver.loaders.build.elementwise import blurred
from eran_driver.loaders.formulas.algebra import (
    ONE,
    ZERO,
    Expansion,
    Foreign,
    Formula,
    Polynomial,
    X,
    call,
)

_HALF, _UNIT = Fraction(1, 2), Fraction(1)
_SPARE_GAIN = 8.0
"""The engine leaves this much room in every layer for a scale at either end (domains/enclose.c)."""


@dataclass(frozen=True)
class Match:
    """scale * name(stretch * x; parameters), where `name` may be off by `slack`."""

    name: str
    parameters: tuple[float, ...] = ()
    scale: Fraction = _UNIT
    stretch: Fraction = _UNIT
    slack: float = 0.0

    def built_on(self, x: Tensor, spelling: Spelling, gains: tuple[float, float]) -> Tensor:
        """`gains` are those of the scales that the file begins and ends the formula with."""
        x = _scaled(_exposed(x, gains[0]), self.stretch)
        x = build.activation(x, self.name, *self.parameters, spelling=spelling)
        return _exposed(_scaled(blurred(x, self.slack) if self.slack else x, self.scale), gains[1])


def _exposed(x: Tensor, gain: float) -> Tensor:
    return build.amplified(x, gain) if gain > _SPARE_GAIN else x


def _scaled(x: Tensor, factor: Fraction) -> Tensor:
    if factor == 1:
        return x
    error = 0.0 if float(factor) == factor else build.NEAREST
    return build.multiply(x, build.Rounded(np.array(float(factor)), error))


def recognise(formula: Formula, base: Tensor, recipes: Mapping[Tensor, Formula]) -> Match | None:
    """The activation of `base` that the formula is, if any."""
    whole, *sides = (Expansion(base, recipes, side) for side in (None, -1, 0, 1))
    readings: tuple[Callable[[], Match], ...] = (
        lambda: _smooth(whole(formula)),
        lambda: _two_sided(*(side(formula) for side in sides)),
        lambda: _cut_softplus(formula, whole),
    )
    for reading in readings:
        with contextlib.suppress(Foreign, OverflowError):
            match = reading()
            if all(2.0**-500 < abs(factor) < 2.0**500 for factor in (match.scale, match.stretch)):
                return match
    return None


def _exact(*numbers: Fraction) -> tuple[float, ...]:
    if any(float(number) != number for number in numbers):
        raise Foreign
    return tuple(map(float, numbers))


def near(number: Fraction | float, wanted: float) -> bool:
    """Whether a constant is `wanted` as closely as the engine requires."""
    return math.isclose(number, wanted, rel_tol=1.2e-4)


def _smooth(p: Polynomial) -> Match:
    """p is a multiple of an activation, which the one function in it gives away."""
    for atom in p.atoms():
        if atom.argument is None:
            continue
        inner = call(atom.name, atom.argument)
        for form, match in _candidates(atom.name, atom.argument, inner):
            term = Polynomial(frozenset([next(iter(form.terms))]))
            multiple = p.share(term) / form.share(term)
            if multiple and p == form * multiple:
                return dataclasses.replace(match, scale=match.scale * multiple)
    raise Foreign


def _candidates(name: str, q: Polynomial, inner: Polynomial) -> Iterator[tuple[Polynomial, Match]]:
    """The activations that contain `inner`, which is name(q), each with its polynomial."""
    slope, cubic, offset = q.share(X), q.share(X * X * X), q.share(ONE)
    linear = slope != 0 and q == X * slope
    gelu = X * (ONE + inner) * _HALF
    if name == "Erf" and linear and near(slope, math.sqrt(0.5)):
        if float(slope) == slope:
            yield gelu, Match("GeluErfScaled", _exact(slope))
        else:
            yield gelu, Match("GeluErfDivided", _exact(1 / slope))
    elif name == "Tanh" and q == call("Softplus", X):
        yield X * inner, Match("Mish")
    elif name == "Tanh" and q == X * slope + X * X * X * cubic:
        if near(slope, math.sqrt(2 / math.pi)) and near(cubic / slope, 0.044715):
            yield gelu, _tanh_gelu(slope, cubic / slope)
    elif name in ("Sigmoid", "Softplus") and linear:
        yield inner, Match(name, stretch=slope)
        if name == "Sigmoid":
            yield X * inner, Match("Silu", scale=1 / slope, stretch=slope)
    elif name == "Unit" and slope > 0 and q == X * slope + ONE * offset:
        if (slope, offset) == (Fraction(1, 6), _HALF):
            yield X * inner, Match("HardSwish")
        else:
            yield X * inner, Match("HardSwishScaled", _exact(slope, offset))


def _tanh_gelu(a: Fraction, b: Fraction) -> Match:
    """Rounding a and b to float64 moves the value by under 0.35 |da| + 1.2 |db| (gelu_tanh.c)."""
    exact = float(a) == a and float(b) == b
    return Match("GeluTanhScaled", (float(a), float(b)), slack=0.0 if exact else 2.0**-53)


def _two_sided(below: Polynomial, at_zero: Polynomial, above: Polynomial) -> Match:
    """A line above zero, and a line or an exponential below it."""
    gamma = above.share(X)
    if not gamma or above != X * gamma or at_zero != ZERO:
        raise Foreign
    if below == ZERO:
        return Match("Relu", scale=gamma)
    if below == X * below.share(X):
        return Match("LeakyRelu", _exact(below.share(X) / gamma), gamma)
    depth = -below.share(ONE)
    alpha = depth / gamma
    for rate in (_UNIT, 1 / alpha) if alpha > 0 else ():
        if below == (call("Exp", X * rate) + ONE * -1) * depth:
            return Match("Elu" if rate == 1 else "Celu", _exact(alpha), gamma)
    raise Foreign


def _cut_softplus(formula: Formula, expand: Expansion) -> Match:
    """PyTorch's Softplus, which is x itself once beta * x is past a threshold t.

    There it differs from the smooth one by log(1 + exp(-beta * x)) / beta <= exp(-t) / beta.
    """
    if formula.operator != "Where":
        raise Foreign
    condition, line, curve = formula.operands
    excess = expand.excess(condition)
    beta, threshold = excess.share(X), -excess.share(ONE)
    if beta <= 0 or threshold < 10 or excess != X * beta + ONE * -threshold:
        raise Foreign
    if expand(line) != X or expand(curve) != call("Softplus", X * beta) * (1 / beta):
        raise Foreign
    slack = 1.001 * math.exp(-min(float(threshold), 100.0))
    return Match("Softplus", scale=1 / beta, stretch=beta, slack=slack)
