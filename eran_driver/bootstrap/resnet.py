"""A ResNet's ONNX graph, built from its tensors under timm's names, so that PyTorch is not needed.

The tensors' shapes give the depth, the kind of block and the groups. Strides are those of version
1.5: each stage after the first halves the image in its first 3x3 convolution.
"""

import itertools
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from eran_driver.errors import InputError

FEATURES = "last_stages"
"""The channel means of the last two stages, side by side. The last alone is specialised to
ImageNet's classes, and scores two points less on CIFAR-10."""

_EPSILON = 1e-5
"""Of every batch normalisation, in both timm and Transformers."""
_STATISTICS = ("weight", "bias", "running_mean", "running_var")


def build(tensors: dict[str, NDArray[Any]], shape: tuple[int, int, int]) -> onnx.ModelProto:
    """The whole classifier, for inputs of `shape`, channels first. Refuses any other tensor."""
    graph = _Graph(tensors)
    flow, channels = graph.convolution("input", shape[0], "conv1", "bn1", 2)
    flow = graph.add("Relu", [flow], "act1")
    flow = graph.add(
        "MaxPool", [flow], "maxpool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4
    )
    means = []
    for stage in graph.numbers("layer{}.0.conv1.weight", 1):
        blocks = graph.numbers(f"layer{stage}.{{}}.conv1.weight", 0)
        for block in blocks:
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            flow, channels = graph.block(flow, channels, name, stride)
            flow = graph.add("Relu", [flow], f"layer{stage}" if block == blocks[-1] else name)
        means.append(graph.add("GlobalAveragePool", [flow], f"layer{stage}.mean"))
    graph.add("Flatten", [graph.add("Concat", means[-2:], "means", axis=1)], FEATURES)
    flow = graph.add("Flatten", [means[-1]], "global_pool")
    if "fc.weight" in tensors:
        weight, bias = graph.take("fc.weight"), graph.take("fc.bias")
        flow, channels = graph.add("Gemm", [flow, weight, bias], "fc", transB=1), len(bias)
    if unused := [name for name in graph.unused if not name.endswith(".num_batches_tracked")]:
        raise InputError(f"its tensor {min(unused)} is no part of a plain ResNet")

    given = helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, ["batch", *shape])
    found = helper.make_tensor_value_info(flow, onnx.TensorProto.FLOAT, ["batch", channels])
    whole = helper.make_graph(graph.nodes, "resnet", [given], [found], graph.constants)
    return helper.make_model(whole, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])


class _Graph:
    def __init__(self, tensors: dict[str, NDArray[Any]]) -> None:
        self.unused = dict(tensors)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def numbers(self, pattern: str, first: int) -> list[int]:
        """Those, counting from `first`, for which `pattern` names a tensor."""
        counted = itertools.count(first)
        return list(itertools.takewhile(lambda n: pattern.format(n) in self.unused, counted))

    def take(self, name: str) -> NDArray[np.float64]:
        if name not in self.unused:
            raise InputError(f"it lacks the tensor {name}")
        return self.unused.pop(name).astype(np.float64)

    def add(self, operator: str, operands: list[Any], name: str, **attributes: Any) -> str:
        """An operand is the name of an earlier output, or an array."""
        names = [o if isinstance(o, str) else f"{name}/{at}" for at, o in enumerate(operands)]
        for operand, label in zip(operands, names, strict=True):
            if not isinstance(operand, str):
                self.constants.append(numpy_helper.from_array(operand.astype(np.float32), label))
        self.nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        return name

    def convolution(
        self, flow: str, channels: int, name: str, norm: str, stride: int
    ) -> tuple[str, int]:
        """With the batch normalisation `norm` folded in: the output, and its channels."""
        filters = self.take(f"{name}.weight")
        scale, shift, mean, variance = (self.take(f"{norm}.{part}") for part in _STATISTICS)
        scale = scale / np.sqrt(variance + _EPSILON)
        operands = [flow, filters * scale[:, None, None, None], shift - mean * scale]
        layout = {
            "kernel_shape": filters.shape[2:],
            "strides": [stride] * 2,
            "pads": [filters.shape[2] // 2] * 4,
            "group": channels // filters.shape[1],
        }
        return self.add("Conv", operands, norm, **layout), len(filters)

    def block(self, source: str, channels: int, name: str, stride: int) -> tuple[str, int]:
        """A residual block short of its last ReLU."""
        steps = self.numbers(f"{name}.conv{{}}.weight", 1)
        flow, width = source, channels
        for step in steps:
            halving = stride if step == len(steps) - 1 else 1
            names = f"{name}.conv{step}", f"{name}.bn{step}"
            flow, width = self.convolution(flow, width, *names, halving)
            if step < len(steps):
                flow = self.add("Relu", [flow], f"{name}.act{step}")
        if f"{name}.downsample.0.weight" in self.unused:
            names = f"{name}.downsample.0", f"{name}.downsample.1"
            source, _ = self.convolution(source, channels, *names, stride)
        return self.add("Add", [flow, source], f"{name}.sum"), width
