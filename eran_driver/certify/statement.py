"""A query in the driver's form as a case of the checker, and such a case as the engine takes it."""

import os
from collections.abc import Callable, Sequence

import numpy as np

from elina_ext.clauses import Clauses
from elina_ext.regions import Region
from eran_check import query, vnnlib
from eran_check.graph import Network
from eran_driver.certify.scope import in_scope
from eran_driver.errors import InputError
from eran_driver.specs.form import Ball, Box, Property

Statement = Callable[[bool], Sequence[query.Case]]
"""The cases of one query, given whether they are to be refuted."""


def of_vnnlib(path: str | os.PathLike[str]) -> Statement:
    """As the checker itself reads the file."""
    with in_scope("this property"):
        cases = vnnlib.read(path)
    return lambda _: cases


def refuse_conditions(network: Network, cases: Sequence[query.Case]) -> None:
    with in_scope("this property"):
        for case in cases:
            network.conditions([one for violation in case.violations for one in violation])


def of_question(question: Callable[[], tuple[Box | Ball, Property]]) -> Statement:
    return lambda refuting: [_case(*question(), refuting=refuting)]


def _case(region: Box | Ball, wanted: Property, *, refuting: bool) -> query.Case:
    """Where an offset is only enclosed, it takes the end that is harder to prove, or to refute."""
    box, ball = (region, None) if isinstance(region, Box) else (region.box, region)
    if not (np.isfinite(box.lower).all() and np.isfinite(box.upper).all()):
        raise InputError("certificates do not cover a region that is unbounded")
    offsets, violations = wanted.offsets_up if refuting else wanted.offsets, []
    for atoms in np.split(wanted.members, wanted.starts[1:-1]) if len(wanted.lengths) else ():
        conditions = []
        for atom in atoms:
            terms = zip(wanted.columns[atom].tolist(), wanted.weights[atom].tolist(), strict=True)
            weights, offset = {at: -weight for at, weight in terms if weight}, float(offsets[atom])
            if weights:
                conditions.append(query.Condition(weights, -offset, not wanted.strict[atom]))
            elif offset > 0 or (offset == 0 and not wanted.strict[atom]):
                break  # The clause is plainly true.
        else:
            violations.append(conditions or [query.Condition({})])
    cut = query.Ball(1 if ball.norm == 1 else 2, ball.centre, ball.radii) if ball else None
    return query.Case((box.lower, box.upper), (box.inner_lower, box.inner_upper), violations, cut)


def region_of(case: query.Case) -> Region:
    """About the case's region. The engine only makes hints from it, so it need not be exact."""
    lower, upper = (np.array([float(x) for x in ends]) for ends in case.outer)
    if (ball := case.ball) is None:
        return Region.box(lower, upper)
    centre = np.array(ball.centre[0], float), np.array(ball.centre[1], float)
    return Region.ball(lower, upper, ball.norm, centre, np.array(ball.radius[1], float))


def clauses_of(case: query.Case, outputs: int) -> Clauses:
    """One clause a violation, with a member for each of its conditions in turn."""
    conditions = [one for violation in case.violations for one in violation]
    rows = np.zeros((len(conditions), outputs))
    for row, one in zip(rows, conditions, strict=True):
        row[list(one.weights)] = [-float(weight) for weight in one.weights.values()]
    starts = np.cumsum([0, *map(len, case.violations)])
    return Clauses.of_matrix(rows, [-float(one.offset) for one in conditions], starts)
