"""`eran verify`: the command of the VNN-LIB 2.0 standard."""

import math
import os
import sys
import time
from argparse import ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from eran_driver.cli import supervisor
from eran_driver.cli.overdue import Standing
from eran_driver.errors import InputError
from eran_driver.plumbing.arguments import Parser
from eran_driver.plumbing.writing import reported, write_bytes
from eran_driver.specs.networks import by_name

if TYPE_CHECKING:
    from eran_driver.specs.results import Tensor

_TIMED_OUT = Standing(
    lines=["timed-out"],
    notes=[],
    answer=None,
    unanswered=(0, 0),
    outputs=0,
    seconds=0.0,
    results_file=None,
    json=None,
    log=None,
    superseded=[],
)


def _seconds(text: str) -> float:
    if not 0 <= (seconds := float(text)) < math.inf:
        raise ArgumentTypeError(f"{text} is no number of seconds")
    return seconds


def _flags(arguments: list[str]) -> Namespace:
    parser = Parser(
        releases=(),
        prog="eran verify",
        description="Decide a VNN-LIB 2.0 query. The first line of the output is sat, unsat, "
        "unknown or timed-out, and an assignment follows sat.",
    )
    add = parser.add_argument
    add("query", metavar="FILE")
    add(
        "--network",
        metavar="NAME=PATH",
        action="append",
        default=[],
        help="once for each network that is not declared equal-to another",
    )
    add("--timeout", metavar="SECONDS", type=_seconds, default=math.inf, help="default: none")
    add(
        "--serialise-assignments",
        "--assignments",
        metavar="DIR",
        dest="folder",
        help="write the assignment there, as an ONNX tensor for each variable",
    )
    add("--numproc", metavar="N", type=int, help="threads (default: one for each CPU)")
    return parser.read(arguments)


def main(arguments: list[str]) -> int:
    started, flags = time.monotonic(), _flags(arguments)
    pairs = [one.partition("=") for one in flags.network]
    if not all(name and path for name, _, path in pairs):
        raise InputError("write each --network as NAME=PATH")
    given = by_name([(name, path) for name, _, path in pairs])
    supervisor.expect(started + flags.timeout, _TIMED_OUT)
    try:
        answer, assignment = _decide(flags, given, started)
    finally:
        supervisor.expect(math.inf)
    if assignment and flags.folder is not None:
        _serialise(assignment, Path(flags.folder))
        assignment = []
    sys.stdout.write("".join([f"{answer}\n", *(one.text() for one in assignment)]))
    return 0


def _decide(flags: Namespace, given: dict[str, str], started: float) -> tuple[str, list["Tensor"]]:
    if "numpy" not in sys.modules:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from eran_driver.compose.query import posed
    from eran_driver.specs import witness
    from eran_driver.specs.files import read_property
    from eran_driver.verify import regions
    from eran_driver.verify.settings import Settings

    settings = Settings(
        domain="refinepoly", complete=True, timeout=flags.timeout, threads=flags.numproc
    )
    asked = posed(read_property(flags.query), flags.query, given, spare=False)
    model, specification = asked.model, asked.specification
    found = regions.verify_cases(model, specification, settings, time.monotonic() - started)
    for note in dict.fromkeys([*model.notes, *(one.note for one in found if one.note)]):
        print(f"eran: warning: {note}", file=sys.stderr)
    for one in found:
        if one.counterexample is not None and one.counterexample_outputs is not None:
            words = witness.in_specification(one.counterexample, specification, one.index)
            return "sat", asked.assignment(words, one.counterexample_outputs)
    if all(one.verdict == "verified" for one in found):
        return "unsat", []
    return "timed-out" if any(one.timed_out for one in found) else "unknown", []


def _serialise(assignment: list["Tensor"], folder: Path) -> None:
    from eran_driver.loaders.onnx import proto

    with reported(f"--serialise-assignments {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
    for name, kind, shape, words in assignment:
        tensor = proto.messages().TensorProto(name=name, dims=shape)
        tensor.data_type = proto.FLOAT if kind == "float32" else proto.DOUBLE
        (tensor.float_data if kind == "float32" else tensor.double_data).extend(map(float, words))
        write_bytes(folder / f"{name}.pb", tensor.SerializeToString())
