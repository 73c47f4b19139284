"""The one call into the engine's search: optimised slopes, and branch and bound."""

from dataclasses import replace

import numpy as np

from elina_ext.core import Network, Options
from elina_ext.graph import Floats
from elina_ext.search import search as engine_search
from eran_driver.specs.form import Bools


def search(
    network: Network,
    lower: Floats,
    upper: Floats,
    rows: Floats,
    offsets: Floats,
    clauses: Bools,
    options: Options,
    *,
    branch: bool,
    hunt: bool,
) -> tuple[Bools, Floats | None]:
    """Which of clauses[count, atoms] it proved, and a candidate counterexample if it met one."""
    # The clauses are open, so an atom that does not read the outputs is of no use to them.
    clauses = clauses & rows.any(axis=1) & np.isfinite(offsets)
    if not clauses.any(axis=1).all():
        return np.zeros(len(clauses), dtype=bool), None
    atoms = np.nonzero(clauses)[1]
    starts = np.concatenate(([0], np.cumsum(clauses.sum(axis=1))))
    # The search chooses its own slopes, and does best from the tight lines.
    options = replace(options, parallel_lines=False, min_slope=False, flat_relu=False)
    outcome = engine_search(
        network,
        lower,
        upper,
        rows[atoms],
        offsets[atoms],
        starts,
        options,
        branch=branch,
        hunt=hunt,
    )
    return outcome.proved, outcome.point
