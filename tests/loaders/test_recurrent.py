"""Recurrent layers and loops, against onnxruntime."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import eran_driver
from eran_driver import Settings
from eran_driver.errors import InputError
from eran_driver.loaders import load
from tests.loaders.graphs import Graph, agrees, bounds_of, kinds, runner

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
STEPS, WIDTH, UNITS = 4, 3, 5


def layer(g, operator, *rest, scale=0.5, **how):
    """`rest` is the inputs after the biases."""
    count, rows = 1 + (how.get("direction") == "bidirectional"), GATES[operator] * UNITS
    shapes = (rows, WIDTH), (rows, UNITS), (2 * rows,)
    weights = [g.random(count, *shape) * scale for shape in shapes]
    outputs = 2 + (operator == "LSTM")
    return getattr(g, operator)("x", *weights, *rest, outputs=outputs, hidden_size=UNITS, **how)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("operator", GATES)
def test_each_direction_with_lengths_and_first_states(operator, direction):
    g, count = Graph([STEPS, 2, WIDTH]), 1 + (direction == "bidirectional")
    first = g.MatMul(g.Slice("x", [0], [count], [0]), g.random(WIDTH, UNITS))
    rest = [np.int32([STEPS, 2]), first]
    rest += [g.random(count, 2, UNITS), g.random(count, 3 * UNITS)] if operator == "LSTM" else []
    agrees(g.model(*layer(g, operator, *rest, direction=direction)))


HARD = {"activation_alpha": [0.2], "activation_beta": [0.5]}
OPTIONS = [
    ("RNN", {}),
    ("RNN", {"activations": ["Relu"], "clip": 0.7}),
    ("RNN", {"activations": ["LeakyRelu"], "activation_alpha": [0.3]}),
    ("RNN", {"activations": ["Sigmoid"]}),
    ("GRU", {}),
    ("GRU", {"linear_before_reset": 1}),
    ("GRU", {"linear_before_reset": 1, "clip": 0.7}),
    ("GRU", {"activations": ["HardSigmoid", "Softsign"], **HARD}),
    ("GRU", {"activations": ["Tanh", "Relu"]}),
    ("LSTM", {}),
    ("LSTM", {"activations": ["HardSigmoid", "Tanh", "Relu"], **HARD}),
    ("LSTM", {"activations": ["Sigmoid", "Elu", "Softsign"], "activation_alpha": [1.5]}),
]


@pytest.mark.parametrize(("operator", "how"), OPTIONS)
def test_float32_bounds_hold_the_runtimes_kernels_tightly_at_any_scale(operator, how):
    g = Graph([STEPS, 1, WIDTH])
    source = g.model(*layer(g, operator, **how))
    model, run = agrees(source), runner(source)
    for scale in np.repeat([1e-40, 1e-4, 1, 3, 10, 40, 1e3], 6):
        point = np.float32(g.random(model.inputs) * scale).astype(float)
        (lower, upper), (theirs,) = (
            bounds_of(model, point, point, float32_runtime=True),
            run([point]),
        )
        assert (lower <= theirs).all() and (theirs <= upper).all()
        assert scale > 1 or (upper - lower).max() < 1e-3 * (1 + np.abs(theirs).max())


@pytest.mark.parametrize("operator", GATES)
def test_a_planted_violation_is_never_verified_and_a_true_claim_is(operator):
    g = Graph([STEPS, 1, WIDTH], seed=3)
    source = g.model(layer(g, operator)[1])
    network, run, centre = eran_driver.load(source), runner(source), g.random(STEPS * WIDTH)
    moves = np.eye(centre.size) * 1e-2
    slopes = (run(centre + moves) - run(centre - moves))[:, 0]
    radius, row = 0.05, np.eye(UNITS)[0]
    middle, least = run([centre, centre - radius * np.sign(slopes)])[:, 0]

    def verdict(floor):
        settings = Settings(domain="refinepoly", threads=1)
        return network.verify(centre - radius, centre + radius, [[(row, -floor)]], settings).verdict

    assert verdict(least + 1e-5) != "verified"
    assert verdict(least - 0.5 * (middle - least)) == "verified"


def test_the_last_step_of_a_sequence_costs_no_joining():
    g = Graph([20, 1, WIDTH])
    every, last, _ = layer(g, "LSTM")
    assert kinds(g.load(g.Gather(every, -1))) == kinds(g.load(last))


@pytest.mark.parametrize(
    ("operator", "rest", "how", "cause"),
    [
        ("LSTM", [], {"clip": 1.0}, "'clip' is not supported"),
        ("LSTM", [], {"input_forget": 1}, "input_forget=1"),
        ("GRU", [], {"activations": ["HardSigmoid", "Tanh"]}, "defaults of its HardSigmoid"),
        ("RNN", [], {"activations": ["ScaledTanh"]}, "'ScaledTanh' is not supported"),
        ("RNN", [np.int32([9])], {}, "do not fit"),
    ],
)
def test_an_unclear_layer_is_refused(operator, rest, how, cause):
    g = Graph([STEPS, 1, WIDTH])
    with pytest.raises(InputError, match=f"{operator}.*{cause}"):
        g.load(layer(g, operator, *rest, **how)[0])


def body(g, inputs, make):
    """A subgraph with these inputs and types. Its weights stay in the main graph."""
    first = len(g.nodes)
    outputs = make(*inputs)
    nodes, g.nodes[first:] = g.nodes[first:], []
    # Names are numbered by the count of nodes, so unused ones keep them distinct.
    g.nodes += [
        helper.make_node("Identity", ["x"], [f"spare{first}_{i}"]) for i in range(len(nodes))
    ]
    untyped = [helper.make_empty_tensor_value_info(name) for name in outputs]
    return helper.make_graph(nodes, "body", list(inputs.values()), untyped)


def tensors(**types):
    return {name: helper.make_tensor_value_info(name, *how) for name, how in types.items()}


ROUND = tensors(
    turn=(TensorProto.INT64, []), going=(TensorProto.BOOL, []), state=(TensorProto.FLOAT, None)
)


def looped(count, first, condition):
    g = Graph([STEPS, WIDTH])

    def step(turn, going, state):
        fresh = g.Tanh(g.Add(g.MatMul(state, g.random(WIDTH, WIDTH)), g.Gather("x", turn)))
        return condition(g, turn, going, fresh), fresh, g.Mul(fresh, state)

    return g.model(*g.Loop(count, first, g.random(WIDTH), body=body(g, ROUND, step), outputs=2))


def always(g, turn, going, state):
    return g.Identity(going)


def thrice(g, turn, going, state):
    return g.Less(turn, 2)


@pytest.mark.parametrize(
    ("count", "first", "condition", "rounds"),
    [(4, "", always, 4), (2, True, thrice, 2), (2**62, True, thrice, 3), ("", True, thrice, 3)],
)
def test_a_loop_ends_by_its_count_or_its_condition(count, first, condition, rounds):
    assert agrees(looped(count, first, condition)).outputs == (1 + rounds) * WIDTH


@pytest.mark.parametrize(
    ("first", "condition", "cause"),
    [
        ("", thrice, "Loop.*onnxruntime and the standard differ"),
        (True, lambda g, t, c, x: g.Less(g.ReduceSum(x), 0.0), "Loop.*depends on the input"),
        (True, lambda g, t, c, x: g.Det(x), "1 node.*\n  Det"),
    ],
)
def test_a_loop_without_one_constant_count_is_refused(first, condition, cause):
    with pytest.raises(InputError, match=cause):
        load(looped(4, first, condition))


def test_an_endless_loop_is_refused():
    g = Graph([2])
    endless = body(g, ROUND, lambda turn, going, state: (going, state))
    with pytest.raises(InputError, match="rounds of one loop are past the limit"):
        g.load(g.Loop("", True, "x", body=endless))


def test_a_loop_fills_a_sequence():
    g = Graph([STEPS, WIDTH])
    inputs = ROUND | {"state": helper.make_tensor_sequence_value_info("state", 1, None)}

    def step(turn, going, state):
        fresh = g.Sigmoid(g.Add(g.SequenceAt(state, 0), g.Gather("x", turn)))
        return g.Identity(going), g.SequenceInsert(state, fresh, -1)

    start = g.SequenceInsert(g.SequenceEmpty(), g.Gather("x", 3))
    pair = g.SequenceConstruct(g.Gather("x", 0), g.random(WIDTH))
    filled = g.Loop(g.SequenceLength(pair), True, start, body=body(g, inputs, step))
    ends = g.ConcatFromSequence(filled, axis=-1, new_axis=1), g.ConcatFromSequence(pair, axis=0)
    agrees(g.model(*ends))


def test_a_scan_along_any_axis_in_either_direction():
    g = Graph([STEPS, STEPS])

    def step(state, row, column):
        fresh = g.Tanh(g.Add(g.Mul(state, row), column))
        return fresh, g.Neg(fresh), g.Relu(row)

    each = (TensorProto.FLOAT, [STEPS])
    how = {"scan_input_axes": [0, -1], "scan_input_directions": [0, 1]}
    how |= {"scan_output_axes": [1, 0], "scan_output_directions": [0, 1], "num_scan_inputs": 2}
    scanned = body(g, tensors(state=each, row=each, column=each), step)
    agrees(g.model(*g.Scan(g.random(STEPS), "x", "x", body=scanned, outputs=3, **how)))


def test_a_split_into_a_sequence_may_drop_its_axis():
    g = Graph([WIDTH, STEPS])
    rows = g.SplitToSequence(g.Relu("x"), axis=1, keepdims=0)
    agrees(g.model(g.Mul(g.SequenceAt(rows, -1), g.random(WIDTH))))
