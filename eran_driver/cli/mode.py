"""What the modes share. Making one reads all its input; nothing is printed until it runs."""

import warnings
from abc import ABC, abstractmethod
from argparse import Namespace
from collections import Counter
from typing import get_args

from elina_ext.graph import Floats
from eran_driver.cli.inputs import Loaded
from eran_driver.cli.output import Output
from eran_driver.verify.result import Result, Verdict
from eran_driver.verify.schedule import Results
from eran_driver.verify.settings import Settings

_REGION_FLAGS = (
    "data subset from_test num_tests epsilon epsfile target quant_step certified_radius "
    "input_box output_constraints zonotope specnumber"
)


class Mode(ABC):
    loaded: Loaded
    settings: Settings
    total: int
    """The number of results to come."""
    noun: str
    """What one result is about."""

    def __init__(self, flags: Namespace, uses: str) -> None:
        self.flags = flags
        self.verdicts: Counter[Verdict] = Counter()
        """Of the results so far, the one being reported included."""
        self.notes: list[str] = []
        """Sentences for the summary."""
        unused = (name for name in _REGION_FLAGS.split() if name not in uses.split())
        if ignored := [f"--{name}" for name in unused if getattr(flags, name)]:
            warnings.warn(f"ignored in this mode: {', '.join(ignored)}", stacklevel=1)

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
    def close(self, output: Output) -> None:
        """Writes the last lines, whether or not the run was interrupted."""

    @abstractmethod
    def original(self, result: Result) -> Floats:
        """What a counterexample is shown beside."""
