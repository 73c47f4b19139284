"""A sweep: every network at every radius, with every domain and relaxation."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from eran_driver.bench.plans import common
from eran_driver.bench.sources import Source
from eran_driver.bench.tasks import ATTACK, Case, Choices, Labels, Plan, Task
from eran_driver.plumbing import config as takes
from eran_driver.plumbing.config import Table

MOST_RADII = 1000
MOST_TASKS = 100_000
QUICK_BATCH, SLOW_BATCH = 100, 10
"""Samples in a task, for one pass and for a search."""


def _radii(config: Table) -> list[float]:
    if not config.holds_table("radii"):
        radii = sorted(set(config.get("radii", takes.many(takes.radius))))
    else:
        steps = config.table("radii")
        checks = {"from": takes.radius, "to": takes.radius, "step": takes.positive}
        # In decimal, three steps of 0.005 are 0.015.
        start, end, step = (Fraction(repr(steps.get(*item))) for item in checks.items())
        if end < start:
            raise steps.error("to", "is below radii.from; swap them")
        count = min((end - start) // step, MOST_RADII) + 1
        radii = sorted({float(start + n * step) for n in range(count)})
    if len(radii) > MOST_RADII:
        raise config.error("radii", f"is past the limit of {MOST_RADII}; take fewer")
    return radii


@dataclass(frozen=True)
class _Network:
    entry: Table
    path: str
    methods: list[tuple[str, str]]
    settings: dict[str, Any]


def _networks(config: Table) -> Iterator[tuple[str, _Network]]:
    """An entry's own keys override the config's."""

    def inherited(table: Table) -> dict[str, Any]:
        domains, lines = map(takes.one_of, (common.DOMAINS, common.RELAXATIONS))
        methods = table.given(domains=takes.many(domains), relaxations=takes.many(lines))
        return methods | common.normalisation(table)

    defaults = {"domains": ["deeppoly"], "relaxations": ["tight"]} | inherited(config)
    for entry in config.tables("networks", "path"):
        path, settings = entry.get("path", takes.text), defaults | inherited(entry)
        methods = itertools.product(settings.pop("domains"), settings.pop("relaxations"))
        name = entry.get("name", takes.text, Path(path.removesuffix(".gz")).stem)
        yield name, _Network(entry, path, list(dict.fromkeys(methods)), settings)


@dataclass(frozen=True)
class _Sweep:
    """What all of one network's tasks share."""

    name: str
    sources: dict[str, Source]
    settings: dict[str, Any]
    rows: range
    grace: float

    def tasks(
        self, domain: str, relaxation: str, radii: list[float], own: dict[str, Any]
    ) -> Iterator[Task]:
        """The attack takes all radii at once, and a domain takes one."""
        settings = self.settings | own
        slow = domain.startswith("refine") or own.get("complete")
        labels: Labels = {"network": self.name, "domain": domain, "relaxation": relaxation}
        questions = [common.question(self.sources, settings | {"epsilon": r}) for r in radii]
        size = SLOW_BATCH if slow else QUICK_BATCH
        for rows in (self.rows[n : n + size] for n in range(0, len(self.rows), size)):
            cases = [
                Case(labels | {"radius": radius}, question, rows.start, len(rows))
                for radius, question in zip(radii, questions, strict=True)
            ]
            queries = len(rows) * len(radii).bit_length()
            yield Task(
                "ceiling" if domain == ATTACK else "sweep",
                settings | {"from_test": rows.start, "num_tests": len(rows)},
                self.sources,
                cases,
                limit=self.grace + queries * settings["timeout_complete"],
            )


def plan(config: Table, choices: Choices) -> Plan:
    radii, data = _radii(config), common.Data.read(config)
    timeout = config.get("timeout", takes.seconds, 10.0)
    shared = data.settings | {
        "timeout_complete": choices.timeout or timeout,
        "arithmetic": config.get("arithmetic", takes.one_of(common.ARITHMETICS), "real"),
        "seed": config.get("seed", takes.whole, 0),
    }
    complete = config.get("complete", takes.flag, False)
    ceiling = config.get("ceiling", takes.flag, True)
    grace = config.get("grace", takes.seconds, 60.0)
    networks = common.chosen(_networks(config), choices.only, config.file)
    config.finish()

    samples, rows = data.open()
    attacks: list[Task] = []
    tasks: list[Task] = []
    for name, network in networks.items():
        source = Source.of_network(common.network_path(network.entry, network.path))
        sources = {"netname": source, "data": samples}
        sweep = _Sweep(name, sources, shared | network.settings, rows, grace)
        for (domain, relaxation), radius in itertools.product(network.methods, radii):
            method = {"domain": domain, "elu_relaxation": relaxation, "complete": complete}
            tasks += sweep.tasks(domain, relaxation, [radius], method | {"epsilon": radius})
            if len(tasks) > MOST_TASKS:
                raise config.error("networks", f"makes over {MOST_TASKS:,} tasks; split the sweep")
        if ceiling:
            attacks += sweep.tasks(ATTACK, "", radii, {"radii": radii})
    # The longest tasks go first, so that the workers end together.
    return Plan(attacks + tasks, side_by_side=True)
