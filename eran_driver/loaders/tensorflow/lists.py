"""The lists of tensors that TensorFlow's loops read and fill."""

import numpy as np

from eran_driver.loaders import limits
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx.loops import members, stacked, unstacked
from eran_driver.loaders.onnx.node import Fixed, Item, Node, Table

TABLE = Table()
_UNWRITTEN = Fixed(np.empty(0))


@TABLE.add("TensorListReserve")
def _reserve(node: Node) -> Item:
    (count,) = node.required(1)
    limits.require(count, limits.ROUNDS, "tensors in one sequence")
    return node.context.sequence([_UNWRITTEN] * count)


@TABLE.add("TensorListFromTensor")
def _unstack(node: Node) -> Item:
    return node.context.sequence(unstacked(node, 0, 0))


def _place(node: Node) -> int:
    (place,) = node.required(1)
    if not 0 <= place < len(members(node)):
        raise Unsupported(f"the place {place} is outside its list")
    return place


def _written(items: list[Item]) -> list[Item]:
    if _UNWRITTEN in items:
        raise Unsupported("it reads an element of its list that nothing has written")
    return items


@TABLE.add("TensorListGetItem")
def _get(node: Node) -> list[Item]:
    return _written([members(node)[_place(node)]])


@TABLE.add("TensorListSetItem")
def _set(node: Node) -> Item:
    items = list(members(node))
    items[_place(node)] = node.item(2)
    return node.context.sequence(items)


@TABLE.add("TensorListStack", "num_elements")
def _stack(node: Node) -> Item:
    return stacked(node, _written(members(node)), 0)


@TABLE.add("TensorListLength")
def _length(node: Node) -> Item:
    return Fixed(np.array(len(members(node)), np.int32))
