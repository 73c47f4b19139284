"""TensorFlow's operations, in terms of ONNX's where the two agree."""

import dataclasses
import functools
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import loops, positions, shapes
from eran_driver.loaders.onnx.node import Fixed, Item, Node, Table
from eran_driver.loaders.onnx.walk import run

TABLE = Table()
OPSET = 20

_RENAMED = {
    "AddV2": "Add",
    "AddN": "Sum",
    "RealDiv": "Div",
    "FloorMod": "Mod",
    "Maximum": "Max",
    "Minimum": "Min",
    "GreaterEqual": "GreaterOrEqual",
    "LessEqual": "LessOrEqual",
    "SelectV2": "Where",
    "BroadcastTo": "Expand",
    "ExpandDims": "Unsqueeze",
    "Inv": "Reciprocal",
    "Rint": "Round",
    "IsNan": "IsNaN",
    "LogicalAnd": "And",
    "LogicalOr": "Or",
    "LogicalNot": "Not",
    "GatherNd": "GatherND",
    "ResourceGather": "Gather",
    "TensorScatterUpdate": "ScatterND",
}
_SAME_NAME = (
    "Add Sub Mul Div Neg Pow Abs Sign Sqrt Reciprocal Exp Expm1 Log Log1p Erf Tanh Sigmoid "
    "Softplus Relu Elu Greater Less Equal Softmax LogSoftmax Range Tile "
    "Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Softsign Floor Ceil Round"
)


def results(node: Node, operator: str, *inputs: Item | None, **attributes: Any) -> Sequence[Item]:
    """An ONNX operator, under this node's label."""
    return run(dataclasses.replace(node, operator=operator, inputs=inputs, attributes=attributes))


def onnx(node: Node, operator: str, *inputs: Item | None, **attributes: Any) -> Item:
    return results(node, operator, *inputs, **attributes)[0]


def _fixed(values: Any) -> Fixed:
    return Fixed(np.asarray(values))


@TABLE.add(f"{_SAME_NAME} {' '.join(_RENAMED)}", "N")
def _alike(node: Node) -> Item:
    return onnx(node, _RENAMED.get(node.operator, node.operator), *node.inputs)


@TABLE.add("Select")
def _select(node: Node) -> Item:
    """A condition of one axis picks whole rows."""
    spare = len(node.shape(1)) - 1 if len(node.shape(0)) == 1 else 0
    condition = onnx(node, "Unsqueeze", node.item(), axes=range(1, 1 + spare)) if spare else None
    return onnx(node, "Where", condition or node.inputs[0], *node.inputs[1:])


@TABLE.add("NotEqual")
def _unequal(node: Node) -> Item:
    return onnx(node, "Not", onnx(node, "Equal", *node.inputs))


@TABLE.add("DivNoNan")
def _guarded_quotient(node: Node) -> Item:
    if not node.fixed(1).array.all():
        raise Unsupported("it divides by zero")
    return onnx(node, "Div", *node.inputs)


@TABLE.add("FloorDiv")
def _floor_quotient(node: Node) -> Item:
    if node.type().kind == "f":
        return onnx(node, "Floor", onnx(node, "Div", *node.inputs))
    divisible = onnx(node, "Sub", node.fixed(0), onnx(node, "Mod", *node.inputs))
    return onnx(node, "Div", divisible, node.fixed(1))


@TABLE.add("SquaredDifference")
def _squared_difference(node: Node) -> Item:
    difference = onnx(node, "Sub", *node.inputs)
    return onnx(node, "Mul", difference, difference)


@TABLE.add("Einsum", "N equation")
def _einsum(node: Node) -> Item:
    return onnx(node, "Einsum", *node.inputs, equation=node.get("equation"))


@TABLE.add("Cumsum", "exclusive reverse")
def _running_sum(node: Node) -> Item:
    return onnx(node, "CumSum", *node.inputs, **node.attributes)


@TABLE.add("MatrixBandPart")
def _band(node: Node) -> Item:
    """A negative count keeps the whole triangle."""
    below, above = (n if (n := node.required(at)[0]) >= 0 else max(node.shape()) for at in (1, 2))
    return positions.banded(node.item(), -below, above)


@TABLE.add("TensorScatterAdd TensorScatterMax TensorScatterMin")
def _scatter(node: Node) -> Item:
    return onnx(node, "ScatterND", *node.inputs, reduction=node.operator[-3:].lower())


@TABLE.add("ZerosLike OnesLike")
def _filled_like(node: Node) -> Item:
    value = np.array(node.operator == "OnesLike", node.type())
    return Fixed(np.broadcast_to(value, node.shape()))


@TABLE.add("BroadcastArgs")
def _joint_shape(node: Node) -> Item:
    return Fixed(np.array(np.broadcast_shapes(node.required(0), node.required(1)), node.type()))


@TABLE.add("Erfc")
def _erfc(node: Node) -> Item:
    return node.apply("Erfc", node.operand())


@TABLE.add("Square")
def _square(node: Node) -> Item:
    return onnx(node, "Mul", *node.inputs, *node.inputs)


@TABLE.add("Rsqrt")
def _rsqrt(node: Node) -> Item:
    return onnx(node, "Reciprocal", onnx(node, "Sqrt", *node.inputs))


@TABLE.add("Relu6")
def _relu6(node: Node) -> Item:
    return onnx(node, "Clip", *node.inputs, min=0.0, max=6.0)


@TABLE.add("ClipByValue")
def _clip(node: Node) -> Item:
    x, low, high = node.inputs
    return onnx(node, "Max", onnx(node, "Min", x, high), low)


@TABLE.add("LeakyRelu", "alpha")
def _leaky_relu(node: Node) -> Item:
    return onnx(node, "LeakyRelu", *node.inputs, alpha=node.get("alpha"))


@TABLE.add("(PReLU)")
def _prelu(node: Node) -> Item:
    """Made by `fusions`, with the slopes negated."""
    return onnx(node, "PRelu", node.item(), onnx(node, "Neg", node.fixed(1)))


@TABLE.add("Selu")
def _selu(node: Node) -> Item:
    # The file holds no constants. The error spans the ideal ones and those rounded to float32.
    x = build.activation(node.tensor(), "Selu", 1.6732632423543772, 1.0507009873554805)
    return build.multiply(x, build.Rounded(np.ones(()), 2.0**-23))


@TABLE.add("Cast")
def _cast(node: Node) -> Item:
    return onnx(node, "CastLike", *node.inputs, Fixed(np.empty(0, node.get("DstT"))))


def _flipped(node: Node, place: int) -> Item:
    *stack, rows, columns = range(len(node.shape(place)))
    return onnx(node, "Transpose", node.item(place), perm=[*stack, columns, rows])


@TABLE.add("MatMul", "transpose_a transpose_b a_is_sparse b_is_sparse")
@TABLE.add("BatchMatMul BatchMatMulV2 BatchMatMulV3", "adj_x adj_y")
def _matmul(node: Node) -> Item:
    flags = ("transpose_a", "transpose_b") if node.operator == "MatMul" else ("adj_x", "adj_y")
    factors = [
        _flipped(node, place) if node.get(flag) else node.item(place)
        for place, flag in enumerate(flags)
    ]
    return onnx(node, "MatMul", *factors)


@TABLE.add("Sum Mean Max Min Prod Any All", "keep_dims")
def _reduce(node: Node) -> Item:
    how = {"keepdims": node.get("keep_dims"), "noop_with_empty_axes": True}
    kind = {"Any": "Max", "All": "Min"}.get(node.operator, node.operator)
    return onnx(node, f"Reduce{kind}", *node.inputs, **how)


@TABLE.add("Rank")
def _rank(node: Node) -> Item:
    return _fixed(np.int32(len(node.shape())))


@TABLE.add("Shape Size")
def _measure(node: Node) -> Item:
    found = onnx(node, node.operator, *node.inputs)
    return onnx(node, "CastLike", found, Fixed(np.empty(0, node.get("out_type"))))


@TABLE.add("Fill")
def _fill(node: Node) -> Item:
    return onnx(node, "Expand", *reversed(node.inputs))


@TABLE.add("Reshape")
def _reshape(node: Node) -> Item:
    return onnx(node, "Reshape", *node.inputs, allowzero=True)


@TABLE.add("Squeeze", "squeeze_dims")
def _squeeze(node: Node) -> Item:
    return onnx(node, "Squeeze", *node.inputs, axes=node.get("squeeze_dims"))


@TABLE.add("Transpose")
def _transpose(node: Node) -> Item:
    return onnx(node, "Transpose", node.item(), perm=node.required(1))


@TABLE.add("ReverseV2")
def _reverse(node: Node) -> Item:
    return node.item().moved(functools.partial(np.flip, axis=node.required(1)))


@TABLE.add("GatherV2")
def _gather(node: Node) -> Item:
    return onnx(node, "Gather", *node.inputs[:2], axis=node.required(2)[0])


@TABLE.add("ConcatV2", "N")
def _concat(node: Node) -> Item:
    return onnx(node, "Concat", *node.inputs[:-1], axis=node.required(len(node.inputs) - 1)[0])


@TABLE.add("Pack", "N axis")
def _pack(node: Node) -> Item:
    parts = [onnx(node, "Unsqueeze", part, axes=[node.get("axis")]) for part in node.inputs]
    return onnx(node, "Concat", *parts, axis=node.get("axis"))


@TABLE.add("Unpack", "num axis")
def _unpack(node: Node) -> list[Item]:
    return loops.unstacked(node, 0, node.axis())


@TABLE.add("Split SplitV", "num_split")
def _split(node: Node) -> Sequence[Item]:
    count, even = node.get("num_split"), node.operator == "Split"
    x, (axis,) = node.item(1 if even else 0), node.required(0 if even else 2)
    length = x.shape[axis]
    sizes = [length // count] * min(count, length) if even else node.required(1)
    sizes = [length - sum(sizes) - 1 if size == -1 else size for size in sizes]
    return results(dataclasses.replace(node, outputs=count), "Split", x, axis=axis, split=sizes)


@TABLE.add("Slice")
def _slice(node: Node) -> Item:
    spans = zip(node.required(1), node.required(2), strict=True)
    key = tuple(slice(start, None if size == -1 else start + size) for start, size in spans)
    return node.item().moved(lambda array: array[key])


@TABLE.add("StridedSlice", "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask")
def _strided_slice(node: Node) -> Item:
    def part(place: int, begin: int, end: int, step: int) -> Any:
        def masked(kind: str) -> bool:
            return bool(node.get(f"{kind}_mask") >> place & 1)

        if masked("ellipsis") or masked("new_axis"):
            return ... if masked("ellipsis") else None
        if masked("shrink_axis"):
            return begin
        return slice(None if masked("begin") else begin, None if masked("end") else end, step)

    spans = zip(node.required(1), node.required(2), node.required(3), strict=True)
    key = tuple(part(place, *span) for place, span in enumerate(spans))
    return node.item().moved(lambda array: array[key])


@TABLE.add("Pad PadV2")
def _pad(node: Node) -> Item:
    return onnx(node, "Pad", node.item(), node.fixed(1).moved(np.transpose), *node.inputs[2:])


@TABLE.add("MatrixDiagV3", "align")
def _diagonal(node: Node) -> Item:
    """As tf.eye writes it. `align` concerns only bands of several diagonals."""
    *stack, side = node.shape()
    if node.required(1) != [0] or not {*node.required(2), *node.required(3)} <= {-1, side}:
        raise Unsupported("only the main diagonal of a square matrix is supported")
    node.reserve([*stack, side, side])
    filled = onnx(node, "Pad", node.item(), _fixed([0] * (2 * len(stack) + 1) + [1]), node.fixed(4))
    places = np.where(np.eye(side, dtype=bool), np.arange(side), side)
    return onnx(node, "Gather", filled, _fixed(places), axis=len(stack))


@TABLE.add("MirrorPad", "mode")
def _mirror_pad(node: Node) -> Item:
    reflect = node.choice("mode", "REFLECT", "SYMMETRIC") == "REFLECT"
    step = dataclasses.replace(node, inputs=[node.item(), node.fixed(1).moved(np.transpose)])
    return shapes.padded(step, "reflect" if reflect else "symmetric")


def _pairs(node: Node, place: int) -> list[tuple[int, int]]:
    numbers = node.required(place)
    return list(zip(numbers[::2], numbers[1::2], strict=True))


@TABLE.add("SpaceToBatchND")
def _space_to_batch(node: Node) -> Item:
    block, rank = node.required(1), len(node.required(1))
    widths = [(0, 0), *_pairs(node, 2), *[(0, 0)] * (len(node.shape()) - rank - 1)]
    x = build.pad(node.tensor(), widths)
    coarse = [size // step for size, step in zip(x.shape[1:], block, strict=False)]
    rest = x.shape[rank + 1 :]
    x = x.reshape(x.shape[0], *np.column_stack([coarse, block]).ravel().tolist(), prod(rest))
    axes = (*range(2, 2 * rank + 1, 2), 0, *range(1, 2 * rank + 2, 2))
    return x.transpose(*axes).reshape(-1, *coarse, *rest)


@TABLE.add("BatchToSpaceND")
def _batch_to_space(node: Node) -> Item:
    x, block, rank = node.tensor(), node.required(1), len(node.required(1))
    coarse, rest = x.shape[1 : rank + 1], x.shape[rank + 1 :]
    pairs = [axis for place in range(rank) for axis in (rank + 1 + place, place)]
    x = x.reshape(*block, -1, *coarse, prod(rest)).transpose(rank, *pairs, 2 * rank + 1)
    x = x.reshape(x.shape[0], *np.multiply(coarse, block).tolist(), *rest)
    crops = [(-before, -after) for before, after in _pairs(node, 2)]
    return build.pad(x, [(0, 0), *crops, *[(0, 0)] * len(rest)])
