"""From the description of a counterexample to the cases that rule it out.

An alternative is a region and atoms that all fail. It is impossible if one of them holds throughout
the region, so each alternative becomes a clause. Faults raise ValueError.
"""

import itertools
from collections.abc import Iterator, Sequence, Set
from typing import cast, overload

import numpy as np
from numpy.typing import NDArray

from eran_driver.specs import pieces
from eran_driver.specs.atoms import Atom, check_size, to_property
from eran_driver.specs.form import Box, Case, Inequality, Interval, Polytope, Property
from eran_driver.specs.vnnlib.formulas import Formula, joined
from eran_driver.specs.vnnlib.ranks import Keys, Ranks
from eran_driver.specs.vnnlib.scope import Bound, Cut, Either, Literal, Scope
from eran_driver.specs.vnnlib.syntax import Numbers

MAX_INTERVALS = 1 << 27
"""Alternatives times the inputs that any of them bounds: 1 GiB of keys."""
_BLOCK_LITERALS = 1 << 16
"""So many are worked on at a time: few enough for the cache."""

Clause = tuple[int, ...]
"""The numbers of its atoms, or of the cuts of a region."""


class _Literals:
    """The scope's literals as arrays, by number."""

    def __init__(self, scope: Scope) -> None:
        self.all = scope.literals
        bounds = [one for one in self.all if isinstance(one, Bound)]
        self.ranks = ranks = Ranks(bound.value for bound in bounds)
        self.is_bound = np.array([isinstance(one, Bound) for one in self.all], bool)
        self.place, self.side, self.key = np.zeros((3, len(self.all)), np.int32)
        self.place[self.is_bound] = [bound.place for bound in bounds]
        self.side[self.is_bound] = [not bound.is_lower for bound in bounds]
        # Upper keys are negated, so that the tightest on either side is the greatest.
        self.key[self.is_bound] = [
            (2 if is_lower else -2) * ranks.of[value] + strict
            for _, is_lower, value, strict in bounds
        ]

    def tighten(self, lists: list[Numbers], keys: Keys, columns: NDArray[np.intp]) -> list[Clause]:
        """Narrows keys[list, side, columns[input]] by each list's bounds, and returns the rest."""
        slots, atoms = self.side * keys.shape[2] + columns[self.place], []
        for first, numbers, owners in _blocks(lists):
            bound = self.is_bound[numbers]
            chosen, flat = numbers[bound], keys[first:].reshape(-1)
            np.maximum.at(flat, owners[bound] * keys[0].size + slots[chosen], self.key[chosen])
            atoms.append((first + owners[~bound], numbers[~bound]))
        owners, numbers = map(np.concatenate, zip(*atoms, strict=True))
        starts, found = np.searchsorted(owners, range(len(lists) + 1)).tolist(), numbers.tolist()
        return [tuple(found[start:stop]) for start, stop in itertools.pairwise(starts)]

    def places(self, lists: list[Numbers]) -> NDArray[np.intp]:
        """The inputs that any of the lists bounds."""
        used = np.zeros(len(self.all), bool)
        for _, numbers, _ in _blocks(lists):
            used[numbers] = True
        return np.flatnonzero(np.bincount(self.place[used & self.is_bound]))


def _blocks(lists: list[Numbers]) -> Iterator[tuple[int, NDArray[np.intp], NDArray[np.intp]]]:
    """For runs of lists: the first's place, their numbers, and each one's list within the run."""
    lengths = np.array(list(map(len, lists)))
    firsts = np.flatnonzero(np.diff(np.cumsum(lengths) // _BLOCK_LITERALS, prepend=-1)).tolist()
    for first, stop in itertools.pairwise([*firsts, len(lists)]):
        owners = np.repeat(np.arange(stop - first), lengths[first:stop])
        yield first, np.array(joined(lists[first:stop]), np.intp), owners


class Cases(Sequence[Case]):
    """One case for each region that is not empty, made on demand from a few arrays."""

    def __init__(self, formula: Formula, scope: Scope) -> None:
        literals, inputs, alternatives = _Literals(scope), scope.inputs, formula.alternatives
        self._literals, self._ranks, self._columns = literals.all, literals.ranks, scope.columns
        self._latest: tuple[tuple[Clause, ...], Property] | None = None
        self._regions: list[tuple[int, Clause, tuple[Clause, ...]]] = []
        """For each case: its row of `_own`, its cuts and its clauses."""
        self.gaps = any(isinstance(one, Either) for one in literals.all)

        self._common = np.empty((2, inputs), np.int32)
        self._common[0], self._common[1] = self._ranks.unbounded[0], -self._ranks.unbounded[1]
        (shared,) = literals.tighten([formula.common], self._common[None], np.arange(inputs))
        scope.spend(len(shared) * len(alternatives))
        if not alternatives or (self._common.sum(axis=0) > 0).any():
            return

        self._varying = literals.places(alternatives)
        if len(alternatives) * len(self._varying) > MAX_INTERVALS:
            raise ValueError(
                f"its boxes are past the limit of {MAX_INTERVALS:,} intervals; "
                "split it into several files"
            )
        columns = np.zeros(inputs, np.intp)
        columns[self._varying] = np.arange(len(self._varying))
        self._own = np.tile(self._common[:, self._varying], (len(alternatives), 1, 1))
        cuts = {number for number, one in enumerate(literals.all) if isinstance(one, Cut | Either)}
        self._group(shared, literals.tighten(alternatives, self._own, columns), cuts)

    def _group(self, shared: Clause, clauses: list[Clause], cuts: Set[int]) -> None:
        """Gathers the clauses of each region, and refuses now what is too large."""
        grouped: dict[tuple[bytes, Clause], tuple[int, dict[Clause, None]]] = {}
        for row in np.flatnonzero((self._own[:, 0] <= -self._own[:, 1]).all(axis=1)).tolist():
            clause, own = shared + clauses[row], tuple[int, ...]()
            if cuts:
                own = tuple(sorted({number for number in clause if number in cuts}))
                clause = tuple(number for number in clause if number not in cuts)
            grouped.setdefault((self._own[row].tobytes(), own), (row, {}))[1][clause] = None
        for (_, own), (row, distinct) in grouped.items():
            atoms = [cast(Atom, self._literals[number]) for number in set().union(*distinct)]
            check_size(atoms, sum(map(len, distinct)))
            self._regions.append((row, own, tuple(distinct)))
            if own and self._is_empty(self._case(-1)):
                self._regions.pop()

    @staticmethod
    def _is_empty(case: Case | None) -> bool:
        if case is None or not isinstance(case.region, Polytope):
            return case is None
        from eran_driver.specs.polytopes import is_empty

        return is_empty(case.region)

    def __len__(self) -> int:
        return len(self._regions)

    @overload
    def __getitem__(self, index: int) -> Case: ...
    @overload
    def __getitem__(self, index: slice) -> list[Case]: ...
    def __getitem__(self, index: int | slice) -> Case | list[Case]:
        if isinstance(index, slice):
            return [self[one] for one in range(len(self))[index]]
        return cast(Case, self._case(index))

    def _case(self, index: int) -> Case | None:
        """None if an input has no piece left."""
        row, cuts, clauses = self._regions[index]
        keys = self._common.copy()
        keys[:, self._varying] = self._own[row]
        lower, upper = keys[0], -keys[1]

        def exact(place: int) -> Interval:
            return self._ranks.interval(int(lower[place]), int(upper[place]))

        case = Case(self._ranks.box(lower, upper), self._property(clauses), exact)
        return _cut(case, [self._literals[number] for number in cuts]) if cuts else case

    def _property(self, clauses: tuple[Clause, ...]) -> Property:
        """Successive boxes that have the same clauses share their matrices."""
        latest = self._latest
        if latest is None or latest[0] != clauses:
            atoms = [[cast(Atom, self._literals[number]) for number in one] for one in clauses]
            self._latest = latest = clauses, to_property(atoms, self._columns)
        return latest[1]


def _cut(case: Case, literals: list[Literal]) -> Case | None:
    assert case.exact is not None
    found: dict[int, list[Interval]] = {}
    for place, own in (one for one in literals if isinstance(one, Either)):
        so_far = found.get(place, [case.exact(place)])
        found[place] = pieces.apart([pieces.meet(one, other) for one in so_far for other in own])
    if not all(found.values()):
        return None
    case = pieces.narrowed(case, found)
    assert isinstance(case.region, Box)
    whole = np.zeros(len(case.region.lower), bool)
    whole[[place for place, own in case.pieces.items() if pieces.are_whole(own)]] = True
    cuts = (one for one in literals if isinstance(one, Cut))
    rows = [Inequality(dict(one.terms), one.bound, one.strict) for one in cuts]
    if not (rows or whole.any()):
        return case
    region = Polytope(case.region, rows, case.exact, whole if whole.any() else None)
    left = {place: own for place, own in case.pieces.items() if not whole[place]}
    return Case(region, case.property, case.exact, left)
