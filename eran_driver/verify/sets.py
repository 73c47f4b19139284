"""One query's set of inputs, as proofs, attacks and counterexamples each need it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from elina_ext.graph import Floats
from elina_ext.regions import Region
from eran_driver.model import Model
from eran_driver.specs.form import Box, Zonotope

_FAR = 100.0
"""An attack looks this far into an unbounded side, in units of the other end's size, or of 1."""


@dataclass(frozen=True)
class Witness:
    point: Floats
    """The inputs to replay and to report."""
    around: Region
    """A narrow region that holds a true point of the set, and `point` itself if that is one."""
    parameters: Floats | None = None
    """The point's coordinates, where they are not its inputs."""


class InputSet(Protocol):
    region: Region
    """Holds every point of the set, or one on which the network does the same."""
    is_box: bool
    """Every point within `reach` is as good as in the set, and is the input itself."""

    def enclosure(self) -> tuple[Floats, Floats]:
        """A box round the inputs."""

    def reach(self) -> tuple[Floats, Floats]:
        """The finite box of coordinates in which an attack moves."""

    def witness(self, candidate: Floats) -> Witness | None:
        """A point of the set near these coordinates, if one can be vouched for."""


class BoxSet:
    is_box = True

    def __init__(self, box: Box, model: Model, *, levels: bool = False) -> None:
        """With `levels`, the inputs are quantised, and the ends of the box are whole."""
        self._box, self._levels = box, levels
        lower, upper, whole = box.lower, box.upper, np.full(box.lower.shape, levels)
        if model.index_inputs is not None and not levels:
            whole[model.index_inputs] = True
            # A float32 runtime may round an end up to the next whole number before it truncates.
            with np.errstate(over="ignore"):
                lower = np.where(
                    whole, np.trunc(np.minimum(lower, lower.astype(np.float32))), lower
                )
                upper = np.where(
                    whole, np.trunc(np.maximum(upper, upper.astype(np.float32))), upper
                )
        self.region = Region.box(lower, upper, whole if whole.any() else None)

    def enclosure(self) -> tuple[Floats, Floats]:
        return self._box.lower, self._box.upper

    def reach(self) -> tuple[Floats, Floats]:
        ends = self._box.inner_lower, self._box.inner_upper
        lower, upper = np.minimum(*ends), np.maximum(*ends)
        nearest = np.clip(0.0, lower, upper)
        far = _FAR * np.maximum(np.abs(nearest), 1)
        return np.where(np.isinf(lower), nearest - far, lower), np.where(
            np.isinf(upper), nearest + far, upper
        )

    def witness(self, candidate: Floats) -> Witness:
        point, lower, upper = self._box.snap(np.rint(candidate) if self._levels else candidate)
        return Witness(point, Region.box(lower, upper))


class ZonotopeSet:
    is_box = False

    def __init__(self, zonotope: Zonotope) -> None:
        self._zonotope, generators = zonotope, zonotope.generators
        if not generators.size:
            generators = np.zeros((len(zonotope.centre), 1))
        self.region = Region.zonotope(zonotope.centre, generators, zonotope.slack)

    def enclosure(self) -> tuple[Floats, Floats]:
        return self.region.enclosure()

    def reach(self) -> tuple[Floats, Floats]:
        return self.region.coordinates()

    def witness(self, candidate: Floats) -> Witness:
        noise = Box.exact(*self.reach()).snap(candidate)[0]
        generators = self._zonotope.generators
        point = self._zonotope.centre + generators @ noise[: generators.shape[1]]
        return Witness(point, self.region.part(noise, noise), noise)


def input_set(region: Box | Zonotope, model: Model) -> InputSet:
    return BoxSet(region, model) if isinstance(region, Box) else ZonotopeSet(region)
