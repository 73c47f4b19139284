"""`eran supports`: the capabilities that the VNN-LIB 2.0 standard lets a tool ask about."""

from collections.abc import Callable, Sequence

from eran_driver.plumbing.arguments import Parser


def _opsets() -> list[str]:
    from eran_driver.loaders.onnx.opsets import NEWEST

    return ["1", str(NEWEST)]


def _operators() -> list[str]:
    from onnx import defs

    from eran_driver.loaders.onnx import ml
    from eran_driver.loaders.onnx.walk import OPERATORS

    return sorted([*filter(defs.has, OPERATORS), *ml.TABLE])


_ANSWERS: dict[str, str | Callable[[], Sequence[str]]] = {
    "onnx-opset-versions": _opsets,
    "onnx-element-types": "float32 real",
    "onnx-operators": _operators,
    "vnnlib-versions": "2.0 2.0",
    "hidden-node-theories": "NH H",
    "multiple-input-output-theories": "SIO MIO",
    "multiple-network-theories": "SNET MENET MINET MNET",
    "multiple-node-comparison-theories": "SNC MNC",
    "arithmetic-complexity-theories": "BND OUTC LIN POLY",
    "optimised-disjunctive-reasoning": "true",
    "serialise-assignments": "true",
}
_EXAMPLES = {"multiple-input-output-theories": ["--multiple-inputs-output-theories"]}
"""Where the standard's example spells a flag otherwise than its heading does."""


def main(arguments: list[str]) -> int:
    parser = Parser(
        releases=(),
        prog="eran supports",
        description="Answer one capability query of VNN-LIB 2.0, with a value on each line.",
    )
    group = parser.add_mutually_exclusive_group(required=True)
    for name, answer in _ANSWERS.items():
        flags = [f"--{name}", *_EXAMPLES.get(name, ())]
        group.add_argument(*flags, dest="answer", action="store_const", const=answer)
    answer = parser.read(arguments).answer
    print(*(answer.split() if isinstance(answer, str) else answer()), sep="\n")
    return 0
