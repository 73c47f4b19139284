"""Convolutions and pools, on tensors of [batch, height, width, channels]."""

import dataclasses
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from elina_ext import graph
from elina_ext.graph import Indices
from eran_driver.loaders import limits
from eran_driver.loaders.build import rounding
from eran_driver.loaders.build.elementwise import concat
from eran_driver.loaders.build.layers import greatest
from eran_driver.loaders.build.rounding import Constant, rounded
from eran_driver.loaders.build.tensor import (
    ABSENT,
    Order,
    Tensor,
    arranged,
    counts_up,
    in_order,
    sparse,
)
from eran_driver.loaders.limits import Unsupported

Pair = tuple[int, int]


@dataclass(frozen=True)
class Window:
    """Each pair is for the height, then the width."""

    kernel: Pair
    strides: Pair = (1, 1)
    dilations: Pair = (1, 1)
    before: Pair = (0, 0)
    after: Pair = (0, 0)
    """The padding."""
    ceil: bool = False
    """A last window may overhang the padding, if it starts before the input ends."""

    def __post_init__(self) -> None:
        steps, pads = (*self.kernel, *self.strides, *self.dilations), (*self.before, *self.after)
        if min(steps) < 1 or min(pads) < 0:
            raise Unsupported("a kernel size, stride or dilation is below 1, or a pad below 0")
        limits.require(max(*steps, *pads), limits.LAYER_NEURONS, "pixels in a stride or pad")

    def span(self, axis: int) -> int:
        return (self.kernel[axis] - 1) * self.dilations[axis] + 1

    def slack(self, axis: int, size: int) -> int:
        """The pixels that SAME's last window leaves over, or minus the padding that it needs."""
        return (size - 1) % self.strides[axis] + 1 - self.span(axis)

    def same(self, x: Tensor, *, odd_first: bool = False) -> "Window":
        """With the padding that gives ceil(size / stride) outputs, as TensorFlow's SAME."""
        rows, columns = (max(-self.slack(axis, x.shape[axis + 1]), 0) for axis in (0, 1))
        less, more = (rows // 2, columns // 2), (rows - rows // 2, columns - columns // 2)
        before, after = (more, less) if odd_first else (less, more)
        return dataclasses.replace(self, before=before, after=after)

    def count(self, axis: int, size: int) -> int:
        """The number of windows along an axis."""
        stride = self.strides[axis]
        room = self.before[axis] + size + self.after[axis] - self.span(axis)
        count = (-(-room // stride) if self.ceil else room // stride) + 1
        if self.ceil and (count - 1) * stride >= self.before[axis] + size:
            count -= 1
        if count < 1:
            raise Unsupported(f"a window of {self.span(axis)} does not fit an axis of {size}")
        return count


def conv(
    x: Tensor, filters: Constant, bias: Constant | None, window: Window, groups: int = 1
) -> Tensor:
    """filters is [kernel height, kernel width, input channels / groups, output channels]."""
    weights = rounded(filters)
    _note_image(x)
    batch, height, width, channels = x.shape
    expected = (*window.kernel, channels / max(groups, 1))
    if weights.shape[:-1] != expected or groups < 1 or weights.shape[-1] % groups:
        raise Unsupported(
            f"filters of shape {list(weights.shape)} (height, width, in, out) do not fit a kernel "
            f"of {list(window.kernel)} on {channels} channels in {groups} group(s)"
        )
    if batch != 1:
        limits.require(batch, 256, "images in one convolution")
        return concat([conv(x[i : i + 1], weights, bias, window, groups) for i in range(batch)], 0)
    input_grid = (height, width, channels)
    grid = (window.count(0, height), window.count(1, width), weights.shape[-1])
    order = in_order((1, *grid), grid)
    x = arranged(x, in_order(x.shape, input_grid))
    x.draft.regrid(x.node, input_grid)
    node = graph.Conv(
        source=x.source,
        filters=np.ascontiguousarray(weights.values),
        **order.affine(weights, None if bias is None else rounded(bias)),
        input_grid=input_grid,
        grid=grid,
        strides=window.strides,
        dilations=window.dilations,
        pads=window.before,
        groups=groups,
    )
    return Tensor(x.draft, x.draft.append(node, grid, weights.values.size), order.index)


def max_pool(x: Tensor, window: Window) -> Tensor:
    order, reads, _ = _pool(x, window)
    return greatest(x, order, reads)


def average_pool(x: Tensor, window: Window, *, count_padding: bool = False) -> Tensor:
    order, reads, padded_counts = _pool(x, window)
    counts = padded_counts if count_padding else (reads != ABSENT).sum(axis=-1, keepdims=True)
    if not counts.all():
        raise Unsupported("a window lies wholly in the padding")
    return sparse(x, order, reads, rounding.reciprocal(counts))


def _pool(x: Tensor, window: Window) -> tuple[Order, Indices, Any]:
    """The result's order, each window's neurons, and each window's size with its padding."""
    _note_image(x)
    batch, *sizes, channels = x.shape
    counts = [window.count(axis, size) for axis, size in enumerate(sizes)]
    shape = (batch, *counts, channels)
    limits.require(prod(shape) * prod(window.kernel), limits.LINKS, "links in one layer")
    places, covered = [], []
    for axis, size in enumerate(sizes):
        firsts = np.arange(counts[axis]) * window.strides[axis] - window.before[axis]
        place = firsts[:, None] + np.arange(window.kernel[axis]) * window.dilations[axis]
        covered.append((place < size + window.after[axis]).sum(axis=1))
        places.append(np.where((place >= 0) & (place < size), place, size))
    framed = np.pad(x.index, [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=ABSENT)
    reads = framed[:, places[0][:, None, :, None], places[1][None, :, None, :]]
    order = in_order(shape, (batch * counts[0], counts[1], channels))
    reads = np.moveaxis(reads, -1, 3).reshape(*shape, -1)
    return order, reads, np.outer(*covered)[:, :, None, None]


def _note_image(x: Tensor) -> None:
    """Learns the input's layout from the first window that slides over all of it."""
    if x.ndim != 4:
        raise Unsupported(f"it needs an image, and its input has the shape {list(x.shape)}")
    draft, channels = x.draft, x.shape[3]
    if draft.image is not None or x.node not in draft.origins or channels == 1:
        return
    pixels = draft.origins[x.node][x.index].reshape(-1, channels)
    pixels = np.sort(pixels[(pixels != ABSENT).all(axis=1)], axis=1)
    if len(pixels) > 1 and pixels.size == prod(draft.input_shape):
        if counts_up(pixels):
            draft.image = ("channels_last", channels)
        elif counts_up(pixels.T):
            draft.image = ("channels_first", channels)
