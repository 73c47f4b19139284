"""Linear and cubic interpolation. docs/float32.md argues the allowances."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from elina_ext import graph
from elina_ext.graph import Floats, Indices
from eran_driver.loaders import limits
from eran_driver.loaders.build import rounding
from eran_driver.loaders.build.rounding import NEAREST, Rounded
from eran_driver.loaders.build.tensor import Tensor, order_like, sparse
from eran_driver.loaders.cells import UNIT
from eran_driver.loaders.limits import Unsupported

_COORDINATE_ROUNDINGS = 16
"""A runtime's coordinate is off by at most so many roundings of the largest number behind it."""


@dataclass(frozen=True)
class _Allowance:
    """For one axis, in units of the largest pixel."""

    gain: float
    """Bounds the sum of the weights' magnitudes."""
    slope: float
    """Bounds the change of a result, for each pixel that its coordinate moves."""
    roundings: float
    """Covers the arithmetic that makes the weights, and any way of applying them."""


_LINEAR = _Allowance(gain=1, slope=2, roundings=16)
_CUBIC = _Allowance(gain=1.5, slope=6, roundings=1024)


def require_short(length: int) -> None:
    limits.require(length, limits.RESIZED_AXIS, "pixels along a resized axis")


def interpolate(
    x: Tensor,
    coordinates: Mapping[int, Sequence[Fraction]],
    reach: float,
    cubic: Fraction | None = None,
) -> Tensor:
    """Samples x at these coordinates of each axis. Outside an axis its end pixel is repeated.

    `reach` bounds every number from which a runtime computes a coordinate. `cubic` is the
    parameter of Keys's kernel; without it the interpolation is linear.
    """
    if cubic is not None and not -1 <= cubic <= 0:
        raise Unsupported(f"its cubic coefficient {float(cubic):g} is outside [-1, 0]")
    shape = tuple(len(coordinates.get(axis, range(n))) for axis, n in enumerate(x.shape))
    links = math.prod(shape) * (2 if cubic is None else 4) ** len(coordinates)
    limits.require(links, limits.LINKS, "links in one layer")
    reads, weights = x.index[..., None], Rounded(np.ones(1))
    for axis in sorted(coordinates, key=lambda axis: shape[axis] - x.shape[axis]):
        places, shares = _taps(coordinates[axis], cubic)
        reads = np.moveaxis(reads.take(places, axis, mode="clip"), axis + 1, -1)
        reads = reads.reshape(*reads.shape[:-2], -1)
        spread = shares.reshape(len(shares), *[1] * (x.ndim - axis), -1)
        weights = rounding.product(
            weights.moved(lambda values: values[..., None]), Rounded(spread, NEAREST)
        ).moved(lambda values: values.reshape(*values.shape[:-2], -1))
    found = sparse(x, order_like(x, shape), reads, weights)

    each, axes = _LINEAR if cubic is None else _CUBIC, len(coordinates)
    stray = axes * each.gain**axes * (each.slope * _COORDINATE_ROUNDINGS * reach + each.roundings)
    # The engine charges `absolute` for each term, times the largest of all the source's neurons.
    drift = graph.Drift(absolute=stray * UNIT / reads.shape[-1], gain=_CUBIC.gain**axes)
    node = x.draft.nodes[found.node]
    assert isinstance(node, graph.Sparse)
    x.draft.nodes[found.node] = dataclasses.replace(node, drift=drift)
    return found


def _taps(coordinates: Sequence[Fraction], cubic: Fraction | None) -> tuple[Indices, Floats]:
    """[coordinate, tap]: the pixels, and the floats nearest to their weights."""
    offsets = range(2) if cubic is None else range(-1, 3)
    places = [[math.floor(at) + offset for offset in offsets] for at in coordinates]
    shares = [
        [float(_weight(abs(at - place), cubic)) for place in row]
        for at, row in zip(coordinates, places, strict=True)
    ]
    return np.array(places), np.array(shares)


def _weight(distance: Fraction, cubic: Fraction | None) -> Fraction:
    if cubic is None:
        return 1 - distance
    if distance <= 1:
        return (distance - 1) * ((cubic + 2) * distance**2 - distance - 1)
    return cubic * (distance - 1) * (distance - 2) ** 2
