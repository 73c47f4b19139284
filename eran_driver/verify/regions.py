"""Properties on regions that are given outright: boxes, zonotopes and whole specifications."""

import contextlib
import itertools
import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from elina_ext.core import Options
from elina_ext.graph import Floats
from eran_driver.compose.folded import can_fold, folded, varies
from eran_driver.compose.twins import ALIKE, RELATED, twinned
from eran_driver.errors import InputError
from eran_driver.model import Model
from eran_driver.specs import witness
from eran_driver.specs.form import Box, Case, Polytope, Property, Specification, Zonotope, rivals
from eran_driver.verify.confirm import evaluate
from eran_driver.verify.judge import Judge
from eran_driver.verify.probe import probe
from eran_driver.verify.queries import Job, Queries
from eran_driver.verify.result import Result
from eran_driver.verify.schedule import Results, scheduled
from eran_driver.verify.sets import input_set
from eran_driver.verify.settings import Domain, Settings, budget, searches, thread_count
from eran_driver.verify.workers import Run, alone, in_chunks

_FEW_CASES = 8
"""More are first screened in batches, each on one thread, since most are then easy."""
_BATCH_VALUES = 1 << 17
"""Caps the numbers in the boxes of such a batch."""
_VARYING_SHARE = 0.1
"""Where no more of a case's inputs vary, it may pay to fold the constants of its network."""
_FEW_INPUTS = 6
_TWINS_SHARE, _TWINS_SECONDS = 0.1, 2.0
"""With so few inputs, splitting them is quicker on the plain graph, so twins get only this."""


def nothing_to_prove(outputs: int) -> Property:
    """The property that always holds, for a query that only wants bounds."""
    return Property.of_matrix(np.empty((0, outputs)), np.empty(0), [])


def check_sizes(model: Model, inputs: int, outputs: int, source: str) -> None:
    for side, stated, real in (("in", inputs, model.inputs), ("out", outputs, model.outputs)):
        if stated != real:
            raise InputError(
                f"{source} has {stated} {side}puts, but the network has {real}; "
                "check that the two belong together"
            )


def _first_pass(job: Job, cases: Sequence[Case]) -> Queries:
    """The cases' properties have one shape."""
    sets = [input_set(case.region, job.model) for case in cases]
    return Queries(job, sets, Property.stack([case.property for case in cases]))


def verify_each(
    model: Model, regions: Sequence[Box | Zonotope | Polytope], wanted: Property, settings: Settings
) -> Results:
    """One result a region, each with a budget of its own."""
    check_sizes(model, centre(regions[0]).size, wanted.outputs, "the specification")
    model = with_twins(model, *input_set(regions[0], model).enclosure(), settings)

    def work(job: Job, chunk: range) -> list[Result]:
        queries = _first_pass(job, [Case(regions[index], wanted) for index in chunk])
        for _ in queries.stages(long_attack=True):
            pass
        return queries.results(chunk)

    return scheduled(model, settings, len(regions), work)


def verify_case(model: Model, case: Case, settings: Settings) -> Result:
    (result,) = verify_each(model, [case.region], case.property, settings)
    return result


def verify_class(
    model: Model, region: Box | Zonotope, label: int, settings: Settings, target: int | None = None
) -> Result:
    """Whether `label` beats every other class on the region, or `target` alone."""
    wanted = Property.label_wins(label, model.outputs, target)
    result = verify_case(model, Case(region, wanted), settings)
    others = rivals(label, model.outputs).tolist() if target is None else [target]
    return replace(result, unproved=tuple(others[clause] for clause in result.unproved))


def centre(region: Box | Zonotope | Polytope) -> Floats:
    return (Polytope(region, ()) if isinstance(region, Box) else region).centre


def centre_class(model: Model, region: Box | Zonotope) -> int:
    """The class that wins at the centre: no other can win on the whole region."""
    return int(evaluate(model, centre(region)[None], Options())[0].argmax())


def _screen_folded(job: Job, case: Case) -> Result | None:
    """On the network with its constants folded. None unless that proves the case."""
    box, started = case.region, time.monotonic()
    if not isinstance(box, Box) or varies(box.lower, box.upper).mean() > _VARYING_SHARE:
        return None
    probe((job.judge or job).model, box.lower[None], box.upper[None])
    if (small := folded(job.model, box.lower, box.upper)) is None:
        return None
    sets = [input_set(box[small.inputs], small.model)]
    spent = time.monotonic() - started
    queries = Queries(replace(job, model=small.model, judge=None), sets, case.property[None], spent)
    queries.screen()
    (found,) = queries.results(range(1))
    return found if found.verdict == "verified" else None


def _screen(job: Job, cases: Sequence[Case], found: dict[int, Result]) -> None:
    """Gives each case one pass and a short search, until one is broken or the time is up."""

    def work(chunk: range, run: Run) -> list[Result]:
        own, left, results = replace(job, threads=1, run=run), [], []
        for at in chunk:
            case = cases[at]
            if folds and (proved := _screen_folded(own, case)):
                results.append(replace(proved, index=at))
            else:
                left.append((at, case))
        for _, alike in itertools.groupby(left, lambda one: one[1].property.shape):
            places, batch = zip(*alike, strict=True)
            queries = _first_pass(own, batch)
            queries.screen()
            results += queries.results(places)
        return results

    model, settings = job.model, job.settings
    whole = model.index_inputs is not None or model.integer_inputs is not None
    folds = searches(settings) and settings.arithmetic == "real" and not whole and can_fold(model)
    largest = _BATCH_VALUES // (job.model.inputs + job.model.outputs)
    with contextlib.closing(in_chunks(work, range(len(cases)), job.threads, largest)) as chunks:
        for results in chunks:
            found.update((result.index, result) for result in results)
            if time.monotonic() > job.deadline or any(one.verdict == "unsafe" for one in results):
                return


def _in_turns(job: Job, cases: Sequence[Case], found: dict[int, Result]) -> None:
    """Each stage visits every open case before the next begins."""
    left = [at for at in range(len(cases)) if at not in found or found[at].verdict == "unknown"]
    begun: dict[int, Queries] = {}
    for at in left:
        if time.monotonic() > job.deadline:
            break
        begun[at] = _first_pass(job, [cases[at]])
    short = len(cases) <= _FEW_CASES
    turns = [
        (one, one.stages(long_attack=True, short_search=short))
        for one in begun.values()
        if one.pending.any()
    ]
    for queries, stages in turns:
        unfinished = next(stages, False) is None
        if queries.broken or time.monotonic() > job.deadline:
            break
        if unfinished:
            turns.append((queries, stages))
    found.update((at, queries.results(range(at, at + 1))[0]) for at, queries in begun.items())


def verify_cases(
    model: Model, specification: Specification, settings: Settings, spent: float = 0.0
) -> list[Result]:
    """One result a case, within one budget, of which `spent` seconds are already gone.

    A counterexample ends them all.
    """
    check_sizes(model, specification.inputs, specification.outputs, "the specification")
    if specification.float32:
        settings = replace(settings, arithmetic="float32")
    deadline = time.monotonic() + budget(settings) - spent
    job = Job(model, settings, thread_count(settings), Run(), deadline)
    if not specification.cases:
        return []
    if specification.derived or specification.float32:
        job = replace(job, judge=Judge(model, specification))
    lower, upper = input_set(specification.cases[0].region, model).enclosure()
    if (twins := with_twins(model, lower, upper, settings, RELATED)) is model:
        return _verify_on(job, specification)
    few = int(np.count_nonzero(lower < upper)) <= _FEW_INPUTS
    return _verify_either(job, replace(job, model=twins), specification, few)


def with_twins(
    model: Model, lower: Floats, upper: Floats, settings: Settings, apart: float = ALIKE
) -> Model:
    """The model as it is best analysed on such a box. Interval domains stay what they are."""
    plain = settings.domain in ("interval", "crown_ibp")
    return model if plain else twinned(model, lower, upper, apart)


def _verify_either(plain: Job, twins: Job, specification: Specification, few: bool) -> list[Result]:
    """One pass on each graph shows which is worth going on with."""
    settings, outputs, margins = plain.settings, plain.model.outputs, []
    domain: Domain = "deepzono" if settings.domain.endswith("zono") else "deeppoly"
    one_pass = replace(settings, domain=domain, attack=False, complete=False)
    for job in (twins, plain):
        found = _verify_on(replace(job, settings=one_pass), specification)
        if (whole := overall(found, outputs)).verdict == "verified":
            return found
        margins.append(whole.margin)
    if margins[0] <= margins[1]:
        return _verify_on(plain, specification)
    if not (few and settings.complete):
        return _verify_on(twins, specification)
    soon = time.monotonic() + min(budget(settings) * _TWINS_SHARE, _TWINS_SECONDS)
    found = _verify_on(replace(twins, deadline=min(soon, plain.deadline)), specification)
    return (
        _verify_on(plain, specification) if overall(found, outputs).verdict == "unknown" else found
    )


def _verify_on(job: Job, specification: Specification) -> list[Result]:
    decide = _decide_with_gaps if specification.gaps else _decide
    if not specification.derived:
        return decide(job, specification.cases)
    from eran_driver.compose.terms import extended

    own = slice(job.model.outputs)
    found = decide(
        replace(job, model=extended(job.model, specification.derived)), specification.cases
    )
    return [replace(one, lower=one.lower[own], upper=one.upper[own]) for one in found]


def _decide_with_gaps(job: Job, cases: Sequence[Case]) -> list[Result]:
    from eran_driver.verify.pieces import decide_in_pieces

    results: list[Result] = []
    for at, case in enumerate(cases):
        found = decide_in_pieces(job, case, lambda job, part: _decide(job, [part])[0])
        results.append(replace(found, index=at))
        if found.verdict == "unsafe":  # It ends them all, as if there were no time left.
            job = replace(job, deadline=-math.inf)
    return results


def _decide(job: Job, cases: Sequence[Case]) -> list[Result]:
    model, settings, deadline = job.model, job.settings, job.deadline
    found: dict[int, Result] = {}
    _ = model.network  # Built once, before the threads race for it.
    if len(cases) > _FEW_CASES:
        _screen(job, cases, found)
    broken = any(result.verdict == "unsafe" for result in found.values())
    if not broken and (len(found) < len(cases) or settings.attack or searches(settings)):
        alone(lambda run: _in_turns(replace(job, run=run), cases, found))
    widest = np.full(model.outputs, math.inf)
    late = time.monotonic() > deadline
    unreached = Result(
        index=0, verdict="unknown", lower=-widest, upper=widest, seconds=0.0, timed_out=late
    )
    if late:
        found = {at: replace(one, timed_out=one.verdict == "unknown") for at, one in found.items()}
    return [found.get(at) or replace(unreached, index=at) for at in range(len(cases))]


def overall(results: Sequence[Result], outputs: int) -> Result:
    """The result of a specification, from those of its cases."""
    order = ("unsafe", "unknown", "verified")
    widest = np.full(outputs, math.inf)
    vacuous = Result(index=0, verdict="verified", lower=widest, upper=-widest, seconds=0.0)
    return replace(
        min(results, key=lambda case: (order.index(case.verdict), -case.seconds), default=vacuous),
        index=0,
        slopes=None,
        lower=np.min([widest, *(case.lower for case in results)], axis=0),
        upper=np.max([-widest, *(case.upper for case in results)], axis=0),
        margin=min((case.margin for case in results), default=math.inf),
        seconds=sum(case.seconds for case in results),
    )


def verify_specification(
    model: Model, specification: Specification, settings: Settings, spent: float = 0.0
) -> Result:
    """One result for the whole: verified is VNN-COMP's unsat, and unsafe its sat."""
    results = verify_cases(model, specification, settings, spent)
    for at, result in enumerate(results):
        if result.counterexample is not None:
            words = witness.in_case(result.counterexample, specification.cases[at])
            results[at] = replace(result, counterexample=np.array(list(map(float, words))))
    return overall(results, model.outputs)
