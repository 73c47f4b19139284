"""TensorFlow's operations that have a `data_format`."""

import dataclasses
from typing import Any

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.build import Tensor
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx.node import Item, Node, Table
from eran_driver.loaders.tensorflow.operators import onnx

TABLE = Table()
_WINDOW = "data_format strides padding explicit_paddings"


def _is_planar(node: Node) -> bool:
    return bool(node.choice("data_format", "NHWC", "NCHW") == "NCHW")


def _image(node: Node) -> Tensor:
    return node.tensor().transpose(0, 2, 3, 1) if _is_planar(node) else node.tensor()


def _restored(node: Node, image: Tensor) -> Tensor:
    return image.transpose(0, 3, 1, 2) if _is_planar(node) else image


def _spatial(node: Node, values: list[int], neutral: int) -> tuple[int, int]:
    """Of one value for each of four axes, those for the height and the width."""
    batch, height, width, channels = np.take(values, [0, 2, 3, 1]) if _is_planar(node) else values
    if (batch, channels) != (neutral, neutral):
        raise Unsupported(f"{values} moves its window along the batch or the channels")
    return int(height), int(width)


def _window(node: Node, image: Tensor, kernel: Any) -> build.Window:
    strides, dilations = (_spatial(node, node.get(k, [1] * 4), 1) for k in ("strides", "dilations"))
    window = build.Window(kernel, strides, dilations)
    padding = node.choice("padding", "VALID", "SAME", "EXPLICIT")
    if padding == "EXPLICIT":
        before, after = (_spatial(node, node.get("explicit_paddings")[i::2], 0) for i in (0, 1))
        return dataclasses.replace(window, before=before, after=after)
    return window.same(image) if padding == "SAME" else window


@TABLE.add("Conv2D DepthwiseConv2dNative", f"{_WINDOW} dilations use_cudnn_on_gpu")
def _conv(node: Node) -> Item:
    image, filters = _image(node), node.weights(1)
    if node.operator == "DepthwiseConv2dNative":
        filters = filters.moved(lambda values: values.reshape(*values.shape[:2], 1, -1))
    window, groups = _window(node, image, filters.shape[:2]), image.shape[3] // filters.shape[2]
    return _restored(node, build.conv(image, filters, None, window, groups))


@TABLE.add("MaxPool AvgPool", f"{_WINDOW} ksize")
def _pool(node: Node) -> Item:
    image = _image(node)
    window = _window(node, image, _spatial(node, node.get("ksize"), 1))
    if node.operator == "MaxPool":
        return _restored(node, build.max_pool(image, window))
    return _restored(node, build.average_pool(image, window))


@TABLE.add("BiasAdd", "data_format")
def _bias_add(node: Node) -> Item:
    trailing = len(node.shape()) - 2 if _is_planar(node) else 0
    bias = node.item(1).moved(lambda array: array.reshape(-1, *[1] * trailing))
    return onnx(node, "Add", node.inputs[0], bias)


@TABLE.add(
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
    "data_format epsilon is_training exponential_avg_factor",
)
def _batch_norm(node: Node) -> Item:
    if node.get("is_training"):
        raise Unsupported("it is in training mode; export the model with training=False")
    scale, shift, mean, variance = map(node.weights, range(1, 5))
    found = build.batch_norm(_image(node), scale, shift, mean, variance, node.get("epsilon"))
    return _restored(node, found)
