"""VNN-COMP's results file."""

from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from eran_driver.errors import InputError

Result = Literal["unsat", "sat", "unknown", "timeout"]


def write_results(
    path: str | Path,
    result: Result,
    inputs: ArrayLike | None = None,
    outputs: ArrayLike | None = None,
) -> None:
    """The result on one line and, after `sat`, the counterexample and the outputs there."""
    text = f"{result}\n"
    if result == "sat":
        if inputs is None or outputs is None:
            raise ValueError("sat needs its assignment")
        pairs = [
            f"({letter}_{index} {np.format_float_positional(value, trim='0')})"
            for letter, values in (("X", inputs), ("Y", outputs))
            for index, value in enumerate(np.asarray(values, dtype=np.float64).ravel())
        ]
        text += "(" + "\n ".join(pairs) + ")\n"
    try:
        Path(path).write_text(text, encoding="ascii")
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}); check the path") from None
