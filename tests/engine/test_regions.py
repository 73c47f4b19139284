"""Regions other than a plain box, against exact evaluation."""

import numpy as np
import pytest
from gmpy2 import mpq

from elina_ext import graph
from elina_ext.clauses import Clauses
from elina_ext.core import Network, Options, Stop
from elina_ext.regions import Region
from elina_ext.search import Search
from tests.engine.graphs import WEIGHTS, Exact, draw, exact_dot, random_graph
from tests.engine.variants import both_domains, every_variant
from tests.search.planted import PATIENCE, layered


def one_query(rows, offsets=None):
    return Clauses.of_matrix(np.array([rows], float), offsets)


@every_variant
@both_domains
@pytest.mark.parametrize("weights", WEIGHTS)
def test_a_row_over_a_zonotope_has_its_exact_least_value(variant, parallel, weights):
    rng = np.random.default_rng(WEIGHTS.index(weights))
    centre, generators, slack = rng.normal(size=9), draw(rng, (9, 4), weights), rng.random(9) / 1e3
    rows, region = rng.normal(size=(20, 9)), Region.zonotope(centre, generators, slack)
    options = Options(**variant, parallel_lines=parallel)

    found = Network([graph.Input((1, 1, 9))]).bound_regions([region], one_query(rows), options)

    for row, margin in zip(rows, found.margins[0], strict=True):
        spread = sum(abs(exact_dot(row, column)) for column in generators.T)
        least = exact_dot(row, centre) - spread - exact_dot(abs(row), slack)
        assert margin == -np.inf or mpq(margin) <= least
        assert weights != "plain" or margin > least - 1e-4


@every_variant
@both_domains
@pytest.mark.parametrize("seed", range(6))
def test_bounds_hold_on_a_part_of_a_zonotope(variant, parallel, seed):
    nodes, rng = random_graph(seed, grid=(2, 2, 1), outputs=3), np.random.default_rng(seed)
    # Few bits, so that every corner is a float.
    centre, generators = (np.round(rng.normal(size=shape) * 32) / 64 for shape in (4, (4, 3)))
    ends = np.sort(rng.integers(-4, 5, (2, 3)) / 4, axis=0)
    region = Region.zonotope(centre, generators, np.zeros(4)).part(*ends)
    options = Options(**variant, parallel_lines=parallel)

    found = Network(nodes).bound_regions([region], one_query(np.eye(3)), options)

    for corner in np.ndindex(2, 2, 2):
        values = Exact(nodes)(centre + generators @ ends[corner, range(3)])[-1]
        least = np.maximum(found.lower[0], found.margins[0])
        assert all(a <= y <= b for a, y, b in zip(least, values, found.upper[0], strict=True))


@pytest.mark.parametrize("symbols", [2, 70])
@pytest.mark.parametrize("name", ["Relu", "Tanh"])
def test_the_search_decides_a_zonotope(name, symbols):
    """Two noise symbols carry the shape, and any others share one of them out."""
    rng, network = np.random.default_rng(1), Network(layered(1, (6, 6, 6, 1), name))
    shape, grid = rng.normal(size=(6, 2)), np.mgrid[-1:1:201j, -1:1:201j].reshape(2, -1).T
    generators = np.c_[shape[:, :1], np.tile(shape[:, 1:] / (symbols - 1), symbols - 1)]
    region = Region.zonotope(np.zeros(6), generators, np.zeros(6))
    values = network.evaluate(grid @ shape.T)

    def attempt(share):
        level = values.min() + share * np.ptp(values)
        clauses = Clauses.of_matrix(np.ones((1, 1)), [-level])
        return level, Search(network, region, clauses).run(Stop(PATIENCE), branch=True)

    proof, (level, refutation) = attempt(-0.02)[1], attempt(0.01)
    assert proof.proved.all() and not refutation.proved.any()
    assert network.evaluate(region.place([refutation.point]))[0, 0] <= level


@pytest.mark.parametrize(("whole", "proved"), [(True, True), (False, False)])
def test_whole_numbers_are_enumerated(whole, proved):
    """cos(2 pi x) is 1 at whole numbers, and -1 between them."""
    nodes = [graph.Input((1, 1, 1)), graph.Dense(source=0, weights=np.array([[2 * np.pi]]))]
    network = Network([*nodes, graph.Activation(1, "Cos")])
    region, positive = Region.box([-20.5], [30.2], [whole]), Clauses.of_matrix(np.ones((1, 1)))

    outcome = Search(network, region, positive).run(Stop(PATIENCE), branch=True)

    assert outcome.proved.all() == proved and (outcome.point is None) == proved
