"""A task is the unit that is sent to a worker, written to the journal, and lost in a crash."""

from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

from eran_driver.bench.sources import Source, value_hash

# A query's verdict is stored as one letter.
VERIFIED, UNSAFE, UNKNOWN, MISCLASSIFIED, TIMEOUT, ERROR = "VU?MTE"
VERDICTS = {
    VERIFIED: "verified",
    UNSAFE: "unsafe",
    UNKNOWN: "unknown",
    MISCLASSIFIED: "misclassified",
    TIMEOUT: "timeout",
    ERROR: "error",
}
LETTERS = {name: letter for letter, name in VERDICTS.items()}
ATTACK = "attack"
"""The domain of the cases that give a sweep its ceiling."""

Labels = dict[str, str | float]
"""The name of a case, such as {"network": "elu", "method": "deeppoly", "radius": 0.01}."""


@dataclass(frozen=True)
class Answer:
    """What a job found for one case."""

    verdicts: str
    seconds: float
    figures: dict[str, float] = field(default_factory=dict)
    note: str = ""
    machine: str = ""


@dataclass(frozen=True)
class Case:
    """What a task answers: `size` queries, numbered from `first`."""

    labels: Labels
    question: str
    """A hash of the network and the properties: verdicts on one question must agree."""
    first: int = 0
    size: int = 1
    expected: str = ""


@dataclass(frozen=True)
class Task:
    job: str
    """A module of `jobs`, which gives one answer for each case."""
    settings: dict[str, Any]
    sources: dict[str, Source]
    cases: list[Case]
    limit: float
    """Seconds after which its worker is killed."""
    shares_worker: bool = True
    """False where the worker's memory would spoil a later task's measurement."""

    def key(self, software: dict[str, str]) -> str:
        """A hash of everything on which the answers depend."""
        hashes = {role: source.hashes for role, source in self.sources.items()}
        return value_hash([self.job, self.settings, hashes, self.limit, software])

    @property
    def lacks_files(self) -> bool:
        """Whether the folder that is to keep its certificates is not there."""
        return "certificate" in self.settings and not Path(self.settings["certificate"]).is_dir()

    def failed(self, verdict: str, seconds: float, note: str) -> list[Answer]:
        share = seconds / len(self.cases)
        return [Answer(verdict * case.size, share, note=note) for case in self.cases]


@dataclass(frozen=True)
class Demand:
    """How much the gate asks of the cases that have these labels, taken together.

    A whole number counts queries, and a fraction is a share of them.
    """

    labels: Labels
    min_verified: int | Fraction | None = None
    max_drop: int | Fraction | None = None
    """If set, the count may fall so far below the baseline's, whichever proofs are lost."""


@dataclass(frozen=True)
class Plan:
    tasks: list[Task]
    side_by_side: bool = False
    """Whether tasks may share a machine, which they may not where time is what is measured."""
    reusable: bool = True
    skipped: list[str] = field(default_factory=list)
    """What was left out, and why."""
    demands: list[Demand] = field(default_factory=list)


@dataclass(frozen=True)
class Choices:
    """What the command line changes in a config."""

    only: list[str]
    timeout: float | None
    threads: int
    certificates: Path | None = None
    """Where to keep them."""


def title(labels: Labels) -> str:
    return " ".join(str(value) for value in labels.values() if value != "")
