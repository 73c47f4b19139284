"""What is claimed around a sample: its class wins, it keeps to its side, or it barely changes."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

import numpy as np

from elina_ext import graph
from elina_ext.graph import Floats, Indices
from eran_driver.errors import InputError
from eran_driver.model import Model
from eran_driver.specs.form import Property, rivals
from eran_driver.specs.numbers import enclose

_FAR = 2.0**1000
"""The value of an atom that only fills a place. The engine takes no infinite offset."""

Ranges = Callable[[], tuple[Floats, Floats]]
"""Encloses the outputs [count, outputs] at the samples themselves."""


class Claim(Protocol):
    @property
    def note(self) -> str:
        """A sentence for the summary, or none."""

    def predicted(self, scores: Floats) -> Indices | None:
        """The classes that scores[count, outputs] stand for. None if there are no classes."""

    def wanted(self, labels: Indices, targets: Indices | None, ranges: Ranges) -> Property:
        """The batch of properties."""

    def subjects(self, labels: Indices, targets: Indices | None) -> Indices:
        """[count, clauses]: the rival class, or the output, that each clause is about."""


@dataclass(frozen=True)
class LabelWins:
    outputs: int
    note = ""

    def predicted(self, scores: Floats) -> Indices:
        return np.asarray(scores.argmax(axis=1))

    def wanted(self, labels: Indices, targets: Indices | None, ranges: Ranges) -> Property:
        return Property.label_wins(labels, self.outputs, targets)

    def subjects(self, labels: Indices, targets: Indices | None) -> Indices:
        return rivals(labels, self.outputs) if targets is None else targets[:, None]


@dataclass(frozen=True)
class Threshold:
    """The one output says class 1 above the level, and class 0 at it or below."""

    level: Fraction

    @property
    def note(self) -> str:
        return f"The one output says class 1 above {float(self.level):g} (see --threshold)."

    def predicted(self, scores: Floats) -> Indices:
        below, _ = enclose(*self.level.as_integer_ratio())
        return (scores[:, 0] > below).astype(np.intp)

    def wanted(self, labels: Indices, targets: Indices | None, ranges: Ranges) -> Property:
        """A batch has one shape, so each query gets both atoms, of which one is plainly true."""
        below, above = enclose(*self.level.as_integer_ratio())
        ones = (labels == 1)[:, None]
        weights = np.where(ones, [1.0, 0.0], [0.0, -1.0])[..., None]
        offsets = np.where(ones, [-above, _FAR], [_FAR, below])
        offsets_up = np.where(ones, [-below, _FAR], [_FAR, above])
        columns, strict = np.zeros(weights.shape, np.intp), np.array([True, False])
        return Property(
            1, columns, weights, offsets, offsets_up, strict, np.arange(3), np.arange(2)
        )

    def subjects(self, labels: Indices, targets: Indices | None) -> Indices:
        return np.tile(1 - labels[:, None], 2)


@dataclass(frozen=True)
class Tolerance:
    """Every output stays within the amount of its value at the sample."""

    amount: Fraction
    outputs: int

    @property
    def note(self) -> str:
        return f"Each output must stay within {float(self.amount):g} of its value at the sample."

    def predicted(self, scores: Floats) -> None:
        return None

    def wanted(self, labels: Indices, targets: Indices | None, ranges: Ranges) -> Property:
        """The atoms are y - value + amount >= 0 for each output, and then value - y + amount."""
        (lower, upper), (below, above) = ranges(), enclose(*self.amount.as_integer_ratio())
        with np.errstate(over="ignore", invalid="ignore"):
            offsets = np.nextafter(np.hstack([-upper, lower]) + below, -np.inf)
            offsets_up = np.nextafter(np.hstack([-lower, upper]) + above, np.inf)
        # Where the value is not known, the atom can be neither proved nor broken.
        known = np.isfinite(offsets) & np.isfinite(offsets_up)
        weights = (known * np.repeat([1.0, -1.0], self.outputs))[..., None]
        each = np.arange(2 * self.outputs + 1)
        columns = np.broadcast_to((each[:-1] % self.outputs)[:, None], weights.shape)
        shifts = np.where(known, offsets, -_FAR), np.where(known, offsets_up, _FAR)
        strict = np.zeros(2 * self.outputs, bool)
        return Property(self.outputs, columns, weights, *shifts, strict, each, each[:-1])

    def subjects(self, labels: Indices, targets: Indices | None) -> Indices:
        return np.tile(np.arange(self.outputs), (len(labels), 2))


def class_count(model: Model) -> int:
    return max(model.outputs, 2)


def claim_of(model: Model, threshold: Fraction | None, tolerance: Fraction | None) -> Claim:
    for name, value in (("threshold", threshold), ("tolerance", tolerance)):
        if value is not None and not abs(value) < 1e300:
            raise InputError(f"the {name} is too large for a 64-bit float")
    if tolerance is not None:
        if threshold is not None:
            raise InputError("a threshold is for a classifier and a tolerance is not; drop one")
        if tolerance < 0:
            raise InputError(f"the tolerance is {float(tolerance):g}, but must be 0 or more")
        return Tolerance(tolerance, model.outputs)
    if model.outputs == 1:
        last = model.nodes[-1]
        squashed = isinstance(last, graph.Activation) and last.name in ("Sigmoid", "HardSigmoid")
        return Threshold(Fraction(int(squashed), 2) if threshold is None else threshold)
    if threshold is not None:
        raise InputError(
            f"a threshold is for a network with one output, and this one has {model.outputs}; "
            "drop it, and the greatest output is the class"
        )
    return LabelWins(model.outputs)
