"""Benchmarks in VNN-COMP's layout: an `instances.csv` of networks, properties and timeouts."""

import csv
import functools
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from eran_driver.bench.plans import certificates, common
from eran_driver.bench.sources import NAMED, Source
from eran_driver.bench.tasks import Case, Choices, Demand, Labels, Plan, Task
from eran_driver.errors import InputError
from eran_driver.plumbing import config as takes
from eran_driver.plumbing.config import LONGEST_SECONDS, Table
from eran_driver.plumbing.reading import quoted, read_text
from eran_driver.specs.networks import named_networks
from eran_driver.specs.table import filled, is_number, with_point

COLUMNS = ("onnx", "vnnlib", "timeout", "expected")
SYNONYMS = {"network": "onnx", "model": "onnx", "property": "vnnlib", "spec": "vnnlib"}
EXPECTED = {"sat": "sat", "violated": "sat", "unsat": "unsat", "holds": "unsat"}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_VERSIONS = ("1.0", "2.0")
"""From 2026 a benchmark has a folder for each version of VNN-LIB."""
UNSETTLED = ("", "open", "disputed", "unknown", "timeout")


@dataclass(frozen=True)
class Instance:
    line: int
    network: str
    property: str
    timeout: float
    expected: str


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    for number, line in filled(read_text(path).splitlines()):
        if not line.lstrip(' \t"').startswith("#"):
            try:
                splits = [
                    next(csv.reader([line], delimiter=d, skipinitialspace=True)) for d in ";\t,"
                ]
            except csv.Error as error:
                raise InputError(f"{path}, line {number}: {error}; correct it") from None
            if any(_THOUSANDS.fullmatch(cell.strip()) for cell in splits[0]):
                raise InputError(
                    f"{path}, line {number}: among semicolons, the point of a number may mark "
                    "decimals or thousands; write the timeout without grouping"
                )
            row = next((row for row in splits if len(row) >= 3), splits[-1])
            yield number, [cell.strip() for cell in row]


def _instance(path: Path, line: int, cells: dict[str, str]) -> Instance:
    where = f"{path}, line {line}"
    network, spec, timeout, expected = (cells.get(name, "") for name in COLUMNS)
    if not (network and spec and timeout):
        raise InputError(f"{where}: expected a network, a property and a timeout, with commas")
    written = with_point(timeout, where)
    try:
        seconds = float(written)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= LONGEST_SECONDS:
        raise InputError(
            f"{where}: the timeout {quoted(timeout)} must be seconds, above 0 and up to "
            f"{LONGEST_SECONDS:.0f}"
        )
    if (expected := expected.lower()) not in (*EXPECTED, *UNSETTLED):
        raise InputError(f"{where}: expected is {quoted(expected)}; write sat, unsat or open")
    return Instance(line, network, spec, seconds, EXPECTED.get(expected, expected))


def read_instances(path: Path) -> list[Instance]:
    """The columns are `COLUMNS`, in that order unless a header gives another."""
    columns: list[str] = list(COLUMNS)
    found: list[Instance] = []
    for line, row in _rows(path):
        names = [SYNONYMS.get(cell.lower(), cell.lower()) for cell in row]
        if set(COLUMNS[:3]) <= set(names):
            columns = names
        elif found or any(".vnnlib" in name for name in names) or any(map(is_number, row[2:])):
            found.append(_instance(path, line, dict(zip(columns, row, strict=False))))
        elif sum(map(bool, row)) >= 3:
            raise InputError(f"{path}, line {line}: name the columns {', '.join(COLUMNS)}")
    if not found:
        raise InputError(f"{path}: has no instances; a line is network,property,timeout")
    return found


def _beside(table: Path, line: int, written: str) -> Path:
    """The competition's repositories compress files that their tables name without .gz."""
    for path in (table.parent / written, table.parent / f"{written}.gz"):
        if path.exists():
            return path
    raise InputError(f"{table}, line {line}: {quoted(written)} does not exist; check the path")


def _networks(table: Path, instance: Instance) -> dict[str, str]:
    """The path of each, by its role."""
    try:
        named = named_networks(instance.network)
    except InputError as error:
        raise InputError(f"{table}, line {instance.line}: {error}") from None
    if named is None:
        return {"netname": instance.network}
    return {NAMED + name: path for name, path in named.items()}


def _entries(config: Table) -> Iterator[tuple[str, str]]:
    for entry in config.tables("benchmarks", "path"):
        written = entry.get("path", takes.text)
        path = Path(written)
        folder = path.parent if path.stem == "instances" else path
        name = path.stem if folder is path else folder.name or path.stem
        if folder.name in _VERSIONS and folder.parent.name:
            name = f"{folder.parent.name}-{folder.name}"
        yield entry.get("name", takes.text, name), written


def _table_in(path: Path) -> Path:
    """In 2021 the table was called <benchmark>_instances.csv."""
    if not path.is_dir():
        return path
    tables = sorted(path.glob("instances.csv")) or sorted(path.glob("*_instances.csv"))
    if len(tables) != 1:
        raise InputError(f"{path}: has no single instances.csv; name the table itself")
    return tables[0]


def plan(config: Table, choices: Choices) -> Plan:
    cap = config.get("timeout", takes.seconds, math.inf)
    grace = config.get("grace", takes.seconds, 10.0)
    shared = {
        "domain": config.get("domain", takes.one_of(common.DOMAINS), "deeppoly"),
        "complete": config.get("complete", takes.flag, True),
        "arithmetic": config.get("arithmetic", takes.one_of(common.ARITHMETICS), "real"),
        "seed": config.get("seed", takes.whole, 0),
        "numproc": choices.threads,
    }
    benchmarks = common.chosen(_entries(config), choices.only, config.file)
    asked = config.given(min_verified=common.amount, max_drop=common.amount)
    certified = config.get("certificates", takes.flag, False) or choices.certificates
    config.finish()

    tasks, network_source = [], functools.cache(Source.of_network)
    for name, written in benchmarks.items():
        table = _table_in(config.locate(written))
        seen: Counter[tuple[str, str]] = Counter()
        for one in read_instances(table):
            sources = {
                role: network_source(_beside(table, one.line, path))
                for role, path in _networks(table, one).items()
            }
            sources["vnn_lib_spec"] = Source.of(_beside(table, one.line, one.property))
            seen[one.network, one.property] += 1
            repeat = seen[one.network, one.property]
            spec = one.property + (f" ({repeat})" if repeat > 1 else "")
            labels: Labels = {"benchmark": name, "network": one.network, "property": spec}
            case = Case(labels, common.question(sources, shared), expected=one.expected)
            timeout = min(one.timeout, choices.timeout or cap)
            settings = shared | {"timeout_complete": timeout}
            task = Task("instance", settings, sources, [case], timeout + grace)
            if certified:
                certificates.refuse(settings, sources)
            tasks.append(certificates.added(task, choices.certificates) if certified else task)
    demands = [Demand({"benchmark": name}, **asked) for name in benchmarks if asked]
    return Plan(tasks, demands=demands)
