"""A misuse raises, and nothing is proved from the element afterwards."""

import ctypes

import numpy as np
import pytest

from tests.compat.clients import Poly, Zono, addresses, expression, sizes

W, B, ONE = np.eye(2), np.zeros(2), (sizes(1), 1)
NARROW, BROKEN = W.astype(np.float32), np.full((2, 2), np.nan)
WINDOW = sizes(1, 1, 1), sizes(1, 2, 1)

POLY = [
    ("handle_fully_connected_layer", (addresses(W), NARROW[0], 2, 2, *ONE), "float64, not float32"),
    ("handle_fully_connected_layer", (addresses(NARROW), B, 2, 2, *ONE), "too close"),
    ("handle_fully_connected_layer", (W, B, 2, 2, *ONE), "uint64, not float64"),
    ("handle_fully_connected_layer", (addresses(W), B[:1], 2, 2, *ONE), "needs 2"),
    ("handle_fully_connected_layer", (addresses(W), B, 2, 1, *ONE), "reads 1 neurons"),
    ("handle_fully_connected_layer", (addresses(BROKEN), B, 2, 2, *ONE), "NaN|finite"),
    ("handle_relu_layer", (2, sizes(2), 1, True), "predecessor 2 does not exist"),
    ("handle_relu_layer", (2, sizes(1, 1), 2, True), "takes 1 predecessors"),
    ("handle_relu_layer", (2, sizes(1), 2, True), "needs 2"),
    ("handle_relu_layer", (2.0, *ONE, True), "integer"),
    ("handle_relu_layer", (2, *ONE), "missing"),
    ("handle_activation_layer", (2, *ONE, "Swoosh"), "no activation named 'Swoosh'"),
    ("handle_activation_layer", (2, *ONE, "Elu"), "takes 1 parameters"),
    ("handle_pool_layer", (*WINDOW, sizes(1, 0), 0, 0, 0, 0, WINDOW[1], *ONE, True), "stride is 0"),
    ("handle_pool_layer", (*WINDOW, sizes(1, 2), 0, 0, 0, 0, WINDOW[1], *ONE, True), "no input"),
    ("handle_tiling_layer", (*ONE, 2**63), "not between 1 and"),
    ("box_for_layer", (1,), "the layer does not exist"),
    ("get_num_neurons_in_layer", (2**64 - 1,), "the layer does not exist"),
    ("get_num_neurons_in_layer", (-1,), "not between"),
    ("box_for_neuron", (0, 2), "no neuron 2"),
    ("is_greater", (2, 0, True), "no neuron 2"),
    ("is_greater", (2**32 + 1, 0, True), "not between"),
    ("update_bounds_for_neuron", (0, 0, np.nan, 1), "not a range"),
    ("set_activation_neuron_to_zero", (0, 0), "not an activation"),
    ("get_output_lexpr_defined_over_previous_layers", (0, 1), "previous layer 1"),
    ("create_lstm_layer", (2, *ONE), "LSTM"),
    ("handle_lstm_layer", (addresses(W), B, 2, 2, *ONE), "LSTM"),
    ("free_non_lstm_layer_expr", (0,), "LSTM"),
    ("elina_abstract0_to_box", (), "needs a zonoml element"),
]

ZONO = [
    ("ffn_matmult_zono", (1, addresses(W), B, 2, 0, 2), "do not lie within"),
    ("ffn_add_bias_zono", (0, [0.0, 0.0], 2), "float64, not list"),
    ("relu_zono_layerwise", (1, 2, True), "do not lie within"),
    ("relu_zono", (2,), "do not lie within"),
    ("relu_zono_refined", (0, np.nan, 1), "not a range"),
    ("handle_gather_layer", (np.array([0, 2], np.uintp),), "do not lie within"),
    ("handle_gather_layer", (np.array([0], np.uintp),), "needs 2"),
]


def assert_spoiled(elina, client):
    with pytest.raises(elina.ElinaError, match="an earlier error spoiled this element"):
        client.is_greater(1, 0, True)
    in_c = elina.fppoly_api["is_greater"]
    in_c.restype = ctypes.c_bool
    assert not in_c(client.man, client.element, 1, 0)
    assert elina.elina_auxiliary_api["elina_error_take"]()


@pytest.mark.parametrize(("name", "arguments", "message"), POLY)
def test_fppoly(elina, name, arguments, message):
    poly = Poly(elina, [0, 2], [1, 3])
    poly.dense(W, B, 0)
    assert poly.is_greater(1, 0, True)
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(poly, name)(*arguments)
    assert_spoiled(elina, poly)


@pytest.mark.parametrize("destructive", [True, False])
@pytest.mark.parametrize(("name", "arguments", "message"), ZONO)
def test_zonoml(elina, name, arguments, message, destructive):
    zono = Zono(elina, [0, 2], [1, 3])
    assert zono.is_greater_zono(1, 0)
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(elina, name)(zono.man, destructive, zono.element, *arguments)
    assert_spoiled(elina, zono)


def test_dimensions_must_be_in_order_and_have_values(elina):
    with pytest.raises(ValueError, match="ascending"):
        Zono(elina, [0, 2], [1, 3]).resize("remove", [1, 1])
    zono = Zono(elina, [0], [1])
    zono.resize("add", [1], False)
    with pytest.raises(ValueError, match="dimension 1 has no value"):
        zono.dense(W, B)


def test_a_neuron_that_was_read_cannot_become_zero(elina):
    poly = Poly(elina, [0, 2], [1, 3])
    poly.handle_relu_layer(2, sizes(0), 1, True)
    poly.dense(W, B, 1)
    with pytest.raises(ValueError, match="already read"):
        poly.set_activation_neuron_to_zero(0, 1)


@pytest.mark.parametrize(
    ("terms", "message"), [([(2, 1.0)], "no neuron 2"), ([(0, np.inf)], "finite")]
)
def test_expressions_are_checked(elina, terms, message):
    poly = Poly(elina, [0, 2], [1, 3])
    poly.dense(W, B, 0)
    with pytest.raises(ValueError, match=message):
        poly.get_upper_bound_for_linexpr0(expression(elina, terms), 1, 0)


@pytest.mark.parametrize("client", [Poly, Zono])
@pytest.mark.parametrize("lower", [2, np.nan])
def test_an_empty_box_is_refused(elina, client, lower):
    with pytest.raises(ValueError, match="input 1 has the empty range"):
        client(elina, [0, lower], [1, 1])
