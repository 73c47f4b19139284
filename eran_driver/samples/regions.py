"""The regions around samples. Needs rounding to nearest, as Python itself does."""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from eran_driver.errors import InputError
from eran_driver.samples.samples import Samples
from eran_driver.specs.form import Ball, Box, Floats
from eran_driver.specs.numbers import enclose, enclose_all

Radius = Fraction | float
Ends = tuple[Floats, Floats]
"""Floats below and above real numbers."""


def around(
    samples: Samples,
    radius: Radius | Sequence[Radius] | Floats,
    *,
    clip: bool | None = None,
    scale: ArrayLike | None = None,
    weights: Ends | None = None,
) -> Box:
    """The batch of boxes within `radius` of the samples: one radius for all, or one each.

    `clip` overrides whether the boxes stay within [0, 1]. `scale` multiplies the radius, by one
    factor or by one for each input; each may be the float nearest to a true factor.
    `weights` encloses a further factor for each input.
    """
    clip = samples.clipped if clip is None else clip
    radii = _each_radius(len(samples), radius, scale, weights)
    if not _has_levels(samples) or radii[0].shape[1] > 1:
        return Box(*_box(_centres(samples), radii, clip))

    # A pixel has 256 levels, so each radius needs only that many intervals.
    levels = samples.values.astype(np.intp)
    tables = _box(_pixel_levels(), radii, clip)
    if len(radii[0]) > 1:
        levels += 256 * np.arange(len(samples))[:, None]
    return Box(*(table.take(levels, mode="clip") for table in tables))


def balls(
    samples: Samples,
    norm: int,
    radius: Radius | Sequence[Radius] | Floats,
    *,
    clip: bool | None = None,
    scale: ArrayLike | None = None,
    weights: Ends | None = None,
) -> Ball:
    """The batch of L1 or L2 balls inside those boxes."""
    box = around(samples, radius, clip=clip, scale=scale, weights=weights)
    radii = _each_radius(len(samples), radius, scale, weights)
    if not np.isfinite(radii[1]).all():
        raise InputError("the region overflows a 64-bit float; use a smaller radius")
    below, above = (np.broadcast_to(end, box.lower.shape) for end in radii)
    least, most = (end.clip(box.lower, box.upper) for end in _centres(samples))
    return Ball(norm, box, (least, most), (below, above))


def quantise(box: Box, step: Radius, mean: ArrayLike = 0.0, std: ArrayLike = 1.0) -> Box:
    """The box of round((x - mean) / std / step), whose ends are whole numbers.

    The step, mean and deviation may each be the float nearest to the true one.
    """
    divisor = np.asarray(std, dtype=np.float64) * float(step)
    if not (step > 0 and np.all((divisor > 1e-150) & (divisor < 1e150))):
        raise InputError("--quant_step, and --std beside it, must be positive and of ordinary size")

    def level(end: Floats, side: int) -> Floats:
        # Three rounded constants and five operations each err by at most 2**-53 of `size`.
        # Underflow is harmless, because it leaves the result far from a half.
        size = (np.abs(end) + np.abs(mean)) / divisor
        return np.asarray(np.rint((end - np.asarray(mean)) / divisor + side * 2.0**-49 * size))

    sides = (box.lower, -1), (box.upper, 1), (box.inner_lower, 1), (box.inner_upper, -1)
    return Box(*(level(end, side) for end, side in sides))


def _each_radius(
    count: int,
    radius: Radius | Sequence[Radius] | Floats,
    scale: ArrayLike | None,
    weights: Ends | None,
) -> Ends:
    radii = _radii(radius, count)
    if weights is not None:
        radii = _weighted(radii, weights)
    if scale is not None:
        radii = _scaled(radii, np.abs(np.asarray(scale, dtype=np.float64)).ravel())
    return radii


def _radii(radius: Radius | Sequence[Radius] | Floats, count: int) -> Ends:
    """Columns of one row, or of one for each sample."""
    given = np.asarray(radius, dtype=object).ravel().tolist()
    if len(given) not in (1, count):
        raise InputError(f"got {len(given)} radii for {count} samples")
    for value in given:
        if not 0 <= value < math.inf:
            raise InputError(f"a radius must be finite and not negative, but one is {float(value)}")
    exact = [value if isinstance(value, Fraction) else float(value) for value in given]
    below, above = enclose_all([value.as_integer_ratio() for value in exact])
    return below[:, None], above[:, None]


def _weighted(radii: Ends, weights: Ends) -> Ends:
    """A radius of 1 and a factor of 0 add no rounding, so a fixed input stays fixed."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = np.nextafter(radii[0] * weights[0], 0)
        above = np.nextafter(radii[1] * weights[1], np.inf)
    above[(radii[1] == 0) | (weights[1] == 0)] = 0.0
    return np.where(radii[0] == 1, weights[0], below), np.where(radii[1] == 1, weights[1], above)


def _scaled(radii: Ends, factors: Floats) -> Ends:
    if (factors == factors[0]).all():
        factors = factors[:1]
    with np.errstate(over="ignore"):
        below = np.nextafter(radii[0] * np.nextafter(factors, 0), 0)
        above = np.nextafter(radii[1] * np.nextafter(factors, np.inf), np.inf)
    return below, np.where(radii[1] == 0, 0.0, above)


@functools.cache
def _pixel_levels() -> Ends:
    below, above = np.array([enclose(level, 255) for level in range(256)]).T.copy()
    return below, above


def _has_levels(samples: Samples) -> bool:
    return samples.pixels and samples.values.dtype == np.uint8


def exact_pixels(samples: Samples) -> tuple[Floats, Floats, Floats] | None:
    """Samples of whole pixels, as `Region.point` takes them: to twice a float's digits."""
    if not _has_levels(samples):
        return None
    heads = np.arange(256) / 255
    tails = np.array([float(Fraction(k, 255) - Fraction(head)) for k, head in enumerate(heads)])
    return heads[samples.values], tails[samples.values], np.abs(tails)[samples.values] * 2.0**-52


def _centres(samples: Samples) -> Ends:
    if _has_levels(samples):
        below, above = _pixel_levels()
        return below.take(samples.values), above.take(samples.values)
    below = above = samples.values.astype(np.float64)
    if samples.decimal:
        below, above = np.nextafter(below, -np.inf), np.nextafter(above, np.inf)
    if samples.pixels:
        below, above = np.nextafter(below / 255, -np.inf), np.nextafter(above / 255, np.inf)
    return below, above


def _box(centres: Ends, radii: Ends, clip: bool) -> list[Floats]:
    (centre_below, centre_above), (radius_below, radius_above) = centres, radii
    ends = [
        0.0 - _sum_up(-centre_below, radius_above),
        _sum_up(centre_above, radius_above),
        _sum_up(centre_above, -radius_below),
        0.0 - _sum_up(-centre_below, -radius_below),
    ]
    if clip:
        return [end.clip(0.0, 1.0, out=end) for end in ends]
    if not (np.isfinite(ends[0]).all() and np.isfinite(ends[1]).all()):
        raise InputError("the region overflows a 64-bit float; use a smaller radius")
    return ends


def _sum_up(a: Floats, b: Floats) -> Floats:
    """a + b rounded up: Knuth's two-sum gives the exact error of the rounded sum."""
    with np.errstate(over="ignore", invalid="ignore"):
        total = a + b
        b_part = total - a
        error = (a - (total - b_part)) + (b - b_part)
        return np.nextafter(total, np.inf, out=total, where=~(error <= 0))
