"""A transposed convolution, as a plain one whose channels are then spread over the pixels."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from eran_driver.loaders import limits
from eran_driver.loaders.build.rounding import Constant, rounded
from eran_driver.loaders.build.tensor import Tensor
from eran_driver.loaders.build.windows import Window, conv
from eran_driver.loaders.limits import Unsupported


def conv_transpose(
    x: Tensor,
    filters: Constant,
    bias: Constant | None,
    window: Window,
    sizes: Sequence[int],
    groups: int = 1,
) -> Tensor:
    """Pixel i adds to pixel i * stride + tap * dilation - before, of a result with these `sizes`.

    filters is [*kernel, output channels / groups, input channels]. The results whose places leave
    one remainder by the stride use one set of taps, so each such phase is a plain convolution.
    """
    weights, rank, strides = rounded(filters), len(sizes), window.strides
    if weights.shape[:-2] != window.kernel or weights.shape[-1] != x.shape[-1] or groups < 1:
        raise Unsupported(
            f"filters of shape {list(weights.shape)} (height, width, out, in) do not fit a kernel "
            f"of {list(window.kernel)} on {x.shape[-1]} channels in {groups} group(s)"
        )
    if min(sizes) < 1:
        raise Unsupported("its result is empty")
    taps = tuple(-(-window.span(axis) // strides[axis]) for axis in range(rank))
    limits.require(prod((*taps, *strides, *weights.shape[-2:])), limits.WEIGHTS, "weights")
    # Blocks of one stride each are computed, from the first to the last that the result meets.
    skipped = [min(window.before[a] // strides[a], taps[a] - 1) for a in range(rank)]
    ends = [-(-(window.before[a] + sizes[a]) // strides[a]) for a in range(rank)]
    plain = Window(
        kernel=taps,
        strides=(1,) * rank,
        dilations=(1,) * rank,
        before=tuple(taps[a] - 1 - skipped[a] for a in range(rank)),
        after=tuple(max(ends[a] - x.shape[a + 1], 0) for a in range(rank)),
    )
    channels = weights.shape[-2] * groups
    if bias is not None:
        bias = rounded(bias).moved(lambda values: values.reshape(channels).repeat(prod(strides)))
    found = conv(x, weights.moved(lambda w: _phases(w, window, taps, groups)), bias, plain, groups)

    batch, *blocks, _ = found.shape
    pairs = [place for a in range(rank) for place in (1 + a, rank + 2 + a)]
    found = found.reshape(batch, *blocks, channels, *strides).transpose(0, *pairs, rank + 1)
    found = found.reshape(batch, *(blocks[a] * strides[a] for a in range(rank)), channels)
    starts = (window.before[a] - skipped[a] * strides[a] for a in range(rank))
    return found[:, *(slice(at, at + size) for at, size in zip(starts, sizes, strict=True))]


def _phases(filters: Any, window: Window, taps: Sequence[int], groups: int) -> Any:
    """As [*taps, input channels / groups, (group, output channel, *phase)]."""
    rank, (outputs, inputs) = len(taps), filters.shape[-2:]
    spread = np.zeros((*np.multiply(taps, window.strides), outputs, inputs))
    spread[tuple(slice(0, window.span(a), window.dilations[a]) for a in range(rank))] = filters
    spread = spread.reshape(*np.column_stack([taps, window.strides]).ravel(), outputs, groups, -1)
    steps, phases, last = range(0, 2 * rank, 2), range(1, 2 * rank, 2), 2 * rank
    spread = np.flip(spread, tuple(steps)).transpose(*steps, last + 2, last + 1, last, *phases)
    return spread.reshape(*taps, inputs // groups, -1)
