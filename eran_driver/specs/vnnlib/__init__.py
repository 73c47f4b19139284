"""VNN-LIB 1.0. A file describes a counterexample; the result is what to prove against it."""

from pathlib import Path

from eran_driver.errors import InputError
from eran_driver.specs.files import read_property
from eran_driver.specs.form import Specification
from eran_driver.specs.vnnlib.cases import cases_of
from eran_driver.specs.vnnlib.formulas import Formula, Literal, all_of, formula, plain_bound
from eran_driver.specs.vnnlib.syntax import commands, line_of, shown
from eran_driver.specs.vnnlib.terms import Scope

__all__ = ["parse_vnnlib", "read_vnnlib"]

_WITHOUT_EFFECT = ("set-logic", "set-info", "set-option", "check-sat", "get-model", "exit")


def read_vnnlib(path: str | Path) -> Specification:
    """If every case is proved, the file is `unsat`; if one is violated, `sat`."""
    return parse_vnnlib(read_property(path), str(path))


def parse_vnnlib(text: str, name: str = "<text>") -> Specification:
    scope = Scope()
    bounds: list[Literal] = []
    asserted = [Formula(bounds, [[]])]
    for place, command in enumerate(commands(text, name)):
        try:
            match command:
                case ["assert", ["<=" | ">=" as order, left, right]] if bound := plain_bound(
                    left, right, order == ">=", False, scope
                ):
                    bounds.append(bound)
                case ["assert", condition]:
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
        cases = cases_of(all_of(asserted, scope), scope)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    return Specification(len(scope.inputs), len(scope.outputs), cases)
