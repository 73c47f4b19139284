"""The timeout and Ctrl-C hold in a phase that never returns from C code; and awkward streams."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.bench.support import wait_until
from tests.driver.support import ROOT, chain, dense, saved, vnnlib_file, written
from tests.train.conftest import write_data

PATIENCE = 60
PROGRAM = """
import itertools, os, pkgutil, sys, time
from eran_driver.cli import main

def stuck(*arguments, calls=itertools.count(), **options):
    if next(calls) < int(os.environ["SPARED"]):
        return real(*arguments, **options)
    while int(os.environ["SPARED"]) and not os.path.getsize("out.jsonl"):
        time.sleep(0.01)
    time.sleep(0.5)  # What came before is reported first.
    open("stuck", "w").close()
    sum(itertools.repeat(0))  # Keeps the interpreter's lock, and sees no signal.

home, _, name = os.environ["STUCK"].rpartition(".")
real = getattr(owner := pkgutil.resolve_name(home), name)
setattr(owner, name, stuck)
sys.exit(main())
"""
PHASES = {
    "parsing": "eran_driver.specs.vnnlib.parse_vnnlib",
    "loading": "eran_driver.loaders.load",
    "verifying": "eran_driver.verify.regions.verify_cases",
}
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture
def instance(folder):
    network = written("net.tf", "Affine\n[[1, 0], [0, 1]]\n[0, 0]\n")
    spec = vnnlib_file([0, 0], [1, 1], 2, "(>= Y_0 2)")
    Path("out.txt").write_text("sat\n")
    return "--netname", network, "--vnn_lib_spec", spec, "--results_file", "out.txt"


@contextlib.contextmanager
def stuck_in(function, *flags, spared=0):
    environment = ENVIRONMENT | {"STUCK": function, "SPARED": str(spared)}
    command = [sys.executable, "-c", PROGRAM, *flags]
    with subprocess.Popen(command, env=environment, **PIPES) as process:
        try:
            yield process
        finally:
            process.kill()


def records():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("phase", PHASES)
def test_the_timeout_ends_any_phase_of_an_instance(instance, phase):
    flags = ("--timeout_complete", "0.3", "--json", "out.jsonl", "--logname", "run")
    with stuck_in(PHASES[phase], *instance, *flags) as process:
        out, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0 and "time ran out" in err
    assert out.splitlines()[-1] == "VNN-LIB result: timeout" and out in Path("run.log").read_text()
    assert Path("out.txt").read_text() == "timeout\n" and not Path("out.txt.previous").exists()
    (record,) = records()
    stored = (ROOT / "tests/data/results_v1.jsonl").read_text().splitlines()[0]
    assert record.keys() - {"margin"} == json.loads(stored).keys() - {"label", "predicted"}
    assert (record["verdict"], record["timed_out"]) == ("unknown", True)


def test_a_stuck_query_loses_no_result_before_it(instance):
    data = written("a.csv", "0,0.9,0.1\n" * 4)
    flags = (*instance[:2], "--data", data, "--from_test", "1", "--json", "out.jsonl")
    budget = ("--complete", "true", "--timeout_complete", "0.7")
    decide = "eran_driver.verify.robustness.Neighbourhoods.decide"
    with stuck_in(decide, *flags, *budget, spared=1) as process:
        out, _ = process.communicate(timeout=PATIENCE)
    told = [(record["index"], record["verdict"], record["timed_out"]) for record in records()]
    assert told == [(1, "verified", False), (2, "unknown", True), (3, "unknown", True)]
    assert process.returncode == 0 and out.endswith("analysis precision  1 /  1\n")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_a_stuck_phase_and_leaves_no_earlier_answer(instance, ending):
    with stuck_in(PHASES["loading"], *instance) as process:
        wait_until(Path("stuck").exists)
        (worker,) = psutil.Process(process.pid).children()
        process.send_signal(ending)
        _, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == (130 if ending == signal.SIGINT else -ending)
    assert "Traceback" not in err and ("Interrupted" in err) == (ending == signal.SIGINT)
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert Path("out.txt").read_text() == "error\n"
    assert Path("out.txt.previous").read_text() == "sat\n"


def test_ctrl_c_ends_a_stuck_subcommand(folder):
    with stuck_in("eran_driver.elina_tree._contents", "elina-tree", "tree") as process:
        wait_until(Path("stuck").exists)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130


def test_a_crash_of_the_worker_is_the_command_s(instance):
    with stuck_in(PHASES["loading"], *instance) as process:
        wait_until(Path("stuck").exists)
        psutil.Process(process.pid).children()[0].kill()
        assert process.wait(PATIENCE) == -signal.SIGKILL


def test_classifying_keeps_to_the_budget(eran, monkeypatch):
    monkeypatch.setattr("eran_driver.verify.robustness._LEAST_CLASSIFYING_SECONDS", 0)
    flags = ("--data", written("a.csv", "1,0.9,0.1"), "--timeout_complete", 0)
    (record,) = eran("--netname", saved(chain([2], dense(np.eye(2)))), *flags).records
    assert (record["verdict"], record["timed_out"], record["predicted"]) == ("unknown", True, None)


def run(*flags, environment=None, **options):
    command = [sys.executable, "-m", "eran_driver", *flags]
    return subprocess.run(command, env=ENVIRONMENT | (environment or {}), **PIPES | options)


@pytest.mark.parametrize("closed", [1, 2])
def test_a_closed_stream_discards_and_the_files_are_whole(instance, closed):
    ran = run(*instance, "--json", "out.jsonl", preexec_fn=lambda: os.close(closed))
    assert ran.returncode == 0 and "Traceback" not in ran.stderr
    assert Path("out.txt").read_text() == "unsat\n" and len(records()) == 1


def test_a_name_that_the_terminal_cannot_show_is_escaped(instance):
    Path("net.tf").rename("网络.tf")
    ran = run(*instance, "--netname", "网络.tf", environment={"PYTHONIOENCODING": "cp1252"})
    assert ran.returncode == 0 and r"netname  \u7f51\u7edc.tf" in ran.stdout


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_broken_pipe_ends_training_quietly(folder, stream):
    shutil.copytree(ROOT / "tests/data/train", "nets")
    flags = ("train", "nets/version1.toml", "--data", str(write_data(folder)), "--o", "nets")
    reader, writer = os.pipe()
    os.close(reader)
    ran = run(*flags, **{stream: writer})
    os.close(writer)
    said = "eran: warning: --o is taken for --out; write it in full\n"
    assert (ran.returncode, ran.stderr or said) == (141, said)


def test_a_full_stdout_gets_one_message(instance):
    with open("/dev/full", "w") as full:
        ran = run(*instance, stdout=full)
    assert ran.returncode == 2 and ran.stderr.count("\n") == 1 and "No space" in ran.stderr
