"""The reference networks: at least what the peers prove, and never what an attack breaks."""

import csv
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import eran_driver
from eran_driver import Settings, loaders
from eran_driver.samples.lookup import dataset_samples
from eran_driver.verify.robustness import verify_samples
from tests.driver.support import MAIN_JOB, reference_network, run_on_runtime

SMALL, LARGE = "0.005 0.01 0.015 0.02 0.025 0.03", "0.02 0.03 0.04 0.05 0.06"
# The radii, what the best one-pass peer proves, and what a 40-step targeted PGD leaves standing.
ROWS = {
    "elu": (SMALL, [96, 93, 82, 56, 36, 17], [96, 96, 93, 91, 88, 82]),
    "elu_pgd": (LARGE, [99, 92, 64, 25, 10], [100, 100, 99, 98, 96]),
    "relu": (SMALL, [100, 96, 88, 69, 49, 20], [100, 100, 96, 94, 91, 88]),
    "sigmoid": (SMALL, [93, 87, 76, 55, 31, 11], [95, 92, 87, 87, 83, 73]),
    "tanh": (SMALL, [96, 76, 29, 12, 4, 1], [96, 95, 92, 91, 88, 81]),
    "gelu": (SMALL, [99, 85, 59, 20, 7, 0], [100, 98, 94, 88, 86, 80]),
}


def tallies(name, radii, **settings):
    model, samples = loaders.load(reference_network(name)), dataset_samples("mnist")[0]
    for radius in radii.split():
        results = verify_samples(model, samples, Fraction(radius), Settings(**settings))
        yield Counter(result.verdict for result in results)


@pytest.mark.parametrize("name", ROWS)
def test_proved_counts(name):
    radii, peers, ceilings = ROWS[name]
    proved = [tally["verified"] for tally in tallies(name, radii)]
    assert np.all((np.array(peers) <= proved) & (np.array(proved) <= ceilings)), proved


@pytest.mark.parametrize(
    "name, radii, published",
    [("elu", "0.005 0.01 0.015 0.02", [95, 72, 20, 0]), ("elu_pgd", "0.02 0.03", [55, 3])],
)
def test_min_slope_reproduces_its_rows(name, radii, published):
    proved = [tally["verified"] for tally in tallies(name, radii, elu_relaxation="min_slope")]
    assert np.abs(np.subtract(proved, published)).max() <= 2


def test_deepzono_proves_what_upstream_does():
    (tally,) = tallies("relu", "0.015", domain="deepzono")
    assert 83 <= tally["verified"] <= 96


@pytest.mark.parametrize("name", ["elu", "relu", "sigmoid"])
def test_the_attack_reaches_the_ceiling(name):
    (tally,) = tallies(name, "0.03", attack=True)
    assert tally["verified"] + tally["unknown"] <= ROWS[name][2][-1]


def test_results_do_not_depend_on_threads_or_on_the_rows_chosen(eran):
    def told(*flags):
        records = eran(*MAIN_JOB, "--epsilon", "0.03", "--attack", *flags).records
        return [record | {"seconds": 0} for record in records]

    alone = told("--num_tests", 24, "--numproc", 1)
    assert {record["verdict"] for record in alone} >= {"verified", "unsafe", "unknown"}
    assert told("--from_test", 5, "--num_tests", 19, "--numproc", 4) == alone[5:]


@pytest.mark.parametrize("benchmark", ["test", "acasxu", "mnistfc", "verivital"])
def test_the_attack_breaks_vnncomp_instances(shared, benchmark):
    folder = shared / "vnncomp2021" / benchmark
    with (folder / "instances.csv").open() as file:
        broken = [row for row in csv.DictReader(file) if row["expected"] == "sat"]
    assert broken, "the table names no instance that is sat"
    for row in broken[::6]:
        network = eran_driver.load(folder / row["onnx"])
        result = network.verify_vnnlib(folder / row["vnnlib"], Settings(attack=True))
        assert result.verdict == "unsafe", row
        (replayed,) = run_on_runtime(folder / row["onnx"], [result.counterexample])
        assert np.allclose(replayed, result.counterexample_outputs, rtol=0, atol=1e-4)
