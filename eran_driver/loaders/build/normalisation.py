"""Division by a deviation or a length. docs/operators.md argues the ranges and the allowances."""

import dataclasses
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from elina_ext import graph
from eran_driver.loaders.build import rounding
from eran_driver.loaders.build.elementwise import add, multiply
from eran_driver.loaders.build.layers import reduction
from eran_driver.loaders.build.nonlinear import NO_BOUND, activation
from eran_driver.loaders.build.rounding import Constant, Rounded
from eran_driver.loaders.build.tensor import Tensor, limited, sparse
from eran_driver.loaders.cells import UNIT
from eran_driver.loaders.limits import Unsupported

_VARIANCE_ROUNDINGS = 12
"""For each member: any runtime's variance is within so many roundings of the mean square."""
_LARGEST_SUM = 2.0**120
"""Of squares, well short of float32's overflow."""


def normalise(x: Tensor, axes: Sequence[int], epsilon: Constant, *, centre: bool = True) -> Tensor:
    """d / sqrt(mean(d * d) + epsilon) over the axes, where d is x less its mean, or x itself."""
    offset = _offset(epsilon)
    count = math.prod(x.shape[axis] for axis in axes)
    share = _VARIANCE_ROUNDINGS * (count + 8) * UNIT if centre else 0.0
    if centre:
        negated_mean = _mean(x, axes, -1.0, share / _VARIANCE_ROUNDINGS)
        x = add(x, negated_mean)
    variance = _mean(multiply(x, x), axes, 1.0, share, offset)
    if centre:
        # Zero, but for a runtime that takes the variance as mean(x * x) - mean(x) ** 2.
        spelling = graph.Spelling(-math.inf, _LARGEST_SUM / count, 0, share)
        squared = multiply(negated_mean, negated_mean)
        lost = activation(
            squared, "Clip", 0.0, 0.0, spelling=spelling if share < 0.25 else NO_BOUND
        )
        variance = add(variance, lost)
    inverse = activation(limited(variance, _least(offset), math.inf), "Pow", -0.5)
    reach = _root_above(count - centre)
    return limited(multiply(x, inverse), -reach, reach)


def unit_length(
    x: Tensor, axes: Sequence[int], least_square: float = 0.0, epsilon: Constant = 0.0
) -> Tensor:
    """x / sqrt(max(sum(x * x) + epsilon, least_square)) over the axes."""
    offset = _offset(epsilon)
    squares = multiply(x, x)
    total = sparse(squares, *reduction(squares, axes, True), bias=offset)
    total = limited(total, _least(offset), math.inf)
    if least_square > 0:
        total = activation(total, "Clip", least_square, math.inf)
    return limited(multiply(x, activation(total, "Pow", -0.5)), -1.0, 1.0)


def _offset(epsilon: Constant) -> Rounded:
    found = rounding.rounded(epsilon).moved(lambda values: values.reshape(()))
    if found.values < 0:
        raise Unsupported("its epsilon is negative")
    return found


def _least(offset: Rounded) -> float:
    return max(math.nextafter(float(offset.values - offset.distances()), 0.0), 0.0)


def _mean(
    x: Tensor, axes: Sequence[int], sign: float, drift: float, bias: Rounded | None = None
) -> Tensor:
    """sign * mean + bias. A runtime's terms may be off by a further share `drift`."""
    order, reads = reduction(x, axes, True)
    found = sparse(x, order, reads, rounding.reciprocal(sign * reads.shape[-1]), bias)
    node = x.draft.nodes[found.node]
    assert isinstance(node, graph.Sparse)
    drifting = dataclasses.replace(node.drift, relative=drift)
    x.draft.nodes[found.node] = dataclasses.replace(node, drift=drifting)
    return found


def _root_above(count: int) -> float:
    root = float(np.sqrt(count))
    return root if Fraction(root) ** 2 >= count else math.nextafter(root, math.inf)
