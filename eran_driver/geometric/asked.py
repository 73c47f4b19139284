"""Samples, each with the images that a transformation or a deformation makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any, Self

import numpy as np

from elina_ext.images import LARGEST_VALUE, Frame
from eran_driver.errors import InputError
from eran_driver.geometric.flows import Flows
from eran_driver.geometric.sets import TransformedSet
from eran_driver.geometric.transform import Transform
from eran_driver.model import Model
from eran_driver.samples.regions import Radius
from eran_driver.specs.form import Box
from eran_driver.verify.robustness import Neighbourhoods
from eran_driver.verify.sets import InputSet


@dataclass(frozen=True, kw_only=True)
class _Images(Neighbourhoods):
    frame: Frame

    @classmethod
    def around(cls, asked: Neighbourhoods, **own: Any) -> Self:
        """The same samples and the same claim, with `own` as the fields that this class adds."""
        return cls(**{one.name: getattr(asked, one.name) for one in fields(Neighbourhoods)}, **own)

    def check(self, model: Model) -> None:
        super().check(model)
        if self.quantiser is not None or self.norm is not None:
            raise InputError(
                "--quant_step and --lp_norm do not apply to transformed or deformed images; "
                "drop them"
            )

    def _each(self, radius: Radius | Sequence[Radius]) -> list[Fraction]:
        given = radius if isinstance(radius, Sequence) else [radius] * len(self.samples)
        return [Fraction(one) for one in given]

    def _sources(self, noise: Radius | Sequence[Radius]) -> Box:
        boxes = self.boxes(noise)
        if np.maximum(-boxes.lower, boxes.upper).max(initial=0) > LARGEST_VALUE:
            raise InputError(f"a pixel's value, with its noise, is past {LARGEST_VALUE:.3g}")
        return boxes


@dataclass(frozen=True, kw_only=True)
class Transformed(_Images):
    """The radius of a query is that of the noise on the source image."""

    transform: Transform

    def sets(self, model: Model, radius: Radius | Sequence[Radius]) -> list[TransformedSet]:
        # The sets of one batch have the same coordinates, even if some of its radii are 0.
        sources, noisy = self._sources(radius), isinstance(radius, Sequence) or radius > 0
        return [
            TransformedSet(self.frame, self.transform, sources[at], noisy=noisy)
            for at in range(len(self.samples))
        ]


@dataclass(frozen=True, kw_only=True)
class Shares(_Images):
    """The radius of a query is its share of the transformation's ranges."""

    transform: Transform
    noise: Fraction

    def sets(self, model: Model, radius: Radius | Sequence[Radius]) -> list[TransformedSet]:
        sources, noisy = self._sources(self.noise), self.noise > 0
        return [
            TransformedSet(self.frame, self.transform.shrunk(share), sources[at], noisy=noisy)
            for at, share in enumerate(self._each(radius))
        ]


def transformed(
    asked: Neighbourhoods, frame: Frame, transform: Transform, noise: Fraction | None = None
) -> Neighbourhoods:
    """If the `noise` is given, a radius is a share of the ranges. Otherwise it is the noise."""
    if noise is None:
        return Transformed.around(asked, frame=frame, transform=transform)
    return Shares.around(asked, frame=frame, transform=transform, noise=noise)


@dataclass(frozen=True, kw_only=True)
class Deformed(_Images):
    """The radius of a query is delta, up to that of `flows`."""

    flows: Flows

    def sets(self, model: Model, radius: Radius | Sequence[Radius]) -> list[InputSet]:
        sources = self._sources(0.0)
        return [
            self.flows.of(self.frame, sources[at], delta)
            for at, delta in enumerate(self._each(radius))
        ]
