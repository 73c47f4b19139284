"""What changes in a plan whose proofs are to have certificates."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from eran_driver.bench.sources import Source
from eran_driver.bench.tasks import Task
from eran_driver.errors import InputError

_BUDGETS = 3
"""A query has one for its verdict, one for its certificate and one for the check."""


def refuse(settings: Mapping[str, Any], sources: Mapping[str, Source]) -> None:
    """Whatever the checker does not cover, before any task starts."""
    from eran_driver.certify import scope, statement, subject
    from eran_driver.verify.prepare import IDENTITY

    scope.refuse_options(settings)
    if spec := sources.get("vnn_lib_spec"):
        scope.refuse_version(spec.path)
    if "netname" not in sources:
        raise InputError("certificates do not cover a query on several networks")
    network = subject.read_network(sources["netname"].path, None, IDENTITY)
    if spec:
        statement.refuse_conditions(network, statement.of_vnnlib(spec.path)(False))


def added(task: Task, kept_in: Path | None) -> Task:
    """The certificates of a case are kept in nested folders, one for each of its labels."""
    settings = task.settings | {"certificates": True}
    if kept_in is not None:
        names = (quote(str(label), safe="") for label in task.cases[0].labels.values())
        settings["certificate"] = str(kept_in.joinpath(*(re.sub(r"^\.", "%2E", n) for n in names)))
    return replace(task, settings=settings, limit=_BUDGETS * task.limit)
