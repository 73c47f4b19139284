"""Sets of inputs. `include/elina_ext.h` states the contract of each call."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from elina_ext._call import Empty, check, floats, indices, pointer
from elina_ext._engine import ffi, lib
from elina_ext.graph import Floats

__all__ = ["Empty", "Region"]


class Region:
    """Immutable. A point's coordinates are its inputs, unless the maker says otherwise."""

    def __init__(
        self, make: Callable[..., int], *arguments: Any, whole: Self | None = None
    ) -> None:
        made = ffi.new("el_region **")
        check(make(*arguments, made))
        self.handle = ffi.gc(made[0], lib.el_region_free)
        self._whole = whole  # A part borrows from it.

    @classmethod
    def box(cls, lower: ArrayLike, upper: ArrayLike, whole: ArrayLike | None = None) -> Self:
        """Ends may be infinite. `whole` marks the inputs that are whole numbers."""
        lower = floats(lower, -1)
        ends = pointer(lower), pointer(floats(upper, len(lower)))
        return cls(lib.el_region_new_box, len(lower), *ends, _marks(whole, len(lower)))

    @classmethod
    def ball(
        cls,
        lower: ArrayLike,
        upper: ArrayLike,
        norm: int,
        centre: tuple[ArrayLike, ArrayLike],
        radii: ArrayLike,
    ) -> Self:
        """The points of a box whose distances from the box `centre`, in radii, have a norm <= 1."""
        lower = floats(lower, -1)
        ends = pointer(lower), pointer(floats(upper, len(lower)))
        parts = [pointer(floats(part, len(lower))) for part in (*centre, radii)]
        return cls(lib.el_region_new_ball, len(lower), *ends, (norm, *parts))

    @classmethod
    def point(cls, heads: ArrayLike, tails: ArrayLike, radii: ArrayLike) -> Self:
        """Within `radii` of the exact sums heads + tails, which have more digits than a float."""
        heads = floats(heads, -1)
        arrays = heads, floats(tails, len(heads)), floats(radii, len(heads))
        return cls(lib.el_region_new_point, len(heads), *map(pointer, arrays))

    @classmethod
    def polytope(
        cls,
        lower: ArrayLike,
        upper: ArrayLike,
        rows: Sequence[Mapping[int, float]],
        ranges: ArrayLike,
        whole: ArrayLike | None = None,
    ) -> Self:
        """The points of a box at which each row's sum of weight * input is in its (least, most).

        It may raise `Empty`.
        """
        lower = floats(lower, -1)
        ends = pointer(lower), pointer(floats(upper, len(lower)))
        terms = [term for row in rows for term in sorted(row.items())]
        ranges = floats(np.reshape(ranges, (-1, 2)), len(rows), 2)
        parts = (
            indices(np.cumsum([0, *map(len, rows)]), len(rows) + 1),
            indices([column for column, _ in terms], len(terms)),
            pointer(floats([weight for _, weight in terms], -1)),
            *(pointer(floats(side, -1)) for side in ranges.T),
        )
        marks = _marks(whole, len(lower))
        return cls(lib.el_region_new_polytope, len(lower), *ends, marks, (len(rows), *parts))

    @classmethod
    def zonotope(cls, centre: ArrayLike, generators: ArrayLike, slack: ArrayLike) -> Self:
        """Within `slack` of centre + generators @ noise. The coordinates are the noise."""
        generators = floats(generators, -1, -1)
        arrays = floats(centre, len(generators)), generators, floats(slack, len(generators))
        return cls(lib.el_region_new_zonotope, *generators.shape, *map(pointer, arrays))

    def part(self, lower: ArrayLike, upper: ArrayLike) -> Self:
        """The points whose coordinates lie between these, which lie within the region's own."""
        ends = (pointer(floats(end, self.dimension)) for end in (lower, upper))
        return type(self)(lib.el_region_new_part, self.handle, *ends, whole=self)

    @property
    def inputs(self) -> int:
        return int(lib.el_region_inputs(self.handle))

    @property
    def dimension(self) -> int:
        return int(lib.el_region_dimension(self.handle))

    def coordinates(self) -> tuple[Floats, Floats]:
        """The box that the coordinates lie in."""
        return self._ends(lib.el_region_coordinates, self.dimension)

    def enclosure(self) -> tuple[Floats, Floats]:
        """A box round the inputs."""
        return self._ends(lib.el_region_enclose, self.inputs)

    def _ends(self, call: Callable[..., int], size: int) -> tuple[Floats, Floats]:
        lower, upper = np.empty(size), np.empty(size)
        check(call(self.handle, pointer(lower), pointer(upper)))
        return lower, upper

    def project(self, points: ArrayLike) -> Floats:
        """About the nearest points of the region to points[count, dimension]."""
        moved = floats(points, -1, self.dimension).copy()
        check(lib.el_region_project(self.handle, len(moved), pointer(moved)))
        return moved

    def maximise(self, rows: ArrayLike) -> Floats:
        """About the coordinates at which each of rows[count, dimension] is greatest."""
        points = floats(rows, -1, self.dimension).copy()
        check(lib.el_region_maximise(self.handle, len(points), pointer(points)))
        return points

    def place(self, points: ArrayLike) -> Floats:
        """About the inputs at those coordinates."""
        points = floats(points, -1, self.dimension)
        inputs = np.empty((len(points), self.inputs))
        check(lib.el_region_place(self.handle, len(points), pointer(points), pointer(inputs)))
        return inputs

    def chain(self, points: ArrayLike, gradients: ArrayLike) -> Floats:
        """Gradients over the coordinates, from gradients[count, inputs] at those points."""
        points = floats(points, -1, self.dimension)
        arrays = points, floats(gradients, len(points), self.inputs), np.empty_like(points)
        check(lib.el_region_chain(self.handle, len(points), *map(pointer, arrays)))
        return arrays[-1]


def _marks(whole: ArrayLike | None, size: int) -> Any:
    return ffi.NULL if whole is None else ffi.from_buffer("bool[]", floats(whole, size) != 0)
