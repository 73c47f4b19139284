"""Constants that know how far they are from the true numbers, and from a runtime's."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elina_ext.graph import Drift, Floats
from eran_driver.loaders.limits import Unsupported

NEAREST = 2.0**-52
"""The `error` of normal floats that come from one rounding, in any direction."""
_UP = 1 + 2.0**-40
"""Covers the rounding of the few operations that compute an error."""
_TINY = float(np.finfo(np.float64).tiny)
_SAFE_RANGE = 2.0**-100, 2.0**126
"""Where float32 does not overflow, and flushing a subnormal term costs less than a rounding."""


@dataclass(frozen=True, eq=False)
class Rounded:
    values: Floats
    error: float = 0.0
    """Bounds |true - stored| / |stored| for every value."""
    drift: Floats | None = None
    """If a runtime computes them: how much further than that each of its values may be."""
    gain: float = 0.0
    """If they are products: bounds the product of any of their factors."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def moved(self, move: Callable[[Floats], Any]) -> "Rounded":
        """After a change that rounds nothing."""
        drift = None if self.drift is None else np.abs(move(self.drift))
        return Rounded(np.asarray(move(self.values)), self.error, drift, self.gain)

    def distances(self) -> Floats:
        """Bounds |true - stored| for each value."""
        sizes = np.where(np.isfinite(self.values), np.abs(self.values), 0.0)
        found = sizes * (self.error * _UP)
        return np.where((sizes != 0) & (self.error > 0), np.nextafter(found, np.inf), 0.0)

    def weight_drift(self) -> Drift:
        """As the weights of one node, which share one relative and one absolute drift."""
        if self.drift is None or not self.drift.size:
            return Drift(gain=self.gain)
        sizes = np.abs(self.values)
        largest = sizes.argmax()
        # Twice the largest weight's ratio covers the others' too, where all were rounded alike.
        relative = 2 * float(self.drift.flat[largest]) / max(float(sizes.flat[largest]), _TINY)
        relative = relative if relative < 1 else 0.0
        absolute = float((self.drift * _UP - relative * sizes).max(initial=0.0))
        return Drift(relative=relative, absolute=absolute, gain=self.gain)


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
    found = _result(values, (a.values != 0) & (b.values != 0), error, exact)
    found = replace(found, gain=_gain(a) * _gain(b) * _UP)
    if a.drift is None and b.drift is None:
        return found
    with np.errstate(all="ignore"):
        return _drifting(found, _most(a) * _drift(b) + _drift(a) * _most(b))


def reciprocal(constant: Constant) -> Rounded:
    a = rounded(constant)
    if not a.values.all() or a.error > 0.5:
        raise Unsupported("it divides by zero")
    with np.errstate(all="ignore"):
        found = _result(1 / a.values, True, a.error / (1 - a.error), _binary(a.values))
        found = replace(found, gain=math.inf if a.gain == math.inf else 0.0)
        return found if a.drift is None else _drifting(found, a.drift / _least(a) / _least(a))


def square_root(constant: Constant) -> Rounded:
    a = rounded(constant)
    if (a.values < 0).any() or a.error > 0.5:
        raise Unsupported("it takes the square root of a negative number")
    found = _result(np.sqrt(a.values), a.values != 0, a.error, exact=False)
    # A root hides that its operand left float32's range, or came near enough to lose digits.
    inside = (_least(a) >= _SAFE_RANGE[0]).all() and (_most(a) <= _SAFE_RANGE[1]).all()
    found = replace(found, gain=0.0 if inside else math.inf)
    with np.errstate(all="ignore"):
        return found if a.drift is None else _drifting(found, a.drift / np.sqrt(_least(a)))


def total(left: Constant, right: Constant) -> Rounded:
    a, b = rounded(left), rounded(right)
    with np.errstate(all="ignore"):
        values = a.values + b.values
        distances = a.distances() + b.distances()
        error = float(np.where(distances > 0, distances / np.abs(values), 0.0).max(initial=0.0))
        exact = bool(((values - a.values == b.values) & (values - b.values == a.values)).all())
    found = _result(values, False, error, exact)
    return found if a.drift is None and b.drift is None else _drifting(found, _drift(a) + _drift(b))


def selected(choose: Callable[..., Any], *constants: Constant) -> Constant:
    """A minimum, maximum or clip of constants, which may be infinite. It rounds nothing."""
    values = [part.values if isinstance(part, Rounded) else part for part in constants]
    found = np.asarray(choose(*(np.asarray(part, np.float64) for part in values)))
    inexact = [part for part in constants if isinstance(part, Rounded)]
    if not inexact:
        return found
    chosen = Rounded(found, max(part.error for part in inexact))
    return _drifting(chosen, functools.reduce(np.maximum, map(_drift, inexact)))


def joined(parts: Sequence[Rounded], axis: int) -> Rounded:
    values = np.concatenate([part.values for part in parts], axis)
    drift = None
    if any(part.drift is not None for part in parts):
        drift = np.concatenate([np.broadcast_to(_drift(p), p.shape) for p in parts], axis)
    return Rounded(values, max(p.error for p in parts), drift, max(p.gain for p in parts))


def _drift(a: Rounded) -> Any:
    return 0.0 if a.drift is None else a.drift


def _most(a: Rounded) -> Floats:
    """The greatest magnitudes that a runtime may have for it."""
    return np.asarray(np.abs(a.values) * (1 + a.error) + _drift(a))


def _least(a: Rounded) -> Floats:
    return np.asarray(np.maximum(np.abs(a.values) * (1 - a.error) / _UP - _drift(a), 0.0))


def _gain(a: Rounded) -> float:
    largest = max(a.values.max(initial=1.0), -a.values.min(initial=0.0)) * (1 + a.error)
    return max(float(largest + np.max(_drift(a), initial=0.0)), a.gain)


def _drifting(a: Rounded, drift: Any) -> Rounded:
    bounded = np.where(np.isnan(drift), np.inf, drift) * _UP
    return replace(a, drift=np.broadcast_to(bounded, a.shape))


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
