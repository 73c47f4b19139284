import multiprocessing
from fractions import Fraction

import numpy as np
import pytest

from tests.compat import clients
from tests.compat.clients import Zono, addresses, assert_contains, exact, expression, points, sizes

SIZE, IMAGE = 24, (4, 3, 2)
rng = np.random.default_rng(0)
A, MATRIX, FILTERS = rng.normal(size=SIZE), rng.normal(size=(3, 6)), rng.normal(size=(3, 2, 2, 2))
ORDER = rng.permutation(SIZE).astype(np.uintp)
CONV, POOL = (IMAGE, (2, 3), (3, 2), (2, 1), 1, 0), (IMAGE, (3, 2), (2, 3), (2, 2), 1, 1)
CONV_CALL = (FILTERS, A[:2], sizes(*IMAGE), 0, sizes(3, 2), 2, sizes(2, 1), sizes(2, 3, 2), 1, 0)
POOL_CALL = (sizes(2, 3, 1), sizes(*IMAGE), 0, sizes(2, 2), 3, SIZE, 1, 1, 1, 1, sizes(3, 2, 2))


def at(start, size, function):
    """Overwrites `size` dimensions with a function of those, and of all the dimensions."""
    return lambda y: np.concatenate(
        [y[:start], function(y[start : start + size], y), y[start + size :]]
    )


CHANGES = [
    (
        ("ffn_matmult_zono", 1, addresses(MATRIX), A[:3], 3, 9, 6),
        at(1, 3, lambda _, y: exact(MATRIX) @ y[9:15] + exact(A[:3])),
    ),
    (
        ("ffn_matmult_without_bias_zono", 1, addresses(MATRIX), 3, 0, 6),
        at(1, 3, lambda _, y: exact(MATRIX) @ y[:6]),
    ),
    (("ffn_add_bias_zono", 2, A[:5], 5), at(2, 5, lambda x, _: x + exact(A[:5]))),
    (("ffn_sub_bias_zono", 2, A[:5], True, 5), at(2, 5, lambda x, _: exact(A[:5]) - x)),
    (("ffn_sub_bias_zono", 2, A[:5], False, 5), at(2, 5, lambda x, _: x - exact(A[:5]))),
    (("ffn_mul_bias_zono", 2, A[:5], 5), at(2, 5, lambda x, _: x * exact(A[:5]))),
    (
        ("conv_matmult_zono", 4, *CONV_CALL, True),
        at(4, 12, lambda _, y: clients.convolve(y, FILTERS, A[:2], *CONV)),
    ),
    (("pool_zono", *POOL_CALL, True), at(SIZE, 0, lambda _, y: clients.pool(y, True, *POOL))),
    (("pool_zono", *POOL_CALL, False), at(SIZE, 0, lambda _, y: clients.pool(y, False, *POOL))),
    (("handle_gather_layer", ORDER), lambda y: y[ORDER]),
    (("relu_zono_layerwise", 0, SIZE, True), clients.relu),
    (("relu_zono_layerwise", 3, 9, False), at(3, 9, lambda x, _: clients.relu(x))),
    (("sigmoid_zono_layerwise", 0, SIZE), clients.sigmoid),
    (("tanh_zono_layerwise", 0, SIZE), clients.tanh),
    (("elu_zono_layerwise", 0, SIZE, 1.5), clients.elu(1.5)),
    (("activation_zono_layerwise", 0, SIZE, "Square"), lambda y: y * y),
    (("relu_zono", 7), at(7, 1, lambda x, _: clients.relu(x))),
    (("sigmoid_zono", 7), at(7, 1, lambda x, _: clients.sigmoid(x))),
    (("tanh_zono", 7), at(7, 1, lambda x, _: clients.tanh(x))),
]


@pytest.mark.parametrize("radius", [0, 0.1])
@pytest.mark.parametrize(("call", "oracle"), CHANGES, ids=[call[0] for call, _ in CHANGES])
def test_a_change_encloses_its_exact_values_and_is_tight_at_a_point(elina, call, oracle, radius):
    rng = np.random.default_rng(1)
    centre, first = rng.normal(size=5), rng.normal(size=(SIZE, 5)) / 2
    original = Zono(elina, centre - radius, centre + radius)
    original.dense(first, A)
    before = original.box()
    changed = getattr(elina, call[0])(original.man, False, original.element, *call[1:])
    zono = Zono(elina, None, None, changed)
    box = zono.box()
    last = rng.normal(size=(2, len(box[0])))
    zono.dense(last, [0, 0])

    for x in points(rng, centre - radius, centre + radius, 6 if radius else 1):
        value = oracle(exact(first) @ x + exact(A))
        assert_contains(box, value)
        assert_contains(zono.box(), exact(last) @ value)
    assert radius or np.ptp(zono.box(), axis=0).max() < 1e-11
    np.testing.assert_array_equal(original.box(), before)


def textbook_deepz(centre, radius, layers):
    noise = np.eye(len(centre)) * radius
    for number, (weights, bias) in enumerate(layers, 1):
        centre, noise = weights @ centre + bias, weights @ noise
        lower, upper = centre - abs(noise).sum(1), centre + abs(noise).sum(1)
        if number == len(layers):
            return lower, upper
        slope = np.clip(upper / (upper - lower), 0, 1)
        half = np.where(lower * upper < 0, -slope * lower / 2, 0)
        centre, noise = slope * centre + half, np.hstack([slope[:, None] * noise, np.diag(half)])


@pytest.mark.parametrize("one_at_a_time", [False, True])
def test_bounds_are_those_of_deepz(elina, one_at_a_time):
    rng = np.random.default_rng(3)
    layers = [(rng.normal(size=(20, 20)) / 4, rng.normal(size=20) / 4) for _ in range(3)]
    centre = rng.normal(size=20)
    zono = Zono(elina, centre - 0.05, centre + 0.05)
    for weights, bias in layers[:-1]:
        zono.dense(weights, bias)
        calls = [("relu_zono", i) for i in range(20)]
        for call in calls if one_at_a_time else [("relu_zono_layerwise", 0, 20, True)]:
            zono.change(*call)
    zono.dense(*layers[-1])
    # Now and then interval arithmetic does better.
    gains = (np.array(zono.box()) - textbook_deepz(centre, 0.05, layers)) * [[1], [-1]]
    assert gains.min() > -1e-10 and np.count_nonzero(gains > 1e-10) <= 2


def test_a_zonotope_input_and_its_sections_share_noise_symbols(elina):
    rows = np.array([[1.0, 1, 2], [0.5, 1, 2], [0, -1, 0]])
    element = elina.elina_abstract0_from_zonotope(
        elina.zonoml_manager_alloc(), 0, 3, 3, addresses(rows)
    )
    zono = Zono(elina, None, None, element)
    zono.resize("add", [0, 3, 3], False)
    zono.zono_copy_section(4, 1, 2)
    zono.zono_add(4, 3, 1)
    zono.resize("add", [6], True)

    expected = [[-np.inf, -2, -2.5, -1, -1, -2.5, 0], [np.inf, 4, 3.5, 1, 3, 3.5, 0]]
    np.testing.assert_allclose(zono.box(), expected, atol=1e-12)
    assert 4 <= zono.get_interval_width_var_zono(4) < 4 + 1e-12
    pairs = [(1, 2), (2, 1), (2, 5), (1, 0), (0, 1), (4, 5)]
    assert [zono.is_greater_zono(*pair) for pair in pairs] == [True] + [False] * 5


def test_refined_bounds_apply_to_one_element_only(elina):
    zono = Zono(elina, [-1, -1], [1, 1])
    sides = [
        Zono(elina, None, None, elina.relu_zono_refined(zono.man, False, zono.element, 0, *bounds))
        for bounds in [(0.5, 1), (-1, -0.5)]
    ]
    sides[0].change("maxpool_zono_refined", 1, -0.25, 5)
    np.testing.assert_allclose(sides[0].box(), [[0.5, -0.25], [1, 1]])
    np.testing.assert_allclose(sides[1].box(), [[0, -1], [0, 1]])
    np.testing.assert_allclose(zono.box(), [[-1, -1], [1, 1]])


def test_assignments_happen_at_once_and_work_in_a_forked_child(elina):
    zono = Zono(elina, [0, 2], [1, 3])
    zono.resize("add", [2], False)
    exprs = (elina.ElinaLinexpr0Ptr * 2)(
        expression(elina, [(1, 1.0), (2, 0.0)]), expression(elina, [(0, (1.0, 2.0))], 0.5)
    )
    zono.change("elina_abstract0_assign_linexpr_array", (elina.ElinaDim * 2)(0, 1), exprs, 2, None)
    lower, upper = zono.box()
    np.testing.assert_allclose([lower[0], upper[0], upper[1]], [2, 3, 2.5])
    assert -0.01 < lower[1] <= 0.5
    assert (
        clients.ends(zono.elina_abstract0_bound_linexpr(expression(elina, [(2, 1.0)])))[1] == np.inf
    )

    def child():
        doubled = expression(elina, [(0, 1.0), (0, 1.0)])
        zono.change("elina_abstract0_assign_linexpr_array", elina.ElinaDim(2), doubled, 1, None)
        np.testing.assert_allclose(clients.ends(zono.elina_abstract0_bound_dimension(2)), (4, 6))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0


def form(zono, dimension):
    data = zono.get_affine_form_for_dim(dimension)
    count = int(data[0]) - 1
    return data[1], dict(zip(data[2 + count : 2 + 2 * count], data[2 : 2 + count], strict=True))


def test_affine_forms_are_those_of_deepz(elina):
    zono = Zono(elina, [-1, 0], [1, 4])
    assert zono.affine_form_is_box(1)
    zono.change("relu_zono_layerwise", 0, 2, True)
    zono.dense([[4, 1], [-4, 0]], [0, 1])
    assert not zono.affine_form_is_box(0)

    (centre, terms), (other_centre, others) = form(zono, 0), form(zono, 1)
    np.testing.assert_allclose([centre, *terms.values()], [3, 2, 2, 1, 0], atol=1e-12)
    np.testing.assert_allclose([other_centre, *others.values()], [0, -2, -1, 0], atol=1e-12)
    assert len(terms.keys() & others.keys()) == 2
    assert Fraction(centre) + sum(map(Fraction, terms.values())) >= 8
