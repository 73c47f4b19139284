"""Integers that depend on the input: casts, arithmetic, and their use as indices."""

from operator import itemgetter
from typing import Any

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.build import Tensor, indices
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx.node import Cases, Context, Fixed, Item, Node, Table

TABLE = Table()

_LARGEST = 2**40
"""Past any index, and far within what float64 holds exactly."""
_GROWING = "Add Sub Mul Neg Abs Sum ReduceSum CumSum MatMul"
"""As on real numbers, while the result fits its type."""
_PLAIN = """ArgMax ArgMin Cast CastLike Clip Concat Equal Expand Flatten Gather GatherElements
    GatherND Greater GreaterOrEqual Identity Less LessOrEqual Max MaxPool Min OneHot Pad ReduceMax
    ReduceMin Relu Reshape Shape Sign Size Slice Split Squeeze Tile Transpose Trilu Unsqueeze
    Where"""


def is_integer(node: Node, place: int) -> bool:
    return node.has(place) and node.varies(place) and node.type(place).kind in "iu"


def fitting(x: Tensor, kind: np.dtype[Any]) -> Tensor:
    """A whole x, with the network undefined where it does not fit the type."""
    least, most = (0, 1) if kind.kind == "b" else (np.iinfo(kind).min, np.iinfo(kind).max)
    return indices.within(x, max(least, -_LARGEST), min(most, _LARGEST))


def typed_input(context: Context, name: str, x: Tensor, kind: np.dtype[Any]) -> Tensor:
    """One of the model's inputs. If its type is not real, it takes the nearest whole values."""
    x.draft.name = name
    x = x if kind.kind == "f" else fitting(build.activation(x, "Round"), kind)
    context.types[x] = kind
    return x


def require_known(node: Node) -> None:
    """Refuses an operator whose meaning on integers is not that on real numbers."""
    if node.operator not in f"{_GROWING} {_PLAIN}".split():
        raise Unsupported("it is not supported on integers that depend on the input")


def checked(node: Node, result: Item) -> Item:
    """The result of an operator on integers."""
    if node.operator not in _GROWING.split() or isinstance(result, Fixed | Cases):
        return result
    return fitting(node.context.formulas.resolve(result), node.type())


def cast(node: Node, kind: np.dtype[Any]) -> Item:
    """To an integer or a truth value."""
    x, source = node.tensor(), node.type().kind
    if kind.kind == "b":
        zero = build.equal(x, 0.0) if source == "f" else indices.is_zero(x)
        found = build.subtract(1.0, zero)
    else:
        found = fitting(build.activation(x, "Trunc") if source == "f" else x, kind)
    node.context.types[found] = kind
    return found


@TABLE.add("ArgMax ArgMin", "axis keepdims select_last_index")
def _extreme(node: Node) -> Item:
    x, axis = node.tensor(), node.axis(0)
    x = x if node.operator == "ArgMax" else build.negate(x)
    found = indices.argmax(x, axis, last=bool(node.get("select_last_index", 0)))
    if node.get("keepdims", 1):
        found = found.moved(lambda index: np.expand_dims(index, axis))
    node.context.types[found] = np.dtype(np.int64)
    return found


@TABLE.add("OneHot", "axis")
def _one_hot(node: Node) -> Item:
    (depth,), values = node.required(1), node.fixed(2)
    if node.constant or values.array.dtype == np.float16:
        raise Unsupported("it is supported where its indices depend on the input")
    places = node.tensor()
    places = places if is_integer(node, 0) else build.activation(places, "Trunc")
    node.reserve([*node.shape(), depth])
    hot = indices.one_hot(indices.from_front(places, depth), range(depth))
    off, on = (values.moved(itemgetter(at)).for_layer() for at in (0, 1))
    found = build.where(hot, on, off)
    found = found.moved(lambda index: np.moveaxis(index, -1, node.get("axis", -1)))
    node.context.types[found] = values.array.dtype
    return found
