"""What the supervisor says for a run that it had to end: each open query has timed out."""

import sys
from pathlib import Path
from typing import TypedDict

from eran_driver.plumbing.writing import append, reported, write_text

FORMAT_VERSION = 1
"""Of JSON lines and counterexample files."""


class Standing(TypedDict):
    """How far a run has come."""

    lines: list[str]
    notes: list[str]
    """Its last words, for stdout and for stderr."""
    answer: str | None
    """The text of its results file."""
    unanswered: tuple[int, int]
    """The range of indices that have no result."""
    outputs: int
    """The network's, or 0 if it has not been read."""
    seconds: float
    """The budget of one query."""
    results_file: str | None
    json: str | None
    log: str | None
    superseded: list[str]


def conclude(standing: Standing) -> int:
    import json

    if standing["results_file"] is not None and standing["answer"] is not None:
        write_text(standing["results_file"], standing["answer"])
    unbounded = [None] * standing["outputs"]
    record = {"verdict": "unknown", "lower": unbounded, "upper": unbounded, "counterexample": None}
    record["margin"] = None
    more = {"seconds": standing["seconds"], "method": None, "timed_out": True}
    rest = json.dumps(record | more | {"version": FORMAT_VERSION}).removeprefix("{")
    records = [f'{{"index": {index}, {rest}\n' for index in range(*standing["unanswered"])]
    out, err = ([f"{line}\n" for line in part] for part in (standing["lines"], standing["notes"]))
    for path, lines in ((standing["json"], records), (standing["log"], out + err)):
        if path is not None:
            with reported(path), open(path, "ab", buffering=0) as file:
                append(file, "".join(lines))
    for path in standing["superseded"]:
        Path(path).unlink(missing_ok=True)
    sys.stdout.writelines(out)
    sys.stdout.flush()
    sys.stderr.writelines(err)
    return 0
