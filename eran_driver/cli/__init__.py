"""The `eran` command: dispatch, and what each kind of failure does to the exit status."""

import os
import sys
import time
from collections.abc import Sequence
from importlib import import_module

from eran_driver.errors import InputError

_SUBCOMMANDS = {
    "bench": "eran_driver.bench.cli",
    "train": "eran_driver.train.cli",
    "bootstrap": "eran_driver.bootstrap.cli",
    "elina-tree": "eran_driver.elina_tree",
}
BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    started = time.monotonic()
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        if arguments and arguments[0] in _SUBCOMMANDS:
            status: int = import_module(_SUBCOMMANDS[arguments[0]]).main(arguments[1:])
        else:
            status = _verify(arguments, started)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout again as it exits, and would complain a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename or 'writing the output'}: {error.strerror or error}"
    except MemoryError:
        message = "out of memory; use fewer threads (--numproc) or a smaller network"
    print(f"eran: error: {message}", file=sys.stderr)
    return BAD_INPUT


def _verify(arguments: list[str], started: float) -> int:
    # The driver does no large products in numpy, whose idle threads would only slow its import.
    if "numpy" not in sys.modules:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from eran_driver.cli.flags import parser

    flags = parser().parse_args(arguments)
    if flags.netname is None:
        raise InputError("name a network with --netname. eran --help has examples.")

    from eran_driver.cli.run import run

    run(flags, started)
    return 0
