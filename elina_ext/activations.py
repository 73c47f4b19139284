"""The engine's activations and numerical routines, one at a time. Internal to the project."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elina_ext._call import check, floats, pointer
from elina_ext._engine import ffi, lib
from elina_ext.graph import Floats


def names() -> list[str]:
    """Every registered activation."""
    found = itertools.takewhile(bool, map(lib.el_activation_name, itertools.count()))
    return [ffi.string(name).decode() for name in found]


class Relaxation(NamedTuple):
    """Lines below and above a function, and its range, on each of some intervals."""

    below_slope: Floats
    below_intercept: Floats
    above_slope: Floats
    above_intercept: Floats
    lower: Floats
    upper: Floats


class Branching(NamedTuple):
    affine: NDArray[np.bool_]
    piecewise_affine: NDArray[np.bool_]
    split: Floats
    """NaN where the function is affine."""


class Steps(NamedTuple):
    jump: Floats
    """NaN where the function is constant."""
    lower: Floats
    """With `upper`, the interval less its open ends."""
    upper: Floats


@dataclass(frozen=True)
class Function:
    """An activation with its parameters; `src/activations/activation.h` has the contracts.

    Arguments broadcast together, and an interval may be unbounded. A bad name, parameter or
    interval raises ValueError.
    """

    name: str
    parameters: Sequence[float] = ()

    def relax(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        parallel_lines: bool = False,
        min_slope: bool = False,
        flat_relu: bool = False,
    ) -> Relaxation:
        flags = (
            lib.EL_RELAX_PARALLEL * parallel_lines
            | lib.EL_RELAX_MIN_SLOPE * min_slope
            | lib.EL_RELAX_FLAT * flat_relu
        )
        return Relaxation(*self._ask(lib.EL_ASK_RELAX, lower, upper, flags=flags)[:6])

    def intercepts(
        self, slope: ArrayLike, lower: ArrayLike, upper: ArrayLike
    ) -> tuple[Floats, Floats]:
        """Bounds on f(t) - slope * t."""
        found = self._ask(lib.EL_ASK_INTERCEPTS, lower, upper, slope)
        return found[0], found[1]

    def intercepts_many(
        self, slopes: ArrayLike, lower: float, upper: float
    ) -> tuple[Floats, Floats]:
        """The same for a list of slopes, on one interval."""
        given = floats(slopes, -1)
        found = np.empty((len(given), 2))
        arguments = (lower, upper, len(given), pointer(given), pointer(found))
        self._call(lib.el_activation_intercepts, *arguments)
        return found[:, 0], found[:, 1]

    def is_defined(self, lower: ArrayLike, upper: ArrayLike) -> NDArray[np.bool_]:
        return np.asarray(self._ask(lib.EL_ASK_RANGE, lower, upper)[2] != 0)

    def range(self, lower: ArrayLike, upper: ArrayLike) -> tuple[Floats, Floats]:
        """Bounds on f(t); infinite where f is not defined throughout."""
        found = self._ask(lib.EL_ASK_RANGE, lower, upper)
        return found[0], found[1]

    def slope_range(self, lower: ArrayLike, upper: ArrayLike) -> tuple[Floats, Floats]:
        """Bounds on (f(s) - f(t)) / (s - t)."""
        found = self._ask(lib.EL_ASK_SLOPE_RANGE, lower, upper)
        return found[0], found[1]

    def branching(self, lower: ArrayLike, upper: ArrayLike) -> Branching:
        found = self._ask(lib.EL_ASK_BRANCH, lower, upper)
        return Branching(found[0] != 0, found[1] != 0, found[2])

    def steps(
        self, lower: ArrayLike, upper: ArrayLike, *, open_lo: bool = False, open_hi: bool = False
    ) -> Steps | None:
        """None unless this is a step function."""
        found = self._ask(lib.EL_ASK_STEPS, lower, upper, flags=open_lo + 2 * open_hi)
        return Steps(*found[1:4]) if found[0].all() else None

    def kinks(self) -> tuple[Floats, Floats] | None:
        """The kinks, and each line's slope and intercept, if the kind is made of exact lines."""
        found = self._ask(lib.EL_ASK_KINKS, 0.0, 0.0)
        count = int(found[0])
        return None if count < 0 else (found[1:][:count], found[3:].reshape(3, 2)[: count + 1])

    def runtime_error(self, lower: ArrayLike, upper: ArrayLike) -> Floats:
        """Bounds how far a float32 runtime is from the function, even if it flushes its input."""
        return np.asarray(self._ask(lib.EL_ASK_RUNTIME_ERROR, lower, upper)[0])

    def evaluation_error(self, lower: ArrayLike, upper: ArrayLike) -> Floats:
        """The same for a runtime that reads its input as it is."""
        return np.asarray(self._ask(lib.EL_ASK_RUNTIME_ERROR, lower, upper)[1])

    def with_flushed(self, lower: ArrayLike, upper: ArrayLike) -> tuple[Floats, Floats]:
        """The interval, stretched to zero if it holds a float32 subnormal."""
        found = self._ask(lib.EL_ASK_RUNTIME_ERROR, lower, upper)
        return found[2], found[3]

    def estimate(self, x: ArrayLike, surrogate: float = 0.0) -> tuple[Floats, Floats]:
        """Values and slopes in plain arithmetic, at any points.

        With `surrogate` > 0, a step function has the slopes of a smooth stand-in of that width.
        """
        points = np.asarray(x, np.float64, order="C")
        values, slopes = np.empty_like(points), np.empty_like(points)
        arrays = map(pointer, (points, values, slopes))
        self._call(lib.el_activation_estimate, surrogate, points.size, *arrays)
        return values, slopes

    def _ask(
        self,
        question: int,
        lower: ArrayLike,
        upper: ArrayLike,
        slope: ArrayLike = 0.0,
        flags: int = 0,
    ) -> Floats:
        given = np.stack(np.broadcast_arrays(lower, upper, slope), axis=-1, dtype=np.float64)
        answers = np.zeros((*given.shape[:-1], lib.EL_ANSWER_SIZE))
        arrays = (pointer(np.ascontiguousarray(given)), pointer(answers))
        self._call(lib.el_activation_ask, question, flags, given.size // 3, *arrays)
        return np.moveaxis(answers, -1, 0)

    def _call(self, entry: Callable[..., int], *arguments: object) -> None:
        name, parameters = ffi.new("char[]", self.name.encode()), floats(self.parameters, -1)
        check(entry((name, pointer(parameters), len(parameters)), *arguments))


def enclose(name: str, x: ArrayLike) -> Floats:
    """[4, ...]: lower and upper bounds on an elementary function, then on its slope (or NaN)."""
    points = np.asarray(x, np.float64, order="C")
    answers = np.empty((*points.shape, 4))
    check(lib.el_elementary_enclose(name.encode(), points.size, pointer(points), pointer(answers)))
    return np.moveaxis(answers, -1, 0)


def exp_bounds(lower: ArrayLike, upper: ArrayLike) -> tuple[Floats, Floats]:
    """Bounds on exp(t) for t in [lower, upper]. Ends may be infinite."""
    return enclose("exp", lower)[0], enclose("exp", upper)[1]


def log_softmax_bounds(lower: ArrayLike, upper: ArrayLike) -> tuple[Floats, Floats]:
    """Bounds [..., i] on log_softmax(z)[i], given lower[..., i, j] <= z[j] - z[i] <= upper[...].

    Ends may be infinite. The diagonal is ignored.
    """
    shape = np.shape(lower)
    if len(shape) < 2 or shape[-1] != shape[-2] or shape != np.shape(upper):
        raise ValueError(f"expected square differences, not {shape} and {np.shape(upper)}")
    diagonal = np.eye(shape[-1], dtype=bool)
    ends = [floats(np.where(diagonal, 0.0, end), *shape) for end in (lower, upper)]
    sums = np.empty((*shape[:-1], 2))
    check(lib.el_enclose_log_sum_exp(sums.size // 2, shape[-1], *map(pointer, (*ends, sums))))
    return -sums[..., 1], np.minimum(-sums[..., 0], 0.0)


def softmax_bounds(lower: ArrayLike, upper: ArrayLike) -> tuple[Floats, Floats]:
    """Bounds on softmax(z), from the same differences as `log_softmax_bounds`."""
    least, most = exp_bounds(*log_softmax_bounds(lower, upper))
    return least, np.minimum(most, 1.0)


def propose_minimum(
    objective: ArrayLike, box: ArrayLike, rows: ArrayLike, *, cold: int, reach: float = 0.0
) -> tuple[Floats, Floats]:
    """The simplex method's point and multipliers, unchecked; see `el_propose_minimum`."""
    w = floats(objective, -1)
    ends, sides = floats(box, len(w), 2), floats(rows, -1, 1 + len(w))
    point, multipliers = np.empty(len(w)), np.zeros(len(sides))
    given = (len(w), pointer(w), pointer(ends), len(sides), pointer(sides), cold, reach)
    check(lib.el_propose_minimum(*given, pointer(point), pointer(multipliers)))
    return point, multipliers
