"""TensorFlow's operations on images and volumes."""

import dataclasses
import itertools
from collections.abc import Sequence
from fractions import Fraction
from operator import methodcaller

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.build import Tensor, resampling
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx.node import Item, Node, Table
from eran_driver.loaders.tensorflow.operators import onnx

TABLE = Table()
_WINDOW = "data_format strides padding explicit_paddings"
_CONVOLUTION = f"{_WINDOW} dilations use_cudnn_on_gpu"


def _is_planar(node: Node) -> bool:
    return bool(node.choice("data_format", "NHWC", "NCHW", "NDHWC", "NCDHW").startswith("NC"))


def _image(node: Node, place: int = 0) -> Tensor:
    if node.type(place).kind != "f":
        raise Unsupported("it is not supported on integers")
    x = node.tensor(place)
    return x.moved(lambda index: np.moveaxis(index, 1, -1)) if _is_planar(node) else x


def _restored(node: Node, image: Tensor) -> Tensor:
    return image.moved(lambda index: np.moveaxis(index, -1, 1)) if _is_planar(node) else image


def _channels_last(node: Node, values: list[int]) -> list[int]:
    """One value for each axis."""
    return [values[0], *values[2:], values[1]] if _is_planar(node) else values


def _spatial(node: Node, values: list[int], neutral: int) -> tuple[int, ...]:
    """Of one value for each axis, those for the axes along which a window slides."""
    batch, *sliding, channels = _channels_last(node, values)
    if (batch, channels) != (neutral, neutral):
        raise Unsupported(f"{values} moves its window along the batch or the channels")
    return tuple(sliding)


def _window(node: Node, sizes: Sequence[int], kernel: tuple[int, ...]) -> build.Window:
    """`sizes` are the lengths of the axes along which it slides."""
    ones, none = [1] * (len(sizes) + 2), (0,) * len(sizes)
    strides, dilations = (_spatial(node, node.get(k, ones), 1) for k in ("strides", "dilations"))
    window = build.Window(kernel, strides, dilations, none, none)
    padding = node.choice("padding", "VALID", "SAME", "EXPLICIT")
    if padding == "EXPLICIT":
        before, after = (_spatial(node, node.get("explicit_paddings")[i::2], 0) for i in (0, 1))
        return dataclasses.replace(window, before=before, after=after)
    return window.same(sizes) if padding == "SAME" else window


@TABLE.add("Conv2D Conv3D DepthwiseConv2dNative", _CONVOLUTION)
def _conv(node: Node) -> Item:
    image, filters = _image(node), node.weights(1)
    if node.operator == "DepthwiseConv2dNative":
        filters = filters.moved(lambda values: values.reshape(*values.shape[:2], 1, -1))
    window = _window(node, image.shape[1:-1], filters.shape[:-2])
    groups = image.shape[-1] // filters.shape[-2]
    return _restored(node, build.conv(image, filters, None, window, groups))


@TABLE.add("Conv2DBackpropInput Conv3DBackpropInputV2", _CONVOLUTION)
def _conv_transpose(node: Node) -> Item:
    """Its settings describe the convolution that leads from its result to its input."""
    image, filters, shape = _image(node, 2), node.weights(1), node.required(0)
    _, *sizes, channels = (
        _channels_last(node, shape) if shape[2:] else (0, *shape, filters.shape[2])
    )
    window = _window(node, sizes, filters.shape[:-2])
    if tuple(itertools.starmap(window.count, enumerate(sizes))) != image.shape[1:-1]:
        raise Unsupported(f"a result of shape {shape} does not fit its input")
    groups = channels // filters.shape[-2]
    return _restored(node, build.conv_transpose(image, filters, None, window, sizes, groups))


@TABLE.add("MaxPool AvgPool MaxPool3D AvgPool3D", f"{_WINDOW} ksize")
def _pool(node: Node) -> Item:
    image = _image(node)
    window = _window(node, image.shape[1:-1], _spatial(node, node.get("ksize"), 1))
    pool = build.max_pool if node.operator.startswith("Max") else build.average_pool
    return _restored(node, pool(image, window))


@TABLE.add("ResizeBilinear ResizeNearestNeighbor", "align_corners half_pixel_centers")
def _resize(node: Node) -> Item:
    corners, centres = node.get("align_corners"), node.get("half_pixel_centers")
    x, sizes, (batch, *lengths, channels) = node.tensor(), node.required(1), node.shape()
    if min(sizes) < 1 or (corners and centres):
        raise Unsupported("its size is empty, or it aligns both corners and centres")
    node.reserve([batch, *sizes, channels])
    resampling.require_short(max(*sizes, *lengths))
    shift, coordinates = Fraction(centres, 2), {}
    for axis, length, size in zip((1, 2), lengths, sizes, strict=True):
        span, steps = (length - 1, size - 1) if corners and size > 1 else (length, size)
        if node.operator == "ResizeBilinear":
            coordinates[axis] = [(pixel + shift) * span / steps - shift for pixel in range(size)]
            continue
        # The kernel is the only definition, and it picks pixels in float32.
        at = (np.arange(size, dtype=np.float32) + float(shift)) * (np.float32(span) / steps)
        pixels = np.floor(at.astype(np.float64) + corners / 2).astype(np.intp)
        x = x.moved(methodcaller("take", pixels, axis, mode="clip"))
    if not coordinates:
        return x
    # It gives float32, whatever it is given.
    found = resampling.interpolate(x, coordinates, 2 * max(lengths))
    node.context.types[found] = np.dtype(np.float32)
    return found


@TABLE.add("DepthToSpace SpaceToDepth", "block_size data_format")
def _blocks(node: Node) -> Item:
    planar, size = _image(node).transpose(0, 3, 1, 2), node.get("block_size")
    found = onnx(node, node.operator, planar, blocksize=size)
    assert isinstance(found, Tensor)
    moved = _restored(node, found.transpose(0, 2, 3, 1))
    node.context.types[moved] = node.type()
    return moved


@TABLE.add("BiasAdd", "data_format")
def _bias_add(node: Node) -> Item:
    trailing = len(node.shape()) - 2 if _is_planar(node) else 0
    bias = node.item(1).moved(lambda array: array.reshape(-1, *[1] * trailing))
    return onnx(node, "Add", node.inputs[0], bias)


def _is_layer_norm(node: Node) -> bool:
    """Keras 2 writes one as the training mode of a batch of one, with no weights or statistics."""
    if any(map(node.varies, range(1, 5))) or node.shape()[0] != 1 or len(node.shape()) != 4:
        return False
    scale, shift, mean, variance = map(node.fixed, range(1, 5))
    plain = scale.exact and shift.exact and (scale.array == 1).all() and not shift.array.any()
    return bool(plain) and mean.array.size == variance.array.size == 0


@TABLE.add(
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
    "data_format epsilon is_training exponential_avg_factor",
)
def _batch_norm(node: Node) -> Item:
    if node.get("is_training") and _is_layer_norm(node):
        return _restored(node, build.normalise(_image(node), (0, 1, 2), node.get("epsilon")))
    if node.get("is_training"):
        raise Unsupported("it is in training mode; export the model with training=False")
    scale, shift, mean, variance = map(node.weights, range(1, 5))
    found = build.batch_norm(_image(node), scale, shift, mean, variance, node.get("epsilon"))
    return _restored(node, found)
