"""The one form of a specification: input regions, each with a property to prove on it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eran_driver.errors import InputError

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]


class Interval(NamedTuple):
    """One side of a box, exactly as its file has it."""

    low: Fraction
    high: Fraction
    low_open: bool = False
    high_open: bool = False


@dataclass(frozen=True)
class Box:
    """A real box whose ends need not be floats. Leading axes, if any, make it a batch.

    lower <= the true lower end <= inner_lower, and inner_upper <= the true upper end <= upper.
    Proofs cover the outer ends and counterexamples keep to the inner ones. The inner ends cross
    where an interval such as [0.1, 0.1] holds no float. The true box is never empty.
    """

    lower: Floats
    upper: Floats
    inner_lower: Floats
    inner_upper: Floats

    @classmethod
    def exact(cls, lower: ArrayLike, upper: ArrayLike) -> "Box":
        """The box whose ends are exactly these floats."""
        low, high = np.array(lower, dtype=np.float64), np.array(upper, dtype=np.float64)
        if low.shape != high.shape:
            raise InputError(f"the ends of the box differ in shape: {low.shape} and {high.shape}")
        if not (np.isfinite(low).all() and np.isfinite(high).all() and (low <= high).all()):
            raise InputError("the ends of a box must be finite, with lower <= upper everywhere")
        return cls(low, high, low, high)

    def __getitem__(self, which: int | slice | NDArray[np.intp] | Bools) -> "Box":
        ends = self.lower, self.upper, self.inner_lower, self.inner_upper
        return Box(*(end[which] for end in ends))

    def snap(self, points: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """Moves points into the box: to float32 values where it has them, else to float64 ones.

        Returns the points, and the ends of a box around each that meets the true region: what
        holds on all of that box holds at a real point of the region. Its width is zero but in
        coordinates that hold no float.
        """
        low, high = self.inner_lower, self.inner_upper
        crossed = low > high
        wide = np.clip(np.nan_to_num(np.asarray(points, dtype=np.float64)), low, high)
        wide = np.where(crossed, self.lower + (self.upper / 2 - self.lower / 2), wide)
        with np.errstate(over="ignore"):
            narrow = wide.astype(np.float32)
            narrow = np.where(narrow < low, np.nextafter(narrow, np.float32(np.inf)), narrow)
            narrow = np.where(narrow > high, np.nextafter(narrow, np.float32(-np.inf)), narrow)
        moved = np.where((low <= narrow) & (narrow <= high), narrow, wide)
        return moved, np.where(crossed, self.lower, moved), np.where(crossed, self.upper, moved)


@dataclass(frozen=True)
class Zonotope:
    """The points centre + generators @ noise, for noise in [-1, 1], before rounding to floats.

    For every such noise, the true point lies within `slack` of the exact value of that formula.
    A proof must therefore cover the slack, and so must the enclosure of a counterexample.
    """

    centre: Floats
    generators: Floats
    """[inputs, noise symbols]"""
    slack: Floats
    exact: Sequence[Sequence[Fraction]] = ()
    """If it comes from a file: for each input, the true centre and coefficients."""


@dataclass(frozen=True)
class Property:
    """What to prove of the outputs y: every clause has an atom that holds.

    Atom r is rows[r] . y + offset > 0 if strict[r], else >= 0. The rows are exact, and the true
    offset lies between `offsets` and `offsets_up`. Those three may have a leading batch axis.
    With no clause the property is true; a clause with no atom is false.
    """

    rows: Floats
    """[..., atoms, outputs]"""
    offsets: Floats
    """[..., atoms], rounded down: for proofs."""
    offsets_up: Floats
    """[..., atoms], rounded up: for counterexamples."""
    strict: Bools
    """[atoms]"""
    clauses: Bools
    """[clauses, atoms]: which atoms each clause offers."""

    @classmethod
    def label_wins(
        cls, labels: ArrayLike, outputs: int, targets: ArrayLike | None = None
    ) -> "Property":
        """y[label] is above every other output (see `rivals`), or above y[target] alone.

        An array of labels makes a batch. A target equal to its label is trivially beaten.
        """
        if outputs < 2:
            raise InputError(
                "the network has one output, so it has no classes to compare; "
                "state the property with --output_constraints or --vnn_lib_spec"
            )
        winners = _classes("label", labels, outputs)
        if targets is None:
            losers = rivals(winners, outputs)
        else:
            losers = _classes("target", targets, outputs)[..., None]
        every = np.arange(outputs)
        rows = (winners[..., None, None] == every).astype(np.float64) - (losers[..., None] == every)
        offsets = (losers == winners[..., None]).astype(np.float64)
        atoms = losers.shape[-1]
        return cls(rows, offsets, offsets, np.ones(atoms, dtype=bool), np.eye(atoms, dtype=bool))

    @property
    def outputs(self) -> int:
        return int(self.rows.shape[-1])

    def __getitem__(self, which: int | slice | NDArray[np.intp] | Bools) -> "Property":
        """Part of a batch."""
        return replace(
            self,
            rows=self.rows[which],
            offsets=self.offsets[which],
            offsets_up=self.offsets_up[which],
        )

    def open_clauses(self, least: ArrayLike) -> Bools:
        """[..., clauses]: those left unproved by lower bounds on rows . y + offsets."""
        least = np.asarray(least)
        holds = np.where(self.strict, least > 0, least >= 0) & np.isfinite(least)
        return np.asarray(~(holds @ self.clauses.T))

    def proved(self, least: ArrayLike) -> Bools:
        """Whether lower bounds on rows . y + offsets prove the property. NaN proves nothing."""
        return np.asarray(~self.open_clauses(least).any(axis=-1))

    def violated(self, most: ArrayLike) -> Bools:
        """Whether upper bounds on rows . y + offsets_up refute it. NaN refutes nothing."""
        most = np.asarray(most)
        fails = np.where(self.strict, most <= 0, most < 0) & np.isfinite(most)
        return np.asarray(~(~fails @ self.clauses.T).all(axis=-1))

    def clause_margins(self, values: ArrayLike) -> Floats:
        """[..., clauses]: the greatest of each clause's values[..., atoms], to guide a search."""
        values = np.asarray(values, dtype=np.float64)
        margins = np.full((*values.shape[:-1], len(self.clauses)), -math.inf)
        clause, atom = np.nonzero(self.clauses)
        filled, starts = np.unique(clause, return_index=True)
        margins[..., filled] = np.maximum.reduceat(values[..., atom], starts, axis=-1)
        return margins


def rivals(labels: ArrayLike, outputs: int) -> NDArray[np.intp]:
    """[..., outputs - 1]: the other classes, in the order of the atoms of `label_wins`."""
    places = np.arange(outputs - 1)
    return np.asarray(places + (places >= np.asarray(labels)[..., None]), dtype=np.intp)


def _classes(role: str, given: ArrayLike, outputs: int) -> NDArray[np.intp]:
    classes = np.asarray(given)
    wrong = classes[~((classes >= 0) & (classes < outputs) & (classes % 1 == 0))]
    if wrong.size:
        raise InputError(
            f"{role} {wrong[0]} is no class of the network, whose outputs are 0 to {outputs - 1}"
        )
    return classes.astype(np.intp)


@dataclass(frozen=True)
class Case:
    """One region and what to prove on it."""

    region: Box | Zonotope
    property: Property
    exact: Callable[[int], Interval] | None = None
    """If the region is a box from a file: the true interval of each input."""


@dataclass(frozen=True)
class Specification:
    """Holds if every case does. With no case, it holds trivially."""

    inputs: int
    outputs: int
    cases: Sequence[Case]
