"""Whole numbers that depend on the input, and what they select."""

from collections.abc import Sequence

import numpy as np

from eran_driver.loaders.build import rounding
from eran_driver.loaders.build.elementwise import add, multiply, shape_of, subtract
from eran_driver.loaders.build.functions import greater
from eran_driver.loaders.build.layers import greatest, matmul, reduce_sum
from eran_driver.loaders.build.nonlinear import activation
from eran_driver.loaders.build.tensor import ABSENT, Tensor, Value, in_order


def within(x: Tensor, least: float, most: float) -> Tensor:
    """A whole x, with the network undefined where it leaves this range."""
    name, x.draft.name = x.draft.name, f"{x.draft.name}, from {least:.0f} to {most:.0f}"
    found = activation(x, "Within", least - 0.5, most + 0.5)
    x.draft.name = name
    return found


def is_zero(x: Tensor) -> Tensor:
    """For a whole x. Rounding it first removes any error that the bounds have charged."""
    return activation(activation(x, "Round"), "IsZero")


def one_hot(x: Tensor, values: Sequence[int]) -> Tensor:
    """Along a new last axis, whether a whole x has each of these values."""
    return is_zero(subtract(x[..., None], np.array(values, np.float64)))


def from_front(x: Tensor, length: int) -> Tensor:
    """A place on an axis, where a negative one counts from the end."""
    return add(x, multiply(greater(-0.5, x), float(length)))


def take(table: Value, places: Tensor, axis: int) -> Tensor:
    """As numpy.take."""
    shape = shape_of(table)
    length = shape[axis]
    chosen = one_hot(from_front(within(places, -length, length - 1), length), range(length))
    table = table if isinstance(table, Tensor) else rounding.rounded(table)
    rows = table.moved(lambda array: np.moveaxis(array, axis, 0).reshape(length, -1))
    found = matmul(chosen.reshape(-1, length), rows).reshape(-1, *shape[:axis], *shape[axis + 1 :])
    result = (*shape[:axis], *places.shape, *shape[axis + 1 :])
    return found.moved(lambda index: np.moveaxis(index, 0, axis).reshape(result))


def argmax(x: Tensor, axis: int, *, last: bool = False) -> Tensor:
    """The place of the greatest: it counts the cuts of the axis behind which that lies."""
    rows = x.moved(lambda index: np.moveaxis(index, axis, -1)[..., None, :])
    length = rows.shape[-1]
    if length == 1:
        return multiply(rows[..., 0, 0], 0.0)
    order = in_order((*rows.shape[:-2], length - 1))
    rows = rows.broadcast_to((*order.index.shape, length))
    before = np.tri(length - 1, length, dtype=bool)
    front, back = (
        greatest(rows, order, np.where(m, rows.index, ABSENT)) for m in (before, ~before)
    )
    return reduce_sum(greater(back, front, or_equal=last), [-1])
