"""The digits that a float loses of a quotient or a root, to enclose a point of a deep network."""

import dataclasses
import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from elina_ext import graph
from eran_driver.loaders.build.rounding import Constant, Rounded, rounded
from eran_driver.loaders.build.tensor import Order, Tensor

_MOST_VALUES = 1 << 13
"""Each takes exact arithmetic. A scale usually has one for each channel."""
_ROOT_BITS = 256


def root(square: Fraction) -> Fraction:
    """To within 2**-255 of itself."""
    top, bottom = square.as_integer_ratio()
    return Fraction(math.isqrt(top * bottom << 2 * _ROOT_BITS), bottom << _ROOT_BITS)


def with_tails(
    x: Tensor, stored: Rounded, true: Callable[..., Fraction], *operands: Constant
) -> Tensor:
    """x, whose new node scales each element by `stored`, which stands for true(*operands)."""
    node, parts = x.draft.nodes[x.node], [rounded(part) for part in operands]
    assert isinstance(node, graph.Sparse)
    sizes = np.abs(stored.values)
    ordinary = stored.values.size <= _MOST_VALUES and ((sizes == 0) | (sizes > 2.0**-900)).all()
    if not (stored.error and ordinary) or any(part.error for part in parts):
        return x
    each = np.broadcast(stored.values, *(part.values for part in parts))
    tails = [float(true(*map(Fraction, given)) - Fraction(value)) for value, *given in each]
    weights = Order(x.index, x.grid).flat(np.reshape(tails, each.shape))
    if len(weights) == len(node.weights):
        x.draft.nodes[x.node] = dataclasses.replace(node, weight_tails=weights)
    return x
