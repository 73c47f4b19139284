"""What `--certificate` and `eran check` share: which queries are in scope, and what each claims."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

from eran_driver.certify.statement import Statement, of_question, of_vnnlib
from eran_driver.cli.mode import Mode
from eran_driver.errors import InputError
from eran_driver.verify.result import Result

_OUT_OF_SCOPE = (
    *("certified_radius", "quant_step", "tolerance", "zonotope"),
    *("geometric", "spatial", "transform", "input_shape", "output_name"),
)
_MODES = ("Robustness", "Boxes")
"""By their own names: a mode that is derived from one asks something else."""


def refuse_flags(flags: Namespace) -> None:
    for name in _OUT_OF_SCOPE:
        if (value := getattr(flags, name, None)) is not None and value is not False:
            raise InputError(f"certificates do not cover --{name}")
    if flags.arithmetic != "real":
        raise InputError("certificates cover real arithmetic only; drop --arithmetic float32")


def statements(mode: Mode) -> Callable[[int], Statement]:
    """For the index of each result."""
    if mode.flags.vnn_lib_spec is not None:
        whole = of_vnnlib(mode.flags.vnn_lib_spec)
        return lambda _: whole
    if type(mode).__name__ not in _MODES:
        raise InputError("a certificate needs a property: add --output_constraints")
    return lambda index: of_question(partial(mode.question, index))


def certifier(mode: Mode) -> Callable[[Result], Result]:
    """What writes the certificate of each result, and says what became of the result."""
    from eran_driver.certify.writer import Writer

    stated, subject, folder = statements(mode), mode.loaded.subject, mode.flags.certificate
    if subject is None:
        raise InputError("certificates do not cover this query")
    writer = Writer(subject, folder, mode.settings, stated(mode.first) if mode.total else None)
    mode.notes.append(f"The certificates are in {folder}; eran check confirms them.")
    return lambda result: writer.certify(result, stated(result.index))
