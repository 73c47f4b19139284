"""Optimised slopes, and branch and bound. `el_search` in `include/elina_ext.h` has the contract."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elina_ext._call import check, floats, pointer
from elina_ext._engine import ffi, lib
from elina_ext.clauses import Clauses
from elina_ext.core import DEFAULTS, Network, Options, Stop
from elina_ext.graph import Floats
from elina_ext.regions import Region

Device = Literal["anchors", "second_round", "screening", "swarm", "input_trial"]
"""What a run can do without, to measure or to test it."""


@dataclass(frozen=True)
class Outcome:
    proved: NDArray[np.bool_]
    """For each clause: it holds on the whole region."""
    point: Floats | None
    """Coordinates that seem to break a clause. They have yet to be confirmed."""
    margins: Floats
    """Lower bounds on the rows, from before any branching."""
    clause_margins: Floats
    """Lower bounds on the greatest row of each clause."""
    branches: int
    timed_out: bool
    swept: int
    """Those of the branches that were boxes in the lanes of a sweep."""
    suspect: Floats | None
    """Where there is no `point`: the nearest miss of late, from which an attack may start."""


class Record(NamedTuple):
    """As `include/elina_ext_record.h` describes it."""

    notes: NDArray[Any]
    numbers: NDArray[np.float32]
    neurons: NDArray[np.uint32]


NARROWED, SPLIT, CLOSED = lib.EL_NOTE_NARROWED, lib.EL_NOTE_SPLIT, lib.EL_NOTE_CLOSED
_NOTE = ffi.typeof("el_note")


class Search:
    """An attempt to prove clauses on a region. Each `run` goes on from where the last stopped."""

    def __init__(
        self, network: Network, region: Region, clauses: Clauses, options: Options = DEFAULTS
    ) -> None:
        self._network, self._region, self._clauses = network, region, clauses.for_engine()
        made = ffi.new("el_search **")
        asked = region.handle, self._clauses
        check(lib.el_search_new(network.handle, options.for_engine(), *asked, made))
        self._handle = ffi.gc(made[0], lib.el_search_free)

    def keep(self, most_numbers: int) -> None:
        """Before the first run: use only what a certificate can say, and keep a `record`."""
        check(lib.el_search_keep(self._handle, most_numbers))

    def record(self) -> Record:
        kept = lib.el_search_record(self._handle)

        def copied(array: Any, count: int, kind: Any) -> NDArray[Any]:
            size = count * np.dtype(kind).itemsize
            return np.frombuffer(ffi.buffer(array, size) if count else b"", kind).copy()

        fields = [(name, "f8" if name == "point" else "i8") for name, _ in _NOTE.fields]
        return Record(
            copied(kept.notes, kept.note_count, fields),
            copied(kept.numbers, kept.number_count, np.float32),
            copied(kept.neurons, 2 * kept.neuron_count, np.uint32).reshape(-1, 2),
        )

    def run(
        self,
        stop: Stop | None,
        *,
        branch: bool,
        hunt: bool = True,
        suspect: bool = False,
        without: Iterable[Device] = (),
    ) -> Outcome:
        """Without `branch` it only optimises the lines. With it, it goes on until every clause is
        proved, `stop` is reached or, with `hunt`, it meets a point that seems to break one. With
        `suspect` too, it pauses now and then to offer its nearest miss."""
        count = self._clauses.clause_count
        proved, clause_margins = np.zeros(count, np.bool_), np.empty(count)
        margins, point = np.empty(self._clauses.row_count), np.empty(self._region.dimension)
        arrays = [
            ffi.from_buffer("bool[]", proved),
            *map(pointer, (margins, clause_margins, point)),
        ]
        outcome = ffi.new("el_outcome *", arrays)
        flags = lib.EL_SEARCH_BRANCH * branch | lib.EL_SEARCH_HUNT * hunt
        flags |= lib.EL_SEARCH_SUSPECT * suspect
        flags |= sum(getattr(lib, f"EL_SEARCH_NO_{device.upper()}") for device in set(without))
        status = lib.el_search_run(self._handle, flags, stop.handle if stop else ffi.NULL, outcome)
        stopped = status == lib.EL_STOPPED
        if not stopped:
            check(status)
        found = point if outcome.found else None
        counts = outcome.branches, stopped, outcome.swept
        missed = point if outcome.suspect else None
        return Outcome(proved, found, margins, clause_margins, *counts, missed)


def search(
    network: Network,
    lower: ArrayLike,
    upper: ArrayLike,
    rows: ArrayLike,
    offsets: ArrayLike,
    clause_starts: ArrayLike,
    options: Options = DEFAULTS,
    *,
    branch: bool,
    hunt: bool = True,
) -> Outcome:
    """One run on a box, for clauses of consecutive rows, each `row . output + offset > 0`."""
    clauses = Clauses.of_matrix(floats(rows, -1, network.outputs), offsets, clause_starts)
    attempt = Search(network, Region.box(lower, upper), clauses, options)
    return attempt.run(options.stop, branch=branch, hunt=hunt)
