"""Judges a run: against itself, against expected verdicts, and against a baseline."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from eran_driver.bench.results import Record, Results
from eran_driver.bench.tasks import ERROR, MISCLASSIFIED, UNSAFE, VERIFIED

REFUTED = (UNSAFE, MISCLASSIFIED)
MOST_LISTED = 10


@dataclass(frozen=True)
class Finding:
    case: str
    kind: Literal["contradiction", "lost proof", "error", "new proof", "overruled"]
    detail: str

    @property
    def fails(self) -> bool:
        return self.kind in ("contradiction", "lost proof")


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
        if proved and record.expected == "sat":
            yield Finding(record.title, "contradiction", "verified, but sat is expected")
        if UNSAFE in record.verdicts and record.expected == "unsat":
            detail = "a confirmed counterexample, where unsat is expected"
            yield Finding(record.title, "overruled", detail)
        for other in by_question[record.question]:
            if both := proved & _with(other, *REFUTED):
                detail = f"{_listed(record, both)}: verified, but refuted by {other.title}"
                yield Finding(record.title, "contradiction", detail)


def _against(now: Record, before: Record) -> Iterator[Finding]:
    proved, was_proved = _with(now, VERIFIED), _with(before, VERIFIED)
    opposed: set[int] = set()
    if now.question == before.question:  # A retrained network may well have other verdicts.
        opposed = proved & _with(before, *REFUTED) | was_proved & _with(now, *REFUTED)
    if opposed:
        detail = f"{_listed(now, opposed)}: the opposite of the baseline, on the same files"
        yield Finding(now.title, "contradiction", detail)
    if lost := was_proved - proved - opposed:
        yield Finding(now.title, "lost proof", f"{_listed(now, lost)}: no longer verified")
    if gained := proved - was_proved - opposed:
        yield Finding(now.title, "new proof", f"{_listed(now, gained)}: now verified")


def judge(results: Results, baseline: Results | None, *, partial: bool = False) -> list[Finding]:
    """Failures come first. Unless the run is `partial`, a case that is gone has lost its proofs."""
    findings = list(_within(results.records))
    now = {record.identity: record for record in results.records}
    for before in baseline.records if baseline else []:
        if before.identity in now:
            findings += _against(now[before.identity], before)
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
