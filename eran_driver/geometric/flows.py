"""The images that small flows give of one source, as a query's set of inputs."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from elina_ext import images
from elina_ext.graph import Floats
from elina_ext.regions import Region
from eran_driver.errors import InputError
from eran_driver.specs.form import Box
from eran_driver.specs.numbers import enclose
from eran_driver.verify.sets import InputSet, Witness, by_signs

_INSIDE = 1 - 2.0**-30
"""A counterexample's flows are shrunk by this, which rounding cannot undo."""
_ROUNDING = 1 + 2.0**-48
"""Bounds the relative error of a norm or a difference."""
_DIRECTIONS = 64
_BISECTIONS = 40
"""A pixel's extremes are sought in so many directions, and a value between in so many steps."""


@dataclass(frozen=True)
class Flows:
    """Each flow vector's norm is at most delta, and neighbours' differ by at most gamma."""

    norm: str
    delta: Fraction
    gamma: Fraction | None = None

    def __post_init__(self) -> None:
        if self.norm not in images.NORMS:
            raise InputError(f"the norm of a flow is {self.norm!r}; choose 1, 2 or inf")
        if not 0 <= self.delta <= images.MAX_DELTA:
            raise InputError(
                f"delta is {float(self.delta):g}, but must be from 0 to {images.MAX_DELTA} pixels"
            )
        if self.gamma is not None and self.gamma < 0:
            raise InputError(f"gamma is {float(self.gamma):g}, but must be 0 or more")

    def of(self, frame: images.Frame, source: Box, delta: Fraction) -> InputSet:
        """The set for one image, which its box only encloses, with a delta that is no greater."""
        own = replace(self, delta=delta)
        deformed = DeformedSet(frame, own, source)
        free = self.gamma is None or self.gamma >= 2 * self.delta
        return FreeSet(deformed, own) if free and frame.grid[2] == 1 else deformed

    def lengths(self, vectors: Floats) -> Floats:
        sizes = np.abs(vectors)
        if self.norm == "2":
            return np.asarray(np.hypot(sizes[..., 0], sizes[..., 1]))
        return np.asarray(sizes.sum(axis=-1) if self.norm == "1" else sizes.max(axis=-1))


class DeformedSet:
    """The coordinates are the flows, as [row, column, (right, down)]."""

    is_box = False

    def __init__(self, frame: images.Frame, flows: Flows, source: Box) -> None:
        self._frame, self._flows = frame, flows
        self._delta, delta = enclose(*flows.delta.as_integer_ratio())
        self._gamma, gamma = math.inf, math.inf
        if flows.gamma is not None:
            self._gamma, gamma = enclose(*flows.gamma.as_integer_ratio())
        self.region = images.deformed(frame, (source.lower, source.upper), flows.norm, delta, gamma)

    def enclosure(self) -> tuple[Floats, Floats]:
        return self.region.enclosure()

    def reach(self) -> tuple[Floats, Floats]:
        return self.region.coordinates()

    def step(self, points: Floats, gradients: Floats, rate: float) -> Floats:
        return self.region.project(by_signs(self.reach(), points, gradients, rate))

    def witness(self, candidate: Floats) -> Witness | None:
        point = self.region.project(np.nan_to_num(candidate)[None])[0] * _INSIDE
        point[np.abs(point) < 2.0**-500] = 0.0  # So that no norm underflows.
        field = point.reshape(*self._frame.grid[:2], 2)
        steepest = max(np.abs(np.diff(field, axis=axis)).max(initial=0) for axis in (0, 1))
        longest = self._flows.lengths(field).max()
        if not (longest * _ROUNDING <= self._delta and steepest * _ROUNDING <= self._gamma):
            return None
        around = self.region.part(point, point)
        return Witness(around.place(point[None])[0], around, point)


class FreeSet:
    """With one channel and no gamma, the pixels move freely, and so fill their box.

    Proofs and attacks work on that box, and a witness finds flows that give its values.
    """

    is_box = True

    def __init__(self, deformed: DeformedSet, flows: Flows) -> None:
        self._deformed, self._flows = deformed, flows
        self.region = Region.box(*deformed.enclosure())

    def enclosure(self) -> tuple[Floats, Floats]:
        return self.region.enclosure()

    def reach(self) -> tuple[Floats, Floats]:
        return self.region.enclosure()

    def step(self, points: Floats, gradients: Floats, rate: float) -> Floats:
        return by_signs(self.reach(), points, gradients, rate)

    def _values(self, field: Floats) -> Floats:
        return np.asarray(self._deformed.region.place(field.reshape(1, -1))[0])

    def _extreme_flows(self) -> Floats:
        """The grid's nodes in the ball, and points of its outline."""
        delta, angles = float(self._flows.delta), np.arange(_DIRECTIONS) * 2 * np.pi / _DIRECTIONS
        lines = np.unique(np.arange(-math.ceil(delta), math.ceil(delta) + 1).clip(-delta, delta))
        nodes = np.stack(np.meshgrid(lines, lines), axis=-1).reshape(-1, 2)
        if self._flows.norm == "inf":
            return nodes
        outline = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        outline *= delta / self._flows.lengths(outline)[:, None]
        return np.concatenate([nodes[self._flows.lengths(nodes) <= delta], outline])

    def witness(self, candidate: Floats) -> Witness | None:
        near = np.zeros((len(candidate), 2))
        far, reached = near.copy(), self._values(near)
        signs = np.sign(candidate - reached)
        for flow in self._extreme_flows():
            values = self._values(np.broadcast_to(flow, near.shape))
            further = signs * (values - reached) > 0
            far[further], reached[further] = flow, values[further]
        for _ in range(_BISECTIONS):
            middle = near / 2 + far / 2
            short = (signs * (self._values(middle) - candidate) < 0)[:, None]
            near, far = np.where(short, middle, near), np.where(short, far, middle)
        return self._deformed.witness(far.ravel())
