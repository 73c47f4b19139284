"""A network on one box, without the neurons that hardly vary there.

Each such neuron that is still read becomes a constant whose error covers its bounds, so a poor
choice only costs tightness. docs/specifications.md has the argument.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from elina_ext import graph
from elina_ext.core import Analysis, Options
from elina_ext.graph import Floats, Indices
from eran_driver.model import Model

_FIXED_SHARE = 2.0**-30
"""A neuron is constant if its bounds are closer than this share of their size. A decimal's two
floats stay so close through several layers, and a float32 could not tell them apart."""
_FLUSHED = 2.0**-1000
"""Covers a difference that the caller's thread flushes to zero."""


class Folded(NamedTuple):
    model: Model
    """It has no runtime, and encloses the original on the box in exact arithmetic only."""
    inputs: Indices
    """Which of the original's inputs it keeps."""


def varies(lower: Floats, upper: Floats) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return ~(upper - lower <= _FIXED_SHARE * np.minimum(np.abs(lower), np.abs(upper)))


def can_fold(model: Model) -> bool:
    plain = graph.Input | graph.Dense | graph.Sparse | graph.Sum | graph.Activation
    return not model.as_written and all(
        isinstance(node, plain)
        or (isinstance(node, graph.Product) and node.left_entries.shape[1:] == (1, 1))
        for node in model.nodes
    )


def folded(model: Model, lower: Floats, upper: Floats) -> Folded | None:
    """For a model that `can_fold`. None if no output varies, or a node may be undefined."""
    found = Analysis(model.network, lower, upper, Options(method="interval", precision="float64"))
    if not np.isfinite(found.bounds()).all():
        return None
    last = len(model.nodes) - 1
    wanted = {last: np.ones(model.outputs, bool)}
    ends, kept, reads = {}, {}, {}
    for at in range(last, -1, -1):
        if at not in wanted:
            continue
        ends[at] = found.bounds(at)
        if (own := np.flatnonzero(wanted[at] & varies(*ends[at]))).size:
            kept[at], reads[at] = own, _read_by(model.nodes[at], own)
            if not all(neurons.size for neurons in reads[at]):
                return None  # Only the error of a bias varies here.
            for source, neurons in zip(model.nodes[at].sources, reads[at], strict=True):
                wanted.setdefault(source, np.zeros(model.sizes[source], bool))[neurons] = True
    if 0 not in kept:
        return None
    draft = _Draft(model, ends, kept)
    for at in sorted(kept)[1:]:
        draft.add(at, reads[at])
    draft.pick(last, np.arange(model.outputs))
    nodes, names, shape = tuple(draft.nodes), tuple(draft.names), kept[0].shape
    return Folded(Model(nodes=nodes, names=names, input_shape=shape, tail=model.tail), kept[0])


def _terms(node: graph.Sparse, rows: Indices) -> tuple[Indices, Indices]:
    """The starts of these rows by themselves, and the places of their terms in the node."""
    lengths = node.starts[rows + 1] - node.starts[rows]
    starts = np.append(0, lengths.cumsum())
    return starts, np.arange(starts[-1]) + (node.starts[rows] - starts[:-1]).repeat(lengths)


def _read_by(node: graph.Node, own: Indices) -> list[Indices]:
    """For each source, the neuron that each term of these neurons reads."""
    if isinstance(node, graph.Sparse):
        return [node.columns[_terms(node, own)[1]]]
    if isinstance(node, graph.Dense):
        return [np.arange(node.weights.shape[1])]
    if isinstance(node, graph.Product):
        rows = own // node.right_entries.shape[2]
        return [node.left_entries.ravel()[rows], node.right_entries.ravel()[own]]
    return [own for _ in node.sources]


class _Draft:
    def __init__(
        self, model: Model, ends: dict[int, tuple[Floats, Floats]], kept: dict[int, Indices]
    ) -> None:
        self._model, self._ends, self._kept = model, ends, kept
        self._places = {0: 0}
        self.nodes: list[graph.Node] = [graph.Input((1, 1, len(kept[0])))]
        self.names = [model.names[0]]

    def _append(self, node: graph.Node, original: int) -> int:
        self.nodes.append(node)
        self.names.append(self._model.names[original])
        return len(self.nodes) - 1

    def pick(self, at: int, neurons: Indices) -> int:
        """The place of a node that has these neurons of an original one."""
        kept = self._kept.get(at, neurons[:0])
        if np.array_equal(kept, neurons):
            return self._places[at]
        slots = np.full(self._model.sizes[at], -1)
        slots[kept] = np.arange(len(kept))
        live = slots[neurons] >= 0
        lower, upper = (np.where(live, 0.0, end[neurons]) for end in self._ends[at])
        # Bits are compared, since the caller's thread may read a subnormal as zero.
        low, high = lower.view(np.uint64), upper.view(np.uint64)
        exact = (low == high) | ((low | high) << np.uint64(1) == 0)
        node = graph.Sparse(
            source=self._places.get(at, 0),
            grid=(1, 1, len(neurons)),
            starts=np.append(0, live.cumsum()),
            columns=slots[neurons[live]],
            weights=np.ones(live.sum()),
            bias=lower,
            bias_error=np.where(exact, 0.0, np.nextafter(upper - lower + _FLUSHED, np.inf)),
        )
        return self._append(node, at)

    def add(self, at: int, reads: list[Indices]) -> None:
        node, own = self._model.nodes[at], self._kept[at]
        if isinstance(node, graph.Dense | graph.Sparse):
            self._places[at] = self._append(self._affine(node, own, reads[0]), at)
            return
        sources = zip(node.READS, node.sources, reads, strict=True)
        changes: dict[str, Any] = {name: self.pick(source, read) for name, source, read in sources}
        if isinstance(node, graph.Product):
            each = np.arange(len(own)).reshape(-1, 1, 1)
            changes |= {"left_entries": each, "right_entries": each, "grid": (1, 1, len(own))}
        elif isinstance(node, graph.Activation) and np.ndim(node.parameters) == 2:
            changes["parameters"] = np.asarray(node.parameters)[own]
        self._places[at] = self._append(replace(node, **changes), at)

    def _affine(self, node: graph.Dense | graph.Sparse, own: Indices, read: Indices) -> graph.Node:
        used = np.zeros(self._model.sizes[node.source], bool)
        used[read] = True
        common: dict[str, Any] = {
            "source": self.pick(node.source, np.flatnonzero(used)),
            "bias": None if node.bias is None else node.bias[own],
            "bias_error": None if node.bias_error is None else node.bias_error[own],
            "weight_error": node.weight_error,
            "limits": node.limits,
        }
        if isinstance(node, graph.Dense):
            return graph.Dense(weights=node.weights[own], **common)
        (starts, terms), columns = _terms(node, own), (used.cumsum() - 1)[read]
        weights, width = node.weights[terms], int(used.sum())
        full = width > 1 and (np.diff(starts) == width).all()
        if full and (columns.reshape(-1, width) == np.arange(width)).all():
            return graph.Dense(weights=weights.reshape(-1, width), **common)
        grid = 1, 1, len(own)
        return graph.Sparse(grid=grid, starts=starts, columns=columns, weights=weights, **common)
