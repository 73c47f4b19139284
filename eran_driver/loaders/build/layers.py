"""Matrix products and reductions."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Literal

import numpy as np

from elina_ext import graph
from elina_ext.graph import Indices
from eran_driver.loaders import limits
from eran_driver.loaders.build import rounding
from eran_driver.loaders.build.products import matrix_product, product
from eran_driver.loaders.build.rounding import Constant, rounded
from eran_driver.loaders.build.tensor import (
    ABSENT,
    Order,
    Tensor,
    Value,
    in_order,
    order_like,
    packed,
    pattern,
    sparse,
)
from eran_driver.loaders.limits import Unsupported

_LEAST_SPARSE_WEIGHTS, _COLUMNS_AN_ENTRY = 2**14, 16
"""A matrix this large is stored sparse if each row has so many columns for each entry in use."""


def dense(x: Tensor, weights: Constant, bias: Constant | None = None) -> Tensor:
    """weights[outputs, inputs] applied along the last axis of x, plus a bias that broadcasts."""
    offsets = None if bias is None else rounded(bias)
    if (entries := _few_entries(x, weights)) is not None:
        return sparse(x, in_order((*x.shape[:-1], len(entries[0]))), *entries, offsets)
    matrix = rounded(weights)
    if len(matrix.shape) != 2 or matrix.shape[1:] != x.shape[-1:]:
        raise Unsupported(
            f"weights of shape {list(matrix.shape)} do not fit an input of shape {list(x.shape)}"
        )
    outputs, inputs = matrix.shape
    shape = (*x.shape[:-1], outputs)
    if x.size != inputs:
        limits.require(x.size * outputs, limits.LINKS, "links in one layer")
        reads = np.broadcast_to(x.index[..., None, :], (*shape, inputs))
        return sparse(x, order_like(x, shape), reads, matrix, offsets)
    x, order = packed(x), in_order(shape)
    node = graph.Dense(
        source=x.source,
        weights=matrix.values.take(np.argsort(x.index, axis=None), axis=1),
        **order.affine(matrix, offsets),
    )
    return Tensor(x.draft, x.draft.append(node, order.grid, outputs * inputs), order.index)


def _few_entries(x: Tensor, weights: Constant) -> tuple[Indices, rounding.Rounded] | None:
    """What each row reads of a vector, and its weights, if the matrix is nearly all zeros."""
    known = weights if isinstance(weights, rounding.Rounded) else None
    values = np.asarray(weights if known is None else known.values)
    if known is not None and known.drift is not None:  # A runtime's zeros may not be zero.
        return None
    if not values.shape[1:] == x.shape[-1:] == (x.size,):
        return None
    used = values != 0
    if used.size < max(_LEAST_SPARSE_WEIGHTS, _COLUMNS_AN_ENTRY * int(np.count_nonzero(used))):
        return None
    layout: Literal["C", "F"] = "F" if used.flags.f_contiguous else "C"
    rows, columns = np.unravel_index(np.flatnonzero(used.ravel(layout)), used.shape, layout)
    counts = np.bincount(rows, minlength=len(used))
    if (most := counts.max(initial=1)) * _COLUMNS_AN_ENTRY > x.size:
        return None
    present = np.arange(most) < counts[:, None]
    places = np.zeros(present.shape, np.intp)
    places[present] = columns[np.argsort(rows, kind="stable")]
    kept = rounded(np.take_along_axis(values, places, axis=1))
    reads = np.where(present, x.index.ravel()[places], ABSENT)
    return reads, kept if known is None else replace(known, values=kept.values)


def matmul(a: Value, b: Value) -> Tensor:
    """As numpy.matmul."""
    if isinstance(a, Tensor):
        if isinstance(b, Tensor):
            return matrix_product(a, b)
        if isinstance(b, np.ndarray) and b.ndim == 2:
            return dense(a, b.T)
        return _times(a, rounded(b))
    assert isinstance(b, Tensor)
    matrix = rounded(a)
    found = _times(b.moved(_flipped), matrix.moved(_flipped))
    return found.moved(_flipped) if b.ndim > 1 and len(matrix.shape) > 1 else found


def _flipped(array: np.ndarray) -> np.ndarray:
    return array.swapaxes(-1, -2) if array.ndim > 1 else array


def _times(x: Tensor, matrix: rounding.Rounded) -> Tensor:
    if len(matrix.shape) == 1:
        return dense(x, matrix.moved(lambda values: values[None]))[..., 0]
    if len(matrix.shape) == 2:
        return dense(x, matrix.moved(np.transpose))
    if x.ndim == 1:
        return _times(x[None], matrix)[..., 0, :]
    *stack, inputs, outputs = matrix.shape
    x = x.broadcast_to((*np.broadcast_shapes(x.shape[:-2], tuple(stack)), *x.shape[-2:]))
    if prod(stack) == 1 or x.shape[-1] != inputs:
        return dense(x, matrix.moved(lambda values: values[(0,) * len(stack)].T))
    shape = (*x.shape[:-1], outputs)
    reads = np.broadcast_to(x.index[..., None, :], (*shape, inputs))
    weights = matrix.moved(lambda values: _flipped(values)[..., None, :, :])
    return sparse(x, in_order(shape), reads, weights)


def reduction(x: Tensor, axes: Sequence[int], keep: bool) -> tuple[Order, Indices]:
    """The order of the result, and the neurons behind each of its elements."""
    moved = np.moveaxis(x.index, axes, range(-len(axes), 0))
    gone = {axis % x.ndim for axis in axes}
    kept = tuple(1 if axis in gone else size for axis, size in enumerate(x.shape))
    shape = kept if keep else moved.shape[: x.ndim - len(axes)]
    order = order_like(x, kept)
    if x.size == 0:
        raise Unsupported("it reduces an empty tensor")
    return Order(order.index.reshape(shape), order.grid), moved.reshape(*shape, -1)


def reduce_sum(x: Tensor, axes: Sequence[int], keep: bool = False) -> Tensor:
    return sparse(x, *reduction(x, axes, keep))


def reduce_mean(x: Tensor, axes: Sequence[int], keep: bool = False) -> Tensor:
    order, reads = reduction(x, axes, keep)
    return sparse(x, order, reads, rounding.reciprocal(reads.shape[-1]))


def reduce_product(x: Tensor, axes: Sequence[int], keep: bool = False) -> Tensor:
    """Of three factors or more, a runtime may multiply any first, and so has no bound."""
    rows = x.moved(lambda _: reduction(x, axes, keep)[1])
    factors = [rows[..., at] for at in range(rows.shape[-1])]
    x.draft.erratic |= len(factors) > 2
    while len(factors) > 1:
        factors = [*factors[2:], product(factors[0], factors[1])]
    return factors[0]


def reduce_max(x: Tensor, axes: Sequence[int], keep: bool = False) -> Tensor:
    return greatest(x, *reduction(x, axes, keep))


def greatest(x: Tensor, order: Order, reads: Indices) -> Tensor:
    """Each element is the greatest of the neurons reads[*shape, terms] of x."""
    starts, columns, present = pattern(order, reads)
    if not present.any(axis=1).all():
        raise Unsupported("a window lies wholly in the padding")
    node = graph.Max(source=x.source, grid=order.grid, starts=starts, columns=columns)
    return Tensor(x.draft, x.draft.append(node, order.grid, len(columns)), order.index)
