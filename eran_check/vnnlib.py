"""Reads a VNN-LIB 1.0 file whose assertions bound single inputs and linear sums of outputs."""

import gzip
import itertools
import math
import os
import re
import zlib
from fractions import Fraction
from typing import Any

from eran_check.errors import Unsupported
from eran_check.query import Case, Condition, Violation

_MOST_BYTES, _MOST_ATOMS = 1 << 28, 1 << 24
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_VARIABLE = re.compile(r"[XY]_(0|[1-9]\d{0,8})", re.ASCII)
_INWARD = Fraction(1, 1 << 80)
"""How far within an open end a counterexample is placed."""

_Sum = dict[str, Fraction]
"""The factor of each variable, and under "" the constant."""
_Atom = tuple[_Sum, bool]
"""The sum is at least 0, or above 0 if the flag is set."""


def read(path: str | os.PathLike[str]) -> list[Case]:
    """One case for each different box, in the order in which the expanded formula has them."""
    try:
        with (gzip.open if os.fspath(path).lower().endswith(".gz") else open)(path, "rb") as file:
            if len(data := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
                raise Unsupported("it is too long")
        return _cases(_parse(data.decode("utf-8-sig")))
    except (Unsupported, OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise Unsupported(f"{path}: {error}") from None


def _parse(text: str) -> list[Any]:
    stack: list[list[Any]] = [[]]
    for token in re.findall(r"[()]|[^\s()]+", re.sub(r";[^\r\n]*", "", text)):
        if token == "(":
            stack.append([])
        elif token != ")":
            stack[-1].append(token)
        elif len(stack) > 1 and stack[-1]:
            stack[-2].append(stack.pop())
        else:
            raise Unsupported("a bracket closes nothing")
    if len(stack) > 1:
        raise Unsupported("a bracket is left open")
    return stack[0]


def _cases(commands: list[Any]) -> list[Case]:
    declared, assertions, asked = set(), [], False
    for command in commands:
        match command:
            case ["declare-const", str(name), "Real"] if _VARIABLE.fullmatch(name):
                declared.add(name)
            case ["assert", formula]:
                if asked:
                    raise Unsupported("an assertion follows check-sat or exit")
                assertions.append(formula)
            case ["check-sat"] | ["exit"]:
                asked = True
            case ["set-logic", _] | ["get-model"]:
                pass
            case _:
                raise Unsupported(f"{command!s:.60} is outside the checker's scope")
    inputs = [f"X_{at}" for at in range(sum(name[0] == "X" for name in declared))]
    if not declared.issuperset(inputs):
        raise Unsupported("the inputs are not numbered from 0 without a gap")

    found: dict[Any, list[Violation]] = {}
    for atoms in _alternatives(["and", *assertions], declared):
        # Of two ends with one value, the open one is the tighter.
        ends: dict[tuple[str, bool], tuple[Fraction, bool]] = {}
        conditions = []
        for terms, strict in atoms:
            names, constant = [name for name in terms if name], terms.get("", Fraction(0))
            if all(name[0] == "Y" for name in names):
                weights = {int(name[2:]): terms[name] for name in names}
                conditions.append(Condition(weights, constant, strict))
            elif len(names) == 1:
                side, end = (
                    (names[0], terms[names[0]] > 0),
                    (-constant / abs(terms[names[0]]), strict),
                )
                ends[side] = max(ends.get(side, end), end)
            else:
                raise Unsupported("a condition joins an input with another variable")
        if len(ends) < 2 * len(inputs):
            raise Unsupported("an input is not bounded on both sides")
        box = tuple((ends[name, True], ends[name, False]) for name in inputs)
        if all(low < -high or (low == -high and not (a or b)) for (low, a), (high, b) in box):
            found.setdefault(box, []).append(conditions or [Condition({})])
    return [
        Case(_ends(box, Fraction(0)), _ends(box, _INWARD), violations)
        for box, violations in found.items()
    ]


def _ends(box: Any, inward: Fraction) -> tuple[list[Fraction], list[Fraction]]:
    lower = [end + inward if is_open else end for (end, is_open), _ in box]
    return lower, [-end - inward if is_open else -end for _, (end, is_open) in box]


def _alternatives(formula: Any, declared: set[str]) -> list[list[_Atom]]:
    """The formula as an "or" of "and"s."""
    match formula:
        case ["or", *parts]:
            return [one for part in parts for one in _alternatives(part, declared)]
        case ["and", *parts]:
            each = [_alternatives(part, declared) for part in parts]
            length = sum(max(map(len, part), default=0) for part in each)
            if math.prod(map(len, each)) * (length + 1) > _MOST_ATOMS:
                raise Unsupported("the formula expands too far")
            return [list(itertools.chain(*choice)) for choice in itertools.product(*each)]
        case [">=" | ">" as sign, high, low] | ["<=" | "<" as sign, low, high]:
            return [[(_sum(["-", high, low], declared), len(sign) == 1)]]
        case ["=", left, right]:
            return _alternatives(["and", ["<=", left, right], [">=", left, right]], declared)
    raise Unsupported(f"{formula!s:.60} is outside the checker's scope")


def _sum(term: Any, declared: set[str]) -> _Sum:
    match term:
        case str() if term in declared:
            return {term: Fraction(1)}
        case str() if _NUMBER.fullmatch(term):
            return {"": Fraction(term)}
        case ["-", only]:
            return _sum(["-", "0", only], declared)
        case ["+" | "-" as sign, first, *rest]:
            total = _sum(first, declared)
            for name, factor in (item for part in rest for item in _sum(part, declared).items()):
                total[name] = total.get(name, 0) + (factor if sign == "+" else -factor)
            return {name: factor for name, factor in total.items() if factor}
        case ["*", left, right]:
            scale, other = sorted((_sum(left, declared), _sum(right, declared)), key=any)
            if not any(scale):
                return {name: scale.get("", 0) * factor for name, factor in other.items()}
    raise Unsupported(f"{term!s:.60} is outside the checker's scope")
