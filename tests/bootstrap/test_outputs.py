"""Failed writes, rival runs, damaged checkpoints, stale files and Ctrl-C."""

import json
import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest

from eran_driver.bootstrap import CCNN, Proof, picture, report, solver
from eran_driver.bootstrap.checkpoints import Checkpoints
from eran_driver.bootstrap.data import Split
from eran_driver.bootstrap.outcome import judge
from eran_driver.bootstrap.outputs import Outputs
from eran_driver.cli import main
from eran_driver.errors import InputError
from eran_driver.plumbing.writing import locked
from tests.bootstrap.conftest import stripes
from tests.bootstrap.networks import conv_backbone
from tests.bootstrap.test_command import SMALL, run
from tests.plumbing.support import contents, full_disk

IMAGES, LABELS = stripes(30)
TEST = Split(IMAGES[:2], LABELS[:2], np.arange(2))
QUICK = {"patch_size": 3, "components": 8, "radius": 5, "replicates": 3, "workers": 1}


@pytest.fixture(scope="module")
def writers(tmp_path_factory):
    """For each file, what writes it into an `Outputs`."""
    backbone = conv_backbone(tmp_path_factory.mktemp("net") / "net.onnx")
    model = CCNN(backbone=backbone, kernel="linear", **QUICK).fit(IMAGES, LABELS)
    found = judge(model.predict_replicates(TEST.images), None, TEST.labels, 0.9)
    proof = Proof(np.ones(2, bool), np.ones((2, 3), bool))
    shown = TEST, TEST.images, model.classes_, found.probabilities, found.ends, 0.9
    curves = {("ccnn", "length"): np.ones(2)}
    return {
        "model.npz": lambda out: model.save(out.path("model.npz")),
        "replicates.onnx": lambda out: model.export(out.path("replicates.onnx")),
        "intervals.csv": lambda out: report.write_intervals(out, TEST, model, found, 0.9),
        "intervals.png": lambda out: picture.draw_intervals(out.path("intervals.png"), *shown),
        "selection.csv": lambda out: report.write_selection(out, {"ccnn": found}),
        "selection.png": lambda out: picture.draw_selection(
            out.path("selection.png"), np.array([50, 100]), curves
        ),
        "proof.csv": lambda out: report.write_proof(out.path("proof.csv"), TEST, proof),
        "summary.json": lambda out: out.finish(found.figures, None),
    }


@pytest.mark.parametrize(
    ("name", "room"),
    [
        ("model.npz", 30),  # The backbone's temporary file fails.
        ("model.npz", 3000),
        ("replicates.onnx", 30),
        ("intervals.csv", 30),
        ("intervals.png", 30),
        ("selection.csv", 30),
        ("selection.png", 30),
        ("proof.csv", 30),
        ("summary.json", 30),
    ],
)
def test_a_write_that_fails_halfway_leaves_the_old_file(name, room, writers, tmp_path):
    (tmp_path / name).write_bytes(b"the old file")
    with full_disk(room), pytest.raises(InputError, match=f"{name}: cannot be written"):
        writers[name](Outputs(tmp_path))
    assert contents(tmp_path) == {tmp_path / name: b"the old file"}


def test_a_checkpoint_that_fails_halfway_leaves_nothing(tmp_path):
    with full_disk(300), pytest.raises(InputError, match="cannot be written"):
        Checkpoints(tmp_path).get("piece", lambda: {"values": np.ones(100)}, ["values"])
    assert contents(tmp_path) == {}


def test_damaged_checkpoints_are_recomputed(tmp_path):
    expected = CCNN(**QUICK).fit(IMAGES, LABELS, checkpoints=tmp_path).predict_replicates(IMAGES)
    empty, cut, flipped, foreign = sorted(tmp_path.glob("*/*.npz"))
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:500])
    flipped.write_bytes(flipped.read_bytes()[:250] + bytes(8) + flipped.read_bytes()[258:])
    np.savez(foreign, other=[1])

    found = CCNN(**QUICK).fit(IMAGES, LABELS, checkpoints=tmp_path).predict_replicates(IMAGES)

    assert np.array_equal(found, expected)
    assert all("weights" in dict(np.load(path)) for path in (empty, cut, flipped, foreign))


def test_one_run_at_a_time_and_no_report_outlives_its_run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(report, "_can_draw", lambda: False)
    out = tmp_path / "out"
    assert run(tmp_path, SMALL) == 0
    before = contents(out)
    with locked(out / ".lock"):
        assert run(tmp_path, SMALL) == 2
    assert "another run" in capsys.readouterr().err and contents(out) == before

    assert run(tmp_path, "[ccnn]\nradius = 0") == 2
    assert [path.name for path in out.glob("[!.]*.*") if path.suffix != ".previous"] == [
        "model.npz"
    ]
    assert sorted(contents(out).values()) == sorted(before.values())

    (out / "replicates.onnx").write_bytes(b"an earlier run's")
    assert run(tmp_path, SMALL.replace("replicates = 4", "replicates = 0")) == 0
    files = json.loads((out / "summary.json").read_text())["files"]
    assert files == ["model.npz", "selection.csv"]
    assert {path.name for path in out.glob("[!.]*.*")} == {
        "summary.json",
        "replicates.onnx.previous",
        *files,
    }

    assert main(["bootstrap", "--out", str(out), "--replicates", "many"]) == 2
    assert not (out / "summary.json").exists()


def test_an_interrupt_stops_the_replicates_that_are_under_way(monkeypatch):
    solve, running, ended = solver.Problem.solve, threading.Barrier(2, timeout=60), []

    def endless(problem, start, gap, steps, abandoned=None):
        if len(ended) < 2:
            ended.append("solved")
            return solve(problem, start, gap, steps)
        running.wait()
        try:
            return solve(problem, start, -1, 100_000, abandoned)
        except CancelledError:
            ended.append("abandoned")
            raise

    def interrupt(stage, done, total):
        if (stage, done) == ("fits", 2):
            running.wait()
            raise KeyboardInterrupt

    monkeypatch.setattr(solver.Problem, "solve", endless)
    with pytest.raises(KeyboardInterrupt):
        CCNN(**QUICK | {"replicates": 2}).fit(IMAGES, LABELS, progress=interrupt)
    assert ended == ["solved", "solved", "abandoned"]
