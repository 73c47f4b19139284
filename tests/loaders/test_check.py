"""The import check sees past dead neurons, at several scales and inside the query's region."""

import dataclasses

import numpy as np
import pytest

from elina_ext import graph
from eran_driver import Network, Settings
from eran_driver.errors import InputError
from eran_driver.loaders import load
from eran_driver.loaders.check import check
from eran_driver.model import traced
from eran_driver.specs.form import Zonotope
from eran_driver.verify import regions
from tests.driver.support import vnnlib_file
from tests.loaders.graphs import Graph
from tests.loaders.test_exactness import altered


def swapped(node):
    return {"weights": node.weights[:, ::-1]}


@pytest.mark.parametrize(
    "hide",
    [
        lambda g, y: g.Relu(g.Sub(y, 1e9)),
        lambda g, y: g.Relu(g.Gather(g.Sub(y, 1e9), [2, 0], axis=1)),
        lambda g, y: g.Sigmoid(g.Add(y, 1e8)),
        lambda g, y: g.Max(y, g.Add(g.Mul(y, 0.0), 1e9)),
        lambda g, y: g.Softmax(g.Add(y, [1e9, 0, 0])),
    ],
    ids=["dead", "gathered", "saturated", "beaten", "tail"],
)
def test_a_layer_that_never_reaches_the_output_is_still_compared(hide):
    g = Graph([1, 3])
    wrong = altered(g.load(hide(g, g.dense("x", 3, 3))), graph.Dense, swapped)
    outputs_alone = dataclasses.replace(wrong, runtime=wrong.runtime.run)
    assert check(outputs_alone).notes == ()
    with pytest.raises(InputError, match=r"disagrees with its runtime.* value \d of '\w+'"):
        check(wrong)


def misread_beyond(limit):
    """Our import clips at `limit`, and the file does not. Both outputs are the input."""
    g = Graph([1, 2])
    model = g.load(g.Clip("x", -1e30, 1e30))
    return altered(model, graph.Activation, lambda _: {"parameters": (-limit, limit)})


@pytest.mark.parametrize("limit", [10.0, 1e3, 1e5])
def test_large_inputs_are_tried(limit):
    with pytest.raises(InputError, match=r"disagrees with its runtime.* a test input"):
        check(misread_beyond(limit))


FAR = [3e7, 0.0], [4e7, 1.0]
CLAIM = [[([-1, 0], 2e7)]]
QUESTIONS = {
    "verify": lambda net: net.verify(*FAR, CLAIM),
    "complete": lambda net: net.verify(*FAR, 0, Settings(complete=True)),
    "vnnlib": lambda net: net.verify_vnnlib(vnnlib_file(*FAR, 2, "(>= Y_0 2e7)")),
    "samples": lambda net: net.verify_samples(FAR, [0, 0], 1.0, clip=False),
    "radius": lambda net: net.certified_radius(FAR, [0, 0], clip=False),
    "layer bounds": lambda net: net.layer_bounds(*FAR),
    "linear bounds": lambda net: net.linear_bounds(*FAR),
    "normalised": lambda net: Network(net._model.normalised([0], [1e-8])).verify([1, 0], [2, 0], 0),
    "zonotope": lambda net: regions.verify_class(
        net._model, Zonotope(np.array(FAR[0]), np.eye(2), np.zeros(2)), 0, Settings()
    ),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_every_question_probes_its_own_region(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network = Network(check(misread_beyond(1e7)))
    for _ in range(3):
        assert network.verify([2, 0], [3, 1], 0).verdict == "verified"
    with pytest.raises(InputError, match=r"disagrees with its runtime.* in the region"):
        QUESTIONS[name](network)


def test_after_one_difference_no_verdict_is_given():
    network = Network(misread_beyond(1e7))
    for box in (FAR, FAR, ([2, 0], [3, 1])):
        with pytest.raises(InputError, match="in the region"):
            network.verify(*box, CLAIM)


def test_many_queries_cost_few_runs():
    g, runs = Graph([1, 2]), []
    model = g.load(g.Relu("x"))

    def counting(points):
        runs.extend(points)
        return model.runtime(points)

    network = Network(dataclasses.replace(model, runtime=counting))
    points = np.random.default_rng(0).uniform([0.6, 0], [1, 0.4], (3000, 2))
    assert len(network.verify_samples(points, np.zeros(3000), 0.01)) == 3000
    assert 10 <= len(runs) <= 30


def test_a_fixed_batch_shows_the_hidden_values_of_its_first_sample():
    g = Graph([4, 2])
    model = load(g.model(g.Relu(g.Mul("x", -2.0))), 2)
    assert traced(model.runtime, np.array([[1.0, 3.0]])).hidden[1].tolist() == [[-2, -6]]
