"""The command as a process: ways to start it, Ctrl-C, a closed pipe and a terminal."""

import json
import os
import pty
import signal
import subprocess
import sys

import numpy as np
import pytest

from eran_driver.samples.lookup import dataset_samples
from tests.driver.support import ELU, MAIN_JOB, ROOT

COMMAND = (sys.executable, "-m", "eran_driver")
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": ROOT}
PATIENCE = 60
"""Seconds. Each run that is cut short here would take far longer."""


@pytest.mark.parametrize("entry", [".", "__main__.py"])
def test_it_starts_inside_its_folder_as_eran_does(entry):
    command = [sys.executable, entry, *MAIN_JOB, "--num_tests", "2"]
    ran = subprocess.run(command, **PIPES | {"cwd": ROOT / "eran_driver"}, check=True)
    assert ran.stdout.endswith("analysis precision  2 /  2\n")


def test_the_main_job_imports_nothing_heavy():
    script = (
        "import sys, eran_driver; assert 'numpy' not in sys.modules\n"
        "from eran_driver.cli import main; assert main(sys.argv[1:]) == 0\n"
        "assert not {'rich', 'matplotlib', 'tensorflow', 'scipy', 'dask'} & set(sys.modules)"
    )
    ran = subprocess.run([sys.executable, "-c", script, *MAIN_JOB, "--num_tests", "1"], **PIPES)
    assert ran.returncode == 0, ran.stderr


def interrupted(flags, results, awaited):
    command = [*COMMAND, "--netname", ELU, "--json", results, *flags]
    with subprocess.Popen(command, **PIPES) as process:
        try:
            next(line for line in process.stdout if line.startswith(awaited))
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    assert process.returncode == 130
    assert "Interrupted" in err and "Traceback" not in err
    return out, [json.loads(line) for line in results.read_text().splitlines()]


def test_ctrl_c_keeps_the_finished_results(tmp_path):
    samples = dataset_samples("mnist")[0]
    many = np.arange(20_000) % 100
    np.savez(tmp_path / "many.npz", x=samples.values[many], y=samples.labels[many])
    flags = ("--data", tmp_path / "many.npz", "--epsilon", "0.01")
    out, records = interrupted(flags, tmp_path / "out.jsonl", "progress: 5/")
    assert 5 <= len(records) < 20_000
    assert [record["index"] for record in records] == list(range(len(records)))
    verified = sum(record["verdict"] == "verified" for record in records)
    assert out.splitlines()[-1].startswith(f"analysis precision  {verified} / ")


def test_ctrl_c_stops_one_long_search(tmp_path):
    (tmp_path / "radii.csv").write_text("0,0.05")
    flags = ("--dataset", "mnist", "--epsfile", tmp_path / "radii.csv", "--num_tests", "2")
    search = ("--complete", "true", "--timeout_complete", "3600")
    _, records = interrupted((*flags, *search), tmp_path / "out.jsonl", "progress: 1/")
    assert [record["verdict"] for record in records] == ["verified"]


def test_a_closed_pipe_ends_the_run_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    ran = subprocess.run([*COMMAND, *MAIN_JOB], **PIPES | {"stdout": writer})
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (141, "")


def test_a_terminal_gets_a_bar_and_stdout_stays_plain():
    terminal, inside = pty.openpty()
    given = PIPES | {"stderr": inside, "env": os.environ | {"TERM": "xterm"}}
    ran = subprocess.run([*COMMAND, *MAIN_JOB, "--num_tests", "7"], **given, check=True)
    shown = b""
    while b"clipped" not in shown:
        shown += os.read(terminal, 1 << 16)
    os.close(inside)
    os.close(terminal)
    assert b"/7" in shown and b"\r\x1b[2KSummary: 7 samples" in shown
    assert "\x1b" not in ran.stdout and ran.stdout.endswith(" /  7\n")
