"""What `--certificate` and `eran check` share: which queries are in scope, and what each claims."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

from eran_driver.certify.scope import refuse_options, refuse_version
from eran_driver.certify.statement import Statement, of_question, of_vnnlib
from eran_driver.cli.mode import Mode
from eran_driver.errors import InputError
from eran_driver.verify.result import Result

_OF_SAMPLES = ("data", "epsilon", "epsfile", "lp_norm", "feature_radii", "threshold", "target")
_OVERRULED = {
    "vnn_lib_spec": (*_OF_SAMPLES, "input_box", "output_constraints"),
    "input_box": _OF_SAMPLES,
    "specnumber": _OF_SAMPLES,
}
"""Flags that would be ignored, so that a certificate would seem to say more than it does."""
_MODES = ("Robustness", "Boxes")
"""By their own names: a mode that is derived from one asks something else."""


def refuse_flags(flags: Namespace) -> None:
    refuse_options(vars(flags), "--")
    given = {name for name, value in vars(flags).items() if value not in (None, "inf")}
    given -= {"epsilon"} if not flags.epsilon else set()
    region = next((name for name in _OVERRULED if name in given), None)
    for name in _OVERRULED[region] if region else ("output_constraints",):
        if name in given:
            beside = f"--{region}" if region else "samples"
            raise InputError(f"--{name} has no effect beside {beside}, nor on a certificate")
    if flags.vnn_lib_spec is not None:
        refuse_version(flags.vnn_lib_spec)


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
    assert subject is not None
    first = stated(mode.first) if mode.total else None
    writer = Writer(subject, folder, mode.settings, first, mode.reach())
    mode.notes.append(f"The certificates are in {folder}; eran check confirms them.")
    return lambda result: writer.certify(result, stated(result.index))
