"""The devices that choose where a search spends its time, with planted counterexamples."""

import numpy as np
import pytest

from elina_ext import graph
from elina_ext.core import Stop
from tests.activations.oracles import USUAL
from tests.search.planted import PATIENCE, Problem, layered
from tests.search.test_planted import ENGINES


def few_that_matter(name, seed):
    """Of 20 inputs, all but two hardly reach the network."""
    nodes = layered(seed, (20, 24, 24, 24, 1), name, 2.5)
    nodes[1].weights[:, :2] *= 4
    nodes[1].weights[:, 2:] /= 1000
    return nodes


@pytest.mark.parametrize("name", ["Relu", "Elu", "Tanh"])
@pytest.mark.parametrize("inputs", [3, 10])
def test_the_trial_of_splitting_inputs_loses_no_counterexample(name, inputs):
    problem = Problem(layered(4, (inputs, 5, 5, 1), name), without=())
    engine = ENGINES[(len(name) + inputs) % len(ENGINES)]
    assert problem.check(problem.plant([1], 0.003), **engine).branches > 0


@pytest.mark.parametrize("name", ["Relu", "Tanh"])
def test_many_inputs_of_which_few_matter(name):
    problem = Problem(few_that_matter(name, 0), without=())
    assert problem.check(problem.plant([1], 0.05)).branches > 0


def strip(name, width):
    """Two convolutions along a row of pixels, each of which reads two neighbours."""
    rng, nodes = np.random.default_rng(5), [graph.Input((1, width, 1))]
    for channels in (1, 3):
        shapes = {"input_grid": (1, width, channels), "grid": (1, width, 3)}
        filters, bias = rng.normal(size=(1, 2, channels, 3)), rng.normal(size=3 * width) / 4
        nodes.append(graph.Conv(source=len(nodes) - 1, filters=filters, bias=bias, **shapes))
        nodes.append(graph.Activation(len(nodes) - 1, name, USUAL.get(name, ())))
    return nodes


@pytest.mark.parametrize("name", ["Relu", "Elu", "Sigmoid"])
@pytest.mark.parametrize("pixel", [0, 37])
def test_a_row_that_reads_a_small_part_of_an_image(name, pixel):
    problem, row = Problem(strip(name, 70)), np.zeros(3 * 70)
    row[3 * pixel : 3 * pixel + 3] = 1, -1, 0.5
    problem.check(problem.plant(row, 0.02), **ENGINES[(len(name) + pixel) % len(ENGINES)])


def test_a_long_search_offers_its_nearest_miss():
    problem = Problem(layered(1, (70, 60, 60, 60, 1), "Relu", 2.0))
    true = problem.plant([1], 1.0).eased()
    outcome = problem.start([true]).run(Stop(PATIENCE), branch=True, suspect=True)
    assert outcome.point is None and not outcome.timed_out and not outcome.proved.any()
    assert (np.abs(outcome.suspect) <= 1).all()
    reached, centre = problem.network.evaluate([outcome.suspect, np.zeros(70)])
    assert reached < centre
