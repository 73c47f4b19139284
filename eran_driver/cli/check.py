"""`eran check DIR`: confirms the certificates of a query that is stated by its own flags."""

import os
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from eran_driver.cli.flags import parser
from eran_driver.errors import InputError

if TYPE_CHECKING:
    from eran_driver.certify.checking import Finding

_DESCRIPTION = """\
Confirms, in exact arithmetic, the certificates that --certificate DIR wrote.
Give the flags of the query again; those that only say how to search, or what to
write, have no effect. Exit status: 0 if every query is proved, 1 if not, 2 for
bad input."""


def main(arguments: Sequence[str]) -> int:
    reader = parser()
    reader.prog, reader.usage = "eran check", "eran check DIR --netname FILE [the query's flags]"
    reader.description, reader.epilog = _DESCRIPTION, None
    reader.add_argument("folder", metavar="DIR", help="the folder of certificates")
    flags, started = reader.read(arguments), time.monotonic()
    if flags.netname is None:
        raise InputError("name the network with --netname")
    if not os.path.isdir(flags.folder):
        raise InputError(f"{flags.folder} is no folder; name the one given to --certificate")
    flags.certificate = None

    counts = Counter(finding.outcome for finding in _findings(flags))
    total, tally = counts.total(), ", ".join(f"{n} {what}" for what, n in counts.most_common())
    seconds = time.monotonic() - started
    print(
        f"Checked {total} quer{'y' if total == 1 else 'ies'} in {seconds:.2f} s: {tally or 'none'}."
    )
    return 0 if 0 < counts["proved"] == total else 1


def _findings(flags: Namespace) -> "list[Finding]":
    from eran_driver.certify.checking import examine
    from eran_driver.certify.statement import of_vnnlib, refuse_conditions
    from eran_driver.certify.subject import read_network
    from eran_driver.cli import certificates, run
    from eran_driver.samples.lookup import resolve_network
    from eran_driver.verify.prepare import IDENTITY

    certificates.refuse_flags(flags)
    path, found = resolve_network(flags.netname), []
    if flags.vnn_lib_spec is not None and flags.mean is None and flags.std is None:
        network, noun = read_network(path, None, IDENTITY), "specification"
        queries = [(0, of_vnnlib(flags.vnn_lib_spec))]
    else:
        mode = run.choose(flags, time.monotonic())
        network, noun = read_network(path, mode.loaded.plain, mode.loaded.normalisation), mode.noun
        stated = certificates.statements(mode)
        queries = [(index, stated(index)) for index in range(mode.first, mode.first + mode.total)]
    for _, statement in queries[:1]:
        refuse_conditions(network, statement(False))
    for index, statement in queries:
        found.append(examine(network, statement, flags.folder, index))
        if not flags.quiet or found[-1].outcome == "refused":
            print(f"{noun} {index}: {found[-1]}", flush=True)
    return found
