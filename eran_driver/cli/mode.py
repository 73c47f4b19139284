"""What the modes share. Making one reads all its input; nothing is printed until it runs."""

import math
import time
from abc import ABC, abstractmethod
from argparse import Namespace
from collections import Counter
from typing import get_args

from elina_ext.graph import Floats
from eran_driver.cli.inputs import Loaded
from eran_driver.cli.output import Output
from eran_driver.errors import InputError
from eran_driver.specs.form import Ball, Box, Property
from eran_driver.verify.result import Result, Verdict
from eran_driver.verify.schedule import Results
from eran_driver.verify.settings import Settings, budget

SEARCH_FLAGS = "attack complete seed save_counterexamples draw_counterexamples"


class Mode(ABC):
    loaded: Loaded
    settings: Settings
    total: int
    """The number of results to come."""
    first = 0
    """The index of the first."""
    noun: str
    """What one result is about."""

    def __init__(self, flags: Namespace, uses: str) -> None:
        """`uses` names those that it reads, of the flags that not every mode does."""
        self.flags, self.uses = flags, uses
        self.verdicts: Counter[Verdict] = Counter()
        """Of the results so far, the one being reported included."""
        self.notes: list[str] = []
        """Sentences for the summary."""

    def tally(self) -> str:
        """The results so far, for the progress bar and the summary."""
        counts = ((self.verdicts[kind], kind) for kind in get_args(Verdict))
        return ", ".join(f"{count} {kind}" for count, kind in counts if count)

    def opening(self) -> list[str]:
        """The lines between the header and the first result."""
        return []

    @abstractmethod
    def results(self) -> Results: ...

    @abstractmethod
    def report(self, result: Result, output: Output) -> None:
        """Writes ERAN's lines for one result."""

    @abstractmethod
    def last_line(self, *, overdue: bool = False) -> str | None:
        """The closing line on the results so far. If `overdue`, the others have timed out."""

    def store(self) -> None:  # noqa: B027
        """Writes the results file, if the mode has one."""

    def close(self, output: Output) -> None:
        """Writes the last lines, whether or not the run was interrupted."""
        if (line := self.last_line()) is not None:
            output.closing(line)

    def deadline(self) -> float:
        """By when the queries that are left have used up their budgets, if they start now."""
        left = self.total - self.verdicts.total()
        return time.monotonic() + left * budget(self.settings) if left else math.inf

    def overdue_answer(self) -> str | None:
        """The text of the results file, if the queries that are left time out."""
        return None

    def caption(self, result: Result) -> str | None:
        """What made a counterexample of the original, if that can be put in words."""
        return None

    def question(self, index: int) -> tuple[Box | Ball, Property]:
        """What a certificate must prove of one result."""
        raise InputError("certificates do not cover this kind of query")

    def reach(self) -> float:
        """A bound on the size of any input in any region, if one is at hand."""
        return math.inf

    @abstractmethod
    def original(self, result: Result) -> Floats:
        """What a counterexample is shown beside."""
