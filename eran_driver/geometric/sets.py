"""The images that a transformation gives of one source, as a query's set of inputs."""

import copy

import numpy as np

from elina_ext import images
from elina_ext.graph import Floats
from eran_driver.geometric.transform import Transform
from eran_driver.specs.form import Box
from eran_driver.verify.sets import Witness, by_signs


class TransformedSet:
    """The coordinates are the parameters and then, if `noisy`, the values of the source."""

    is_box = False

    def __init__(
        self, frame: images.Frame, transform: Transform, source: Box, *, noisy: bool
    ) -> None:
        """Unless it is `noisy`, the source is one image, which its box only encloses."""
        self.parameters, ranges = len(transform.ranges), transform.box()
        ends = (source.lower, source.upper), transform.steps, (ranges.lower, ranges.upper)
        self.region = self._whole = images.transformed(frame, *ends, noisy=noisy)
        self._box = ranges
        if noisy:
            pairs = zip(vars(ranges).values(), vars(source).values(), strict=True)
            self._box = Box(*(np.concatenate(pair) for pair in pairs))

    def part(self, lower: Floats, upper: Floats) -> "TransformedSet":
        """A set that is proved only for these parameters. Its witnesses are those of the whole."""
        part, count = copy.copy(self), self.parameters
        ends = np.append(lower, self._box.lower[count:]), np.append(upper, self._box.upper[count:])
        part.region = self._whole.part(*ends)
        return part

    def enclosure(self) -> tuple[Floats, Floats]:
        return self.region.enclosure()

    def reach(self) -> tuple[Floats, Floats]:
        return self.region.coordinates()

    def step(self, points: Floats, gradients: Floats, rate: float) -> Floats:
        return by_signs(self.reach(), points, gradients, rate)

    def witness(self, candidate: Floats) -> Witness:
        point, lower, upper = self._box.snap(candidate)
        around = self._whole.part(lower, upper)
        return Witness(around.place(point[None])[0], around, point)
