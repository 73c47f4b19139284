"""Shaped views of flat nodes, and the growing list of nodes behind them."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np

from elina_ext import graph
from elina_ext.graph import Grid, Indices
from eran_driver.loaders import limits
from eran_driver.loaders.build.rounding import Constant, Rounded
from eran_driver.loaders.limits import Unsupported
from eran_driver.model import Layout
from eran_driver.softmax import gather, inner_softmax_nodes
from eran_driver.tail import Tail

Shape = tuple[int, ...]
ABSENT = -1
"""In an array of neurons, a place that reads none."""


class Draft:
    """A network under construction."""

    def __init__(self, input_shape: Shape) -> None:
        self.input_shape = input_shape
        self.name = ""
        """The name that new nodes get."""
        self.nodes: list[graph.Node] = []
        self.names: list[str] = []
        self.grids: list[Grid] = []
        self.origins: dict[int, Indices] = {}
        """For nodes that only move or rescale the input: the input behind each neuron."""
        self.arithmetic: dict[int, Literal["shift", "scale"]] = {}
        """The nodes that stand for one operation with a constant."""
        self.joins: dict[int, tuple[Indices, Indices]] = {}
        """For nodes that only join others: the node and the neuron that each neuron copies."""
        self.image: tuple[Layout, int] | None = None
        """The layout and channels of the input, once a window has shown them."""
        self.erratic = False
        """Whether runtimes may differ on the network's very structure, as on an index."""
        self._tails: dict[Tail, int] = {}
        self._neurons = self._weights = 0

    def append(self, node: graph.Node, grid: Grid, weights: int = 0) -> int:
        if prod(grid) == 0:
            raise Unsupported("its result is empty")
        self._neurons += prod(grid)
        self._weights += weights
        limits.require(self._neurons, limits.NETWORK_NEURONS, "neurons")
        limits.require(self._weights, limits.WEIGHTS, "weights")
        limits.require(len(self.nodes) + 1, limits.NODES, "nodes")
        self.nodes.append(node)
        self.names.append(self.name or getattr(node, "name", type(node).__name__))
        self.grids.append(grid)
        return len(self.nodes) - 1

    def extend(self, nodes: Sequence[graph.Node]) -> int:
        """Appends nodes that were made for the next positions, and returns that of the last."""
        for node in nodes:
            grid = getattr(node, "grid", None) or self.grids[node.sources[0]]
            self.append(node, grid, len(getattr(node, "columns", ())))
        return len(self.nodes) - 1

    def after_tail(self, logits: int, tail: Tail) -> int:
        """The node that has, in the place of each logit, its value after the tail."""
        if tail not in self._tails:
            name, self.name = self.name, tail.label
            bias = getattr(self.nodes[logits], "bias", None)
            last = self.extend(inner_softmax_nodes(len(self.nodes), logits, tail, bias))
            if not counts_up(tail.groups):
                back = gather(last, np.argsort(tail.groups, axis=None)[:, None])
                last = self.extend([dataclasses.replace(back, grid=self.grids[logits])])
            self._tails[tail], self.name = last, name
        return self._tails[tail]

    def regrid(self, position: int, grid: Grid) -> None:
        """Tells a flat node, and the neuron-by-neuron nodes before it, that they are an image."""
        while self.grids[position][:2] == (1, 1):
            node = self.nodes[position]
            if isinstance(node, graph.Input | graph.Sparse):
                self.nodes[position] = dataclasses.replace(node, grid=grid)
            elif not isinstance(node, graph.Activation):
                return
            self.grids[position] = grid
            if isinstance(node, graph.Input) or grid[:2] == (1, 1):
                return
            if isinstance(node, graph.Sparse) and not self.is_diagonal(node):
                return
            position = node.source

    def is_diagonal(self, node: graph.Sparse) -> bool:
        return (
            len(node.starts) - 1 == prod(self.grids[node.source])
            and counts_up(node.starts)
            and counts_up(node.columns)
        )


@dataclass(frozen=True, eq=False)
class Tensor:
    """A tensor that depends on the input: each element is one neuron of one node."""

    draft: Draft
    node: int
    index: Indices
    tail: Tail | None = None
    """A softmax that has been applied to the node's neurons."""

    @property
    def shape(self) -> Shape:
        return self.index.shape

    @property
    def ndim(self) -> int:
        return self.index.ndim

    @property
    def size(self) -> int:
        return self.index.size

    @property
    def source(self) -> int:
        """The node, for a layer to read."""
        return self.node if self.tail is None else self.draft.after_tail(self.node, self.tail)

    def settled(self) -> "Tensor":
        """The same values, with any tail as nodes."""
        return self if self.tail is None else Tensor(self.draft, self.source, self.index)

    @property
    def grid(self) -> Grid:
        return self.draft.grids[self.node]

    @property
    def whole(self) -> bool:
        """Whether it holds each neuron of its node exactly once."""
        return self.size == prod(self.grid) and bool(np.bincount(self.index.ravel()).max() == 1)

    def moved(self, move: Callable[[Indices], Any]) -> "Tensor":
        """After any numpy operation that only moves, drops or repeats elements."""
        index = np.asarray(move(self.index))
        if self.node in self.draft.joins and self.tail is None and 0 < index.size < prod(self.grid):
            nodes, neurons = (np.asarray(part[index]) for part in self.draft.joins[self.node])
            if nodes.min() == nodes.max() != ABSENT:  # A piece of one part needs no joining.
                return Tensor(self.draft, int(nodes.min()), neurons)
        return dataclasses.replace(self, index=index)

    def reshape(self, *shape: int) -> "Tensor":
        return self.moved(lambda index: index.reshape(shape))

    def transpose(self, *axes: int) -> "Tensor":
        return self.moved(lambda index: index.transpose(axes))

    def broadcast_to(self, shape: Sequence[int]) -> "Tensor":
        limits.require(prod(shape), limits.LAYER_NEURONS, "neurons in one layer")
        return self.moved(lambda index: np.broadcast_to(index, shape))

    def __getitem__(self, key: Any) -> "Tensor":
        return self.moved(lambda index: index[key])


Value = Tensor | Constant


@dataclass(frozen=True, eq=False)
class Order:
    """Where each element of a result goes in its new node."""

    index: Indices
    grid: Grid

    def flat(self, values: Any, *trailing: int) -> Any:
        """values[*shape, *trailing], or what broadcasts to that, by neuron."""
        spread = np.broadcast_to(values, self.index.shape + trailing)
        found = np.empty((self.index.size, *trailing), spread.dtype)
        found[self.index] = spread
        return found

    def affine(self, weights: Rounded, bias: Rounded | None) -> dict[str, Any]:
        """The fields of `graph.Affine`, but for its source."""
        drift = weights.weight_drift()
        if bias is None:
            return {"weight_error": weights.error, "drift": drift}
        strays = None if bias.drift is None else self.flat(bias.drift)
        return {
            "weight_error": weights.error,
            "bias": self.flat(bias.values),
            "bias_error": self.flat(bias.distances()) if bias.error else None,
            "drift": dataclasses.replace(drift, bias=strays, gain=max(drift.gain, bias.gain)),
        }


def start(shape: Sequence[int]) -> Tensor:
    """The input of a new network. A leading axis of 1 is the batch."""
    shape = tuple(map(int, shape))
    if min(shape, default=1) < 1:
        raise Unsupported(f"its input has the empty shape {list(shape)}")
    order = in_order(shape)
    draft = Draft(shape[1:] if len(shape) > 1 and shape[0] == 1 else shape)
    draft.append(graph.Input(order.grid), order.grid)
    draft.origins[0] = order.index.ravel()
    return Tensor(draft, 0, order.index)


def counts_up(index: Indices) -> bool:
    return np.array_equal(index.ravel(), np.arange(index.size))


def in_order(shape: Shape, grid: Grid | None = None) -> Order:
    """Row-major order."""
    limits.require(prod(shape), limits.LAYER_NEURONS, "neurons in one layer")
    return Order(np.arange(prod(shape)).reshape(shape), grid or (1, 1, prod(shape)))


def order_like(x: Tensor, shape: Shape) -> Order:
    """An order for a result with the axes of `x`, which keeps it an image if `x` is one."""
    if shape == x.shape and x.whole:
        return Order(x.index, x.grid)
    if x.grid[:2] == (1, 1) or x.size == 0:
        return in_order(shape)
    roles = []  # for each axis, which of height, width and channels it walks along
    for axis, length in enumerate(x.shape):
        line = np.moveaxis(x.index, axis, -1)[(0,) * (x.ndim - 1)]
        changes = np.ptp(np.unravel_index(line, x.grid), axis=1) > 0
        roles.append(int(changes.argmax()) if length > 1 and changes.sum() == 1 else 2)
    axes = np.argsort(roles, kind="stable")
    height, width, channels = (
        prod(length for length, its in zip(shape, roles, strict=True) if its == role)
        for role in range(3)
    )
    index = in_order(tuple(shape[axis] for axis in axes)).index
    return Order(index.transpose(np.argsort(axes)), (height, width, channels))


def pattern(order: Order, reads: Indices) -> tuple[Indices, Indices, Any]:
    """Compressed rows for reads[*shape, terms], and the mask of the terms that are present."""
    limits.require(reads.size, limits.LINKS, "links in one layer")
    columns = order.flat(reads, reads.shape[-1])
    present = columns != ABSENT
    return np.concatenate(([0], present.sum(axis=1).cumsum())), columns[present], present


def sparse(
    x: Tensor,
    order: Order,
    reads: Indices,
    weights: Rounded | None = None,
    bias: Rounded | None = None,
) -> Tensor:
    """Each element is its bias plus the sum of weights * neurons reads[*shape, terms] of x."""
    starts, columns, present = pattern(order, reads)
    weights = weights or Rounded(np.ones(()))
    node = graph.Sparse(
        source=x.source,
        grid=order.grid,
        starts=starts,
        columns=columns,
        weights=order.flat(weights.values, reads.shape[-1])[present],
        **order.affine(weights, bias),
    )
    draft = x.draft
    position = draft.append(node, order.grid, len(columns))
    if x.source in draft.origins and reads.shape[-1] == 1:
        draft.origins[position] = np.full(len(present), ABSENT)
        draft.origins[position][present[:, 0]] = draft.origins[x.node][columns]
    return Tensor(draft, position, order.index)


def limited(x: Tensor, low: float, high: float) -> Tensor:
    """Vouches that in exact arithmetic no neuron of the node of x leaves this range."""
    x.draft.nodes[x.source] = dataclasses.replace(x.draft.nodes[x.source], limits=(low, high))
    return x


def arranged(x: Tensor, order: Order) -> Tensor:
    """The same tensor, on a node that holds just its elements, in this order."""
    if x.size == prod(x.grid) and np.array_equal(x.index, order.index):
        return x
    return sparse(x, order, x.index[..., None])


def packed(x: Tensor) -> Tensor:
    """The same tensor, on a node that holds each of its elements once."""
    return arranged(x, order_like(x, x.shape))
