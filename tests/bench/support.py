import json
import os
import subprocess
import sys
import time
from pathlib import Path

from eran_driver.bench.cli import main

ROOT = Path(__file__).resolve().parents[2]
NETS = ROOT / "configs" / "nets"
ELU = ROOT / "eran_driver" / "data" / "mnist_5x100_elu.onnx"
TEST_DATA = ROOT / "tests" / "data"


def write_config(folder, **keys):
    """JSON's texts, numbers and lists are TOML's too. `raw` is appended as it is."""
    raw = keys.pop("raw", "")
    lines = [f"{key} = {json.dumps(v, default=str)}" for key, v in ({"version": 1} | keys).items()]
    path = folder / "bench.toml"
    path.write_text("\n".join([*lines, raw]))
    return path


def bench(config, out, *flags):
    """The exit status and the contents of results.json."""
    status = main([str(config), "--out", str(out), *map(str, flags)])
    return status, json.loads((out / "results.json").read_text())


def start(*arguments, root=ROOT, **options):
    """The `eran` command, without matplotlib, which takes longer than the small runs do."""
    program = "import sys; sys.modules['matplotlib'] = None; from eran_driver.cli import main"
    command = [sys.executable, "-c", f"{program}; sys.exit(main())", *map(str, arguments)]
    return subprocess.Popen(
        command, env=os.environ | {"PYTHONPATH": str(root)}, cwd=root, **options
    )


def verdicts(results):
    return {tuple(record["labels"].values()): record["verdicts"] for record in results["records"]}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return found


def journal_lines(out):
    journal = out / "journal.jsonl"
    return journal.read_bytes().count(b"\n") if journal.exists() else 0
