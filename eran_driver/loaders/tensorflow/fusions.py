"""Layers that TensorFlow spells as several operations, put together again.

The parts are sound as they are. Whole, PReLU is tighter and a dilated convolution is faster.
"""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from eran_driver.loaders.onnx.node import Fixed, Item
from eran_driver.loaders.tensorflow.flat import Node, Output

Items = Mapping[Output, Item]


def fused(node: Node, nodes: Mapping[str, Node], items: Items) -> Node:
    """One node that computes the same, or this one. `items` holds the results so far."""
    if node.op in ("Add", "AddV2"):
        return _prelu(node, nodes, items) or node
    if node.op == "BatchToSpaceND":
        return _dilated(node, nodes, items) or node
    return node


def _prelu(node: Node, nodes: Mapping[str, Node], items: Items) -> Node | None:
    """relu(x) + -alpha * relu(-x), as Keras writes it."""
    positive, product = (nodes[name] for name, _ in node.inputs)
    if (positive.op, product.op) != ("Relu", "Mul"):
        return None
    factor, negative = product.inputs[0], nodes[product.inputs[1][0]]
    slopes = items[factor]
    if negative.op != "Relu" or not isinstance(slopes, Fixed) or not slopes.exact:
        return None
    flipped = nodes[negative.inputs[0][0]]
    same_shape = items[product.name, 0].shape == items[positive.name, 0].shape
    if flipped.op != "Neg" or flipped.inputs != positive.inputs or not same_shape:
        return None
    return Node(node.name, "(PReLU)", [*positive.inputs, factor])


def _dilated(node: Node, nodes: Mapping[str, Node], items: Items) -> Node | None:
    """A plain convolution between SpaceToBatchND and BatchToSpaceND."""
    conv = nodes[node.inputs[0][0]]
    if conv.op not in ("Conv2D", "DepthwiseConv2dNative"):
        return None
    spread, given = nodes[conv.inputs[0][0]], conv.attributes
    plain = (given["padding"].s, given["data_format"].s) == (b"VALID", b"NHWC") and {
        *given["strides"].list.i,
        *given["dilations"].list.i,
    } == {1}
    parts = [items[source] for source in (*spread.inputs[1:], *node.inputs[1:])]
    if spread.op != "SpaceToBatchND" or not plain:
        return None
    block, pads, other_block, crops = (part.array for part in parts if isinstance(part, Fixed))
    if block.shape != (2,) or not np.array_equal(block, other_block) or (crops > pads).any():
        return None
    value = tf.compat.v1.AttrValue
    changed = {
        "dilations": value(list={"i": [1, *block.tolist(), 1]}),
        "padding": value(s=b"EXPLICIT"),
        "explicit_paddings": value(list={"i": [0, 0, *(pads - crops).ravel().tolist(), 0, 0]}),
    }
    return Node(conv.name, conv.op, [spread.inputs[0], conv.inputs[1]], given | changed)
