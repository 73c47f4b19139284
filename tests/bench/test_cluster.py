import json
import shutil

import psutil
import pytest

from eran_driver.bench import cluster
from eran_driver.bench.tasks import Case, Task
from tests.bench.support import ELU, NETS, journal_lines, start, verdicts, wait_until

distributed = pytest.importorskip("distributed")


def test_a_cluster_that_loses_a_worker_gives_the_local_results(sweep, tmp_path):
    nets = tmp_path / "nets"
    nets.mkdir()
    text = sweep.config.read_text()
    for network in (ELU, NETS / "mnist_5x100_relu.onnx"):
        text = text.replace(str(network), str(shutil.copy(network, nets)))
    (tmp_path / "bench.toml").write_text(text)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as local,
        distributed.Client(local) as client,
    ):
        flags = ["--out", tmp_path, "--scheduler", local.scheduler_address]
        run = start("bench", tmp_path / "bench.toml", *flags)
        wait_until(lambda: journal_lines(tmp_path) >= 1)
        shutil.rmtree(nets)  # The workers must do with what was sent to them.
        busy = wait_until(lambda: [name for name, keys in client.processing().items() if keys])
        (victim,) = (nanny for nanny in local.workers.values() if nanny.worker_address == busy[0])
        psutil.Process(victim.pid).kill()
        assert journal_lines(tmp_path) < 26
        assert run.wait() == 0

    assert verdicts(json.loads((tmp_path / "results.json").read_text())) == verdicts(sweep.results)
    assert journal_lines(tmp_path) == 26


def test_a_worker_with_another_release_answers_nothing():
    (answer,) = cluster._run_there(Task("sweep", {}, {}, [Case({}, "")], 1), {}, "another hash")

    assert answer.verdicts == "E" and "another release" in answer.note
