"""Compares an imported network with the model's own runtime, layer by layer.

Each stretch between two of the runtime's hidden values starts from the runtime's own numbers. So no
dead neuron hides a difference, and no rounding grows with the depth.
"""

import dataclasses

import numpy as np

from elina_ext import graph
from elina_ext.core import Network, Options, Stop
from elina_ext.graph import Floats, Indices
from eran_driver.loaders.limits import Unsupported
from eran_driver.model import Model, traced

_CLOSE = 2.0**-17
"""Agreement within this share of a layer's largest value needs no explanation."""
_SUSPECTS = 256
"""Otherwise, so many of its neurons, those that differ most, are held against their enclosures."""
_PROBES = ((0, 1), (-4, 4), (0, 255), (-1, 1), (-1e3, 1e3), (-1e-3, 1e-3), (-1e6, 1e6), (-1, 0))
"""The range of each probe at loading, the most telling first."""
_ORDINARY = 4.0
"""Beyond inputs of this size, an overflow inside the runtime is nothing to warn of."""
_PROBE_NEURONS = 2**21
"""In all nodes, for all points of one comparison. This bounds its time and memory."""
_UNBOUNDED = (
    "the model's runtime gives other values than exact arithmetic on a test input, where its "
    "rounding has no bound; only --arithmetic float32 speaks for the runtime"
)


def check(model: Model) -> Model:
    """Compares at fixed points of several scales.

    Where the runtime differs and its rounding has no bound, the model comes back with a note.
    """
    low, high = np.array(_PROBES[: affordable(model)]).T[:, :, None]
    points = low + (high - low) * scattered(len(low), model.inputs)
    unexplained = compare(model, points, "a test input")
    if (unexplained & (high[:, 0] <= _ORDINARY)).any():
        return dataclasses.replace(model, notes=(*model.notes, _UNBOUNDED))
    return model


def affordable(model: Model) -> int:
    """The most points for one comparison."""
    return max(_PROBE_NEURONS // sum(model.sizes), 1)


def scattered(count: int, size: int, seed: int = 0) -> Floats:
    """Fixed points of the unit cube. A hash is used because numpy.random is slow to import."""
    state = np.arange(1, count * size + 1, dtype=np.uint64) + np.uint64(seed << 32)
    for _ in range(3):
        state *= np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(29)
    unit: Floats = (state >> np.uint64(44)).reshape(count, size) * 2.0**-20
    return unit


def compare(model: Model, points: Floats, where: str, stop: Stop | None = None) -> np.ndarray:
    """Raises `Unsupported` where the runtime differs by more than float32 rounding explains.

    Returns, for each point, whether it differs where its rounding has no bound.
    """
    assert model.runtime is not None
    with np.errstate(all="ignore"):
        hidden, outputs = traced(model.runtime, points)
    if outputs.shape[1] != model.outputs:
        raise Unsupported(
            f"it was read with {model.outputs} outputs, but its runtime gives {outputs.shape[1]}"
        )
    known = {0: points} | hidden
    # Our own rounding can only cause a closer look, so a large model takes the faster type.
    large = affordable(model) < len(_PROBES)
    options = Options(precision="float32" if large else "float64", stop=stop)
    ours, logits = model.network.replay(known, options)
    end = len(model.nodes)
    ours[end] = logits if model.tail is None else model.tail.apply(logits)
    finite, unexplained = np.ones(len(points), bool), np.zeros(len(points), bool)
    for node, theirs in [*sorted(hidden.items()), (end, outputs)]:
        largest = np.maximum(theirs.max(axis=1), -theirs.min(axis=1))
        finite &= np.isfinite(largest) & ~np.isnan(ours[node]).any(axis=1)  # NaN: undefined
        with np.errstate(invalid="ignore"):
            gaps = np.abs(ours[node] - theirs)
        for point in np.flatnonzero(finite & ~(gaps.max(axis=1) <= _CLOSE * largest)):
            suspects = np.sort(np.argsort(gaps[point])[-_SUSPECTS:])
            before = {at: values[point] for at, values in known.items() if at < node}
            lower, upper = _enclosure(model, before, node, suspects, stop)
            wanted = theirs[point, suspects]
            for neuron in suspects[(wanted < lower) | (wanted > upper)][:1]:
                what = (
                    f"value {neuron} of {model.names[node]!r}" if node < end else f"output {neuron}"
                )
                raise Unsupported(
                    "the imported network disagrees with its runtime beyond float32 rounding: on "
                    f"{where}, {what} is {ours[node][point, neuron]:.7g} here and "
                    f"{theirs[point, neuron]:.7g} there, so it is not analysed; please report "
                    "this model"
                )
            unexplained[point] |= (upper == np.inf).any()
    return unexplained


def _enclosure(
    model: Model, known: dict[int, Floats], node: int, neurons: Indices, stop: Stop | None
) -> tuple[Floats, Floats]:
    """What any float32 runtime may give for some neurons, from its values of earlier nodes.

    The node after the last stands for the outputs.
    """
    tail = model.tail if node == len(model.nodes) else None
    nodes, point = _stretch(model, known, min(node, len(model.nodes) - 1))
    if tail is None:
        nodes.append(_picked(len(nodes) - 1, neurons))
    options = Options(float32_runtime=True, precision="float64", stop=stop)
    found = Network(nodes).bound(point[None], point[None], options=options)
    if tail is None:
        return found.lower[0], found.upper[0]
    lower, upper, _ = tail.enclose(found.lower, found.upper, float32=True)
    return lower[0, neurons], upper[0, neurons]


def _stretch(model: Model, known: dict[int, Floats], last: int) -> tuple[list[graph.Node], Floats]:
    """The nodes that lead to `last` from known ones, and as their input those nodes' values."""
    needed = {last}
    for node in range(last, 0, -1):
        if node in needed and node not in known:
            needed.update(model.nodes[node].sources)
    point = np.concatenate([known[node] for node in sorted(needed) if node in known])
    nodes: list[graph.Node] = [graph.Input((1, 1, len(point)))]
    places, start = dict[int, int](), 0
    for node in sorted(needed):
        if node in known:
            nodes.append(_picked(0, start + np.arange(model.sizes[node])))
            start += model.sizes[node]
        else:
            nodes.append(model.nodes[node].renumbered(places.__getitem__))
        places[node] = len(nodes) - 1
    return nodes, point


def _picked(source: int, neurons: Indices) -> graph.Sparse:
    count = len(neurons)
    starts, grid = np.arange(count + 1), (1, 1, count)
    return graph.Sparse(
        source=source, grid=grid, starts=starts, columns=neurons, weights=np.ones(count)
    )
