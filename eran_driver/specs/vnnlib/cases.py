"""From the description of a counterexample to the cases that rule it out.

An alternative is a box and atoms that all fail. It is impossible if one of them holds throughout
the box, so each alternative becomes a clause. Faults raise ValueError.
"""

import math
from collections.abc import Iterable

import numpy as np

from eran_driver.specs.atoms import MAX_ENTRIES, Atom, to_property
from eran_driver.specs.form import Box, Case, Floats, Property
from eran_driver.specs.numbers import enclose
from eran_driver.specs.vnnlib.formulas import Bound, Formula, Literal
from eran_driver.specs.vnnlib.terms import Scope

Ends = dict[tuple[int, bool], Bound]
"""The tightest bound for each input and side."""
Clauses = tuple[tuple[Atom, ...], ...]


def cases_of(formula: Formula, scope: Scope) -> list[Case]:
    """One case for each box that is not empty."""
    common_bounds, common_atoms = _split(formula.common)
    scope.spend(len(common_atoms) * len(formula.alternatives))
    grouped: dict[tuple[Bound, ...], dict[tuple[Atom, ...], None]] = {}
    for bounds, atoms in map(_split, formula.alternatives):
        grouped.setdefault(bounds, {})[common_atoms + atoms] = None

    common = _tightest(common_bounds, {})
    if _is_empty(common, {}):
        return []
    entries = _within_limit(4 * len(scope.inputs) * len(grouped))
    unbounded = np.repeat([[-np.inf], [np.inf], [-np.inf], [np.inf]], len(scope.inputs), axis=1)
    base = _narrowed(unbounded, common)
    properties: dict[Clauses, Property] = {}
    cases = []
    for bounds, distinct in grouped.items():
        own = _tightest(bounds, common)
        if _is_empty(own, common):
            continue
        clauses = tuple(distinct)
        if clauses not in properties:
            made = properties[clauses] = to_property(clauses, len(scope.outputs))
            entries = _within_limit(entries + made.rows.size + made.clauses.size)
        cases.append(Case(_box(_narrowed(base, own)), properties[clauses]))
    return cases


def _split(literals: list[Literal]) -> tuple[tuple[Bound, ...], tuple[Atom, ...]]:
    bounds = tuple(literal for literal in literals if isinstance(literal, Bound))
    return bounds, tuple(literal for literal in literals if isinstance(literal, Atom))


def _within_limit(entries: int) -> int:
    if entries > MAX_ENTRIES:
        raise ValueError(
            f"its boxes and conditions are past the limit of {MAX_ENTRIES:,} matrix entries; "
            "split it into several files"
        )
    return entries


def _difference(a: Bound, b: Bound) -> int:
    """Has the sign of a's value less b's."""
    return a.value[0] * b.value[1] - b.value[0] * a.value[1]


def _tightest(bounds: Iterable[Bound], known: Ends) -> Ends:
    """Those of the bounds that improve on the known ones, and on each other."""
    ends: Ends = {}
    for bound in bounds:
        side = bound.place, bound.is_lower
        if rival := ends.get(side) or known.get(side):
            gain = _difference(bound, rival) if bound.is_lower else _difference(rival, bound)
            if gain < 0 or (gain == 0 and not bound.strict):
                continue
        ends[side] = bound
    return ends


def _is_empty(ends: Ends, known: Ends) -> bool:
    for (place, is_lower), bound in ends.items():
        if facing := ends.get((place, not is_lower)) or known.get((place, not is_lower)):
            width = _difference(facing, bound) if is_lower else _difference(bound, facing)
            if width < 0 or (width == 0 and (bound.strict or facing.strict)):
                return True
    return False


def _narrowed(box: Floats, ends: Ends) -> Floats:
    """A copy of the four rows of a Box, with these ends in place."""
    box = box.copy()
    lower, upper, inner_lower, inner_upper = box
    for place, is_lower, value, strict in ends.values():
        below, above = enclose(*value)
        excluded = strict and below == above
        if is_lower:
            lower[place] = below
            inner_lower[place] = math.nextafter(above, math.inf) if excluded else above
        else:
            upper[place] = above
            inner_upper[place] = math.nextafter(below, -math.inf) if excluded else below
    return box


def _box(rows: Floats) -> Box:
    for side, end in (("lower", rows[0]), ("upper", rows[1])):
        if not np.isfinite(end).all():
            raise ValueError(
                f"X_{np.isfinite(end).argmin()} has no finite {side} bound; "
                "bound every input on both sides, in every alternative"
            )
    return Box(*rows)
