"""Bounds the difference between two like networks in one graph, layer by layer.

Relaxed apart, f(z) and f(z') are each uncertain by far more than they differ. If f rises by at most
L per unit and h = L (z' - z) / 2, then |f(z') - f(z) - h| <= |h|. So f(z') is written as f(z) + h
plus a `Capped` rest. That holds for any two neurons, so a poor pairing only costs time.
"""

import dataclasses
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from elina_ext import graph
from elina_ext.core import Options
from elina_ext.graph import Floats, Indices
from eran_driver.compose.circuit import Circuit
from eran_driver.loaders.check import scattered
from eran_driver.model import Model, Trace, Traced, traced

_STEEPEST = {"Relu": 1.0, "Tanh": 1.0, "Sigmoid": 0.25, "LeakyRelu": 1.0, "Elu": 1.0}
"""Each function's slope lies between 0 and this, if its parameters lie in [0, 1]."""
_FLUSHED = 2.0**-123
"""A runtime's two ReLUs are exact, but that each may flush its input or its result."""
_PROBES = 16
ALIKE, RELATED = 0.2, 0.8
"""How far apart twins may be at the probes, where unrelated nodes are 1 apart. Rounded weights stay
within the first. One network on two inputs comes to 0.71 if half of those are tied, but there
chance pairs some nodes too, whose own bounds then suffer."""
_MOST_COMPARED = 2048
"""Within one node every two neurons are compared, up to this size,"""
_TRIED = 16
"""if most of so many have a twin."""
_PAIRED = 0.75
"""With a smaller share of twins, a node's likenesses are taken for chance."""


class _Pairs(NamedTuple):
    """Neuron own[i] of one node is like neuron theirs[i] of `other`, which is not later."""

    other: int
    own: Indices
    theirs: Indices


def twinned(model: Model, lower: Floats, upper: Floats, apart: float = ALIKE) -> Model:
    """The same function. It is the model itself unless it has twins on this box."""
    if model.as_written or not (found := dict(_twins(model, lower, upper, apart))):
        return model
    circuit, places, plain = Circuit(model.nodes[0], model.names[0]), [0], {}
    for at, (node, name) in enumerate(zip(model.nodes[1:], model.names[1:], strict=True), 1):
        places.append(circuit.add(node.renumbered(places.__getitem__), name))
        plain[at] = places[at]
        if (pairs := found.get(at)) is not None:
            paired = pairs._replace(other=plain[pairs.other])
            places[at] = _restated(circuit, plain[at], paired, model.sizes[at])

    def trace(points: Floats) -> Trace:
        assert model.runtime is not None
        hidden, outputs = traced(model.runtime, points)
        return Trace({places[at]: values for at, values in hidden.items()}, outputs)

    runtime = model.runtime and Traced(model.runtime, trace)
    nodes, names = tuple(circuit.nodes), tuple(circuit.names)
    return dataclasses.replace(model, nodes=nodes, names=names, runtime=runtime)


def _restated(circuit: Circuit, at: int, pairs: _Pairs, size: int) -> int:
    """A node equal to the activation `at`. An unpaired neuron is its own twin."""
    node, other, name = circuit.nodes[at], circuit.nodes[pairs.other], circuit.names[at]
    assert isinstance(node, graph.Activation) and isinstance(other, graph.Activation)
    partners, each, half = np.arange(size), np.arange(size), _STEEPEST[node.name] / 2
    partners[pairs.own] = pairs.theirs
    grid = _grid(circuit.nodes, at)

    def picked(source: int, neurons: Indices, weight: float) -> int:
        return circuit.picked(source, neurons, weight, name, grid)

    def added(left: int, right: int) -> int:
        return circuit.add(graph.Sum(left, right), name)

    h = added(picked(node.source, each, half), picked(other.source, partners, -half))
    guess = added(picked(pairs.other, partners, 1.0), h)
    exact = node.name == "Relu" and node.spelling is None and other.spelling is None
    rest = graph.Capped(added(at, picked(guess, each, -1.0)), h, _FLUSHED if exact else math.inf)
    return added(guess, circuit.add(rest, name))


def _grid(nodes: list[graph.Node], at: int) -> graph.Grid:
    while not hasattr(node := nodes[at], "grid"):
        if isinstance(node, graph.Dense):
            return 1, 1, len(node.weights)
        at = node.sources[0]
    return node.grid


def _twins(
    model: Model, lower: Floats, upper: Floats, apart: float
) -> Iterator[tuple[int, _Pairs]]:
    """From the first layer of activations on, until one has none."""
    lower, upper = (np.nan_to_num(end, posinf=1e3, neginf=-1e3) for end in (lower, upper))

    @functools.cache
    def values(at: int) -> Floats:
        """[neurons, probes], of an activation's source."""
        source, shares = model.nodes[at].sources[0], scattered(_PROBES, len(lower))
        known = {source: np.zeros((_PROBES, model.sizes[source]))}
        known[0] = lower * (1 - shares) + upper * shares
        return model.network.replay(known, Options(precision="float64"))[0][source].T

    for layer in _layers(model):
        found: dict[int, _Pairs] = {}
        for other, at in itertools.combinations(layer, 2):
            free = at not in found and _same_kind(model, at, other)
            if free and _close(values(at), values(other), apart):
                each = np.arange(model.sizes[at])
                found[at] = _Pairs(other, each, each)
        for at in layer if not found else ():
            if model.sizes[at] <= _MOST_COMPARED and (pairs := _within(at, values(at))):
                found[at] = pairs
        if not found:
            return
        yield from found.items()


def _layers(model: Model) -> list[list[int]]:
    """The activations that can have twins, by how many such lie before them."""
    depths, layers = [0], defaultdict[int, list[int]](list)
    for at, node in enumerate(model.nodes[1:], 1):
        depths.append(max(depths[source] for source in node.sources))
        if isinstance(node, graph.Activation) and node.name in _STEEPEST:
            given = np.asarray(node.parameters)
            if given.ndim == 1 and ((given >= 0) & (given <= 1)).all():
                depths[at] += 1
                layers[depths[at]].append(at)
    return [layers[depth] for depth in sorted(layers)]


def _same_kind(model: Model, at: int, other: int) -> bool:
    one, two = model.nodes[at], model.nodes[other]
    assert isinstance(one, graph.Activation) and isinstance(two, graph.Activation)
    same = one.name == two.name and np.array_equal(one.parameters, two.parameters)
    return same and model.sizes[at] == model.sizes[other]


def _close(own: Floats, theirs: Floats, apart: float) -> bool:
    with np.errstate(all="ignore"):
        unrelated = np.hypot(own.std(axis=1), theirs.std(axis=1))
        return bool((own - theirs).std(axis=1).sum() < apart * unrelated.sum())


def _within(at: int, values: Floats) -> _Pairs | None:
    """Neurons that are each other's nearest, if most of the node is made of such."""
    each = np.arange(len(values))
    if (_nearest(values, each[:_TRIED]) < 0).mean() > 0.5:
        return None
    nearest = _nearest(values, each)
    own = np.flatnonzero((nearest >= 0) & (nearest < each) & (nearest[nearest] == each))
    return _Pairs(at, own, nearest[own]) if 2 * len(own) > _PAIRED * len(values) else None


def _nearest(values: Floats, neurons: Indices) -> Indices:
    """For each of these, the nearest other neuron, or -1 if that is far."""
    with np.errstate(all="ignore"):
        squares, rows = (values**2).sum(axis=1), np.arange(len(neurons))
        distances = squares[neurons, None] + squares - 2 * values[neurons] @ values.T
        distances[rows, neurons] = np.inf
        near = distances.min(axis=1) < 2 * ALIKE**2 * _PROBES * values[neurons].var(axis=1)
    return np.where(near, distances.argmin(axis=1), -1)
