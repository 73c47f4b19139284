"""Properties on regions that are given outright: boxes, zonotopes and whole specifications."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from elina_ext import graph
from elina_ext.core import Options
from elina_ext.graph import Floats
from eran_driver.errors import InputError
from eran_driver.model import Model, fed_by
from eran_driver.specs import witness
from eran_driver.specs.form import Box, Case, Property, Specification, Zonotope, rivals
from eran_driver.verify.confirm import evaluate
from eran_driver.verify.queries import Job, Queries
from eran_driver.verify.result import Result
from eran_driver.verify.schedule import Results, scheduled
from eran_driver.verify.settings import Settings, budget, thread_count
from eran_driver.verify.workers import Run, alone


def nothing_to_prove(outputs: int) -> Property:
    """The property that always holds, for a query that only wants bounds."""
    none = np.empty(0)
    return Property(np.empty((0, outputs)), none, none, none > 0, np.empty((0, 0), dtype=bool))


def check_sizes(model: Model, inputs: int, outputs: int, source: str) -> None:
    for side, stated, real in (("in", inputs, model.inputs), ("out", outputs, model.outputs)):
        if stated != real:
            raise InputError(
                f"{source} has {stated} {side}puts, but the network has {real}; "
                "check that the two belong together"
            )


def _first_pass(job: Job, boxes: Sequence[Box], wanted: Property) -> Queries:
    ends = [(box.lower, box.upper, box.inner_lower, box.inner_upper) for box in boxes]
    rows, offsets, offsets_up = (
        np.broadcast_to(part, (len(boxes), *part.shape))
        for part in (wanted.rows, wanted.offsets, wanted.offsets_up)
    )
    repeated = replace(wanted, rows=rows, offsets=offsets, offsets_up=offsets_up)
    return Queries(job, Box(*map(np.stack, zip(*ends, strict=True))), repeated)


def verify_boxes(
    model: Model, boxes: Sequence[Box], wanted: Property, settings: Settings
) -> Results:
    """One result a box, each with a budget of its own."""
    check_sizes(model, boxes[0].lower.size, wanted.outputs, "the specification")

    def work(job: Job, chunk: range) -> list[Result]:
        queries = _first_pass(job, [boxes[index] for index in chunk], wanted)
        for _ in queries.stages(long_attack=True):
            pass
        return queries.results(chunk)

    return scheduled(model, settings, len(boxes), work)


def verify_case(model: Model, case: Case, settings: Settings) -> Result:
    """One region of either kind. A zonotope's counterexample is an input, and not its noise."""
    region = case.region
    if isinstance(region, Box):
        (result,) = verify_boxes(model, [region], case.property, settings)
        return result
    check_sizes(model, len(region.centre), case.property.outputs, "the zonotope")
    behind, noise = over_noise(model, region)
    result = verify_case(behind, Case(noise, case.property), settings)
    if result.counterexample is None:
        return result
    return replace(result, counterexample=_points(region, result.counterexample[None])[0])


def verify_class(
    model: Model, region: Box | Zonotope, label: int, settings: Settings, target: int | None = None
) -> Result:
    """Whether `label` beats every other class on the region, or `target` alone."""
    wanted = Property.label_wins(label, model.outputs, target)
    result = verify_case(model, Case(region, wanted), settings)
    others = rivals(label, model.outputs).tolist() if target is None else [target]
    return replace(result, unproved=tuple(others[clause] for clause in result.unproved))


def _points(zonotope: Zonotope, noise: Floats) -> Floats:
    symbols = zonotope.generators.shape[1]
    return np.asarray(zonotope.centre + noise[:, :symbols] @ zonotope.generators.T)


def over_noise(model: Model, zonotope: Zonotope) -> tuple[Model, Box]:
    """The model behind a layer that maps the box of noise onto the zonotope, and that box."""
    generators = zonotope.generators
    if not generators.size:
        generators = np.zeros((len(zonotope.centre), 1))
    symbols = generators.shape[1]
    place = graph.Dense(
        source=0, weights=generators, bias=zonotope.centre, bias_error=zonotope.slack
    )
    later = (node.renumbered(lambda source: source + 1) for node in model.nodes[1:])
    behind = Model(
        nodes=(graph.Input((1, 1, symbols)), place, *later),
        names=("noise", *model.names),
        input_shape=(symbols,),
        tail=model.tail,
        runtime=fed_by(model.runtime, lambda noise: _points(zonotope, noise), 1),
    )
    return behind, Box.exact(-np.ones(symbols), np.ones(symbols))


def centre(region: Box | Zonotope) -> Floats:
    return region.lower / 2 + region.upper / 2 if isinstance(region, Box) else region.centre


def centre_class(model: Model, region: Box | Zonotope) -> int:
    """The class that wins at the centre: no other can win on the whole region."""
    return int(evaluate(model, centre(region)[None], Options())[0].argmax())


def verify_cases(
    model: Model, specification: Specification, settings: Settings, spent: float = 0.0
) -> list[Result]:
    """One result a case, within one budget, of which `spent` seconds are already gone.

    Each stage visits every case before the next begins, and a counterexample ends them all.
    """
    check_sizes(model, specification.inputs, specification.outputs, "the specification")
    deadline = time.monotonic() + budget(settings) - spent

    def work(run: Run) -> list[Result]:
        job = Job(model, settings, thread_count(settings), run, deadline)
        cases = []
        for asked in specification.cases:
            assert isinstance(asked.region, Box)
            if time.monotonic() > deadline:
                break
            cases.append(_first_pass(job, [asked.region], asked.property))
        turns = [(case, case.stages(long_attack=True)) for case in cases if case.pending.any()]
        for case, stages in turns:
            unfinished = next(stages, False) is None
            if case.broken or time.monotonic() > deadline:
                break
            if unfinished:
                turns.append((case, stages))
        reached = [case.results(range(at, at + 1))[0] for at, case in enumerate(cases)]
        widest = np.full(model.outputs, math.inf)
        late = Result(
            index=0, verdict="unknown", lower=-widest, upper=widest, seconds=0.0, timed_out=True
        )
        unreached = range(len(cases), len(specification.cases))
        return [*reached, *(replace(late, index=at) for at in unreached)]

    return alone(work)


def overall(results: Sequence[Result], outputs: int) -> Result:
    """The result of a specification, from those of its cases."""
    order = ("unsafe", "unknown", "verified")
    widest = np.full(outputs, math.inf)
    vacuous = Result(index=0, verdict="verified", lower=widest, upper=-widest, seconds=0.0)
    return replace(
        min(results, key=lambda case: (order.index(case.verdict), -case.seconds), default=vacuous),
        index=0,
        lower=np.min([widest, *(case.lower for case in results)], axis=0),
        upper=np.max([-widest, *(case.upper for case in results)], axis=0),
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
