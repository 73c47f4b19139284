"""The `eran` command: dispatch, and what each kind of failure does to the exit status."""

import contextlib
import gc
import io
import os
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module

from eran_driver.cli.supervisor import INTERRUPTED, supervised
from eran_driver.errors import InputError

_SUBCOMMANDS = {
    "verify": "eran_driver.cli.standard",
    "supports": "eran_driver.cli.supports",
    "bench": "eran_driver.bench.cli",
    "check": "eran_driver.cli.check",
    "train": "eran_driver.train.cli",
    "bootstrap": "eran_driver.bootstrap.cli",
    "elina-tree": "eran_driver.elina_tree",
}
_SUPERVISORS = ("bench",)
"""These do their work in other processes already."""
_OBJECTS_A_COLLECTION = 100_000
"""About what the imports make, none of it garbage. Python's own threshold is a few hundred."""
BAD_INPUT, PIPE_CLOSED = 2, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv` it is the whole process, and takes charge of its streams and signals."""
    started = time.monotonic()
    arguments = list(sys.argv[1:] if argv is None else argv)

    def work() -> int:
        return _guarded(lambda: _dispatch(arguments, started))

    if argv is not None:
        return work()
    _mend_streams()
    if arguments and arguments[0] in _SUPERVISORS:
        return work()
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    try:
        return supervised(work, lambda standing: _guarded(lambda: _conclude(standing)))
    finally:
        gc.freeze()  # Python would search every module for cycles as it exits.


def _mend_streams() -> None:
    """A closed stream discards, and one that cannot encode a character escapes it."""
    # The next file to be opened would take a closed stream's number, and get libraries' output.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    for number, name in enumerate(("stdout", "stderr"), 1):
        if getattr(sys, name) is None:
            setattr(sys, name, open(number, "w", closefd=False))  # noqa: SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _guarded(work: Callable[[], int]) -> int:
    try:
        try:
            return work()
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        status, message = INTERRUPTED, None
    except BrokenPipeError:
        status, message = PIPE_CLOSED, None
    except InputError as error:
        status, message = BAD_INPUT, str(error)
    except OSError as error:
        place = error.filename or "writing the output"
        status, message = BAD_INPUT, f"{place}: {error.strerror or error}"
    except MemoryError:
        status, message = (
            BAD_INPUT,
            "out of memory; use fewer threads (--numproc) or a smaller network",
        )
    if message is not None:
        with contextlib.suppress(OSError):
            print(f"eran: error: {message}", file=sys.stderr)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Python flushes again as it exits, and would complain a second time.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return status


def _conclude(standing: object) -> int:
    status: int = import_module("eran_driver.cli.overdue").conclude(standing)
    return status


def _dispatch(arguments: list[str], started: float) -> int:
    if not (arguments and arguments[0] in _SUBCOMMANDS):
        return _verify(arguments, started)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(
            f"eran: warning: {message}", file=sys.stderr
        )
        status: int = import_module(_SUBCOMMANDS[arguments[0]]).main(arguments[1:])
    return status


def _verify(arguments: list[str], started: float) -> int:
    # The driver does no large products in numpy, whose idle threads would only slow its import.
    if "numpy" not in sys.modules:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from eran_driver.cli import earlier
    from eran_driver.cli.flags import parser

    reader = parser()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            flags = reader.read(arguments)
        except InputError:
            with contextlib.suppress(InputError):
                earlier.clear(reader.glance(arguments))
            raise
    superseded = earlier.clear(vars(flags))
    if flags.netname is None:
        raise InputError("name a network with --netname. eran --help has examples.")

    from eran_driver.cli.run import Run

    Run(flags, reader.given, started, [str(warning.message) for warning in caught]).go(superseded)
    return 0
