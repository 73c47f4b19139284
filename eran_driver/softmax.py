"""A softmax as nodes of the graph."""

import numpy as np

from elina_ext import graph
from elina_ext.graph import Indices

_DIRECT_MEMBERS = 16
"""Up to here one node takes the mean away, at a weight for each pair. Past it, three nodes do."""
_MEAN_BITS = 12
"""Any shift serves if it is the same for a whole group, so its weights are short, and exact."""


def gather(source: int, columns: Indices, weights: graph.Floats | float = 1.0) -> graph.Sparse:
    """The node whose neuron i is the sum of weights[i] * source[columns[i]], for [size, terms]."""
    size, terms = columns.shape
    return graph.Sparse(
        source=source,
        grid=(1, 1, size),
        starts=np.arange(size + 1) * terms,
        columns=columns.ravel(),
        weights=np.broadcast_to(weights, columns.shape).ravel(),
    )


def softmax_nodes(first: int, source: int, groups: Indices, *, log: bool) -> list[graph.Node]:
    """Nodes to stand from position `first` on. The last is the softmax of source[groups].

    Each group first loses about its mean. That changes no value, and keeps whatever moves all the
    members together out of the relaxations.
    """
    count, members = groups.shape
    fraction, exponent = np.frexp(1 / members)
    share = float(np.ldexp(np.rint(np.ldexp(fraction, _MEAN_BITS)), exponent - _MEAN_BITS))
    nodes: list[graph.Node]
    if members <= _DIRECT_MEMBERS:
        weights = np.tile(np.eye(members) - share, (count, 1))
        nodes = [gather(source, groups.repeat(members, axis=0), weights)]
    else:
        owners = np.arange(count).repeat(members)[:, None]
        nodes = [gather(source, groups, -share), gather(first, owners)]
        nodes += [gather(source, groups.reshape(-1, 1)), graph.Sum(first + 2, first + 1)]
    last = first + len(nodes)
    nodes.append(graph.LogSoftmax(last - 1, members))
    if not log:
        nodes += [graph.Activation(last, "Exp"), graph.Probabilities(last + 1, members)]
    return nodes
