"""Hands one query and its certificate to the checker."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from elina_ext.environment import default_environment
from eran_check import certificate
from eran_check.errors import Refused
from eran_check.graph import Network
from eran_driver.certify.scope import in_scope
from eran_driver.certify.statement import Statement


class Finding(NamedTuple):
    outcome: Literal["proved", "refuted", "refused", "without a certificate"]
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.outcome}: {self.reason}" if self.reason else self.outcome


def path_of(folder: str | os.PathLike[str], index: int) -> Path:
    return Path(folder, f"{index}.cert")


@default_environment()
def examine(
    network: Network, statement: Statement, folder: str | os.PathLike[str], index: int
) -> Finding:
    from eran_check import proof

    if not os.path.lexists(path := path_of(folder, index)):
        return Finding("without a certificate")
    try:
        read = certificate.read(path)
        with in_scope("this property"):
            proved = proof.check(network, statement(not isinstance(read, list)), read)
    except Refused as refusal:
        return Finding("refused", str(refusal))
    return Finding("proved") if proved else Finding("refuted", "the counterexample is confirmed")
