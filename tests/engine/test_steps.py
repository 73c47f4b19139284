"""An analysis of a network that grows, as only C callers can have it."""

import numpy as np
import pytest
from elina_ext._engine import lib

from elina_ext import _nodes, graph
from elina_ext._call import check
from elina_ext.core import Analysis, Network
from tests.engine.graphs import random_box, random_graph


def append(network, node):
    check(_nodes._add(network.handle, node))
    network.sizes.append(lib.el_network_node_size(network.handle, len(network.sizes)))


@pytest.mark.parametrize("seed", range(10))
def test_nodes_may_be_added_between_calls(seed):
    nodes = random_graph(seed)
    whole, growing = Network(nodes), Network(nodes[:1])
    box = random_box(np.random.default_rng(seed), whole.inputs)
    expected, analysis = Analysis(whole, *box), Analysis(growing, *box)

    for n, node in enumerate(nodes[1:], 1):
        append(growing, node)
        assert np.array_equal(analysis.bounds(n), expected.bounds(n))


def test_a_restriction_is_used_by_later_nodes_and_must_overlap():
    network = Network([graph.Input((1, 1, 1)), graph.Activation(0, "Square")])
    analysis = Analysis(network, [-3], [3])

    for ends in ((4, 5), (2, 1), (np.nan, 1)):
        assert lib.el_analysis_restrict(analysis._handle, 0, 0, *ends) == lib.EL_ERROR_ARGUMENT
    check(lib.el_analysis_restrict(analysis._handle, 0, 0, 2, 9))

    assert np.ravel(analysis.bounds()) == pytest.approx([4, 9])


def test_a_change_of_relaxation_leaves_earlier_nodes_their_lines():
    """Reading the ReLU's bounds tightens its stable neuron, and so draws all its lines afresh."""
    first = graph.Dense(source=0, weights=np.array([[1.0], [1.0]]))
    second = graph.Dense(source=1, weights=np.array([[1.0, 0], [2, -1]]), bias=np.array([0, 9.0]))
    network = Network([graph.Input((1, 1, 1)), first, second, graph.Activation(2, "Relu")])
    analysis = Analysis(network, [-1], [2])

    check(lib.el_analysis_set_relaxation(analysis._handle, lib.EL_RELAX_FLAT))
    analysis.bounds()

    slope, cut = analysis.linear([[1.0, 0.0]])
    assert (slope[0, 0], cut[0]) == pytest.approx((1, 0))
