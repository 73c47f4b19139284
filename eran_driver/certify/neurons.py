"""The record of the engine's search as a proof: its narrowings, and its trees over neurons."""

import itertools
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from elina_ext.graph import Indices
from elina_ext.search import NARROWED, SPLIT, Record
from eran_check.certificate import LEAF, Anchoring, Branching, Hints, Narrowing, Proof, Tree


@dataclass
class _Branch:
    closed_by: Any = None
    split: tuple[int, float] | None = None
    halves: dict[int, "_Branch"] = field(default_factory=dict)
    """By the sign of its note."""


def proof_of(record: Record, numbers: dict[int, Indices], starts: Indices, slopes: Any) -> Proof:
    """`numbers` is a translation's, and `starts` says where each violation's conditions begin."""
    reader, notes = _Reader(record, numbers), record.notes
    branchings = []
    for first in np.unique(notes["first_member"][notes["members"] > 0]).tolist():
        own = notes[(notes["first_member"] == first) & (notes["members"] > 0)]
        violation = int(np.searchsorted(starts, first))
        branchings.append(Branching(violation, reader.narrowings(own), reader.tree(own)))
    return Proof(slopes, reader.narrowings(notes[notes["members"] == 0]), branchings, None)


class _Reader:
    def __init__(self, record: Record, numbers: dict[int, Indices]) -> None:
        self._numbers, self._all = record.numbers, np.concatenate([[0], *numbers.values()])[1:]
        self._firsts = np.zeros(max(numbers, default=0) + 1, np.intp)
        self._firsts[list(numbers)] = np.cumsum([0, *map(len, numbers.values())])[:-1]
        self._nodes, self._units = record.neurons[:, 0], self._named(*record.neurons.T)

    def _named(self, nodes: Any, neurons: Any) -> Any:
        return self._all[self._firsts[nodes] + neurons]

    def _hints(self, notes: Any, before: int | None = None) -> Hints:
        """Of notes with one list of neurons. With `before`, only those of earlier nodes count."""
        members, first, count = (
            int(notes[0][name]) for name in ("members", "first_neuron", "count")
        )
        if before is not None:
            count = int(np.searchsorted(self._nodes[first : first + count], before))
        kept = self._numbers[notes["first_number"][:, None] + np.arange(members + count)]
        return Hints(kept[:, :members], self._units[first : first + count], kept[:, members:])

    def _anchoring(self, notes: Any, bounds: int, places: Any) -> Anchoring | None:
        """For so many bounds, of which the notes are those at `places`."""
        if not notes["anchored"].any():
            return None
        names = ["first_number", "members", "count", "first_neuron", "anchored"]
        rows = notes[names].tolist()
        anchored = np.unique(np.concatenate([self._units[first:][:n] for *_, first, n in rows]))
        anchors = np.zeros((bounds, notes["inputs"].max()), np.float32)
        openings = np.zeros((bounds, len(anchored)), np.float32)
        for place, (start, members, count, first, used) in zip(places, rows, strict=True):
            if used:
                kept = self._numbers[start + members + count :]
                openings[place, np.searchsorted(anchored, self._units[first:][:used])] = kept[:used]
                anchors[place] = kept[used:][: anchors.shape[1]]
        return Anchoring(anchors, anchored, openings)

    def narrowings(self, notes: Any) -> list[Narrowing]:
        """A step for each run of notes on one node; a neuron that comes again starts the next."""
        notes, steps, seen = notes[notes["kind"] == NARROWED], [0], set[Any]()
        keys = notes[["node", "first_neuron", "neuron", "sign"]].tolist()
        for at, key in enumerate(keys):
            if at and (key in seen or key[:2] != keys[at - 1][:2]):
                steps.append(at)
                seen.clear()
            seen.add(key)
        made = []
        for first, end in itertools.pairwise([*steps, len(notes)] if keys else []):
            run = notes[first:end]
            hints = self._hints(run, None if run[0]["members"] else int(run[0]["node"]))
            hints = replace(hints, anchoring=self._anchoring(run, len(run), range(len(run))))
            made.append(Narrowing(self._named(run["node"], run["neuron"]), run["sign"], hints))
        return made

    def _root(self, notes: Any) -> _Branch:
        root, named = _Branch(), dict[int, _Branch]()
        fields = notes[["kind", "branch", "parent", "node", "neuron", "sign", "point"]].tolist()
        for at, (kind, name, parent_name, node, neuron, sign, point) in enumerate(fields):
            if kind == SPLIT:
                named[name] = parent = named.get(parent_name, root)
                if sign:
                    parent.split = int(self._named(node, neuron)), point
                    named[name] = parent.halves[sign] = _Branch()
            elif kind != NARROWED:
                named.get(name, root).closed_by = at
        return root

    def tree(self, notes: Any) -> Tree | None:
        """A leaf that no note closes has no point in it, and gets zeros."""
        nodes = [self._root(notes)]
        for node in nodes:
            if node.closed_by is None and node.split:
                nodes += [node.halves.get(sign, _Branch()) for sign in (1, -1)]
        splits = [
            (LEAF, 0.0) if one.closed_by is not None else one.split or (LEAF, 0.0) for one in nodes
        ]
        closers = [one.closed_by for one, (by, _) in zip(nodes, splits, strict=True) if by == LEAF]
        closed = np.flatnonzero([at is not None for at in closers])
        if not len(closed):
            return None
        used = notes[[closers[at] for at in closed]]
        lists = [np.flatnonzero(used["first_neuron"] == x) for x in np.unique(used["first_neuron"])]
        parts = [(closed[own], self._hints(used[own])) for own in lists]
        units = np.unique(np.concatenate([hints.units for _, hints in parts]))
        weights = np.zeros((len(closers), used[0]["members"]), np.float32)
        multipliers = np.zeros((len(closers), len(units)), np.float32)
        for leaves, hints in parts:
            weights[leaves] = hints.weights
            multipliers[leaves[:, None], np.searchsorted(units, hints.units)] = hints.multipliers
        variables, points = map(np.array, zip(*splits, strict=True))
        anchoring = self._anchoring(used, len(closers), closed)
        return Tree(variables, points, Hints(weights, units, multipliers, anchoring))
