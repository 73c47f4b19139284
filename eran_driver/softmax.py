"""A softmax as nodes of the graph."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elina_ext import graph
from elina_ext.graph import Indices
from eran_driver.tail import SMALLEST_LOG, Tail

Mask = NDArray[np.bool_]

_DIRECT_MEMBERS = 16
"""Up to here one node takes the mean away, at a weight for each pair. Past it, three nodes do."""
_MEAN_BITS = 12
"""Any shift serves if it is the same for a whole group, so its weights are short, and exact."""
_MASK_DEPTH = 1000.0
"""A logit whose bias is this far below another's would only drag the mean away."""
_STAND_IN = -64.0
"""Its exponential is far below any rounding, and it is small enough to cost little itself."""
_LOG_ALLOWANCE = 2.0**-19
"""Times 1 + |y|, covers a runtime's Exp and then Log."""


def gather(source: int, columns: Indices, weights: ArrayLike = 1.0) -> graph.Sparse:
    """The node whose neuron i is the sum of weights[i] * source[columns[i]], for [size, terms]."""
    size, terms = columns.shape
    return graph.Sparse(
        source=source,
        grid=(1, 1, size),
        starts=np.arange(size + 1) * terms,
        columns=columns.ravel(),
        weights=np.broadcast_to(np.asarray(weights, np.float64), columns.shape).ravel(),
    )


def softmax_nodes(
    first: int, source: int, groups: Indices, *, log: bool, counted: Mask | None = None
) -> list[graph.Node]:
    """Nodes to stand from position `first` on. The last is the softmax of source[groups].

    Each group first loses about the mean of its `counted` members. That changes no value, and
    keeps whatever moves all the members together out of the relaxations.
    """
    counted = np.ones(groups.shape, bool) if counted is None else counted
    nodes = _centred(first, source, groups, _shares(counted))
    return nodes + _normalised(first + len(nodes), groups.shape[1], log=log)


def inner_softmax_nodes(
    first: int, source: int, tail: Tail, bias: graph.Floats | None
) -> list[graph.Node]:
    """A tail that other layers read. The logits' `bias` shows which of them a mask holds down."""
    counted = None
    if bias is not None:
        counted = bias[tail.groups] >= bias[tail.groups].max(axis=1, keepdims=True) - _MASK_DEPTH
    log = tail.name == "LogSoftmax"
    nodes = softmax_nodes(first, source, tail.groups, log=log or tail.converted, counted=counted)
    last = first + len(nodes) - 1
    if tail.converted and log:  # The probability may underflow before its logarithm is taken.
        reach = graph.Spelling(SMALLEST_LOG, np.inf, _LOG_ALLOWANCE, _LOG_ALLOWANCE)
        nodes.append(graph.Activation(last, "Pow", (1.0,), reach))
    elif tail.converted:
        nodes.append(graph.Activation(last, "Exp"))
    return nodes


def masked_softmax_nodes(first: int, source: int, groups: Indices, kept: Mask) -> list[graph.Node]:
    """A softmax in which the members that are not `kept` are minus infinity. Each group keeps one.

    A constant stands in for those, so far below the greatest member that it hardly has a share.
    """
    members = groups.shape[1]
    nodes = _centred(first, source, groups, _shares(kept))
    masked = gather(first + len(nodes) - 1, np.arange(kept.size)[:, None], kept.reshape(-1, 1))
    nodes.append(replace(masked, bias=np.where(kept.ravel(), 0.0, _STAND_IN)))
    nodes += _normalised(first + len(nodes), members, log=False)
    leak = np.full(kept.size, members * 2.0 * np.exp(_STAND_IN))
    last = first + len(nodes) - 1
    return [*nodes, replace(masked, source=last, bias=np.zeros(kept.size), bias_error=leak)]


def _shares(counted: Mask) -> graph.Floats:
    """Short weights that are not negative, about equal, and add up to exactly 1 in each group."""
    counts = counted.sum(axis=1, keepdims=True)
    unit = 2.0 ** -(_MEAN_BITS + int(counts.max()).bit_length())
    sums: graph.Floats = np.rint(counted.cumsum(axis=1) / counts / unit) * unit
    return np.diff(sums, axis=1, prepend=0.0)


def _centred(first: int, source: int, groups: Indices, shares: graph.Floats) -> list[graph.Node]:
    count, members = groups.shape
    if members <= _DIRECT_MEMBERS:
        weights = (np.eye(members) - shares[:, None]).reshape(-1, members)
        return [gather(source, groups.repeat(members, axis=0), weights)]
    owners = np.arange(count).repeat(members)[:, None]
    nodes: list[graph.Node] = [gather(source, groups, -shares), gather(first, owners)]
    return [*nodes, gather(source, groups.reshape(-1, 1)), graph.Sum(first + 2, first + 1)]


def _normalised(first: int, members: int, *, log: bool) -> list[graph.Node]:
    nodes: list[graph.Node] = [graph.LogSoftmax(first - 1, members)]
    if not log:
        nodes += [graph.Activation(first, "Exp"), graph.Probabilities(first + 1, members)]
    return nodes
