"""Regions of images. `include/elina_ext_images.h` states the contract of each call."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from elina_ext._call import check, floats, indices, pointer
from elina_ext._engine import ffi, lib
from elina_ext.graph import Floats, Grid
from elina_ext.regions import Region

MAX_PARAMETERS: int = lib.EL_MAX_PARAMETERS
MAX_DELTA: int = lib.EL_MAX_DELTA
LARGEST_PARAMETER: int = 1 << lib.EL_PARAMETER_BITS
LARGEST_VALUE: int = 1 << lib.EL_VALUE_BITS

STEPS: dict[str, tuple[int, int]] = {
    "Rotation": (lib.EL_ROTATION, 1),
    "Scale": (lib.EL_SCALE, 1),
    "Shear": (lib.EL_SHEAR, 1),
    "Translation": (lib.EL_TRANSLATION, 2),
    "Translation1d": (lib.EL_TRANSLATION_1D, 1),
    "Brightness": (lib.EL_BRIGHTNESS, 2),
}
"""The engine's name for each step of a transformation, and how many parameters it has."""
NORMS: dict[str, int] = {"inf": lib.EL_FLOW_INF, "1": lib.EL_FLOW_1, "2": lib.EL_FLOW_2}

Ends = tuple[ArrayLike, ArrayLike]


@dataclass(frozen=True)
class Frame:
    """How an image lies in a network's input."""

    grid: Grid
    planar: bool = False
    """Channel after channel, and not pixel after pixel."""


def _image(frame: Frame, source: Ends) -> tuple[Any, list[Any]]:
    """The engine's record, and the arrays that must outlive it."""
    ends = [pointer(floats(end, prod(frame.grid))) for end in source]
    return (frame.grid, frame.planar, *ends), ends


def transformed(
    frame: Frame, source: Ends, steps: Sequence[str], ranges: Ends, *, noisy: bool = False
) -> Region:
    """The images that the steps make of a source, with their parameters in `ranges`.

    The coordinates are the parameters and then, if `noisy`, the source's values.
    """
    image, _held = _image(frame, source)
    count = sum(STEPS[step][1] for step in steps)
    kinds, ends = [STEPS[step][0] for step in steps], (floats(end, count) for end in ranges)
    make = lib.el_region_new_transformed
    return Region(make, image, noisy, len(kinds), kinds, *map(pointer, ends))


def deformed(frame: Frame, source: Ends, norm: str, delta: float, gamma: float = inf) -> Region:
    """The images in which each pixel is taken from a flow vector away; those are coordinates."""
    image, _held = _image(frame, source)
    return Region(lib.el_region_new_deformed, image, NORMS[norm], delta, gamma)


def between(
    box: Ends,
    ranges: Ends,
    columns: ArrayLike,
    below: Ends,
    above: Ends,
    links: ArrayLike = (),
    gamma: float = inf,
) -> Region:
    """The inputs in a box that lie between two planes over coordinates in `ranges`.

    A plane is constants[inputs] and slopes[inputs, width], whose coordinates are `columns`. The two
    coordinates of each of links[count, 2] differ by at most `gamma`.
    """
    (inputs, width), dimension, pairs = np.shape(columns), np.size(ranges[0]), np.ravel(links)
    given = {"inputs": inputs, "dimension": dimension, "width": width, "gamma": gamma}
    given["lower"], given["upper"] = (pointer(floats(end, inputs)) for end in box)
    given["least"], given["most"] = (pointer(floats(end, dimension)) for end in ranges)
    given["columns"] = indices(np.ravel(columns), inputs * width)
    given["link_count"], given["links"] = len(pairs) // 2, indices(pairs, len(pairs) // 2 * 2)
    for name, (constants, slopes) in (("below", below), ("above", above)):
        given[name] = pointer(floats(constants, inputs)), pointer(floats(slopes, inputs, width))
    return Region(lib.el_region_new_between, ffi.new("el_given_planes *", given))


def input_planes(region: Region, *, above: bool) -> tuple[Floats, Floats]:
    """Each input is at least, or if `above` at most, slopes @ coordinates + constants."""
    slopes, constants = np.empty((region.inputs, region.dimension)), np.empty(region.inputs)
    check(lib.el_region_input_planes(region.handle, above, pointer(slopes), pointer(constants)))
    return slopes, constants
