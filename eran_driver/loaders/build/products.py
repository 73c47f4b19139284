"""Products of two values that both depend on the input."""

from math import prod

import numpy as np

from elina_ext import graph
from elina_ext.graph import Indices
from eran_driver.loaders import limits
from eran_driver.loaders.build.tensor import Order, Tensor, in_order, order_like, packed, sparse
from eran_driver.loaders.limits import Unsupported


def same(a: Tensor, b: Tensor) -> bool:
    """Whether they are the same neurons in the same places, once broadcast."""
    if (a.node, a.tail) != (b.node, b.tail):
        return False
    return bool(np.equal(a.index, b.index).all())


def applied(x: Tensor, name: str) -> Tensor:
    """A function without parameters, taken once for each neuron, however often x repeats it."""
    neurons, places = np.unique(x.index, return_inverse=True)
    distinct = packed(x if len(neurons) == x.size else x.moved(lambda _: neurons))
    node = x.draft.append(graph.Activation(distinct.source, name), distinct.grid)
    if len(neurons) == x.size:
        return Tensor(x.draft, node, distinct.index)
    return Tensor(x.draft, node, distinct.index[places].reshape(x.shape))


def product(a: Tensor, b: Tensor) -> Tensor:
    """Element by element."""
    shape = np.broadcast_shapes(a.shape, b.shape)
    a, b = a.broadcast_to(shape), b.broadcast_to(shape)
    if same(a, b):
        return applied(a, "Square")
    order = order_like(max(a, b, key=lambda x: (x.grid[:2] != (1, 1), x.whole)), shape)
    left, right = (order.flat(x.index)[:, None, None] for x in (a, b))
    return _node(a, b, left, right, order)


def matrix_product(a: Tensor, b: Tensor) -> Tensor:
    """As numpy.matmul."""
    if a.ndim == 1:
        found = matrix_product(a[None], b)
        return found[..., 0, :] if b.ndim > 1 else found[0]
    if b.ndim == 1:
        return matrix_product(a, b[:, None])[..., 0]
    (rows, inner), columns = a.shape[-2:], b.shape[-1]
    if inner != b.shape[-2]:
        raise Unsupported(f"its factors have the shapes {list(a.shape)} and {list(b.shape)}")
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    order = in_order((*stack, rows, columns))
    limits.require(order.index.size * inner, limits.WEIGHTS, "terms in one product")
    if not order.index.size * inner:
        raise Unsupported("its result is empty")
    left, right = (
        np.broadcast_to(x.index, (*stack, *x.shape[-2:])).reshape(prod(stack), *x.shape[-2:])
        for x in (a, b)
    )
    if a.source == b.source and rows == columns == 1 and np.array_equal(left[:, 0], right[..., 0]):
        return _sums_of_squares(Tensor(a.draft, a.source, left[:, 0]), order)
    return _node(a, b, left, right, order)


def _sums_of_squares(rows: Tensor, order: Order) -> Tensor:
    squares = applied(rows, "Square")
    return sparse(squares, order, squares.index.reshape(*order.index.shape, -1))


def _node(a: Tensor, b: Tensor, left: Indices, right: Indices, order: Order) -> Tensor:
    node = graph.Product(
        left=a.source, right=b.source, left_entries=left, right_entries=right, grid=order.grid
    )
    return Tensor(a.draft, a.draft.append(node, order.grid, left.size + right.size), order.index)
