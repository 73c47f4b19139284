import csv
import hashlib
import json
import shutil
import signal
import subprocess

import numpy as np
import onnx
import psutil
import pytest
from onnx import numpy_helper

from eran_driver.bench.cli import main
from eran_driver.bench.jobs import ceiling
from eran_driver.bench.journal import Journal
from eran_driver.bench.sources import Source
from eran_driver.bench.tasks import LETTERS
from eran_driver.errors import InputError
from tests.bench.support import (
    ELU,
    ROOT,
    bench,
    journal_lines,
    start,
    verdicts,
    wait_until,
    write_config,
)

pytestmark = pytest.mark.usefixtures("no_plots")


def test_a_sweep_gives_the_verdicts_of_the_command(sweep, tmp_path):
    flags = ["--dataset=mnist", "--from_test=3", "--num_tests=12", "--epsilon=0.02"]
    run = start(f"--netname={ELU}", *flags, "--domain=deepzono", f"--json={tmp_path / 'lines'}")
    assert run.wait() == 0
    lines = map(json.loads, (tmp_path / "lines").read_text().splitlines())
    wanted = "".join(LETTERS[line["verdict"]] for line in lines)

    assert {"V", "?"} <= set(wanted)
    assert verdicts(sweep.results)["mnist_5x100_elu", "deepzono", "tight", 0.02] == wanted


def test_the_ceiling_falls_with_the_radius(sweep):
    found = verdicts(sweep.results)
    lines = [found["mnist_5x100_relu", "attack", "", radius / 100] for radius in range(1, 7)]

    assert 0 == lines[0].count("U") < lines[-1].count("U") < 12
    for of_a_sample in map("".join, zip(*lines, strict=True)):
        assert "U?" not in of_a_sample


def test_the_files_of_a_run(sweep):
    with (sweep.out / "results.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    made = sweep.results["provenance"]

    assert [int(row["verified"]) for row in rows] == [
        line.count("V") for line in verdicts(sweep.results).values()
    ]
    assert len(rows) == 2 * 3 * 6
    assert float(rows[-1]["runtime_correct"]) == 12 - int(rows[-1]["misclassified"])
    assert "| radius | deeppoly | deepzono | ceiling |" in (sweep.out / "summary.md").read_text()
    assert (sweep.out / "proved.png").read_bytes().startswith(b"\x89PNG")
    assert hashlib.sha256(ELU.read_bytes()).hexdigest() in made["sha256"].values()
    assert made["software"]["numpy"] == np.__version__
    assert "CPUs" in made["machines"][0]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_was_stopped_resumes(sweep, tmp_path, ending):
    run = start("bench", sweep.config, "--out", tmp_path, "--numproc=1")
    wait_until(lambda: journal_lines(tmp_path) >= 3)
    (worker,) = psutil.Process(run.pid).children()
    worker.suspend()
    run.send_signal(ending)
    assert run.wait() == (130 if ending == signal.SIGINT else -ending)
    if ending == signal.SIGKILL:
        worker.send_signal(signal.SIGCONT)
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    done = journal_lines(tmp_path)
    with (tmp_path / "journal.jsonl").open("a") as journal:
        journal.write('{"version": 1, "key": "cut sho')

    status, results = bench(sweep.config, tmp_path, "--numproc=1")

    assert status == 0 and done < 26
    assert results["provenance"]["tasks"] == {"reused": done, "run": 26 - done}
    assert verdicts(results) == verdicts(sweep.results)
    assert bench(sweep.config, tmp_path)[1]["provenance"]["tasks"] == {"reused": 26, "run": 0}


def test_a_crash_costs_one_task_which_the_next_run_tries_again(sweep, tmp_path):
    run = start("bench", sweep.config, "--out", tmp_path, "--numproc=1")
    wait_until(lambda: journal_lines(tmp_path) >= 3)
    psutil.Process(run.pid).children()[0].kill()
    assert run.wait() == 0
    records = json.loads((tmp_path / "results.json").read_text())["records"]

    (lost,) = (record for record in records if "E" in record["verdicts"])
    assert lost["note"].startswith("died (Killed")
    _, results = bench(sweep.config, tmp_path)
    assert results["provenance"]["tasks"]["run"] == 1
    assert verdicts(results) == verdicts(sweep.results)


def test_changed_weights_and_samples_are_never_served_from_the_journal(tmp_path):
    def run(weights, labels):
        model = onnx.parser.parse_model(
            '<ir_version: 8, opset_import: ["" : 13]> '
            "net (float[1, 2] x) => (float[1, 2] y) { y = MatMul(x, w) }"
        )
        model.graph.initializer.append(numpy_helper.from_array(np.float32(weights), "w"))
        (tmp_path / "side").unlink(missing_ok=True)
        outside = {"save_as_external_data": True, "location": "side", "size_threshold": 0}
        onnx.save(model, tmp_path / "net.onnx", **outside)
        (tmp_path / "data.csv").write_text("".join(f"{label},0.9,0.1\n" for label in labels))
        return [*verdicts(bench(config, tmp_path / "out")[1]).values()]

    config = write_config(tmp_path, networks="net.onnx", data="data.csv", radii=0.1, ceiling=False)

    # 101 samples make two batches, and only the side file holds the weights.
    assert run([[1, 0], [0, 1]], [0] * 100 + [1]) == ["V" * 100 + "M"]
    assert run([[0, 1], [1, 0]], [0] * 100 + [1]) == ["M" * 100 + "V"]
    assert run([[0, 1], [1, 0]], [1] * 101) == ["V" * 101]


def test_a_loosened_relaxation_turns_the_gate_red(sweep, tmp_path):
    """A copy of the driver takes the looser ELU lines, and finds the tight ones' journal."""
    shutil.copytree(ROOT / "eran_driver", tmp_path / "eran_driver")
    (tmp_path / "elina_ext").symlink_to(ROOT / "elina_ext")
    with (tmp_path / "eran_driver/verify/settings.py").open("a") as source:
        source.write("Settings.elu_relaxation = property(lambda _: 'min_slope', lambda *_: None)\n")
    out = shutil.copytree(sweep.out, tmp_path / "out")
    flags = ["--baseline", sweep.out / "results.json", "--only=*_elu", "--junit", out / "junit.xml"]
    assert bench(sweep.config, out, *flags)[0] == 0

    run = start("bench", sweep.config, "--out", out, *flags, root=tmp_path, stderr=subprocess.PIPE)

    assert b"lost proof: mnist_5x100_elu deeppoly tight 0.02: sample" in run.communicate()[1]
    assert run.returncode == 1
    assert '<failure message="lost proof' in (out / "junit.xml").read_text()


def test_the_ceiling_matches_an_independent_attack():
    """A 40-step targeted PGD attack leaves these counts standing."""
    radii = [0.005, 0.01, 0.015, 0.02, 0.025, 0.03]
    images = ROOT / "eran_driver/data/mnist-images-idx3-ubyte.gz"
    sources = {"netname": Source.of(ELU), "data": Source.of(images)}

    answers = ceiling.run({"num_tests": 100, "radii": radii}, sources)

    assert [answer.verdicts.count("?") for answer in answers] == [96, 96, 93, 91, 88, 82]


def test_two_runs_cannot_share_a_folder(sweep, tmp_path):
    journal = Journal(tmp_path)
    with pytest.raises(InputError, match="another run is writing here"):
        main([str(sweep.config), "--out", str(tmp_path)])
    journal.close()
