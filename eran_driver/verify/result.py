"""What one query found."""

from dataclasses import dataclass
from typing import Literal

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
    """Bounds on the flattened outputs over the region, from the first pass."""
    seconds: float
    method: Method | None = None
    """What decided a verified or unsafe query."""
    timed_out: bool = False
    unproved: tuple[int, ...] = ()
    """What the first pass left open: rival classes, or clauses by position."""
    counterexample: Floats | None = None
    """Flat, in the order of the network's input, before normalisation."""
    counterexample_outputs: Floats | None = None

    label: int | None = None
    predicted: int | None = None
    outputs: Floats | None = None
    """These three are set for samples: `outputs` are those at the sample itself."""

    proved_radius: float | None = None
    broken_radius: float | None = None
    """Set by a search for the certified radius, where it found one."""
