"""The range of rows of outputs over a region: proved from outside, and reached from inside.

A range is narrowed by ordinary queries. Each asks whether a row stays above some level between
the two: a proof moves the bound up to that level, and a counterexample moves the other one down.
"""

import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from elina_ext.clauses import compress
from elina_ext.core import Options, Stopped
from elina_ext.graph import Floats
from eran_driver.model import Model
from eran_driver.specs.form import Box, Property
from eran_driver.verify.confirm import evaluate
from eran_driver.verify.enclose import Enclosure, enclose, engine_options
from eran_driver.verify.probe import probe
from eran_driver.verify.queries import Job, Queries
from eran_driver.verify.regions import nothing_to_prove, with_twins
from eran_driver.verify.result import Result
from eran_driver.verify.schedule import Results, scheduled
from eran_driver.verify.sets import BoxSet, InputSet
from eran_driver.verify.settings import Settings, budget, searches

_CLOSED = 2.0**-14
"""An end is left alone once its gap is this share of the width reached,"""
_NOISE = 2.0**-22
"""or this share of its own size or first gap, where float32 blurs what is reached."""
_ATTACKS = 3
"""An attack stops at its first success, so it is asked so many times to beat its best."""
_FIRST_SHARE, _LAST_SHARE = 1 / 8, 63 / 64
"""The part of a gap that a proof would leave. Each failure halves what the next would gain."""
_FIRST_SECONDS = 0.25
"""It doubles whenever a query runs out of it, so all the ends advance before any takes long."""


def output_ranges(
    model: Model, boxes: Sequence[Box], settings: Settings, rows: Floats | None = None
) -> Results:
    """One result a box, whose bounds are on rows @ outputs. Each has a budget of its own.

    `rows` is one matrix, or one for each box.
    """
    if boxes:
        model = with_twins(model, boxes[0].lower, boxes[0].upper, settings)

    def work(job: Job, chunk: range) -> list[Result]:
        started, sets = time.monotonic(), [BoxSet(boxes[at], model) for at in chunk]
        own_rows = rows if rows is None or rows.ndim == 2 else rows[chunk.start : chunk.stop]
        atoms = _both_signs(len(sets), model.outputs, own_rows)
        proved = _first_pass(job, sets, None if rows is None else atoms)
        seconds = (time.monotonic() - started) / len(sets)
        results = []
        for at, least in enumerate(proved):
            started, more = time.monotonic(), {"timed_out": seconds >= budget(settings)}
            if settings.attack or searches(settings):
                own = replace(job, deadline=started + budget(settings) - seconds)
                more = _Narrowing(own, sets[at], atoms[at], least).run()
            lower, negated = np.split(least, 2)
            found = {"lower": lower + 0.0, "upper": 0.0 - negated, **more}
            spent = seconds + time.monotonic() - started
            results.append(Result(index=chunk[at], verdict="unknown", seconds=spent, **found))
        return results

    return scheduled(model, settings, len(boxes), work)


def _both_signs(count: int, outputs: int, rows: Floats | None) -> Property:
    """For so many queries: the rows, and then minus each, as atoms in no clause.

    Their offsets are not exactly zero, or two classes would be compared by their logits.
    """
    if rows is None:
        columns, weights = np.arange(outputs)[:, None], np.ones((outputs, 1))
    else:
        columns, weights = compress(rows)
    both = np.concatenate([columns, columns], -2), np.concatenate([weights, -weights], -2)
    shape, starts = (count, *both[0].shape[-2:]), np.zeros(1, np.intp)
    columns, weights = np.broadcast_to(both[0], shape), np.broadcast_to(both[1], shape)
    offsets, strict = np.zeros(shape[:2]), np.zeros(shape[1], bool)
    above = offsets + math.ulp(0.0)
    return Property(outputs, columns, weights, offsets, above, strict, starts, starts[:0])


def _first_pass(job: Job, sets: Sequence[InputSet], atoms: Property | None) -> Floats:
    """[sets, atoms]: lower bounds on the atoms or, with none, on the outputs and minus each."""
    model, stop = job.model, job.run.stop(budget(job.settings) * len(sets))
    asked = atoms or Property.stack([nothing_to_prove(model.outputs)] * len(sets))
    found = Enclosure.of_nothing(asked)
    try:
        lower, upper = map(np.stack, zip(*(one.enclosure() for one in sets), strict=True))
        probe(model, lower, upper, stop)
        options = replace(engine_options(job.settings, job.threads), stop=stop)
        found = enclose(model, [one.region for one in sets], asked, options)
    except Stopped:
        if job.run.cancelled:
            raise
    return np.hstack([found.lower, -found.upper]) if atoms is None else found.margins


@dataclass
class _End:
    atom: int
    noise: float = 0.0
    share: float = _FIRST_SHARE
    seconds: float = _FIRST_SECONDS


class _Narrowing:
    """Raises `proved`, the lower bounds on the atoms, in place."""

    def __init__(self, job: Job, inputs: InputSet, atoms: Property, proved: Floats) -> None:
        self._job, self._inputs, self._atoms, self._proved = job, inputs, atoms, proved
        self._reached = np.full(len(proved), np.inf)

    def run(self) -> dict[str, Any]:
        """The fields of a result."""
        settings, (lower, upper) = self._job.settings, self._inputs.reach()
        if not self._late and (middle := self._inputs.witness(lower / 2 + upper / 2)) is not None:
            self._visit(middle.point)
        ends = [_End(atom) for atom in np.flatnonzero(np.isfinite(self._reached)).tolist()]
        for end in ends:
            end.noise = _NOISE * max(abs(self._reached[end.atom]), self._gap(end))

        attacking = replace(settings, domain="deeppoly", attack=True, complete=False)
        attacked = ends if settings.attack or settings.complete else []
        for _ in range(_ATTACKS):
            attacked = [end for end in attacked if self._attack(end, attacking)]
        turns = deque(ends if searches(settings) else ())
        while turns and not self._late:
            if self._is_open(end := turns.popleft()) and self._search(end):
                turns.append(end)

        reached = np.where(np.isfinite(self._reached), self._reached, np.nan)
        lowest, negated = np.split(np.maximum(reached, self._proved), 2)
        late = self._late and (not ends or any(map(self._is_open, ends)))
        return {"reached_lower": lowest + 0.0, "reached_upper": 0.0 - negated, "timed_out": late}

    @property
    def _late(self) -> bool:
        return time.monotonic() >= self._job.deadline

    def _visit(self, point: Floats) -> None:
        with np.errstate(all="ignore"):
            outputs = evaluate(self._job.model, point[None], Options())[0]
            values = self._atoms.values(outputs) - self._atoms.offsets_up
        np.minimum(self._reached, values, out=self._reached, where=np.isfinite(values))

    def _gap(self, end: _End) -> float:
        """With no bound, a stand-in that grows as the queries run out of time."""
        reached = float(self._reached[end.atom])
        gap = reached - float(self._proved[end.atom])
        return gap if gap < math.inf else max(abs(reached), 1) * (end.seconds / _FIRST_SECONDS)

    def _least_gap(self, end: _End) -> float:
        opposite = end.atom - len(self._reached) // 2
        return max(-_CLOSED * float(self._reached[[end.atom, opposite]].sum()), end.noise)

    def _is_open(self, end: _End) -> bool:
        return self._gap(end) > self._least_gap(end)

    def _attack(self, end: _End, settings: Settings) -> bool:
        """Whether it reached further."""
        if self._late or not self._is_open(end):
            return False
        return self._ask(end, self._least_gap(end), settings, math.inf).verdict == "unsafe"

    def _search(self, end: _End) -> bool:
        """Whether another query may gain something."""
        settings = self._job.settings
        # Optimised slopes reach as far as they can, whatever is asked.
        short = max(end.share * self._gap(end) * settings.complete, self._least_gap(end) / 2)
        result = self._ask(end, short, settings, end.seconds)
        if result.timed_out:
            end.seconds *= 2
        elif result.verdict == "unknown" and (end.share == _LAST_SHARE or not settings.complete):
            return False
        if result.verdict == "unknown":
            end.share = min((1 + end.share) / 2, _LAST_SHARE)
        elif end.share > _FIRST_SHARE:
            end.share = max(2 * end.share - 1, _FIRST_SHARE)
        return True

    def _ask(self, end: _End, short: float, settings: Settings, seconds: float) -> Result:
        """Whether the atom stays above a level so far short of what is reached."""
        atom, atoms = slice(end.atom, end.atom + 1), self._atoms
        level = max(float(self._reached[end.atom]) - short, -np.finfo(float).max) or -math.ulp(0.0)
        offset, one = np.array([-level]), np.arange(2)
        terms = atoms.columns[atom], atoms.weights[atom], offset, offset
        wanted = Property(atoms.outputs, *terms, atoms.strict[atom], one, one[:1])
        deadline = min(time.monotonic() + seconds, self._job.deadline)
        job = replace(self._job, settings=settings, deadline=deadline)
        queries = Queries(job, [self._inputs], wanted[None])
        for _ in queries.stages(long_attack=False):
            pass
        (result,) = queries.results(range(1))

        if result.counterexample is not None:
            self._visit(result.counterexample)
            if not self._reached[end.atom] <= level + short / 2:
                # Only the runtime's rounding went that far, so asking again would gain nothing.
                result = replace(result, verdict="unknown")
        missed = math.nextafter(level + result.margin, -math.inf)
        bound = level if result.verdict == "verified" else min(missed, level)
        self._proved[end.atom] = max(self._proved[end.atom], bound)
        return result
