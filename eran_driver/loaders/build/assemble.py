"""Turns a draft into a `Model`."""

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from elina_ext import graph
from elina_ext.graph import Floats, Indices
from eran_driver.loaders.build.tensor import Draft, Tensor, arranged, counts_up, in_order
from eran_driver.loaders.limits import Unsupported
from eran_driver.model import Layout, Model, Normalisation
from eran_driver.tail import Tail

Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Tap:
    """A value of the file that is a whole node of the model."""

    node: int
    label: str
    index: NDArray[np.int32]
    """The neuron of each element."""

    def neurons(self, values: Sequence[Any]) -> Floats:
        """The node's values[count, size], from a runtime's at several points."""
        if np.size(values[0]) != self.index.size:
            raise Unsupported(
                f"{self.label!r} was read with the shape {list(self.index.shape)}, but its runtime "
                f"gives {list(np.shape(values[0]))}; please report this model"
            )
        found = np.empty((len(values), self.index.size))
        found[:, self.index.ravel()] = np.reshape(values, found.shape)
        return found


def finish(output: Tensor) -> Model:
    """The model that computes `output`."""
    return finish_with_taps(output, {})[0]


def finish_with_taps(
    output: Tensor, values: Mapping[Name, Tensor]
) -> tuple[Model, dict[Name, Tap]]:
    """The model, and those of the file's values that the import check should compare."""
    output = output if output.whole else output.settled()
    draft, tail = output.draft, output.tail
    if tail is not None:
        tail = Tail(tail.name, np.argsort(output.index, axis=None)[tail.groups])
    last = arranged(dataclasses.replace(output, tail=None), in_order(output.shape)).node
    readers = _readers(draft, last)
    nodes, names, places = _compacted(draft, readers)
    layout, channels = draft.image or _layout_of_shape(draft.input_shape)
    model = Model(
        nodes=nodes,
        names=names,
        input_shape=draft.input_shape,
        layout=layout,
        channels=channels,
        tail=tail,
        index_inputs=_truncated(nodes),
    )
    model = dataclasses.replace(model, own_normalisation=_normalisation(draft, readers, model))
    return model, _taps(model, places, values)


def _taps(model: Model, places: dict[int, int], values: Mapping[Name, Tensor]) -> dict[Name, Tap]:
    """The last values before each non-linear node, which could hide a difference in them."""
    # Of a layer and the bias that was merged into it, only the later is still a node's value.
    finals = {place: position for position, place in places.items()}
    named = defaultdict[int, list[Name]](list)
    for name, value in values.items():
        if value.tail is None:
            named[value.node].append(name)
    wanted = {len(model.nodes) - 1} if model.tail else set()
    taps = {}
    for place in range(len(model.nodes) - 1, 0, -1):
        node, names = model.nodes[place], named[finals[place]] if place in wanted else []
        whole = list(islice((name for name in reversed(names) if values[name].whole), 1))
        for name in whole:
            taps[name] = Tap(place, model.names[place], values[name].index.astype(np.int32))
        if not isinstance(node, graph.Affine | graph.Sum) or (place in wanted and not whole):
            wanted.update(node.sources)
    return taps


def _readers(draft: Draft, last: int) -> Counter[int]:
    """For each node that the output needs, how often it is read."""
    readers = Counter([last])
    for position in range(last, 0, -1):
        if position in readers:
            readers.update(draft.nodes[position].sources)
    return readers


def _compacted(
    draft: Draft, readers: Counter[int]
) -> tuple[tuple[graph.Node, ...], tuple[str, ...], dict[int, int]]:
    """The needed nodes, with each added constant as the bias of the layer before, if it is free.

    Nothing else is merged, so that the nodes round as the file's operators do. With the nodes
    come their names, and the place among them of each of the draft's.
    """
    nodes: list[graph.Node] = []
    names: list[str] = []
    places: dict[int, int] = {}
    for position in sorted(readers):
        node = draft.nodes[position]
        if draft.arithmetic.get(position) == "shift":
            assert isinstance(node, graph.Sparse)
            place = places[node.source]
            layer = nodes[place]
            free = isinstance(layer, graph.Affine) and layer.bias is None
            free = free and layer.limits == (-math.inf, math.inf)
            if free and readers[node.source] == 1 and draft.is_diagonal(node):
                assert isinstance(layer, graph.Affine)
                gain = max(layer.drift.gain, node.drift.gain)
                drift = dataclasses.replace(layer.drift, bias=node.drift.bias, gain=gain)
                nodes[place] = dataclasses.replace(
                    layer, bias=node.bias, bias_error=node.bias_error, drift=drift
                )
                places[position] = place
                continue
        places[position] = len(nodes)
        nodes.append(node.renumbered(places.__getitem__))
        names.append(draft.names[position])
        if position == 0 and draft.erratic:
            nodes.append(_unbounded_in_float32(draft.grids[0]))
            names.append(names[0])
            places[0] = 1
    return tuple(nodes), tuple(names), places


def _unbounded_in_float32(grid: graph.Grid) -> graph.Sparse:
    """A copy of the input, after which no node has a float32 guarantee."""
    starts = np.arange(prod(grid) + 1)
    return graph.Sparse(
        source=0,
        grid=grid,
        starts=starts,
        columns=starts[:-1],
        weights=np.ones(prod(grid)),
        drift=graph.Drift(gain=math.inf),
    )


def _truncated(nodes: Sequence[graph.Node]) -> Indices | None:
    """The inputs that are read by Trunc, and by nothing else but on their way there."""
    if not any(getattr(node, "name", None) == "Trunc" for node in nodes):
        return None
    everything = np.arange(graph.sizes(nodes[:1])[0])
    origins, cut, used = {0: everything}, np.zeros(len(everything), bool), []
    for place, node in enumerate(nodes):
        for source in origins.keys() & node.sources:
            if _copies(node) and place < len(nodes) - 1:
                assert isinstance(node, graph.Sparse)
                origins[place] = origins[source][node.columns]
            elif getattr(node, "name", None) == "Trunc":
                cut[origins[source]] = True
            else:
                used.append(origins[source][_read_by(node, source)])
    for inputs in used:
        cut[inputs] = False
    return np.flatnonzero(cut) if cut.any() else None


def _copies(node: graph.Node) -> bool:
    if not isinstance(node, graph.Sparse) or node.bias is not None or node.weight_error:
        return False
    return counts_up(node.starts) and bool((node.weights == 1).all())


def _read_by(node: graph.Node, source: int) -> Indices | slice:
    if isinstance(node, graph.Product):
        sides = (node.left, node.left_entries), (node.right, node.right_entries)
        return np.concatenate([entries.ravel() for side, entries in sides if side == source])
    return node.columns if isinstance(node, graph.Sparse | graph.Max) else slice(None)


def _layout_of_shape(shape: tuple[int, ...]) -> tuple[Layout, int | None]:
    """The channels are the shorter of the outer axes, and the first if they are as long."""
    while len(shape) > 3 and shape[0] == 1:
        shape = shape[1:]
    image = len(shape) == 3 or (len(shape) == 2 and min(shape) == 3)
    if not image or max(shape) == prod(shape):
        return "flat", None
    return ("channels_first", shape[0]) if shape[0] <= shape[-1] else ("channels_last", shape[-1])


def _normalisation(draft: Draft, readers: Counter[int], model: Model) -> Normalisation | None:
    """The arithmetic with constants that the whole input goes through before anything else."""
    mean, std = np.zeros(model.inputs), np.ones(model.inputs)
    kinds, current = set(), 0
    for position in sorted(readers)[1:]:
        node = draft.nodes[position]
        if not isinstance(node, graph.Sparse) or node.source != current or readers[current] > 1:
            break
        origins = draft.origins.get(position)
        if origins is None or not np.array_equal(np.sort(origins), np.arange(model.inputs)):
            break
        if position in draft.arithmetic and node.weights.all():
            kinds.add(draft.arithmetic[position])
        elif node.bias is not None or (node.weights != 1).any():
            break
        with np.errstate(all="ignore"):
            std[origins] /= node.weights
            if node.bias is not None:
                mean[origins] -= node.bias * std[origins]
        current = position
    if len(kinds) < 2 and not mean.any() and (std == 1).all():
        return None
    count = model.channels or (3 if prod(model.input_shape) % 3 == 0 else 1)
    mean, std = _shortest(model, count, mean, std)
    return Normalisation(tuple(mean.tolist()), tuple(std.tolist()))


def _shortest(model: Model, channels: int, *arrays: Floats) -> tuple[Floats, ...]:
    """The arrays as one value each, or one for each channel, if that says it all."""
    for count in (1, channels):
        if model.inputs % count == 0:
            owners = model.spread(count)
            short = np.empty((len(arrays), count))
            short[:, owners] = arrays
            if np.array_equal(short[:, owners], arrays):
                return tuple(short)
    return arrays
