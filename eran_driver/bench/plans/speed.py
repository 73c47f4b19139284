"""Speed and memory, each beside the floor or a peer that is measured by the same task."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from eran_driver.bench.plans import common
from eran_driver.bench.sources import Source
from eran_driver.bench.tasks import Case, Choices, Labels, Plan, Task
from eran_driver.plumbing import config as takes
from eran_driver.plumbing.config import MissingLocation, Table

JOBS = {"image": "timing", "threads": "timing", "command": "whole", "memory": "whole"}
PEERS = {"image": ("crown", "alpha_crown", "eran"), "command": ("eran",)}
LOCATIONS = {
    "crown": ("auto_lirpa",),
    "alpha_crown": ("auto_lirpa",),
    "eran": ("eran", "eran_python"),
}
DEFAULT_COUNT = 100


@dataclass(frozen=True)
class _Entry:
    table: Table
    network: str
    settings: dict[str, Any]
    peers: dict[str, int]
    """With the number of images that each is given."""

    @classmethod
    def read(cls, table: Table) -> "_Entry":
        measure = table.get("measure", takes.one_of(JOBS), "image")
        settings = {
            "measure": measure,
            "repeats": table.get("repeats", takes.count, 3),
            "domain": table.get("domain", takes.one_of(common.DOMAINS), "deeppoly"),
            "elu_relaxation": table.get("relaxation", takes.one_of(common.RELAXATIONS), "tight"),
            "num_tests": table.get("num_tests", takes.count, DEFAULT_COUNT),
        }
        if measure == "image" and (properties := table.get("properties", takes.text, None)):
            settings["properties"] = properties
        else:
            settings["epsilon"] = common.stored(table.get("radius", common.radius))
            settings["dataset"] = table.get("dataset", takes.one_of(("mnist", "fashion")), "mnist")
            if (norm := table.get("lp_norm", common.norm, "inf")) != "inf":
                settings["lp_norm"] = norm
        counts = dict.fromkeys(PEERS.get(measure, ()), takes.count)
        peers = table.table("peers").given(**counts)
        if "eran" in peers and "properties" in settings:
            raise table.error("peers.eran", "needs a dataset: ERAN misreads VNN-LIB; remove it")
        if "eran" in peers and "lp_norm" in settings:
            raise table.error("peers.eran", "needs a box: ERAN has no balls; remove it")
        return cls(table, table.get("network", takes.text), settings, peers)

    def sources(self) -> dict[str, Source]:
        found = {"netname": Source.of_network(common.network_path(self.table, self.network))}
        if "properties" not in self.settings:
            data = common.Data(None, self.settings["dataset"], "auto", 0, None)
            return found | {"data": data.open()[0]}
        pattern = self.table.locate(self.settings["properties"])
        paths = sorted(pattern.parent.glob(pattern.name))[: self.settings["num_tests"]]
        if not paths:
            raise self.table.error("properties", f"matches no file in {pattern.parent}; correct it")
        return found | {f"property {n}": Source.of(path) for n, path in enumerate(paths)}


def _tasks(name: str, entry: _Entry, limit: float, skipped: list[str]) -> Iterator[Task]:
    sources, known = entry.sources(), entry.table.locations
    runs: dict[str, dict[str, Any]] = {"": {}}
    for peer, count in entry.peers.items():
        if absent := [f"--location {at}=PATH" for at in LOCATIONS[peer] if at not in known]:
            skipped.append(f"the peer {peer}, which needs {' '.join(absent)}")
        else:
            places = {at: str(known[at]) for at in LOCATIONS[peer]}
            runs[peer] = {"peer": peer, "num_tests": count} | places
    for peer, own in runs.items():
        settings = entry.settings | own
        labels: Labels = {"case": name, "peer": peer}
        case = Case(labels, common.question(sources, settings))
        yield Task(JOBS[settings["measure"]], settings, sources, [case], limit, shares_worker=False)


def plan(config: Table, choices: Choices) -> Plan:
    limit = config.get("timeout", takes.seconds, 1200.0)
    tables = config.tables("cases", "name")
    named = [(table.get("name", takes.text), _Entry.read(table)) for table in tables]
    entries = common.chosen(named, choices.only, config.file)
    config.finish()
    tasks: list[Task] = []
    skipped: list[str] = []
    for name, entry in entries.items():
        try:
            tasks += _tasks(name, entry, choices.timeout or limit, skipped)
        except MissingLocation as missing:
            if len(entries) == 1:
                raise
            skipped.append(f"{name}: {missing}")
    return Plan(tasks, reusable=False, skipped=list(dict.fromkeys(skipped)))
