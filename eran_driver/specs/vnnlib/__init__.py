"""VNN-LIB 1.0 and 2.0. A file describes a counterexample; the result is what rules one out."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from eran_driver.errors import InputError
from eran_driver.specs.files import read_property
from eran_driver.specs.form import Specification
from eran_driver.specs.vnnlib.cases import Cases
from eran_driver.specs.vnnlib.formulas import Formula, all_of, formula, plain_literal
from eran_driver.specs.vnnlib.header import Declaration, is_versioned, read_header
from eran_driver.specs.vnnlib.scope import Scope
from eran_driver.specs.vnnlib.syntax import COMMENT, Expression, commands, line_of, numbers, shown
from eran_driver.specs.vnnlib.wiring import Wiring, wired

__all__ = ["Query", "parse_query", "parse_vnnlib", "read_vnnlib"]

_WITHOUT_EFFECT = ("set-logic", "set-info", "set-option", "check-sat", "get-model", "exit")
_NAME = re.compile(r"([XY])_(0|[1-9][0-9]{0,8})")
_OUTPUT = re.compile(r"\(\s*+declare-(?:const|fun)\s++Y_(0|[1-9][0-9]{0,8})\b")
_SPACED = re.compile(r"\s[\[\],]|[\[,]\s")
_INDEXED = re.compile(r"(?<=\w)\s*+\[([^\[\]()]*+)\]")


@dataclass(frozen=True)
class Query:
    specification: Specification
    networks: Sequence[Declaration] = ()
    wiring: Wiring | None = None
    """A file of version 1.0 has neither."""


def read_vnnlib(path: str | Path) -> Specification:
    """If every case is proved, the file is `unsat`; if one is violated, `sat`."""
    return parse_vnnlib(read_property(path), str(path))


def parse_vnnlib(text: str, name: str = "<text>") -> Specification:
    """For a file that speaks only of the inputs and outputs of one network."""
    query = parse_query(text, name)
    if len(query.networks) > 1 or any(one.hidden for one in query.networks):
        raise InputError(f"{name}: several networks and hidden values are not supported here")
    return query.specification


def parse_query(text: str, name: str = "<text>", file_of: Callable[[str], Hashable] = str) -> Query:
    """`file_of` gives equal values for the names of networks that are the same model."""
    if not is_versioned(text):
        return Query(_classic(text, name))
    try:
        networks, end = read_header(text)
    except ValueError as error:
        raise InputError(f"{name}, {error}") from None
    text = _compact(re.sub(r"[^\r\n]+", " ", text[:end]) + text[end:])
    ties = commands(text, name, lambda _: None) if len(networks) > 1 else ()
    wiring = wired(networks, ties, lambda one: file_of(one.equal_to or one.name))
    float32 = networks[0].inputs[0].kind == "float32"
    scope = Scope(len(text), wiring.variables, wiring.inputs, wiring.outputs, float32)
    asserted = _asserted(text, name, scope, _refuse)
    return Query(_specification(asserted, name, scope), networks, wiring)


def _compact(text: str) -> str:
    """With each element of a tensor as one word, and every line where it was."""

    def word(found: re.Match[str]) -> str:
        indices = ",".join(map(str.strip, found[1].split(",")))
        return f"[{indices}]" + "".join(re.findall(r"\r\n?|\n", found[0]))

    text = COMMENT.sub("", text).replace(", ", ",")
    return _INDEXED.sub(word, text) if _SPACED.search(text) else text


def _refuse(command: list[Expression], scope: Scope) -> None:
    raise ValueError(
        f"{shown(command)} cannot stand here; after the networks, write (assert CONDITION)"
    )


def _classic(text: str, name: str) -> Specification:
    # Derived columns follow the outputs, which may be declared after the first assertion.
    text = COMMENT.sub("", text) if ";" in text else text
    outputs = len(set(_OUTPUT.findall(text)))
    scope = Scope(len(text), {}, 0, outputs, False)
    asserted = _asserted(text, name, scope, _declare)
    scope.inputs = sum(variable < 0 for variable in scope.variables.values())
    counts = scope.inputs, max(outputs, len(scope.variables) - scope.inputs)
    for letter, count in zip("XY", counts, strict=True):
        for missing in (f"{letter}_{index}" for index in range(max(count, 1))):
            if missing not in scope.variables:
                raise InputError(f"{name}: {missing} is not declared; number from 0, with no gap")
    return _specification(asserted, name, scope)


def _declare(command: list[Expression], scope: Scope) -> None:
    match command:
        case ["declare-const", name, sort] | ["declare-fun", name, [], sort]:
            parts = _NAME.fullmatch(name) if isinstance(name, str) else None
            if parts is None:
                raise ValueError(
                    f"cannot declare {shown(name)}; variables are X_0, X_1, ..., Y_0, ..."
                )
            if sort != "Real":
                raise ValueError(f"the sort {shown(sort)} is not supported; declare {name} as Real")
            scope.variables[parts[0]] = ~int(parts[2]) if parts[1] == "X" else int(parts[2])
        case _:
            raise ValueError(
                f"{shown(command)} is not a command of VNN-LIB 1.0 in this form; "
                "write (declare-const NAME Real) or (assert CONDITION)"
            )


def _asserted(
    text: str, name: str, scope: Scope, other: Callable[[list[Expression], Scope], None]
) -> list[Formula]:
    """`other` takes the commands that are no assertion."""
    plain = numbers()
    asserted = [Formula(plain)]
    for place, command in enumerate(commands(text, name, lambda leaf: _literal(leaf, scope))):
        try:
            match command:
                case ["assert", condition]:
                    if (literal := plain_literal(condition, scope)) is not None:
                        plain.append(literal)
                    else:
                        asserted.append(formula(condition, scope))
                case [head, *_] if head in _WITHOUT_EFFECT:
                    pass
                case _:
                    other(command, scope)
        except ValueError as error:
            raise InputError(f"{name}, line {line_of(text, place)}: {error}") from None
    return asserted


def _specification(asserted: list[Formula], name: str, scope: Scope) -> Specification:
    try:
        cases = Cases(all_of(asserted, scope), scope)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    more = list(scope.derived), cases.gaps, scope.float32
    return Specification(scope.inputs, scope.outputs, cases, *more)


def _literal(comparison: Expression, scope: Scope) -> int | None:
    """The number of the one literal that says the same, if there is one."""
    if (literal := plain_literal(comparison, scope)) is not None:
        return literal
    meaning = formula(comparison, scope)
    return (
        meaning.common[0]
        if len(meaning.common) == 1 and meaning.alternatives == [numbers()]
        else None
    )
