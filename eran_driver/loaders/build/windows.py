"""Convolutions and pools, on tensors of [batch, height, width, channels] or with more axes."""

import dataclasses
import functools
from collections.abc import Sequence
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
from eran_driver.loaders.build.rounding import Constant, Rounded, rounded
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

Sizes = tuple[int, ...]


@dataclass(frozen=True)
class Window:
    """Each tuple has a number for each axis between the batch and the channels."""

    kernel: Sizes
    strides: Sizes = (1, 1)
    dilations: Sizes = (1, 1)
    before: Sizes = (0, 0)
    after: Sizes = (0, 0)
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

    def same(self, sizes: Sequence[int], *, odd_first: bool = False) -> "Window":
        """With the padding that gives ceil(size / stride) outputs, as TensorFlow's SAME."""
        totals = [max(-self.slack(axis, size), 0) for axis, size in enumerate(sizes)]
        return self.padded(totals, odd_first=odd_first)

    def padded(self, totals: Sequence[int], *, odd_first: bool = False) -> "Window":
        """With so much padding on each axis, shared between its ends."""
        less, more = tuple(n // 2 for n in totals), tuple(n - n // 2 for n in totals)
        before, after = (more, less) if odd_first else (less, more)
        return dataclasses.replace(self, before=before, after=after)

    def places(self, axis: int, size: int) -> Indices:
        """[window, tap]: the pixel that is read, which may lie outside the axis."""
        firsts = np.arange(self.count(axis, size)) * self.strides[axis] - self.before[axis]
        return firsts[:, None] + np.arange(self.kernel[axis]) * self.dilations[axis]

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
    """filters is [*kernel, input channels / groups, output channels]."""
    weights = rounded(filters)
    _note_image(x, window)
    expected = (*window.kernel, x.shape[-1] / max(groups, 1))
    if weights.shape[:-1] != expected or groups < 1 or weights.shape[-1] % groups:
        raise Unsupported(
            f"filters of shape {list(weights.shape)} (height, width, in, out) do not fit a kernel "
            f"of {list(window.kernel)} on {x.shape[-1]} channels in {groups} group(s)"
        )
    if x.ndim > 4:
        return _conv_by_rows(x, weights, bias, window, groups)
    batch, height, width, channels = x.shape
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
        strides=(window.strides[0], window.strides[1]),
        dilations=(window.dilations[0], window.dilations[1]),
        pads=(window.before[0], window.before[1]),
        groups=groups,
    )
    return Tensor(x.draft, x.draft.append(node, grid, weights.values.size), order.index)


def _conv_by_rows(
    x: Tensor, weights: Rounded, bias: Constant | None, window: Window, groups: int
) -> Tensor:
    """The engine's window slides along the last axis. The taps on the others become channels."""
    outer = x.ndim - 3
    taps, width, channels = prod(window.kernel[:-1]), *x.shape[-2:]
    reads = _taps(x, window, outer, limits.LAYER_NEURONS)
    lead = reads.shape[: outer + 1]
    reads = reads.reshape(1, -1, width, groups, channels // groups, taps).swapaxes(-1, -2)
    reads = reads.reshape(1, -1, width, taps * channels)
    rows = sparse(x, in_order(reads.shape, reads.shape[1:]), reads[..., None])
    filters = weights.moved(
        lambda values: np.moveaxis(values, outer, 0).reshape(
            1, window.kernel[-1], -1, values.shape[-1]
        )
    )
    line = Window(
        kernel=(1, window.kernel[-1]),
        strides=(1, window.strides[-1]),
        dilations=(1, window.dilations[-1]),
        before=(0, window.before[-1]),
        after=(0, window.after[-1]),
    )
    found = conv(rows, filters, bias, line, groups)
    return found.reshape(*lead, *found.shape[2:])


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
    _note_image(x, window)
    reads = _taps(x, window, x.ndim - 2, limits.LINKS)
    *outer, width, channels, _ = reads.shape
    covered = [
        (window.places(axis, size) < size + window.after[axis]).sum(axis=1)
        for axis, size in enumerate(x.shape[1:-1])
    ]
    order = in_order(reads.shape[:-1], (prod(outer), width, channels))
    return order, reads, functools.reduce(np.multiply.outer, covered)[..., None, None]


def _taps(x: Tensor, window: Window, axes: int, limit: int) -> Indices:
    """The neurons under a window that slides along the first `axes`, on a new last axis."""
    sizes = x.shape[1 : axes + 1]
    counts = [window.count(axis, size) for axis, size in enumerate(sizes)]
    links = x.size // prod(sizes) * prod(counts) * prod(window.kernel[:axes])
    limits.require(links, limit, "links in one layer")
    reads = x.index[..., None]
    for axis, size in enumerate(sizes):
        places = window.places(axis, size)
        taken = reads.take(places, axis + 1, mode="clip")
        taken[(slice(None),) * (axis + 1) + ((places < 0) | (places >= size),)] = ABSENT
        taken = np.moveaxis(taken, axis + 2, -1)
        reads = taken.reshape(*taken.shape[:-2], -1)
    return reads


def _note_image(x: Tensor, window: Window) -> None:
    """Learns the input's layout from the first window that slides over all of it."""
    if x.ndim != len(window.kernel) + 2 or x.ndim < 4:
        raise Unsupported(f"it needs an image, and its input has the shape {list(x.shape)}")
    draft, channels = x.draft, x.shape[-1]
    if draft.image is not None or x.node not in draft.origins or channels == 1:
        return
    pixels = draft.origins[x.node][x.index].reshape(-1, channels)
    pixels = np.sort(pixels[(pixels != ABSENT).all(axis=1)], axis=1)
    if len(pixels) > 1 and pixels.size == prod(draft.input_shape):
        if counts_up(pixels):
            draft.image = ("channels_last", channels)
        elif counts_up(pixels.T):
            draft.image = ("channels_first", channels)
