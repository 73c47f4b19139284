"""Repeats the import check inside the regions that a model is asked about."""

import threading
import weakref

import numpy as np

from elina_ext.core import Stop
from elina_ext.graph import Floats
from eran_driver.errors import InputError
from eran_driver.loaders.check import affordable, compare, scattered
from eran_driver.model import Model

_SPACING = 8
"""The first region is probed, and then one more each time that their number has grown so much."""
_REACH = 2.0
"""So is any region with an input this many times larger than the largest so far."""


def probe(model: Model, lower: Floats, upper: Floats, stop: Stop | None = None) -> None:
    """Raises `InputError` if the model and its runtime differ in the boxes [count, inputs].

    Few of a model's boxes are tried: their number grows with the logarithm of all. After one
    difference, every later call raises too.
    """
    if model.runtime is not None and len(lower):
        _PROBERS.setdefault(model, _Prober()).visit(model, lower, upper, stop)


class _Prober:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seen = self._due = 0
        self._largest = 0.0
        self._fault: str | None = None

    def visit(self, model: Model, lower: Floats, upper: Floats, stop: Stop | None) -> None:
        sizes = np.maximum(-lower.min(axis=1), upper.max(axis=1))
        box, size = int(sizes.argmax()), float(sizes.max())
        with self._lock:  # Others wait, so that none gives a verdict before the first probe ends.
            if self._fault is not None:
                raise InputError(self._fault)
            seen = self._seen + len(lower)
            if seen > self._due or size > _REACH * self._largest:
                points = _points(lower[box], upper[box], seen)[: affordable(model)]
                try:
                    compare(model, points, "an input in the region", stop)
                except InputError as error:
                    self._fault = str(error)
                    raise
                self._due, self._largest = _SPACING * seen, max(size, self._largest)
            self._seen = seen


_PROBERS: weakref.WeakKeyDictionary[Model, _Prober] = weakref.WeakKeyDictionary()


def _points(lower: Floats, upper: Floats, seed: int) -> Floats:
    """A point inside, two opposite corners, and the greatest and the least corner."""
    inside, other = scattered(2, len(lower), seed)
    corner = np.rint(other)
    shares = np.array([inside, corner, 1 - corner, np.ones_like(corner), np.zeros_like(corner)])
    lower, upper = np.nan_to_num(lower), np.nan_to_num(upper)
    with np.errstate(over="ignore"):
        return np.asarray(np.clip(lower * (1 - shares) + upper * shares, lower, upper))
