"""Judges a run: against itself, against expected verdicts, and against a baseline."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal
from xml.etree import ElementTree

from eran_driver.bench.results import Record, Results
from eran_driver.bench.tasks import ERROR, MISCLASSIFIED, UNSAFE, VERIFIED, Demand, title

REFUTED = (UNSAFE, MISCLASSIFIED)
MOST_LISTED = 10


@dataclass(frozen=True)
class Finding:
    case: str
    kind: Literal[
        "contradiction",
        "lost proof",
        "error",
        "new proof",
        "overruled",
        "too few proofs",
        "allowed loss",
        "refused certificate",
    ]
    detail: str

    @property
    def fails(self) -> bool:
        return self.kind in ("contradiction", "lost proof", "too few proofs", "refused certificate")


def _listed(record: Record, indices: Iterable[int]) -> str:
    found = sorted(indices)
    if "radius" not in record.labels and len(record.verdicts) == 1:
        return "the query"
    more = f" and {len(found) - MOST_LISTED} more" if len(found) > MOST_LISTED else ""
    return f"sample{'s' * (len(found) > 1)} {', '.join(map(str, found[:MOST_LISTED]))}{more}"


def _with(record: Record, *verdicts: str) -> set[int]:
    return {index for index, verdict in record.by_index.items() if verdict in verdicts}


def _within(records: list[Record]) -> Iterator[Finding]:
    by_question = defaultdict(list)
    for record in records:
        by_question[record.question].append(record)
    for record in records:
        proved = _with(record, VERIFIED)
        if ERROR in record.verdicts:
            yield Finding(record.title, "error", record.note)
        if record.figures.get("refused"):
            yield Finding(record.title, "refused certificate", record.note)
        if proved and record.expected == "sat":
            yield Finding(record.title, "contradiction", "verified, but sat is expected")
        if UNSAFE in record.verdicts and record.expected == "unsat":
            detail = "a confirmed counterexample, where unsat is expected"
            yield Finding(record.title, "overruled", detail)
        for other in by_question[record.question]:
            if both := proved & _with(other, *REFUTED):
                detail = f"{_listed(record, both)}: verified, but refuted by {other.title}"
                yield Finding(record.title, "contradiction", detail)


def _against(now: Record, before: Record, *, counted: bool) -> Iterator[Finding]:
    proved, was_proved = _with(now, VERIFIED), _with(before, VERIFIED)
    opposed: set[int] = set()
    if now.question == before.question:  # A retrained network may well have other verdicts.
        opposed = proved & _with(before, *REFUTED) | was_proved & _with(now, *REFUTED)
    if opposed:
        detail = f"{_listed(now, opposed)}: the opposite of the baseline, on the same files"
        yield Finding(now.title, "contradiction", detail)
    if lost := was_proved - proved - opposed:
        detail = f"{_listed(now, lost)}: no longer verified"
        yield Finding(now.title, "allowed loss" if counted else "lost proof", detail)
    if gained := proved - was_proved - opposed:
        yield Finding(now.title, "new proof", f"{_listed(now, gained)}: now verified")


def _amount(given: int | Fraction, queries: int) -> Fraction:
    return Fraction(given if isinstance(given, int) else given * queries)


def _shortfalls(
    demand: Demand, records: list[Record], before: dict[object, Record]
) -> Iterator[Finding]:
    name = title(demand.labels)
    proved, queries = sum(r.verified for r in records), sum(len(r.verdicts) for r in records)
    if demand.min_verified is not None:
        least = math.ceil(_amount(demand.min_verified, queries))
        if proved < least:
            detail = f"{proved} of {queries} verified, where min_verified asks for {least}"
            yield Finding(name, "too few proofs", detail)
    pairs = [(record, before[record.identity]) for record in records if record.identity in before]
    if demand.max_drop is not None and pairs:
        # Proofs of samples that the baseline did not have make up for nothing.
        kept = sum(len(_with(now, VERIFIED) & was.by_index.keys()) for now, was in pairs)
        had, asked = (
            sum(was.verified for _, was in pairs),
            sum(len(was.verdicts) for _, was in pairs),
        )
        most = math.floor(_amount(demand.max_drop, asked))
        if had - kept > most:
            detail = f"{kept} verified, against the baseline's {had}; max_drop allows {most} fewer"
            yield Finding(name, "too few proofs", detail)


def judge(
    results: Results,
    baseline: Results | None,
    *,
    partial: bool = False,
    demands: Sequence[Demand] = (),
) -> list[Finding]:
    """Failures come first. Unless the run is `partial`, a case that is gone has lost its proofs."""
    findings = list(_within(results.records))
    now = {record.identity: record for record in results.records}
    earlier: dict[object, Record] = {
        one.identity: one for one in (baseline.records if baseline else [])
    }
    counted: set[object] = set()
    for demand in demands:
        wanted = frozenset(demand.labels.items())
        records = [record for identity, record in now.items() if wanted <= identity]
        findings += _shortfalls(demand, records, earlier)
        if demand.max_drop is not None:
            counted.update(record.identity for record in records)
    for before in earlier.values():
        if before.identity in now:
            findings += _against(now[before.identity], before, counted=before.identity in counted)
        elif before.verified and not partial:
            findings.append(Finding(before.title, "lost proof", "this case is no longer run"))
    return sorted(findings, key=lambda finding: not finding.fails)


def _element(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    """XML cannot hold most control characters, even escaped."""
    banned = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"
    clean = {name: re.sub(banned, "\ufffd", str(value)) for name, value in attributes.items()}
    return ElementTree.SubElement(parent, tag, clean)


def as_junit(results: Results, findings: list[Finding]) -> str:
    """A test case for each record, and for each case of the baseline that is gone."""
    seconds = {record.title: record.seconds for record in results.records}
    errors = {found.case: found.detail for found in findings if found.kind == "error"}
    failures = defaultdict(list)
    for found in findings:
        if found.fails:
            failures[found.case].append(f"{found.kind}: {found.detail}")
            seconds.setdefault(found.case, 0)
    root = ElementTree.Element("testsuites")
    suite = _element(
        root,
        "testsuite",
        name=results.title,
        tests=len(seconds),
        failures=len(failures),
        errors=len(errors.keys() - failures.keys()),
        time=f"{sum(seconds.values()):.3f}",
    )
    for name, spent in seconds.items():
        case = _element(suite, "testcase", classname=results.title, name=name, time=f"{spent:.3f}")
        if name in failures:
            _element(case, "failure", message="; ".join(failures[name]))
        elif name in errors:
            _element(case, "error", message=errors[name])
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True) + "\n"
