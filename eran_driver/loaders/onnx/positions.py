"""Operators that read or write elements at constant positions."""

from collections.abc import Sequence
from math import prod

import numpy as np

from elina_ext.graph import Indices
from eran_driver.loaders import build, limits
from eran_driver.loaders.build.tensor import ABSENT, order_like, sparse
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import folding, proto
from eran_driver.loaders.onnx.node import Fixed, Item, Node, Table

TABLE = Table()


def _numbered(shape: Sequence[int]) -> Indices:
    return np.arange(prod(shape)).reshape(shape)


def _picked(x: Fixed | build.Tensor, places: Indices) -> Fixed | build.Tensor:
    return x.moved(lambda array: array.ravel()[places])


def _summed(x: Fixed | build.Tensor, places: Indices) -> Item:
    """Each result adds up the elements places[*shape, terms] of x, flattened. Some are `ABSENT`."""
    if isinstance(x, build.Tensor):
        reads = np.where(places == ABSENT, ABSENT, x.index.ravel()[places])
        return sparse(x, order_like(x, places.shape[:-1]), reads)
    # The zero goes last, which is where the absent places point.
    pool = folding.joined([x.moved(np.ravel), Fixed(np.zeros(1, x.array.dtype))], 0)
    terms = pool.moved(lambda array: array[places])
    if places.shape[-1] == 1:
        return terms.moved(lambda array: array[..., 0])
    return folding.reduce(terms, "Sum", axis=-1)


def _along_axis(node: Node) -> Indices:
    """The places that the indices name, where each replaces one coordinate of its own."""
    indices, shape = node.fixed(1).array, node.shape()
    if indices.ndim != len(shape):
        raise Unsupported(f"indices of shape {list(indices.shape)} do not fit {list(shape)}")
    key: list[Indices] = list(np.indices(indices.shape, sparse=True))
    key[node.axis(0)] = indices
    return _numbered(shape)[tuple(key)]


def _by_rows(node: Node) -> Indices:
    """The places that the indices name, where each row holds the leading coordinates."""
    indices, shape, batch = node.fixed(1).array, node.shape(), node.get("batch_dims", 0)
    node.reserve((*indices.shape[:-1], *shape[batch + indices.shape[-1] :]))
    leading = np.indices(indices.shape[:-1], sparse=True)[:batch]
    return np.asarray(_numbered(shape)[(*leading, *np.moveaxis(indices, -1, 0))])


@TABLE.add("GatherElements", "axis")
@TABLE.add("GatherND", "batch_dims")
def _gather(node: Node) -> Item:
    node.reserve(node.shape(1))
    return _picked(node.item(), (_by_rows if node.operator == "GatherND" else _along_axis)(node))


@TABLE.add("Scatter ScatterElements", "axis reduction")
@TABLE.add("ScatterND", "reduction")
def _scatter(node: Node) -> Item:
    reduction = node.choice("reduction", "none", "add", "max", "min")
    targets = (_by_rows if node.operator == "ScatterND" else _along_axis)(node)
    if targets.shape != node.shape(2):
        raise Unsupported(f"updates of shape {list(node.shape(2))} do not fit its indices")
    if not targets.size:
        return node.item()
    places = _writers(targets.ravel(), prod(node.shape())).reshape(*node.shape(), -1)
    parts = [node.item(place).moved(np.ravel) for place in (0, 2)]
    if reduction == "none":
        if places.shape[-1] > 2:
            raise Unsupported("it writes one element twice, and the standard leaves the order open")
        # What is overwritten is left out, so that nothing need bound it.
        kept, last = places[..., 1] == ABSENT, places.max(axis=-1)
        parts[0] = _picked(parts[0], last[kept])
        ranks = np.cumsum(kept).reshape(kept.shape) - 1
        return _picked(_pooled(parts), np.where(kept, ranks, last - kept.size + kept.sum()))
    if reduction == "add":
        return _summed(_pooled(parts), places)
    rivals = _picked(_pooled(parts), np.where(places == ABSENT, places[..., :1], places))
    if isinstance(rivals, Fixed):
        return folding.reduce(rivals, reduction.title(), axis=-1)
    if reduction == "max":
        return build.reduce_max(rivals, [-1])
    return build.negate(build.reduce_max(build.negate(rivals), [-1]))


def _writers(targets: Indices, size: int) -> Indices:
    """For each of `size` elements: itself, then its updates, which are numbered from `size` on."""
    order = np.argsort(targets, kind="stable")
    turns = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
    limits.require(size * (int(turns.max()) + 2), limits.LINKS, "links in one layer")
    places = np.full((size, turns.max() + 2), ABSENT)
    places[:, 0] = np.arange(size)
    places[targets[order], turns + 1] = size + order
    return places


def _pooled(parts: Sequence[Fixed | build.Tensor]) -> Fixed | build.Tensor:
    parts = [part for part in parts if part.shape != (0,)]
    if len(fixed := [part for part in parts if isinstance(part, Fixed)]) == len(parts):
        return folding.joined(fixed, 0)
    return build.concat([p.for_layer() if isinstance(p, Fixed) else p for p in parts], 0)


@TABLE.add("CumSum", "exclusive reverse")
def _running_sum(node: Node) -> Item:
    shape, (axis,) = node.shape(), node.required(1)
    limits.require(prod(shape) * shape[axis], limits.LINKS, "links in one layer")
    summed = np.tri(shape[axis], k=-1 if node.get("exclusive", 0) else 0, dtype=bool)
    rows = np.moveaxis(_numbered(shape), axis, -1)[..., None, :]
    places = np.where(summed.T if node.get("reverse", 0) else summed, rows, ABSENT)
    return _summed(node.item(), np.moveaxis(places, -2, axis % len(shape)))


def banded(x: Fixed | build.Tensor, lowest: int, highest: int) -> Item:
    """Matrices with zeros outside these diagonals. The main one is 0, and those above positive."""
    rows, columns = np.indices(x.shape[-2:], sparse=True)
    kept = (lowest <= columns - rows) & (columns - rows <= highest)
    return _summed(x, np.where(kept, _numbered(x.shape), ABSENT)[..., None])


@TABLE.add("Trilu", "upper")
def _triangle(node: Node) -> Item:
    (diagonal,), far = node.integers(1) or [0], max(node.shape())
    return banded(node.item(), *((diagonal, far) if node.get("upper", 1) else (-far, diagonal)))


@TABLE.add("EyeLike", "dtype k")
def _eye(node: Node) -> Item:
    kind = proto.dtype(node.get("dtype")) if "dtype" in node.attributes else node.type()
    rows, columns = node.shape()
    return Fixed(np.eye(rows, columns, node.get("k", 0), kind))


@TABLE.add("ReverseSequence", "batch_axis time_axis")
def _reverse_sequences(node: Node) -> Item:
    axes = node.get("batch_axis", 1), node.get("time_axis", 0)
    places = _numbered(node.shape())
    for row, length in zip(np.moveaxis(places, axes, (0, 1)), node.required(1), strict=True):
        if not 0 <= length <= len(row):
            raise Unsupported(f"a length of {length} does not fit {len(row)} steps")
        row[:length] = row[:length][::-1].copy()
    return _picked(node.item(), places)
