"""VNN-LIB 1.0. A file describes a counterexample; the result is what to prove against it."""

from pathlib import Path

from eran_driver.errors import InputError
from eran_driver.specs.files import read_property
from eran_driver.specs.form import Specification
from eran_driver.specs.vnnlib.cases import Cases
from eran_driver.specs.vnnlib.formulas import Formula, all_of, formula, plain_literal
from eran_driver.specs.vnnlib.scope import Scope
from eran_driver.specs.vnnlib.syntax import Expression, commands, line_of, numbers, shown

__all__ = ["parse_vnnlib", "read_vnnlib"]

_WITHOUT_EFFECT = ("set-logic", "set-info", "set-option", "check-sat", "get-model", "exit")


def read_vnnlib(path: str | Path) -> Specification:
    """If every case is proved, the file is `unsat`; if one is violated, `sat`."""
    return parse_vnnlib(read_property(path), str(path))


def parse_vnnlib(text: str, name: str = "<text>") -> Specification:
    scope = Scope(len(text))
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
                case ["declare-const", variable, sort] | ["declare-fun", variable, [], sort]:
                    scope.declare(variable, sort)
                case [head, *_] if head in _WITHOUT_EFFECT:
                    pass
                case _:
                    raise ValueError(
                        f"{shown(command)} is not a command of VNN-LIB 1.0 in this form; "
                        "write (declare-const NAME Real) or (assert CONDITION)"
                    )
        except ValueError as error:
            raise InputError(f"{name}, line {line_of(text, place)}: {error}") from None

    try:
        for letter, declared in (("X", scope.inputs), ("Y", scope.outputs)):
            for index in range(max(len(declared), 1)):
                if f"{letter}_{index}" not in declared:
                    raise ValueError(
                        f"{letter}_{index} is not declared; number from 0, with no gap"
                    )
        cases = Cases(all_of(asserted, scope), scope)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    return Specification(len(scope.inputs), len(scope.outputs), cases)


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
