"""Upstream's own code on our libraries. Each test needs checkouts, named by the environment:

ERAN_CHECKOUT      eth-sri/eran
ERAN_ELU_CHECKOUT  DeepLearningVerificationProject/eran
ELINA_CHECKOUT     eth-sri/ELINA, built with -use-deeppoly -use-fconv
ERAN_PYTHON        an interpreter that can run ERAN (default: this one)
"""

import json
import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from tests.compat import onnx_nets

ROOT = Path(__file__).resolve().parents[2]
NETS = ROOT / "configs" / "nets"


def checkout(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} does not name an upstream checkout")
    return Path(os.environ[variable]).resolve()


def flags(network, domain, epsilon, images, *more):
    named = {"netname": network, "domain": domain, "epsilon": epsilon, "num_tests": images}
    return [*(f"--{name}={value}" for name, value in named.items()), "--dataset=mnist", *more]


def run_eran(eran, elina, runs, folder):
    """The results of eran_runs.py, each with the set of images that it proved."""
    (folder / "tf_verify").mkdir(parents=True)
    (folder / "ELINA").symlink_to(elina)
    (folder / "data").symlink_to(eran / "data")
    (folder / "runs.json").write_text(json.dumps(runs))
    environment = dict(os.environ)
    if (elina / "elina_zonotope").is_dir():
        environment["LD_LIBRARY_PATH"] = ":".join(str(so.parent) for so in elina.glob("*/*.so"))
    python, script = os.environ.get("ERAN_PYTHON", sys.executable), "tests/compat/eran_runs.py"
    lines = subprocess.check_output(
        [python, ROOT / script, eran, "../runs.json"], cwd=folder / "tf_verify", env=environment
    )
    results = [json.loads(line) for line in lines.splitlines()]
    for result in results:
        assert result["status"] == 0, result["output"][-2000:]
        result["proved"] = set(re.findall(r"img (\d+) Verified(?! unsafe)", result["output"]))
    assert len(results) == len(runs)
    return results


def compare(tree, runs, folder):
    eran, elina = checkout("ERAN_CHECKOUT"), checkout("ELINA_CHECKOUT")
    ours = run_eran(eran, tree, runs, folder / "ours")
    theirs = run_eran(eran, elina, runs, folder / "theirs")
    for run, our, their in zip(runs, ours, theirs, strict=True):
        seconds = f"{our['cpu']:.3f} s against {their['cpu']:.3f} s"
        print(*run, f"proved {len(our['proved'])} against {len(their['proved'])}, in {seconds}")
    for our, their in zip(ours, theirs, strict=True):
        assert our["proved"] and our["proved"] >= their["proved"]


def network(features, folder):
    rows = np.loadtxt(checkout("ERAN_CHECKOUT") / "data" / "mnist_test.csv", delimiter=",")
    return onnx_nets.write(features, rows, folder / "net.onnx")


@pytest.mark.parametrize(
    ("features", "epsilon"),
    [(onnx_nets.convolutional, 0.025), (onnx_nets.max_pool, 0.016), (onnx_nets.residual, 0.017)],
)
def test_eran_proves_as_much_on_each_shape(tree, tmp_path, features, epsilon):
    path = network(features, tmp_path)
    compare(
        tree, [flags(path, domain, epsilon, 20) for domain in ("deeppoly", "deepzono")], tmp_path
    )


@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_eran_proves_as_much_on_dense_networks(tree, tmp_path, activation):
    path = NETS / f"mnist_5x100_{activation}.onnx"
    compare(tree, [flags(path, domain, 0.015, 3) for domain in ("deeppoly", "deepzono")], tmp_path)


@pytest.mark.parametrize(("activation", "epsilon"), [("Relu", 0.03), ("Sigmoid", 0.04)])
def test_eran_proves_as_much_with_refinement(tree, tmp_path, activation, epsilon):
    path = network(partial(onnx_nets.dense, activation=activation), tmp_path)
    # ELINA's own hulls of three sigmoids have too many rows for Gurobi's free licence.
    options = f"--sparse_n={5 if activation == 'Relu' else 2}", "--numproc=1", "--refine_neurons"
    domains = ("refinepoly", "refinezono") if activation == "Relu" else ("refinepoly",)
    compare(tree, [flags(path, domain, epsilon, 10, *options) for domain in domains], tmp_path)


def test_the_elu_fork_is_right_about_elu(tree, tmp_path):
    runs = [flags(ROOT / "eran_driver/data/mnist_5x100_elu.onnx", "deeppoly", 0.015, 100)]
    (result,) = run_eran(checkout("ERAN_ELU_CHECKOUT"), tree, runs, tmp_path)
    assert re.search(r"analysis precision +\d+ / +99\n", result["output"])
    assert 82 <= len(result["proved"]) <= 93  # an attack breaks the others


def test_upstreams_python_interface_works_on_our_libraries(tree, tmp_path):
    mixed = tmp_path / "mixed"
    shutil.copytree(tree, mixed, ignore=shutil.ignore_patterns("python_interface"))
    shutil.copytree(checkout("ELINA_CHECKOUT") / "python_interface", mixed / "python_interface")
    pooled = network(onnx_nets.max_pool, tmp_path)
    small = network(onnx_nets.dense, mixed)
    runs = [flags(pooled, domain, 0.016, 5) for domain in ("deeppoly", "deepzono")]
    runs += [
        flags(small, domain, 0.03, 2, "--sparse_n=5") for domain in ("refinepoly", "refinezono")
    ]
    eran = checkout("ERAN_CHECKOUT")
    ours, theirs = (run_eran(eran, it, runs, tmp_path / f"{it.name}-run") for it in (tree, mixed))
    for our, their in zip(ours, theirs, strict=True):
        bounds = [re.findall("^nlb.*", result["output"], re.M) for result in (our, their)]
        assert bounds[0] and bounds[0] == bounds[1] and "Problem with" not in their["output"]
