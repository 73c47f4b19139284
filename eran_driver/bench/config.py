"""From a benchmark's config to its plan. The key `kind` says which planner reads the rest."""

from collections.abc import Callable, Mapping
from pathlib import Path

from eran_driver.bench.tasks import Choices, Plan
from eran_driver.plumbing.config import Table, one_of, read_config, text

VERSION = 1
Planner = Callable[[Table, Choices], Plan]


def read_plan(
    file: Path, locations: Mapping[str, Path], planners: Mapping[str, Planner], choices: Choices
) -> tuple[str, str, Plan]:
    """The kind, the title and the plan."""
    config = read_config(file, locations, version=VERSION)
    kind = config.get("kind", one_of(planners), "sweep")
    title = config.get("title", text, file.stem)
    return kind, title, planners[kind](config, choices)
