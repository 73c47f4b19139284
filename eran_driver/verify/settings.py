"""How hard to try, and which guarantee to give."""

import os
from dataclasses import dataclass
from typing import Literal, get_args

from eran_driver.errors import InputError

Domain = Literal[
    "deeppoly",
    "deepzono",
    "refinepoly",
    "refinezono",
    "gpupoly",
    "refinegpupoly",
    "interval",
    "crown_ibp",
    "auto",
]
Relaxation = Literal["tight", "min_slope"]
Arithmetic = Literal["real", "float32"]

SEARCH_SECONDS = 100.0
"""The budget of a query that searches, if no timeout is set."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field means what the flag of its name does."""

    domain: Domain = "deeppoly"
    elu_relaxation: Relaxation = "tight"
    use_default_heuristic: bool = True
    arithmetic: Arithmetic = "real"
    attack: bool = False
    complete: bool = False
    timeout: float | None = None
    """Seconds for one query. None is 100 with `complete` or a refine domain, else no limit."""
    threads: int | None = None
    """None is one for each CPU."""
    seed: int = 0

    def __post_init__(self) -> None:
        kinds = {"domain": Domain, "elu_relaxation": Relaxation, "arithmetic": Arithmetic}
        for name, kind in kinds.items():
            if getattr(self, name) not in get_args(kind):
                choices = ", ".join(get_args(kind))
                raise InputError(f"{name} is {getattr(self, name)!r}; choose one of {choices}")
        for name, least in (("timeout", 0), ("threads", 1), ("seed", 0)):
            value = getattr(self, name)
            if value is not None and not value >= least:
                raise InputError(f"{name} is {value}, but must be {least} or more")


def searches(settings: Settings) -> bool:
    """Whether a query that one pass leaves open goes on to the engine's search."""
    return settings.complete or settings.domain.startswith("refine")


def budget(settings: Settings) -> float:
    """The seconds that one query may take."""
    if settings.timeout is not None:
        return settings.timeout
    return SEARCH_SECONDS if searches(settings) else float("inf")


def cpu_count() -> int:
    """The CPUs that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(settings: Settings) -> int:
    """The threads to use: never more than there are CPUs to run them."""
    usable = cpu_count()
    return min(settings.threads or usable, usable)
