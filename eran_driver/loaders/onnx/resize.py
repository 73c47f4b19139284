"""Resize and Upsample.

Coordinates are exact fractions. Where one is rounded to a pixel, the standard's formula is also
followed in float32, and the node is refused if that picks another.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from operator import methodcaller
from typing import Any

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.build import Tensor, resampling
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import inexact
from eran_driver.loaders.onnx.node import Fixed, Item, Node, Table

TABLE = Table()
_HALF = Fraction(1, 2)
_CROP = "tf_crop_and_resize"
_TRANSFORMS = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
    "align_corners",
    "asymmetric",
    _CROP,
)
_ROUNDINGS: dict[str, Callable[[Fraction], int]] = {
    "round_prefer_floor": lambda at: math.ceil(at - _HALF),
    "round_prefer_ceil": lambda at: math.floor(at + _HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}
_TIE = Fraction(1, 10**6)
"""onnxruntime takes a coordinate this near to a half for a tie."""


@dataclass(frozen=True)
class _Axis:
    length: int
    size: int
    """The result's."""
    scale: Fraction
    crop: tuple[Fraction, Fraction]
    transform: str

    def coordinates(self, number: Callable[[Any], Any] = Fraction) -> list[Fraction]:
        """Where each pixel of the result lies in the source, in the arithmetic of `number`."""
        found = (self._coordinate(number(pixel), number) for pixel in range(self.size))
        return [Fraction(*at.as_integer_ratio()) for at in found]

    def _coordinate(self, pixel: Any, number: Callable[[Any], Any]) -> Any:
        scale, half, last = number(self.scale), number(_HALF), number(self.length - 1)
        match self.transform:
            case "asymmetric":
                return pixel / scale
            case "tf_half_pixel_for_nn":
                return (pixel + half) / scale
            case "half_pixel_symmetric":
                offset = half * self.length * (1 - self.size / (scale * self.length))
                return offset + (pixel + half) / scale - half
            case "align_corners":
                return pixel * last / max(self.size - 1, 1)
            case "tf_crop_and_resize":
                start, end = map(number, self.crop)
                if self.size == 1:
                    return half * (start + end) * last
                return start * last + pixel * (end - start) * last / (self.size - 1)
            case "pytorch_half_pixel" if self.size == 1:
                return pixel
        return (pixel + half) / scale - half

    @property
    def reach(self) -> float:
        """Bounds the numbers from which a coordinate is computed, once they are in pixels."""
        return float((self.length + 1 / self.scale) * max(1, sum(map(abs, self.crop))))


@TABLE.add("Upsample", "mode scales")
@TABLE.add(
    "Resize",
    "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
    "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
)
def _resize(node: Node) -> Item:
    mode = node.choice("mode", "nearest", "linear", "cubic")
    node.choice("antialias", 0)
    node.choice("exclude_outside", 0)
    axes = _axes(node)
    node.reserve([axis.size for axis in axes])
    samples = {place: _samples(node, axis, mode) for place, axis in enumerate(axes)}
    samples = {at: row for at, row in samples.items() if row != list(range(axes[at].length))}
    same_shape = all(axis.size == axis.length for axis in axes)
    if any(same_shape or axes[place].scale == 1 for place in samples):
        raise Unsupported(
            "onnxruntime and the standard differ on resampling that keeps an axis's size"
        )
    x = node.item()
    if mode == "nearest":
        for place, row in samples.items():
            x = x.moved(methodcaller("take", row, place))
    elif samples:
        cubic = Fraction(node.get("cubic_coeff_a", -0.75)) if mode == "cubic" else None
        reach = max(axes[place].reach for place in samples)
        x = resampling.interpolate(node.tensor(), samples, reach, cubic)
    return _extrapolated(node, x, axes) if axes[0].transform == _CROP else x


def _samples(node: Node, axis: _Axis, mode: str) -> list[Any]:
    """The pixels to copy, or the coordinates to interpolate at."""
    if mode != "nearest":
        return axis.coordinates()
    if node.context.opset >= 11:
        name = node.choice("nearest_mode", *_ROUNDINGS)
    else:
        name = "floor"
        if any(at % 1 for at in axis.coordinates()) and axis.scale < 1:
            raise Unsupported(
                "before opset 11 the standard does not say which pixels shrinking keeps; "
                "export the model with opset 11 or higher"
            )

    def pixels(coordinates: Sequence[Fraction]) -> list[int]:
        return [min(max(_ROUNDINGS[name](at), 0), axis.length - 1) for at in coordinates]

    found, narrow = pixels(axis.coordinates()), axis.coordinates(np.float32)
    tied = [at // 1 + _HALF if abs(at % 1 - _HALF) < _TIE else at for at in narrow]
    _require_same(found, pixels(narrow), pixels(tied))
    return found


def _require_same(exact: Any, *others: Any) -> None:
    if any(other != exact for other in others):
        raise Unsupported(
            "a sample lies so near the border of two pixels that onnxruntime and the standard may "
            "pick different ones; resize by a whole factor, or linearly"
        )


def _extrapolated(node: Node, x: Fixed | Tensor, axes: Sequence[_Axis]) -> Item:
    """With a constant wherever the crop leaves the source."""
    inside, widths = [], []
    for axis in axes:
        exact, narrow = (
            [0 <= at <= axis.length - 1 for at in axis.coordinates(number)]
            for number in (Fraction, np.float32)
        )
        _require_same(exact, narrow)
        if not any(exact):
            raise Unsupported("its crop lies wholly outside its input")
        first, count = exact.index(True), sum(exact)
        inside.append(slice(first, first + count))
        widths.append((first, axis.size - first - count))
    x = x if isinstance(x, Tensor) else build.constant(node.context.input, x.for_layer())
    return build.pad(x[tuple(inside)], widths, value=node.get("extrapolation_value", 0.0))


def _axes(node: Node) -> list[_Axis]:
    shape, old = node.shape(), node.context.opset < 11
    transform = "asymmetric" if old else node.choice("coordinate_transformation_mode", *_TRANSFORMS)
    chosen = [range(len(shape))[axis] for axis in node.get("axes", range(len(shape)))]
    lengths = [shape[axis] for axis in chosen]
    scales = list(map(Fraction, node.get("scales", []))) or _numbers(node, 1 if old else 2)
    sizes = node.integers(3) or []
    if bool(scales) == bool(sizes) or any(each <= 0 for each in scales or sizes):
        raise Unsupported("it needs either scales or sizes, and they must be positive")
    if scales and transform == _CROP:
        raise Unsupported("onnxruntime and the standard size a crop differently; give its sizes")
    if scales:
        pairs = zip(scales, lengths, strict=True)
        sizes = [int(np.float32(scale) * np.float32(length)) for scale, length in pairs]
    else:
        scales, sizes = _fitted(node, lengths, sizes)
    resampling.require_short(max(*shape, *sizes))
    whole = Fraction(0), Fraction(1)
    ends = _numbers(node, 1) if transform == _CROP else [end for end in whole for _ in chosen]
    axes = [_Axis(length, length, Fraction(1), whole, transform) for length in shape]
    crops = zip(ends[: len(chosen)], ends[len(chosen) :], strict=True)
    for axis, size, scale, crop in zip(chosen, sizes, scales, crops, strict=True):
        axes[axis] = _Axis(shape[axis], size, scale, crop, transform)
    return axes


def _fitted(node: Node, lengths: list[int], sizes: list[int]) -> tuple[list[Fraction], list[int]]:
    """The scales and the sizes, under the policy on the aspect ratio."""
    scales = [Fraction(size, length) for size, length in zip(sizes, lengths, strict=True)]
    policy = node.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    if policy == "stretch":
        return scales, sizes
    scale = min(scales) if policy == "not_larger" else max(scales)
    return [scale] * len(scales), [math.floor(scale * length + _HALF) for length in lengths]


def _numbers(node: Node, place: int) -> list[Fraction]:
    """A list of reals, as their type rounds them. It may be absent."""
    if not node.has(place):
        return []
    given = node.fixed(place)
    if given.array.size > 2 * len(node.shape()):
        raise Unsupported(f"its input {place + 1} has more values than there are axes")
    if not inexact.is_sure(given):
        raise Unsupported(f"runtimes may compute its input {place + 1} differently; store it")
    return list(map(Fraction, given.array.ravel().tolist()))
