"""A polytope for the engine, which needs floats, and its exact points. See docs/regions.md."""

import contextlib
import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from elina_ext.regions import Empty, Region
from eran_driver.specs.feasible import End, Point, Range, Row, Undecided, feasible, plus, times
from eran_driver.specs.form import Floats, Inequality, Polytope
from eran_driver.specs.numbers import enclose

_CLEARANCE = Fraction(1, 2**22)
"""A point that meets a row by this share of its terms still does once it is rounded to float32."""


def is_empty(polytope: Polytope) -> bool:
    """True only if it holds no point. False for a few that are too large to solve exactly."""
    solver = Solver(polytope)
    if solver.region is None:
        return True
    with contextlib.suppress(Undecided):
        return solver.solve(solver.region.project(polytope.centre[None])[0]) is None
    return False


class Solver:
    def __init__(self, polytope: Polytope) -> None:
        self._polytope, self._rows = polytope, _merged(polytope.constraints)
        used = sorted({place for row in self._rows for place in row.weights})
        self._ranges = {place: self._range(place) for place in used}

    def _range(self, place: int) -> Range:
        box, exact = self._polytope.box, self._polytope.exact
        low, high = float(box.lower[place]), float(box.upper[place])
        true = Range(_end(low), _end(high)) if exact is None else Range(*exact(place))
        return true._replace(
            low=true.low if low > -math.inf else low, high=true.high if high < math.inf else high
        )

    @cached_property
    def region(self) -> Region | None:
        """It holds every point. None if there is proved to be none."""
        box = self._polytope.box
        if any(row.range.is_empty for row in self._rows):
            return None
        try:
            return self._engine(*self._bounded(box.lower, box.upper), sound=True)
        except Empty:
            return None

    def _engine(self, lower: Floats, upper: Floats, *, sound: bool) -> Region:
        weights, ends = [], []
        for row in self._rows:
            unit = Fraction(2) ** -max(map(abs, row.weights.values())).bit_length()
            near = {place: float(weight * unit) for place, weight in row.weights.items()}
            error: End = Fraction(0)
            for place in _rounded(row) if sound else ():
                size = _end(max(-lower[place], upper[place]))
                lost = abs(row.weights[place] * unit - Fraction(near[place]))
                error = plus(error, times(lost, size))
            low, high = (times(unit, end) for end in (row.range.low, row.range.high))
            weights.append(near)
            ends.append((-_above(plus(-low, error)), _above(plus(high, error))))
        return Region.polytope(lower, upper, weights, ends, self._polytope.whole)

    def _bounded(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Rounding a weight costs a share of its input's size, which has to be finite for that."""
        places = {place for row in self._rows for place in _rounded(row)}
        places = {place for place in places if math.isinf(upper[place] - lower[place])}
        lower, upper = lower.copy(), upper.copy()
        with contextlib.suppress(Empty, Undecided):
            guesses = (lower, upper)
            if places:
                guesses = self._engine(lower, upper, sound=False).enclosure()
            for place in places:
                far = 2 * max(-guesses[0][place], guesses[1][place]) + 1
                if far < math.inf and self._excludes(place, Range(high=Fraction(-far))):
                    lower[place] = max(lower[place], -far)
                if far < math.inf and self._excludes(place, Range(low=Fraction(far))):
                    upper[place] = min(upper[place], far)
        return lower, upper

    def _excludes(self, place: int, part: Range) -> bool:
        ranges = self._ranges | {place: self._ranges[place].meet(part)}
        return feasible(self._rows, ranges, dict.fromkeys(ranges, Fraction(0))) is None

    def solve(self, near: Floats) -> Point | None:
        """The constrained inputs of a point, if none had to be whole. Raises `Undecided`."""
        start = {place: Fraction(near[place]) for place in self._ranges}
        return feasible(self._rows, self._ranges, start)

    def true_point(self, near: Floats, rows: Sequence[Row] | None = None) -> Point | None:
        """The constrained inputs of a true point nearby, which keeps the whole ones; or None."""
        box, whole = self._polytope.box, self._polytope.whole
        start, ranges = {place: Fraction(near[place]) for place in self._ranges}, dict(self._ranges)
        for place, value in start.items():
            if self._polytope.exact is None:
                ranges[place] = Range(_end(box.inner_lower[place]), _end(box.inner_upper[place]))
            if whole is not None and whole[place]:
                nearest = Fraction(round(value))
                ranges[place] = ranges[place].meet(Range(nearest, nearest))
        with contextlib.suppress(Undecided):
            return feasible(self._rows if rows is None else rows, ranges, start)
        return None

    def snap(self, point: Floats) -> Floats:
        """Floats near `point`: a true point if one is found, in float32 if that can be."""
        if (found := self.true_point(point)) is None or _equal(found, point):
            return point
        coarse, rows = point.copy(), []
        for row in self._rows:
            places = list(row.weights)
            if row.range.low == row.range.high:
                # On one grid, the input that closes a plain sum is a float32 too.
                grid = 2.0 ** max(math.frexp(np.abs(point[places]).max())[1] - 24, -149)
                coarse[places] = np.rint(coarse[places] / grid) * grid
            size = sum(abs(w * Fraction(point[place])) for place, w in row.weights.items())
            rows.append(Row(row.weights, row.range.narrowed(size * _CLEARANCE, size * _CLEARANCE)))
        found, wide = self.true_point(coarse, rows) or found, point.copy()
        wide[list(found)] = [enclose(*value.as_integer_ratio())[0] for value in found.values()]
        narrow = self._polytope.box.snap(wide)[0]
        return narrow if _equal(self.true_point(narrow), narrow) else wide


def _merged(constraints: Sequence[Inequality]) -> list[Row]:
    """One row for each direction, with the least whole weights."""
    ranges: dict[tuple[tuple[int, int], ...], Range] = {}
    for terms, bound, strict in constraints:
        used = sorted((place, weight) for place, weight in terms.items() if weight)
        if not used:
            if bound < 0 or (bound == 0 and strict):
                return [Row({}, Range(Fraction(1), Fraction(0)))]
            continue
        top = math.lcm(*(weight.denominator for _, weight in used))
        bottom = math.gcd(*(weight.numerator for _, weight in used))
        scale = Fraction(top, bottom if used[0][1] > 0 else -bottom)
        key = tuple((place, int(weight * scale)) for place, weight in used)
        end = bound * scale
        own = Range(high=end, high_open=strict) if scale > 0 else Range(end, low_open=strict)
        ranges[key] = ranges.get(key, own).meet(own)
    return [Row(dict(key), one) for key, one in ranges.items()]


def _rounded(row: Row) -> list[int]:
    """The inputs whose weights may be no floats."""
    largest = max(map(abs, row.weights.values()))
    return [
        place for place, weight in row.weights.items() if largest >> 1000 or float(weight) != weight
    ]


def _equal(found: Point | None, point: Floats) -> bool:
    return found is not None and all(value == point[place] for place, value in found.items())


def _end(value: float) -> End:
    return Fraction(value) if math.isfinite(value) else float(value)


def _above(end: End) -> float:
    return end if isinstance(end, float) else enclose(*end.as_integer_ratio())[1]
