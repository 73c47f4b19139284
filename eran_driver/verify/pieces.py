"""Decides a case whose inputs have gaps, without listing every combination of their pieces.

The box round the pieces is tried first. Only where a counterexample falls in a gap is the box cut
there, so an input that does not matter is never split.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from elina_ext.core import Options
from elina_ext.graph import Floats
from eran_driver.specs import polytopes, witness
from eran_driver.specs.form import Case, Interval, Polytope
from eran_driver.specs.pieces import is_empty, meet, narrowed
from eran_driver.verify.confirm import evaluate
from eran_driver.verify.queries import Job
from eran_driver.verify.result import Result


def decide_in_pieces(job: Job, case: Case, decide: Callable[[Job, Case], Result]) -> Result:
    """`decide` takes no notice of gaps. The bounds are those on the whole box."""
    started, stack, first, margin = time.monotonic(), [case], None, np.inf
    attack = replace(job.settings, domain="deeppoly", complete=False, attack=True)
    while stack:
        found = decide(job, part := stack.pop())
        first = first or found
        if found.counterexample is not None:
            words = witness.in_case(found.counterexample, part)
            point = found.counterexample
            missed = {
                at: gap
                for at, own in part.pieces.items()
                if (gap := _gap(own, Fraction(point[at])) or _gap(own, Fraction(words[at])))
            }
            if not missed:
                found = replace(found, counterexample=np.array(list(map(float, words))))
                break
            near = {at: _nearest(own, point[at]) for at, own in part.pieces.items()}
            place = _most_telling(job, part, point, {at: near[at] for at in missed})
            own, gap = part.pieces[place], missed[place]
            halves = [own[:gap], own[gap:]][:: -1 if near[place] in own[:gap] else 1]
            stack += _filled([narrowed(part, {**part.pieces, place: half}) for half in halves])
            if part is case:
                # Most counterexamples survive being moved into the nearest pieces.
                for leaf in _filled([narrowed(part, {at: [one] for at, one in near.items()})]):
                    if decide(replace(job, settings=attack), leaf).verdict == "unsafe":
                        stack.append(leaf)
        elif found.verdict == "verified":
            margin = min(margin, found.margin)
        else:
            break
    else:
        found = replace(found, verdict="verified", counterexample=None, counterexample_outputs=None)
    assert first is not None
    margin = margin if found.verdict == "verified" else first.margin
    seconds = time.monotonic() - started
    return replace(found, lower=first.lower, upper=first.upper, margin=margin, seconds=seconds)


def _filled(cases: list[Case]) -> list[Case]:
    return [
        one
        for one in cases
        if not (isinstance(one.region, Polytope) and polytopes.is_empty(one.region))
    ]


def _gap(pieces: Sequence[Interval], value: Fraction) -> int | None:
    """Where to cut the list so that the value is between its halves. None if a piece has it."""
    if any(not is_empty(meet(one, Interval(value, value))) for one in pieces):
        return None
    return min(max(sum(one.high <= value for one in pieces), 1), len(pieces) - 1)


def _nearest(pieces: Sequence[Interval], value: float) -> Interval:
    return min(pieces, key=lambda one: max(float(one.low) - value, value - float(one.high)))


def _most_telling(job: Job, case: Case, point: Floats, moves: dict[int, Interval]) -> int:
    """The input that, moved alone into its piece, takes the point furthest from a violation."""
    places, points = list(moves), np.tile(point, (len(moves), 1))
    ends = np.array([(float(one.low), float(one.high)) for one in moves.values()])
    points[np.arange(len(places)), places] = np.clip(point[places], *ends.T)
    with np.errstate(all="ignore"):
        values = case.property.values(evaluate(job.model, points, Options()))
    return places[int(case.property.clause_margins(values).min(axis=1).argmax())]
