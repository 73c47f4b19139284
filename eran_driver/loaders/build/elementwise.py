"""Operations element by element, with numpy's broadcasting, and those that only place elements."""

import dataclasses
from collections.abc import Sequence
from math import prod
from typing import Any, Literal, TypeGuard

import numpy as np

from elina_ext import graph
from elina_ext.graph import Indices
from eran_driver.loaders import limits
from eran_driver.loaders.build import rounding
from eran_driver.loaders.build.products import applied, product
from eran_driver.loaders.build.rounding import Constant, Rounded, rounded
from eran_driver.loaders.build.tails import root, with_tails
from eran_driver.loaders.build.tensor import (
    ABSENT,
    Order,
    Shape,
    Tensor,
    Value,
    arranged,
    in_order,
    order_like,
    packed,
    sparse,
)
from eran_driver.loaders.limits import Unsupported
from eran_driver.softmax import masked_softmax_nodes
from eran_driver.tail import Tail

_JOINED_AT_ONCE = 6
"""Each part takes two nodes of the result's size, so more parts than this are joined by halves."""


def shape_of(value: Value) -> Shape:
    return value.shape if isinstance(value, Tensor | Rounded) else np.shape(value)


def _tensor_first(a: Value, b: Value) -> tuple[Tensor, Value]:
    """The operands of a commutative operation, the first broadcast to the result's shape."""
    shape = np.broadcast_shapes(shape_of(a), shape_of(b))
    if isinstance(a, Tensor):
        return a.broadcast_to(shape), b
    assert isinstance(b, Tensor)
    return b.broadcast_to(shape), a


def _affine(x: Tensor, scale: Rounded | None, shift: Rounded | None) -> Tensor:
    weights = scale and scale.moved(lambda values: values[..., None])
    return sparse(x, order_like(x, x.shape), x.index[..., None], weights, shift)


def _marked(x: Tensor, kind: Literal["shift", "scale"]) -> Tensor:
    x.draft.arithmetic[x.node] = kind
    return x


def add(a: Value, b: Value) -> Tensor:
    x, other = _tensor_first(a, b)
    if not isinstance(other, Tensor):
        return _marked(_affine(x, None, rounded(other)), "shift")
    other = other.broadcast_to(x.shape)
    # The order of an image, if there is one, so that patches survive.
    lead = max(x, other, key=lambda part: (part.grid[:2] != (1, 1), part.whole))
    order = order_like(lead, x.shape)
    return _sum([arranged(x, order), arranged(other, order)], order)


def _sum(terms: list[Tensor], order: Order) -> Tensor:
    draft, node = terms[0].draft, terms[0].source
    for term in terms[1:]:
        node = draft.append(graph.Sum(node, term.source), order.grid)
    return Tensor(draft, node, order.index)


def negate(x: Tensor) -> Tensor:
    return multiply(x, -1.0)


def subtract(a: Value, b: Value) -> Tensor:
    return add(a, negate(b) if isinstance(b, Tensor) else rounded(b).moved(np.negative))


def multiply(a: Value, b: Value) -> Tensor:
    x, other = _tensor_first(a, b)
    if isinstance(other, Tensor):
        return product(x, other)
    return _marked(_affine(x, rounded(other), None), "scale")


def divide(a: Value, b: Value) -> Tensor:
    if isinstance(b, Tensor):
        inverse = applied(b, "Reciprocal")
        is_one = not isinstance(a, Tensor | Rounded) and np.ndim(a) == 0 and a == 1
        return inverse if is_one else multiply(a, inverse)
    inverses = rounding.reciprocal(b)
    return with_tails(multiply(a, inverses), inverses, lambda divisor: 1 / divisor, b)


def batch_norm(
    x: Tensor, scale: Constant, shift: Constant, mean: Constant, variance: Constant, epsilon: float
) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon) * scale + shift; the constants broadcast to x."""
    deviation = rounding.square_root(rounding.total(variance, epsilon))
    centred = _affine(x, None, rounded(mean).moved(np.negative))
    gains = rounding.product(scale, rounding.reciprocal(deviation))
    scaled = _affine(centred, gains, rounded(shift))
    return with_tails(scaled, gains, lambda s, v, e: s / root(v + e), scale, variance, epsilon)


def constant(beside: Tensor, values: Constant) -> Tensor:
    """A constant as neurons of the network that `beside` belongs to."""
    bias = rounded(values)
    return sparse(beside, in_order(bias.shape), np.empty((*bias.shape, 0), np.intp), bias=bias)


def blurred(x: Tensor, slack: Any, drift: Any = None) -> Tensor:
    """Stands for any values within `slack` of x. A runtime's may be further by `drift`."""
    x = _affine(x, None, None)
    node, order = x.draft.nodes[x.node], Order(x.index, x.grid)
    assert isinstance(node, graph.Sparse)
    x.draft.nodes[x.node] = dataclasses.replace(
        node,
        bias=np.zeros(x.size),
        bias_error=order.flat(slack),
        drift=graph.Drift(bias=None if drift is None else order.flat(drift)),
    )
    return x


def amplified(x: Tensor, gain: float = 1.0) -> Tensor:
    """x itself, which a runtime rounds, and may meanwhile scale up or down by `gain`."""
    return _affine(x, Rounded(np.ones(()), gain=gain), None)


def concat(parts: Sequence[Value], axis: int) -> Tensor:
    """Joins tensors and constants along an axis."""
    tensors = [part for part in parts if _has_neurons(part)]
    if not tensors:
        raise Unsupported("its result does not depend on the input")
    total = sum(int(np.prod(shape_of(part))) for part in parts)
    limits.require(total, limits.LAYER_NEURONS, "neurons in one layer")

    def reads(node: int) -> Any:
        blocks = [
            part.index
            if isinstance(part, Tensor) and part.source == node
            else np.full(shape_of(part), ABSENT)
            for part in parts
        ]
        return np.concatenate(blocks, axis)

    by_node = {part.source: part for part in tensors}
    if len(by_node) > _JOINED_AT_ONCE:
        half = [at for at, part in enumerate(parts) if _has_neurons(part)][len(tensors) // 2]
        return concat([concat(parts[:half], axis), concat(parts[half:], axis)], axis)
    first = reads(tensors[0].source)
    if (first != ABSENT).all():
        return dataclasses.replace(tensors[0], index=first)
    bias = None
    if not all(isinstance(part, Tensor) for part in parts):
        fixed = [rounded(np.zeros(p.shape) if isinstance(p, Tensor) else p) for p in parts]
        bias = rounding.joined(fixed, axis)
    order = order_like(tensors[0], first.shape)
    terms = [
        sparse(part, order, reads(node)[..., None], bias=bias if place == 0 else None)
        for place, (node, part) in enumerate(by_node.items())
    ]
    joined = _sum(terms, order)
    nodes, neurons = (np.concatenate(side, axis) for side in zip(*map(_copied, parts), strict=True))
    joined.draft.joins[joined.node] = order.flat(nodes), order.flat(neurons)
    return joined


def _has_neurons(part: Value) -> TypeGuard[Tensor]:
    return isinstance(part, Tensor) and part.size > 0


def _copied(part: Value) -> tuple[Indices, Indices]:
    """The node and the neuron behind each element, looking through earlier joins."""
    if not isinstance(part, Tensor):
        return np.full(shape_of(part), ABSENT), np.full(shape_of(part), ABSENT)
    if part.source in part.draft.joins:
        nodes, neurons = part.draft.joins[part.source]
        return nodes[part.index], neurons[part.index]
    return np.full(part.shape, part.source), part.index


Padding = Literal["constant", "reflect", "symmetric", "edge", "wrap"]


def framed(index: Indices, widths: Sequence[tuple[int, int]], mode: Padding) -> Indices:
    """As numpy.pad, where a negative width crops first. A constant fill is `ABSENT`."""
    pairs = list(zip(index.shape, widths, strict=True))
    if any(size + min(a, 0) + min(b, 0) < 0 < max(a, b) for size, (a, b) in pairs):
        raise Unsupported("it crops more than a whole axis, and pads its other end")
    index = index[tuple(slice(max(-a, 0), max(size - max(-b, 0), 0)) for size, (a, b) in pairs)]
    grown = [(max(before, 0), max(after, 0)) for before, after in widths]
    if not any(map(any, grown)):
        return index
    if mode == "constant":
        return np.pad(index, grown, constant_values=ABSENT)
    return np.pad(index, grown, mode)


def pad(
    x: Tensor, widths: Sequence[tuple[int, int]], mode: Padding = "constant", value: Constant = 0.0
) -> Tensor:
    """`widths` has (before, after) for each axis. A negative width crops."""
    pairs = zip(x.shape, widths, strict=True)
    grown = prod(size + max(a, 0) + max(b, 0) for size, (a, b) in pairs)
    limits.require(grown, limits.LAYER_NEURONS, "neurons in one layer")
    reads = framed(x.index, widths, mode)
    if not (reads == ABSENT).any():
        return dataclasses.replace(x, index=reads)
    order = order_like(x, reads.shape)
    fill = rounded(value).moved(lambda values: np.where(reads == ABSENT, values, 0.0))
    zeros = fill.drift is None and not fill.values.any()
    return sparse(x, order, reads[..., None], bias=None if zeros else fill)


def softmax(x: Tensor, axis: int = -1, *, log: bool = False) -> Tensor:
    """It stays a tail, apart from the nodes, for as long as only moves follow it."""
    x = packed(x)
    groups = np.moveaxis(x.index, axis, -1).reshape(-1, x.shape[axis])
    tail = Tail("LogSoftmax" if log else "Softmax", groups, label=x.draft.name)
    return Tensor(x.draft, x.source, x.index, tail)


def masked_softmax(x: Tensor, kept: Any, axis: int = -1) -> Tensor:
    """The softmax of x, with minus infinity wherever `kept` is false."""
    x = x.settled().broadcast_to(np.broadcast_shapes(x.shape, np.shape(kept)))
    groups, kept = (np.moveaxis(a, axis, -1) for a in np.broadcast_arrays(x.index, kept))
    if not kept.any(axis=-1).all():
        raise Unsupported("its mask hides a whole row, whose softmax is then undefined")
    rows, members = in_order(groups.shape).index, groups.shape[-1]
    flat = groups.reshape(-1, members), kept.reshape(-1, members)
    last = x.draft.extend(masked_softmax_nodes(len(x.draft.nodes), x.source, *flat))
    return Tensor(x.draft, last, np.moveaxis(rows, -1, axis))
