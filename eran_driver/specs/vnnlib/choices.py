"""Keeps a disjunction whole, where multiplying out would be too much."""

from fractions import Fraction

from eran_driver.specs.atoms import Atom
from eran_driver.specs.derived import Choice, Condition, Total
from eran_driver.specs.form import Interval
from eran_driver.specs.pieces import LINE, apart, hull, meet
from eran_driver.specs.vnnlib.scope import Bound, Cut, Either, Literal, Scope
from eran_driver.specs.vnnlib.syntax import Numbers, numbers


def folded(alternatives: list[Numbers], scope: Scope) -> Numbers:
    """Literals that all hold just where some alternative does."""
    if not all(alternatives) or len(alternatives) == 1:
        return min(alternatives, key=len)
    scope.spend(sum(map(len, alternatives)))
    listed = [[scope.literals[number] for number in one] for one in alternatives]
    sides = list(map(_sides, listed))
    places = sorted(set(sides[0]).intersection(*sides))
    if places and all(
        isinstance(one, Bound) and one.place == places[0] for row in listed for one in row
    ):
        pieces = apart([one[places[0]] for one in sides])
        return numbers([scope.number(Either(places[0], tuple(pieces)))])
    # The bounds add nothing to the meaning, but they narrow the box.
    hulls = (_bounds(place, hull([one[place] for one in sides])) for place in places)
    literals = [_gate(listed, scope), *(bound for both in hulls for bound in both)]
    return numbers(map(scope.number, literals))


def _gate(alternatives: list[list[Literal]], scope: Scope) -> Atom:
    """The atom that fails where some alternative holds."""
    choice = Choice(tuple(tuple(_condition(one, scope) for one in row) for row in alternatives))
    return Atom(((scope.derive(choice), -1.0),), (0.0, 0.0), not choice.strict)


def _sides(literals: list[Literal]) -> dict[int, Interval]:
    found: dict[int, Interval] = {}
    for one in literals:
        if isinstance(one, Bound):
            end = Fraction(*one.value)
            half = (
                LINE._replace(low=end, low_open=one.strict)
                if one.is_lower
                else LINE._replace(high=end, high_open=one.strict)
            )
            found[one.place] = meet(found.get(one.place, LINE), half)
    return found


def _bounds(place: int, side: Interval) -> list[Literal]:
    ends = (True, side.low, side.low_open, LINE.low), (False, side.high, side.high_open, LINE.high)
    return [
        Bound(place, is_lower, end.as_integer_ratio(), strict)
        for is_lower, end, strict, far in ends
        if end != far
    ]


def _condition(literal: Literal, scope: Scope) -> Condition:
    """What a counterexample meets."""
    if isinstance(literal, Either):
        rows = [_bounds(literal.place, piece) for piece in literal.pieces]
        if not (rows and all(rows)):
            return Condition(Total(((Fraction(1 if rows else -1), None),)), True)
        literal = _gate(rows, scope)
    if isinstance(literal, Bound):
        sign = Fraction(1 if literal.is_lower else -1)
        ends = (sign, ~literal.place), (-sign * Fraction(*literal.value), None)
        return Condition(Total(ends), literal.strict)
    if isinstance(literal, Cut):
        terms = tuple((-weight, ~place) for place, weight in literal.terms)
        return Condition(Total((*terms, (literal.bound, None))), literal.strict)
    terms = tuple((-Fraction(weight), column) for column, weight in literal.terms)
    down, up = map(Fraction, literal.offset)
    return Condition(Total((*terms, (-down, None))), not literal.strict, up - down)
