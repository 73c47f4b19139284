"""The simplex method only proposes, so these tests are of how good its proposals are."""

import numpy as np
import pytest
from scipy.optimize import linprog

from elina_ext.activations import propose_minimum


def programme(rng, size, count, kind):
    """A feasible one. Small whole numbers make many ties and degenerate vertices."""
    draw = (lambda shape: rng.integers(-1, 2, shape)) if kind == "ties" else rng.standard_normal
    objective, normals, inside = (1.0 * draw(shape) for shape in (size, (count, size), size))
    box = inside[:, None] + abs(draw((size, 2))) * [-1, 1]
    if kind == "half-open":
        box[objective > 0, 1], box[objective < 0, 0] = np.inf, -np.inf
    return objective, box, np.c_[abs(draw(count)) - normals @ inside, normals]


def dual_bound(objective, box, rows, multipliers):
    rest = objective - multipliers @ rows[:, 1:]
    corner = np.where(abs(rest) < 1e-9, 0, np.where(rest > 0, *box.T))
    return rest @ corner - multipliers @ rows[:, 0]


@pytest.mark.parametrize("kind", ["plain", "ties", "half-open"])
@pytest.mark.parametrize(("size", "count"), [(1, 3), (3, 26), (8, 80), (60, 5), (30, 40)])
def test_the_point_and_the_multipliers_are_optimal_cold_or_warm(size, count, kind):
    rng = np.random.default_rng([size, count])
    for _ in range(5):
        objective, box, rows = programme(rng, size, count, kind)
        least = linprog(objective, -rows[:, 1:], rows[:, 0], bounds=box).fun
        for cold in count, count // 2:
            point, multipliers = propose_minimum(objective, box, rows, cold=cold)
            assert (multipliers >= 0).all()
            assert (rows[:, 0] + rows[:, 1:] @ point).min() > -1e-9
            np.testing.assert_allclose(point, point.clip(*box.T), atol=1e-9)
            assert objective @ point == pytest.approx(least, abs=1e-7)
            assert dual_bound(objective, box, rows, multipliers) == pytest.approx(least, abs=1e-7)


@pytest.mark.parametrize("kind", ["plain", "ties"])
@pytest.mark.parametrize("seed", range(10))
def test_the_multipliers_show_that_there_is_no_point(seed, kind):
    rng = np.random.default_rng(seed)
    objective, box, rows = programme(rng, 6, 12, kind)
    normal = rng.standard_normal(6)
    least = linprog(normal, -rows[:, 1:], rows[:, 0], bounds=box).fun
    rows = np.r_[rows, [[least - 0.01, *-normal]]]
    _, multipliers = propose_minimum(objective, box, rows, cold=12, reach=1e8)
    assert dual_bound(objective, box, rows, multipliers) > 1e3
