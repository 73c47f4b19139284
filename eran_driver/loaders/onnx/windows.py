"""Convolutions, their transposes, and pools."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.build import Rounded, Tensor
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx.node import Item, Node, Table

TABLE = Table()
_WINDOW = "auto_pad dilations kernel_shape pads strides"
_MOST_SLACK = {"Conv": (2, 3), "AveragePool": (1, 2), "MaxPool": (0, 0)}
"""The pixels that the last window may leave over, with SAME_UPPER and with SAME_LOWER. Beyond that
onnxruntime shifts its windows, or fails, where the standard starts at the first pixel."""


def _channels_last(x: Any) -> Any:
    """[batch, channels, *axes] as [batch, *axes, channels]. A line is an image of one row."""
    if len(x.shape) not in (3, 4, 5):
        raise Unsupported(f"it has a {len(x.shape) - 2}-D window; up to 3-D is supported")
    return x.moved(lambda a: np.moveaxis(a if a.ndim > 3 else a[:, :, None], 1, -1))


def _channels_first(x: Tensor, node: Node) -> Tensor:
    x = x.moved(lambda index: np.moveaxis(index, -1, 1))
    return x if len(node.shape()) > 3 else x[:, :, 0]


def _each_axis(node: Node, values: Sequence[int], spare: int) -> tuple[int, ...]:
    """`spare` is for the rows of a line."""
    rank = len(node.shape()) - 2
    if len(values) != rank:
        raise Unsupported(f"{values} does not describe a {rank}-D window")
    return tuple(values) if rank > 1 else (spare, *values)


def _padding(node: Node) -> str:
    mode = node.choice("auto_pad", "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER") or "NOTSET"
    if mode != "NOTSET" and any(node.get("pads", [])):
        raise Unsupported(f"it has both pads and auto_pad={mode}")
    return mode


def _stated_window(node: Node, kernel: list[int]) -> build.Window:
    rank = len(node.shape()) - 2
    pads = node.get("pads", [0] * 2 * rank)
    return build.Window(
        kernel=_each_axis(node, kernel, 1),
        strides=_each_axis(node, node.get("strides", [1] * rank), 1),
        dilations=_each_axis(node, node.get("dilations", [1] * rank), 1),
        before=_each_axis(node, pads[:rank], 0),
        after=_each_axis(node, pads[rank:], 0),
        ceil=bool(node.get("ceil_mode", 0)),
    )


def _window(node: Node, image: Tensor, kernel: list[int]) -> build.Window:
    mode, window = _padding(node), _stated_window(node, kernel)
    if "SAME" not in mode:
        return window
    slack = max(window.slack(axis, size) for axis, size in enumerate(image.shape[1:-1]))
    if slack > _MOST_SLACK[node.operator][mode == "SAME_LOWER"]:
        raise Unsupported(
            f"with auto_pad={mode} and a stride this much larger than its kernel, onnxruntime and "
            "the standard place its windows differently; give explicit pads"
        )
    return window.same(image.shape[1:-1], odd_first=mode == "SAME_LOWER")


def _filters(node: Node) -> tuple[Rounded, list[int], Rounded | None]:
    """The filters with their first axis last, their kernel's shape, and the bias."""
    filters = _channels_last(node.weights(1)).moved(lambda values: np.moveaxis(values, 0, -1))
    kernel = node.get("kernel_shape", list(node.shape(1)[2:]))
    return filters, kernel, node.weights(2) if node.has(2) else None


@TABLE.add("Conv", f"{_WINDOW} group")
def _conv(node: Node) -> Item:
    (filters, kernel, bias), image = _filters(node), _channels_last(node.tensor())
    window = _window(node, image, kernel)
    return _channels_first(build.conv(image, filters, bias, window, node.get("group", 1)), node)


@TABLE.add("ConvTranspose", f"{_WINDOW} group output_padding output_shape")
def _conv_transpose(node: Node) -> Item:
    (filters, kernel, bias), image = _filters(node), _channels_last(node.tensor())
    mode, window = _padding(node), _stated_window(node, kernel)
    lengths, spans = np.array(image.shape[1:-1]), list(map(window.span, range(image.ndim - 2)))
    extra = _each_axis(node, node.get("output_padding", [0] * len(kernel)), 0)
    full = (lengths - 1) * window.strides + spans + extra
    sizes = full - window.before - window.after
    if "output_shape" in node.attributes:
        sizes = np.array(_each_axis(node, node.get("output_shape"), 1))
    elif "SAME" in mode:
        sizes = lengths * window.strides
        if (sizes > full).any():
            raise Unsupported(
                f"with auto_pad={mode} and a stride larger than its kernel, onnxruntime and the "
                "standard give different sizes; give explicit pads and output_padding"
            )
    if "output_shape" in node.attributes or "SAME" in mode:
        cropped = full - sizes
        if (cropped < -1).any() or (node.context.opset < 11 and (cropped % 2 * cropped > 0).any()):
            raise Unsupported(
                "onnxruntime and the standard place a result of this size differently; "
                "give explicit pads and output_padding"
            )
        window = window.padded(cropped.clip(0).tolist(), odd_first=mode != "SAME_UPPER")
    found = build.conv_transpose(image, filters, bias, window, sizes.tolist(), node.get("group", 1))
    return _channels_first(found, node)


@TABLE.add("MaxPool", f"{_WINDOW} ceil_mode storage_order")
@TABLE.add("AveragePool", f"{_WINDOW} ceil_mode count_include_pad")
def _pool(node: Node) -> Item:
    if "SAME" in node.get("auto_pad", "") and max(node.get("dilations", [1])) > 1:
        raise Unsupported(
            "onnxruntime and the standard pad a dilated pool differently; give explicit pads"
        )
    image = _channels_last(node.tensor())
    window = _window(node, image, node.get("kernel_shape"))
    if node.operator == "MaxPool":
        return _channels_first(build.max_pool(image, window), node)
    found = build.average_pool(image, window, count_padding=bool(node.get("count_include_pad", 0)))
    return _channels_first(found, node)
