"""A batch of queries on its way through the stages: one pass, the attack, then the search."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from elina_ext.core import Options, Stopped
from elina_ext.graph import Floats, Indices
from eran_driver.model import Model
from eran_driver.specs.form import Bools, Property
from eran_driver.verify.attack import Attack, work_of_a_trial
from eran_driver.verify.confirm import Counterexample, confirm
from eran_driver.verify.enclose import Enclosure, engine_options
from eran_driver.verify.enumeration import Enumeration, is_countable
from eran_driver.verify.judge import Judge
from eran_driver.verify.passes import interval_seconds, is_large, passes, starves_attack
from eran_driver.verify.probe import probe
from eran_driver.verify.refine import Refinement
from eran_driver.verify.result import Method, Result, Verdict
from eran_driver.verify.sets import InputSet
from eran_driver.verify.settings import Settings, budget, searches
from eran_driver.verify.splitting import Parametrised, Splitting
from eran_driver.verify.workers import Run

QUICK_ROUNDS = 4
"""The rounds of attack that every open query gets."""
MOST_ROUNDS = 14
LONG_ATTACK_WORK = 5e9
"""A specification gets further rounds, up to that number or to these multiply-adds."""
LONG_ATTACK_SHARE = 0.1
"""The part of the budget that they may take, where a search is to follow."""
EARLY_ATTACK_SHARE = 0.5
"""The part of the budget that one round may take before a pass that might use it all."""
SHORT_SEARCH_SECONDS = 0.5
"""Most instances are proved within this, and so never pay for the long attack."""
PASSES_OF_A_SHORT_SEARCH, EARLY_SEARCH_SHARE = 6, 0.15
"""On a large network it takes so many times the first pass, up to this part of the budget."""

_Searcher = Refinement | Splitting | Enumeration


@dataclass(frozen=True)
class Job:
    """What all the queries of a run share."""

    model: Model
    settings: Settings
    threads: int
    run: Run
    deadline: float = math.inf
    """On `time.monotonic`, for queries that share one budget."""
    judge: Judge | None = None
    """It has the real networks, where `model` is a graph that was made from them."""


class Queries:
    def __init__(
        self,
        job: Job,
        sets: Sequence[InputSet],
        wanted: Property,
        spent: float = 0.0,
        dropped: Bools | None = None,
    ) -> None:
        """Runs the first pass on a batch of sets, each with its own rows of the property.

        They have already `spent` so many seconds between them. Those that are `dropped` get one
        pass, and no more.
        """
        self._job, self._sets, self._wanted = job, sets, wanted
        count = len(sets)
        self._seconds = np.full(count, spent / count)
        self._methods: dict[int, Method] = {}
        self._counterexamples: dict[int, Counterexample] = {}
        self._refinements: dict[int, _Searcher] = {}
        self._rounds = 0

        self._found = Enclosure.of_nothing(wanted)
        self._open = wanted.open_clauses(self._found.margins)
        self.pending = np.ones(count, bool) if dropped is None else ~dropped
        """Which queries the later stages work on."""
        self._first_pass()
        self._margins = wanted.clause_margins(self._found.margins)
        self._first_open = wanted.open_clauses(self._found.margins)
        self._open = self._first_open.copy()
        self.pending &= self._open.any(axis=1)

    def _first_pass(self) -> None:
        job, everyone, probed = self._job, np.arange(len(self._sets)), False
        with self._stage(everyone) as options:
            ends = zip(*(one.enclosure() for one in self._sets), strict=True)
            lower, upper = map(np.stack, ends)
            probe((job.judge or job).model, lower, upper, options.stop)
            probed = True
        if not probed:
            return
        hunts = job.settings.attack or job.settings.complete
        if hunts and starves_attack(job.model) and self.pending.any() and self._open.any():
            self._attack_round(self._left(everyone) * EARLY_ATTACK_SHARE)
            del self._attack  # The next one knows which clauses the pass has closed.
            self._rounds = 0
            if not self.pending.any():
                return
        with self._stage(everyone) as options:
            if is_large(job.model) and (left := self._left(everyone)) < math.inf:
                reserve = min(interval_seconds(job.model) * len(everyone), left / 2)
                options = replace(options, hurry=job.run.stop(left - reserve))
            if self._enumerates():  # Back-substitution over all the points would gain nothing.
                options = replace(options, method="interval")
            asked = job.model, [one.region for one in self._sets], self._wanted, options
            auto, searching = job.settings.domain == "auto", job.settings.complete
            for found in passes(*asked, auto=auto, searching=searching, broken=~self.pending):
                self._found = found

    @property
    def broken(self) -> bool:
        return bool(self._counterexamples)

    def stages(self, *, long_attack: bool, short_search: bool = True) -> Iterator[None]:
        """Does what the settings ask for, pausing after each stage."""
        settings = self._job.settings
        if settings.complete and isinstance(self._sets[0], Parametrised):
            # Halving a few parameters mostly decides in less time than the attack would take.
            self._search(SHORT_SEARCH_SECONDS)
        if self._enumerates():
            self._search(math.inf)  # It tries every point, and no gradient leads to an index.
            return
        if settings.complete and short_search and self._proves_before_attacking():
            self._attack_round(math.inf)
            yield
            passes_long = PASSES_OF_A_SHORT_SEARCH * float(self._seconds.max())
            self._search(min(passes_long, budget(settings) * EARLY_SEARCH_SHARE))
            yield
        if settings.attack or settings.complete:
            while self._rounds < QUICK_ROUNDS and self.pending.any():
                self._attack_round(math.inf)
            yield
            if long_attack:
                if settings.complete and short_search:
                    self._search(SHORT_SEARCH_SECONDS)
                    yield
                self._attack_longer()
                yield
        if searches(settings):
            self._search(math.inf)

    def _enumerates(self) -> bool:
        return self._job.settings.complete and all(map(is_countable, self._sets))

    def _proves_before_attacking(self) -> bool:
        """On a large network the later rounds of attack take as long as most proofs do."""
        model = self._job.model
        return self.pending.any().item() and is_large(model) and not self._attack.jumps

    def screen(self) -> None:
        """A short search of each query, of which nothing is kept, where many are still to come."""
        for query in np.flatnonzero(self.pending).tolist() if searches(self._job.settings) else ():
            if not self.broken:
                self._search_one(query, SHORT_SEARCH_SECONDS)
                self._refinements.pop(query, None)

    def _left(self, queries: Indices) -> float:
        """The seconds that these queries still have between them."""
        own = (budget(self._job.settings) - self._seconds[queries]).clip(min=0).sum()
        return min(float(own), self._job.deadline - time.monotonic())

    @contextlib.contextmanager
    def _stage(self, queries: Indices, limit: float = math.inf) -> Iterator[Options]:
        """Options that stop in time. The queries share the time spent."""
        job, started = self._job, time.monotonic()
        stop = job.run.stop(min(self._left(queries), limit))
        try:
            yield replace(engine_options(job.settings, job.threads), stop=stop)
        except Stopped:
            if job.run.cancelled:
                raise
        self._seconds[queries] += (time.monotonic() - started) / len(queries)

    @cached_property
    def _attack(self) -> Attack:
        job = self._job
        return Attack(job.model, self._sets, self._wanted, self._open, job.settings.seed)

    def _attack_longer(self) -> None:
        job = self._job
        allowed = budget(job.settings) * (LONG_ATTACK_SHARE if searches(job.settings) else 1)
        deadline = time.monotonic() + allowed * max(int(self.pending.sum()), 1)
        trials = LONG_ATTACK_WORK / work_of_a_trial(job.model)
        while self._rounds < MOST_ROUNDS and self.pending.any() and trials > 0:
            if (left := deadline - time.monotonic()) <= 0:
                return
            trials -= self._attack_round(left)

    def _attack_round(self, limit: float) -> int:
        """Runs the next round, and returns the number of trials that each query had."""
        attack, number, queries = self._attack, self._rounds, np.flatnonzero(self.pending)
        self._rounds += 1
        with self._stage(queries, limit) as options:
            hopeless = not self._wanted.lengths.all()
            if not hopeless:
                attack.round(number, queries, options)
            for query in queries.tolist():
                # A runtime's rounding may break what the exact network only comes close to.
                if hopeless or options.float32_runtime or attack.margins[query] <= 0:
                    self._offer(query, attack.points[query], "attack", options)
        return attack.trials(number)

    def _offer(self, query: int, candidate: Floats, method: Method, options: Options) -> None:
        job, asked = self._job, (self._sets[query], self._wanted[query], candidate, options)
        found = confirm(job.model, *asked) if job.judge is None else job.judge.confirm(*asked)
        if found is not None:
            self._counterexamples[query] = found
            self._settle(query, method)

    def _settle(self, query: int, method: Method) -> None:
        self._methods[query] = method
        self.pending[query] = False
        self._refinements.pop(query, None)

    def _search(self, limit: float) -> None:
        for query in np.flatnonzero(self.pending).tolist():
            self._search_one(query, limit)
            if limit == math.inf:
                self._refinements.pop(query, None)

    def _search_one(self, query: int, limit: float) -> None:
        settings = self._job.settings
        method: Method = "branching" if settings.complete else "slopes"
        with self._stage(np.array([query]), limit) as options:
            if query not in self._refinements:
                asked = self._sets[query], self._wanted[query], self._open[query].copy()
                begin: Callable[..., _Searcher] = Refinement
                if settings.complete and isinstance(asked[0], Parametrised):
                    begin = Splitting
                elif settings.complete and is_countable(asked[0]):
                    begin = Enumeration
                self._refinements[query] = begin(
                    self._job.model, *asked, self._found[query], options
                )
            refinement = self._refinements[query]
            while self.pending[query]:
                hunt = (settings.complete or settings.attack) and refinement.hunts
                candidate = refinement.run(options.stop, branch=settings.complete, hunt=hunt)
                self._open[query] &= ~refinement.proved
                np.fmax(self._margins[query], refinement.margins, out=self._margins[query])
                if not self._open[query].any():
                    self._settle(query, method)
                if candidate is None or not self.pending[query]:
                    return
                self._offer(query, candidate, method, replace(options, stop=None))
                if self.pending[query]:
                    self._offer(
                        query, self._attack.polish(query, candidate, options), method, options
                    )

    def _note(self, query: int) -> str | None:
        if not (node := int(self._found.undefined[query])):
            return None
        model = self._job.model
        kind = getattr(model.nodes[node], "name", None)
        where = f"node {model.names[node]!r}" + (f" ({kind})" if kind else "")
        if self._job.settings.arithmetic == "real":
            return f"the bounds on the input of {where} reach outside its domain"
        return (
            f"no float32 guarantee holds for {where}: there a runtime may overflow, leave a "
            "function's domain, or err by more than can be bounded"
        )

    def fields(self, query: int) -> dict[str, Any]:
        """What `Result` needs, but for the index."""
        found = self._counterexamples.get(query)
        verdict: Verdict = "unsafe" if found else "unknown"
        method = self._methods.get(query)
        if not found and not self._open[query].any():
            verdict, method = "verified", method or "bounds"
        return {
            "verdict": verdict,
            "margin": float(self._margins[query].min(initial=math.inf)) + 0.0,
            "method": method,
            "lower": self._found.lower[query] + 0.0,  # Turns -0.0 into 0.0.
            "upper": self._found.upper[query] + 0.0,
            "slopes": self._found.slopes[query] if self._found.slopes.size else None,
            "seconds": float(self._seconds[query]),
            "timed_out": verdict == "unknown" and self._left(np.array([query])) <= 0,
            "unproved": tuple(np.flatnonzero(self._first_open[query]).tolist()),
            "counterexample": found and found.point,
            "counterexample_outputs": found and found.outputs,
            "counterexample_parameters": found and found.parameters,
            "note": self._note(query) if verdict == "unknown" else None,
        }

    def results(self, indices: Sequence[int]) -> list[Result]:
        return [Result(index=index, **self.fields(query)) for query, index in enumerate(indices)]
