"""Inputs between planes that another program made, as a query's set of inputs."""

import math
from dataclasses import dataclass, field

import numpy as np

from elina_ext import images
from elina_ext.graph import Floats, Indices
from eran_driver.errors import InputError
from eran_driver.verify.sets import Witness, by_signs

_MARGIN = 2.0**-39
"""Above half a unit of the twelfth decimal, which is DeepG's last, and far above a double's."""


@dataclass(frozen=True)
class Planes:
    """Each input lies in its interval, and between two planes over parameters in a box."""

    box: Floats
    """[2, inputs]. Here and below, the lower comes first."""
    ranges: Floats
    """[2, parameters]"""
    constants: Floats
    """[2, inputs]"""
    slopes: Floats
    """[2, inputs, width]"""
    columns: Indices
    """[inputs, width]: the parameter of each slope."""
    links: Indices = field(default_factory=lambda: np.empty((0, 2), np.intp))
    gamma: float = math.inf
    """The two parameters of each link differ by at most this."""

    def widened(self) -> "Planes":
        """By more than the rounding of the numbers that were given."""
        sides = np.array([[-_MARGIN], [_MARGIN]])
        sizes = (1 + np.abs(self.ranges).max(axis=0))[self.columns]
        spare = 1 + np.abs(self.constants) + ((1 + np.abs(self.slopes)) * sizes).sum(axis=-1)
        box, ranges = (ends + sides * (1 + np.abs(ends)) for ends in (self.box, self.ranges))
        constants = self.constants + sides * spare
        return Planes(box, ranges, constants, self.slopes, self.columns, self.links, self.gamma)

    def holds(self, parameters: Floats, inputs: Floats, slack: float) -> bool:
        """Whether a point is within `slack` of every bound."""
        heights = self.constants + (self.slopes * parameters[self.columns]).sum(axis=-1)
        pairs = (self.ranges, parameters), (self.box, inputs), (heights, inputs)
        return all(((low - slack <= x) & (x <= high + slack)).all() for (low, high), x in pairs)


class PlanesSet:
    """The planes only enclose what was meant, so none of their points is a counterexample."""

    is_box = False

    def __init__(self, given: Planes, where: str) -> None:
        """`where` opens any message."""
        with np.errstate(all="ignore"):
            wide = given.widened()
        below, above = zip(wide.constants, wide.slopes, strict=True)
        ends = tuple(wide.box), tuple(wide.ranges)
        try:
            self.region = images.between(*ends, wide.columns, below, above, wide.links, wide.gamma)
        except ValueError:
            raise InputError(
                f"{where}: no input meets these bounds, or a number is not finite or is past "
                f"{images.LARGEST_VALUE:.3g}"
            ) from None

    def enclosure(self) -> tuple[Floats, Floats]:
        return self.region.enclosure()

    def reach(self) -> tuple[Floats, Floats]:
        return self.region.coordinates()

    def step(self, points: Floats, gradients: Floats, rate: float) -> Floats:
        return by_signs(self.reach(), points, gradients, rate)

    def witness(self, candidate: Floats) -> Witness | None:
        return None
