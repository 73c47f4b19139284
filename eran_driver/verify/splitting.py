"""Branch and bound over the few parameters of a transformation.

The worst leaves are halved, and each half gets planes of its own and one pass. Noise stays whole:
a leaf that is narrow beside it goes to the engine's search, which splits neurons.
"""

import contextlib
import heapq
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, runtime_checkable

import numpy as np

from elina_ext.core import Options, Stop, Stopped
from elina_ext.graph import Floats
from eran_driver.model import Model
from eran_driver.specs.form import Bools, Property
from eran_driver.verify.confirm import evaluate
from eran_driver.verify.enclose import Enclosure, enclose
from eran_driver.verify.refine import Refinement
from eran_driver.verify.sets import InputSet

_BATCH = 8
"""Leaves halved together: enough to keep threads busy. No result depends on the threads."""
_PATH_POINTS = 33
"""The images along a parameter's range by which its speed is measured."""
_NOISE_SHARE = 0.25
"""A leaf is narrow once no parameter changes the image by this share of what the noise can."""
_LEAST_CHANGE = 2.0**-40
"""Without noise, it is narrow once none changes the image by more than rounding might."""
_FALSE_ALARMS = 8
"""After so many candidates that were no counterexample, no more are offered."""


@runtime_checkable
class Parametrised(InputSet, Protocol):
    parameters: int
    """So many of the coordinates come first. Any others are noise."""

    def part(self, lower: Floats, upper: Floats) -> InputSet:
        """The points whose parameters lie between these."""


@dataclass(order=True)
class _Leaf:
    least: float
    number: int
    lower: Floats = field(compare=False)
    upper: Floats = field(compare=False)
    open: Bools = field(compare=False)
    margins: Floats = field(compare=False)
    """For each clause: a lower bound on its greatest atom, over the leaf."""
    found: Enclosure = field(compare=False)


class Splitting:
    """Stands in for a `Refinement` that branches."""

    def __init__(
        self,
        model: Model,
        inputs: Parametrised,
        wanted: Property,
        open_clauses: Bools,
        found: Enclosure,
        options: Options,
    ) -> None:
        self._model, self._inputs, self._wanted, self._options = model, inputs, wanted, options
        self._numbers, self._candidates = itertools.count(), 0
        self._closed = np.full(len(open_clauses), np.inf)
        """The least margins of the leaves that are done."""
        self._leaves: list[_Leaf] = []
        self._search: Refinement | None = None
        """If set, it works on the first of the leaves."""

        lower, upper = inputs.region.coordinates()
        count = inputs.parameters
        self._centre = lower / 2 + upper / 2
        self._changes = np.array([self._change(k, lower[k], upper[k]) for k in range(count)])
        self._widths = (upper - lower)[:count]
        self._narrow = max(_NOISE_SHARE * (upper - lower)[count:].sum(), _LEAST_CHANGE)
        margins = wanted.clause_margins(found.margins)
        self._keep(lower[:count], upper[:count], open_clauses, margins, found)
        self.proved, self.margins = ~open_clauses, margins

    @property
    def hunts(self) -> bool:
        return self._candidates < _FALSE_ALARMS

    def _change(self, parameter: int, low: float, high: float) -> tuple[float, float]:
        """The length of the image's path over one parameter's range, in the 2-norm and 1-norm."""
        points = np.tile(self._centre, (_PATH_POINTS, 1))
        points[:, parameter] = np.linspace(low, high, _PATH_POINTS)
        steps = np.diff(self._inputs.region.place(points), axis=0)
        # A parameter that does nothing at the centre of the others may do something elsewhere.
        lower, upper = self._inputs.enclosure()
        least = (upper - lower).max() * (high > low)
        return max(np.linalg.norm(steps, axis=1).sum(), least), max(np.abs(steps).sum(), least)

    def _keep(
        self, lower: Floats, upper: Floats, left: Bools, margins: Floats, found: Enclosure
    ) -> None:
        if left.any():
            rank = float(margins[left].min()), next(self._numbers)
            heapq.heappush(self._leaves, _Leaf(*rank, lower, upper, left, margins, found))
        else:
            np.minimum(self._closed, margins, out=self._closed)

    def _halves(self, leaf: _Leaf) -> list[tuple[Floats, Floats]]:
        """Along the parameter that changes the image most; none if the leaf is narrow."""
        middles = leaf.lower / 2 + leaf.upper / 2
        usable = (leaf.lower < middles) & (middles < leaf.upper)
        shares = np.divide(leaf.upper - leaf.lower, self._widths, where=usable, out=usable * 0.0)
        changes = self._changes * shares[:, None]
        worth = changes[:, 1] > self._narrow
        if not worth.any():
            return []
        cut = np.arange(len(middles)) == np.where(worth, changes[:, 0], -1).argmax()
        return [
            (leaf.lower, np.where(cut, middles, leaf.upper)),
            (np.where(cut, middles, leaf.lower), leaf.upper),
        ]

    def run(self, stop: Stop | None, *, branch: bool, hunt: bool) -> Floats | None:
        """Updates `proved` and `margins`, and returns a candidate if it paused at one."""
        options, candidate, going = replace(self._options, stop=stop), None, branch
        with contextlib.suppress(Stopped):
            while going and self._leaves and candidate is None:
                if self._halves(self._leaves[0]):
                    made = self._split(options)
                    candidate = self._worst_centre(made, options) if hunt and made else None
                else:
                    candidate, going = self._search_first(options, hunt)
        self.proved = ~np.any([self.proved & False, *(leaf.open for leaf in self._leaves)], axis=0)
        self.margins = np.min([self._closed, *(leaf.margins for leaf in self._leaves)], axis=0)
        self._candidates += candidate is not None
        return candidate

    def _split(self, options: Options) -> list[Floats]:
        """Halves the worst leaves, and returns the centres of the halves that stay open."""
        parents: list[_Leaf] = []
        while self._leaves and len(parents) < _BATCH and self._halves(self._leaves[0]):
            parents.append(heapq.heappop(self._leaves))
        halves = [(leaf, ends) for leaf in parents for ends in self._halves(leaf)]
        try:
            found = self._bound([ends for _, ends in halves], options)
        except BaseException:
            for leaf in parents:
                heapq.heappush(self._leaves, leaf)
            raise
        unproved = self._wanted.open_clauses(found.margins)
        margins, centres = self._wanted.clause_margins(found.margins), []
        for at, (leaf, (lower, upper)) in enumerate(halves):
            left = leaf.open & unproved[at]
            self._keep(lower, upper, left, np.fmax(leaf.margins, margins[at]), found[at])
            if left.any():
                centres.append(lower / 2 + upper / 2)
        return centres

    def _bound(self, boxes: Sequence[tuple[Floats, Floats]], options: Options) -> Enclosure:
        regions = []
        for ends in boxes:
            if options.stop is not None and options.stop.reached:
                raise Stopped
            regions.append(self._inputs.part(*ends).region)
        wanted = self._wanted[None][np.zeros(len(regions), np.intp)]
        return enclose(self._model, regions, wanted, options)

    def _worst_centre(self, centres: list[Floats], options: Options) -> Floats | None:
        points = np.tile(self._centre, (len(centres), 1))
        points[:, : self._inputs.parameters] = centres
        plain = replace(options, float32_runtime=False)
        with np.errstate(all="ignore"):
            outputs = evaluate(self._model, self._inputs.region.place(points), plain)
            margins = self._wanted.clause_margins(self._wanted.values(outputs)).min(axis=1)
        return points[margins.argmin()] if margins.min() <= 0 else None

    def _search_first(self, options: Options, hunt: bool) -> tuple[Floats | None, bool]:
        """Searches the first leaf. Returns any candidate, and whether the leaf was proved."""
        leaf = self._leaves[0]
        if self._search is None:
            part = self._inputs.part(leaf.lower, leaf.upper)
            asked = part, self._wanted, leaf.open.copy(), leaf.found
            self._search = Refinement(self._model, *asked, options)
        candidate = self._search.run(options.stop, branch=True, hunt=hunt)
        leaf.open = leaf.open & ~self._search.proved
        leaf.margins = np.fmax(leaf.margins, self._search.margins)
        if leaf.open.any():
            return candidate, False
        heapq.heappop(self._leaves)
        self._search = None
        self._keep(leaf.lower, leaf.upper, leaf.open, leaf.margins, leaf.found)
        return None, True
