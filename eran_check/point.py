"""Confirms a counterexample, by enclosing the network at one point in rational numbers."""

from fractions import Fraction
from typing import Any

import numpy as np
from gmpy2 import mpq

from eran_check.errors import Refused
from eran_check.functions import DOWN, enclose
from eran_check.graph import ROUNDING, STEEPEST, Function, Linear, Network, Node, Unary
from eran_check.query import Ball, Case

_exact = np.frompyfunc(lambda x: mpq(*Fraction(x).as_integer_ratio()), 1, 1)
_of_floats = np.frompyfunc(mpq, 1, 1)


def confirm(network: Network, case: Case, point: Any) -> None:
    """Raises `Refused` unless the input of the region that is nearest the point is a violation."""
    if len(point) != network.nodes[0].size:
        raise Refused(f"the counterexample has {len(point)} inputs")
    outer, inner = ([_exact(np.array(e, object)) for e in box] for box in (case.outer, case.inner))
    # Where the inner ends cross, some point between the outer ones is in the region.
    crossed, moved = inner[0] > inner[1], np.clip(_exact(point.astype(object)), *inner)
    lower, upper = np.where(crossed, outer[0], moved), np.where(crossed, outer[1], moved)
    if case.ball and not _inside(case.ball, lower, upper):
        raise Refused("the counterexample lies outside the ball")

    known: dict[Node, Any] = {network.nodes[0]: ((lower + upper) / 2, (upper - lower) / 2)}
    for node in network.nodes[1:]:
        known[node] = _step(node, known)
    for violation in case.violations:
        middle, radius = _step(network.conditions(violation), known)
        ends = zip(violation, middle - radius, strict=True)
        if all(least > 0 if condition.strict else least >= 0 for condition, least in ends):
            return
    raise Refused("the counterexample is not shown to violate the property")


def _inside(ball: Ball, lower: Any, upper: Any) -> bool:
    low, high, radius = (_exact(np.array(end, object)) for end in (*ball.centre, ball.radius[0]))
    # An input whose radius is 0 is its centre, which its box holds.
    free = _exact(np.array(ball.radius[1], object)) > 0
    if not (radius[free] > 0).all():
        return False
    distances = np.maximum(upper - low, high - lower)[free] / radius[free]
    return bool((distances**ball.norm).sum() <= 1)


def _step(node: Node, known: dict[Node, Any]) -> tuple[Any, Any]:
    """A middle and a radius for each neuron."""
    if isinstance(node, Unary):
        pairs = [_function(node.function, *x) for x in zip(*known[node.source], strict=True)]
        middle, radius = np.array(pairs, object).T
        return middle, radius
    assert isinstance(node, Linear)
    doubt, middle = mpq(2 * ROUNDING * node.rounded), _of_floats(node.bias)
    radius = abs(middle) * doubt
    for source, columns, weights in node.terms:
        (x, spread), exact = known[source], _of_floats(weights)
        middle = middle + (exact * x[columns]).sum(axis=1)
        radius = radius + (abs(exact) * (spread + (abs(x) + spread) * doubt)[columns]).sum(axis=1)
    return middle, radius


def _function(function: Function, middle: Any, radius: Any) -> tuple[Any, Any]:
    if function.name == "Relu":
        lower, upper = max(middle - radius, mpq(0)), max(middle + radius, mpq(0))
        return (lower + upper) / 2, (upper - lower) / 2
    if abs(middle) > 1 << 24:
        raise Refused("a neuron is too large at the counterexample")
    near = DOWN.add(DOWN.sqrt(0), middle)
    # Rounding to a grid keeps the fractions short.
    ends = (DOWN.mul_2exp(end, 128) for end in enclose(function, near))
    lower, upper = (mpq(int(end), 1 << 128) for end in ends)
    moved = STEEPEST * (radius + abs(middle - mpq(near)))
    return (lower + upper) / 2, (upper - lower) / 2 + moved + mpq(1, 1 << 128)
