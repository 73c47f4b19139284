"""A sweep: every network at every radius, with every domain and relaxation."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from eran_driver.bench.plans import certificates, common
from eran_driver.bench.sources import Source
from eran_driver.bench.tasks import ATTACK, Case, Choices, Demand, Labels, Plan, Task
from eran_driver.plumbing import config as takes
from eran_driver.plumbing.config import Table

MOST_RADII = 1000
MOST_TASKS = 100_000
QUICK_BATCH, SLOW_BATCH = 100, 10
"""Samples in a task, for one pass and for a search."""


_DEMANDS = ("min_verified", "max_drop")
_LISTS = ("feature_radii", "target")
Amounts = dict[Fraction, int | Fraction]
"""What the gate asks at each radius."""


def _radii(config: Table) -> list[Fraction]:
    if not config.holds_table("radii"):
        default = [Fraction(0)] if "transform" in config.keys() else takes.REQUIRED  # noqa: SIM118
        radii = sorted(config.get("radii", takes.many(common.radius), default))
    else:
        steps = config.table("radii")
        start, end, step = (steps.get(key, common.radius) for key in ("from", "to", "step"))
        if not step:
            raise steps.error("step", "takes a number above 0")
        if end < start:
            raise steps.error("to", "is below radii.from; swap them")
        radii = [start + n * step for n in range(min((end - start) // step, MOST_RADII) + 1)]
    # A case is named by the float of its radius.
    radii = list({float(radius): radius for radius in radii}.values())
    if len(radii) > MOST_RADII:
        raise config.error("radii", f"is past the limit of {MOST_RADII}; take fewer")
    return radii


def _certified(config: Table, radii: list[Fraction]) -> list[Fraction]:
    """True stands for every radius."""

    def chosen(written: Any) -> list[Fraction]:
        if isinstance(written, bool):
            return radii * written
        with contextlib.suppress(ValueError):
            if set(found := takes.many(common.radius)(written)) <= set(radii):
                return found
        raise ValueError("true, false, or some of the radii")

    return config.get("certificates", chosen, [])


def _amounts(table: Table, key: str, radii: list[Fraction]) -> Amounts | None:
    """One amount for every radius, or a table of them by radius."""
    if not table.holds_table(key):
        amount = table.get(key, common.amount, None)
        return None if amount is None else dict.fromkeys(radii, amount)
    inner, found = table.table(key), {}
    for written in inner.keys():  # noqa: SIM118
        radius = None
        with contextlib.suppress(ValueError):
            radius = common.radius(written)
        if radius is None or radius not in radii or inner.holds_table(written):
            raise inner.error(written, 'is none of the radii; write one in quotes, as "0.01" = 90')
        found[radius] = inner.get(written, common.amount)
    return found


@dataclass(frozen=True)
class _Network:
    entry: Table
    path: str
    methods: list[tuple[str, str]]
    settings: dict[str, Any]
    asked: dict[str, Amounts]
    files: dict[str, Path]


def _networks(config: Table, radii: list[Fraction]) -> Iterator[tuple[str, _Network]]:
    """An entry's own keys override the config's."""

    def inherited(table: Table) -> dict[str, Any]:
        domains, lines = map(takes.one_of, (common.DOMAINS, common.RELAXATIONS))
        methods = table.given(domains=takes.many(domains), relaxations=takes.many(lines))
        asked = {
            key: found for key in _DEMANDS if (found := _amounts(table, key, radii)) is not None
        }
        lists = table.given(feature_radii=takes.text, target=takes.text)
        files = {role: table.locate(written) for role, written in lists.items()}
        return methods | common.normalisation(table) | common.subject(table) | files | asked

    defaults = {"domains": ["deeppoly"], "relaxations": ["tight"]} | inherited(config)
    for entry in config.tables("networks", "path"):
        path, settings = entry.get("path", takes.text), defaults | inherited(entry)
        methods = itertools.product(settings.pop("domains"), settings.pop("relaxations"))
        name = entry.get("name", takes.text, Path(path.removesuffix(".gz")).stem)
        asked: dict[str, Any] = {key: settings.pop(key) for key in _DEMANDS if key in settings}
        if settings.get("normalized_region"):
            del settings["normalized_region"]  # The default, and so the same question.
        if settings.get("lp_norm") == "inf":
            del settings["lp_norm"]
        files: dict[str, Any] = {role: settings.pop(role) for role in _LISTS if role in settings}
        yield name, _Network(entry, path, list(dict.fromkeys(methods)), settings, asked, files)


@dataclass(frozen=True)
class _Sweep:
    """What all of one network's tasks share."""

    name: str
    sources: dict[str, Source]
    settings: dict[str, Any]
    rows: range
    grace: float
    certified: list[Fraction]
    """The radii whose proofs get certificates."""
    kept_in: Path | None

    def labels(self, domain: str, relaxation: str, radius: Fraction) -> Labels:
        method: Labels = {"domain": domain, "relaxation": relaxation}
        return {"network": self.name, **method, "radius": float(radius)}

    def tasks(
        self, domain: str, relaxation: str, radii: list[Fraction], own: dict[str, Any]
    ) -> Iterator[Task]:
        """The attack takes all radii at once, and a domain takes one."""
        settings = self.settings | own
        slow = domain.startswith("refine") or own.get("complete")
        questions = [
            common.question(self.sources, settings | {"epsilon": common.stored(r)}) for r in radii
        ]
        size = SLOW_BATCH if slow else QUICK_BATCH
        for rows in (self.rows[n : n + size] for n in range(0, len(self.rows), size)):
            cases = [
                Case(self.labels(domain, relaxation, radius), question, rows.start, len(rows))
                for radius, question in zip(radii, questions, strict=True)
            ]
            queries = len(rows) * len(radii).bit_length()
            task = Task(
                "ceiling" if domain == ATTACK else "sweep",
                settings | {"from_test": rows.start, "num_tests": len(rows)},
                self.sources,
                cases,
                limit=self.grace + queries * settings["timeout_complete"],
            )
            wanted = domain != ATTACK and radii[0] in self.certified
            yield certificates.added(task, self.kept_in) if wanted else task


def _unlabelled(network: Source, settings: dict[str, Any]) -> int | None:
    """Only the network's size tells whether a table for regression has a column of targets."""
    if "tolerance" not in settings:
        return None
    from eran_driver.bench.jobs.subject import read_network

    return read_network(settings, network, None).inputs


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
    certified = _certified(config, radii) or (radii if choices.certificates else [])
    networks = common.chosen(_networks(config, radii), choices.only, config.file)
    config.finish()

    opened = functools.cache(data.open)
    attacks: list[Task] = []
    tasks: list[Task] = []
    demands: list[Demand] = []
    for name, network in networks.items():
        source = Source.of_network(common.network_path(network.entry, network.path))
        samples, rows = opened(_unlabelled(source, network.settings))
        sources = {"netname": source, "data": samples}
        sources |= {role: Source.of(path) for role, path in network.files.items()}
        settings = shared | network.settings
        if certified:
            certificates.refuse(settings, sources)
        sweep = _Sweep(name, sources, settings, rows, grace, certified, choices.certificates)
        for (domain, relaxation), radius in itertools.product(network.methods, radii):
            method = {"domain": domain, "elu_relaxation": relaxation, "complete": complete}
            tasks += sweep.tasks(
                domain, relaxation, [radius], method | {"epsilon": common.stored(radius)}
            )
            if asked := {key: at[radius] for key, at in network.asked.items() if radius in at}:
                demands.append(Demand(sweep.labels(domain, relaxation, radius), **asked))
            if len(tasks) > MOST_TASKS:
                raise config.error("networks", f"makes over {MOST_TASKS:,} tasks; split the sweep")
        if ceiling:
            attacks += sweep.tasks(ATTACK, "", radii, {"radii": list(map(common.stored, radii))})
    # The longest tasks go first, so that the workers end together.
    return Plan(attacks + tasks, side_by_side=True, demands=demands)
