from fractions import Fraction

import gmpy2
import numpy as np
import pytest

from tests.compat import clients
from tests.compat.clients import Poly, addresses, assert_contains, exact, expression, points, sizes

SIZE, IMAGE, ONE = 24, (4, 3, 2), (sizes(1), 1)
rng = np.random.default_rng(0)
MATRIX, A, B = rng.normal(size=(5, SIZE)), rng.normal(size=SIZE), rng.normal(size=SIZE)
LEFT, FILTERS = rng.normal(size=(3, 4)), rng.normal(size=(3, 2, 2, 3))
CONV, POOL = (IMAGE, (2, 3), (3, 2), (2, 1), 1, 0), (IMAGE, (3, 2), (2, 3), (2, 2), 1, 1)


def conv_call(has_bias):
    shapes = np.array(IMAGE, np.uintp), sizes(3, 2), 3, sizes(2, 1), sizes(2, 3, 3)
    return "convolutional", FILTERS, A[:3], *shapes, 1, 0, 0, 1, has_bias, *ONE


def pool_call(is_max):
    shapes = sizes(2, 3, 1), sizes(*IMAGE), sizes(2, 2)
    return "pool", *shapes, 1, 1, 1, 1, sizes(3, 2, 2), *ONE, is_max


def padded(x):
    result = exact(np.zeros((7, 4, 2)))
    result[2:6, 1:] = x.reshape(IMAGE)
    return result.ravel()


# The call that appends a second layer, and what it does to the first one's value y.
LAYERS = [
    (
        ("fully_connected", addresses(MATRIX), A[:5], 5, SIZE, *ONE),
        lambda y: exact(MATRIX) @ y + exact(A[:5]),
    ),
    (
        ("fully_connected", addresses(MATRIX[::-2]), A[:3], 3, SIZE, *ONE),
        lambda y: exact(MATRIX[::-2]) @ y + exact(A[:3]),
    ),
    (
        ("right_multiply_with_matrix", addresses(LEFT), 3, 4, 6, *ONE),
        lambda y: (exact(LEFT) @ y.reshape(4, 6)).ravel(),
    ),
    (("multiply_row_with_bias", A[:4], 4, 6, *ONE), lambda y: exact(A[:4]).repeat(6) * y),
    (("batch_normalization", A, B, SIZE, *ONE), lambda y: exact(A) * y + exact(B)),
    (("sub", A, True, SIZE, *ONE), lambda y: exact(A) - y),
    (("sub", A, False, SIZE, *ONE), lambda y: y - exact(A)),
    (("mul", A[::-1], SIZE, *ONE), lambda y: exact(A[::-1]) * y),
    (conv_call(True), lambda y: clients.convolve(y, FILTERS, A[:3], *CONV)),
    (conv_call(False), lambda y: clients.convolve(y, FILTERS, np.zeros(3), *CONV)),
    (pool_call(True), lambda y: clients.pool(y, True, *POOL)),
    (pool_call(False), lambda y: clients.pool(y, False, *POOL)),
    (("padding", np.array(IMAGE, np.uintp), sizes(7, 4, 2), 2, 1, 1, 0, *ONE), padded),
    (("residual", SIZE, sizes(1, 1), 2), lambda y: 2 * y),
    (("tiling", *ONE, 3), lambda y: np.tile(y, 3)),
    (("relu", SIZE, *ONE, True), clients.relu),
    (("relu", SIZE, *ONE, False), clients.relu),
    (("leakyrelu", SIZE, *ONE, 0.25, True), lambda y: np.maximum(y, y / 4)),
    (("sigmoid", SIZE, *ONE, True), clients.sigmoid),
    (("tanh", SIZE, *ONE, True), clients.tanh),
    (("elu", SIZE, *ONE, True), clients.elu(1)),
    (("elu_alpha", SIZE, *ONE, 2.5, True), clients.elu(2.5)),
    (("activation", SIZE, *ONE, "Softplus"), clients.curve(lambda t: gmpy2.log1p(gmpy2.exp(t)))),
    (("activation", SIZE, *ONE, "LeakyRelu", A), lambda y: np.where(y > 0, y, exact(A) * y)),
    (("clip", -0.5, 0.75, SIZE, *ONE, True), lambda y: np.clip(y, Fraction(-1, 2), Fraction(3, 4))),
    (("round", SIZE, *ONE, True), lambda y: np.array([round(t) for t in y], object)),
    (("sign", SIZE, *ONE), lambda y: np.array([(t > 0) - (t < 0) for t in y], object)),
    (("parabola", SIZE, *ONE), lambda y: y * y),
]


@pytest.mark.parametrize("radius", [0, 0.1])
@pytest.mark.parametrize(("call", "oracle"), LAYERS, ids=[call[0] for call, _ in LAYERS])
def test_a_layer_encloses_its_exact_values_and_is_tight_at_a_point(elina, call, oracle, radius):
    rng = np.random.default_rng(1)
    centre, first = rng.normal(size=5), rng.normal(size=(SIZE, 5)) / 2
    poly = Poly(elina, centre - radius, centre + radius)
    poly.dense(first, B, 0)
    name = f"handle_{call[0]}"
    getattr(poly, name if hasattr(elina, name) else f"{name}_layer")(*call[1:])
    box = poly.box(1)
    last = rng.normal(size=(2, len(box[0])))
    poly.dense(last, [0, 0], 2)

    for x in points(rng, centre - radius, centre + radius, 6 if radius else 1):
        value = oracle(exact(first) @ x + exact(B))
        assert_contains(box, value)
        assert_contains(poly.box(2), exact(last) @ value)
    assert radius or np.ptp(poly.box(2), axis=0).max() < 1e-11


def test_log_is_enclosed_where_it_is_defined_and_unbounded_elsewhere(elina):
    poly = Poly(elina, [0.5, 2], [1, 3])
    poly.handle_log_layer(2, sizes(0), 1)
    np.testing.assert_allclose(poly.box(0), np.log([[0.5, 2], [1, 3]]), atol=1e-12)
    poly = Poly(elina, [-1], [1])
    poly.handle_log_layer(1, sizes(0), 1)
    assert poly.box(0)[0] == -np.inf


def test_concatenation_and_residuals_keep_the_relation_between_branches(elina):
    poly = Poly(elina, [-1, -1], [1, 1])
    poly.dense([[-1, 0], [0, -1]], [0, 3], 0)
    poly.handle_residual_layer(2, sizes(0, 1), 2)
    poly.handle_concatenation_layer(sizes(2, 0, 1), 3, sizes(2, 2, 2))
    poly.dense([[0, 1, 1, 0, 1, 0]], [0], 3)
    np.testing.assert_allclose(poly.box(2), [[0, 3, -1, -1, -1, 2], [0, 3, 1, 1, 1, 4]], atol=1e-12)
    np.testing.assert_allclose(poly.box(3), [[3], [3]], atol=1e-12)


def relu_minus_input(elina, edit=None, heuristic=True):
    """relu(x) and relu(x) - x, for x in [-1, 3]."""
    poly = Poly(elina, [-1], [3])
    poly.dense([[1]], [0], 0)
    poly.handle_relu_layer(1, *ONE, heuristic)
    if edit:
        edit(poly)
    poly.handle_concatenation_layer(sizes(2, 1), 2, sizes(1, 1))
    poly.dense([[1, 0], [1, -1]], [0, 0], 3)
    return poly


@pytest.mark.parametrize(("heuristic", "least"), [(True, 0), (False, -3)])
def test_the_heuristic_flag_picks_the_lower_line(elina, heuristic, least):
    box = relu_minus_input(elina, heuristic=heuristic).box(3)
    np.testing.assert_allclose(box, [[0, least], [3, 1]], atol=1e-12)


def test_a_callers_lines_replace_the_neurons_own(elina):
    at = np.zeros(1, np.uintp)

    def lower(poly):
        poly.update_activation_lower_bound_for_neuron(1, 0, np.array([0, 0.5]), at, 1)

    def both(poly):
        lower(poly)
        poly.update_activation_upper_bound_for_neuron(1, 0, np.array([1.5, 0.5]), at, 1)

    def zero(poly):
        poly.set_activation_neuron_to_zero(1, 0)

    for edit, box in [(lower, (0, -1.5, 3, 1)), (both, (0, -1.5, 3, 2)), (zero, (0, -3, 0, 1))]:
        np.testing.assert_allclose(np.ravel(relu_minus_input(elina, edit).box(3)), box, atol=1e-12)


def test_updated_bounds_overwrite_earlier_ones_and_stay_out_of_copies(elina):
    poly = Poly(elina, [-1], [3])
    poly.dense([[1]], [0], 0)
    copy = Poly(elina, None, None, poly.elina_abstract0_copy())
    for layer, (bounds, after) in enumerate([((1, 2), (1, 2)), ((-1, -0.5), (0, 0))], 1):
        poly.update_bounds_for_neuron(0, 0, *bounds)
        poly.handle_relu_layer(1, *ONE, True)
        assert clients.ends(poly.box_for_neuron(0, 0)) == bounds
        np.testing.assert_allclose(np.ravel(poly.box(layer)), after, atol=1e-12)
    copy.handle_relu_layer(1, *ONE, True)
    np.testing.assert_allclose(np.ravel(copy.box(1)), (0, 3), atol=1e-12)


def test_an_input_between_lines_gets_the_exact_range(elina):
    # Two pixels and a parameter p in [0, 1]: p <= a <= 2p + 0.5, and 1 - p <= b <= 1 - p.
    lower, upper, at = np.array([0.0, 0, 0]), np.array([2.5, 1, 1]), np.full(3, 2, np.uintp)
    below, above = ([1.0, -1, 1], [0.0, 1, 0]), ([2.0, -1, 1], [0.5, 1, 0])
    lines = [*map(np.array, below), at, *map(np.array, above), at]
    element = elina.fppoly_from_network_input_poly(
        elina.fppoly_manager_alloc(), 0, 3, lower, upper, *lines, 1, at[:0], at[:0], 0, -1
    )
    poly = Poly(elina, None, None, element)
    poly.dense([[1, 1], [1, 2], [-1, 1]], [0, 0, 0], 0)
    box = poly.box(0)
    np.testing.assert_allclose(box, [[1, 1, -2.5], [2.5, 2.5, 1]], atol=1e-12)
    assert_contains(box, [1, 1, 1])
    assert_contains(box, [2.5, 2.5, -2.5])

    poly.fppoly_set_network_input_box(0, 3, lower, np.array([2.5, 1, 0.5]))
    poly.dense([[1, 1]], [0], 0)
    np.testing.assert_allclose(poly.box(0), [[1], [2]], atol=1e-12)


def test_spatial_constraints_tie_the_flows_of_neighbours(elina):
    """Two pixels equal their first flows, which differ by at most 1/4."""
    ends, dims = (np.full(6, -1.0), np.ones(6)), np.array([2, 3, 4, 5] + [0] * 8, np.uintp)
    lines = np.array([1.0, 0] * 2 + [0] * 8), np.zeros(6), dims
    pair = np.array([[0], [1]], np.uintp)
    element = elina.fppoly_from_network_input_poly(
        elina.fppoly_manager_alloc(), 0, 6, *ends, *lines, *lines, 2, *pair, 1, 0.25
    )
    poly = Poly(elina, None, None, element)
    poly.dense([[1, -1], [1, 1]], [0, 0], 0)
    box = poly.box(0)
    np.testing.assert_allclose(box, [[-0.25, -2], [0.25, 2]], atol=0.02)
    assert_contains(box, [0.25, 2])
    assert_contains(box, [-0.25, -2])


@pytest.fixture
def deep(elina):
    """Three dense layers, and each layer's exact values at some points; the input comes first."""
    rng = np.random.default_rng(2)
    lower, upper = np.full(4, -0.5), np.full(4, 0.75)
    poly, values = Poly(elina, lower, upper), [points(rng, lower, upper)]
    for layer, shape in enumerate([(6, 4), (5, 6), (3, 5)]):
        weights, bias = rng.normal(size=shape), rng.normal(size=shape[0])
        poly.dense(weights, bias, 2 * layer)
        values.append(values[-1] @ exact(weights.T) + exact(bias))
        if layer < 2:
            poly.handle_relu_layer(shape[0], sizes(2 * layer + 1), 1, True)
            values.append(clients.relu(values[-1]))
    return poly, values, weights


def read(expr, field):
    """The coefficients and the constant of a dense expression."""
    coefficients = [*expr.contents.p.coeff[: expr.contents.size], expr.contents.cst]
    assert expr.contents.discr == 0
    assert all(c.discr == (field == "interval") for c in coefficients)
    if field == "interval":
        numbers = exact([clients.ends(c.val.interval)[0] for c in coefficients])
    else:
        numbers = exact([c.val.scalar.contents.val.dbl for c in coefficients])
    return numbers[:-1], numbers[-1]


@pytest.mark.parametrize(("side", "sign"), [("l", 1), ("u", -1)])
def test_expressions_bound_their_neurons(deep, side, sign):
    poly, values, last_weights = deep
    for layer in range(5):
        exprs = poly.backsubstituted_expr_for_layer(layer, sign > 0)
        for i, neuron in enumerate(values[layer + 1].T):
            slopes, cut = read(exprs[i], "scalar")
            gaps = sign * (neuron - values[0] @ slopes - cut)
            assert gaps.min() >= 0
            assert layer or gaps.max() < 1e-12
    for previous in range(5):
        query = getattr(poly, f"get_output_{side}expr_defined_over_previous_layers")
        slopes, cut = read(query(1, previous), "scalar")
        assert min(sign * (values[5][:, 1] - values[previous] @ slopes - cut)) >= 0
    own, _ = read(getattr(poly, f"get_{side}expr_for_output_neuron")(1), "interval")
    assert list(own) == list(slopes) == list(last_weights[1])


def test_upper_bounds_take_unsorted_repeated_and_interval_terms(elina, deep):
    poly, values, _ = deep
    cases = [[(3, 1.0), (0, -1.0), (2, 0.0)], [(1, 0.1), (1, 0.2), (1, -0.3)], [(4, (-1.0, 2.0))]]
    exprs = elina.elina_linexpr0_array_alloc(300)
    for i in range(300):
        exprs[i] = expression(elina, cases[i % 3], 0.5)
    bounds = poly.get_upper_bound_for_linexpr0(exprs, 300, 0)[:300]
    elina.elina_linexpr0_array_free(exprs, 300)

    y, (lower, upper) = values[1], poly.box(0)
    assert bounds == bounds[:3] * 100
    assert max(y[:, 3] - y[:, 0]) + Fraction(1, 2) <= bounds[0] < upper[3] - lower[0] + 0.5
    assert max(y[:, 1] * exact([0.1, 0.2, -0.3]).sum()) + Fraction(1, 2) <= bounds[1] < 0.5 + 1e-12
    assert max(-lower[4], 2 * upper[4]) + 0.5 - 1e-12 <= bounds[2] < np.inf


def test_is_greater_is_strict_and_relational(elina):
    poly = Poly(elina, [-1], [1])
    poly.dense([[1], [1], [1]], [0, 0, 1e-9], 0)
    answers = [[poly.is_greater(y, x, True) for x in range(3)] for y in range(3)]
    assert answers == [[False] * 3, [False] * 3, [True, True, False]]
