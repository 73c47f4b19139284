"""One query in the engine's search: optimised slopes, and branch and bound."""

import weakref
from dataclasses import replace

import numpy as np

from elina_ext import graph
from elina_ext.core import Network, Options, Stop
from elina_ext.graph import Floats
from elina_ext.search import Search
from eran_driver.model import Model
from eran_driver.softmax import gather, softmax_nodes
from eran_driver.specs.form import Bools, Property
from eran_driver.tail import SMALLEST_LOG
from eran_driver.verify.enclose import Enclosure
from eran_driver.verify.sets import InputSet

_LEAST_MARGIN = 2.0**-100
"""The search shows that no point breaks a clause, and not by how much. So it is asked to prove
strict atoms with this much to spare, or one float if that is more, which is then their margin."""
_FALSE_ALARMS = 8
"""After so many candidates that were no counterexample, the search stops pausing for more."""


class Refinement:
    """The search for the `open_clauses` of one query. Each run goes on from the one before."""

    def __init__(
        self,
        model: Model,
        inputs: InputSet,
        wanted: Property,
        open_clauses: Bools,
        found: Enclosure,
        options: Options,
    ) -> None:
        self.proved = np.zeros_like(open_clauses)
        self.margins = np.full(len(open_clauses), -np.inf)
        """For each clause: a lower bound on its greatest atom."""
        self._clauses, self._candidates = np.flatnonzero(open_clauses), 0

        # The clauses are open, so an atom that does not read the outputs is of no use to them.
        offsets = np.where(found.direct, found.offsets, wanted.offsets)
        usable = wanted.weights.any(axis=-1) & np.isfinite(offsets)
        if model.tail is None:
            usable &= found.direct
        elif options.float32_runtime and model.tail.name == "LogSoftmax":
            # Written as Log after Softmax, such an output may be minus infinity.
            usable &= found.direct | (found.lower[wanted.columns] > SMALLEST_LOG).all(axis=-1)
        asked = wanted.only(open_clauses, usable)
        self._search: Search | None = None
        if not asked.lengths.all():
            return
        offsets = np.where(usable, offsets, 0)
        spared = np.minimum(np.nextafter(offsets, -np.inf), offsets - _LEAST_MARGIN)
        spared = np.where(wanted.strict & np.isfinite(spared), spared, offsets)
        self._spare = -asked.clause_margins(spared - offsets)
        asked, network = replace(asked, offsets=spared), model.network
        if not found.direct[asked.members].all():
            columns = asked.columns + model.outputs * ~found.direct[:, None]
            asked, network = replace(asked, columns=columns), _through_tail(model)
        self._search = Search(network, inputs.region, asked.for_proof(), options)

    @property
    def hunts(self) -> bool:
        return self._candidates < _FALSE_ALARMS

    def run(self, stop: Stop | None, *, branch: bool, hunt: bool) -> Floats | None:
        """Updates `proved` and `margins`, and returns a candidate if it paused at one."""
        if self._search is None:
            return None
        outcome = self._search.run(stop, branch=branch, hunt=hunt, suspect=hunt)
        self.proved[self._clauses] = outcome.proved
        least = np.where(outcome.proved, self._spare / 2, -np.inf)
        self.margins[self._clauses] = np.maximum(outcome.clause_margins, least)
        self._candidates += outcome.point is not None
        return outcome.suspect if outcome.point is None else outcome.point


_EXTENDED: weakref.WeakKeyDictionary[Model, Network] = weakref.WeakKeyDictionary()


def _through_tail(model: Model) -> Network:
    """The network whose outputs are the logits, and then the outputs of the tail."""
    if (known := _EXTENDED.get(model)) is not None:
        return known
    assert model.tail is not None
    groups, logits = model.tail.groups, len(model.nodes) - 1
    nodes = [
        *model.nodes,
        *softmax_nodes(logits + 1, logits, groups, log=model.tail.name != "Softmax"),
    ]
    each, half = np.arange(model.outputs), np.repeat([1.0, 0.0], model.outputs)[:, None]
    nodes.append(gather(len(nodes) - 1, np.tile(groups.argsort(axis=None), 2)[:, None], 1 - half))
    nodes.append(gather(logits, np.tile(each, 2)[:, None], half))
    return _EXTENDED.setdefault(model, Network([*nodes, graph.Sum(len(nodes) - 1, len(nodes) - 2)]))
