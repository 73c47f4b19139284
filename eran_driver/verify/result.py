"""What one query found."""

from dataclasses import dataclass, field
from math import inf
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from elina_ext.graph import Floats

Verdict = Literal["verified", "unsafe", "unknown", "misclassified"]
Method = Literal["bounds", "slopes", "branching", "attack"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    index: int
    """The row of the sample, or the number of the box, from 0."""
    verdict: Verdict
    lower: Floats
    upper: Floats
    """Bounds on the flattened outputs over the region, from the first pass unless they are all
    that is asked for."""
    seconds: float
    margin: float = -inf
    """The best proved lower bound on the property: the least, over its clauses, of their greatest
    condition. It is positive for a verified query, or zero where a tie is allowed."""
    method: Method | None = None
    """What decided a verified or unsafe query."""
    timed_out: bool = False
    unproved: tuple[int, ...] = ()
    """What the first pass left open: rival classes, outputs under a tolerance, or clauses by
    position."""
    counterexample: Floats | None = None
    """Flat, in the order of the network's input, before normalisation."""
    counterexample_outputs: Floats | None = None
    counterexample_parameters: Floats | None = None
    """Where the region is given by parameters, such as a zonotope's noise: the counterexample's."""
    note: str | None = None
    """Why nothing could be proved of an unknown query, if the network itself is the reason."""

    reached_lower: Floats | None = None
    reached_upper: Floats | None = None
    """Where only bounds are asked for: the least and the greatest value met at any point."""
    slopes: NDArray[np.float32] | None = field(default=None, repr=False)
    """The first pass's, on their way to a certificate. A result that is handed out has none."""

    label: int | None = None
    predicted: int | None = None
    outputs: Floats | None = None
    """These three are set for samples: `outputs` are those at the sample itself."""

    proved_radius: float | None = None
    broken_radius: float | None = None
    """Set by a search for the certified radius, where it found one."""
