"""`results.json`: what a run found, and what a later run takes as its baseline."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from eran_driver.bench.tasks import (
    MISCLASSIFIED,
    VERDICTS,
    VERIFIED,
    Answer,
    Case,
    Labels,
    title,
)
from eran_driver.errors import InputError
from eran_driver.plumbing.reading import read_text

FORMAT, VERSION = "eran-bench-results", 1


@dataclass(frozen=True)
class Record:
    """One case, with a letter of `tasks.VERDICTS` for each of its queries."""

    labels: Labels
    question: str
    first: int
    verdicts: str
    seconds: float
    expected: str = ""
    figures: dict[str, float] = field(default_factory=dict)
    note: str = ""

    @property
    def title(self) -> str:
        return title(self.labels)

    @property
    def identity(self) -> frozenset[tuple[str, str | float]]:
        return frozenset(self.labels.items())

    @property
    def by_index(self) -> dict[int, str]:
        return dict(enumerate(self.verdicts, self.first))

    @property
    def correct(self) -> int:
        return len(self.verdicts) - self.verdicts.count(MISCLASSIFIED)

    @property
    def verified(self) -> int:
        return self.verdicts.count(VERIFIED)


@dataclass(frozen=True)
class Results:
    kind: str
    title: str
    provenance: dict[str, Any]
    records: list[Record]
    skipped: list[str] = field(default_factory=list)


def join(answered: Iterable[tuple[Case, Answer]]) -> list[Record]:
    """One record for each case, from its batches in order."""
    records: dict[object, Record] = {}
    for case, answer in answered:
        empty = Record(case.labels, case.question, case.first, "", 0, case.expected)
        so_far = records.get(empty.identity, empty)
        records[empty.identity] = replace(
            so_far,
            verdicts=so_far.verdicts + answer.verdicts,
            seconds=round(so_far.seconds + answer.seconds, 4),
            figures={k: so_far.figures.get(k, 0) + v for k, v in answer.figures.items()},
            note=max(so_far.note, answer.note, key=len),  # A refusal adds to the usual note.
        )
    return list(records.values())


def as_json(results: Results) -> str:
    """A record takes one line, so that a committed baseline has readable diffs."""
    fields: dict[str, Any] = {"format": FORMAT, "version": VERSION} | asdict(results)
    records = ",\n".join(f"    {json.dumps(record)}" for record in fields.pop("records"))
    head = json.dumps(fields, indent=2).removesuffix("\n}")
    return f'{head},\n  "records": [\n{records}\n  ]\n}}\n'


def _record(fields: dict[str, Any]) -> Record:
    record = Record(**fields)
    well_typed = (
        all(isinstance(text, str) for text in (record.verdicts, record.question))
        and isinstance(record.first, int)
        and all(isinstance(value, str | int | float) for value in record.labels.values())
    )
    if not well_typed or set(record.verdicts) - VERDICTS.keys():
        raise ValueError(f"the record of {record.title} is damaged")
    return record


def read_results(path: Path) -> Results:
    text = read_text(path)
    try:
        fields = json.loads(text)
        if fields.pop("format") != FORMAT:
            raise ValueError("it has another format")
        if (version := fields.pop("version")) != VERSION:
            raise ValueError(f"it has version {version}, and this release reads {VERSION}")
        return Results(**fields | {"records": [_record(one) for one in fields["records"]]})
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path}: cannot be read as results ({why}); give a results.json that eran bench wrote"
        ) from None
