"""The textbook's forward pass, gradient and DeepPoly, in numpy and with no thought for rounding."""

from itertools import pairwise

import numpy as np

from elina_ext import graph
from tests.engine.graphs import entries

FUNCTIONS = {
    "Relu": lambda x: np.maximum(x, 0),
    "Elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "Tanh": np.tanh,
}
DERIVATIVES = {
    "Relu": lambda x: 1.0 * (x > 0),
    "Elu": lambda x: np.exp(np.minimum(x, 0)),
    "Tanh": lambda x: 1 - np.tanh(x) ** 2,
}


def matrix_and_bias(nodes, n):
    sizes, node = graph.sizes(nodes), nodes[n]
    matrix = np.zeros((sizes[n], sizes[node.source]))
    for i, j, weight in entries(node):
        matrix[i, j] += weight
    return matrix, np.zeros(sizes[n]) if node.bias is None else node.bias


def output_and_jacobian(nodes, point):
    found = [(point, np.eye(len(point)))]
    for n, node in enumerate(nodes[1:], 1):
        if isinstance(node, graph.Sum):
            found.append(tuple(map(np.add, found[node.left], found[node.right])))
            continue
        x, jacobian = found[node.source]
        if isinstance(node, graph.Activation):
            found.append((FUNCTIONS[node.name](x), DERIVATIVES[node.name](x)[:, None] * jacobian))
        elif isinstance(node, graph.Max):
            windows = [node.columns[a:b] for a, b in pairwise(node.starts)]
            winners = [window[x[window].argmax()] for window in windows]
            found.append((x[winners], jacobian[winners]))
        else:
            matrix, bias = matrix_and_bias(nodes, n)
            found.append((matrix @ x + bias, matrix @ jacobian))
    return found[-1]


def convex_lines(name, lower, upper, parallel):
    """The slope and cut below, then above, for Relu or Elu (see docs/activations.md)."""
    f, width = FUNCTIONS[name], upper - lower
    chord = np.where(width > 1e-12, (f(upper) - f(lower)) / np.maximum(width, 1e-12), 0)
    focus = (5 * lower + 3 * upper) / 8 if name == "Elu" else (lower + upper) / 2
    slope = chord if parallel else DERIVATIVES[name](focus)
    touch = np.clip(np.log(np.maximum(slope, 1e-300)) if name == "Elu" else 0, lower, upper)
    return slope, f(touch) - slope * touch, chord, f(lower) - chord * lower


class DeepPoly:
    """For graphs with no `Max`. With `parallel` lines it is DeepZ.

    The lines are drawn over `known[node]`, the bounds on each activation's source.
    """

    def __init__(self, nodes, lower, upper, known, parallel=False):
        self.nodes, self.box, self.steps = nodes, (lower, upper), {}
        for n, node in enumerate(nodes):
            if isinstance(node, graph.Affine):
                self.steps[n] = matrix_and_bias(nodes, n)
            elif isinstance(node, graph.Activation):
                self.steps[n] = convex_lines(node.name, *known[node.source], parallel)

    def bounds(self, n):
        unit = np.eye(graph.sizes(self.nodes)[n])
        return self.minimise(unit, n), -self.minimise(-unit, n)

    def minimise(self, rows, top):
        waiting = [np.zeros((len(rows), size)) for size in graph.sizes(self.nodes)]
        waiting[top] += rows
        least = np.zeros(len(rows))
        for n in range(top, 0, -1):
            node, a = self.nodes[n], waiting[n]
            if isinstance(node, graph.Sum):
                waiting[node.left] += a
                waiting[node.right] += a
            elif isinstance(node, graph.Affine):
                waiting[node.source] += a @ self.steps[n][0]
                least += a @ self.steps[n][1]
            else:
                below, below_cut, above, above_cut = self.steps[n]
                waiting[node.source] += a * np.where(a > 0, below, above)
                least += (a * np.where(a > 0, below_cut, above_cut)).sum(axis=1)
        return least + (waiting[0] * np.where(waiting[0] > 0, *self.box)).sum(axis=1)
