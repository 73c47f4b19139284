"""Constants that know how far they are from the true numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elina_ext.graph import Floats
from eran_driver.loaders.limits import Unsupported

NEAREST = 2.0**-52
"""The `error` of normal floats that come from one rounding, in any direction."""
_UP = 1 + 2.0**-40
"""Covers the rounding of the few operations that compute an error."""
_TINY = float(np.finfo(np.float64).tiny)


@dataclass(frozen=True, eq=False)
class Rounded:
    values: Floats
    error: float = 0.0
    """Bounds |true - stored| / |stored| for every value."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def moved(self, move: Callable[[Floats], Any]) -> "Rounded":
        """After a change that rounds nothing."""
        return Rounded(np.asarray(move(self.values)), self.error)

    def distances(self) -> Floats:
        """Bounds |true - stored| for each value."""
        found = np.abs(self.values) * (self.error * _UP)
        return np.where((self.values != 0) & (self.error > 0), np.nextafter(found, np.inf), 0.0)


Constant = Rounded | NDArray[Any] | float


def rounded(constant: Constant) -> Rounded:
    """The constant in float64. It must be finite."""
    if not isinstance(constant, Rounded):
        with np.errstate(invalid="ignore"):
            constant = Rounded(np.asarray(constant, dtype=np.float64))
    if not np.isfinite(constant.values).all():
        raise Unsupported("a weight is not finite (NaN or infinity); check the training run")
    return constant


def product(left: Constant, right: Constant) -> Rounded:
    a, b = rounded(left), rounded(right)
    with np.errstate(all="ignore"):
        values = a.values * b.values
    exact = _binary(b.values) or _binary(a.values) or (_short(a.values) and _short(b.values))
    error = a.error + b.error + a.error * b.error
    return _result(values, (a.values != 0) & (b.values != 0), error, exact)


def reciprocal(constant: Constant) -> Rounded:
    a = rounded(constant)
    if not a.values.all() or a.error > 0.5:
        raise Unsupported("it divides by zero")
    with np.errstate(all="ignore"):
        return _result(1 / a.values, True, a.error / (1 - a.error), _binary(a.values))


def square_root(constant: Constant) -> Rounded:
    a = rounded(constant)
    if (a.values < 0).any() or a.error > 0.5:
        raise Unsupported("it takes the square root of a negative number")
    return _result(np.sqrt(a.values), a.values != 0, a.error, exact=False)


def total(left: Constant, right: Constant) -> Rounded:
    a, b = rounded(left), rounded(right)
    with np.errstate(all="ignore"):
        values = a.values + b.values
        distances = a.distances() + b.distances()
        error = float(np.where(distances > 0, distances / np.abs(values), 0.0).max(initial=0.0))
        exact = bool(((values - a.values == b.values) & (values - b.values == a.values)).all())
    return _result(values, False, error, exact)


def _result(values: Any, nonzero: Any, error: float, exact: bool) -> Rounded:
    """`values`, computed with at most one rounding from numbers that bring `error` with them."""
    lost = (nonzero & (np.abs(values) <= _TINY)).any()
    if lost or not np.isfinite(values).all() or not error < 1:
        raise Unsupported("arithmetic on its constants overflows, underflows or cancels")
    return Rounded(np.asarray(values), (error + (0 if exact else NEAREST * (1 + error))) * _UP)


def _binary(values: Floats) -> bool:
    """Whether all are zero or powers of two."""
    return bool((np.abs(np.frexp(values)[0]) <= 0.5).all())


def _short(values: Floats) -> bool:
    """Whether all have at most 26 significant bits, so that products of two are exact."""
    return bool((np.frexp(values)[0] * 2.0**26 % 1 == 0).all())
