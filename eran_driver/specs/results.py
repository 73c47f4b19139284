"""VNN-COMP's results file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eran_driver.plumbing.writing import write_text
from eran_driver.specs.witness import shortest

Result = Literal["unsat", "sat", "unknown", "timeout"]
Values = ArrayLike | Sequence[str]
"""Numbers, or decimals that are already spelt."""


class Tensor(NamedTuple):
    """A variable of VNN-LIB 2.0, with its values as decimals in row-major order."""

    name: str
    kind: str
    shape: tuple[int, ...]
    words: Sequence[str]

    def text(self) -> str:
        heading = f"{self.name} {self.kind} [{','.join(map(str, self.shape))}]"
        return "\n".join([heading, *self.words, ""])


def results_text(
    result: Result, inputs: Values | None = None, outputs: Values | None = None
) -> str:
    """The result on one line and, after `sat`, the counterexample and the outputs there."""
    if result != "sat":
        return f"{result}\n"
    if inputs is None or outputs is None:
        raise ValueError("sat needs its assignment")
    pairs = [
        f"({letter}_{index} {value if isinstance(value, str) else shortest(float(value))})"
        for letter, values in (("X", inputs), ("Y", outputs))
        for index, value in enumerate(np.asarray(values, dtype=object).ravel())
    ]
    return "sat\n(" + "\n ".join(pairs) + ")\n"


def write_results(
    path: str | Path, result: Result, inputs: Values | None = None, outputs: Values | None = None
) -> None:
    write_text(path, results_text(result, inputs, outputs))
