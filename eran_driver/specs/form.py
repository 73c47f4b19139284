"""The one form of a specification: input regions, each with a property to prove on it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elina_ext.clauses import Clauses, compress
from eran_driver.errors import InputError
from eran_driver.specs.derived import Derived

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Indices = NDArray[np.intp]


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
        with np.errstate(over="ignore", invalid="ignore"):
            wide = np.where(crossed, self.lower + (self.upper / 2 - self.lower / 2), wide)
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
class Ball:
    """The points x of a box at which (x - centre) / radii has a norm of at most 1.

    A radius of 0 fixes its input. The box holds the centre, and lies within a radius of it.
    Leading axes, if any, make it a batch.
    """

    norm: int
    """1 or 2."""
    box: Box
    centre: tuple[Floats, Floats]
    radii: tuple[Floats, Floats]
    """Each pair holds floats below and above the true numbers."""

    def __getitem__(self, which: int) -> "Ball":
        centre, radii = ((below[which], above[which]) for below, above in (self.centre, self.radii))
        return Ball(self.norm, self.box[which], centre, radii)

    def holds(self, lower: Floats, upper: Floats) -> bool:
        """True only if the ball holds each point between these, with the fixed inputs put right."""
        free = self.radii[1] > 0
        with np.errstate(all="ignore"):
            furthest = np.maximum(upper - self.centre[0], self.centre[1] - lower)
            moved = free & (furthest > 0)
            total = ((furthest[moved] / self.radii[0][moved]) ** self.norm).sum()
        # A term is rounded at most five times before the sum, and underflow costs far less.
        return bool(total * (1 + (len(free) + 8) * 2.0**-52) <= 1)


class Inequality(NamedTuple):
    """The sum of terms[i] * x[i] is at most `bound` or, if strict, below it."""

    terms: Mapping[int, Fraction]
    bound: Fraction
    strict: bool = False


@dataclass(frozen=True)
class Polytope:
    """The points of a box that meet linear constraints, of which two make an equality.

    The box's ends may be infinite. There may be no such point: see `polytopes.is_empty`.
    """

    box: Box
    constraints: Sequence[Inequality]
    exact: Callable[[int], Interval] | None = None
    """If the box comes from a file: the true interval of each input. Infinite ends are not read."""
    whole: Bools | None = None
    """Marks the inputs that are whole numbers."""

    @property
    def centre(self) -> Floats:
        """A point of the box, which need not meet the constraints."""
        lower, upper = self.box.lower, self.box.upper
        bounded = np.isfinite(lower) & np.isfinite(upper)
        centre: Floats = np.clip(0.0, lower, upper)
        np.add(lower / 2, upper / 2, where=bounded, out=centre)
        return centre


@dataclass(frozen=True)
class Property:
    """What to prove of the outputs y: every clause has an atom that holds.

    Atom r is weights[r] . y[columns[r]] + offset > 0 if strict[r], else >= 0. The weights are
    exact, and the true offset lies between `offsets` and `offsets_up`. Those four may have a
    leading batch axis. With no clause the property is true; a clause with no atom is false.
    """

    outputs: int
    columns: Indices
    weights: Floats
    """[..., atoms, width]. No two of an atom's weights that are not zero share a column."""
    offsets: Floats
    """[..., atoms], rounded down: for proofs."""
    offsets_up: Floats
    """[..., atoms], rounded up: for counterexamples."""
    strict: Bools
    """[atoms]"""
    starts: Indices
    members: Indices
    """Clause c offers the atoms members[starts[c] : starts[c + 1]]."""

    @classmethod
    def of_matrix(
        cls, rows: Floats, offsets: Floats, clauses: Sequence[Sequence[int]], strict: bool = True
    ) -> "Property":
        """From rows[..., atoms, outputs], exact offsets, and the atoms of each clause."""
        strictness = np.full(rows.shape[-2], strict)
        return cls(rows.shape[-1], *compress(rows), offsets, offsets, strictness, *listed(clauses))

    @classmethod
    def stack(cls, each: Sequence["Property"]) -> "Property":
        """A batch of properties that have one `shape`."""
        names = ("columns", "weights", "offsets", "offsets_up")
        arrays = {name: np.stack([getattr(one, name) for one in each]) for name in names}
        return replace(each[0], **arrays)  # type: ignore[arg-type]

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
        columns = np.stack(np.broadcast_arrays(winners[..., None], losers), axis=-1)
        offsets = (losers == winners[..., None]).astype(np.float64)
        weights, each = (1 - offsets)[..., None] * [1, -1], np.arange(losers.shape[-1] + 1)
        strict = np.ones(len(each) - 1, dtype=bool)
        return cls(outputs, columns, weights, offsets, offsets, strict, each, each[:-1])

    @property
    def shape(self) -> tuple[object, ...]:
        """Equal for properties that can share a batch."""
        arrays = self.strict, self.starts, self.members
        return self.outputs, self.weights.shape, *(array.tobytes() for array in arrays)

    @property
    def lengths(self) -> Indices:
        """The atoms in each clause."""
        return np.diff(self.starts)

    @property
    def rows(self) -> Floats:
        """[..., atoms, outputs]: the weights as a matrix, which may be far larger."""
        return spread(self.columns, self.weights, self.outputs)

    def __getitem__(self, which: int | slice | Indices | Bools | None) -> "Property":
        """Part of a batch; with None, a batch of one."""
        return replace(
            self,
            columns=self.columns[which],
            weights=self.weights[which],
            offsets=self.offsets[which],
            offsets_up=self.offsets_up[which],
        )

    def only(self, clauses: Bools, atoms: Bools) -> "Property":
        """The marked clauses, each with those of its atoms that are marked. No atom moves."""
        owners = np.repeat(np.arange(len(clauses)), self.lengths)
        kept = clauses[owners] & atoms[self.members]
        lengths = np.bincount(owners[kept], minlength=len(clauses))[clauses]
        return replace(self, starts=np.append(0, lengths.cumsum()), members=self.members[kept])

    def negated(self) -> "Property":
        """Minus each atom, with its offset rounded down. The clauses mean nothing."""
        return replace(
            self,
            weights=-self.weights,
            offsets=-self.offsets_up,
            offsets_up=-self.offsets,
            starts=self.starts[:1],
            members=self.members[:0],
        )

    def for_proof(self) -> Clauses:
        parts = self.columns, self.weights, self.offsets, self.strict, self.starts, self.members
        return Clauses(*parts)

    def values(self, outputs: Floats) -> Floats:
        """[..., atoms]: each atom at outputs[..., outputs], in plain arithmetic."""
        shape = np.broadcast_shapes(self.offsets.shape[:-1], outputs.shape[:-1])
        columns = np.broadcast_to(self.columns, (*shape, *self.columns.shape[-2:]))
        read = np.take_along_axis(outputs[..., None, :], columns, axis=-1)
        terms = np.multiply(self.weights, read, where=self.weights != 0, out=np.zeros(read.shape))
        return np.asarray(terms.sum(axis=-1) + self.offsets_up)

    def open_clauses(self, least: ArrayLike) -> Bools:
        """[..., clauses]: those left unproved by lower bounds on the atoms."""
        least = np.asarray(least)
        holds = np.where(self.strict, least > 0, least >= 0) & np.isfinite(least)
        return np.asarray(~(self.clause_margins(holds) > 0))

    def proved(self, least: ArrayLike) -> Bools:
        """Whether lower bounds on the atoms prove the property. NaN proves nothing."""
        return np.asarray(~self.open_clauses(least).any(axis=-1))

    def violated(self, most: ArrayLike) -> Bools:
        """Whether upper bounds on the atoms, with `offsets_up`, refute it. NaN refutes nothing."""
        most = np.asarray(most)
        fails = np.where(self.strict, most <= 0, most < 0) & np.isfinite(most)
        return np.asarray(~(self.clause_margins(~fails) > 0).all(axis=-1))

    def clause_margins(self, values: ArrayLike) -> Floats:
        """[..., clauses]: the greatest of each clause's values[..., atoms]."""
        values = np.asarray(values, dtype=np.float64)
        margins = np.full((*values.shape[:-1], len(self.starts) - 1), -math.inf)
        filled = np.flatnonzero(self.lengths)
        offered = values[..., self.members]
        margins[..., filled] = np.maximum.reduceat(offered, self.starts[filled], axis=-1)
        return margins


def listed(clauses: Sequence[Sequence[int]]) -> tuple[Indices, Indices]:
    """The `starts` and `members` of clauses."""
    starts = np.cumsum([0, *map(len, clauses)], dtype=np.intp)
    return starts, np.fromiter(chain.from_iterable(clauses), np.intp)


def spread(columns: Indices, weights: Floats, outputs: int) -> Floats:
    """The matrix [..., outputs] of rows that are given as [..., width]."""
    count = math.prod(columns.shape[:-1])
    places = np.arange(count).reshape(*columns.shape[:-1], 1) * outputs + columns
    sums = np.bincount(places.ravel(), weights.ravel(), count * outputs)
    return sums.astype(np.float64, copy=False).reshape(*columns.shape[:-1], outputs)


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

    region: Box | Zonotope | Polytope
    property: Property
    exact: Callable[[int], Interval] | None = None
    """If the region is a box from a file: the true interval of each input."""
    pieces: Mapping[int, Sequence[Interval]] = field(default_factory=dict)
    """For the inputs that take only some of those values: two or more intervals, in order."""


@dataclass(frozen=True)
class Specification:
    """Holds if every case does. With no case, it holds trivially."""

    inputs: int
    outputs: int
    cases: Sequence[Case]
    derived: Sequence[Derived] = ()
    """Further columns, which the cases' properties read after the outputs."""
    gaps: bool = False
    """Some case may have `pieces`."""
    float32: bool = False
    """Inputs, terms and networks are all in float32."""
