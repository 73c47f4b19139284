"""Networks with Sign are decided, ties included."""

import itertools

import numpy as np
import pytest
from gmpy2 import mpq

from elina_ext import graph
from elina_ext.core import Network, Options, Stop
from elina_ext.search import search
from tests.engine.graphs import exact_dot
from tests.regions.oracles import exact, solve
from tests.search.planted import PATIENCE, layered


def patterns(layer):
    """Every pattern of signs on [-1, 1]: each is met beside a point where enough planes cross."""
    count, size = layer.weights.shape
    rows = exact(np.vstack([layer.weights, np.eye(size), np.eye(size)]))
    ends = exact(np.r_[-layer.bias, np.ones(size), -np.ones(size)])
    for chosen in itertools.combinations(range(len(rows)), size):
        point = solve([(rows[k], ends[k]) for k in chosen])
        if point is None or max(map(abs, point)) > 1:
            continue
        signs = np.sign(rows[:count] @ point - ends[:count]).astype(float)
        own = [k for k in chosen if k < count]
        for sides in itertools.product((-1, 0, 1), repeat=len(own)):
            signs[own] = sides
            yield tuple(signs)


@pytest.mark.parametrize(
    ("seed", "inputs", "width"), [(0, 2, 24), (1, 2, 24), (2, 3, 9), (3, 3, 9)]
)
@pytest.mark.parametrize("side", [1, -1])
def test_the_exact_range_is_proved_and_no_more(seed, inputs, width, side):
    nodes = layered(seed, (inputs, width, width, 1))
    nodes[2::2] = [graph.Activation(at, "Sign") for at in (1, 3)]
    first = np.array(list(set(patterns(nodes[1]))))
    sums = first @ nodes[3].weights.T + nodes[3].bias
    assert abs(sums).min() > 1e-9
    best = np.sign(sums)[(side * np.sign(sums) @ nodes[5].weights[0]).argmin()]
    least = side * (exact_dot(nodes[5].weights[0], best) + mpq(nodes[5].bias[0]))

    def attempt(level, seconds):
        asked = -np.ones(inputs), np.ones(inputs), [[side]], [-level], [0, 1]
        options = Options(stop=Stop(seconds))
        return search(Network(nodes), *asked, options, branch=True, hunt=False)

    assert attempt(float(least) - 1e-3, PATIENCE).proved.all()
    assert not attempt(np.nextafter(float(least), np.inf), 0.2).proved.any()
