"""The engine's activations and elementary functions, one at a time. Internal to the project."""

import itertools
from collections.abc import Sequence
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


@dataclass(frozen=True)
class Function:
    """An activation with its parameters; `src/activations/activation.h` has the contracts.

    Arguments are finite and broadcast together. A bad name or parameter raises ValueError.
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
        return Relaxation(*self._ask(lib.EL_ASK_RELAX, lower, upper, flags=flags))

    def intercepts(
        self, slope: ArrayLike, lower: ArrayLike, upper: ArrayLike
    ) -> tuple[Floats, Floats]:
        """Bounds on f(t) - slope * t."""
        found = self._ask(lib.EL_ASK_INTERCEPTS, lower, upper, slope)
        return found[0], found[1]

    def branching(self, lower: ArrayLike, upper: ArrayLike) -> Branching:
        found = self._ask(lib.EL_ASK_BRANCH, lower, upper)
        return Branching(found[0] != 0, found[1] != 0, found[2])

    def runtime_error(self, lower: ArrayLike, upper: ArrayLike) -> Floats:
        """Bounds how far a float32 runtime is from the function."""
        return np.asarray(self._ask(lib.EL_ASK_RUNTIME_ERROR, lower, upper)[0])

    def estimate(self, x: ArrayLike) -> tuple[Floats, Floats]:
        """Values and slopes in plain arithmetic."""
        found = self._ask(lib.EL_ASK_ESTIMATE, x, x)
        return found[0], found[1]

    def _ask(
        self,
        question: int,
        lower: ArrayLike,
        upper: ArrayLike,
        slope: ArrayLike = 0.0,
        flags: int = 0,
    ) -> Floats:
        given = np.stack(np.broadcast_arrays(lower, upper, slope), axis=-1, dtype=np.float64)
        answers = np.zeros((*given.shape[:-1], 6))
        parameters = floats(self.parameters, -1)
        function = (self.name.encode(), pointer(parameters), len(parameters))
        arrays = (pointer(np.ascontiguousarray(given)), pointer(answers))
        check(lib.el_activation_ask(*function, question, flags, given.size // 3, *arrays))
        return np.moveaxis(answers, -1, 0)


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
