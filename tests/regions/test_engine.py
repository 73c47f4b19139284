"""Balls and polytopes in the engine, against exact oracles."""

import numpy as np
import pytest
from gmpy2 import mpq

from elina_ext.clauses import Clauses
from elina_ext.core import Network, Options, Stop
from elina_ext.regions import Empty, Region
from elina_ext.search import Search
from tests.engine.graphs import WEIGHTS, Exact, draw, random_graph
from tests.engine.variants import VARIANTS
from tests.regions.oracles import ball_size, exact, least_of_rows, lowest_in_ball, vertices
from tests.search.planted import PATIENCE, layered

SHAPES = ("whole", "clipped", "aside", "uneven", "tiny", "vast")
every_norm = pytest.mark.parametrize("norm", [1, 2])


def some_ball(rng, size, shape, norm):
    """Its box, norm, centre and radii. The box of one that is `aside` leaves out the centre."""
    centre, radii = rng.normal(size=size), np.full(size, 0.7)
    if shape == "uneven":
        radii = rng.random(size) * 10.0 ** rng.integers(-6, 3, size) * (rng.random(size) < 0.8)
    radii *= {"tiny": 1e-15, "vast": 1e30}.get(shape, 1)
    room = rng.random((2, size)) * radii * (rng.random((2, size)) < 0.8)
    room += 2 * radii * (shape == "whole")
    middle = centre + (shape == "aside") * rng.uniform(-1, 1, size) * radii / size ** (1 / norm)
    room /= 1 + 2 * (shape == "aside")
    return middle - room[0], middle + room[1], norm, centre, radii


def ball_region(lower, upper, norm, centre, radii):
    return Region.ball(lower, upper, norm, (centre, centre), radii)


@every_norm
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weights", WEIGHTS)
def test_a_row_over_a_ball_has_its_exact_least_value(norm, shape, weights):
    rng = np.random.default_rng([norm, SHAPES.index(shape), WEIGHTS.index(weights)])
    ball = some_ball(rng, 9, shape, norm)
    rows = np.array([draw(rng, 9, weights) for _ in range(5)])
    # With few bits, no charge for narrowing a row can hide an error of the region's.
    rows[0] = np.frexp(rows[0])[0].astype(np.float16)
    points = [lowest_in_ball(row, *ball) for row in rows]
    sizes = abs(rows) @ np.maximum(-ball[0], ball[1])

    for variant in VARIANTS:
        found = least_of_rows(ball_region(*ball), rows, **variant)
        for row, point, margin, size in zip(rows, points, found, sizes, strict=True):
            assert ball_size(point, *ball[2:]) <= 1
            assert margin == -np.inf or mpq(margin) <= exact(row) @ point
            share = 1e-4 if variant["precision"] == "float32" else 1e-8
            if weights in ("plain", "cancelling", "scattered") and shape != "vast":
                assert margin >= exact(row) @ point - share * size


@every_norm
@pytest.mark.parametrize("shape", ["whole", "clipped", "aside"])
def test_long_rows_are_bounded_tightly_and_maximised(norm, shape):
    rng = np.random.default_rng(norm)
    lower, upper, _, centre, radii = ball = some_ball(rng, 150, shape, norm)
    rows, region = rng.normal(size=(70, 150)), ball_region(*ball)
    points = region.project(region.maximise(-rows))
    reached, swing = (rows * points).sum(axis=1), abs(rows * (points - centre)).sum(axis=1)
    best = exact(rows[-1]) @ lowest_in_ball(rows[-1], *ball)

    assert (np.linalg.norm((points - centre) / radii, norm, axis=1) < 1 + 1e-9).all()
    assert (lower <= points).all() and (points <= upper).all()
    for variant in VARIANTS:
        found = least_of_rows(region, rows, **variant)
        assert mpq(found[-1]) <= best and (reached - found < 1e-3 * swing).all()
        assert found[3] == least_of_rows(region, rows[3:4], **variant)[0]


@every_norm
@pytest.mark.parametrize("seed", range(6))
def test_bounds_of_a_network_hold_on_a_ball(norm, seed):
    nodes, rng = random_graph(seed, grid=(2, 2, 1), outputs=3), np.random.default_rng(seed)
    ball, network = some_ball(rng, 4, SHAPES[seed % 4], norm), Network(nodes)
    slopes = network.gradient(np.tile(ball[3], (3, 1)), np.eye(3))[1]
    values = [Exact(nodes)(lowest_in_ball(row, *ball))[-1] for row in (*slopes, *-slopes)]
    ways = [{"parallel_lines": True}, {"method": "interval"}, {"method": "crown_ibp"}, *VARIANTS]

    for way in ways:
        asked = Clauses.of_matrix(np.eye(3)[None])
        found = network.bound_regions([ball_region(*ball)], asked, Options(**way))
        least = np.maximum(found.lower[0], found.margins[0])
        assert (least <= np.array(values)).all() and (np.array(values) <= found.upper[0]).all()


def test_a_part_of_a_ball_is_narrowed_or_refused():
    region = ball_region([-9, -9], [9, 9], 2, [0, 0], [5, 5])

    assert np.allclose(region.part([3, -5], [5, 5]).coordinates(), [[3, -4], [5, 4]], rtol=1e-14)
    assert region.part([3, 4], [5, 5]).coordinates()[1].tolist() >= [3, 4]
    with pytest.raises(ValueError):
        region.part([3, 4.001], [5, 5])


def some_polytope(rng, count, weights="plain", size=3):
    """Its box, matrix and ranges. A fifth of the ends are infinite, and it holds the origin."""
    matrix = draw(rng, (count, size), weights) * (rng.random((count, size)) < 0.8)
    matrix[:, 0] += ~matrix.any(axis=1)
    ranges = rng.random((count, 2)) * [-1, 1] * abs(matrix).max(axis=1, keepdims=True)
    ranges[rng.random(count) < 0.4, 0] = -np.inf
    ranges[rng.random(count) < 0.15] = 0
    return -2 * rng.random(size), 2 * rng.random(size), matrix, ranges


def polytope_region(lower, upper, matrix, ranges):
    rows = [{i: w for i, w in enumerate(row) if w} for row in matrix]
    return Region.polytope(lower, upper, rows, ranges)


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("seed", range(3))
def test_a_row_over_a_polytope_has_its_exact_least_value(count, weights, seed):
    rng = np.random.default_rng([count, seed])
    polytope = some_polytope(rng, count, weights)
    rows, corners = np.r_[rng.normal(size=(12, 3)).astype(np.float16)], vertices(*polytope)
    least, region = (exact(rows) @ np.array(corners).T).min(axis=1), polytope_region(*polytope)
    lower, upper = region.enclosure()

    assert all((lower <= corner).all() and (corner <= upper).all() for corner in corners)
    for variant in VARIANTS:
        found = least_of_rows(region, rows, **variant)
        assert (exact(found) <= least).all()
        assert weights != "plain" or (found > least - 1e-5).all()


@pytest.mark.parametrize("seed", range(8))
def test_constraints_alone_bound_inputs_that_the_box_does_not(seed):
    rng = np.random.default_rng(seed)
    ends = np.full(3, -np.inf), np.full(3, np.inf)
    polytope = *ends, rng.normal(size=(4, 3)), rng.random((4, 2)) * [-1, 1]
    rows = rng.normal(size=(12, 3))
    least = (exact(rows) @ np.array(vertices(*polytope)).T).min(axis=1)

    found = least_of_rows(polytope_region(*polytope), rows, precision="float64")

    assert (exact(found) <= least).all() and (found > least - 1e-6).all()


def test_a_polytope_that_is_open_on_one_side_has_no_bound_there():
    region = Region.polytope([0, -np.inf], [np.inf] * 2, [{0: 1, 1: -1}], [-np.inf, 1])

    found = least_of_rows(region, [[0, 1], [-1, 1], [0, -1], [-1.001, 1]], precision="float64")

    assert np.allclose(found, [-1, -1, -np.inf, -np.inf]) and (found <= -1).all()


def test_a_polytope_of_one_point_is_not_empty():
    Region.polytope([0, 0], [1, 1], [{0: 1, 1: 1}], [2, 3])
    with pytest.raises(Empty):
        Region.polytope([0, 0], [1, 1], [{0: 1, 1: 1}], [np.nextafter(2, 3), 3])


@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize("name", ["Relu", "Tanh"])
@pytest.mark.parametrize("form", [1, 2, "polytope"])
def test_the_search_never_proves_a_clause_with_a_planted_point(form, name, size):
    """The clause fails by one rounding at a true point. Eased, it holds, but not on a wide box."""
    rng, nodes = np.random.default_rng(size), layered(3, (size, 8, 8, 1), name)
    network, ones = Network(nodes), np.ones(size)
    if form == "polytope":
        region = polytope_region(0 * ones, ones, [ones, np.r_[1, -1, 0 * ones[2:]]], [[0, 1]] * 2)
        inner = np.r_[2, ones[1:]] / (2 * size)
    else:
        region, inner = ball_region(-ones / 2, ones, form, 0 * ones, ones), 0 * ones
    points = region.project(rng.uniform(-1, 1, (3000, size)) * rng.random((3000, 1)))
    values = network.evaluate(points)[:, 0]
    spread, points = np.ptp(values), points[values.argsort()[:100]]
    for share in 0.2 * 0.95 ** np.arange(80):
        slopes = network.gradient(points, np.ones((100, 1)))[1]
        moved = points + share * (region.maximise(-slopes) - points)
        points = np.where(network.evaluate(moved) < network.evaluate(points), moved, points)
    point = region.project(points)[network.evaluate(points).argmin()]
    point = exact(point + (inner - point) * 1e-9)
    if form == "polytope":
        assert min(point) >= 0 and sum(point) <= 1 and point[0] >= point[1]
    else:
        assert ball_size(point, form, 0 * ones, ones) <= 1 and min(point) >= -0.5
    level = np.nextafter(float(Exact(nodes)(point)[-1][0]), np.inf)

    def attempt(where, level, seconds, hunt=True):
        clauses = Clauses.of_matrix(np.ones((1, 1)), [-level])
        return Search(network, where, clauses).run(Stop(seconds), branch=True, hunt=hunt)

    eased = level - spread * (0.01 if size < 9 else 0.3)
    assert attempt(region, eased, PATIENCE).proved.all()
    assert size < 9 or attempt(Region.box(*region.enclosure()), eased, PATIENCE).point is not None
    assert not attempt(region, level, 0.15, hunt=False).proved.any()
