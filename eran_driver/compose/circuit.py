"""A graph under construction, which knows where each variable of `specs.derived` lies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from elina_ext import graph
from elina_ext.graph import Indices
from eran_driver.model import Model
from eran_driver.softmax import gather, inner_softmax_nodes


class Circuit:
    def __init__(self, start: graph.Node, name: str) -> None:
        self.nodes, self.names = [start], [name]
        self.columns: list[tuple[int, int]] = []
        """The node and the neuron of each."""

    def add(self, node: graph.Node, name: str) -> int:
        self.nodes.append(node)
        self.names.append(name)
        return len(self.nodes) - 1

    def include(self, model: Model, source: int, prefix: str = "") -> None:
        """Appends a model that reads `source`. Its outputs become the next columns."""
        places = [source]
        for node, name in zip(model.nodes[1:], model.names[1:], strict=True):
            places.append(self.add(node.renumbered(places.__getitem__), prefix + name))
        last, neurons = places[-1], np.arange(model.outputs)
        if (tail := model.tail) is not None:
            for node in inner_softmax_nodes(len(self.nodes), last, tail, None):
                last = self.add(node, prefix + tail.name)
            neurons = tail.groups.argsort(axis=None)
        self.columns += [(last, neuron) for neuron in neurons.tolist()]

    def gathered(
        self, variables: Sequence[int | None], name: str, grid: graph.Grid | None = None
    ) -> int:
        """A new node whose neurons are these variables. None is 1."""
        places = [(-1, 0) if one is None else self._place(one) for one in variables]
        owners, neurons = np.array(places, np.intp).T
        ones, last = owners < 0, None
        for source in np.unique(owners[~ones]).tolist() or [0]:
            mine = owners == source
            part = graph.Sparse(
                source=source,
                grid=grid or (1, 1, len(places)),
                starts=np.append(0, mine.cumsum()),
                columns=neurons[mine],
                weights=np.ones(mine.sum()),
                bias=ones.astype(np.float64) if last is None and ones.any() else None,
            )
            new = self.add(part, name)
            last = new if last is None else self.add(graph.Sum(last, new), name)
        assert last is not None
        return last

    def picked(
        self,
        source: int,
        neurons: Indices,
        weight: float,
        name: str,
        grid: graph.Grid | None = None,
    ) -> int:
        node = gather(source, neurons[:, None], weight)
        return self.add(replace(node, grid=grid or node.grid), name)

    def _place(self, variable: int) -> tuple[int, int]:
        return (0, ~variable) if variable < 0 else self.columns[variable]

    def finished(self, input_shape: tuple[int, ...]) -> Model:
        """The model whose outputs are the columns."""
        self.gathered(range(len(self.columns)), "the outputs")
        return Model(nodes=tuple(self.nodes), names=tuple(self.names), input_shape=input_shape)
