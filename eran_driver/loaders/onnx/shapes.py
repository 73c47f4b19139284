"""Operators that make constants, or only move elements."""

import dataclasses
import itertools
from math import prod
from operator import methodcaller
from typing import Any

import numpy as np

from eran_driver.loaders import build, limits
from eran_driver.loaders.build import indices
from eran_driver.loaders.build.elementwise import framed
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import folding, integers, proto
from eran_driver.loaders.onnx.node import Fixed, Item, Node, Table

TABLE = Table()


@TABLE.add("Constant", "value value_float value_floats value_int value_ints")
def _constant(node: Node) -> Item:
    ((name, value),) = node.attributes.items()
    kind = None if name == "value" else np.float32 if "float" in name else np.int64
    return Fixed(np.asarray(value, kind))


@TABLE.add("ConstantOfShape", "value")
def _constant_of_shape(node: Node) -> Item:
    shape = node.required(0)
    node.reserve(shape)
    return Fixed(np.broadcast_to(node.get("value", np.zeros(1, np.float32)).reshape(()), shape))


@TABLE.add("Shape", "start end")
def _shape(node: Node) -> Item:
    shape = node.shape()
    return Fixed(np.array(shape[node.get("start", 0) : node.get("end", len(shape))], np.int64))


@TABLE.add("Size")
def _size(node: Node) -> Item:
    return Fixed(np.array(prod(node.shape()), np.int64))


def _same(node: Node) -> Item:
    """The first input, which may be part of an activation still."""
    return node.inputs[0] or node.item()


TABLE.add("Identity")(_same)


@TABLE.add("Dropout", "ratio seed is_test")
def _dropout(node: Node) -> Item:
    training = node.fixed(2).array.any() if node.has(2) else False
    if training or (node.context.opset < 7 and not node.get("is_test", 0)):
        raise Unsupported("it is in training mode; export the model in evaluation mode")
    return _same(node)


@TABLE.add("Cast CastLike", "to saturate round_mode")
def _cast(node: Node) -> Item:
    kind = proto.dtype(node.get("to")) if node.operator == "Cast" else node.type(1)
    x = _same(node)
    if isinstance(x, Fixed):
        return folding.cast(node, x, kind)
    if kind == np.float16:
        raise Unsupported(f"it casts values that depend on the input to the type {kind}")
    if kind == node.type():
        return x
    if kind.kind != "f":
        return integers.cast(node, kind)
    rounds = node.type() == np.float64 or (node.type().kind != "b" and node.type().itemsize > 2)
    found = node.apply("Narrow" if rounds and kind == np.float32 else "Identity", node.operand())
    node.context.types[found] = kind
    return found


@TABLE.add("Reshape", "allowzero")
def _reshape(node: Node) -> Item:
    x, shape = node.item(), node.required(1)
    if not node.get("allowzero", 0):
        shape = [length or x.shape[axis] for axis, length in enumerate(shape)]
    if not node.constant and shape[:1] == [node.context.batch]:
        shape[0] = 1
    if min(shape, default=0) < -1:
        raise Unsupported(f"{shape} is not a shape")
    return x.moved(lambda array: array.reshape(shape))


@TABLE.add("Flatten", "axis")
def _flatten(node: Node) -> Item:
    x, axis = node.item(), node.get("axis", 1)
    return x.moved(lambda array: array.reshape(prod(x.shape[:axis]), prod(x.shape[axis:])))


@TABLE.add("Squeeze", "axes")
def _squeeze(node: Node) -> Item:
    axes = node.integers(1, "axes")
    if node.has(1) and not axes and 1 in node.shape():
        raise Unsupported(
            "onnxruntime and the standard differ on an empty list of axes; leave that input out"
        )
    return node.item().moved(lambda array: array.squeeze(tuple(axes) if axes else None))


@TABLE.add("Unsqueeze", "axes")
def _unsqueeze(node: Node) -> Item:
    return node.item().moved(lambda array: np.expand_dims(array, node.required(1, "axes")))


@TABLE.add("Transpose", "perm")
def _transpose(node: Node) -> Item:
    return node.item().moved(lambda array: array.transpose(node.attributes.get("perm")))


@TABLE.add("Expand")
def _expand(node: Node) -> Item:
    shape = np.broadcast_shapes(node.shape(), tuple(node.required(1)))
    node.reserve(shape)
    return node.item().moved(lambda array: np.broadcast_to(array, shape))


@TABLE.add("Tile")
def _tile(node: Node) -> Item:
    repeats = node.required(1)
    node.reserve([length * times for length, times in zip(node.shape(), repeats, strict=True)])
    return node.item().moved(lambda array: np.tile(array, repeats))


@TABLE.add("Slice", "starts ends axes")
def _slice(node: Node) -> Item:
    x, starts, ends = node.item(), node.required(1, "starts"), node.required(2, "ends")
    axes = node.integers(3, "axes") or range(len(starts))
    steps = node.integers(4) or [1] * len(starts)
    key = [slice(None)] * len(x.shape)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        if step < 0 and end in (2**31 - 1, 2**63 - 1):
            raise Unsupported(
                f"onnxruntime and the standard differ on a backward slice that ends at {end}; "
                "end it at a large negative number"
            )
        # Python gives nothing for a backward slice from before the first element; ONNX clamps.
        key[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x.moved(lambda array: array[tuple(key)])


@TABLE.add("Split", "axis split num_outputs")
def _split(node: Node) -> list[Item]:
    length, sizes = node.shape()[node.axis(0)], node.integers(1, "split")
    if not sizes:
        part = -(-length // node.outputs)
        sizes = [part] * (node.outputs - 1) + [length - part * (node.outputs - 1)]
    if len(sizes) != node.outputs:
        raise Unsupported(f"it has {node.outputs} outputs for the sizes {sizes}")
    return _pieces(node, sizes)


@TABLE.add("SplitToSequence", "axis keepdims")
def _split_to_sequence(node: Node) -> Item:
    length, sizes = node.shape()[node.axis(0)], node.integers(1) or [1]
    if not node.has(1) or node.shape(1) == ():
        limits.require(length // sizes[0], limits.NODES, "pieces")
        sizes = [min(sizes[0], length - start) for start in range(0, length, sizes[0])]
    pieces = _pieces(node, sizes)
    if not node.has(1) and not node.get("keepdims", 1):
        each = dataclasses.replace(node, inputs=pieces)
        pieces = [
            each.item(at).moved(methodcaller("squeeze", node.axis(0))) for at in range(length)
        ]
    node.context.inherit_types(node.inputs, pieces)
    return node.context.sequence(pieces)


def _pieces(node: Node, sizes: list[int]) -> list[Item]:
    x, axis = node.item(), node.axis(0)
    if sum(sizes) != x.shape[axis] or min(sizes) < 0:
        raise Unsupported(f"an axis of {x.shape[axis]} does not split into {sizes}")

    def piece(start: int, end: int) -> Item:
        return x.moved(lambda array: array[(slice(None),) * axis + (slice(start, end),)])

    return list(itertools.starmap(piece, itertools.pairwise([0, *itertools.accumulate(sizes)])))


@TABLE.add("Gather", "axis")
def _gather(node: Node) -> Item:
    x, axis = node.item(), node.axis(0)
    node.reserve((*x.shape[:axis], *node.shape(1), *x.shape[axis + 1 :]))
    if integers.is_integer(node, 1):
        return indices.take(node.value(), node.tensor(1), axis)
    return x.moved(lambda array: array.take(node.fixed(1).array, axis))


@TABLE.add("Concat", "axis")
def _concat(node: Node) -> Item:
    places, axis = range(len(node.inputs)), node.axis()
    node.reserve([sum(prod(node.shape(place)) for place in places)])
    if not node.constant:
        return build.concat([node.value(place) for place in places], axis)
    return folding.joined([node.fixed(place) for place in places], axis)


@TABLE.add("Pad", "mode pads value")
def _pad(node: Node) -> Item:
    return padded(node, node.choice("mode", "constant", "reflect", "edge", "wrap"))


def padded(node: Node, mode: Any) -> Item:
    """Pad, in any of numpy's modes."""
    x, pads = node.item(), node.required(1, "pads")
    axes = node.integers(3) or range(len(x.shape))
    widths = [(0, 0)] * len(x.shape)
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        widths[axis] = (before, after)
    node.reserve(
        [size + max(a, 0) + max(b, 0) for size, (a, b) in zip(x.shape, widths, strict=True)]
    )
    fill = node.fixed(2) if node.has(2) else Fixed(np.array(node.get("value", 0.0)))
    fill = fill.moved(lambda array: array.reshape(()))
    if not isinstance(x, Fixed):
        return build.pad(x, widths, mode, fill.for_layer())
    # The fill goes last, which is where the places that read nothing point.
    pool = folding.joined(
        [x.moved(np.ravel), folding.cast(node, fill, node.type()).moved(np.ravel)], 0
    )
    places = framed(np.arange(x.array.size).reshape(x.shape), widths, mode)
    return pool.moved(lambda array: array[places])


@TABLE.add("DepthToSpace SpaceToDepth", "blocksize mode")
def _blocks(node: Node) -> Item:
    (n, c, h, w), b = node.shape(), node.get("blocksize")
    depth_first = node.choice("mode", "DCR", "CRD") == "DCR"
    if node.operator == "DepthToSpace":
        split = (n, b, b, -1, h, w) if depth_first else (n, -1, b, b, h, w)
        axes = (0, 3, 4, 1, 5, 2) if depth_first else (0, 1, 4, 2, 5, 3)
        shape = (n, -1, h * b, w * b)
    else:
        split = (n, c, h // b, b, w // b, b)
        axes = (0, 3, 5, 1, 2, 4) if depth_first else (0, 1, 3, 5, 2, 4)
        shape = (n, -1, h // b, w // b)
    return node.item().moved(lambda array: array.reshape(split).transpose(axes).reshape(shape))
