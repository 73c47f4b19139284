"""Runs upstream ERAN, from its own checkout and under its own interpreter."""

import os
import re
import tempfile
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from eran_driver.bench.commands import Usage, measure
from eran_driver.bench.jobs.flags import as_flags
from eran_driver.bench.sources import Source


def run(
    settings: dict[str, Any], network: Source, count: int, program: Sequence[str | Path]
) -> tuple[int, Usage]:
    """How many of its first `count` test images it proves, and what that takes."""
    checkout = Path(settings["eran"])
    shared = {name: settings[name] for name in ("dataset", "domain")}
    shared["epsilon"] = float(Fraction(settings["epsilon"]))  # ERAN reads no fractions.
    flags = as_flags(shared | {"num_tests": count}, {"netname": network})
    # ELINA's libraries find one another only through this variable, unless they are installed.
    folders = sorted({str(library.parent) for library in checkout.glob("ELINA/*/*.so")})
    search = os.pathsep.join(filter(None, [*folders, os.environ.get("LD_LIBRARY_PATH")]))
    command = ["env", f"LD_LIBRARY_PATH={search}", settings["eran_python"], *program, *flags]
    with tempfile.NamedTemporaryFile("r") as output:
        used = measure(command, checkout / "tf_verify", Path(output.name))
        last = re.search(r"^analysis precision +(\d+) /", output.read(), re.MULTILINE)
    if last is None:
        raise ChildProcessError(f"the ERAN in {checkout} ended without its count of proofs")
    return int(last[1]), used
