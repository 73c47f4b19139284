import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

from tests.compat import clients
from tests.compat.clients import exact


def greatest(x):
    return np.array([max(x)], object)


FUNCTIONS = {
    **dict.fromkeys(["fkrelu", "krelu_with_cdd"], clients.relu),
    **dict.fromkeys(["fkpool", "kpool_with_cdd"], greatest),
    **dict.fromkeys(["fsigm_orthant", "fksigm", "ksigm_with_cdd"], clients.sigmoid),
    **dict.fromkeys(["ftanh_orthant", "fktanh", "ktanh_with_cdd"], clients.tanh),
}


def around(cloud):
    """The least octahedron around points whose sums are exact."""
    normals = np.array([a for a in itertools.product([-1, 0, 1], repeat=cloud.shape[1]) if any(a)])
    return np.column_stack([(normals @ cloud.T).max(1), -normals])


def cloud_of(kind, k, rng):
    cloud = rng.integers(-6, 7, (8, k)) / 2
    if kind == "equal":
        cloud[:] = cloud[:, :1]
    elif kind == "fixed":
        cloud[:, 0] = 1.5
    elif kind == "one-sided":
        cloud = abs(cloud) * rng.choice([-1, 1], k)
    return cloud * {"tiny": 2.0**-40, "huge": 2.0**40}.get(kind, 1)


CASES = [
    *itertools.product(FUNCTIONS, [1, 2], ["plain"]),
    *itertools.product(
        ["fkrelu", "fkpool", "ftanh_orthant"],
        [3],
        ["plain", "equal", "fixed", "one-sided", "tiny", "huge"],
    ),
    ("krelu_with_cdd", 3, "plain"),
    ("krelu_with_cdd", 3, "equal"),
    ("fkrelu", 4, "plain"),
]


@pytest.mark.parametrize(("name", "k", "kind"), CASES)
def test_every_row_holds_exactly(elina, name, k, kind):
    rng = np.random.default_rng(k)
    cloud = cloud_of(kind, k, rng)
    octahedron = around(cloud)
    rows = getattr(elina, name)(octahedron)

    # With offsets in halves, the vertices of most pieces lie on this grid. Each row is tested at
    # the points where plain arithmetic finds it least.
    scale = abs(cloud).max() / 3 if kind in ("tiny", "huge") else 1
    scale = 2.0 ** np.round(np.log2(scale))
    grid = np.array(list(itertools.product(np.arange(-3, 3.1, 0.25 if k < 4 else 0.5), repeat=k)))
    grid = grid * scale
    grid = grid[(grid @ octahedron[:, 1:].T + octahedron[:, 0] >= 0).all(1)]
    grid = grid[rng.permutation(len(grid))[: None if "relu" in name else 600]]
    lifted = np.array([[1, *x, *FUNCTIONS[name](x)] for x in exact(grid)], object)
    values = lifted.astype(float) @ rows.T
    assert len(rows) >= 2
    for row, nearest in zip(exact(rows), np.argsort(values, axis=0)[:3].T, strict=True):
        assert min(lifted[nearest] @ row) >= 0


def test_one_relu_gives_the_triangle(elina):
    rows = elina.fkrelu(np.array([[2, 1], [3, -1]]))
    np.testing.assert_allclose(rows, [[0, 0, 1], [0, -1, 1], [1.2, 0.6, -1]], rtol=1e-14)


def most(objective, octahedron, rows):
    inputs = np.pad(octahedron, [(0, 0), (0, rows.shape[1] - octahedron.shape[1])])
    both = np.vstack([inputs, rows])
    return -linprog(-np.array(objective), -both[:, 1:], both[:, 0], bounds=(None, None)).fun


@pytest.mark.parametrize("name", ["fkrelu", "krelu_with_cdd"])
@pytest.mark.parametrize("k", [2, 3, 4])
def test_relus_on_a_diamond_get_the_exact_bound(elina, name, k):
    # Triangles alone allow (k + 1) / 2.
    diamond = around(np.vstack([np.eye(k), -np.eye(k)]))
    assert most([0] * k + [1] * k, diamond, getattr(elina, name)(diamond)) == pytest.approx(1)


@pytest.mark.parametrize("name", ["fsigm_orthant", "ftanh_orthant"])
def test_curves_on_correlated_inputs_beat_single_neurons(elina, name):
    octahedron = around(np.array([[-3, -3], [3, 3], [0.25, 0], [0, 0.25]]))
    single = getattr(elina, name)(np.array([[3, 1], [3, -1]]))
    apart = np.vstack([np.insert(single, at, 0, axis=1) for at in ([2, 3], [1, 2])])
    objective = [0, 0, 1, -1]
    together = most(objective, octahedron, getattr(elina, name)(octahedron))
    assert together < 0.7 * most(objective, octahedron, apart)


@pytest.mark.parametrize(("n", "k", "s"), [(2, 3, 1), (9, 3, 1), (8, 3, 2), (11, 4, 2), (9, 5, 1)])
def test_the_cover_is_the_greedy_one(elina, n, k, s):
    greedy = []
    for subset in itertools.combinations(range(n), k):
        if all(len(set(subset) & set(other)) <= s for other in greedy):
            greedy.append(list(subset))
    assert elina.generate_sparse_cover_old(n, k, s) == greedy
    assert elina.generate_sparse_cover(n, k, s - k) == sorted(greedy, key=max)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("is_sigm", "f"), [(True, clients.sigmoid), (False, clients.tanh)])
def test_chords_and_tangents_touch_from_their_side(elina, is_sigm, f, sign):
    x = sign * exact([0, 0.5, 1, 2, 40, 5000])
    slope, cut = map(Fraction, elina.S_curve_tang_bound(sign, is_sigm))
    above = sign * (slope * x + cut - f(x))
    assert min(above) >= 0 and above[2] < 1e-9
    slope, cut = map(Fraction, elina.S_curve_chord_bound(*sorted([sign / 2, sign * 2]), is_sigm))
    below = sign * (f(x) - slope * x - cut)[1:4]
    assert min(below) >= 0 and max(below[0], below[2]) < 1e-9


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("fkrelu", [[[2, -1], [3, 1]]], "in order"),
        ("fkrelu", [[[2, 1], [3, -1], [0, 0]]], "3\\^k - 1 rows"),
        ("fkrelu", [[[np.nan, 1], [3, -1]]], "NaN"),
        ("fkrelu", [[[np.inf, 1], [3, -1]]], "range"),
        ("fkrelu", [[2, 1]], "matrix"),
        ("generate_sparse_cover", [9, 2], "3 <= k"),
        ("generate_sparse_cover", [10**6, 3], "at most"),
        ("S_curve_chord_bound", [-1, 1, True], "one side"),
        ("S_curve_tang_bound", [0, True], "not 0"),
    ],
)
def test_bad_input_is_refused(elina, name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(elina, name)(*arguments)
