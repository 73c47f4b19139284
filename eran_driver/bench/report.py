"""The results as tables: a CSV for spreadsheets, and a Markdown summary."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import TypeVar

from eran_driver.bench.gate import Finding
from eran_driver.bench.results import VERSION, Record, Results
from eran_driver.bench.tasks import ATTACK, ERROR, TIMEOUT, UNKNOWN, UNSAFE, VERDICTS, VERIFIED

K = TypeVar("K")


def grouped(records: Iterable[Record], key: Callable[[Record], K]) -> dict[K, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return dict(groups)


def method(record: Record) -> str:
    if record.labels["domain"] == ATTACK:
        return "ceiling"
    relaxation = record.labels["relaxation"]
    return str(record.labels["domain"]) + (f", {relaxation}" if relaxation != "tight" else "")


def standing(record: Record) -> int | None:
    """The samples that a sweep's case proves or, for the attack, leaves unbroken."""
    if ERROR in record.verdicts:
        return None
    if record.labels["domain"] == ATTACK:
        return record.correct - record.verdicts.count(UNSAFE)
    return record.verified


def _cell(value: object) -> object:
    """Spreadsheets run a text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", value)


def as_csv(results: Results) -> str:
    rows = [
        {"version": VERSION}
        | record.labels
        | {"queries": len(record.verdicts)}
        | {name: record.verdicts.count(letter) for letter, name in VERDICTS.items()}
        | ({"expected": record.expected} if results.kind == "instances" else {})
        | {"seconds": record.seconds}
        | record.figures
        for record in results.records
    ]
    text = io.StringIO()
    columns = [*dict.fromkeys(name for row in rows for name in row), "note"]
    writer = csv.DictWriter(text, columns)
    writer.writeheader()
    for row, record in zip(rows, results.records, strict=True):
        writer.writerow({k: _cell(value) for k, value in (row | {"note": record.note}).items()})
    return text.getvalue()


def _plain(value: object) -> str:
    """Text that Markdown shows as it is. An underscore inside a word means nothing there."""
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1e4 else f"{value:.0f}"
    marks = r"[\\`*\[\]<>|&~#$!]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(marks, r"\\\g<0>", " ".join(str(value).split()))


def _table(head: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [[*map(_plain, row)] for row in (head, *rows)]
    lines.insert(1, ["---"] * len(head))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _radius(value: float) -> str:
    """As a fraction, where that is what a long decimal stands for."""
    near = Fraction(value).limit_denominator(1 << 16)
    return str(near) if float(near) == value and len(str(value)) > 15 else str(value)


def _sweep(records: list[Record]) -> Iterator[str]:
    for network, own in grouped(records, lambda record: record.labels["network"]).items():
        yield f"## {_plain(network)}"
        if whole := [record for record in own if not {ERROR, TIMEOUT} & set(record.verdicts)]:
            known = [r.figures["runtime_correct"] for r in whole if "runtime_correct" in r.figures]
            runtime = f" (by the model's own runtime: {known[0]:.0f})" if known else ""
            yield (
                f"{whole[0].correct} of {len(whole[0].verdicts)} samples are classified correctly"
                f"{runtime}. Of those, the table counts the ones proved."
            )
        for note in dict.fromkeys(record.note for record in own if record.note):
            yield f"Note: {_plain(note)}"
        if late := sum(record.verdicts.count(TIMEOUT) for record in own):
            yield f"Queries that ran out of time: {late}."
        own.sort(key=lambda record: record.labels["domain"] == ATTACK)
        rows = [
            [_radius(float(radius)), *("error" if (n := standing(r)) is None else n for r in cases)]
            for radius, cases in grouped(own, lambda record: record.labels["radius"]).items()
        ]
        yield _table(["radius", *grouped(own, method)], rows)


def _instances(records: list[Record]) -> Iterator[str]:
    letters = (VERIFIED, UNSAFE, UNKNOWN, TIMEOUT, ERROR)
    head = ["benchmark", "instances", "decided", *(VERDICTS[letter] for letter in letters)]
    rows = []
    for name, own in grouped(records, lambda record: record.labels["benchmark"]).items():
        counts = [sum(record.verdicts == letter for record in own) for letter in letters]
        times = [record.seconds for record in own]
        overrun = max(r.seconds - r.figures.get("limit_s", r.seconds) for r in own)
        peak = max(record.figures.get("peak_mb", 0.0) for record in own)
        usage = [round(sum(times), 1), round(max(times), 2), round(max(overrun, 0), 2), round(peak)]
        rows.append([name, len(own), counts[0] + counts[1], *counts, *usage])
    yield _table([*head, "total s", "longest s", "worst overrun s", "peak MB"], rows)


def _speed(records: list[Record]) -> Iterator[str]:
    measured = (record for record in records if record.figures)
    for names, own in grouped(measured, lambda record: tuple(record.figures)).items():
        rows = ([*r.labels.values(), len(r.verdicts), r.verified, *r.figures.values()] for r in own)
        yield _table([*own[0].labels, "images", "verified", *names], rows)


def _certificates(records: list[Record]) -> Iterator[str]:
    names = "confirmed", "refused", "certificate_kb", "check_s"
    checked = (record for record in records if "confirmed" in record.figures)
    groups = grouped(checked, lambda record: next(iter(record.labels.values())))
    if groups:
        rows = (
            [name, *(float(sum(record.figures[one] for record in own)) for one in names)]
            for name, own in groups.items()
        )
        yield "## Certificates"
        yield _table(["", "proofs confirmed", "refused", "kB", "seconds to check"], rows)


def tables(results: Results) -> str:
    parts = {"sweep": _sweep, "instances": _instances, "speed": _speed}[results.kind]
    return "\n\n".join([*parts(results.records), *_certificates(results.records)])


def as_markdown(results: Results, findings: list[Finding], plots: list[str]) -> str:
    parts = [f"# {_plain(results.title)}"]
    if findings:
        rows = ([found.kind, found.case, found.detail] for found in findings)
        parts += [_table(["finding", "case", "detail"], rows)]
    parts += [f"![{name}]({name})" for name in plots]
    parts += [tables(results)]
    parts += [f"Left out: {_plain(reason)}." for reason in results.skipped]
    made = results.provenance
    facts = [("date", made["date"]), *(("machine", name) for name in made["machines"])]
    parts += ["## Provenance", _table(["what", "which"], [*facts, *made["software"].items()])]
    parts += ["The hashes of the config and of each input file are in `results.json`."]
    return "\n\n".join(parts) + "\n"
