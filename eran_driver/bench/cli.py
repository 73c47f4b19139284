"""The command `eran bench`."""

import argparse
import contextlib
import importlib.util
import re
import sys
import warnings
from pathlib import Path

from eran_driver.bench import gate, report
from eran_driver.bench.config import read_plan
from eran_driver.bench.journal import Journal
from eran_driver.bench.plans import instances, speed, sweep
from eran_driver.bench.results import Results, as_json, read_results
from eran_driver.bench.run import carry_out, say
from eran_driver.bench.tasks import Choices
from eran_driver.cli import flags
from eran_driver.errors import InputError
from eran_driver.plumbing.arguments import Parser
from eran_driver.plumbing.config import LONGEST_SECONDS
from eran_driver.plumbing.writing import PREVIOUS, locked, set_aside, write_text
from eran_driver.verify.settings import cpu_count

PLANNERS = {"sweep": sweep.plan, "instances": instances.plan, "speed": speed.plan}
OUTPUTS = re.compile(r"results\.(json|csv)|summary\.md|(proved(-\d+)?|cactus)\.png")
MOST_FINDINGS_SHOWN = 20
EXAMPLES = """\
examples:
  eran bench configs/ci.toml --out results/ci --baseline configs/ci.baseline.json
  eran bench configs/vnncomp2021.toml --out results/acasxu --only acasxu \\
       --location vnncomp=../vnncomp2021/benchmarks

exit status: 0 if the gate holds; 1 for a lost proof, too few proofs, a
contradiction or a refused certificate, or if every case ended in an error;
2 for bad input; 130 after Ctrl-C"""


def _location(given: str) -> tuple[str, Path]:
    name, _, path = given.partition("=")
    if not (name and path):
        raise argparse.ArgumentTypeError(f"expected NAME=PATH, not {given!r}")
    found = Path(path).expanduser().absolute()
    if not found.exists():
        raise argparse.ArgumentTypeError(f"{path} does not exist")
    return name, found


def _parser() -> Parser:
    parser = Parser(
        releases=["help out baseline junit location only timeout numproc scheduler fresh"],
        prog="eran bench",
        description="Runs a sweep, a set of VNN-COMP instances or a speed benchmark.\n"
        "Run it again with the same --out to resume.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("config", type=Path, metavar="CONFIG", help="a TOML file")
    add("--out", type=Path, required=True, metavar="DIR", help="where the results go")
    add("--baseline", type=Path, metavar="FILE", help="an earlier results.json to gate on")
    add("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    add(
        "--location",
        type=_location,
        action="append",
        default=[],
        metavar="NAME=PATH",
        help="where the config's $NAME is, or a peer; may be repeated",
    )
    add(
        "--only",
        action="append",
        default=[],
        metavar="NAME",
        help="just this network, benchmark or speed case; takes * and may be repeated",
    )
    add("--timeout", type=flags.positive, metavar="SECONDS", help="in place of the config's")
    add("--numproc", type=flags.threads, metavar="N", help="use N CPUs (default: all)")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")
    add("--certificate", type=Path, metavar="DIR", help="write, check and keep certificates")
    add("--fresh", action="store_true", help="reuse nothing from earlier runs")
    return parser


def _set_earlier_aside(out: Path | None, junit: Path | None, baseline: Path | None) -> None:
    """Were this run to be refused or killed, an earlier one's files would pass for its own."""
    found = [path for path in out.glob("*") if OUTPUTS.fullmatch(path.name)] if out else []
    if baseline and baseline.resolve() in map(Path.resolve, found):
        found = []  # The user calls that run the baseline, and this one is refused for it.
    with locked(out / "journal.jsonl") if out and found else contextlib.nullcontext():
        for path in (*found, *([junit] if junit else [])):
            if baseline is None or path.resolve() != baseline.resolve():
                set_aside(path)


def _drop_earlier(out: Path, junit: Path | None) -> None:
    found = [path for path in out.glob(f"*{PREVIOUS}") if OUTPUTS.fullmatch(path.stem)]
    for path in (*found, *([Path(f"{junit.resolve()}{PREVIOUS}")] if junit else [])):
        path.unlink(missing_ok=True)


def _publish(results: Results, findings: list[gate.Finding], out: Path, junit: Path | None) -> None:
    write_text(out / "results.json", as_json(results))
    write_text(out / "results.csv", report.as_csv(results))
    if junit:
        write_text(junit, gate.as_junit(results, findings))
    plots = []
    if importlib.util.find_spec("matplotlib"):
        from eran_driver.bench.plots import draw

        plots = draw(results, out)
    elif results.kind != "speed":
        say('no plot was drawn; for that, run pip install ".[plot]"')
    write_text(out / "summary.md", report.as_markdown(results, findings, plots))


def _conclude(results: Results, findings: list[gate.Finding], gated: bool, counted: bool) -> int:
    print(report.tables(results), flush=True)
    for reason in results.skipped:
        say(f"left out: {reason}")
    for found in findings[:MOST_FINDINGS_SHOWN]:
        say(f"{found.kind}: {found.case}: {found.detail}")
    if len(findings) > MOST_FINDINGS_SHOWN:
        say(f"and {len(findings) - MOST_FINDINGS_SHOWN} more findings in summary.md")
    if any(found.fails for found in findings):
        say("the gate fails")
        return 1
    if sum(found.kind == "error" for found in findings) == len(results.records):
        say("every case ended in an error")
        return 1
    if counted:
        say("the gate holds: enough is proved, and no verdict is contradicted")
    elif gated:
        say("the gate holds: no proof is lost, and no verdict contradicts the baseline")
    return 0


def _bench(args: argparse.Namespace) -> int:
    _set_earlier_aside(args.out, args.junit, args.baseline)
    if args.timeout and args.timeout > LONGEST_SECONDS:
        raise InputError(f"--timeout is past the limit of {LONGEST_SECONDS:.0f} seconds; lower it")
    threads = args.numproc or cpu_count()
    timeout = args.timeout and float(args.timeout)
    if args.certificate and args.scheduler:
        raise InputError("--certificate needs a local run; on a cluster, set certificates = true")
    choices = Choices(args.only, timeout, threads, args.certificate and args.certificate.absolute())
    kind, title, plan = read_plan(args.config, dict(args.location), PLANNERS, choices)
    baseline = read_results(args.baseline) if args.baseline else None
    if baseline and baseline.kind != kind:
        raise InputError(f"{args.baseline}: is of kind {baseline.kind}; give one of kind {kind}")
    if baseline and args.baseline.resolve() == (args.out / "results.json").resolve():
        raise InputError(f"{args.baseline}: this run would overwrite it; copy it out of --out")
    if baseline is None and any(one.max_drop is not None for one in plan.demands):
        warnings.warn("max_drop has no effect without --baseline", stacklevel=1)
    if args.scheduler and kind == "speed":
        raise InputError(f"{args.config}: a speed benchmark times this machine; drop --scheduler")
    if args.certificate and kind == "speed":
        raise InputError(f"{args.config}: a speed benchmark writes none; drop --certificate")
    for folder in (args.out, *([args.junit.parent] if args.junit else [])):
        folder.mkdir(parents=True, exist_ok=True)

    with contextlib.closing(Journal(args.out)) as journal:
        if args.fresh or not plan.reusable:
            journal.answers.clear()
        records, provenance = carry_out(plan, journal, args.config, threads, args.scheduler)
        results = Results(kind, title, provenance, records, plan.skipped)
        findings = gate.judge(results, baseline, partial=bool(args.only), demands=plan.demands)
        _publish(results, findings, args.out, args.junit)
        _drop_earlier(args.out, args.junit)
    say(f"wrote {args.out / 'summary.md'}")
    return _conclude(results, findings, baseline is not None, bool(plan.demands))


def main(argv: list[str]) -> int:
    parser = _parser()
    try:
        args = parser.read(argv)
    except InputError:
        given = {name: Path(value) for name, value in parser.glance(argv).items()}
        with contextlib.suppress(InputError, OSError):
            _set_earlier_aside(*map(given.get, ("out", "junit", "baseline")))
        raise
    try:
        return _bench(args)
    except KeyboardInterrupt:
        print("\nstopped; the same command resumes", file=sys.stderr)
        return 130
    except OSError as error:
        if error.filename is None:
            raise
        path = error.filename2 or error.filename
        raise InputError(f"{path}: cannot be used ({error.strerror}); choose another") from None
