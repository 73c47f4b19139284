"""One query's set of inputs, as proofs, attacks and counterexamples each need it."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from elina_ext.graph import Floats
from elina_ext.regions import Region
from eran_driver.errors import InputError
from eran_driver.model import Model
from eran_driver.specs.form import Ball, Box, Polytope, Zonotope
from eran_driver.specs.numbers import enclose

_FAR = 100.0
"""An attack looks this far into an unbounded side, in units of the other end's size, or of 1."""
_SHRINKS = (1, 1 - 2.0**-20, 1 - 2.0**-15, 1 - 2.0**-10, 1 - 2.0**-5, 0.5)
"""A point on a ball's surface is drawn in by each in turn, until rounding leaves it inside."""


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

    def step(self, points: Floats, gradients: Floats, rate: float) -> Floats:
        """Steps down from coordinates[count, dimension], as steeply as the set's shape allows.

        A rate of 2 crosses the whole set, and so ends where each gradient's row is least.
        """

    def witness(self, candidate: Floats) -> Witness | None:
        """A point of the set near these coordinates, if one can be vouched for."""


def by_signs(
    reach: tuple[Floats, Floats], points: Floats, gradients: Floats, rate: float
) -> Floats:
    """The steepest step in a box. Unlike a sign, it stays finite where the gradient is not."""
    lower, upper = reach
    return np.clip(points - np.copysign((upper / 2 - lower / 2) * rate, gradients), lower, upper)


def toward_best(region: Region, points: Floats, gradients: Floats, rate: float) -> Floats:
    """The step of Frank and Wolfe, which stays in any convex region whose box is finite."""
    share = min(rate / 2, 1)
    return points * (1 - share) + region.maximise(-gradients) * share


def _within_reach(lower: Floats, upper: Floats, nearest: Floats) -> tuple[Floats, Floats]:
    far = _FAR * np.maximum(np.abs(nearest), 1)
    return np.where(np.isinf(lower), nearest - far, lower), np.where(
        np.isinf(upper), nearest + far, upper
    )


class BoxSet:
    is_box = True

    def __init__(self, box: Box, model: Model, *, levels: bool = False) -> None:
        """With `levels`, the inputs are quantised, and the ends of the box are whole."""
        self._box = box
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
        self._rounded = np.full(box.lower.shape, levels)
        if model.integer_inputs is not None:
            self._rounded[model.integer_inputs] = True
            inner = self._rounded & (np.ceil(lower) <= np.floor(upper))
            lower = np.where(inner, np.ceil(lower), lower)
            upper, whole = np.where(inner, np.floor(upper), upper), whole | inner
        self._ends, self.whole = (lower, upper), whole
        self.region = Region.box(lower, upper, whole if whole.any() else None)

    def enclosure(self) -> tuple[Floats, Floats]:
        return self._box.lower, self._box.upper

    def reach(self) -> tuple[Floats, Floats]:
        ends = self._box.inner_lower, self._box.inner_upper
        lower, upper = np.minimum(*ends), np.maximum(*ends)
        return _within_reach(lower, upper, np.clip(0.0, lower, upper))

    def step(self, points: Floats, gradients: Floats, rate: float) -> Floats:
        return by_signs(self.reach(), points, gradients, rate)

    def witness(self, candidate: Floats) -> Witness:
        nearest = np.where(self._rounded, np.rint(candidate).clip(*self._ends), candidate)
        point, lower, upper = self._box.snap(nearest)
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

    def step(self, points: Floats, gradients: Floats, rate: float) -> Floats:
        return by_signs(self.reach(), points, gradients, rate)

    def witness(self, candidate: Floats) -> Witness:
        noise = Box.exact(*self.reach()).snap(candidate)[0]
        generators = self._zonotope.generators
        point = self._zonotope.centre + generators @ noise[: generators.shape[1]]
        return Witness(point, self.region.part(noise, noise), noise)


def _refuse_indices(model: Model, what: str) -> None:
    if model.index_inputs is not None:
        raise InputError(f"the network reads some inputs as indices, so it takes no {what}")


class BallSet:
    is_box = False

    def __init__(self, ball: Ball, model: Model) -> None:
        _refuse_indices(model, f"L{ball.norm} ball")
        self._ball, box = ball, ball.box
        self.region = Region.ball(box.lower, box.upper, ball.norm, ball.centre, ball.radii[1])

    def enclosure(self) -> tuple[Floats, Floats]:
        return self._ball.box.lower, self._ball.box.upper

    def reach(self) -> tuple[Floats, Floats]:
        return self.enclosure()

    def step(self, points: Floats, gradients: Floats, rate: float) -> Floats:
        return toward_best(self.region, points, gradients, rate)

    def witness(self, candidate: Floats) -> Witness:
        ball, (least, most) = self._ball, self._ball.centre
        centre, near = least + (most - least) / 2, self.region.project(candidate[None])[0]
        for shrink in _SHRINKS:
            point, lower, upper = ball.box.snap(centre + (near - centre) * shrink)
            if ball.holds(lower, upper):
                return Witness(point, Region.box(lower, upper))
        # The ball is too small to hold a float32 near the candidate.
        point = (centre + (near - centre) * _SHRINKS[2]).clip(*self.enclosure())
        fixed = ball.radii[1] == 0
        lower, upper = np.where(fixed, least, point), np.where(fixed, most, point)
        if ball.holds(lower, upper):
            return Witness(point, Region.box(lower, upper))
        return Witness(centre, Region.box(least, most))


class PolytopeSet:
    is_box = False

    def __init__(self, polytope: Polytope, model: Model) -> None:
        from eran_driver.specs.polytopes import Solver

        _refuse_indices(model, "constraints among its inputs")
        self._polytope, self._solver = polytope, Solver(polytope)
        # Any region holds all the points of an empty set.
        self.region = self._solver.region or Region.box(polytope.centre, polytope.centre)

    def enclosure(self) -> tuple[Floats, Floats]:
        return self.region.enclosure()

    @cached_property
    def _reachable(self) -> Region:
        nearest = self.region.project(np.zeros((1, self.region.dimension)))[0]
        ends = _within_reach(*self.region.coordinates(), nearest)
        with contextlib.suppress(ValueError):
            return self.region.part(*ends)
        return Region.box(*ends)

    def reach(self) -> tuple[Floats, Floats]:
        return self._reachable.coordinates()

    def step(self, points: Floats, gradients: Floats, rate: float) -> Floats:
        return toward_best(self._reachable, points, gradients, rate)

    def witness(self, candidate: Floats) -> Witness | None:
        box, whole = self._polytope.box, self._polytope.whole
        near, lower, upper = box.snap(self.region.project(candidate[None])[0])
        point = self._solver.snap(near)
        found = self._solver.true_point(point)
        if found is None or (whole is not None and (point != np.rint(point))[whole].any()):
            return None
        for place, value in found.items():
            below, above = enclose(*value.as_integer_ratio())
            lower[place], upper[place] = min(below, point[place]), max(above, point[place])
        return Witness(point, Region.box(lower, upper))


def input_set(region: Box | Zonotope | Polytope, model: Model) -> InputSet:
    if isinstance(region, Polytope):
        return PolytopeSet(region, model)
    return BoxSet(region, model) if isinstance(region, Box) else ZonotopeSet(region)
