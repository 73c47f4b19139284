"""Normalisation by statistics of the input itself."""

from collections.abc import Callable
from typing import Any

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.build import Tensor, rounding
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import proto
from eran_driver.loaders.onnx.node import Item, Node, Table

TABLE = Table()


def _epsilon(node: Node) -> float:
    node.choice("stash_type", proto.FLOAT, proto.DOUBLE)
    return float(node.get("epsilon", 1e-5))


def _scaled(node: Node, x: Tensor, move: Callable[[Any], Any] = np.asarray) -> Tensor:
    """Times the second input, plus the third if there is one."""
    for place, operation in ((1, build.multiply), (2, build.add)):
        if place == 1 or node.has(place):
            value = node.value(place)
            x = operation(
                x, (value if isinstance(value, Tensor) else rounding.rounded(value)).moved(move)
            )
    return x


@TABLE.add("LayerNormalization RMSNormalization", "axis epsilon stash_type")
def _layer(node: Node) -> Item:
    x, centre = node.tensor(), node.operator == "LayerNormalization"
    axes = range(node.axis(-1), x.ndim)
    return _scaled(node, build.normalise(x, axes, _epsilon(node), centre=centre))


@TABLE.add("InstanceNormalization", "epsilon")
@TABLE.add("GroupNormalization", "epsilon num_groups stash_type")
def _grouped(node: Node) -> Item:
    x = node.tensor()
    batch, channels, *others = x.shape
    groups = node.get("num_groups") if node.operator == "GroupNormalization" else channels
    if groups < 1 or channels % groups:
        raise Unsupported(f"{channels} channels do not form {groups} groups")
    found = build.normalise(x.reshape(batch, groups, -1), [2], _epsilon(node)).reshape(*x.shape)
    # Before opset 21, a group has one scale and one bias.
    repeats = channels // groups if node.context.opset < 21 else 1
    return _scaled(node, found, lambda a: a.repeat(repeats).reshape(channels, *[1] * len(others)))


@TABLE.add("LpNormalization", "axis p")
def _unit(node: Node) -> Item:
    """Runtimes differ on a vector of zeros, so that lies outside its domain."""
    x, axes = node.tensor(), [node.axis(-1)]
    if node.choice("p", 2, 1) == 2:
        return build.unit_length(x, axes)
    return build.divide(x, build.reduce_sum(build.activation(x, "Abs"), axes, True))
