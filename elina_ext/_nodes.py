"""Hands the nodes of `elina_ext.graph` to the engine."""

from collections.abc import Sequence
from dataclasses import astuple
from math import inf, prod
from typing import Any

import numpy as np

from elina_ext import graph
from elina_ext._call import check, floats, indices, pointer
from elina_ext._engine import ffi, lib


def build(nodes: Sequence[graph.Node]) -> Any:
    """A new `el_network`, freed with the returned handle."""
    if not nodes or not isinstance(nodes[0], graph.Input):
        raise ValueError("a network starts with an Input")
    made = ffi.new("el_network **")
    check(lib.el_network_new(nodes[0].grid, made))
    network = ffi.gc(made[0], lib.el_network_free)
    for position, node in enumerate(nodes[1:], 1):
        try:
            check(_add(network, node))
        except OverflowError as error:
            raise ValueError(f"node {position} has a size or an index out of range") from error
        if isinstance(node, graph.Activation) and node.spelling is not None:
            check(lib.el_network_set_spelling(network, *astuple(node.spelling)))
        if isinstance(node, graph.Sparse):
            given = (node.weight_tails, len(node.columns)), (node.bias_tails, prod(node.grid))
            tails = [None if part is None else floats(part, size) for part, size in given]
            check(lib.el_network_set_tails(network, *map(pointer, tails)))
        if node.limits != (-inf, inf):
            check(lib.el_network_set_limits(network, *node.limits))
    return network


def _add(network: Any, node: graph.Node) -> Any:
    if isinstance(node, graph.Input):
        raise ValueError("a network has one Input")
    if isinstance(node, graph.Sum):
        return lib.el_network_add_sum(network, node.left, node.right)
    if isinstance(node, graph.Activation):
        values = floats(np.ravel(node.parameters), -1)
        return lib.el_network_add_activation(
            network, node.source, node.name.encode(), pointer(values), len(values)
        )
    if isinstance(node, graph.Product):
        return _add_product(network, node)
    if isinstance(node, graph.LogSoftmax):
        return lib.el_network_add_log_softmax(network, node.source, node.members)
    if isinstance(node, graph.Probabilities):
        return lib.el_network_add_probabilities(network, node.source, node.members)
    if isinstance(node, graph.Capped):
        return lib.el_network_add_capped(network, node.source, node.cap, node.runtime_slack)
    if isinstance(node, graph.Max):
        return lib.el_network_add_max(network, node.source, node.grid, *_pattern(node))

    size = len(node.weights) if isinstance(node, graph.Dense) else prod(node.grid)
    bias, error, drift = (
        pointer(None if part is None else floats(part, size))
        for part in (node.bias, node.bias_error, node.drift.bias)
    )
    runtime = (drift, node.drift.relative, node.drift.absolute, node.drift.gain)
    affine = (bias, error, node.weight_error, runtime)
    if isinstance(node, graph.Dense):
        weights = floats(node.weights, size, lib.el_network_node_size(network, node.source))
        return lib.el_network_add_dense(network, node.source, size, pointer(weights), affine)
    if isinstance(node, graph.Sparse):
        weights = floats(node.weights, len(node.columns))
        return lib.el_network_add_sparse(
            network, node.source, node.grid, *_pattern(node), pointer(weights), affine
        )
    filters = floats(node.filters, -1, -1, node.input_grid[2] // max(node.groups, 1), node.grid[2])
    window = (*filters.shape[:2], *node.strides, *node.dilations, *node.pads)
    shape = (node.input_grid, node.grid, *window, node.groups)
    return lib.el_network_add_conv(network, node.source, shape, pointer(filters), affine)


def _add_product(network: Any, node: graph.Product) -> Any:
    left, right = node.left_entries, node.right_entries
    if left.ndim != 3 or right.ndim != 3 or left.shape[::2] != right.shape[:2]:
        raise ValueError(f"matrices of shapes {left.shape} and {right.shape} have no product")
    entries = [indices(side.ravel(), side.size) for side in (left, right)]
    factors = (*left.shape, right.shape[2], *entries)
    return lib.el_network_add_product(network, node.left, node.right, node.grid, factors)


def _pattern(node: graph.Sparse | graph.Max) -> tuple[Any, Any]:
    starts = indices(node.starts, prod(node.grid) + 1)
    return starts, indices(node.columns, int(node.starts[-1]))
