"""A box in which only whole inputs vary, such as indices, decided point by point.

Bounds over several values of an index say little, and a point needs no more than intervals.
"""

import contextlib
import math
from dataclasses import replace

import numpy as np

from elina_ext.core import Options, Stop, Stopped
from elina_ext.graph import Floats, Indices
from elina_ext.regions import Region
from eran_driver.compose.folded import varies
from eran_driver.model import Model
from eran_driver.specs.form import Bools, Property
from eran_driver.verify.confirm import evaluate
from eran_driver.verify.enclose import Enclosure, enclose
from eran_driver.verify.refine import Refinement
from eran_driver.verify.sets import BoxSet, InputSet

_MOST_POINTS = 1 << 13
"""Past this, halving the box has the better chance, since it may close many points at once."""
_BATCH = 64
"""Points between two looks at the clock: enough to fill the lanes of every thread."""
_CANDIDATES = 8
"""So many points that seem to break the property are offered, before any is bounded."""


def is_countable(inputs: InputSet) -> bool:
    if not (isinstance(inputs, BoxSet) and inputs.whole.any()):
        return False
    lower, upper = inputs.region.coordinates()
    counts = (upper - lower + 1)[inputs.whole].tolist()
    return not (varies(lower, upper) & ~inputs.whole).any() and math.prod(counts) <= _MOST_POINTS


class Enumeration:
    """Stands in for a `Refinement` that branches, on a set that `is_countable`."""

    hunts = True

    def __init__(
        self,
        model: Model,
        inputs: BoxSet,
        wanted: Property,
        open_clauses: Bools,
        found: Enclosure,
        options: Options,
    ) -> None:
        self._model, self._inputs, self._wanted, self._options = model, inputs, wanted, options
        self._found, self._ends = found, inputs.region.coordinates()
        self._axes = np.flatnonzero(inputs.whole & (self._ends[0] < self._ends[1]))
        self._counts = (self._ends[1] - self._ends[0] + 1)[self._axes].astype(np.intp)
        self._total = int(self._counts.prod())
        self._tried = self._bounded = self._offered = 0
        self._asked, self._open = open_clauses, np.zeros_like(open_clauses)
        self._least = np.full(len(open_clauses), np.inf)
        self._search: Refinement | None = None
        """For the clauses that some point leaves open."""
        self.proved, self.margins = ~open_clauses, wanted.clause_margins(found.margins)

    def _boxes(self, first: int) -> tuple[Floats, Floats]:
        """The ends of the batch from this point on."""
        numbers = np.arange(first, min(first + _BATCH, self._total))
        lower, upper = (np.tile(end, (len(numbers), 1)) for end in self._ends)
        for axis, count in zip(self._axes, self._counts, strict=True):
            numbers, steps = np.divmod(numbers, count)
            lower[:, axis] = upper[:, axis] = self._ends[0][axis] + steps
        return lower, upper

    def run(self, stop: Stop | None, *, branch: bool, hunt: bool) -> Floats | None:
        """Updates `proved` and `margins`, and returns a candidate if it paused at one."""
        options = replace(self._options, stop=stop)
        with contextlib.suppress(Stopped):
            while hunt and self._tried < self._total and self._offered < _CANDIDATES:
                if (candidate := self._try_batch(options)) is not None:
                    self._offered += 1
                    return candidate
            while self._bounded < self._total:
                self._bound_batch(options)
        if self._bounded < self._total:
            return None
        self.proved, self.margins = ~self._open, np.fmax(self.margins, self._least)
        if not self._open.any():
            return None
        if self._search is None:
            asked = self._inputs, self._wanted, self._open, self._found
            self._search = Refinement(self._model, *asked, options)
        candidate = self._search.run(stop, branch=branch, hunt=hunt and self._search.hunts)
        self.proved |= self._search.proved
        self.margins = np.fmax(self.margins, self._search.margins)
        return candidate

    def _try_batch(self, options: Options) -> Floats | None:
        points = self._boxes(self._tried)[0]
        with np.errstate(all="ignore"):
            outputs = evaluate(self._model, points, replace(options, float32_runtime=False))
            margins = self._wanted.clause_margins(self._wanted.values(outputs)).min(axis=1)
        self._tried += len(points)
        worst = int(np.nan_to_num(margins, nan=np.inf).argmin())
        return points[worst] if margins[worst] <= 0 else None

    def _bound_batch(self, options: Options) -> None:
        regions = [Region.box(*ends) for ends in zip(*self._boxes(self._bounded), strict=True)]
        left: Indices = np.arange(len(regions))
        margins = np.full((len(regions), len(self._wanted.strict)), -np.inf)
        for step in (
            replace(options, method="interval", precision="float64"),
            replace(options, method="backward" if options.float32_runtime else "twofold"),
        ):
            if left.size:
                wanted = self._wanted[None][np.zeros_like(left)]
                found = enclose(self._model, [regions[at] for at in left], wanted, step)
                margins[left] = np.fmax(margins[left], found.margins)
            unproved = self._wanted.open_clauses(margins) & self._asked
            left = np.flatnonzero(unproved.any(axis=1))
        self._open |= unproved.any(axis=0)
        np.minimum(self._least, self._wanted.clause_margins(margins).min(axis=0), out=self._least)
        self._bounded += len(regions)
