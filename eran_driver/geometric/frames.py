"""Finds the rows, columns and channels of the images that a network takes."""

import math
from collections.abc import Sequence

from elina_ext import graph
from elina_ext.images import Frame
from eran_driver.errors import InputError
from eran_driver.model import Model
from eran_driver.samples.columns import names_pixels
from eran_driver.samples.samples import Samples

_MOST_CHANNELS = 4
"""Where only a shape says which axis the channels are, it is the one that is no longer."""
_SMALLEST_SIDE = 8
"""Flat samples are taken for square images only from this side up."""


def frame_of(model: Model, read: Samples, dataset: str | None = None) -> Frame:
    """`read` has the shape that its file gives it."""
    frame = _of_network(model)
    if frame is None and dataset == "cifar10" and model.inputs == 32 * 32 * 3:
        frame = Frame((32, 32, 3), model.planar)
    frame = frame or _of_shape(read.shape) or _square(read)
    if frame is None or min(frame.grid[:2]) < 2:
        raise InputError(
            f"{read.source}: the samples are not known to be images, as they have the shape "
            f"{read.shape} and the network takes {model.input_shape}; give images as an array "
            "[count, height, width] or [count, height, width, channels]"
        )
    return frame


def _of_network(model: Model) -> Frame | None:
    shape = model.input_shape
    if model.channels is not None and len(shape) >= 3:
        sides = [length for length in shape if length > 1]
        if model.channels > 1 and len(sides) == 3:
            del sides[0 if model.planar else -1]
        if len(sides) == 2 and math.prod(sides) * model.channels == model.inputs:
            return Frame((sides[0], sides[1], model.channels), model.planar)
    if max(shape, default=0) == model.inputs:
        grids = [node.input_grid for node in model.nodes if isinstance(node, graph.Conv)]
        if grids and math.prod(grids[0]) == model.inputs and grids[0][2] == model.channels:
            return Frame(grids[0], model.planar)
    if model.channels not in (None, 1):
        return Frame((1, model.inputs // model.channels, model.channels))
    return _of_shape(shape)


def _of_shape(shape: Sequence[int]) -> Frame | None:
    sides = [length for length in shape if length > 1]
    if len(sides) == 2:
        return Frame((sides[0], sides[1], 1))
    if len(sides) != 3 or (sides[0] <= _MOST_CHANNELS) == (sides[2] <= _MOST_CHANNELS):
        return None
    if sides[0] <= _MOST_CHANNELS:
        return Frame((sides[1], sides[2], sides[0]), planar=True)
    return Frame((sides[0], sides[1], sides[2]))


def _square(read: Samples) -> Frame | None:
    """Flat colour images are left out, as nothing says how their channels lie."""
    size = math.prod(read.shape)
    side = math.isqrt(size)
    plausible = read.clipped and names_pixels(read.features) and max(read.shape) == size
    return (
        Frame((side, side, 1)) if plausible and side >= _SMALLEST_SIDE and side**2 == size else None
    )


def described(frame: Frame) -> str:
    height, width, channels = frame.grid
    return f"{height} rows, {width} columns and {channels} channel{'s' * (channels > 1)}"
