"""What the speed benchmark reports. No test here depends on how long anything takes."""

import os

import pytest

from eran_driver import loaders
from eran_driver.bench.jobs.floor import multiply_adds
from tests.bench.support import ELU, NETS, bench, write_config


def speed(tmp_path, cases, *flags):
    common = f"network = '{ELU}', radius = 0.015, repeats = 1"
    raw = f"cases = [{', '.join(f'{{ {common}, {case} }}' for case in cases)}]"
    status, results = bench(write_config(tmp_path, kind="speed", raw=raw), tmp_path / "out", *flags)
    assert status == 0 and not any(record["note"] for record in results["records"])
    return results


def test_the_floor_counts_the_textbook_s_work():
    first, hidden = 784 * 100, 100 * 100
    neurons = 200 * sum(first + depth * hidden for depth in range(4))

    assert multiply_adds(loaders.load(ELU).nodes) == neurons + 9 * (first + 4 * hidden)
    assert multiply_adds(loaders.load(NETS / "mnist_conv_elu.onnx").nodes) is None


def test_each_measure_gives_its_figures_for_the_same_verdicts(tmp_path, no_plots):
    cases = [f"name = '{m}', measure = '{m}', num_tests = 10" for m in ("threads", "command")]
    cases += ["name = 'image', num_tests = 10, peers = { crown = 5 }"]
    cases += ["name = 'memory', measure = 'memory', num_tests = 110"]

    results = speed(tmp_path, cases)

    threads, command, image, memory = (record["figures"] for record in results["records"])
    (last_ten,) = {record["verdicts"][-10:] for record in results["records"]}
    assert set(last_ten) == {"V", "?"}
    assert image["times_floor"] == pytest.approx(image["cpu_ms"] / image["floor_ms"])
    assert min(threads["bound_speedup"], threads["driver_speedup"]) > 0
    assert min(command["peak_mb"], memory["peak_mb"], memory["tenth_peak_mb"]) > 1
    assert results["skipped"] == ["the peer crown, which needs --location auto_lirpa=PATH"]


@pytest.mark.skipif("AUTO_LIRPA_PYTHON" not in os.environ, reason="AUTO_LIRPA_PYTHON is not set")
def test_auto_lirpa_proves_its_known_count(tmp_path, no_plots):
    location = f"--location=auto_lirpa={os.environ['AUTO_LIRPA_PYTHON']}"

    results = speed(tmp_path, ["name = 'elu', peers = { crown = 100 }"], location)

    assert results["records"][1]["figures"]["peer_verified"] == 38
