"""The checker's graph as nodes of the engine, so that the engine's hints name the same neurons."""

from collections import Counter
from dataclasses import replace

import numpy as np

from elina_ext import graph
from elina_ext.graph import Indices
from eran_check.graph import ROUNDING, Linear, Network, Node, Term, Unary
from eran_check.reader import Convolution


class Translation:
    def __init__(self, network: Network) -> None:
        self.nodes: list[graph.Node] = [graph.Input((1, 1, network.nodes[0].size))]
        self.numbers: dict[int, Indices] = {}
        """For the source of each activation, in order: what a certificate calls its neurons."""
        self._places: dict[Node, int] = {network.nodes[0]: 0}
        self._grids = [(1, 1, network.nodes[0].size)]
        readers = Counter(source for node in network.nodes for source in node.sources)
        for node in network.nodes[1:]:
            if isinstance(node, Linear):
                self._places[node] = self._linear(node)
            elif isinstance(node, Unary):
                source = self._places[node.source]
                if readers[node.source] > 1:  # The record cannot tell two readers' rows apart.
                    source = self._gather(source, np.arange(node.size), self._grids[source])
                self.numbers[source] = node.numbers
                made = graph.Activation(source, node.function.name, node.function.parameters)
                self._places[node] = self._add(made, self._grids[source])
        if (network.outputs != np.arange(len(network.outputs))).any() or len(self.nodes) == 1:
            self._gather(len(self.nodes) - 1, network.outputs, (1, 1, len(network.outputs)))

    def _add(self, node: graph.Node, grid: graph.Grid) -> int:
        self.nodes.append(node)
        self._grids.append(grid)
        return len(self.nodes) - 1

    def _gather(self, source: int, columns: Indices, grid: graph.Grid) -> int:
        starts, ones = np.arange(len(columns) + 1), np.ones(len(columns))
        made = graph.Sparse(source=source, grid=grid, starts=starts, columns=columns, weights=ones)
        return self._add(made, grid)

    def _linear(self, node: Linear) -> int:
        error, total = 2 * ROUNDING * node.rounded, None
        for at, term in enumerate(node.terms):
            bias = node.bias if at == 0 and node.bias.any() else None
            if len(node.terms) > 1 and bias is None and not error and _copies(term):
                place = self._places[term.source]
            else:
                made, grid = self._term(term, node.origin)
                slack = np.abs(bias) * error if error and bias is not None else None
                place = self._add(
                    replace(made, bias=bias, bias_error=slack, weight_error=error), grid
                )
            if total is not None:
                place = self._add(graph.Sum(total, place), self._grids[total])
            total = place
        assert total is not None
        return total

    def _term(
        self, term: Term, origin: object
    ) -> tuple[graph.Dense | graph.Conv | graph.Sparse, graph.Grid]:
        source, (size, width) = self._places[term.source], term.weights.shape
        if isinstance(origin, Convolution) and origin.shape[0] == 1:
            return self._convolution(source, origin)
        if len(term.columns) == 1 and len(set(term.columns[0])) == width == term.source.size:
            weights = term.weights[:, np.argsort(term.columns[0])]
            return graph.Dense(source=source, weights=weights), (1, 1, size)
        grid, used = (
            self._grids[source] if size == term.source.size else (1, 1, size),
            term.weights != 0,
        )
        starts = np.append(0, np.cumsum(used.sum(axis=1)))
        columns, weights = np.broadcast_to(term.columns, used.shape)[used], term.weights[used]
        made = graph.Sparse(
            source=source, grid=grid, starts=starts, columns=columns, weights=weights
        )
        return made, grid

    def _convolution(self, source: int, origin: Convolution) -> tuple[graph.Conv, graph.Grid]:
        image = np.moveaxis(origin.source.places[0], 0, -1)
        inputs = (image.shape[0], image.shape[1], image.shape[2])
        if self._grids[source] != inputs or (image.ravel() != np.arange(image.size)).any():
            source = self._gather(source, image.ravel(), inputs)
        grid = origin.shape[2], origin.shape[3], origin.shape[1]
        made = graph.Conv(
            source=source,
            filters=origin.filters.transpose(2, 3, 1, 0),
            input_grid=inputs,
            grid=grid,
            strides=(origin.strides[0], origin.strides[1]),
            dilations=(origin.dilations[0], origin.dilations[1]),
            pads=(int(origin.pads[0]), int(origin.pads[1])),
            groups=origin.groups,
        )
        return made, grid


def _copies(term: Term) -> bool:
    each = np.arange(term.source.size)[:, None]
    return np.array_equal(term.columns, each) and bool((term.weights == 1).all())
