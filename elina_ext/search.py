"""Optimised slopes, and branch and bound. `el_search` in `include/elina_ext.h` has the contract."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elina_ext._call import check, floats, indices, pointer
from elina_ext._engine import ffi, lib
from elina_ext.core import DEFAULTS, Network, Options
from elina_ext.graph import Floats


@dataclass(frozen=True)
class Outcome:
    proved: NDArray[np.bool_]
    """For each clause: it holds on the whole box."""
    point: Floats | None
    """A point of the box that seems to break a clause. It has yet to be confirmed."""
    margins: Floats
    """Lower bounds on row . output + offset, from before any branching."""
    branches: int
    timed_out: bool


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
    """Tries to prove an "and" of clauses, each an "or" of `row . output + offset > 0`.

    Without `branch` it only optimises the lines. With it, it goes on until every clause is proved,
    `options.stop` is reached or, with `hunt`, it meets a point that seems to break one.
    """
    rows = floats(rows, -1, network.outputs)
    starts = np.asarray(clause_starts)
    if starts.size == 0 or starts[-1] != len(rows):
        raise ValueError("the last clause must end at the last row")
    proved = np.zeros(len(starts) - 1, np.bool_)
    margins, point = np.empty(len(rows)), np.empty(network.inputs)

    box = [pointer(floats(end, network.inputs)) for end in (lower, upper)]
    given = [indices(starts, len(starts)), pointer(rows), pointer(floats(offsets, len(rows)))]
    wanted = [ffi.from_buffer("bool[]", proved), pointer(margins), pointer(point)]
    clauses = ffi.new("el_property *", (len(proved), *given))
    outcome = ffi.new("el_outcome *", wanted)
    flags = lib.EL_SEARCH_BRANCH * branch | lib.EL_SEARCH_HUNT * hunt
    status = lib.el_search(network.handle, options.for_engine(), *box, clauses, flags, outcome)
    if status != lib.EL_STOPPED:
        check(status)
    found = point if outcome.found else None
    return Outcome(proved, found, margins, outcome.branches, status == lib.EL_STOPPED)
